"""Results to and from files, by suffix."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from zipfile import BadZipFile

from .core import Poses
from .core.errors import import_extra

Writer = Callable[[Poses, Path], None]
# By name, so that a format's libraries are imported only when it is used.
_WRITERS = {
    ".json": "formats.poses_json:write_json",
    ".npz": "formats.poses_npz:write_npz",
    ".csv": "formats.poses_csv:write_csv",
    ".bvh": "formats.bvh:write_bvh",
    ".glb": "formats.gltf:write_glb",
    ".trc": "formats.trc:write_trc",
    ".c3d": "formats.c3d:write_c3d",
    ".png": "visualization.picture:write_pictures",
    ".mp4": "visualization.movie:write_movie",
    ".html": "visualization.viewer:write_viewer",
}
_READERS = {".json": "formats.poses_json:read_json", ".npz": "formats.poses_npz:read_npz"}
_READERS |= {".csv": "formats.poses_csv:read_csv"}
_ONE_PERSON_A_FILE = {".bvh", ".trc", ".c3d"}
SUFFIXES = tuple(_WRITERS)


def writer_for(path: Path) -> Writer:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as {path / 'poses.json'}.")
    if path.suffix.lower() == ".c3d":
        import_extra("c3d", "c3d")  # so that a command fails before its work
    write = _by_suffix(_WRITERS, path)
    if path.suffix.lower() in _ONE_PERSON_A_FILE:
        return partial(resolve_name(f"{__package__}.formats.per_person:write_each_person"), write)
    return write


def save_poses(poses: Poses, path: str | PathLike[str]) -> None:
    writer_for(Path(path))(poses, Path(path))


def load_poses(path: str | PathLike[str]) -> Poses:
    read = _by_suffix(_READERS, Path(path))
    try:
        return read(Path(path))
    except (BadZipFile, KeyError, TypeError, ValueError) as error:
        reason = f"it lacks a key ({error})" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} cannot be read as hf_pose3d poses: {reason}.") from error


def _by_suffix(options: Mapping[str, str], path: Path) -> Any:
    if path.suffix.lower() not in options:
        raise ValueError(f"The format of {path} is not supported. Use one of: {', '.join(options)}.")
    return resolve_name(f"{__package__}.{options[path.suffix.lower()]}")
