"""Formats that hold one person a file."""

import re
from collections.abc import Callable
from pathlib import Path

from ..core import Poses
from ..motion.takes import Take, takes_of
from .atomic import atomic_output


def write_each_person(write_take: Callable[[Take, Path], None], poses: Poses, path: Path) -> None:
    """One person goes to `path`; several go beside it, as `NAME_ID.SUFFIX`."""
    takes = list(takes_of(poses))
    for take in takes:
        with atomic_output(path if len(takes) == 1 else path.with_stem(f"{path.stem}_{take.person}")) as staged:
            write_take(take, staged)


def plain_name(name: str) -> str:
    """A name with nothing in it that a text format or a spreadsheet would act on."""
    return re.sub(r"\W", "_", name)
