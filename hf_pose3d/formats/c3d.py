"""C3D marker files."""

import warnings
from pathlib import Path

import numpy as np

from ..core.errors import import_extra
from ..motion.trajectories import Trajectory
from .atomic import RESULT_MARK
from .markers import marker_names


def write_c3d(trajectory: Trajectory, path: Path) -> None:
    """Millimetres, z up, y away from the camera."""
    writer = import_extra("c3d", "c3d").Writer(point_rate=trajectory.fps)
    # After the position come its residual and its cameras.
    points = np.pad(1000 * trajectory.points[..., [0, 2, 1]] * (1, -1, 1), ((0, 0), (0, 0), (0, 2))).astype(np.float32)
    points[~trajectory.is_seen] = 0, 0, 0, -1, 0  # a negative residual marks a gap
    frames = np.empty((len(points), 2), object)
    for index, frame in enumerate(points):
        frames[index] = frame, np.empty((0, 0))
    writer.add_frames(frames)
    writer.set_point_labels(marker_names(trajectory.skeleton))
    writer.add_group(9, "MANUFACTURER", "").add_str("SOFTWARE", "", RESULT_MARK, len(RESULT_MARK))
    writer.set_screen_axis("+X", "+Z")
    writer.set_start_frame(round(trajectory.times[0] * trajectory.fps) + 1)
    with path.open("wb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No analog data")
        writer.write(file)
