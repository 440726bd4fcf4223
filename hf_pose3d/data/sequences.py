"""Training batches for the lifter, cut on the fly from clips held in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from ..core import Camera, get_skeleton
from ..core.camera import project
from ..models.dcgct import DCGCTProcessor
from .pose_augmentation import PoseAugmentation
from .schemas import skeleton_of

_VIRTUAL_CAMERA = Camera.for_image((1000, 1000))
_LOW_PELVIS = 0.6


class SequenceSamples:
    """Each frame is a sample. Clips without 2D are motion capture, and are filmed by a fresh camera every time."""

    def __init__(
        self, datasets: Sequence[Dataset], processor: DCGCTProcessor, num_frames: int, augmentation: PoseAugmentation
    ) -> None:
        self.processor, self.num_frames, self.augmentation = processor, num_frames, augmentation
        self.skeleton = get_skeleton(processor.skeleton)
        clips = [self._read_clip(row) for dataset in datasets for row in dataset.with_format("numpy")]
        points, pixels, cameras = zip(*clips, strict=True)
        self.points, self.pixels, self.cameras = np.concatenate(points), np.concatenate(pixels), np.stack(cameras)
        self.clip_starts = np.cumsum([0, *map(len, points)])

        is_capture = np.repeat(np.isnan(self.cameras[:, 0]), np.diff(self.clip_starts))
        pelvis_height = self.skeleton.origin(self.points)[:, 0, 1] - np.nanmin(self.points[..., 1], axis=1)
        visits = 1 + augmentation.low_pose_repeats * (is_capture & (pelvis_height < _LOW_PELVIS))
        self.frames = np.repeat(np.arange(len(self.points)), visits)

    def __len__(self) -> int:
        return len(self.frames)

    def __call__(self, indices: np.ndarray, rng: np.random.Generator) -> dict[str, torch.Tensor]:
        frames, middle = self.frames[indices], self.num_frames // 2
        clips = np.searchsorted(self.clip_starts, frames, side="right") - 1
        first, last = self.clip_starts[clips, None], self.clip_starts[clips + 1, None] - 1
        windows = np.clip(frames[:, None] + np.arange(-middle, middle + 1), first, last)
        points, pixels, cameras = self.points[windows], self.pixels[windows], self.cameras[clips]

        is_capture = np.isnan(cameras[:, 0])
        if is_capture.any():
            points[is_capture], pixels[is_capture], cameras[is_capture] = self._film(points[is_capture], rng)
        batch = self.processor.normalize(pixels, cameras[:, :4], cameras[:, 4:], points[:, middle])

        flipped = rng.random(len(frames)) < self.augmentation.flip
        for name, values in batch.items():
            mirrored = values[flipped].take(self.skeleton.mirror_order, axis=-1 if name == "joint_mask" else -2)
            if name != "joint_mask":
                mirrored[..., 0] *= -1
            values[flipped] = mirrored
        return {name: torch.from_numpy(values) for name, values in batch.items()}

    def _film(self, world: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        augment = self.augmentation
        points = augment.film(augment.vary_body(world, self.skeleton, rng), self.skeleton, rng)
        pixels = augment.detect(project(points, _VIRTUAL_CAMERA.intrinsics), self.skeleton, rng)
        cameras = np.tile([*_VIRTUAL_CAMERA.intrinsics, *_VIRTUAL_CAMERA.image_size], (len(world), 1))
        cameras[:, :2] *= np.exp(rng.normal(0, augment.focal_error, (len(world), 1)))
        return points, pixels, cameras

    def _read_clip(self, row: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        source = skeleton_of(row)
        points = source.convert(row["keypoints_3d"].reshape(-1, len(source), 3), self.skeleton, derive=True)
        if row["keypoints_2d"] is None:
            if np.isnan(points).any():
                raise ValueError(f"Clip {row['name']} has no 2D, so it needs every joint of the model in every frame.")
            return points, np.full_like(points[..., :2], np.nan), np.full(6, np.nan)
        pixels = row["keypoints_2d"].reshape(-1, len(source), 2)
        if len(pixels) != len(points):
            raise ValueError(f"Clip {row['name']} has {len(pixels)} frames of 2D but {len(points)} of 3D.")
        camera = Camera.for_image(row["image_size"], row["intrinsics"])
        pixels = source.convert(pixels, self.skeleton, derive=not self.processor.use_joint_mask)
        return points, pixels, np.array([*camera.intrinsics, *camera.image_size])
