"""The MuPoTS-3D protocol, as its official script computes it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..core import Poses, get_skeleton
from .joint_errors import auc, joint_errors, pck
from .report import Table, with_mean

SKELETON = get_skeleton("mupots17")
_SCORED, _MATCHED_ON, _REPORTED = slice(0, 14), slice(1, 14), 15
_MATCH_PIXELS = 40


class Frame(NamedTuple):
    """The valid people of one image, in annotation order: (N, 17, 2) pixels and (N, 17, 3) universal metres."""

    sequence: str
    poses: Poses
    pixels: np.ndarray
    points: np.ndarray


def match_people(true_pixels: np.ndarray, predicted_pixels: np.ndarray) -> list[int]:
    """Each person in turn takes the unused prediction with the most joints within 40 px; -1 if there is none."""
    true, predicted = true_pixels[:, None, _MATCHED_ON], predicted_pixels[:, _MATCHED_ON]
    agreements = ((np.abs(true - predicted) < _MATCH_PIXELS).all(-1) & predicted.any(-1)).sum(-1)
    matches = []
    for row in agreements:
        matches.append(int(row.argmax()) if row.any() else -1)
        if row.any():
            agreements[:, matches[-1]] = 0
    return matches


def with_true_bone_lengths(predicted: np.ndarray, truth: np.ndarray, has_spine: bool) -> np.ndarray:
    """Keep each bone's predicted direction. Without a spine, the neck hangs on the pelvis, as in SMAP's script."""
    parents = list(SKELETON.parents)
    parents[SKELETON.index("head_top")] = SKELETON.index("neck")
    if not has_spine:
        parents[SKELETON.index("neck")] = SKELETON.root
    rescaled = predicted.astype(float)
    for joint in SKELETON.root_first[1:]:
        bone, true_bone = (points[:, joint] - points[:, parents[joint]] for points in (predicted, truth))
        # A bone of no length has no direction: its joint, and those beyond it, become NaN and count as wrong.
        with np.errstate(invalid="ignore"):
            direction = bone / np.linalg.norm(bone, axis=-1, keepdims=True)
        rescaled[:, joint] = rescaled[:, parents[joint]] + direction * np.linalg.norm(true_bone, axis=-1, keepdims=True)
    return rescaled


def mupots(frames: Iterable[Frame]) -> dict[str, Table]:
    """PCK by sequence, with their unweighted mean, and by joint over all frames."""
    by_sequence = defaultdict(list)
    for frame in frames:
        by_sequence[frame.sequence].append(_frame_errors(frame))
    sequences = {
        name: [np.concatenate(part) for part in zip(*parts, strict=True)] for name, parts in by_sequence.items()
    }
    pooled = [np.concatenate(part) for part in zip(*sequences.values(), strict=True)]
    return {
        "by sequence": with_mean({name: _figures(_SCORED, *errors) for name, errors in sequences.items()}),
        "by joint": {name: _figures(joint, *pooled) for joint, name in enumerate(SKELETON.joint_names[:_REPORTED])},
    }


def _frame_errors(frame: Frame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Relative and absolute (N, 17) errors, NaN for people without a match, and who has one."""
    source, poses = frame.poses.skeleton, frame.poses
    matches = np.array(match_people(frame.pixels, source.convert(poses.keypoints_2d, SKELETON, derive=True)), int)
    is_matched = matches >= 0
    points = np.full(frame.points.shape, np.nan)
    points[is_matched] = source.convert(poses.keypoints_3d + poses.root[:, None], SKELETON, derive=True)[
        matches[is_matched]
    ]
    points = with_true_bone_lengths(points, frame.points, "spine" in source.joint_names)
    relative = joint_errors(points - SKELETON.origin(points), frame.points - SKELETON.origin(frame.points))
    return relative, joint_errors(points, frame.points), is_matched


def _figures(
    joints: slice | int, relative: np.ndarray, absolute: np.ndarray, is_matched: np.ndarray
) -> dict[str, float]:
    relative, absolute = relative[:, joints], absolute[:, joints]
    return {
        "pck_rel": pck(relative),
        "auc_rel": auc(relative),
        "pck_abs": pck(absolute),
        "pck_rel_matched": pck(relative[is_matched]),
        "pck_abs_matched": pck(absolute[is_matched]),
    }
