"""Results as .npz, with no pickle."""

from pathlib import Path

import numpy as np

from ..core import Poses
from .atomic import atomic_output
from .pose_table import from_arrays, to_arrays


def write_npz(poses: Poses, path: Path) -> None:
    with atomic_output(path) as staged, staged.open("wb") as file:
        np.savez(file, allow_pickle=False, **to_arrays(poses))


def read_npz(path: Path) -> Poses:
    with path.open("rb") as file:
        return from_arrays(np.lib.npyio.NpzFile(file, allow_pickle=False))
