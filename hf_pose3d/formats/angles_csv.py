"""Joint angles as a table, with a row per person and frame."""

from pathlib import Path

import numpy as np

from ..core import Poses
from ..motion.angles import angles_of
from ..motion.trajectories import trajectories_of


def write_angles(poses: Poses, path: Path) -> None:
    """Seconds and degrees. A gap's cells are empty."""
    with path.open("w", encoding="utf-8") as file:
        for index, trajectory in enumerate(trajectories_of(poses)):
            angles = angles_of(trajectory.points, trajectory.skeleton)
            if not index:
                print("track_id", "time", *angles, sep=",", file=file)
            line = f"{trajectory.person},%.6f" + ",%.2f" * len(angles) + "\n"
            table = np.column_stack([trajectory.times, trajectory.blanked(np.column_stack(list(angles.values())))])
            file.writelines((line % tuple(row)).replace("nan", "") for row in table.tolist())
