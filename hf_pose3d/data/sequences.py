"""Training batches for the lifter, cut on the fly from clips held in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from ..core import Camera
from ..core.camera import project
from ..models.dcgct import DCGCTModel
from ..models.dcgct.windows import NO_FRAME, window_frames
from .batches import EVERYTHING, Samples
from .pose_augmentation import PoseAugmentation
from .schemas import scored_frames, skeleton_of

_VIRTUAL_CAMERA = Camera.for_image((1000, 1000))
_LOW_PELVIS = 0.6


class SequenceSamples(Samples):
    """A torch dataset for the lifter, in which each frame is a sample. Give `collate` as the collator.

    Clips without 2D are motion capture, and are projected by a new random camera every time.

    Args:
        datasets: Splits from `open_sequences`.
        model: The model to train. Its config decides the joints, the window and the normalisation, and
            `self.processor` is the processor that goes with it.
        augmentation: By default there is none.
    """

    def __init__(
        self, datasets: Sequence[Dataset], model: DCGCTModel, augmentation: PoseAugmentation | None = None
    ) -> None:
        if not isinstance(model, DCGCTModel):
            raise TypeError("SequenceSamples takes the DCGCTModel to train, whose config says how long a window is.")
        self.processor, self.augmentation = model.default_processor(), augmentation or PoseAugmentation(flip=0)
        self.num_frames, self.frame_rate = model.config.num_frames, model.config.frame_rate
        self.skeleton = model.skeleton
        clips = [self._read_clip(row) for dataset in datasets for row in dataset.with_format("numpy")]
        points, pixels, cameras, rates = zip(*clips, strict=True)
        self.points, self.pixels, self.cameras = np.concatenate(points), np.concatenate(pixels), np.stack(cameras)
        self.rates, self.clip_starts = np.array(rates), np.cumsum([0, *map(len, points)])

        is_capture = np.repeat(np.isnan(self.cameras[:, 0]), np.diff(self.clip_starts))
        origins = self.skeleton.origin(self.points)[:, 0]
        is_low = is_capture & (origins[:, 1] - np.fmin.reduce(self.points[..., 1], 1) < _LOW_PELVIS)
        is_usable = np.isfinite(origins).all(1) & (is_capture | np.isfinite(self.pixels).any((1, 2)))
        visits = is_usable + self.augmentation.low_pose_repeats * is_low
        if self.augmentation.unusual_pose_repeats and is_capture.any():
            heights = self.points[is_capture][:, ~self.skeleton.is_on_foot, 1] - origins[is_capture, 1:2]
            novelty = np.abs(heights - np.median(heights, 0)).mean(1)
            visits[is_capture] += self.augmentation.unusual_pose_repeats * (novelty > np.quantile(novelty, 5 / 6))
        self.frames = np.repeat(np.arange(len(origins)), visits)
        dataset_starts = self.clip_starts[np.cumsum([0, *map(len, datasets)])]
        self.sizes = np.diff(np.searchsorted(self.frames, dataset_starts)).tolist()
        if not all(self.sizes):
            origin_names = " and ".join(self.skeleton.joint_names[joint] for joint in self.skeleton.origin_joints)
            raise ValueError(f"A dataset has no frame with a 3D {origin_names}, from which poses are measured.")

    def observe(self, indices: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(N, J, 3) true poses, their (N, T, J, 2) pixels, and (N, 6) intrinsics with image sizes."""
        frames, middle, augment = self.frames[indices], self.num_frames // 2, self.augmentation
        clips = np.searchsorted(self.clip_starts, frames, side="right") - 1
        # A row of separate poses is a clip of its own.
        is_sequence = self.rates[clips] > 0
        starts = np.where(is_sequence, self.clip_starts[clips], frames)
        lengths = np.where(is_sequence, self.clip_starts[clips + 1] - starts, 1)
        rates = augment.vary_speed(np.where(is_sequence, self.rates[clips], 1), rng)
        offsets = window_frames(frames - starts, lengths, rates, self.num_frames, self.frame_rate)
        windows = np.where(offsets == NO_FRAME, frames[:, None], starts[:, None] + offsets)
        points, pixels, cameras = self.points[windows], self.pixels[windows], self.cameras[clips]

        inputs = augment.draw_inputs(len(frames), rng)
        if (is_capture := np.isnan(cameras[:, 0])).any():
            bodies = augment.vary_body(points[is_capture], self.skeleton, inputs[is_capture], rng)
            in_view = augment.to_random_camera(bodies, self.skeleton, rng)
            points[is_capture], pixels[is_capture] = in_view, project(in_view, _VIRTUAL_CAMERA.intrinsics)
            cameras[is_capture] = [*_VIRTUAL_CAMERA.intrinsics, *_VIRTUAL_CAMERA.image_size]
        cameras[:, :2] *= np.exp(rng.normal(0, augment.focal_error, (len(frames), 1)))
        pixels = augment.interrupt(augment.detect(pixels, self.skeleton, inputs, rng), rng)
        pixels[offsets == NO_FRAME] = np.nan
        return points[:, middle], pixels, cameras

    def build(self, indices: np.ndarray, rng: np.random.Generator, share: slice = EVERYTHING) -> dict[str, Any]:
        points, pixels, cameras = self.observe(indices, rng)
        batch, _ = self.processor.normalize(pixels, cameras[:, :4], cameras[:, 4:], points)
        flipped = rng.random(len(indices)) < self.augmentation.flip
        for name in batch.keys() - {"root_depths"}:
            values = batch[name]
            mirrored = values[flipped].take(self.skeleton.mirror_order, axis=-1 if name == "joint_mask" else -2)
            if name != "joint_mask":
                mirrored[..., 0] *= -1
            values[flipped] = mirrored
        return {name: torch.from_numpy(values[share]) for name, values in batch.items()}

    def _read_clip(self, row: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        source, fps = skeleton_of(row), float(np.nan_to_num(row["fps"] or 0))
        points = row["keypoints_3d"].reshape(-1, len(source), 3)
        if row["keypoints_2d"] is None:
            points = source.convert(points, self.skeleton, derive=True)
            if np.isnan(points[:, ~self.skeleton.is_on_foot]).any():
                raise ValueError(f"Clip {row['name']} has no 2D, so it needs every joint but the feet in every frame.")
            return points, np.full_like(points[..., :2], np.nan), np.full(6, np.nan), fps
        camera = Camera.for_image(row["image_size"], row["intrinsics"])
        pixels = source.convert(
            row["keypoints_2d"].reshape(-1, len(source), 2), self.skeleton, derive=not self.processor.use_joint_mask
        )
        camera_row = np.array([*camera.intrinsics, *camera.image_size])
        points = np.where(scored_frames(row, len(points))[:, None, None], points, np.nan)
        return self.processor.convert_labels(points, source), pixels, camera_row, fps
