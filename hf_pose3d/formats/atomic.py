"""Outputs appear whole or not at all, and replace only earlier results."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SCRATCH_PREFIX = ".partial-"
RESULT_MARK = "Made by hf_pose3d"
# One of these is near the start or the end of every file that this package writes.
_SIGNATURES = (
    RESULT_MARK.encode(),
    rb"hf_pose3d export",
    rb"(?s)format_version.{0,9999}joint_parents",  # .npz, .json and .csv
    rb"(?s)\AHIERARCHY\nROOT .*JOINT \w+_link\n",  # BVH has no comments
    rb"\tJOINT HeadTop_End\n(\t.*\n){5}\t+OFFSET 0.0000 2.0000 0.0000\n",
    rb"\Atrack_id,time,trunk_lean,pelvis_tilt,",
    rb'(?s)\A\{\s*"protocol":.*"tables":',  # a report of `evaluate`
)
_SEARCHED_BYTES = 2**16


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, and rename it to `path` if the block succeeds."""
    with scratch_beside(Path(path)) as staged:
        yield staged
        staged.replace(path)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A path of the same name in a temporary folder on the same disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=path.parent) as scratch:
        yield Path(scratch, path.name)


def is_result(path: str | os.PathLike[str]) -> bool:
    """Whether this package wrote the file."""
    with open(path, "rb") as file:
        start = file.read(_SEARCHED_BYTES)
        file.seek(max(file.tell(), os.path.getsize(path) - _SEARCHED_BYTES))
        ends = start + file.read()
    return any(re.search(signature, ends) for signature in _SIGNATURES)


def check_writable(path: Path, overwrite: bool = False) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file in it.")
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise PermissionError(f"{path} cannot be written: {nearest} is not a folder that you may write to.")
    if path.exists() and path.stat().st_size and not (overwrite or is_result(path)):
        raise FileExistsError(
            f"{path} exists and is not an earlier result. Choose another name, or give --overwrite (overwrite=True)."
        )


def require_new_folder(path: str | os.PathLike[str]) -> None:
    if Path(path).exists() and any(Path(path).iterdir()):
        raise FileExistsError(f"{path} is not empty. Choose another folder, or delete this one.")
