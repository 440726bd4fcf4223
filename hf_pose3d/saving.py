"""Results to and from files, by suffix."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

from .core import Poses
from .formats.poses_json import read_json, write_json
from .formats.poses_npz import read_npz, write_npz
from .visualization import write_pictures

T = TypeVar("T")
Writer = Callable[[Poses, Path], None]
_WRITERS: dict[str, Writer] = {".json": write_json, ".npz": write_npz, ".png": write_pictures}
_READERS = {".json": read_json, ".npz": read_npz}


def writer_for(path: Path) -> Writer:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as {path / 'poses.json'}.")
    return _by_suffix(_WRITERS, path)


def save_poses(poses: Poses, path: str | PathLike[str]) -> None:
    writer_for(Path(path))(poses, Path(path))


def load_poses(path: str | PathLike[str]) -> Poses:
    read = _by_suffix(_READERS, Path(path))
    try:
        return read(Path(path))
    except (BadZipFile, KeyError, TypeError, ValueError) as error:
        reason = f"it lacks a key ({error})" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} cannot be read as hf_pose3d poses: {reason}.") from error


def _by_suffix(options: Mapping[str, T], path: Path) -> T:
    if path.suffix.lower() not in options:
        raise ValueError(f"The format of {path} is not supported. Use one of: {', '.join(options)}.")
    return options[path.suffix.lower()]
