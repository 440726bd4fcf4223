"""Formats that hold one person a file."""

import re
from collections.abc import Callable
from pathlib import Path

from ..core import Poses
from ..motion.trajectories import Trajectory, trajectories_of


def write_each_person(write_trajectory: Callable[[Trajectory, Path], None], poses: Poses, path: Path) -> None:
    """One person goes to `path`; several go beside it, as `NAME_ID.SUFFIX`."""
    trajectories = list(trajectories_of(poses))
    for trajectory in trajectories:
        numbered = path.with_stem(f"{path.stem}_{trajectory.person}")
        write_trajectory(trajectory, path if len(trajectories) == 1 else numbered)


def plain_name(name: str) -> str:
    """A name with nothing in it that a text format or a spreadsheet would act on."""
    return re.sub(r"\W", "_", name)
