"""The options of a call, checked before any work. The pipelines and the command take them under these names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core import Camera, SkeletonLike
from ..core.camera import Calibration
from ..formats.calibration import read_calibration
from ..models.dcgct.processing_dcgct import MIN_CONFIDENCE
from ..motion.body import check_height
from ..motion.smoothing import DEFAULT_CUTOFF, check_cutoff

FPS_RANGE = (0.01, 10_000)


@dataclass(frozen=True, kw_only=True)
class MotionOptions:
    """What happens to poses after the model, whichever model it was.

    Attributes:
        smooth: Whether tracks are smoothed. If not, the result is the model's own output.
        cutoff: The frequency of the smoothing, in Hz.
        height: Everyone's height in metres, which fixes the scale.
        tracks: The ids of the people to keep.
        causal: Whether each frame's result must depend on no later frame, as when live.
    """

    smooth: bool = True
    cutoff: float = DEFAULT_CUTOFF
    height: float | None = None
    tracks: Collection[int] | None = None
    causal: bool = False

    def __post_init__(self) -> None:
        check_cutoff(self.cutoff)
        if self.height is not None:
            check_height(self.height)


@dataclass(frozen=True, kw_only=True)
class _ModelOptions(MotionOptions):
    intrinsics: Any = None
    fps: float | None = None
    batch_size: int | None = None
    num_workers: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.intrinsics, str | PathLike):
            object.__setattr__(self, "intrinsics", read_calibration(self.intrinsics))
        elif not isinstance(self.intrinsics, Calibration | Camera):
            Camera.for_image((1, 1), self.intrinsics)
        check_range("fps", self.fps, *FPS_RANGE)
        check_range("batch_size", self.batch_size, 1, 10**9)
        check_range("num_workers", self.num_workers, 0, 256)

    def check_image_sizes(self, sizes: Collection[tuple[int, int]]) -> None:
        """Intrinsics are in pixels, so they hold for one image size. A calibration that gives its size is scaled."""
        if self.intrinsics is not None and len(sizes) > 1 and not getattr(self.intrinsics, "image_size", None):
            listed = " and ".join(f"{width}x{height}" for width, height in sorted(sizes)[:2])
            raise ValueError(f"One set of intrinsics cannot fit images of both {listed}. Give each size on its own.")


@dataclass(frozen=True, kw_only=True)
class EstimationOptions(_ModelOptions):
    """For photos and video, beside those of `MotionOptions`.

    Attributes:
        threshold: The score above which a person is reported; by default the checkpoint's own.
        intrinsics: (fx, fy, cx, cy) in pixels of the image as displayed, or the path of a calibration file. By default
            a photo's EXIF gives the focal length, or else it is assumed.
        size: The size at which the model sees an image, as the image processor takes it, or the longer side alone.
            The image is then seen once, with no crop refinement.
        lifted_share: How much of each depth comes from the depth lifter, from 0 to 1; by default the checkpoint's own.
        boxes: (x, y, width, height) of each person, which take the place of a top-down estimator's detector.
        start: The second of a video at which to begin.
        end: The second at which to stop.
        stride: Every which frame of a video to look at.
        track_crops: Whether a video's people are estimated in crops round where they last were, and the whole frame
            is searched only three times a second. It is faster for a few people.
        fps: Makes the images live frames at this rate, and the result an iterator of each one's tracked people.
        batch_size: Images or frames in a pass of the model.
        num_workers: Threads that read and resize a list of photos; by default up to four.
    """

    threshold: float | None = None
    size: Mapping[str, int] | int | None = None
    lifted_share: float | None = None
    boxes: ArrayLike | None = None
    start: float = 0
    end: float | None = None
    stride: int = 1
    track_crops: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("threshold", self.threshold, 0, 1)
        check_range("lifted_share", self.lifted_share, 0, 1)
        if isinstance(self.size, int):
            check_range("size", self.size, 32, 8192)
            object.__setattr__(self, "size", {"longest_edge": self.size})
        if self.boxes is not None:
            object.__setattr__(self, "boxes", _as_boxes(self.boxes))

    @property
    def has_span(self) -> bool:
        return bool(self.start) or self.end is not None or self.stride != 1


@dataclass(frozen=True, kw_only=True)
class LiftingOptions(_ModelOptions):
    """For 2D keypoints, beside those of `MotionOptions`. What a file says of itself need not be given.

    Attributes:
        skeleton: The order of the joints.
        image_size: (width, height) of the images that the keypoints are pixels of.
        intrinsics: (fx, fy, cx, cy), or the path of a calibration file; assumed if not given.
        fps: Makes an array's rows one person's consecutive frames. Without it they are independent poses.
        sequence: Whether a file's images are one clip, where that should not be guessed.
        min_confidence: Joints with a lower confidence count as missing.
        check: Whether to make sure that the keypoints can be people. A file that cannot is refused, and an array
            gets a warning.
        flip_average: Whether to average with the prediction for the mirror image.
        root_depths: (N,) true depths in metres for a model with refinement, which otherwise estimates them.
        batch_size: Poses in a pass of the model.
    """

    skeleton: SkeletonLike | None = None
    image_size: Sequence[int] | None = None
    sequence: bool | None = None
    min_confidence: float = MIN_CONFIDENCE
    check: bool = True
    flip_average: bool = True
    root_depths: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.image_size is None:
            object.__setattr__(self, "image_size", getattr(self.intrinsics, "image_size", None))
        check_range("min_confidence", self.min_confidence, 0, 1)


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise ValueError(f"{name} must be between {low:,} and {high:,}, got {value}.")


def _as_boxes(boxes: ArrayLike) -> np.ndarray:
    regions = np.atleast_2d(np.asarray(boxes, float)) if np.size(boxes) else np.zeros((0, 4))
    if regions.shape[1:] != (4,) or not (np.isfinite(regions).all() and (regions[:, 2:] > 0).all()):
        raise ValueError("A box is x, y, width, height, in pixels, with a positive width and height.")
    return regions
