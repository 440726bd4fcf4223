"""The two transformers pipelines."""

from .pose_estimation_3d import PoseEstimation3DPipeline
from .pose_lifting import PoseLiftingPipeline

__all__ = ["PoseEstimation3DPipeline", "PoseLiftingPipeline"]
