"""Steady motion. A low-pass filter with constant bones serves live use, and gives the body fit its start."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from ..core import Poses
from ..core.camera import NEAREST_DEPTH, fit_root, pixels_to_rays
from .body import bones_of, symmetric_lengths, with_bone_lengths
from .fitting import fit_body
from .segments import is_human
from .sides import with_steady_sides
from .tracking import MAX_GAP
from .trajectories import rising_times

DEFAULT_CUTOFF = 4.0  # Hz
_DEPTH_SHARE = 0.25  # distance is the noisiest thing that one camera gives, and changes slowly
_LIVE_SHARE = 0.6  # a filter that cannot look ahead lets more noise through at the same cutoff
_STIFFEST = 1 / 64  # the fit converges down to this cutoff, as a share of the frame rate; the filter does the rest
_SMOOTHED = ("keypoints_2d", "keypoints_3d", "root")

# Takes a signal's name, its (T, ...) values, and its share of the cutoff.
Filter = Callable[[str, np.ndarray, float], np.ndarray]


def check_cutoff(cutoff: float) -> None:
    if not 0.1 <= cutoff <= 1000:
        raise ValueError(f"cutoff must be between 0.1 and 1000 Hz, got {cutoff}.")


def low_pass(values: np.ndarray, times: np.ndarray, cutoff: float) -> np.ndarray:
    """Zero-phase smoothing of (T, ...) values at any rising times.

    It minimises the squared error plus the squared acceleration. At an even rate that is a second-order Butterworth
    filter run both ways, which halves the amplitude at `cutoff`.
    """
    if len(times) < 3:
        return values
    steps = np.maximum(np.diff(times), 1e-4)
    cutoff = max(cutoff, 1e-3 / np.median(steps))  # any lower, and rounding spoils the solution
    before, after = steps[:-1], steps[1:]
    spans = (before + after) / 2
    bends = sparse.diags([1 / before, -1 / before - 1 / after, 1 / after], [0, 1, 2], (len(spans), len(times)))
    trust = np.full(len(times), np.median(steps))
    system = sparse.diags(trust) + bends.T @ sparse.diags(1 / spans) @ bends / (2 * np.pi * cutoff) ** 4
    bands = [np.pad(system.diagonal(offset), (0, offset)) for offset in range(3)]
    return solveh_banded(bands, trust[:, None] * values.reshape(len(times), -1), lower=True).reshape(values.shape)


def smooth(poses: Poses, cutoff: float = DEFAULT_CUTOFF) -> Poses:
    """Fit an articulated body to each whole track; a skeleton that is not a human's is only filtered.

    No row is added or removed, and one that scores 0 is interpolated.
    """
    check_cutoff(cutoff)
    columns = {name: getattr(poses, name).copy() for name in (*_SMOOTHED, "keypoint_scores")}
    for rows in poses.tracks().values():
        own, is_repeat = with_steady_sides(replace(poses[rows], time=rising_times(poses[rows])))
        columns["keypoint_scores"][rows] = own.keypoint_scores
        if (own.scores > 0).any():
            for name, values in zip(_SMOOTHED, _smooth_track(own, is_repeat, cutoff), strict=True):
                columns[name][rows] = values
    return replace(poses, **columns)


def is_smoothed(poses: Poses) -> bool:
    """Whether the tracks have been smoothed already, which shows in limbs that keep their lengths."""
    lengths = np.linalg.norm(bones_of(poses.keypoints_3d, poses.skeleton), axis=-1)
    return all(np.median(np.ptp(lengths[rows], axis=0)) < 1e-4 for rows in poses.tracks().values())


def _smooth_track(track: Poses, is_repeat: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    skeleton, is_seen = track.skeleton, track.scores > 0
    lengths = np.median(symmetric_lengths(track.keypoints_3d[is_seen], skeleton), axis=0)
    if not is_seen.all():
        track = replace(track, **{name: _bridge(getattr(track, name), track.time, is_seen) for name in _SMOOTHED})
    pixels, pose, root = _steady(track, lengths, partial(_zero_phase, track.time, cutoff))
    if not is_human(skeleton):
        return pixels, pose, root
    if len(track) > 1 and cutoff < (lowest := _STIFFEST / np.median(np.diff(track.time))):
        track, cutoff = replace(track, keypoints_2d=pixels, keypoints_3d=pose, root=root), lowest
    points = fit_body(track, is_repeat, pose + root[:, None], cutoff)
    origin, in_front = skeleton.origin(points), np.maximum(points, (-np.inf, -np.inf, NEAREST_DEPTH))
    return track.source_of(track.frame[0]).camera.project(in_front), points - origin, origin[:, 0]


def smooth_causally(poses: Poses, cutoff: float = DEFAULT_CUTOFF) -> Poses:
    """What `LiveSmoother` would have given. A row that scores 0 holds the track's last pose."""
    columns = {name: getattr(poses, name).copy() for name in _SMOOTHED}
    for rows in poses.tracks().values():
        smoother, last = LiveSmoother(cutoff), poses[rows[0]]
        for row in rows:
            last = smoother(poses[row]) if poses.scores[row] > 0 else last
            for name, column in columns.items():
                column[row] = getattr(last, name)[0]
    return replace(poses, **columns)


class LiveSmoother:
    """From the past alone: bone lengths settle as a track goes on, and swapped sides are left as they are."""

    def __init__(self, cutoff: float = DEFAULT_CUTOFF) -> None:
        check_cutoff(cutoff)
        self.cutoff = cutoff
        self.tracks: dict[int, _LiveTrack] = {}

    def __call__(self, people: Poses) -> Poses:
        """The next frame's tracked people."""
        columns = {name: getattr(people, name).copy() for name in _SMOOTHED}
        for row, (track_id, time) in enumerate(zip(people.track_id.tolist(), people.time, strict=True)):
            self.tracks = {key: track for key, track in self.tracks.items() if time - track.time <= MAX_GAP}
            track = self.tracks.setdefault(track_id, _LiveTrack(time, _LIVE_SHARE * self.cutoff))
            track.advance(time, symmetric_lengths(people.keypoints_3d[row], people.skeleton))
            for name, values in zip(_SMOOTHED, _steady(people[row], track.lengths, track.filter), strict=True):
                columns[name][row] = values[0]
        return replace(people, **columns)


class _LiveTrack:
    def __init__(self, time: float, cutoff: float) -> None:
        self.time, self.cutoff, self.step, self.count = time, cutoff, 0.0, 0
        self.lengths = np.zeros(1)
        self.signals: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def advance(self, time: float, lengths: np.ndarray) -> None:
        self.step, self.time, self.count = max(time - self.time, 1e-4), time, self.count + 1
        self.lengths = self.lengths + (lengths - self.lengths) / self.count

    def filter(self, name: str, values: np.ndarray, share: float) -> np.ndarray:
        """An alpha-beta filter with Butterworth poles: it follows steady motion without lag."""
        place, speed = self.signals.get(name, (values, np.zeros_like(values)))
        angle = 2 * np.pi * share * self.cutoff * self.step / np.sqrt(2)
        decay, expected = np.exp(-angle), place + speed * self.step
        place = expected + (1 - decay**2) * (values - expected)
        speed = speed + (1 + decay**2 - 2 * decay * np.cos(angle)) * (values - expected) / self.step
        self.signals[name] = place, speed
        return place


def _bridge(values: np.ndarray, times: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    return np.apply_along_axis(lambda signal: np.interp(times, times[is_known], signal), 0, values[is_known])


def _zero_phase(times: np.ndarray, cutoff: float, _: str, values: np.ndarray, share: float) -> np.ndarray:
    return low_pass(values, times, share * cutoff)


def _steady(track: Poses, lengths: np.ndarray, filtered: Filter) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    skeleton, camera = track.skeleton, track.source_of(track.frame[0]).camera
    pixels = filtered("pixels", track.keypoints_2d, 1)
    pose = with_bone_lengths(filtered("pose", track.keypoints_3d, 1), lengths, skeleton)
    # A frame that drew the person too large also put them too far away, so the root is fitted again.
    is_seen = (track.keypoint_scores > 0) | ((track.keypoint_scores > 0).sum(1, keepdims=True) < 3)
    rays = pixels_to_rays(camera.undistort(pixels), camera.intrinsics)
    root = fit_root(pose, np.where(is_seen[..., None], rays, np.nan))
    return pixels, pose, root / root[:, 2:] * np.exp(filtered("depth", np.log(root[:, 2:]), _DEPTH_SHARE))
