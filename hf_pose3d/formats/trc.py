"""TRC marker files, as OpenSim reads them."""

from pathlib import Path

import numpy as np

from ..motion.trajectories import Trajectory
from .atomic import RESULT_MARK
from .markers import marker_names


def write_trc(trajectory: Trajectory, path: Path) -> None:
    """Millimetres, y up. A gap is `nan`, since OpenSim refuses a row that ends in empty cells."""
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
    text = "\n".join("\t".join(map(str, row)) for row in header)
    np.savetxt(path, table, ["%d", "%.6f", *["%.2f"] * 3 * joints], "\t", header=text, comments="", encoding="utf-8")
