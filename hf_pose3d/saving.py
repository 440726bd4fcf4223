"""Results to and from files, by suffix."""

import re
from collections.abc import Collection, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from textwrap import shorten
from typing import Any, Literal
from zipfile import BadZipFile

from .core import Poses
from .core.errors import import_extra, note
from .formats.atomic import check_writable, is_result, scratch_beside

type Content = Literal["photo", "photos", "video"]
# By name, so that a format's libraries are imported only when it is used.
_WRITERS = {
    ".json": "formats.poses_json:write_json",
    ".npz": "formats.poses_npz:write_npz",
    ".csv": "formats.poses_csv:write_csv",
    ".bvh": "formats.bvh:write_bvh",
    ".glb": "formats.gltf:write_glb",
    ".trc": "formats.trc:write_trc",
    ".c3d": "formats.c3d:write_c3d",
    ".mot": "formats.mot:write_mot",
    ".angles.csv": "formats.angles_csv:write_angles",
    ".png": "visualization.picture:write_pictures",
    ".mp4": "visualization.movie:write_movie",
    ".html": "visualization.viewer:write_viewer",
}
_READERS = {".json": "formats.poses_json:read_json", ".npz": "formats.poses_npz:read_npz"}
_READERS |= {".csv": "formats.poses_csv:read_csv"}
_ONE_PERSON_A_FILE = {".bvh", ".trc", ".c3d", ".mot"}
_FOR_UNRELATED_PHOTOS = {*_READERS, ".png", ".html"}


def check_output(path: Path, overwrite: bool = False, content: Content | None = None) -> None:
    """Refuse what can be known before the result is there."""
    check_writable(path, overwrite)
    _by_suffix(_WRITERS, path)
    suffix = _suffix(path)
    if suffix == ".c3d":
        import_extra("c3d", "c3d")
    if content == "video" and suffix == ".png":
        raise ValueError(f"{path}: a video is drawn to .mp4 or .html, not to .png.")
    if content == "photo" and suffix == ".mp4":
        raise ValueError(f"{path}: a photo is drawn to .png or .html, not to .mp4.")
    if content == "photos" and suffix not in _FOR_UNRELATED_PHOTOS:
        formats = ", ".join(sorted(_FOR_UNRELATED_PHOTOS))
        raise ValueError(f"{path}: this format holds one clip or one photo. For several photos, use {formats}.")


def save_poses(poses: Poses, path: str | PathLike[str], overwrite: bool = False) -> list[Path]:
    """The files that were written: `path`, or several beside it for a format that holds one person or frame."""
    check_output(path := Path(path), overwrite)
    write = _by_suffix(_WRITERS, path)
    if path.suffix.lower() in _ONE_PERSON_A_FILE:
        write = partial(resolve_name(f"{__package__}.formats.per_person:write_each_person"), write)
    inputs = {Path(source.name).resolve() for source in poses.sources if source.name}
    with scratch_beside(path) as staged:
        write(poses, staged)
        targets = {path.with_name(file.name): file for file in sorted(staged.parent.iterdir())}
        for target in targets:
            check_writable(target, overwrite)
            if target.exists() and target.resolve() in inputs and not overwrite:
                raise FileExistsError(f"{target} is one of the inputs. Choose another output name.")
        for target, file in targets.items():
            file.replace(target)
    if path.suffix.lower() in {*_ONE_PERSON_A_FILE, ".png"}:
        _note_stale_files(path, targets)
    return list(targets)


def _note_stale_files(path: Path, written: Collection[Path]) -> None:
    """An earlier job with other people leaves files that look like a part of this one's result."""
    numbered = re.compile(rf"{re.escape(path.stem)}(_\d+(_.*)?)?{re.escape(path.suffix)}")
    others = (file for file in sorted(path.parent.iterdir()) if numbered.fullmatch(file.name) and file not in written)
    if stale := [file.name for file in others if file.is_file() and is_result(file)]:
        note(f"Left from an earlier result, and not a part of this one: {shorten(', '.join(stale), 200)}.")


def load_poses(path: str | PathLike[str]) -> Poses:
    read = _by_suffix(_READERS, Path(path))
    try:
        return read(Path(path))
    except (BadZipFile, KeyError, TypeError, ValueError) as error:
        reason = f"it lacks a key ({error})" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} cannot be read as hf_pose3d poses: {reason}.") from error


def _suffix(path: Path) -> str:
    return ".angles.csv" if path.name.lower().endswith(".angles.csv") else path.suffix.lower()


def _by_suffix(options: Mapping[str, str], path: Path) -> Any:
    if _suffix(path) not in options:
        raise ValueError(f"The format of {path} is not supported. Use one of: {', '.join(options)}.")
    return resolve_name(f"{__package__}.{options[_suffix(path)]}")
