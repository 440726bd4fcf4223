"""2D keypoints from other tools. The format is recognised from the content."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, is_zipfile

import numpy as np

from ...core import SkeletonLike, get_skeleton
from ..delimited import read_table, to_numbers
from . import coco_style, plain, videopose3d
from .completing import complete
from .deeplabcut import read_deeplabcut
from .mmpose import read_mmpose
from .openpose import read_openpose
from .sequence import KeypointSequence, join_numbered
from .ultralytics import is_ultralytics, read_ultralytics

__all__ = ["KeypointSequence", "load_keypoints", "read_keypoints"]

MAX_BYTES = 2_000_000_000
_SUFFIXES = {".json", ".txt", ".csv", ".tsv", ".npy", ".npz"}


def load_keypoints(
    path: str | PathLike[str],
    skeleton: SkeletonLike | None = None,
    image_size: Sequence[int] | None = None,
    fps: float | None = None,
    is_sequence: bool | None = None,
) -> list[KeypointSequence]:
    """The clips and photos of a file or a folder, ready to lift: in pixels, with a skeleton and an image size."""
    found = read_keypoints(path)
    order = get_skeleton(skeleton) if skeleton else next((own.skeleton for own in found if own.skeleton), None)
    ready = []
    for own in found:
        whole = complete(own, order, image_size, path)
        is_clip = own.is_sequence if is_sequence is None else is_sequence
        if is_clip is None:
            is_clip = len(set(own.frames)) > 1 and ((own.is_table and fps is not None) or whole.moves_smoothly())
        parts = [whole] if is_clip or not own.photos else [complete(one, order, image_size, path) for one in own.photos]
        ready += [replace(part, is_sequence=is_clip, photos=()) for part in parts]
    return ready


def read_keypoints(path: str | PathLike[str]) -> list[KeypointSequence]:
    """A file, or a folder of them. Files that are numbered images of one clip are joined."""
    path = Path(path)
    if not path.is_dir():
        return _read_file(path)
    files = [
        file for file in sorted(path.iterdir()) if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")
    ]
    if not files:
        raise FileNotFoundError(f"There are no keypoint files ({', '.join(sorted(_SUFFIXES))}) in {path}.")
    recordings = join_numbered(recording for file in files for recording in _read_file(file))
    # OpenPose gives twelve digits to the frames of a video only.
    return [
        replace(own, is_sequence=True)
        if own.photos and re.search(r"_\d{12}_keypoints", own.name) and own.frames[-1] < 2 * len(own.photos)
        else own
        for own in recordings
    ]


def _read_file(path: Path) -> list[KeypointSequence]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES // 10**9} GB. Split it.")
    with path.open("rb") as file:
        start = file.read(1024)
    try:
        if start.startswith(b"\x93NUMPY"):
            return plain.read_array(path.name, np.load(path, allow_pickle=False))
        if is_zipfile(path):
            return _read_npz(path)
        if start.strip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith((b"{", b"[")):
            return _read_json(path.name, json.loads(path.read_bytes()))
        return _read_text(path)
    except (AttributeError, BadZipFile, IndexError, KeyError, RecursionError, TypeError, ValueError) as error:
        reason = f"it lacks the key {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} cannot be read as 2D keypoints: {reason}.") from error


def _read_npz(path: Path) -> list[KeypointSequence]:
    with np.load(path, allow_pickle=False) as arrays:
        if "positions_2d" in arrays:
            return videopose3d.read_custom(path)
        if {"keypoints", "boxes", "metadata"} <= set(arrays):
            return videopose3d.read_detections(path)
        return plain.read_named_arrays(path.name, arrays)


def _read_json(name: str, content: Any) -> list[KeypointSequence]:
    match content:
        case {"people": _} | {"bodies": _}:
            return read_openpose(name, content)
        case {"instance_info": entries}:
            return read_mmpose(name, entries, content.get("meta_info", {}))
        case {"images": _, "annotations": _}:
            return coco_style.read_annotations(content)
        case [{"image_id": _}, *_]:
            return coco_style.read_results(content)
        case [{"instances": _} | {"keypoint_scores": _}, *_] | []:
            return read_mmpose(name, content, {})
        case [list(), *_]:
            return plain.read_array(name, np.array(content, float))
        case dict() if content and all(
            isinstance(image, dict) and {"people", "bodies"} & set(image) for image in content.values()
        ):
            return join_numbered(photo for key, image in content.items() for photo in read_openpose(key, image))
    raise ValueError("it is not in the JSON layout of OpenPose, AlphaPose, MMPose or COCO")


def _read_text(path: Path) -> list[KeypointSequence]:
    above, rows = read_table(path)
    if not above and not rows and path.suffix.lower() == ".txt":
        return read_ultralytics(path.name, np.zeros((0, 56)))  # its file for an image of nobody
    if not rows:
        raise ValueError("it has no rows of numbers")
    headers = {row[0].lower(): row for row in above}
    if {"bodyparts", "coords"} <= set(headers):
        return read_deeplabcut(path.name, headers, rows)
    if "scorer" in headers:
        raise ValueError("it starts as DeepLabCut's, but lacks a row that starts with bodyparts or coords")
    # Narrow rows are titles. Of the wide ones, the first names the columns, and another may give their units.
    if wide := [row for row in above if sum(map(bool, row)) > len(rows[0]) / 2]:
        if any(cell[:1].isdigit() for row in wide[1:] for cell in row):
            raise ValueError("its first data row has cells that are not numbers")
        return plain.read_titled_table(path.name, wide[0], rows)
    if rows[0] == list(map(str, range(len(rows[0])))):
        rows = rows[1:]  # pandas' header for unnamed columns
    table = to_numbers(rows, list(range(max(map(len, rows)))))
    return (read_ultralytics if is_ultralytics(table) else plain.read_bare_table)(path.name, table)
