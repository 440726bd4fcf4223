"""One articulated body, fitted to a whole track by iteratively reweighted least squares.

Weights are relative to that of a well-seen joint's miss in the picture, taken in metres at the person's distance.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..core import Poses
from ..core.camera import NEAREST_DEPTH
from .banded import TrackEquations, derivative
from .contacts import FOOT_PARTS, find_contacts
from .kinematics import Body
from .segments import human_joints
from .world import floor_frame

# The model's output.
_NOISE, _OUTLIER = 0.02, 0.05  # metres in the picture: the usual miss, and that beyond which one counts for less
_SEEN_SCORE, _SURE_SCORE = 0.15, 0.5
_INFERRED, _UNSEEN = 0.2, 0.02  # the weights of a joint that scores 0, and of one that the model cannot have seen
_DEPTH, _DEPTH_OUTLIER = 0.12, 0.12  # the weight of a joint's depth, and metres
_DISTANCE = 0.01  # the weight of the pelvis's
# Smoothness.
_DISTANCE_CUTOFF = 0.25  # as a share of the cutoff
_FAST, _FAST_SPAN = 12.0, 0.1  # m/s^2 beyond which a joint is smoothed less, and seconds to either side
_LEAST_CALMNESS = 0.001  # triples the cutoff
_TURNING = 1e-5  # the weight of an angle's speed
# The body and the ground.
_POSTURE, _LIMIT = 2.0, 2.0  # the weights of the usual angles, and of a radian beyond a limit
_LENGTH_SPREAD = 0.03  # how far a bone may differ from the model's median, as a share
_CONTACT = 0.4  # the weight of a planted foot's speed
_FLOOR, _FLOOR_OUTLIER = 0.3, 0.05  # the weight of its height, and metres
# The solution.
_DAMPING, _LONGEST_TURN = 1e-3, 0.5  # a round's step: its weight, and its limit in radians
_FREE_ROUNDS, _CONTACT_ROUNDS = 4, (2, 3)  # contacts are found anew before each group of rounds
_WINDOW, _OVERLAP = 600, 60  # frames solved at once, which bounds the memory


@dataclass(frozen=True)
class _Evidence:
    """Arrays over a track's frames."""

    times: np.ndarray
    rays: np.ndarray  # (T, J, 2) x/z and y/z
    depths: np.ndarray  # (T, J) from the pelvis
    distances: np.ndarray  # (T,) the pelvis's depth
    trust: np.ndarray  # (T, J)
    contacts: np.ndarray  # (T, J) from this frame to the next
    floors: np.ndarray  # (T, J, 4) each joint's plane while it is on the floor

    def __getitem__(self, rows: slice) -> _Evidence:
        return _Evidence(**{name: values[rows] for name, values in vars(self).items()})


def fit_body(track: Poses, is_repeat: np.ndarray, filtered: np.ndarray, cutoff: float) -> np.ndarray:
    """(T, J, 3) joints in the camera's frame, starting from the `filtered` ones. The track's times must rise."""
    skeleton = track.skeleton
    body = Body(human_joints(filtered, skeleton))
    evidence, is_seen = _gather(track, is_repeat, body)

    parameters = _refine(body, body.start, evidence, cutoff, _FREE_ROUNDS, with_lengths=True)
    parameters[:, body.lengths] = np.median(parameters[:, body.lengths], axis=0)
    for rounds in _CONTACT_ROUNDS:
        evidence = _with_contacts(evidence, body, body.points(parameters), is_seen)
        parameters = _refine(body, parameters, evidence, cutoff, rounds, with_lengths=False)

    # Joints that the body lacks, such as fingers, keep their place beside their parent.
    fitted, points = dict(zip(body.names, body.points(parameters).swapaxes(0, 1), strict=True)), filtered.copy()
    for joint in skeleton.root_first:
        parent = skeleton.parents[joint]
        shift = points[:, parent] - filtered[:, parent] if parent >= 0 else 0
        points[:, joint] = fitted.get(skeleton.joint_names[joint], filtered[:, joint] + shift)
    return points


def _gather(track: Poses, is_repeat: np.ndarray, body: Body) -> tuple[_Evidence, np.ndarray]:
    skeleton, camera = track.skeleton, track.source_of(track.frame[0]).camera
    depths = np.maximum(track.keypoints_3d[..., 2] + track.root[:, 2:], NEAREST_DEPTH)
    joints = human_joints(camera.back_project(track.keypoints_2d, depths), skeleton)
    points = np.stack(list(joints.values()), 1)

    is_inside = ((track.keypoints_2d >= 0) & (track.keypoints_2d <= camera.image_size)).all(-1)
    is_blind = track.scores[:, None] <= 0
    scores = track.keypoint_scores * is_inside * ~is_blind
    trust = np.where(is_blind | is_repeat, _UNSEEN, np.interp(scores, [0, _SURE_SCORE], [_INFERRED, 1]))
    # Joints that were derived from others take the last column.
    columns = [skeleton.index(name) if name in skeleton.joint_names else -1 for name in body.names]
    scores, trust = np.c_[scores, 0 * is_blind][:, columns], np.c_[trust, trust.min(1)][:, columns]
    evidence = _Evidence(
        times=track.time - track.time[0],
        rays=points[..., :2] / np.maximum(points[..., 2:], NEAREST_DEPTH),
        depths=points[..., 2] - joints["pelvis"][:, 2:],
        distances=np.maximum(body.start[:, 2], NEAREST_DEPTH),
        trust=trust,
        contacts=np.zeros(trust.shape),
        floors=np.zeros((*trust.shape, 4)),
    )
    return evidence, scores >= _SEEN_SCORE


def _with_contacts(evidence: _Evidence, body: Body, points: np.ndarray, is_seen: np.ndarray) -> _Evidence:
    pairs = [[body.names.index(name) for name in body.names if name.endswith(part)] for part in FOOT_PARTS]
    feet = np.concatenate([pair for pair in pairs if pair])
    up = floor_frame(dict(zip(body.names, points.swapaxes(0, 1), strict=True)))[1]
    heights = points[:, feet] @ up
    levels = np.median(heights.reshape(len(points), -1, 2).min(2), axis=0).repeat(2)
    contacts, floors = np.zeros_like(evidence.contacts), np.zeros_like(evidence.floors)
    if len(points) > 1:
        contacts[:-1, feet] = find_contacts(points[:, feet], heights - levels, is_seen[:, feet], evidence.times)
    if contacts.any():
        floors[:, feet, :3], floors[:, feet, 3] = up, -levels
    return replace(evidence, contacts=contacts, floors=floors)


def _refine(
    body: Body, start: np.ndarray, evidence: _Evidence, cutoff: float, rounds: int, with_lengths: bool
) -> np.ndarray:
    """Overlapping windows are solved apart, and faded into each other."""
    sums, totals = np.zeros_like(start), np.zeros((len(start), 1))
    for first in range(0, max(len(start) - _OVERLAP, 1), _WINDOW - _OVERLAP):
        rows = slice(first, first + _WINDOW)
        parameters = start[rows].copy()
        for _ in range(rounds):
            step = _step(body, parameters, rows, evidence[rows], cutoff, with_lengths)
            step[:, 3:] = step[:, 3:].clip(-_LONGEST_TURN, _LONGEST_TURN)
            parameters[:, : step.shape[1]] += step
        fade = np.minimum(np.arange(len(parameters)) + 1, np.arange(len(parameters), 0, -1))[:, None] ** 2
        sums[rows] += fade * parameters
        totals[rows] += fade
    refined = sums / totals
    refined[:, body.angles] = refined[:, body.angles].clip(body.low, body.high)
    return refined


def _step(
    body: Body, parameters: np.ndarray, rows: slice, evidence: _Evidence, cutoff: float, with_lengths: bool
) -> np.ndarray:
    points, derivatives = body.linearise(parameters, rows, with_lengths)
    equations = TrackEquations(evidence.times, derivatives)
    _match_picture(equations, points, evidence)
    _match_depths(equations, points, parameters, evidence)
    _keep_smooth(equations, points, parameters, _calmness(points, evidence), cutoff)
    _keep_human(equations, body, parameters[:, body.angles])
    _plant_feet(equations, points, evidence)
    if with_lengths:
        lengths = parameters[:, body.lengths]
        equations.steady_parameters(0, body.lengths, lengths, (_NOISE / _LENGTH_SPREAD) ** 2)
        equations.steady_parameters(1, body.lengths, lengths, 1e4)  # so stiff that a window has one length a bone
    equations.steady_parameters(0, slice(None), np.zeros((len(points), derivatives.shape[-1])), _DAMPING)
    return equations.solve()


def _match_picture(equations: TrackEquations, points: np.ndarray, evidence: _Evidence) -> None:
    derivatives, frames = equations.derivatives, len(points)
    depths = np.maximum(points[..., 2:], NEAREST_DEPTH)
    rays, scales = points[..., :2] / depths, evidence.distances[:, None, None]
    misses = scales * (rays - evidence.rays)
    slopes = derivatives[:, :, :2] - rays[..., None] * derivatives[:, :, 2:]
    slopes *= (scales / depths)[..., None]
    weights = evidence.trust / np.hypot(1, np.linalg.norm(misses, axis=-1) / _OUTLIER)
    equations.add(misses.reshape(frames, -1), slopes.reshape(frames, -1, slopes.shape[-1]), weights.repeat(2, axis=1))


def _match_depths(equations: TrackEquations, points: np.ndarray, parameters: np.ndarray, evidence: _Evidence) -> None:
    """Depths count from the body's mean, so that an error in the pelvis's does not move all the others."""
    misses, slopes = points[..., 2] - evidence.depths, equations.derivatives[:, :, 2]
    misses, slopes = misses - misses.mean(1, keepdims=True), slopes - slopes.mean(1, keepdims=True)
    weights = _DEPTH * evidence.trust / np.hypot(1, misses / _DEPTH_OUTLIER)
    equations.add(misses, slopes, weights)
    equations.steady_parameters(0, slice(2, 3), parameters[:, 2:3] - evidence.distances[:, None], _DISTANCE)


def _calmness(points: np.ndarray, evidence: _Evidence) -> np.ndarray:
    """(T, J) near 1, but falling towards 0 where a joint accelerates hard across the picture, as in a kick."""
    if len(points) < 3:
        return np.ones(points.shape[:2])
    accelerations = np.linalg.norm(derivative(points[..., :2], evidence.times, 2), axis=-1)
    span = 2 * round(_FAST_SPAN / np.median(np.diff(evidence.times))) + 1
    haste = maximum_filter1d(np.pad(accelerations, ((1, 1), (0, 0))), span, axis=0) / _FAST
    # A leap in doubtful joints is more likely to be a mistake.
    haste *= np.sqrt(minimum_filter1d(evidence.trust, 5, axis=0))
    return np.maximum(1 / (1 + haste**4), _LEAST_CALMNESS)


def _keep_smooth(
    equations: TrackEquations, points: np.ndarray, parameters: np.ndarray, calmness: np.ndarray, cutoff: float
) -> None:
    """At an even rate, the penalty on jerk is a third-order Butterworth filter run both ways."""
    rate = 2 * np.pi * cutoff
    equations.steady_points(3, points, np.minimum(calmness[1:-2], calmness[2:-1]) / rate**6)
    equations.steady_parameters(2, slice(2, 3), parameters[:, 2:3], 1 / (_DISTANCE_CUTOFF * rate) ** 4)


def _keep_human(equations: TrackEquations, body: Body, angles: np.ndarray) -> None:
    equations.steady_parameters(0, body.angles, angles - body.usual, _POSTURE * (_NOISE / body.spread) ** 2)
    excess = angles - angles.clip(body.low + 1e-3, body.high - 1e-3)
    equations.steady_parameters(0, body.angles, excess, _LIMIT * (excess != 0))
    # The points do not show a straight limb's twist. The pelvis's angles are left out, since they are only corrections.
    equations.steady_parameters(1, slice(6, body.angles.stop), angles[:, 3:], _TURNING)


def _plant_feet(equations: TrackEquations, points: np.ndarray, evidence: _Evidence) -> None:
    equations.steady_points(1, points, _CONTACT * evidence.contacts[:-1] ** 3)
    feet = evidence.floors.any((0, 2))
    ups = evidence.floors[:, feet, :3]
    heights = np.vecdot(points[:, feet], ups) + evidence.floors[:, feet, 3]
    # The weight fades with the height, so that stairs are not flattened.
    weights = np.maximum(evidence.contacts[:, feet], heights < 0) / (1 + (heights / _FLOOR_OUTLIER) ** 2) ** 2
    equations.add(heights, np.vecmat(ups, equations.derivatives[:, feet]), _FLOOR * weights)
