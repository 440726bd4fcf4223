"""A second pass over the parts of a large image where people were too small to be seen well."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from ..core import Poses
from .windows import SIDE_STEP, is_centred_in, merged_boxes, pose_sizes, resized_box, surroundings, without_repeats

# From a picture, the scale at which to see it and its intrinsics, to every pose that the model offers.
CropEstimator = Callable[[Image.Image, float, np.ndarray], Poses]

_LEAST_SCORE = 0.1  # of a pose that is worth a crop
_SEARCH_INTERVAL = 0.29  # seconds, so that a newcomer is found within a third of one
_LEAST_GAIN = 1.3  # in magnification; less does not pay for a pass
_GROWTH = 1.5  # windows are scaled so that their people come to this multiple of the limit for being small
_MARGIN = 0.35  # round a pose, as a share of its size
_MOST_PIXELS, _MOST_WINDOWS = 1280 * 720, 8  # bound the time that a crowd takes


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
            is_faint &= (poses.scores > threshold) | is_centred_in(poses, surroundings(self.recent[0], _MARGIN))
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
    rows = np.flatnonzero(is_candidate & (pose_sizes(first) * scale < small))
    if scale * _LEAST_GAIN > 1 or not len(rows):
        return first
    image = picture()
    boxes = surroundings(first[rows], _MARGIN).clip(0, image.size * 2)
    groups, windows = merged_boxes(boxes)
    groups, windows = groups[:_MOST_WINDOWS], windows[:_MOST_WINDOWS]
    scales = np.array([min(1.0, _GROWTH * small / np.median(pose_sizes(first[rows[group]]))) for group in groups])
    areas = (windows[:, 2:] - windows[:, :2]).prod(1)
    scales *= np.sqrt(_MOST_PIXELS / max(_MOST_PIXELS, areas @ scales**2))

    passes, is_kept = [], np.ones(len(first), bool)
    for window, group, own_scale in zip(windows, groups, scales, strict=True):
        if own_scale < scale * _LEAST_GAIN:
            continue
        step = SIDE_STEP / own_scale
        corner, size = resized_box(window, ((window[2:] - window[:2]) // step + 1) * step, image.size)
        crop = image.crop((*corner, *(corner + size)))
        found = estimate(crop, own_scale, first.camera.intrinsics - (0, 0, *corner))
        found = replace(found, keypoints_2d=found.keypoints_2d + corner, sources=first.sources)
        # A window may cut through larger people, whom the first pass saw whole, and through others at its edge.
        is_small = pose_sizes(found) * scale < _GROWTH * small
        passes.append(found[is_small & is_centred_in(found, surroundings(first[rows[group]], _MARGIN / 3))])
        is_kept[rows[group]] = False
    return without_repeats([first[is_kept], *passes])
