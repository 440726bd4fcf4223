"""An upright world with a floor, estimated from the people in front of a still camera."""

import numpy as np

from ..core import Poses
from .segments import SIDES, Joints, human_joints, is_human

_CAMERA_UP = np.array([0, -1.0, 0])
_ANKLE_HEIGHT, _SOLE_HEIGHT = 0.07, 0.02
_SOLE = ("heel", "big_toe", "small_toe")
_SAME_FLOOR = 0.25  # metres; a track that is farther from the common floor is on another level
_FLOOR_SPREAD = 0.7  # metres that the feet must cover for their plane to count as much as how people stand
_FLOOR_NOISE = 0.05
_STEEPEST_FLOOR = np.tan(np.radians(12))  # beyond this, people are on different levels
_ON_FLOOR = 30  # the percentile of the lowest joints' heights that is taken as standing on the floor


def to_world(poses: Poses) -> np.ndarray:
    """(N, J, 3) metres, right-handed: y is up from the floor, x to the camera's right and z towards the camera.

    The origin is on the floor under the people's mean position. Without a human's legs, the camera is taken as level.
    """
    points = (poses.keypoints_3d + poses.root[:, None]).astype(float)
    if not len(poses):
        return points
    is_seen = poses.scores > 0 if (poses.scores > 0).any() else np.ones(len(poses), bool)
    skeleton = poses.skeleton
    rotation = floor_frame(human_joints(points[is_seen], skeleton)) if is_human(skeleton) else _frame(_CAMERA_UP)
    points = points @ rotation.T
    clearances = np.where(np.isin(skeleton.part_names, _SOLE), _SOLE_HEIGHT, _ANKLE_HEIGHT)
    lowest, centre = (points[..., 1] - clearances).min(1), points[is_seen].mean((0, 1))
    floors = np.full(len(poses), floor := np.percentile(lowest[is_seen], _ON_FLOOR))
    # One camera misjudges each person's size, and with it how far below the camera they stand.
    for rows in poses.tracks().values():
        if (
            is_seen[rows].any()
            and abs((own := np.percentile(lowest[rows][is_seen[rows]], _ON_FLOOR)) - floor) < _SAME_FLOOR
        ):
            floors[rows] = own
    points[..., 1] -= floors[:, None]
    return points - (centre[0], 0, centre[2])


def scenes_to_world(poses: Poses) -> np.ndarray:
    """A clip is one scene, and each photo is its own."""
    points = np.zeros(poses.keypoints_3d.shape)
    for rows, own in poses.by_source():
        points[rows] = to_world(own)
    return points


def floor_frame(joints: Joints) -> np.ndarray:
    """The rotation from the camera's axes to those of the floor on which these people stand."""
    shoulders, hips, ankles = (
        np.stack([joints[f"{side}_{part}"] for side in SIDES], 1) for part in ("shoulder", "hip", "ankle")
    )
    return _level_with_floor(_frame(_standing_direction(shoulders.mean(1), hips.mean(1), ankles.mean(1))), ankles)


def _frame(up: np.ndarray) -> np.ndarray:
    up = up / np.linalg.norm(up)
    right = np.array([1.0, 0, 0]) - up[0] * up
    right /= np.linalg.norm(right)
    return np.stack([right, up, np.cross(right, up)])


def _standing_direction(shoulders: np.ndarray, hips: np.ndarray, ankles: np.ndarray) -> np.ndarray:
    """The mean direction of bodies that are straight and, in the picture, nearer upright than lying."""
    trunks, legs, bodies = (
        v / np.maximum(np.linalg.norm(v, axis=1, keepdims=True), 1e-9)
        for v in (shoulders - hips, hips - ankles, shoulders - ankles)
    )
    standing = bodies[((trunks * legs).sum(1) > 0.93) & (bodies @ _CAMERA_UP > 0.4) & (np.abs(bodies[:, 0]) < 0.6)]
    return np.median(standing, axis=0) if len(standing) else _CAMERA_UP


def _level_with_floor(rotation: np.ndarray, ankles: np.ndarray) -> np.ndarray:
    """Tilt the frame towards the plane of the lower ankles, as far as their spread supports. Jumps are outliers."""
    ankles = ankles @ rotation.T
    feet = ankles[np.arange(len(ankles)), ankles[..., 1].argmin(1)]
    weights, slopes = np.full(len(feet), 1 / len(feet)), np.zeros(2)
    for _ in range(10):
        centred = feet - weights @ feet
        ground, height = centred[:, [0, 2]], centred[:, 1]
        spread = ground.T * weights @ ground
        slopes = np.linalg.solve(
            spread + _FLOOR_SPREAD**4 / (np.trace(spread) + 1e-9) * np.eye(2), ground.T * weights @ height
        )
        weights = 1 / (1 + ((height - ground @ slopes) / _FLOOR_NOISE) ** 2)
        weights /= weights.sum()
    if np.linalg.norm(slopes) > _STEEPEST_FLOOR:
        return rotation
    return _frame(np.array([-slopes[0], 1, -slopes[1]]) @ rotation)
