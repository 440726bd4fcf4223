"""`pipeline("pose-lifting")`: 2D keypoints to 3D poses."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..core import Poses
from ..core.poses import COLUMNS
from ..models.dcgct import DCGCTModel, DCGCTProcessor
from ..models.dcgct.windows import NO_FRAME, window_frames
from .base import MOTION_OPTIONS, PosePipeline, check_fps
from .recordings import lift_file

_BATCH_SIZE = 1024


class PoseLiftingPipeline(PosePipeline):
    _load_feature_extractor = True
    model_class = DCGCTModel
    options = (
        {"skeleton", "image_size", "intrinsics"},
        {"flip_average", "root_depths"},
        MOTION_OPTIONS | {"fps", "causal"},
    )
    feature_extractor: DCGCTProcessor

    def __call__(self, keypoints: ArrayLike | PathLike[str], batch_size: int | None = None, **options: Any) -> Poses:
        """One row per input row, in order.

        Args:
            keypoints: (N, J, 2) or (J, 2) pixels, with an optional third column of confidences; or the path of
                anything that `hf-pose3d lift` reads.
            batch_size: Poses per pass of the model.
            skeleton: The order of the J joints.
            image_size: (width, height).
            intrinsics: (fx, fy, cx, cy); assumed if not given.
            fps: Makes the rows one person's consecutive frames. Without it they are independent poses.
            causal: Each frame's result depends on no later frame, as it must when live.
            smooth, cutoff, height, tracks: See `MotionSteps`.
            flip_average: Average with the mirror image's prediction; on by default.
            root_depths: (N,) true depths in metres for a model with refinement, which otherwise estimates them.
        """
        before, during, after = self._resolve_options(options)
        fps, steps = after.pop("fps", None), self._pop_motion_steps(after)
        causal = after.pop("causal", False)
        finish = steps.causally if causal else steps
        check_fps(fps)
        if isinstance(keypoints, str | PathLike):
            return finish(lift_file(self, keypoints, fps=fps, batch_size=batch_size, causal=causal, **before, **during))
        rows = _as_rows(keypoints)
        num_frames, rate = (1, None) if fps is None else (self.model.config.num_frames, self.model.config.frame_rate)
        batch_size = batch_size or self._batch_size or _BATCH_SIZE

        root_depths = during.pop("root_depths", None)
        if root_depths is not None and (not self.model.config.use_refinement or np.shape(root_depths) != (len(rows),)):
            raise ValueError("root_depths needs a model with use_refinement, and one value per row.")

        columns: dict[str, np.ndarray] = {}
        for start in range(0, max(len(rows), 1), batch_size):
            frames = np.arange(start, min(start + batch_size, len(rows)))
            if root_depths is not None:
                during["root_depths"] = torch.tensor(np.asarray(root_depths, np.float32)[frames], device=self.device)
            windows = window_frames(frames, len(rows), fps or 1, num_frames, rate, causal)
            part = self.run_single((rows, windows), before, during, after)
            # Filled in place: joining the parts would hold a long result twice.
            for name in COLUMNS:
                values = getattr(part, name)
                if name not in columns:
                    columns[name] = np.empty((len(rows), *values.shape[1:]), values.dtype)
                columns[name][start : start + batch_size] = values
        columns["frame"] = np.arange(len(rows))
        if fps is not None:
            columns |= {"time": columns["frame"] / fps, "track_id": np.zeros(len(rows))}
        source = replace(part.sources[0], num_frames=len(rows))
        return finish(Poses(**columns, skeleton=part.skeleton, sources=(source,)))

    def preprocess(self, rows_and_windows: tuple[np.ndarray, np.ndarray], **layout: Any) -> dict[str, Any]:
        """Each row is read once, however many windows it is in."""
        rows, windows = rows_and_windows
        first = windows[windows != NO_FRAME].min(initial=len(rows))
        pixels, confidences, camera = self.feature_extractor.read(rows[first : windows.max(initial=0) + 1], **layout)
        with_blank = np.concatenate([pixels[:, 0], np.full((1, *pixels.shape[2:]), np.nan, np.float32)])
        features, rotation = self.feature_extractor.normalize(
            with_blank[np.maximum(windows - first, -1)], camera.intrinsics, np.array(camera.image_size)
        )
        middle = windows[:, windows.shape[1] // 2] - first, 0
        inputs = {name: torch.from_numpy(values) for name, values in features.items()}
        return {"inputs": inputs, "context": (rotation, pixels[middle], confidences[middle], camera)}

    def _forward(self, batch: dict[str, Any], flip_average: bool = True, **extras: Any) -> dict[str, Any]:
        inputs = batch.pop("inputs")
        if not len(inputs["keypoints"]):
            return {"poses": torch.empty(0, len(self.model.skeleton), 3), **batch}
        return {"poses": self.runner(**inputs, flip_average=flip_average, **extras).poses, **batch}

    def postprocess(self, batch: dict[str, Any]) -> Poses:
        return self.feature_extractor.to_poses(batch["poses"], *batch["context"])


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
