"""A second pass over the parts of a large image where people were too small to be seen well."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image
from scipy.sparse.csgraph import connected_components

from ..core import Poses

# From a picture, the scale at which to see it and its intrinsics, to every pose that the model offers.
CropEstimator = Callable[[Image.Image, float, np.ndarray], Poses]

_LEAST_SCORE = 0.1  # of a pose that is worth a crop
_SEARCH_INTERVAL = 0.29  # seconds, so that a newcomer is found within a third of one
_LEAST_GAIN = 1.3  # in magnification; less does not pay for a pass
_GROWTH = 1.5  # windows are scaled so that their people come to this multiple of the limit for being small
_MARGIN = 0.35  # round a pose, as a share of its size
_MOST_PIXELS, _MOST_WINDOWS = 1280 * 720, 8  # bound the time that a crowd takes
_SIDE_STEP = 32  # the processor stretches any side that is not a multiple of it
_SAME_PERSON = 0.12  # the mean distance between joints, as a share of the pose's size


@dataclass(frozen=True)
class CropTurn:
    """Which faint poses of one image are worth a crop: all if it `is_search`, else those where someone just was.

    Attributes:
        recent: Shared by the frames of a video. It holds the people of the last one.
    """

    is_search: bool = True
    recent: deque[Poses] = field(default_factory=lambda: deque(maxlen=1))

    def worth_a_crop(self, poses: Poses, threshold: float) -> np.ndarray:
        is_faint = poses.scores > _LEAST_SCORE
        if not self.is_search and self.recent:
            is_faint &= (poses.scores > threshold) | _is_centred_in(poses, _surroundings(self.recent[0], _MARGIN))
        return is_faint


class CropSchedule:
    """In a video, furniture looks faintly like a person in every frame, so it is examined only now and then."""

    def __init__(self) -> None:
        self.last, self.last_search = CropTurn(), -np.inf

    def at(self, time: float, is_cut: bool = False) -> CropTurn:
        if is_search := is_cut or time - self.last_search >= _SEARCH_INTERVAL:
            self.last_search = time
        return replace(self.last, is_search=is_search)


def refine_small_people(
    first: Poses,
    picture: Callable[[], Image.Image],
    scale: float,
    small: float,
    estimate: CropEstimator,
    is_candidate: np.ndarray,
) -> Poses:
    """`first`, found at `scale`, with the candidates under `small` pixels there estimated again. Best first."""
    rows = np.flatnonzero(is_candidate & (_sizes(first) * scale < small))
    if scale * _LEAST_GAIN > 1 or not len(rows):
        return first
    image = picture()
    boxes = _surroundings(first[rows], _MARGIN).clip(0, image.size * 2)
    groups = _overlapping_groups(boxes)[:_MOST_WINDOWS]
    windows = np.array([[*boxes[group, :2].min(0), *boxes[group, 2:].max(0)] for group in groups])
    scales = np.array([min(1.0, _GROWTH * small / np.median(_sizes(first[rows[group]]))) for group in groups])
    areas = (windows[:, 2:] - windows[:, :2]).prod(1)
    scales *= np.sqrt(_MOST_PIXELS / max(_MOST_PIXELS, areas @ scales**2))

    passes, is_kept = [], np.ones(len(first), bool)
    for window, group, own_scale in zip(windows, groups, scales, strict=True):
        if own_scale < scale * _LEAST_GAIN:
            continue
        corner, size = _widened(window, _SIDE_STEP / own_scale, image.size)
        crop = image.crop((*corner, *(corner + size)))
        found = estimate(crop, own_scale, first.camera.intrinsics - (0, 0, *corner))
        found = replace(found, keypoints_2d=found.keypoints_2d + corner, sources=first.sources)
        # A window may cut through larger people, whom the first pass saw whole, and through others at its edge.
        is_small = _sizes(found) * scale < _GROWTH * small
        passes.append(found[is_small & _is_centred_in(found, _surroundings(first[rows[group]], _MARGIN / 3))])
        is_kept[rows[group]] = False
    return _without_repeats([first[is_kept], *passes])


def _sizes(poses: Poses) -> np.ndarray:
    return np.ptp(poses.keypoints_2d, axis=1).max(1).clip(min=1)


def _surroundings(poses: Poses, margin: float) -> np.ndarray:
    """(N, 4) left, top, right and bottom."""
    reach = margin * _sizes(poses)[:, None]
    return np.hstack([poses.keypoints_2d.min(1) - reach, poses.keypoints_2d.max(1) + reach])


def _overlapping_groups(boxes: np.ndarray) -> list[np.ndarray]:
    """The rows of each connected group, in the order of their first rows."""
    reaches = (boxes[:, None, :2] <= boxes[:, 2:]).all(-1)
    count, labels = connected_components(reaches & reaches.T)
    return sorted((np.flatnonzero(labels == label) for label in range(count)), key=min)


def _widened(box: np.ndarray, step: float, image_size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The corner and the size of the box, with sides of whole steps as far as the image has room."""
    size = np.minimum((((box[2:] - box[:2]) // step + 1) * step).round(), image_size)
    return np.clip((box[:2] + box[2:] - size) // 2, 0, image_size - size), size


def _is_centred_in(poses: Poses, boxes: np.ndarray) -> np.ndarray:
    centres = poses.keypoints_2d.mean(1, keepdims=True)
    return ((centres >= boxes[:, :2]) & (centres <= boxes[:, 2:])).all(-1).any(-1)


def _without_repeats(passes: Sequence[Poses]) -> Poses:
    """One frame of everyone. The model finds a person once in a pass, so only other passes can repeat them."""
    joined = Poses.concatenate(passes)
    poses = joined[np.argsort(-joined.scores, kind="stable")]
    gaps = np.linalg.norm(poses.keypoints_2d[:, None] - poses.keypoints_2d, axis=-1).mean(-1)
    is_repeat = (gaps < _SAME_PERSON * _sizes(poses)) & (poses.frame[:, None] != poses.frame)
    poses = poses[~np.triu(is_repeat).any(0)]
    return replace(poses, frame=np.zeros(len(poses)), sources=passes[0].sources)
