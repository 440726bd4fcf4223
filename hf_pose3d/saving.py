"""Results to and from files, by suffix."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

from .core import Poses
from .core.errors import import_extra
from .formats.bvh import write_bvh
from .formats.c3d import write_c3d
from .formats.gltf import write_glb
from .formats.per_person import write_each_person
from .formats.poses_csv import read_csv, write_csv
from .formats.poses_json import read_json, write_json
from .formats.poses_npz import read_npz, write_npz
from .formats.trc import write_trc
from .visualization.movie import write_movie
from .visualization.picture import write_pictures
from .visualization.viewer import write_viewer

T = TypeVar("T")
Writer = Callable[[Poses, Path], None]
WRITERS: dict[str, Writer] = {
    ".json": write_json,
    ".npz": write_npz,
    ".csv": write_csv,
    ".bvh": partial(write_each_person, write_bvh),
    ".glb": write_glb,
    ".trc": partial(write_each_person, write_trc),
    ".c3d": partial(write_each_person, write_c3d),
    ".png": write_pictures,
    ".mp4": write_movie,
    ".html": write_viewer,
}
_READERS = {".json": read_json, ".npz": read_npz, ".csv": read_csv}


def writer_for(path: Path) -> Writer:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as {path / 'poses.json'}.")
    if path.suffix.lower() == ".c3d":
        import_extra("c3d", "c3d")  # so that a command fails before its work
    return _by_suffix(WRITERS, path)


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
