"""Training EDD on images with people."""

from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment
from transformers import PreTrainedConfig

from ..core import Poses
from ..data import ImageAugmentation, ImageSamples, open_images
from ..data.schemas import skeleton_of
from ..evaluation.keypoint_ap import keypoint_ap, scored_joints
from ..inference.sharding import map_over_processes
from ..models.edd import EDDConfig, EDDForPose3D, EDDImageProcessor
from ..models.edd.people import People, measure_depths
from ..visualization import draw_poses
from .recipe import Recipe, build_checked
from .starting_model import StoredSettings, load_starting_model
from .task import NUM_PICTURES, Task, choose_skeleton, read_splits

_PROCESSOR_FIELDS = {
    "size",
    "size_divisor",
    "depth_axis",
    "max_people",
    "threshold",
    "large_size",
    "rescore",
    "image_mean",
    "image_std",
}
_FOUND = 0.25  # a person is found by a pose whose joints are, on average, within this share of their size


def edd_task(recipe: Recipe, stored: StoredSettings | None = None) -> Task:
    if unknown := set(recipe.processor) - _PROCESSOR_FIELDS:
        raise ValueError(f"Unknown processor field: {', '.join(sorted(unknown))}.")
    augmentation = build_checked(ImageAugmentation, recipe.augmentation, "augmentation")
    settings: dict[str, Any] = {}
    if recipe.model:
        model = load_starting_model(EDDForPose3D, recipe, stored)
        settings = stored.processor if stored else EDDImageProcessor.from_pretrained(recipe.model).to_dict()
        if recipe.backbone and not stored and _is_other_kind(recipe.backbone, model):
            model = model.with_backbone(recipe.backbone)
    else:
        config = build_checked(EDDConfig, recipe.config, "config")
        with_backbone = EDDForPose3D.from_pretrained_backbone
        model = with_backbone(recipe.backbone, **recipe.config) if recipe.backbone else EDDForPose3D(config)
    train, validation = read_splits(recipe, open_images)
    skeleton = choose_skeleton(recipe, model.model.skeleton, train)
    model = model.with_skeleton(skeleton)
    model.model.encoder.to(memory_format=model.model.encoder.memory_format)
    if not torch.accelerator.is_available():  # a CPU's fused attention has a very slow backward pass
        model.model.encoder.backbone.set_attn_implementation("eager")
    settings |= recipe.processor | {"skeleton": skeleton}
    processor = EDDImageProcessor(**settings)
    if model.config.direct_3d and processor.depth_axis != "optical":
        raise ValueError("direct_3d predicts along the camera's axes, so it needs depth_axis: optical.")

    samples = ImageSamples(train, processor, augmentation, recipe.depth_labeller)
    held_out = ImageSamples(validation, processor, None, recipe.depth_labeller) if validation else None
    evaluate = partial(_evaluate, held_out) if held_out else None
    return Task(
        model,
        processor,
        samples,
        evaluate,
        lambda metrics: -metrics["ap"],
        partial(_draw, held_out or samples),
        [*train, *validation],
        samples.prepare,
    )


def _is_other_kind(backbone: str, model: EDDForPose3D) -> bool:
    """A later stage keeps the backbone that it has trained. timm's and DETR's are ResNets."""
    fields, _ = PreTrainedConfig.get_config_dict(backbone)
    kind = fields.get("model_type", "resnet").replace("detr", "resnet")
    return kind != model.model.encoder.backbone.config.model_type


def _predict(model: EDDForPose3D, samples: ImageSamples, image: Image.Image, intrinsics: Any) -> Poses:
    outputs = model(**samples.processor(image, return_tensors="pt").to(model.device))
    return samples.processor.post_process_pose_estimation(outputs, [(image.height, image.width)], 0, intrinsics)[0]


def _evaluate(samples: ImageSamples, model: EDDForPose3D) -> dict[str, float]:
    def measure(index: int) -> tuple[Any, np.ndarray, np.ndarray]:
        row = samples.dataset[index]
        image, people = samples.read(row)
        poses = _predict(model, samples, image, row["intrinsics"])
        errors = _depth_errors(poses[poses.scores > samples.processor.threshold], people, samples.processor)
        return (poses, row["annotations"], skeleton_of(row)), *errors

    images, depth_errors, distance_errors = zip(*map_over_processes(measure, len(samples)), strict=True)
    metrics = keypoint_ap(images, scored_joints(samples.skeleton)) | {"samples": len(images)}
    has_3d = any(person["keypoints_3d"] for _, annotations, _ in images for person in annotations)
    prefix = "" if has_3d else "lifted_"
    if len(depths := np.concatenate(depth_errors)):
        metrics[f"{prefix}depth_error"] = 1000 * float(depths.mean())
    if len(distances := np.concatenate(distance_errors)):
        metrics[f"{prefix}distance_error"] = 100 * float(np.median(distances))
    return metrics


def _depth_errors(poses: Poses, people: People, processor: EDDImageProcessor) -> tuple[np.ndarray, np.ndarray]:
    """Of the people who were found: each labelled joint's depth error, and the relative error of their distance."""
    visible = people.visibility > 0
    gaps = np.linalg.norm(poses.keypoints_2d[:, None] - people.keypoints, axis=-1)
    costs = np.where(visible, gaps, 0).sum(-1) / np.maximum(visible.sum(-1), 1) / np.sqrt(people.areas.clip(min=1))
    found, truth = (side[costs[pairs] < _FOUND] for pairs in [linear_sum_assignment(costs)] for side in pairs)
    root = poses.root[found, None]
    depths, scales = measure_depths(poses.keypoints_3d[found] + root, root, poses.camera, processor.depth_axis)
    errors = np.abs(depths - people.depths[truth])[visible[truth]], np.abs(scales / people.metres_per_pixel[truth] - 1)
    return errors[0][np.isfinite(errors[0])], errors[1][np.isfinite(errors[1])]


def _draw(samples: ImageSamples, model: EDDForPose3D) -> list[Image.Image]:
    pictures = []
    for row in samples.dataset.select(range(min(NUM_PICTURES, len(samples)))):
        poses = _predict(model, samples, row["image"], row["intrinsics"])
        pictures.append(draw_poses(poses[poses.scores > samples.processor.threshold], row["image"], height=320))
    return pictures
