"""TRC marker files, as OpenSim reads them."""

from pathlib import Path

import numpy as np

from ..motion.trajectories import Trajectory
from .atomic import RESULT_MARK
from .markers import marker_names


def write_trc(trajectory: Trajectory, path: Path) -> None:
    """Millimetres, y up. A gap's cells are empty."""
    points = trajectory.blanked(trajectory.points)
    frames, joints, _ = points.shape
    rate, first_frame = f"{trajectory.fps:.6g}", round(trajectory.times[0] * trajectory.fps) + 1
    header = [
        ["PathFileType", "4", "(X/Y/Z)", RESULT_MARK],
        [
            "DataRate",
            "CameraRate",
            "NumFrames",
            "NumMarkers",
            "Units",
            "OrigDataRate",
            "OrigDataStartFrame",
            "OrigNumFrames",
        ],
        [rate, rate, frames, joints, "mm", rate, first_frame, frames],
        ["Frame#", "Time", *(cell for name in marker_names(trajectory.skeleton) for cell in (name, "", ""))],
        ["", "", *(f"{axis}{joint + 1}" for joint in range(joints) for axis in "XYZ")],
        [],
    ]
    table = np.column_stack([first_frame + np.arange(frames), trajectory.times, 1000 * points.reshape(frames, -1)])
    line = "%d\t%.6f" + "\t%.2f" * 3 * joints + "\n"
    with path.open("w", encoding="utf-8") as file:
        file.writelines("\t".join(map(str, row)) + "\n" for row in header)
        file.writelines((line % tuple(row)).replace("nan", "") for row in table.tolist())
