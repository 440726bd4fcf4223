"""2D keypoints from other tools. The format is recognised from the content."""

import csv
import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from textwrap import shorten
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from ...core import SkeletonLike, get_skeleton
from ..annotations.label_studio import is_label_studio
from ..atomic import is_result
from ..delimited import Table, build_table, read_table
from . import coco_style, videopose3d
from .arrays import as_array, read_array, read_named_arrays
from .clips import as_clip_or_photos
from .completing import complete
from .deeplabcut import read_deeplabcut
from .landmarks import read_landmarks
from .mmpose import read_mmpose
from .openpose import is_openpose, read_openpose
from .sequence import KeypointSequence, join_numbered
from .sleap import read_sleap
from .spellings import unused_note
from .sports2d import read_sports2d
from .tables import read_plain_table
from .ultralytics import label_values, read_ultralytics

__all__ = ["SUFFIXES", "KeypointSequence", "load_keypoints", "read_keypoints"]

MAX_BYTES = 2_000_000_000
SUFFIXES = frozenset({".json", ".txt", ".csv", ".tsv", ".npy", ".npz"})  # of the files that are read in a folder
# The ways in which the libraries, and our own look-ups, fail on a file that is damaged or of another kind.
_DAMAGE = (
    *(ArithmeticError, AttributeError, LookupError, MemoryError, RuntimeError, TypeError, ValueError),
    *(BadZipFile, csv.Error, EOFError, OSError, SyntaxError, SystemError, TokenError, zlib.error),
)


def load_keypoints(
    path: str | PathLike[str],
    skeleton: SkeletonLike | None = None,
    image_size: Sequence[int] | None = None,
    fps: float | None = None,
    is_sequence: bool | None = None,
) -> list[KeypointSequence]:
    """The clips and photos of a file or a folder, ready to lift: in pixels, with a skeleton and an image size.

    The arguments fill in what the file does not say. A skeleton or a size that contradicts it is refused.
    """
    size = None
    if image_size is not None:
        if np.shape(image_size) != (2,) or not all(1 <= side < 10**6 for side in image_size):
            raise ValueError(
                f"The image size must be a width and a height in pixels, as in 1920x1080, not {image_size}."
            )
        size = int(image_size[0]), int(image_size[1])
    given, found = get_skeleton(skeleton) if skeleton else None, read_keypoints(path)
    usual = next((own.skeleton or own.usual_skeleton for own in found if len(own.keypoints)), None)
    sequences = []
    for own in found:
        own = complete(own if len(own.keypoints) else replace(own, usual_skeleton=usual), given, size, path)
        sequences += as_clip_or_photos(own, fps, is_sequence, path)
    return sequences


def read_keypoints(path: str | PathLike[str]) -> list[KeypointSequence]:
    """A file, or a folder of them, as it stands. Files that are numbered images of one clip are joined."""
    path = Path(path)
    if not path.is_dir():
        if is_result(path):
            raise ValueError(f"{path} is a 3D result already, and lifting needs 2D keypoints. Poses.load opens it.")
        return _read_file(path)
    found, results = [], []
    for file in sorted(path.iterdir()):
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and file.is_file():
            if is_result(file):
                results.append(file.name)
            else:
                found += _read_file(file)
    if not found:
        raise FileNotFoundError(f"There are no keypoint files ({', '.join(sorted(SUFFIXES))}) in {path}.")
    first, *others = map(_as_video, join_numbered(found))
    return [replace(first, notes=first.notes + unused_note(str(path), "earlier results", results)), *others]


def _as_video(own: KeypointSequence) -> KeypointSequence:
    """With what the names of a folder's files say of a video."""
    if not own.photos:
        return own
    # OpenPose gives twelve digits to the frames of a video, and writes a file for each.
    if re.search(r"_\d{12}_keypoints", own.name) and np.ptp(own.frames) < 2 * len(own.photos):
        return replace(own, is_sequence=True)
    # Ultralytics counts a video's frames from 1.
    if own.is_normalised and re.search(r"_[1-9]\d*\.txt$", own.photos[0].name) and own.frames.min() > 0:
        return replace(own, frames=own.frames - 1)
    return own


def _read_file(path: Path) -> list[KeypointSequence]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES // 10**9} GB. Split it.")
    with path.open("rb") as file:
        start = file.read(1024)
    try:
        # A number too large for 32 bits becomes infinite, and so a missing joint.
        with np.errstate(over="ignore", invalid="ignore"):
            if start.startswith(b"\x93NUMPY"):
                return read_array(path.name, np.load(path, allow_pickle=False))
            if start.startswith(b"PK\x03\x04"):
                return _read_npz(path)
            if start.startswith(b"\x89HDF"):
                return read_sleap(path, MAX_BYTES)
            if start.strip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith((b"{", b"[")) or path.suffix.lower() == ".json":
                return _read_json(path.name, _parse_json(path.read_bytes()))
            return _read_text(path)
    except _DAMAGE as error:
        reason = f"it lacks the key {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} cannot be read as 2D keypoints: {shorten(reason, 300)}.") from error


def _read_npz(path: Path) -> list[KeypointSequence]:
    with ZipFile(path) as archive:
        if not all(name.endswith(".npy") for name in archive.namelist()):
            raise ValueError("it is a zip archive or a workbook; unpack it, or save the sheet as CSV")
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES // 10**9} GB")
    with np.load(path, allow_pickle=False) as arrays:
        if "positions_2d" in arrays:
            return videopose3d.read_custom(path)
        if {"keypoints", "boxes", "metadata"} <= set(arrays):
            return videopose3d.read_detections(path)
        return read_named_arrays(path.name, arrays)


def _parse_json(text: bytes) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise ValueError(f"it is not valid JSON ({error})") from error
    return [json.loads(line) for line in text.splitlines() if line.strip()]  # a frame on each line


def _read_json(name: str, content: Any) -> list[KeypointSequence]:
    match content:
        case _ if is_openpose(content):
            return read_openpose(name, content)
        case _ if is_label_studio(content):
            return coco_style.read_label_studio(content)
        case {"instance_info": entries}:
            return read_mmpose(name, entries, content.get("meta_info", {}))
        case {"images": _, "annotations": _}:
            return coco_style.read_annotations(content)
        case [{"image_id": _, "keypoints": [] | [int() | float() | str() | list() | None, *_]}, *_]:
            return coco_style.read_results(content)
        case [{"instances": _, "frame_id": _} | {"keypoint_scores": _}, *_] | []:
            return read_mmpose(name, content, {})
        case [list(), *_] if (values := as_array(content)) is not None:
            return read_array(name, values)
        case {"keypoints": list(), "joint_names": list()} | {"keypoints": list(), "keypoint_names": list()} if (
            as_array(content["keypoints"]) is not None
        ):
            return read_named_arrays(name, {key: np.array(value) for key, value in content.items()})
        case [dict(), *_] if all(map(_is_flat, content)):
            return read_plain_table(name, _as_table(content))
        case dict() if content and all(map(is_openpose, content.values())):
            return join_numbered(photo for key, image in content.items() for photo in read_openpose(key, image))
    return read_landmarks(name, content)


def _is_flat(row: Any) -> bool:
    return isinstance(row, dict) and not any(isinstance(value, dict | list) for value in row.values())


def _as_table(records: list[dict[str, Any]]) -> Table:
    titles = list(dict.fromkeys(title for record in records for title in record))
    if len(titles) * len(records) > 10**5 + 20 * sum(map(len, records)):
        raise ValueError(f"its records have {len(titles):,} different keys between them, and few in common")
    rows = ([str(record.get(title, "")) for title in titles] for record in records)
    return build_table([titles], enumerate(rows, 1), len(titles))


def _read_text(path: Path) -> list[KeypointSequence]:
    table = read_table(path)
    if not table.above and not len(table) and path.suffix.lower() == ".txt":
        return read_ultralytics(path.name, np.zeros((0, 56)))  # its file for an image of nobody
    first_cells = {row[0].lower() for row in table.above}
    if len(table) and {"scorer", "bodyparts"} & first_cells:
        return read_deeplabcut(path.name, table)
    if len(table) and "pathfiletype" in first_cells:
        return read_sports2d(path.name, table)
    if (values := label_values(table)) is not None:
        return read_ultralytics(path.name, values)
    return read_plain_table(path.name, table)
