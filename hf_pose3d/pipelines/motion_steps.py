"""What happens to poses after the model, whichever model it was."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from .. import motion
from ..core import Poses
from ..motion.body import check_height
from ..motion.smoothing import DEFAULT_CUTOFF, check_cutoff, smooth_causally


@dataclass(frozen=True)
class MotionSteps:
    """
    Attributes:
        smooth: Smooth each track, hold its bone lengths and steady its root.
        cutoff: Of the smoothing, in Hz.
        height: Everyone's height in metres, which fixes the scale.
        tracks: Keep only these ids.
    """

    smooth: bool = True
    cutoff: float = DEFAULT_CUTOFF
    height: float | None = None
    tracks: Collection[int] | None = None

    def __post_init__(self) -> None:
        check_cutoff(self.cutoff)
        if self.height is not None:
            check_height(self.height)

    def __call__(self, poses: Poses) -> Poses:
        """Offline. Untracked people are only scaled."""
        self._check_tracks(poses)
        return self.select_and_scale(motion.smooth(poses, self.cutoff) if self.smooth else poses)

    def causally(self, poses: Poses) -> Poses:
        """As a call, but smoothing looks only at the past."""
        self._check_tracks(poses)
        return self.select_and_scale(smooth_causally(poses, self.cutoff) if self.smooth else poses)

    def _check_tracks(self, poses: Poses) -> None:
        if self.tracks is not None and (absent := set(self.tracks) - set(poses.tracks())):
            present = ", ".join(map(str, poses.tracks())) or "none"
            raise ValueError(f"There is no track {min(absent)}. The tracks are: {present}.")

    def select_and_scale(self, poses: Poses) -> Poses:
        if self.tracks is not None:
            poses = poses[np.isin(poses.track_id, list(self.tracks))]
        return poses if self.height is None else motion.scale_to_height(poses, self.height)
