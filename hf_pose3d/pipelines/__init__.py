"""From users' inputs to `Poses`."""

from .pose_estimation_3d import PoseEstimation3DPipeline
from .pose_lifting import PoseLiftingPipeline
from .top_down import TopDownPose3D

__all__ = ["PoseEstimation3DPipeline", "PoseLiftingPipeline", "TopDownPose3D"]
