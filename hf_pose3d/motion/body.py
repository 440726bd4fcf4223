"""Bones: their lengths, and a person's height."""

from dataclasses import replace

import numpy as np

from ..core import Poses, Skeleton

_ANKLE_SHARE = 0.04  # of a person's height lies below the ankle


def bones_of(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(..., J, 3) vectors from each joint's parent; zero for the root."""
    return points - points[..., [joint if parent < 0 else parent for joint, parent in enumerate(skeleton.parents)], :]


def with_bone_lengths(points: np.ndarray, lengths: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Poses with the same directions and origin, and these (..., J) lengths."""
    bones = bones_of(points, skeleton)
    bones = bones * (lengths / np.maximum(np.linalg.norm(bones, axis=-1), 1e-9))[..., None]
    for parent, child in skeleton.bones:
        bones[..., child, :] += bones[..., parent, :]
    return bones - skeleton.origin(bones) + skeleton.origin(points)


def symmetric_lengths(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(..., J) bone lengths, averaged between left and right."""
    lengths = np.linalg.norm(bones_of(points, skeleton), axis=-1)
    return (lengths + lengths[..., skeleton.mirror_order]) / 2


def heights(poses: Poses) -> np.ndarray:
    """(N,) how tall each person would stand: head, trunk and leg laid end to end."""
    body = poses.to_skeleton("mpi15")
    parts = [body.skeleton.index(name) for name in ("head_top", "neck", "left_knee", "left_ankle")]
    return symmetric_lengths(body.keypoints_3d, body.skeleton)[:, parts].sum(1) / (1 - _ANKLE_SHARE)


def check_height(height: float) -> None:
    if not 0.3 <= height <= 3:
        raise ValueError(f"height is in metres, such as 1.75; got {height}.")


def scale_to_height(poses: Poses, height: float) -> Poses:
    """Make each track, or each untracked person, `height` metres tall. Their distance scales with them."""
    check_height(height)
    own = heights(poses)
    for rows in poses.tracks().values():
        own[rows] = np.median(own[rows])
    scales = height / np.maximum(own, 1e-3)
    return replace(poses, keypoints_3d=poses.keypoints_3d * scales[:, None, None], root=poses.root * scales[:, None])
