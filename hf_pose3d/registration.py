"""Makes the models, the pipelines and the bundled names known to transformers, on import."""

from typing import Any

import transformers.pipelines
from transformers import (
    AutoConfig,
    AutoFeatureExtractor,
    AutoImageProcessor,
    AutoModel,
    AutoModelForPoseEstimation,
    AutoProcessor,
)

from .checkpoints import accept_bundled_names, checkpoint_path, resolve_checkpoint
from .hub import sharing
from .inference.loading import DEFAULT_LIFTER, DEFAULT_PHOTO_MODEL
from .models.dcgct import DCGCTConfig, DCGCTModel, DCGCTProcessor
from .models.edd import EDDConfig, EDDForPose3D, EDDImageProcessor, EDDModel
from .models.mixins import CheckpointMixin
from .pipelines import PoseEstimation3DPipeline, PoseLiftingPipeline
from .pipelines.base import ModelLoader
from .pipelines.pose_lifting import DefaultLifterPath


def _register_classes() -> None:
    CheckpointMixin.sharing = sharing
    for config, base_model, pose_model in ((DCGCTConfig, DCGCTModel, DCGCTModel), (EDDConfig, EDDModel, EDDForPose3D)):
        AutoConfig.register(config.model_type, config)
        AutoModel.register(config, base_model)
        AutoModelForPoseEstimation.register(config, pose_model)
    AutoFeatureExtractor.register(DCGCTConfig, DCGCTProcessor)
    # Under both backends, or having torchvision installed would cost a warning.
    AutoImageProcessor.register(
        EDDConfig, image_processor_classes=dict.fromkeys(("pil", "torchvision"), EDDImageProcessor)
    )


def _register_pipelines() -> None:
    for task, pipeline, path in (
        ("pose-estimation-3d", PoseEstimation3DPipeline, checkpoint_path(DEFAULT_PHOTO_MODEL)),
        ("pose-lifting", PoseLiftingPipeline, DefaultLifterPath(checkpoint_path(DEFAULT_LIFTER))),
    ):
        registry = transformers.pipelines.PIPELINE_REGISTRY
        registry.register_pipeline(task, pipeline, pt_model=ModelLoader, default={"model": (path, "main")})
        # With this, saving a pipeline would copy its source and make the folder demand trust_remote_code.
        del pipeline._registered_impl


def _register_bundled_names() -> None:
    """transformers has no registry of names, so its entry points are wrapped. Any other name passes unchanged."""
    accept_bundled_names(DCGCTConfig, DCGCTModel, DCGCTProcessor, EDDConfig, EDDForPose3D, EDDImageProcessor, EDDModel)
    accept_bundled_names(AutoConfig, AutoModel, AutoModelForPoseEstimation)
    accept_bundled_names(AutoFeatureExtractor, AutoImageProcessor, AutoProcessor)
    resolve_revision = transformers.pipelines.resolve_revision

    def resolve_unless_bundled(name: str, *args: Any, **options: Any) -> Any:
        """`pipeline` would otherwise ask the Hub about a bundled name."""
        return resolve_revision(resolve_checkpoint(name), *args, **options)

    transformers.pipelines.resolve_revision = resolve_unless_bundled


_register_classes()
_register_pipelines()
_register_bundled_names()
