"""2D keypoints to 3D poses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.utils.data import Dataset

from ..checkpoints import checkpoint_path
from ..core import Poses, Skeleton, Source
from ..core.errors import note
from ..core.keypoints import unit_confidences
from ..core.poses import COLUMNS
from ..formats.keypoints import KeypointSequence, load_keypoints
from ..models.dcgct.windows import NO_FRAME, window_frames
from ..runtimes import RUNTIMES
from .keypoint_sequences import lift_sequences
from .loading import DEFAULT_LIFTER, DEFAULT_SEQUENCE_LIFTER
from .motion_steps import apply_motion_steps
from .options import LiftingOptions
from .plausibility import ENOUGH_POSES, Doubt, find_doubt
from .runner import ModelRunner, Runtime

_BATCH_SIZE = 1024


class Lifter(ModelRunner):
    """
    Args:
        sequence_lifter: A lifter, or its name, that takes this one's place for the frames of a clip.
    """

    model_type = "dcgct"
    setting_names = ("sequence_lifter",)

    def __init__(
        self, model: Any, processor: Any, runtime: Runtime = "torch", sequence_lifter: Lifter | str | None = None
    ) -> None:
        super().__init__(model, processor, runtime)
        # An exported file is of one model, and so serves clips too.
        self.sequence_lifter = self.companion(sequence_lifter, model.device, runtime) if runtime in RUNTIMES else None

    @classmethod
    def from_pretrained(cls, name: str | None = None, device: Any = None, runtime: Runtime = "torch") -> Self:
        """With no name, the bundled pair: one lifter for single poses, and one for clips."""
        lifter = cls.load(name or DEFAULT_LIFTER, device, runtime)
        return lifter if name else cls(lifter.model, lifter.processor, runtime, DEFAULT_SEQUENCE_LIFTER)

    @staticmethod
    def companion(lifter: Lifter | str | None, device: Any, runtime: Runtime = "torch") -> Lifter | None:
        if lifter is None:
            return None
        if isinstance(lifter, str):
            return Lifter.load(lifter, device, runtime)
        return Lifter(lifter.model.to(device), lifter.processor, runtime)

    @property
    def skeleton(self) -> Skeleton:
        return self.model.skeleton

    @property
    def for_sequences(self) -> Lifter:
        return self.sequence_lifter or self

    def __call__(self, keypoints: ArrayLike | PathLike[str], **options: Any) -> Poses:
        return self.run(keypoints, LiftingOptions(**options))

    def run(self, keypoints: ArrayLike | PathLike[str], options: LiftingOptions) -> Poses:
        """A file's or a folder's people, or one row for each row of an array."""
        if isinstance(keypoints, str | PathLike):
            sequences = load_keypoints(keypoints, options.skeleton, options.image_size, options.fps, options.sequence)
            if options.check:
                _check_file(sequences, options, str(keypoints))
            return apply_motion_steps(lift_sequences(self, sequences, options, str(keypoints)), options)
        frames = np.arange(len(rows := _as_rows(keypoints)))
        if options.fps is None:
            poses = self.lift_rows(rows, options)
        else:
            poses = self.for_sequences.lift_rows(rows, options, frames)
            poses = replace(poses, time=frames / options.fps, track_id=np.zeros(len(rows)))
        sizes = np.broadcast_to(poses.camera.image_size, (len(rows), 2))
        if options.check and len(rows) >= ENOUGH_POSES and (doubt := _doubt_about(rows, sizes, options)):
            note(f"In these keypoints, {doubt.reason}.")
        return apply_motion_steps(poses, options)

    def lift_rows(self, rows: np.ndarray, options: LiftingOptions, frames: np.ndarray | None = None) -> Poses:
        """The model's own output for each of (N, J, 2 or 3) rows.

        Args:
            frames: Makes the rows one person's, at these rising frame numbers and `options.fps`.
        """
        depths, batch_size = options.root_depths, options.batch_size or _BATCH_SIZE
        if depths is not None and (not self.model.config.use_refinement or np.shape(depths) != (len(rows),)):
            raise ValueError("root_depths needs a model with use_refinement, and one value per row.")
        columns: dict[str, np.ndarray] = {}
        for start in range(0, max(len(rows), 1), batch_size):
            batch = np.arange(start, min(start + batch_size, len(rows)))
            windows = batch[:, None] if frames is None or not len(rows) else self._windows(frames, batch, options)
            part = self._lift_windows(rows, windows, options)
            # Filled in place: joining the parts would hold a long result twice.
            for name in COLUMNS:
                values = getattr(part, name)
                if name not in columns:
                    columns[name] = np.empty((len(rows), *values.shape[1:]), values.dtype)
                columns[name][batch] = values
        columns["frame"] = np.arange(len(rows))
        return Poses(**columns, skeleton=part.skeleton, sources=(replace(part.sources[0], num_frames=len(rows)),))

    def _windows(self, frames: np.ndarray, batch: np.ndarray, options: LiftingOptions) -> np.ndarray:
        """The rows that the model sees round each row of the batch, so that frames with no row cost nothing."""
        config = self.model.config
        wanted = window_frames(
            frames[batch], frames[-1] + 1, options.fps or 1, config.num_frames, config.frame_rate, options.causal
        )
        latest = np.searchsorted(frames, wanted, side="right") - 1
        # A gap holds the last pose, unless the model bridges gaps itself.
        return latest.clip(0) if config.frame_rate is None else np.where(frames[latest] == wanted, latest, NO_FRAME)

    @torch.inference_mode()
    def _lift_windows(self, rows: np.ndarray, windows: np.ndarray, options: LiftingOptions) -> Poses:
        """Each row is read once, however many windows it is in."""
        first, centres = windows[windows != NO_FRAME].min(initial=len(rows)), windows[:, windows.shape[1] // 2]
        used = rows[first : windows.max(initial=0) + 1]
        if used.shape[-1] == 3:
            used = np.where(used[..., 2:] >= options.min_confidence, used, 0)
        pixels, confidences, camera = self.processor.read(
            used, options.skeleton, options.image_size, options.intrinsics
        )
        pixels = camera.undistort(pixels).astype(np.float32, copy=False)
        with_blank = np.concatenate([pixels[:, 0], np.full((1, *pixels.shape[2:]), np.nan, np.float32)])
        features, rotation = self.processor.normalize(
            with_blank[np.maximum(windows - first, -1)], camera.intrinsics, np.array(camera.image_size)
        )
        if options.root_depths is not None:
            features["root_depths"] = np.asarray(options.root_depths, np.float32)[centres]
        predicted = torch.empty(0, len(self.skeleton), 3)
        if len(windows):
            inputs = {name: torch.from_numpy(values).to(self.model.device) for name, values in features.items()}
            predicted = self.runner(**inputs, flip_average=options.flip_average).poses
        own, pinhole = (centres - first, 0), replace(camera, distortion=(), fisheye=False)
        poses = self.processor.to_poses(predicted, rotation, pixels[own], confidences[own], pinhole)
        return replace(
            poses, keypoints_2d=camera.distort(poses.keypoints_2d), sources=(Source("", camera, len(poses)),)
        )


@cache
def _bundled_lifter() -> Lifter:
    return Lifter.load(checkpoint_path(DEFAULT_LIFTER), "cpu")


def _doubt_about(keypoints: np.ndarray, sizes: np.ndarray, options: LiftingOptions) -> Doubt | None:
    def judge(pixels: np.ndarray, skeleton: Skeleton) -> Poses:
        layout = LiftingOptions(skeleton=skeleton, image_size=sizes.max(0), intrinsics=options.intrinsics)
        return _bundled_lifter().lift_rows(pixels, layout)

    return find_doubt(keypoints, sizes, options, judge)


def _check_file(sequences: Sequence[KeypointSequence], options: LiftingOptions, name: str) -> None:
    for skeleton in dict.fromkeys(own.skeleton for own in sequences if len(own.keypoints)):
        group = [own for own in sequences if own.skeleton == skeleton]
        keypoints = np.concatenate([own.keypoints for own in group])
        sizes = np.repeat([own.image_size for own in group], [len(own.keypoints) for own in group], 0).astype(int)
        if doubt := _doubt_about(keypoints, sizes, replace(options, skeleton=skeleton)):
            if doubt.is_certain:
                raise ValueError(f"In {name}, {doubt.reason}. If the file is right as it is, give --no-check.")
            note(f"In {name}, {doubt.reason}.")


def _as_rows(keypoints: Any) -> np.ndarray:
    is_stream = isinstance(keypoints, Iterator | Dataset)
    rows = np.asarray(list(keypoints) if is_stream else keypoints, np.float32)
    if rows.ndim not in (2, 3) or rows.shape[-1] not in (2, 3):
        raise ValueError(
            f"keypoints must have shape (N, joints, 2), or (N, joints, 3) with confidences; got {rows.shape}."
        )
    if 0 < np.fmax.reduce(np.abs(rows[..., :2]), axis=None, initial=0) <= 2:
        raise ValueError(
            "The keypoints look normalised. Give pixels: multiply x by the image's width and y by its height."
        )
    if rows.shape[-1] == 3 and np.fmax.reduce(rows[..., 2], axis=None, initial=0) > 1:
        rows = np.concatenate([rows[..., :2], unit_confidences(rows[..., 2:])], -1)
    return rows[None] if rows.ndim == 2 else rows
