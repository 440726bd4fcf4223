"""What happens to poses after the model: smoothing, choosing tracks and scaling."""

import numpy as np

from .. import motion
from ..core import Poses
from ..motion.smoothing import smooth_causally
from .options import MotionOptions


class NoSuchTrackError(ValueError):
    """Tracks are known only after the work, so the error carries its result: everyone's `poses`."""

    def __init__(self, track_id: int, poses: Poses) -> None:
        present = ", ".join(map(str, poses.tracks())) or "none"
        super().__init__(f"There is no track {track_id}. The tracks are: {present}.")
        self.poses = poses


def apply_motion_steps(poses: Poses, options: MotionOptions) -> Poses:
    """For a whole result. Untracked people are only scaled."""
    if options.smooth:
        poses = (smooth_causally if options.causal else motion.smooth)(poses, options.cutoff)
    if options.tracks is not None and (absent := set(options.tracks) - set(poses.tracks())):
        raise NoSuchTrackError(min(absent), _scaled(poses, options))
    return _scaled(_selected(poses, options), options)


class LiveMotionSteps:
    """For one frame after another."""

    def __init__(self, options: MotionOptions) -> None:
        self.options, self.smoother = options, motion.LiveSmoother(options.cutoff)

    def __call__(self, people: Poses) -> Poses:
        people = self.smoother(people) if self.options.smooth else people
        return _scaled(_selected(people, self.options), self.options)


def _selected(poses: Poses, options: MotionOptions) -> Poses:
    return poses if options.tracks is None else poses[np.isin(poses.track_id, list(options.tracks))]


def _scaled(poses: Poses, options: MotionOptions) -> Poses:
    return poses if options.height is None else motion.scale_to_height(poses, options.height)
