"""2D keypoints to 3D poses."""

from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..core import Poses, Skeleton
from ..core.poses import COLUMNS
from ..formats.keypoints import load_keypoints
from ..models.dcgct.windows import NO_FRAME, window_frames
from ..runtimes import RUNTIMES
from .keypoint_sequences import lift_sequences
from .loading import DEFAULT_LIFTER, DEFAULT_SEQUENCE_LIFTER
from .motion_steps import apply_motion_steps
from .options import LiftingOptions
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
            poses = lift_sequences(self, sequences, options, str(keypoints))
        elif options.fps is None:
            poses = self.lift_rows(_as_rows(keypoints), options)
        else:
            frames = np.arange(len(rows := _as_rows(keypoints)))
            poses = self.for_sequences.lift_rows(rows, options, frames)
            poses = replace(poses, time=frames / options.fps, track_id=np.zeros(len(rows)))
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
        own = centres - first, 0
        return self.processor.to_poses(predicted, rotation, pixels[own], confidences[own], camera)


def _as_rows(keypoints: ArrayLike) -> np.ndarray:
    rows = np.asarray(keypoints, np.float32)
    if rows.ndim not in (2, 3) or rows.shape[-1] not in (2, 3):
        raise ValueError(
            f"keypoints must have shape (N, joints, 2), or (N, joints, 3) with confidences; got {rows.shape}."
        )
    if 0 < np.fmax.reduce(np.abs(rows[..., :2]), axis=None, initial=0) <= 2:
        raise ValueError(
            "The keypoints look normalised. Give pixels: multiply x by the image's width and y by its height."
        )
    return rows[None] if rows.ndim == 2 else rows
