"""Training DC-GCT on keypoint sequences."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..data.pose_augmentation import PoseAugmentation
from ..data.schemas import SEQUENCES
from ..data.sequences import SequenceSamples
from ..evaluation.joint_errors import mpjpe, pa_mpjpe
from ..models.dcgct import DCGCTConfig, DCGCTModel, DCGCTProcessor
from .recipe import Recipe, build_checked
from .task import Task, read_splits

_VALIDATION_FRAMES = 4096


def dcgct_task(recipe: Recipe) -> Task:
    if recipe.processor or recipe.backbone:
        raise ValueError("A dcgct recipe has no processor or backbone field: its processor follows from the config.")
    config = build_checked(DCGCTConfig, recipe.config, "config")
    if recipe.model:
        model = DCGCTModel.from_pretrained(recipe.model, dtype=torch.float32, **recipe.config)
        processor = DCGCTProcessor.from_pretrained(recipe.model)
    else:
        model = DCGCTModel(config)
        processor = DCGCTProcessor(config.skeleton, "rays" if config.camera_rays else "screen", config.use_joint_mask)
    augmentation = build_checked(PoseAugmentation, recipe.augmentation, "augmentation")
    train, validation = read_splits(recipe, SEQUENCES)
    samples = SequenceSamples(train, processor, model.config.num_frames, augmentation)

    evaluate = None
    if validation:
        clean = replace(augmentation, flip=0, low_pose_repeats=0, pixel_noise=0, joint_dropout=0, truncation=0)
        evaluate = partial(_evaluate, model, SequenceSamples(validation, processor, model.config.num_frames, clean))
    return Task(model, processor, samples, len(samples), evaluate)


def _evaluate(model: DCGCTModel, samples: SequenceSamples) -> dict[str, float]:
    rng = np.random.default_rng(0)
    indices = np.linspace(0, len(samples) - 1, min(len(samples), _VALIDATION_FRAMES)).astype(int)
    predictions, labels = [], []
    for start in range(0, len(indices), 256):
        batch = samples(indices[start : start + 256], rng)
        labels.append(batch.pop("labels").numpy())
        predictions.append(model(**{name: value.to(model.device) for name, value in batch.items()}).poses.cpu().numpy())
    predicted, truth = np.concatenate(predictions), np.concatenate(labels)
    return {"mpjpe": mpjpe(predicted - model.skeleton.origin(predicted), truth), "pa_mpjpe": pa_mpjpe(predicted, truth)}
