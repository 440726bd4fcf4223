"""Training EDD on images with people."""

from functools import partial
from typing import Any

import torch
from datasets import Dataset, concatenate_datasets

from ..core import Poses
from ..core.images import to_rgb
from ..data.images import ImageAugmentation, ImageSamples
from ..data.schemas import IMAGES, skeleton_of
from ..evaluation.keypoint_ap import keypoint_ap
from ..models.edd import EDDConfig, EDDForPose3D, EDDImageProcessor
from .recipe import Recipe, build_checked
from .task import Task, read_splits

_PROCESSOR_FIELDS = {"size", "size_divisor", "depth_axis", "image_mean", "image_std"}


def edd_task(recipe: Recipe) -> Task:
    if unknown := set(recipe.processor) - _PROCESSOR_FIELDS:
        raise ValueError(f"Unknown processor field: {', '.join(sorted(unknown))}.")
    config = build_checked(EDDConfig, recipe.config, "config")
    augmentation = build_checked(ImageAugmentation, recipe.augmentation, "augmentation")
    train, validation = read_splits(recipe, IMAGES)
    if recipe.model:
        model = EDDForPose3D.from_pretrained(recipe.model, dtype=torch.float32, **recipe.config)
        processor = EDDImageProcessor.from_pretrained(recipe.model, **recipe.processor)
    else:
        with_backbone = EDDForPose3D.from_pretrained_backbone
        model = with_backbone(recipe.backbone, **recipe.config) if recipe.backbone else EDDForPose3D(config)
        processor = EDDImageProcessor(config.skeleton, **recipe.processor)
    model.model.encoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    samples = ImageSamples(concatenate_datasets(train), processor, augmentation)
    evaluate = partial(_evaluate, model, processor, concatenate_datasets(validation)) if validation else None
    return Task(model, processor, samples, len(samples), evaluate)


def _evaluate(model: EDDForPose3D, processor: EDDImageProcessor, dataset: Dataset) -> dict[str, float]:
    def predict(row: dict[str, Any]) -> Poses:
        image = to_rgb(row["image"])
        outputs = model(**processor(image, return_tensors="pt").to(model.device))
        return processor.post_process_pose_estimation(outputs, [(image.height, image.width)], threshold=0)[0]

    return keypoint_ap((predict(row), row["annotations"], skeleton_of(row)) for row in dataset)
