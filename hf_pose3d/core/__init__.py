"""The three types in which everything meets."""

from .camera import Camera
from .named_skeletons import SKELETONS, SkeletonLike, get_skeleton, skeleton_to_config
from .poses import Poses, Source
from .skeleton import Skeleton

__all__ = ["SKELETONS", "Camera", "Poses", "Skeleton", "SkeletonLike", "Source", "get_skeleton", "skeleton_to_config"]
