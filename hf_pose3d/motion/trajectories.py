"""Each person's motion in the world, at an even frame rate: what animation and biomechanics files hold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy  # loads a subpackage at its first use

from ..core import Poses, Skeleton
from .body import bones_of, with_bone_lengths
from .world import to_world

DEFAULT_FPS = 30.0
MAX_UNTRACKED = 200
MAX_FRAMES = 5_000_000


@dataclass(frozen=True)
class Trajectory:
    person: int
    skeleton: Skeleton
    points: np.ndarray  # (T, J, 3), as `to_world` gives them
    times: np.ndarray
    fps: float


def frame_rate(poses: Poses) -> float:
    """The mean rate of the frames that were looked at, from their timestamps."""
    frames, first_rows = np.unique(poses.frame, return_index=True)
    if len(frames) < 2 or (duration := np.ptp(poses.time[first_rows])) == 0:
        return DEFAULT_FPS
    return float(np.ptp(frames) / np.diff(frames).min() / duration)


def trajectories_of(poses: Poses) -> Iterator[Trajectory]:
    """One trajectory per track, with gaps interpolated; or, for one photo, a single frame per person."""
    tracks = poses.tracks()
    if len(poses.sources) > 1 or (not tracks and (poses.num_frames > 1 or len(poses) > MAX_UNTRACKED)):
        raise ValueError("This format holds one clip or one photo, not unrelated ones. If they are frames, give --fps.")
    if not len(poses):
        raise ValueError("Nobody is in view, so there is no motion to export.")
    world, fps, skeleton = to_world(poses), frame_rate(poses), poses.skeleton
    for person, rows in (tracks or {row: np.array([row]) for row in range(len(poses))}).items():
        points, own_times = world[rows], poses.time[rows]
        if (count := round(np.ptp(own_times) * fps) + 1) > MAX_FRAMES:
            raise ValueError(f"Track {person} would take {count:,} frames; the limit is {MAX_FRAMES:,}.")
        times = own_times[0] + np.arange(count) / fps
        # Containers round timestamps to a millisecond or so, which is no reason to resample.
        if count != len(rows) or np.abs(times - own_times).max() > 0.1 / fps:
            lengths = np.linalg.norm(bones_of(points, skeleton), axis=-1)
            line = scipy.interpolate.make_interp_spline
            points, lengths = (line(own_times, values, k=1)(times) for values in (points, lengths))
            points = with_bone_lengths(points, lengths, skeleton)
        yield Trajectory(person, skeleton, points, times, fps)
