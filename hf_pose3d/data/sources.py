"""Users' files, prepared folders and Hub datasets, opened as checked splits of our schemas."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, Features
from tqdm import tqdm

from ..core import Skeleton
from ..formats.annotations import AnnotatedImage, is_export, read_export
from ..formats.images import read_image
from ..formats.training_npz import read_training_npz
from ..models.edd.people import AREA_PER_BOX
from .checks import check_dataset
from .schemas import IMAGES, SEQUENCES, read_dataset, rows_to_dataset

type Rows = list[dict[str, Any]]


def open_images(path: str | PathLike[str], validation_fraction: float = 0) -> dict[str, Dataset]:
    """A labelling tool's export, a prepared folder or a Hub dataset.

    An export with no validation split of its own has a random share of its images held out.
    """
    if is_export(path):
        return _checked(path, _to_datasets(*_split_export(path, validation_fraction), IMAGES))
    return _checked(path, read_dataset(path, IMAGES))


def open_sequences(path: str | PathLike[str], validation_fraction: float = 0) -> dict[str, Dataset]:
    """An .npz of 2D and 3D joints, of which the last share is held out, or a prepared dataset with its own splits."""
    if Path(path).suffix.lower() == ".npz":
        return _checked(path, _to_datasets(*_split_npz(Path(path), validation_fraction), SEQUENCES))
    if Path(path).is_file():
        raise ValueError(f"This model trains on a .npz file, a prepared folder or a Hub dataset, not on {path}.")
    return _checked(path, read_dataset(path, SEQUENCES))


def _to_datasets(skeleton: Skeleton, splits: dict[str, Rows], schema: Features) -> dict[str, Dataset]:
    return {name: rows_to_dataset(rows, schema, skeleton) for name, rows in splits.items() if rows or name == "train"}


def _checked(path: str | PathLike[str], splits: dict[str, Dataset]) -> dict[str, Dataset]:
    for name, split in splits.items():
        try:
            check_dataset(split)
        except ValueError as error:
            raise ValueError(f"{path} ({name}): {error}") from error
    return splits


def image_rows(images: list[AnnotatedImage], skeleton: Skeleton) -> Iterator[dict[str, Any]]:
    """Rows that point to their image files. Each is decoded once, so that a bad one is found before training."""
    for image in images:
        if (size := read_image(image.path).size) != (image.size or size):
            raise ValueError(f"{image.path} is {size} pixels as displayed, but was annotated at {image.size}.")
        scale, people = size if image.in_fractions else (1, 1), []
        for number, person in enumerate(image.annotations, 1):
            with _naming(f"Annotation {person.get('id', number)} of {image.path.name}"):
                people.append(_complete(person, skeleton, scale))
        with _naming(f"The intrinsics of {image.path.name}"):
            intrinsics = _flat(image.intrinsics)
        yield {
            "name": image.path.name,
            "image": {"path": str(image.path.resolve())},
            "image_size": size,
            "intrinsics": intrinsics,
            "annotations": people,
        }


@contextmanager
def _naming(record: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{record} cannot be read: {error}.") from error


def _complete(annotation: dict[str, Any], skeleton: Skeleton, scale: tuple[int, int]) -> dict[str, Any]:
    values = _flat(annotation.get("keypoints")) or [0.0] * 3 * len(skeleton)
    if len(values) != 3 * len(skeleton):
        raise ValueError(
            f"it has {len(values)} keypoint values, but the file's {len(skeleton)} joints need {3 * len(skeleton)}"
        )
    flagged = np.reshape(values, (-1, 3)) * (*scale, 1)
    flagged[~np.isfinite(flagged).all(1)] = 0
    labelled = flagged[flagged[:, 2] > 0, :2]
    if box := _flat(annotation.get("bbox")):
        if len(box) != 4 or not np.isfinite(box).all() or min(box[2:]) < 0:
            raise ValueError("it needs a bbox of x, y, width and height")
        box = np.multiply(box, scale * 2).tolist()
    else:
        box = [*labelled.min(0), *np.ptp(labelled, axis=0)] if len(labelled) else [0.0] * 4
    area = float(annotation.get("area") or 0)
    return {
        "keypoints": flagged.ravel().tolist(),
        "keypoints_3d": _flat(annotation.get("keypoints_3d")),
        "keypoints_3d_universal": _flat(annotation.get("keypoints_3d_universal")),
        "bbox": box,
        "area": area if 0 < area < np.inf else AREA_PER_BOX * box[2] * box[3],
        "iscrowd": int(int(annotation.get("iscrowd") or 0) > 0),
    }


def _flat(values: Any) -> list[float] | None:
    """Numbers may be given as text, as in some of Roboflow's boxes."""
    return None if values is None else np.array(values, float).ravel().tolist() or None


def _split_export(path: str | PathLike[str], fraction: float) -> tuple[Skeleton, dict[str, Rows]]:
    skeleton, own = read_export(path)
    # A data.yaml often gives one folder for every split, and a test split often has no labels.
    trained_on = {image.path.resolve() for image in own.get("train", [])}
    splits = {}
    for name, images in own.items():
        images = [image for image in images if name == "train" or image.path.resolve() not in trained_on]
        rows = list(tqdm(image_rows(images, skeleton), "Checking images", len(images), leave=False, disable=None))
        if name == "train" or any(map(_has_joints, rows)):
            splits[name] = rows
    if "train" in splits and "validation" not in splits:
        rows = splits["train"]
        with_people = [number for number, row in enumerate(rows) if _has_joints(row)]
        held_out = set(np.random.default_rng(0).permutation(with_people)[: int(fraction * len(with_people))].tolist())
        splits["train"] = [row for number, row in enumerate(rows) if number not in held_out]
        splits["validation"] = [rows[number] for number in sorted(held_out)]
    return skeleton, splits


def _has_joints(row: dict[str, Any]) -> bool:
    return any(any(person["keypoints"][2::3]) for person in row["annotations"])


def _split_npz(path: Path, fraction: float) -> tuple[Skeleton, dict[str, Rows]]:
    pairs = read_training_npz(path)
    # The end rather than a random share, since neighbouring frames are nearly the same pose.
    cut = len(pairs.points) - int(fraction * len(pairs.points))

    def clip(start: int, stop: int) -> dict[str, Any]:
        return {
            "name": f"{path.stem}[{start}:{stop}]",
            "fps": pairs.fps,
            "keypoints_2d": pairs.pixels[start:stop].ravel(),
            "keypoints_3d": pairs.points[start:stop].ravel(),
            "intrinsics": None if pairs.camera.assumed else pairs.camera.intrinsics,
            "image_size": pairs.camera.image_size,
        }

    held_out = [clip(cut, len(pairs.points))] if cut < len(pairs.points) else []
    return pairs.skeleton, {"train": [clip(0, cut)], "validation": held_out}
