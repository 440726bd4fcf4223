"""Pictures, videos and pages of poses."""

from .picture import draw_poses

__all__ = ["draw_poses"]
