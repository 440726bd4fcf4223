"""Users' files, prepared folders and Hub datasets, opened as checked splits of our schemas."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, Features
from tqdm import tqdm

from ..core import Skeleton
from ..formats.coco import CocoImage, read_coco
from ..formats.images import read_image
from ..formats.training_npz import read_training_npz
from ..models.edd.people import AREA_PER_BOX
from .checks import check_dataset
from .schemas import IMAGES, SEQUENCES, read_dataset, rows_to_dataset

Rows = list[dict[str, Any]]
FileReader = Callable[[Path, float], tuple[Skeleton, Rows, Rows]]


def open_images(path: str | PathLike[str], validation_fraction: float = 0) -> dict[str, Dataset]:
    """A COCO keypoints file, of which a random share is held out, or a prepared dataset with its own splits."""
    return _open(path, validation_fraction, IMAGES, ".json", _split_coco)


def open_sequences(path: str | PathLike[str], validation_fraction: float = 0) -> dict[str, Dataset]:
    """An .npz of 2D and 3D joints, of which the last share is held out, or a prepared dataset with its own splits."""
    return _open(path, validation_fraction, SEQUENCES, ".npz", _split_npz)


def _open(
    path: str | PathLike[str],
    fraction: float,
    schema: Features,
    suffix: str,
    read_file: FileReader,
) -> dict[str, Dataset]:
    if Path(path).suffix.lower() == suffix:
        skeleton, train, validation = read_file(Path(path), fraction)
        splits = {"train": rows_to_dataset(train, schema, skeleton)}
        if validation:
            splits["validation"] = rows_to_dataset(validation, schema, skeleton)
    elif Path(path).is_file():
        raise ValueError(f"This model trains on a {suffix} file, a prepared folder or a Hub dataset, not on {path}.")
    else:
        splits = read_dataset(path, schema)
    for name, split in splits.items():
        try:
            check_dataset(split)
        except ValueError as error:
            raise ValueError(f"{path} ({name}): {error}") from error
    return splits


def coco_rows(images: list[CocoImage], skeleton: Skeleton) -> Iterator[dict[str, Any]]:
    """Rows that point to their image files. Each is decoded once, so that a bad one is found before training."""
    for image in images:
        if (size := read_image(image.path).size) != (image.size or size):
            raise ValueError(f"{image.path} is {size} pixels as displayed, but was annotated at {image.size}.")
        yield {
            "name": image.path.name,
            "image": {"path": str(image.path.resolve())},
            "image_size": size,
            "intrinsics": _flat(image.intrinsics),
            "annotations": [_complete(annotation, skeleton, image.path.name) for annotation in image.annotations],
        }


def _complete(annotation: dict[str, Any], skeleton: Skeleton, image_name: str) -> dict[str, Any]:
    flagged = np.array(_flat(annotation.get("keypoints")) or np.zeros(3 * len(skeleton)))
    if len(flagged) != 3 * len(skeleton):
        raise ValueError(
            f"Annotation {annotation.get('id')} of {image_name} has {len(flagged)} keypoint values, "
            f"but the file's {len(skeleton)} joints need {3 * len(skeleton)}."
        )
    labelled = flagged.reshape(-1, 3)[flagged[2::3] > 0, :2]
    box = annotation.get("bbox") or ([*labelled.min(0), *np.ptp(labelled, axis=0)] if len(labelled) else [0, 0, 0, 0])
    if len(box) != 4:
        raise ValueError(f"Annotation {annotation.get('id')} of {image_name} needs a bbox of x, y, width and height.")
    return {
        "keypoints": flagged.tolist(),
        "keypoints_3d": _flat(annotation.get("keypoints_3d")),
        "keypoints_3d_universal": _flat(annotation.get("keypoints_3d_universal")),
        "bbox": box,
        "area": annotation.get("area") or AREA_PER_BOX * box[2] * box[3],
        "iscrowd": int(annotation.get("iscrowd") or 0),
    }


def _flat(values: Any) -> list[float] | None:
    return None if values is None else np.array(values, float).ravel().tolist() or None


def _split_coco(path: Path, fraction: float) -> tuple[Skeleton, Rows, Rows]:
    skeleton, images = read_coco(path)
    rows = list(tqdm(coco_rows(images, skeleton), "Checking images", len(images), leave=False, disable=None))
    with_people = [n for n, row in enumerate(rows) if any(any(p["keypoints"][2::3]) for p in row["annotations"])]
    held_out = set(np.random.default_rng(0).permutation(with_people)[: int(fraction * len(with_people))].tolist())
    return skeleton, [row for n, row in enumerate(rows) if n not in held_out], [rows[n] for n in sorted(held_out)]


def _split_npz(path: Path, fraction: float) -> tuple[Skeleton, Rows, Rows]:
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

    return pairs.skeleton, [clip(0, cut)], [clip(cut, len(pairs.points))] if cut < len(pairs.points) else []
