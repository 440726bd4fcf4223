"""Pixels to DC-GCT's input, and its output to `Poses`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from transformers import BatchFeature, FeatureExtractionMixin

from ...core import Camera, Poses, Skeleton, SkeletonLike, Source, get_skeleton, skeleton_to_config
from ...core.camera import fit_root, pixels_to_rays, project
from ...core.keypoints import seen_pixels
from ..mixins import CheckpointMixin
from .geometry import centre_pose, face_person, fill_from_neighbours
from .windows import without_lone_frame

MIN_SEEN_JOINTS = 3  # fewer say nothing of a pose's size or direction
MIN_CONFIDENCE = 0.1  # by default, a joint with less counts as missing


class DCGCTProcessor(CheckpointMixin, FeatureExtractionMixin):
    """
    Args:
        skeleton: The model's skeleton.
        normalization: `"screen"` is the paper's: the image's width spans -1 to 1. `"rays"` turns pixels into the rays
            of a camera that faces the person, for models with `camera_rays`.
        use_joint_mask: As in the model's config. Without a mask, missing joints are filled in from their neighbours.
        use_refinement: As in the model's config. Adds `rays`, and with 3D labels the true `root_depths`.
        face_middle_frame: The camera of `"rays"` faces the middle of a window, not its mean. For a `frame_rate`.
    """

    auto_classes: ClassVar = {"AutoFeatureExtractor": "DCGCTProcessor"}
    model_input_names = ("keypoints", "joint_mask")

    def __init__(
        self,
        skeleton: SkeletonLike = "h36m17",
        normalization: Literal["screen", "rays"] = "screen",
        use_joint_mask: bool = False,
        use_refinement: bool = False,
        face_middle_frame: bool = False,
        **kwargs: Any,
    ) -> None:
        if normalization not in ("screen", "rays"):
            raise ValueError(f"normalization must be 'screen' or 'rays', got {normalization!r}.")
        super().__init__(**kwargs)
        self.skeleton = skeleton_to_config(skeleton)
        self.normalization = normalization
        self.use_joint_mask = use_joint_mask
        self.use_refinement = use_refinement
        self.face_middle_frame = face_middle_frame

    def __call__(
        self,
        keypoints: ArrayLike,
        skeleton: SkeletonLike | None = None,
        image_size: Sequence[int] | None = None,
        intrinsics: ArrayLike | None = None,
        keypoints_3d: ArrayLike | None = None,
        return_tensors: str | None = None,
    ) -> BatchFeature:
        """
        Args:
            keypoints: Pixels, (J, C), (N, J, C) or windows (N, T, J, C). C is 2, or 3 with a confidence.
            skeleton: The order of the J joints. Required: the joint count does not identify a skeleton.
            image_size: (width, height). Required.
            intrinsics: (fx, fy, cx, cy); assumed if not given.
            keypoints_3d: (N, J, 3) metres in the camera frame, for the middle frames. Adds `labels`.
        """
        pixels, _, camera = self.read(keypoints, skeleton, image_size, intrinsics)
        points = None
        if keypoints_3d is not None:
            points = np.asarray(keypoints_3d, np.float32)
            source = get_skeleton(skeleton or self.skeleton)
            if points.shape[-2:] != (len(source), 3) or points.size != len(pixels) * len(source) * 3:
                raise ValueError(f"keypoints_3d must have shape {(len(pixels), len(source), 3)}, got {points.shape}.")
            points = self.convert_labels(points.reshape(len(pixels), -1, 3), source)
        features, _ = self.normalize(pixels, camera.intrinsics, np.array(camera.image_size), points)
        return BatchFeature(features, tensor_type=return_tensors)

    def convert_labels(self, points: np.ndarray, source: Skeleton) -> np.ndarray:
        """3D joints in the model's skeleton. Those that `source` lacks stay unlabelled, except for the origin."""
        target = get_skeleton(self.skeleton)
        converted = source.convert(points, target)
        converted[..., target.origin_joints, :] = source.convert(points, target, True)[..., target.origin_joints, :]
        return converted

    def normalize(
        self, pixels: np.ndarray, intrinsics: np.ndarray, image_size: np.ndarray, points: np.ndarray | None = None
    ) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """The model's inputs, and any (N, 3, 3) rotations from the camera's frame to the model's.

        The (N, T, J, 2) pixels are in the model's skeleton, and there is one camera or one per row.
        """
        cameras = _as_tensor(intrinsics).reshape(-1, 4), _as_tensor(image_size).reshape(-1, 2)
        features = {name: values.numpy() for name, values in self.encode(_as_tensor(pixels), *cameras).items()}
        rotation = features.pop("rotation", None)
        if points is not None:
            points = points if rotation is None else points @ rotation.swapaxes(-1, -2)
            origin = get_skeleton(self.skeleton).origin(points)
            features["labels"] = (points - origin).astype(np.float32)
            if self.use_refinement:
                features["root_depths"] = origin[:, 0, 2].astype(np.float32)
        return features, rotation

    def encode(self, pixels: Tensor, intrinsics: Tensor, image_size: Tensor | None) -> dict[str, Tensor]:
        """`normalize` on tensors, as the exported graph runs it. Any rotations come under `"rotation"`."""
        skeleton, features = get_skeleton(self.skeleton), {}
        if self.normalization == "rays":
            normalized, features["rotation"] = face_person(pixels, intrinsics, self.face_middle_frame)
        else:
            assert image_size is not None
            size = image_size[:, None, None]
            normalized = (2 * pixels - size) / size[..., :1]

        if self.use_joint_mask:
            features["joint_mask"] = without_lone_frame((pixels[..., 0] + pixels[..., 1]).isfinite())
        else:
            normalized = fill_from_neighbours(normalized, skeleton)
        if self.use_refinement:
            rays = pixels_to_rays(fill_from_neighbours(pixels[:, pixels.shape[1] // 2], skeleton), intrinsics)
            features["rays"] = rays[..., :2].nan_to_num()
        return {"keypoints": without_lone_frame(normalized.nan_to_num(0, 0, 0)), **features}

    def decode(
        self, poses: Tensor, rotation: Tensor | None, pixels: Tensor, confidences: Tensor, intrinsics: Tensor
    ) -> dict[str, Tensor]:
        """`to_poses` on tensors, as the exported graph runs it."""
        pose = centre_pose(poses if rotation is None else poses @ rotation, get_skeleton(self.skeleton))
        root = fit_root(pose, pixels_to_rays(pixels, intrinsics))
        seen_count = (confidences > 0).sum(-1)
        return {
            "scores": torch.where(seen_count >= MIN_SEEN_JOINTS, confidences.sum(-1) / seen_count.clamp(min=1), 0),
            "keypoints_2d": torch.where(pixels.isnan(), project(pose + root[:, None], intrinsics), pixels),
            "keypoints_3d": pose,
            "root": root,
            "keypoint_scores": confidences,
        }

    def post_process_pose_estimation(
        self,
        outputs: Mapping[str, Tensor],
        keypoints: ArrayLike,
        skeleton: SkeletonLike | None = None,
        image_size: Sequence[int] | None = None,
        intrinsics: ArrayLike | None = None,
    ) -> Poses:
        """One row per input row, in the model's skeleton. Give the arguments that the processor was called with.

        The root is the translation that fits the pose to the keypoints. Joints that were missing take the pose's
        projection and score 0, as does a row with too few joints to lift.
        """
        pixels, confidences, camera = self.read(keypoints, skeleton, image_size, intrinsics)
        _, rotation = self.normalize(pixels, camera.intrinsics, np.array(camera.image_size))
        middle = pixels.shape[1] // 2
        return self.to_poses(outputs["poses"], rotation, pixels[:, middle], confidences[:, middle], camera)

    def to_poses(
        self,
        predicted: Tensor,
        rotation: np.ndarray | None,
        pixels: np.ndarray,
        confidences: np.ndarray,
        camera: Camera,
    ) -> Poses:
        """From the model's poses, the rotations of `normalize`, and what `read` gave for the middle frames."""
        count = len(pixels)
        if len(predicted) != count:
            raise ValueError(f"The outputs hold {len(predicted)} poses, but the keypoints {count}.")
        columns = self.decode(
            predicted.detach().float().cpu(),
            None if rotation is None else _as_tensor(rotation),
            *map(_as_tensor, (pixels, confidences, camera.intrinsics)),
        )
        return Poses(
            **{name: values.numpy() for name, values in columns.items()},
            frame=np.arange(count),
            time=np.zeros(count),
            track_id=np.full(count, -1),
            skeleton=get_skeleton(self.skeleton),
            sources=(Source("", camera, count),),
        )

    def read(
        self,
        keypoints: ArrayLike,
        skeleton: SkeletonLike | None = None,
        image_size: Sequence[int] | None = None,
        intrinsics: ArrayLike | None = None,
    ) -> tuple[np.ndarray, np.ndarray, Camera]:
        """Checked (N, T, J, 2) pixels in the model's skeleton with NaN where missing, and (N, T, J) confidences."""
        if skeleton is None:
            raise ValueError("Name the keypoints' joint order, as in skeleton='coco17': the count does not tell it.")
        if image_size is None:
            raise ValueError("Give image_size=(width, height), the size of the image that the keypoints are pixels of.")
        source, target = get_skeleton(skeleton), get_skeleton(self.skeleton)
        values = np.asarray(keypoints, np.float32)
        if not 2 <= values.ndim <= 4 or values.shape[-2:] not in ((len(source), 2), (len(source), 3)):
            raise ValueError(
                f"{source.name} keypoints must have shape (N, {len(source)}, 2), or (N, {len(source)}, 3) "
                f"with confidences; got {values.shape}."
            )
        if len(set(source.joint_names) & set(target.joint_names)) < MIN_SEEN_JOINTS:
            raise ValueError(f"Joints are matched by name, and the model knows only: {', '.join(target.joint_names)}.")
        if values.ndim < 4:
            values = values.reshape(-1, 1, *values.shape[-2:])

        pixels = seen_pixels(values)
        confidences = values[..., 2:].clip(0, 1) if values.shape[-1] == 3 else np.float32(1)
        return (
            source.convert(pixels, target, derive=not self.use_joint_mask),
            np.nan_to_num(source.convert(np.where(np.isnan(pixels[..., :1]), 0, confidences), target)[..., 0]),
            Camera.for_image(image_size, intrinsics),
        )


def _as_tensor(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.require(values, np.float32, ["C", "W"]))
