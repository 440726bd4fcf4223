"""Training DC-GCT on keypoint sequences."""

from functools import partial
from operator import itemgetter

import numpy as np
from accelerate.utils import send_to_device
from PIL import Image

from ..data import PoseAugmentation, SequenceSamples, open_sequences
from ..evaluation.joint_errors import mpjpe, pa_mpjpe
from ..inference.sharding import map_over_processes
from ..models.dcgct import DCGCTConfig, DCGCTModel
from ..models.dcgct.geometry import centre_pose
from ..visualization import draw_poses
from .recipe import Recipe, build_checked
from .starting_model import StoredSettings, load_starting_model
from .task import NUM_PICTURES, Task, choose_skeleton, read_splits

_VALIDATION_BATCH = 256


def dcgct_task(recipe: Recipe, stored: StoredSettings | None = None) -> Task:
    if recipe.processor or recipe.backbone:
        raise ValueError("A dcgct recipe has no processor or backbone field: its processor follows from the config.")
    augmentation = build_checked(PoseAugmentation, recipe.augmentation, "augmentation")
    if recipe.model:
        model = load_starting_model(DCGCTModel, recipe, stored)
    else:
        model = DCGCTModel(build_checked(DCGCTConfig, recipe.config, "config"))
    train, validation = read_splits(recipe, open_sequences)
    model = model.with_skeleton(choose_skeleton(recipe, model.skeleton, train))
    samples = SequenceSamples(train, model, augmentation)
    held_out = SequenceSamples(validation, model, augmentation.without_noise()) if validation else None
    evaluate, draw = partial(_evaluate, held_out) if held_out else None, partial(_draw, held_out or samples)
    return Task(model, samples.processor, samples, evaluate, itemgetter("mpjpe"), draw, [*train, *validation])


def _evaluate(samples: SequenceSamples, model: DCGCTModel) -> dict[str, float]:
    starts = range(0, len(samples), _VALIDATION_BATCH)

    def measure(number: int) -> tuple[float, float, int, int]:
        indices = np.arange(starts[number], min(starts[number] + _VALIDATION_BATCH, len(samples)))
        batch = samples.build(indices, np.random.default_rng(number))
        truth = batch.pop("labels").numpy()
        batch.pop("root_depths", None)  # real video comes without them
        predicted = model(**send_to_device(batch, model.device)).poses.cpu().numpy()
        predicted = centre_pose(predicted, model.skeleton)
        return mpjpe(predicted, truth), pa_mpjpe(predicted, truth), np.isfinite(truth).all(-1).sum(), len(truth)

    plain, aligned, joints, frames = np.transpose(map_over_processes(measure, len(starts)))
    errors = {"mpjpe": np.average(plain, weights=joints), "pa_mpjpe": np.average(aligned, weights=joints)}
    return {name: float(value) for name, value in errors.items()} | {"samples": int(frames.sum())}


def _draw(samples: SequenceSamples, model: DCGCTModel) -> list[Image.Image]:
    indices = np.linspace(0, len(samples) - 1, NUM_PICTURES).astype(int)
    _, windows, cameras = samples.observe(indices, np.random.default_rng(0))
    pictures = []
    for window, camera in zip(windows, cameras, strict=True):
        arguments = window[None], samples.skeleton, camera[4:], camera[:4]
        outputs = model(**samples.processor(*arguments, return_tensors="pt").to(model.device))
        pictures.append(draw_poses(samples.processor.post_process_pose_estimation(outputs, *arguments), height=320))
    return pictures
