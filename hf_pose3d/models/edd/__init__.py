from .configuration_edd import EDDConfig
from .image_processing_edd import EDDImageProcessor
from .loss import EDDLoss
from .matcher import EDDHungarianMatcher
from .modeling_edd import EDDForPose3D, EDDModel
from .outputs import EDDModelOutput, EDDPose3DOutput, EDDStage

__all__ = [
    "EDDConfig",
    "EDDForPose3D",
    "EDDHungarianMatcher",
    "EDDImageProcessor",
    "EDDLoss",
    "EDDModel",
    "EDDModelOutput",
    "EDDPose3DOutput",
    "EDDStage",
]
