"""Pixels to DC-GCT's input, and its output to `Poses`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor
from transformers import BatchFeature, FeatureExtractionMixin

from ...core import Camera, Poses, Skeleton, SkeletonLike, Source, get_skeleton, skeleton_to_config
from ...core.camera import fit_root, look_at, pixels_to_rays
from ...core.keypoints import seen_pixels
from ..mixins import CheckpointMixin

MIN_SEEN_JOINTS = 3  # fewer say nothing of a pose's size or direction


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
        skeleton, rotation = get_skeleton(self.skeleton), None
        seen = np.isfinite(pixels[..., 0] + pixels[..., 1])
        if self.normalization == "rays":
            normalized, rotation = self._face_person(pixels, seen, intrinsics)
            points = None if points is None else points @ rotation.swapaxes(-1, -2)
        else:
            size = image_size[..., None, None, :]
            normalized = (2 * pixels - size) / size[..., :1]

        if not self.use_joint_mask:
            normalized = _fill_from_neighbours(normalized, skeleton)
        features = {"keypoints": np.where(np.isfinite(normalized), normalized, 0).astype(np.float32, copy=False)}
        if self.use_joint_mask:
            features["joint_mask"] = seen
        if pixels.shape[1] == 1:
            features = {name: values[:, 0] for name, values in features.items()}
        if self.use_refinement:
            rays = pixels_to_rays(_fill_from_neighbours(pixels[:, pixels.shape[1] // 2], skeleton), intrinsics)
            features["rays"] = np.nan_to_num(rays[..., :2]).astype(np.float32)
            if points is not None:
                features["root_depths"] = skeleton.origin(points)[:, 0, 2].astype(np.float32)
        if points is not None:
            features["labels"] = (points - skeleton.origin(points)).astype(np.float32)
        return features, rotation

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
        model_skeleton = get_skeleton(self.skeleton)
        pose = predicted.detach().float().cpu().numpy()
        if len(pose) != len(pixels):
            raise ValueError(f"The outputs hold {len(pose)} poses, but the keypoints {len(pixels)}.")
        pose = centre_pose(pose if rotation is None else pose @ rotation, model_skeleton)
        root = fit_root(pose, pixels_to_rays(pixels, camera.intrinsics.astype(np.float32)))
        seen_count = (confidences > 0).sum(-1)
        return Poses(
            keypoints_2d=np.where(np.isfinite(pixels), pixels, camera.project(pose + root[:, None])),
            keypoints_3d=pose,
            root=root,
            keypoint_scores=confidences,
            scores=np.where(seen_count >= MIN_SEEN_JOINTS, confidences.sum(-1) / np.maximum(seen_count, 1), 0),
            frame=np.arange(len(pose)),
            time=np.zeros(len(pose)),
            track_id=np.full(len(pose), -1),
            skeleton=model_skeleton,
            sources=(Source("", camera, len(pose)),),
        )

    def _face_person(self, pixels: np.ndarray, seen: np.ndarray, intrinsics: np.ndarray) -> tuple[np.ndarray, ...]:
        """The windows as seen by cameras that face their mean ray, and the rotations into those."""
        count, frames, joints, _ = pixels.shape
        lens = np.reshape(intrinsics, (-1, 4, 1)).astype(np.float32)
        # The coordinates go before the points, since numpy is slow along a short last axis.
        rays = np.ones((count, 3, frames * joints), np.float32)
        rays[:, :2] = pixels.reshape(count, frames * joints, 2).swapaxes(1, 2)
        rays[:, :2] = (rays[:, :2] - lens[:, 2:]) / lens[:, :2]
        weights = np.ones(frames, np.float32)
        if self.face_middle_frame:
            weights *= ((frames // 2 + 1) / (np.abs(np.arange(frames) - frames // 2) + 0.5)) ** 3
        direction = np.where(seen.reshape(count, 1, frames * joints), rays, 0) @ weights.repeat(joints)
        direction[:, 2] = np.maximum(direction[:, 2], 1)
        rotation = look_at(direction)
        turned = rotation @ rays
        plane = turned[:, :2] / np.maximum(turned[:, 2:], 0.05)
        return np.stack([plane[:, 0], plane[:, 1]], -1).reshape(pixels.shape), rotation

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


def centre_pose(pose: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """A predicted root joint is set to 0 and the others left alone, as in the authors' evaluation."""
    if len(skeleton.origin_joints) > 1:
        return pose - skeleton.origin(pose)
    return np.where(np.arange(len(skeleton))[:, None] == skeleton.origin_joints[0], np.float32(0), pose)


def _fill_from_neighbours(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Each NaN joint takes the place of a seen one: below it in the tree if there is one, else above it."""
    if np.isfinite(points).all():
        return points
    points = points.copy()
    upwards = [(child, parent) for parent, child in reversed(skeleton.bones)]
    for donor, joint in upwards + skeleton.bones:
        np.copyto(points[..., joint, :], points[..., donor, :], where=np.isnan(points[..., joint, :]))
    return points
