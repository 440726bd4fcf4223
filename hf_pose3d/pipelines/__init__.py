"""The two transformers pipelines: thin users of `hf_pose3d.inference`."""

from .pose_estimation_3d import PoseEstimation3DPipeline
from .pose_lifting import PoseLiftingPipeline

__all__ = ["PoseEstimation3DPipeline", "PoseLiftingPipeline"]
