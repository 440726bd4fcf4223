"""Images with labelled joints, as labelling tools export them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path

import yaml

from ...core import Skeleton
from .coco import parse_coco
from .label_studio import is_label_studio, parse_label_studio
from .record import AnnotatedImage, locate_images
from .yolo import read_yolo

__all__ = ["AnnotatedImage", "is_export", "read_annotations", "read_export"]

type Splits = dict[str, list[AnnotatedImage]]

# Where an unzipped export has its annotations: YOLO, Roboflow, CVAT and COCO, then any other.
_LAYOUTS = ("data.y*ml", "*/_annotations.coco.json", "annotations/person_keypoints*.json", "*.y*ml", "*.json")
_REMEDIES = {".zip": "Unzip it, and give the folder", ".xml": "From CVAT, export as COCO Keypoints 1.0"}
_SPLIT_WORDS = {"test": r"test(ing)?", "validation": r"val(id(ation)?)?"}


def is_export(path: str | PathLike[str]) -> bool:
    """Rather than a prepared folder, or the name of a Hub dataset."""
    own, _ = _split_classes(path)
    if own.is_dir():
        return not any(own.rglob("*.parquet")) and bool(_find_files(own))
    return own.is_file() or own.suffix.lower() in (".json", ".yaml", ".yml")


def read_export(path: str | PathLike[str]) -> tuple[Skeleton, Splits]:
    """An annotation file, or an export's folder, with any splits of its own. `file.json:a,b` picks classes."""
    own, classes = _split_classes(path)
    files = _find_files(own) if own.is_dir() else [own]
    if len(files) > 1 and files[0].parent == own:
        raise ValueError(
            f"{own} holds {', '.join(file.name for file in files[:5])}. Give the one with the annotations."
        )
    if files[0].suffix.lower() in (".yaml", ".yml"):
        with _reading(files[0]):
            return read_yolo(files[0], classes)
    skeletons = set()
    splits: dict[str, list[AnnotatedImage]] = defaultdict(list)
    for file in files:
        skeleton, images = _read_json(file, classes)
        splits[_split_of(file.relative_to(own)) if len(files) > 1 else "train"] += images
        skeletons.add(skeleton)
    if len(skeletons) > 1:
        raise ValueError(f"The annotation files in {own} have different joints. Give one of them.")
    return skeleton, dict(splits)


def read_annotations(
    path: str | PathLike[str], image_folder: str | PathLike[str] | None = None
) -> tuple[Skeleton, list[AnnotatedImage]]:
    """One COCO or Label Studio file. Its images are in `image_folder`, or else where exports put them."""
    return _read_json(*_split_classes(path), image_folder)


def _read_json(
    path: Path, classes: Sequence[str], image_folder: str | PathLike[str] | None = None
) -> tuple[Skeleton, list[AnnotatedImage]]:
    with _reading(path):
        if path.suffix.lower() != ".json":
            raise ValueError(_REMEDIES.get(path.suffix.lower(), "Give a .json file or a data.yaml"))
        content = json.loads(path.read_bytes())
        if is_label_studio(content):
            skeleton, images = parse_label_studio(content)
        elif isinstance(content, dict):
            skeleton, images = parse_coco(content, path, classes)
        else:
            raise ValueError("it is a plain list. From Label Studio, export as JSON rather than JSON-MIN")
        return skeleton, locate_images(path, images, [Path(image_folder)] if image_folder else _image_folders(path))


def _image_folders(path: Path) -> list[Path]:
    folders = [path.parent / "images", path.parent]
    if path.absolute().parent.name.lower() == "annotations":
        root, subset = path.absolute().parent.parent, path.stem.removeprefix("person_keypoints_")
        folders += [root / "images" / subset, root / subset, root / "images", root]
    return folders


def _split_classes(path: str | PathLike[str]) -> tuple[Path, list[str]]:
    own, _, classes = fspath(path).rpartition(":")
    if own and not Path(path).exists() and Path(own).exists():
        return Path(own), classes.split(",")
    return Path(path), []


def _find_files(folder: Path) -> list[Path]:
    found = ([file for file in sorted(folder.glob(layout)) if not file.name.startswith(".")] for layout in _LAYOUTS)
    return next(filter(None, found), [])


def _split_of(file: Path) -> str:
    name = file.as_posix().lower()
    return next(
        (split for split, word in _SPLIT_WORDS.items() if re.search(rf"(?<![a-z]){word}(?![a-z])", name)), "train"
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, yaml.YAMLError) as error:
        reason = f"it lacks the key {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise ValueError(
            f"{path} cannot be read as COCO, YOLO or Label Studio keypoints: {reason.rstrip('.')}."
        ) from error
