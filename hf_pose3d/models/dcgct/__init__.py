from .configuration_dcgct import DCGCTConfig
from .modeling_dcgct import DCGCTModel, DCGCTOutput
from .processing_dcgct import DCGCTProcessor

__all__ = ["DCGCTConfig", "DCGCTModel", "DCGCTOutput", "DCGCTProcessor"]
