"""Who is who from frame to frame, by where they were heading, how far away they are and how they stand."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..core import Poses

MAX_GAP = 2.0  # seconds out of view, after which a person gets a new id
_PLACE_NOISE = 0.08  # metres across the line of sight
_ACCELERATION = 0.4  # spectral density of unforeseen acceleration, m^2/s^3
_MOMENTUM = 3.0  # seconds for which a speed tends to last
_FIRST_SPEED = 2.0  # m/s
_DEPTH_NOISE, _POSE_NOISE = 0.07, 0.09  # as a share of the depth; metres a joint
_DEPTH_MEMORY = 0.3  # seconds
# Someone is a new person if they are farther from where a track was heading than this, in metres and metres a second,
_REACH, _REACH_RATE = 0.8, 0.7
_DEPTH_LEAP = 1.8  # or this many times as far from the camera, or as near.
_NO_MATCH = 30.0


@dataclass
class _Track:
    """A Kalman filter on the direction to the pelvis, whose two axes share a covariance."""

    id: int
    time: float
    motion: np.ndarray  # rows: x/z and y/z; their rates
    covariance: np.ndarray  # in metres at the person's depth
    log_depth: float
    pose: np.ndarray

    def predict(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        gap = time - self.time
        kept = np.exp(-gap / _MOMENTUM)
        step = np.array([[1, _MOMENTUM * (1 - kept)], [0, kept]])
        drift = _ACCELERATION * np.array([[gap**3 / 3, gap**2 / 2], [gap**2 / 2, gap]])
        return step @ self.motion, step @ self.covariance @ step.T + drift

    def costs(self, time: float, directions: np.ndarray, log_depths: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Negative log-likelihoods, with heavy tails: a single frame can be far out."""
        motion, covariance = self.predict(time)
        variance, looseness = covariance[0, 0] + _PLACE_NOISE**2, 1 + 4 * (time - self.time)
        misses = np.linalg.norm(directions - motion[0], axis=1) * np.exp(self.log_depth)
        is_near = misses < _REACH + _REACH_RATE * (time - self.time)
        is_near &= np.abs(log_depths - self.log_depth) < np.log(_DEPTH_LEAP)
        place = misses**2 / variance
        depth = (log_depths - self.log_depth) ** 2 / (_DEPTH_NOISE**2 * looseness)
        pose = ((poses - self.pose) ** 2).sum(-1).mean(-1) / (_POSE_NOISE**2 * looseness)
        doubt = np.log(variance / _PLACE_NOISE**2)
        costs = 4 * np.log1p(place / 6) + 3 * np.log1p(depth / 5) + 2 * np.log1p(pose / 3) + doubt
        return np.where(is_near, np.minimum(costs, _NO_MATCH - 1), _NO_MATCH)

    def update(self, time: float, direction: np.ndarray, log_depth: float, pose: np.ndarray) -> None:
        motion, covariance = self.predict(time)
        gain = covariance[:, :1] / (covariance[0, 0] + _PLACE_NOISE**2)
        self.motion, self.covariance = motion + gain * (direction - motion[0]), covariance - gain * covariance[0]
        self.log_depth += (log_depth - self.log_depth) * -np.expm1((self.time - time) / _DEPTH_MEMORY)
        self.time, self.pose = time, pose


class Tracker:
    """Looks only at the past, so it serves live use too."""

    def __init__(self, max_gap: float = MAX_GAP) -> None:
        self.max_gap = max_gap
        self.tracks: list[_Track] = []
        self.next_id = 0

    def __call__(self, people: Poses) -> Poses:
        """The next frame's people, with their ids."""
        if not len(people):
            return people
        return replace(people, track_id=self.assign(people.time[0], people.root, people.keypoints_3d))

    def assign(self, time: float, roots: np.ndarray, poses: np.ndarray) -> np.ndarray:
        self.tracks = [track for track in self.tracks if time - track.time <= self.max_gap]
        observed = roots[:, :2] / roots[:, 2:], np.log(roots[:, 2]), poses
        costs = np.reshape([track.costs(time, *observed) for track in self.tracks], (len(self.tracks), len(roots)))
        ids = np.full(len(roots), -1)
        for index, person in zip(*linear_sum_assignment(costs), strict=True):
            if costs[index, person] < _NO_MATCH:
                self.tracks[index].update(time, *(values[person] for values in observed))
                ids[person] = self.tracks[index].id
        for person in np.flatnonzero(ids < 0):
            direction, log_depth, pose = (values[person] for values in observed)
            covariance = np.diag([_PLACE_NOISE**2, _FIRST_SPEED**2])
            self.tracks.append(_Track(self.next_id, time, np.stack([direction, (0, 0)]), covariance, log_depth, pose))
            ids[person], self.next_id = self.next_id, self.next_id + 1
        return ids


def track(poses: Poses, max_gap: float = MAX_GAP, cuts: Sequence[int] = ()) -> Poses:
    """Give ids, from 0 in order of appearance, to the people of one clip.

    Args:
        max_gap: Seconds out of view after which a person gets a new id.
        cuts: The first frame of each new shot, in rising order. Every track ends there.
    """
    tracker, ids, shot = Tracker(max_gap), np.empty(len(poses), int), 0
    for frame, rows in poses.frames().items():
        if shot != (shot := bisect_right(cuts, frame)):
            tracker.tracks.clear()
        ids[rows] = tracker.assign(poses.time[rows[0]], poses.root[rows], poses.keypoints_3d[rows])
    return replace(poses, track_id=ids)


def drop_short_tracks(poses: Poses, min_frames: int) -> Poses:
    """Remove the tracks seen in fewer frames, and close the gaps that they leave in the ids."""
    kept = poses[np.bincount(poses.track_id)[poses.track_id] >= min_frames]
    return replace(kept, track_id=np.unique(kept.track_id, return_inverse=True)[1])
