"""Ultralytics pose datasets: a data.yaml, and beside each image's folder a text file with a line per person."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...core import SKELETONS, Skeleton
from ...core.errors import note
from ...core.foreign_skeletons import MAX_JOINTS, skeleton_from_names
from ..images import is_photo
from .record import PERSON, AnnotatedImage, choose_classes, locate, locate_images

_SPLITS = {"train": "train", "val": "validation", "valid": "validation", "validation": "validation", "test": "test"}
_COCO = SKELETONS["coco17"]
_LEAST_FLAG = 0.5  # labels that a model wrote have its confidence here
_FARTHEST = 2  # image sides; a larger coordinate is in pixels

type Label = tuple[int, list[float], np.ndarray]  # the class, the box, and (J, 3) joints


def read_yolo(path: Path, wanted: Sequence[str]) -> tuple[Skeleton, dict[str, list[AnnotatedImage]]]:
    config = yaml.safe_load(path.read_bytes())
    if not isinstance(config, dict) or "kpt_shape" not in config:
        raise ValueError("it has no kpt_shape, as the data.yaml of a YOLO pose dataset does")
    count, width = map(int, config["kpt_shape"])
    if not 0 < count <= MAX_JOINTS or width not in (2, 3):
        raise ValueError("its kpt_shape must be [joints, 2 or 3]")
    roots = [path.parent / (config.get("path") or "."), path.parent]
    photos = {split: _list_images(path, config[key], roots, split) for key, split in _SPLITS.items() if config.get(key)}
    if not photos.get("train"):
        raise ValueError("it lists no train images")
    labels = {photo: _read_labels(photo, count, width) for split in photos.values() for photo in split}

    names = config.get("names") or {}
    names = dict(enumerate(names)) if isinstance(names, list) else {int(key): name for key, name in names.items()}
    if not all(isinstance(name, str | int) for name in names.values()):
        raise ValueError("its names must be a list of class names")
    posed = sorted({number for rows in labels.values() for number, _, joints in rows if joints[:, 2].any()})
    if not posed:
        raise ValueError(f"no joint is labelled in {_label_file(photos['train'][0]).parent}")
    classes = {number: str(names.get(number, number)) for number in posed}
    joint_names = {name: _joint_names(config, number, count) for number, name in classes.items()}
    people = [name for name in classes.values() if PERSON.fullmatch(name)]
    if people and not wanted and not any(joint_names.values()):
        # Without names, only the class tells a person from a dog.
        joint_names |= dict.fromkeys(people, _COCO.joint_names)
        chosen = choose_classes(path, joint_names, wanted)
        own_names: Sequence[str] = ()
    else:
        chosen = choose_classes(path, joint_names, wanted)
        own_names = joint_names[chosen[0]]
    labels = {photo: [row for row in rows if classes.get(row[0]) in chosen] for photo, rows in labels.items()}
    skeleton = _skeleton(path, config, own_names, np.array([row[2] for rows in labels.values() for row in rows]))

    def annotated(photo: Path) -> AnnotatedImage:
        # Classes with fewer joints than others are padded.
        people = [{"bbox": box, "keypoints": joints[: len(skeleton)].ravel()} for _, box, joints in labels[photo]]
        return AnnotatedImage(photo, None, None, people, in_fractions=True)

    return skeleton, {split: [annotated(photo) for photo in own] for split, own in photos.items()}


def _list_images(path: Path, entries: Any, roots: list[Path], split: str) -> list[Path]:
    """Each entry is a folder, or a text file of paths."""
    photos = []
    for entry in entries if isinstance(entries, list) else [entries]:
        if not isinstance(entry, str):
            raise ValueError(f"its {split} images must be given as folders or lists")
        found = locate(entry, roots)
        if found is None and split == "train":
            raise FileNotFoundError(f"{path} lists {entry}, which is not in {path.parent}.")
        if found is None:  # Roboflow lists splits that it does not export
            note(f"{path} lists {entry}, which is not there.")
        elif found.is_dir():
            photos += sorted(filter(is_photo, found.rglob("*")))
        else:
            lines = filter(None, map(str.strip, found.read_text(encoding="utf-8-sig").splitlines()))
            listed = [AnnotatedImage(Path(line), None, None, []) for line in lines]
            photos += [image.path for image in locate_images(found, listed, [found.parent, *roots])]
    return photos


def _label_file(photo: Path) -> Path:
    """With `labels` for the last `images` of the path, or else beside the photo."""
    for folder in photo.absolute().parents:
        if folder.name.lower() == "images":
            twins = [twin for name in ("labels", "Labels") if (twin := folder.with_name(name)).is_dir()]
            photo = twins[0] / photo.absolute().relative_to(folder) if twins else photo
            break
    return photo.with_suffix(".txt")


def _read_labels(photo: Path, count: int, width: int) -> list[Label]:
    """A photo with no file shows nobody."""
    file, labels = _label_file(photo), {}
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if file.is_file() else []
    for number, words in enumerate(map(str.split, lines), 1):
        try:
            if words:
                labels[tuple(words)] = _parse_label(np.array(words, float), count, width)
        except ValueError as error:
            raise ValueError(f"line {number} of {file}: {error}") from error
    return list(labels.values())


def _parse_label(values: np.ndarray, count: int, width: int) -> Label:
    if len(values) not in (5, 5 + count * width) or not np.isfinite(values).all():
        raise ValueError(f"a class, a box and {count} joints are {5 + count * width} finite numbers, not {len(values)}")
    joints = values[5:].reshape(count, width) if len(values) > 5 else np.zeros((count, 3))
    pixels, centre, sides = joints[:, :2], values[1:3], values[3:5]
    flags = joints[:, 2] if joints.shape[1] == 3 else 2 * (pixels >= 0).all(1)
    flags = np.ceil(flags) * (flags >= _LEAST_FLAG) * pixels.any(1)
    if np.abs([*values[1:5], *pixels[flags > 0].ravel()]).max() > _FARTHEST:
        raise ValueError("coordinates must be fractions of the image")
    return int(values[0]), [*(centre - sides / 2), *sides], np.column_stack([pixels, flags])


def _joint_names(config: dict[str, Any], number: int, count: int) -> Sequence[str]:
    names: Any = config.get("kpt_names") or []
    names = names.get(number, names.get(str(number), [])) if isinstance(names, dict) else names
    if len(names) > count or not all(isinstance(name, str | int) for name in names):
        raise ValueError(f"its kpt_names must be at most {count} names")
    return [] if all(str(name).isdigit() for name in names) else [str(name) for name in names]


def _skeleton(path: Path, config: dict[str, Any], names: Sequence[str], people: np.ndarray) -> Skeleton:
    count, flips = people.shape[1], [int(twin) for twin in config.get("flip_idx") or []]
    pairs = tuple((joint, twin) for joint, twin in enumerate(flips) if joint < twin)
    if names:
        if people[:, len(names) :, 2].any():
            raise ValueError(f"its kpt_names name {len(names)} of its {count} joints")
        skeleton = skeleton_from_names(names)
        return skeleton if skeleton.mirror_pairs or not pairs else replace(skeleton, mirror_pairs=pairs, name="custom")
    # Smaller skeletons share their mirror order with too many others.
    if named := next((s for s in SKELETONS.values() if count >= len(_COCO) and s.mirror_order == flips), None):
        return named
    if count == len(_COCO) and not pairs and _lie_as_cocos(people):
        note(f"{path} names no joints. They lie as COCO's 17 do, and are read as those.")
        return _COCO
    raise ValueError(f"it does not name its {count} joints. List them in order, as in kpt_names: [nose, left_eye, ...]")


def _lie_as_cocos(people: np.ndarray) -> bool:
    """Whether, on average, each limb runs outwards and the left side is where it is on someone who faces us."""
    points = np.where(people[..., 2:] > 0, people[..., :2], np.nan)

    def offsets(first: str, second: str) -> np.ndarray:
        return points[:, _COCO.index(first)] - points[:, _COCO.index(second)]

    def mostly_positive(values: np.ndarray) -> bool:
        return bool((values > 0).sum() > (values < 0).sum())

    chains = ("eye shoulder hip knee ankle", "shoulder elbow wrist", "eye ear shoulder")
    for side, chain in product(("left", "right"), chains):
        joints = [f"{side}_{part}" for part in chain.split()]
        reaches = [np.linalg.norm(offsets(joint, joints[0]), axis=1) for joint in joints[1:]]
        if not all(mostly_positive(farther - nearer) for nearer, farther in pairwise(reaches)):
            return False
    eyes = offsets("left_eye", "right_eye")[:, 0]
    widths = [offsets(f"left_{part}", f"right_{part}")[:, 0] for part in ("ear", "shoulder", "hip")]
    return mostly_positive(eyes) and all(mostly_positive(width * eyes) for width in widths)
