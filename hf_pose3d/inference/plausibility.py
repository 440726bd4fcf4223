"""Whether 2D keypoints can be people as they were described. The judge is the bundled lifter, whichever model lifts.

Sizes are the diagonal of a pose's box. A misfit is the mean distance from the keypoints to the projection of the
lifted pose, as a share of that size.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..core import SKELETONS, Poses, Skeleton, get_skeleton
from ..core.keypoints import seen_pixels
from .options import LiftingOptions

# From (N, J, 2) pixels in a skeleton's order to their lifted poses.
type Judge = Callable[[np.ndarray, Skeleton], Poses]

ENOUGH_POSES = 10  # one odd pose may be an acrobat or a detector's slip, but not this many with no usual one
_MOST_POSES, _MOST_LIFTED = 1000, 32
_LEAST_JOINTS = 8  # fewer fit almost any pose
_USUAL_MISFIT, _DOUBTFUL_MISFIT, _IMPOSSIBLE_MISFIT = 0.015, 0.03, 0.045
_BETTER_FIT = 3  # times as good, for another joint order to be the true one
_THROUGHOUT = 0.85  # a share of the poses; in many photos a few people always lie or bend over
_MARGIN = 0.05  # of the image's sides


@dataclass(frozen=True)
class Doubt:
    reason: str
    is_certain: bool = True


def find_doubt(keypoints: np.ndarray, sizes: np.ndarray, options: LiftingOptions, judge: Judge) -> Doubt | None:
    """The gravest doubt about (N, J, 2 or 3) keypoints in images of (N, 2) `sizes`."""
    assert options.skeleton is not None
    rows, skeleton = _spread(len(keypoints), _MOST_POSES), get_skeleton(options.skeleton)
    is_confident = (keypoints[rows, :, 2:] >= options.min_confidence).all(-1, keepdims=True)
    pixels, sizes = np.where(is_confident, seen_pixels(keypoints[rows]), np.nan), sizes[rows]
    body = skeleton.convert(pixels, get_skeleton("coco17"))
    is_full = np.isfinite(body[..., 0]).sum(1) >= _LEAST_JOINTS
    doubts = [_off_the_image(pixels, sizes)]
    if is_full.any():
        doubts.append(_in_one_point(pixels[is_full]) or _misfit(pixels[is_full], skeleton, judge))
        doubts.append(_not_upright(body[is_full]))
    return max(filter(None, doubts), key=lambda doubt: doubt.is_certain, default=None)


def _spread(length: int, count: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, count)).round().astype(int)


def _off_the_image(pixels: np.ndarray, sizes: np.ndarray) -> Doubt | None:
    is_inside = (np.abs(pixels / sizes[:, None] - 0.5) <= 0.5 + _MARGIN).all(-1).any(-1)
    is_seen = np.isfinite(pixels[..., 0]).any(-1)
    is_outside = is_seen & ~is_inside
    if is_outside.sum() <= 0.1 * is_seen.sum():
        return None
    (left, top), (right, bottom) = np.nanmin(pixels, (0, 1)), np.nanmax(pixels, (0, 1))
    width, height = sizes[is_outside][0]
    return Doubt(
        f"people lie outside the {width}x{height} image, with x from {left:.0f} to {right:.0f} and y from {top:.0f} "
        f"to {bottom:.0f}. Give the size of the images that the keypoints are pixels of",
        is_outside.sum() > 0.5 * is_seen.sum(),
    )


def _sizes(pixels: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.fmax.reduce(pixels, 1) - np.fmin.reduce(pixels, 1), axis=-1)


def _in_one_point(pixels: np.ndarray) -> Doubt | None:
    if np.median(_sizes(pixels)) < 3:
        return Doubt("each person's joints lie in one point. The values must be pixels, in pairs of x and y")
    return None


def _misfit(pixels: np.ndarray, skeleton: Skeleton, judge: Judge) -> Doubt | None:
    sample = pixels[_spread(len(pixels), _MOST_LIFTED)]

    def misfit_as(order: Skeleton) -> float:
        poses = judge(sample, order)
        gaps = np.linalg.norm(
            poses.camera.project(poses.keypoints_3d + poses.root[:, None]) - poses.keypoints_2d, axis=-1
        )
        is_seen = poses.keypoint_scores > 0
        misfits = (gaps * is_seen).sum(1) / is_seen.sum(1).clip(1) / _sizes(sample).clip(1)
        # The better quarter, since some detectors make up a pose wherever nobody is in view.
        return float(np.quantile(misfits, 0.25))

    if (misfit := misfit_as(skeleton)) <= _USUAL_MISFIT:
        return None
    others = {name: misfit_as(other) for name, other in SKELETONS.items() if len(other) == len(skeleton)}
    best = min(others, key=others.__getitem__, default=None)
    if best and others[best] < min(misfit / _BETTER_FIT, _USUAL_MISFIT):
        return Doubt(
            f"the joints do not fit a person in the order of {skeleton.name}, but do in that of {best}. "
            f"Give --skeleton {best}",
            len(pixels) >= ENOUGH_POSES or misfit > _IMPOSSIBLE_MISFIT,
        )
    if misfit > _DOUBTFUL_MISFIT:
        return Doubt(
            f"no human pose fits the joints, which are off by {misfit:.0%} of a person's size. Check their order",
            len(pixels) >= ENOUGH_POSES and misfit > _IMPOSSIBLE_MISFIT,
        )
    return None


def _not_upright(body: np.ndarray) -> Doubt | None:
    """From COCO's joints."""
    shoulders, wrists, hips = (_middle(body, pair) for pair in ((5, 6), (9, 10), (11, 12)))
    across, down = (shoulders - hips).T
    is_known = np.isfinite(down)

    def is_throughout(flags: np.ndarray) -> bool:
        return flags.sum() >= _THROUGHOUT * is_known.sum() > 0

    is_enough, is_on_hands = is_known.sum() >= ENOUGH_POSES, wrists[:, 1] > shoulders[:, 1] + 0.3 * down
    if is_throughout((down > np.abs(across)) & ~is_on_hands):
        return Doubt("everyone is upside down. y must count down from the top of the image: use height - y", is_enough)
    if is_enough and is_throughout(np.abs(across) > 2 * np.abs(down)):
        return Doubt("everyone lies on their side. If they did not, x and y are swapped or the video is turned", False)
    return None


def _middle(body: np.ndarray, pair: Sequence[int]) -> np.ndarray:
    """Of those of two joints that are seen."""
    return (np.fmin.reduce(body[:, pair], 1) + np.fmax.reduce(body[:, pair], 1)) / 2
