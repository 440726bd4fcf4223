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
LONGEST_BRIDGE = 0.2  # seconds
_CLOCK = 6 * 3600  # times that start later than this are a clock's, and not a place in a video


@dataclass(frozen=True)
class Trajectory:
    person: int
    skeleton: Skeleton
    points: np.ndarray  # (T, J, 3), as `to_world` gives them
    times: np.ndarray
    fps: float
    is_seen: np.ndarray  # (T,) false in a gap that is too long to pass for a measurement

    def blanked(self, values: np.ndarray) -> np.ndarray:
        """(T, ...) values with NaN in the gaps."""
        return np.where(self.is_seen, values.T, np.nan).T


def frame_rate(poses: Poses) -> float:
    """The mean rate of the frames that were looked at, from their timestamps."""
    frames, first_rows = np.unique(poses.frame, return_index=True)
    if len(frames) < 2 or (duration := np.ptp(poses.time[first_rows])) == 0:
        return DEFAULT_FPS
    return float(np.ptp(frames) / np.diff(frames).min() / duration)


def rising_times(track: Poses) -> np.ndarray:
    """The times of a track in order of its frames. Timestamps too coarse to rise are spaced out evenly."""
    if (np.diff(track.frame) == 0).any():
        frame = track.frame[np.diff(track.frame).argmin()]
        raise ValueError(f"Track {track.track_id[0]} has two rows in frame {frame}. Give each person their own id.")
    if (np.diff(track.time) > 0).all():
        return track.time
    return track.time.min() + (track.frame - track.frame[0]) / np.diff(track.frame).min() / frame_rate(track)


def within_sight(times: np.ndarray, sightings: np.ndarray, fps: float) -> np.ndarray:
    """Which times lie at one of the rising `sightings`, or in a gap between them of at most `LONGEST_BRIDGE`."""
    edges = np.r_[-np.inf, sightings, np.inf]
    after = np.searchsorted(edges, times)
    before_time, after_time = edges[after - 1], edges[after]
    is_short = after_time - before_time - 1 / fps < LONGEST_BRIDGE + 0.1 / fps
    return is_short | (np.minimum(times - before_time, after_time - times) < 0.51 / fps)


def trajectories_of(poses: Poses) -> Iterator[Trajectory]:
    """One trajectory per track, with gaps interpolated; or, for one photo, a single frame per person."""
    tracks = poses.tracks()
    if len(poses.sources) > 1 or (not tracks and (poses.num_frames > 1 or len(poses) > MAX_UNTRACKED)):
        raise ValueError("This format holds one clip or one photo, not unrelated ones. Export each on its own.")
    if not len(poses):
        raise ValueError("Nobody is in view, so there is no motion to export.")
    world, fps, skeleton = to_world(poses), frame_rate(poses), poses.skeleton
    start = poses.time.min() if abs(poses.time.min()) > _CLOCK else 0
    for person, rows in (tracks or {row: np.array([row]) for row in range(len(poses))}).items():
        points, own_times = world[rows], rising_times(poses[rows]) - start
        if (count := round(np.ptp(own_times) * fps) + 1) > MAX_FRAMES:
            raise ValueError(f"Track {person} would take {count:,} frames; the limit is {MAX_FRAMES:,}.")
        times = own_times[0] + np.arange(count) / fps
        # Containers round timestamps to a millisecond or so, which is no reason to resample.
        if count != len(rows) or np.abs(times - own_times).max() > 0.1 / fps:
            lengths = np.linalg.norm(bones_of(points, skeleton), axis=-1)
            line = scipy.interpolate.make_interp_spline
            points, lengths = (line(own_times, values, k=1)(times) for values in (points, lengths))
            points = with_bone_lengths(points, lengths, skeleton)
        is_seen = within_sight(times, own_times[poses.scores[rows] > 0], fps)
        yield Trajectory(person, skeleton, points, times, fps, is_seen)
