"""From poses in single frames to motion: tracks, smoothing, a world frame and joint rotations."""

from .body import scale_to_height
from .smoothing import LiveSmoother, is_smoothed, smooth
from .tracking import Tracker, track
from .world import to_world

__all__ = ["LiveSmoother", "Tracker", "is_smoothed", "scale_to_height", "smooth", "to_world", "track"]
