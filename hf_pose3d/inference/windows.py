"""The parts of an image round people, which are estimated again on their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..core import Poses

SIDE_STEP = 32  # the processor stretches any side that is not a multiple of it
_SAME_PERSON = 0.12  # the mean distance between joints, as a share of the pose's size


def pose_sizes(poses: Poses) -> np.ndarray:
    return np.ptp(poses.keypoints_2d, axis=1).max(1).clip(min=1)


def surroundings(poses: Poses, margin: float) -> np.ndarray:
    """(N, 4) left, top, right and bottom, with a margin that is a share of each pose's size."""
    reach = margin * pose_sizes(poses)[:, None]
    return np.hstack([poses.keypoints_2d.min(1) - reach, poses.keypoints_2d.max(1) + reach])


def merged_boxes(boxes: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The rows of each group of overlapping boxes, in the order of their first rows, and the box round each group."""
    reaches = (boxes[:, None, :2] <= boxes[:, 2:]).all(-1)
    count, labels = connected_components(reaches & reaches.T)
    groups = sorted((np.flatnonzero(labels == label) for label in range(count)), key=min)
    return groups, np.array([[*boxes[group, :2].min(0), *boxes[group, 2:].max(0)] for group in groups])


def resized_box(box: np.ndarray, size: np.ndarray, image_size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The corner and the size of a box of this size round the same centre, as far as the image has room."""
    size = np.minimum(size.round(), image_size)
    return np.clip((box[:2] + box[2:] - size) // 2, 0, image_size - size), size


def is_centred_in(poses: Poses, boxes: np.ndarray) -> np.ndarray:
    centres = poses.keypoints_2d.mean(1, keepdims=True)
    return ((centres >= boxes[:, :2]) & (centres <= boxes[:, 2:])).all(-1).any(-1)


def without_repeats(passes: Sequence[Poses]) -> Poses:
    """One frame of everyone. The model finds a person once in a pass, so only other passes can repeat them."""
    joined = Poses.concatenate(passes)
    poses = joined[np.argsort(-joined.scores, kind="stable")]
    gaps = np.linalg.norm(poses.keypoints_2d[:, None] - poses.keypoints_2d, axis=-1).mean(-1)
    is_repeat = (gaps < _SAME_PERSON * pose_sizes(poses)) & (poses.frame[:, None] != poses.frame)
    poses = poses[~np.triu(is_repeat).any(0)]
    return replace(poses, frame=np.zeros(len(poses)), sources=passes[0].sources)
