"""Makes the models and pipelines known to transformers, on import."""

from transformers import AutoConfig, AutoFeatureExtractor, AutoImageProcessor, AutoModel, AutoModelForPoseEstimation
from transformers.pipelines import PIPELINE_REGISTRY

from .checkpoints import accept_bundled_names, checkpoint_path
from .hub import sharing
from .models.dcgct import DCGCTConfig, DCGCTModel, DCGCTProcessor
from .models.edd import EDDConfig, EDDForPose3D, EDDImageProcessor, EDDModel
from .models.mixins import CheckpointMixin
from .pipelines import PoseEstimation3DPipeline, PoseLiftingPipeline


def _register() -> None:
    CheckpointMixin.sharing = sharing
    for config, base_model, pose_model in ((DCGCTConfig, DCGCTModel, DCGCTModel), (EDDConfig, EDDModel, EDDForPose3D)):
        AutoConfig.register(config.model_type, config)
        AutoModel.register(config, base_model)
        AutoModelForPoseEstimation.register(config, pose_model)
    AutoFeatureExtractor.register(DCGCTConfig, DCGCTProcessor)
    accept_bundled_names(DCGCTConfig, DCGCTModel, DCGCTProcessor, EDDConfig, EDDModel, EDDForPose3D, EDDImageProcessor)
    # Under both backends, or having torchvision installed would cost a warning.
    AutoImageProcessor.register(
        EDDConfig, image_processor_classes=dict.fromkeys(("pil", "torchvision"), EDDImageProcessor)
    )

    for task, pipeline, checkpoint in (
        ("pose-estimation-3d", PoseEstimation3DPipeline, "edd-small"),
        ("pose-lifting", PoseLiftingPipeline, "dcgct-body"),
    ):
        default = {"model": (checkpoint_path(checkpoint), "main")}
        PIPELINE_REGISTRY.register_pipeline(task, pipeline, pt_model=AutoModelForPoseEstimation, default=default)
        # With this, saving a pipeline would copy its source and make the folder demand trust_remote_code.
        del pipeline._registered_impl


_register()
