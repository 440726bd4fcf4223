"""`pipeline("pose-lifting")`: 2D keypoints to 3D poses."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..core import Poses
from ..models.dcgct import DCGCTModel, DCGCTOutput, DCGCTProcessor
from .base import MOTION_OPTIONS, PosePipeline, check_fps
from .recordings import lift_file

_BATCH_SIZE = 256
_CAMERA_OPTIONS = {"skeleton", "image_size", "intrinsics"}


class PoseLiftingPipeline(PosePipeline):
    _load_feature_extractor = True
    model_class = DCGCTModel
    options = (_CAMERA_OPTIONS, {"flip_average", "root_depths"}, _CAMERA_OPTIONS | MOTION_OPTIONS | {"fps"})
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
            smooth, cutoff, height, tracks: See `MotionSteps`.
            flip_average: Average with the mirror image's prediction; on by default.
            root_depths: (N,) true depths in metres for a model with refinement, which otherwise estimates them.
        """
        before, during, after = self._resolve_options(options)
        fps, steps = after.pop("fps", None), self._pop_motion_steps(after)
        check_fps(fps)
        if isinstance(keypoints, str | PathLike):
            return steps(lift_file(self, keypoints, fps=fps, batch_size=batch_size, **before, **during))
        rows = _as_rows(keypoints)
        reach = 0 if fps is None else self.model.config.num_frames // 2
        batch_size = batch_size or self._batch_size or _BATCH_SIZE

        root_depths = during.pop("root_depths", None)
        if root_depths is not None and (not self.model.config.use_refinement or np.shape(root_depths) != (len(rows),)):
            raise ValueError("root_depths needs a model with use_refinement, and one value per row.")

        parts = []
        for start in range(0, max(len(rows), 1), batch_size):
            frames = np.arange(start, min(start + batch_size, len(rows)))
            windows = rows[(frames[:, None] + np.arange(-reach, reach + 1)).clip(0, len(rows) - 1)]
            if root_depths is not None:
                during["root_depths"] = torch.tensor(np.asarray(root_depths, np.float32)[frames], device=self.device)
            parts.append(self.run_single(windows, before, during, after))
        poses = Poses.concatenate(parts)
        poses = replace(poses, sources=(replace(poses.sources[0], num_frames=len(rows)),))
        return steps(poses if fps is None else replace(poses, time=poses.frame / fps, track_id=np.zeros(len(rows))))

    def preprocess(self, windows: np.ndarray, **camera: Any) -> dict[str, Any]:
        return {"inputs": self.feature_extractor(windows, **camera, return_tensors="pt"), "windows": windows}

    def _forward(self, batch: dict[str, Any], flip_average: bool = True, **extras: Any) -> dict[str, Any]:
        inputs = batch.pop("inputs")
        if not len(batch["windows"]):
            return {"outputs": DCGCTOutput(poses=torch.empty(0, len(self.model.skeleton), 3)), **batch}
        return {"outputs": self.model(**inputs, flip_average=flip_average, **extras), **batch}

    def postprocess(self, batch: dict[str, Any], **camera: Any) -> Poses:
        return self.feature_extractor.post_process_pose_estimation(batch["outputs"], batch["windows"], **camera)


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
