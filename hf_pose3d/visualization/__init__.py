"""Pictures of poses."""

from .picture import draw_poses, write_pictures

__all__ = ["draw_poses", "write_pictures"]
