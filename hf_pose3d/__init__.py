"""3D human pose for the Hugging Face stack. Importing this registers the Auto classes and both pipelines."""

from . import registration  # noqa: F401
from .checkpoints import checkpoint_path
from .core import Camera, Poses, Skeleton, get_skeleton
from .inference import TopDownPose3D
from .models.dcgct import DCGCTConfig, DCGCTModel, DCGCTProcessor
from .models.edd import EDDConfig, EDDForPose3D, EDDHungarianMatcher, EDDImageProcessor, EDDLoss, EDDModel
from .runtimes import export_onnx
from .visualization import draw_poses

__version__ = "0.1.0"
__all__ = [
    "Camera",
    "DCGCTConfig",
    "DCGCTModel",
    "DCGCTProcessor",
    "EDDConfig",
    "EDDForPose3D",
    "EDDHungarianMatcher",
    "EDDImageProcessor",
    "EDDLoss",
    "EDDModel",
    "Poses",
    "Skeleton",
    "TopDownPose3D",
    "checkpoint_path",
    "draw_poses",
    "export_onnx",
    "get_skeleton",
]
