"""OpenSim motion files."""

from pathlib import Path

import numpy as np

from ..motion.angles import opensim_coordinates
from ..motion.trajectories import Trajectory
from .atomic import RESULT_MARK


def write_mot(trajectory: Trajectory, path: Path) -> None:
    """Degrees and metres, with the axes of the TRC file. A gap is `nan`, which is OpenSim's blank."""
    coordinates = opensim_coordinates(trajectory.points, trajectory.skeleton)
    table = np.column_stack([trajectory.times, trajectory.blanked(np.column_stack(list(coordinates.values())))])
    header = ["Coordinates", "version=1", f"nRows={len(table)}", f"nColumns={table.shape[1]}", "inDegrees=yes"]
    header += [RESULT_MARK, "endheader", "\t".join(["time", *coordinates])]
    np.savetxt(path, table, "%.6f", "\t", header="\n".join(header), comments="")
