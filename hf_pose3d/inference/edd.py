"""Images to everyone's 3D pose with EDD: one pass, then crop refinement and the depth lifter."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from PIL import Image

from ..core import Camera, Poses, Skeleton, Source, get_skeleton
from ..core.camera import NEAREST_DEPTH
from ..runtimes import OnnxRunner
from .crop_refinement import refine_small_people
from .estimator import Estimator
from .inputs import Photo
from .lifter import Lifter
from .loading import DEFAULT_LIFTER, DEFAULT_PHOTO_MODEL
from .options import EstimationOptions, LiftingOptions, check_range
from .runner import ModelRunner, Runtime
from .track_crops import estimate_in_track_crops
from .windows import without_repeats


class EDDEstimator(ModelRunner, Estimator):
    """
    Args:
        crop_refinement: A size in pixels of the model's input. In an image that was shrunk, people who came out
            smaller than this are estimated again from crops.
        lifted_share: The share of each depth that comes from lifting the 2D joints. The model and the lifter err
            differently, so their mean can be better than either.
        depth_lifter: The lifter for that, or its name.
    """

    model_type = "edd"
    setting_names = ("crop_refinement", "lifted_share", "depth_lifter")

    def __init__(
        self,
        model: Any,
        processor: Any,
        runtime: Runtime = "torch",
        crop_refinement: int | None = None,
        lifted_share: float = 0,
        depth_lifter: Lifter | str | None = None,
    ) -> None:
        super().__init__(model, processor, runtime)
        check_range("crop_refinement", crop_refinement, 0, 8192)
        check_range("lifted_share", lifted_share, 0, 1)
        # On the CPU whatever the device, since it only ever gets one image's people.
        self.depth_lifter = Lifter.companion(depth_lifter, "cpu")
        self.crop_refinement = crop_refinement
        self.lifted_share = lifted_share if lifted_share and self._can_lift() else 0

    @classmethod
    def from_pretrained(cls, name: str | None = None, device: Any = None, runtime: Runtime = "torch") -> Self:
        return cls.load(name or DEFAULT_PHOTO_MODEL, device, runtime)

    @property
    def skeleton(self) -> Skeleton:
        return get_skeleton(self.processor.skeleton)

    def check_options(self, options: EstimationOptions) -> None:
        if options.boxes is not None:
            raise ValueError("boxes are for a top-down estimator (--keypoint-model); EDD finds people itself.")
        if options.lifted_share and not self._can_lift():
            raise ValueError("lifted_share must be 0 for this model, whose skeleton lacks the depth lifter's joints.")

    def input_size(self, image_size: tuple[int, int], options: EstimationOptions) -> tuple[int, int]:
        return self.processor.input_size(image_size, options.size)

    def prepare(self, photos: Sequence[Photo], options: EstimationOptions) -> list[tuple[Sequence[Photo], Any]]:
        if options.track_crops:
            return [(photos, None)]  # what the model is to see depends on the frame before
        needs_padding = len({photo.image.size for photo in photos}) > 1
        batches = [[photo] for photo in photos] if needs_padding and isinstance(self.runner, OnnxRunner) else [photos]
        return [(own, self._inputs(own, options)) for own in batches]

    def estimate(self, prepared: list[tuple[Sequence[Photo], Any]], options: EstimationOptions) -> list[Poses]:
        results = []
        for photos, inputs in prepared:
            # Generators, since each frame's crops depend on the people of the last.
            if options.track_crops:
                candidates = (self._near_recent_people(photo, options) for photo in photos)
            else:
                first_passes = zip(photos, self._candidates(inputs, [photo.camera for photo in photos]), strict=True)
                candidates = (self._refined(photo, poses, options) for photo, poses in first_passes)
            results += [self._finish(photo, poses, options) for photo, poses in zip(photos, candidates, strict=True)]
        return results

    def _inputs(self, photos: Sequence[Photo], options: EstimationOptions) -> Any:
        first = photos[0].image
        size = {"height": first.height, "width": first.width} if photos[0].decode_full else options.size
        return self.processor([photo.image for photo in photos], size=size, return_tensors="pt")

    def _refined(self, photo: Photo, poses: Poses, options: EstimationOptions) -> Poses:
        if not self.crop_refinement or options.size:
            return poses
        scale = max(self.input_size(photo.camera.image_size, options)) / max(photo.camera.image_size)
        wanted = photo.crops.worth_a_crop(poses, self.processor.resolve_threshold(options.threshold))
        return refine_small_people(poses, photo.full_image, scale, self.crop_refinement, self._in_crop, wanted)

    def _near_recent_people(self, photo: Photo, options: EstimationOptions) -> Poses:
        """A search of the whole frame only adds people, so that everyone is seen in the same way in every frame."""

        @cache
        def search() -> Poses:
            return self._refined(photo, self._candidates(self._inputs([photo], options), [photo.camera])[0], options)

        known = [people for people in photo.crops.recent if len(people)]
        if photo.crops.is_search or not known:
            known.append(search()[search().scores > self.processor.resolve_threshold(options.threshold)])
        most_pixels = math.prod(self.input_size(photo.camera.image_size, options))
        poses = estimate_in_track_crops(without_repeats(known), photo, most_pixels, self._in_canvas)
        return search() if poses is None else poses

    def _finish(self, photo: Photo, poses: Poses, options: EstimationOptions) -> Poses:
        threshold, camera = self.processor.resolve_threshold(options.threshold), photo.camera
        poses = replace(
            poses[poses.scores > threshold][: self.processor.max_people], sources=(Source(photo.name, camera),)
        )
        photo.crops.recent.append(poses)
        if camera.distortion or camera.fisheye:
            poses = _on_rays(poses, _depths(poses))
        return self.with_lifted_depth(
            poses, self.lifted_share if options.lifted_share is None else options.lifted_share
        )

    def with_lifted_depth(self, poses: Poses, share: float) -> Poses:
        """One image's poses, each joint moved along its ray `share` of the way to the lifter's depth for it."""
        if not (share and len(poses) and self._can_lift() and self.depth_lifter):
            return poses
        # Inferred joints go in too: a limit on the confidence would make depths jump in a video.
        layout = LiftingOptions(skeleton=poses.skeleton, intrinsics=poses.camera)
        lifted = self.depth_lifter.lift_rows(poses.keypoints_2d, layout)
        shifts = lifted.skeleton.convert(_depths(lifted)[..., None], poses.skeleton)[..., 0] - _depths(poses)
        # A joint that the lifter lacks, such as a finger, moves with its parent.
        for parent, child in poses.skeleton.bones:
            np.copyto(shifts[:, child], shifts[:, parent], where=np.isnan(shifts[:, child]))
        return _on_rays(poses, _depths(poses) + share * shifts)

    def _can_lift(self) -> bool:
        """Whether the skeleton has the depth lifter's joints, but for the feet. By default that is the bundled one."""
        lifter = self.depth_lifter or Lifter.load(DEFAULT_LIFTER, "cpu")
        is_known = np.isin(lifter.skeleton.joint_names, self.skeleton.joint_names)
        if is_suitable := bool((is_known | lifter.skeleton.is_on_foot).all()):
            self.depth_lifter = lifter
        return is_suitable

    def _candidates(self, inputs: Any, cameras: Sequence[Camera]) -> list[Poses]:
        """Every pose that the model offers, however faint."""
        return self._decoded(self._outputs(inputs), cameras)

    @torch.inference_mode()
    def _outputs(self, inputs: Any) -> Any:
        return self.runner(**inputs.to(self.model.device))

    def _decoded(self, outputs: Any, cameras: Sequence[Camera]) -> list[Poses]:
        sizes, intrinsics = [(own.height, own.width) for own in cameras], [own.intrinsics for own in cameras]
        return self.processor.post_process_pose_estimation(outputs, sizes, 0, intrinsics)

    def _in_canvas(self, canvas: Image.Image, cameras: Sequence[Camera]) -> list[Poses]:
        size = {"height": canvas.height, "width": canvas.width}
        outputs = self._outputs(self.processor(canvas, size=size, return_tensors="pt"))
        return [self._decoded(outputs, [camera])[0] for camera in cameras]

    def _in_crop(self, crop: Image.Image, scale: float, intrinsics: np.ndarray) -> Poses:
        inputs = self.processor(crop, size={"longest_edge": round(scale * max(crop.size))}, return_tensors="pt")
        return self._candidates(inputs, [Camera.for_image(crop.size, intrinsics)])[0]


def _depths(poses: Poses) -> np.ndarray:
    return poses.keypoints_3d[..., 2] + poses.root[:, 2:]


def _on_rays(poses: Poses, depths: np.ndarray) -> Poses:
    """Each joint at its depth on the ray through its pixel."""
    points = poses.camera.back_project(poses.keypoints_2d, np.maximum(depths, NEAREST_DEPTH))
    root = poses.skeleton.origin(points)
    return replace(poses, keypoints_3d=points - root, root=root[:, 0])
