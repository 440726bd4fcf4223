"""TRC marker files, as OpenSim reads them."""

from pathlib import Path

import numpy as np

from ..motion.trajectories import Trajectory
from .per_person import plain_name


def write_trc(trajectory: Trajectory, path: Path) -> None:
    """Millimetres, y up."""
    frames, joints, _ = trajectory.points.shape
    rate, first_frame = f"{trajectory.fps:.6g}", round(trajectory.times[0] * trajectory.fps) + 1
    header = [
        ["PathFileType", "4", "(X/Y/Z)", plain_name(path.stem) + ".trc"],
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
        ["Frame#", "Time", *(cell for name in trajectory.skeleton.joint_names for cell in (plain_name(name), "", ""))],
        ["", "", *(f"{axis}{joint + 1}" for joint in range(joints) for axis in "XYZ")],
        [],
    ]
    table = np.column_stack(
        [first_frame + np.arange(frames), trajectory.times, 1000 * trajectory.points.reshape(frames, -1)]
    )
    text = "\n".join("\t".join(map(str, row)) for row in header)
    np.savetxt(path, table, ["%d", "%.6f", *["%.2f"] * 3 * joints], "\t", header=text, comments="", encoding="utf-8")
