"""Photos to 3D in three steps, as in Fig. 9 of DC-GCT's paper: boxes, a 2D pose model, the lifter."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import ArrayLike
from PIL import Image

from ..checkpoints import load_config
from ..core import Poses, Skeleton, Source, get_skeleton
from ..core.foreign_skeletons import skeleton_from_names
from ..core.images import to_rgb
from ..formats.images import read_image
from .base import load_pipeline

_SEEN = 0.2  # a heatmap has a peak even for a joint that is not in view; one below this is taken as missing
_BOX_MARGIN = 0.08  # from EDD's joints to the outline of the body, as a share of their extent


class TopDownPose3D:
    """
    Args:
        keypoint_model: A transformers 2D pose model, such as `usyd-community/vitpose-base-simple`.
        detector: A transformers object detector with a `person` class, or an EDD checkpoint.
        lifter: A DC-GCT checkpoint.
    """

    def __init__(
        self, keypoint_model: str, detector: str = "edd-small", lifter: str = "dcgct-body", device: Any = None
    ) -> None:
        self.lift = load_pipeline("pose-lifting", lifter, device)
        self.model = transformers.AutoModelForPoseEstimation.from_pretrained(keypoint_model).to(self.lift.device)
        self.processor = transformers.AutoImageProcessor.from_pretrained(keypoint_model)
        self.skeleton = _skeleton_of(self.model.config)
        self.is_edd = load_config(detector).model_type == "edd"
        self.detect = load_pipeline("pose-estimation-3d" if self.is_edd else "object-detection", detector, device)
        if not self.is_edd and "person" not in map(str.lower, self.detect.model.config.id2label.values()):
            raise ValueError(f"The detector {detector} has no class named person.")

    def __call__(
        self, image: Any, boxes: ArrayLike | None = None, threshold: float | None = None, intrinsics: Any = None
    ) -> Poses:
        """One row per box. `boxes` are (x, y, width, height) in pixels, and take the detector's place."""
        name = fspath(image) if isinstance(image, str | PathLike) else ""
        picture = read_image(name) if name else to_rgb(image)
        if boxes is None:
            regions, scores = self._find_people(picture, threshold)
        else:
            regions = check_boxes(boxes)
            scores = np.ones(len(regions))
        keypoints = self._find_joints(picture, regions)
        poses = self.lift(keypoints, skeleton=self.skeleton, image_size=picture.size, intrinsics=intrinsics)
        return replace(
            poses, scores=scores * (poses.scores > 0), frame=np.zeros(len(poses)), sources=(Source(name, poses.camera),)
        )

    def deferred(self, images: Sequence[Any], **options: Any) -> Iterator[Callable[[], list[Poses]]]:
        """A function for each image, as the pipeline has."""
        return (partial(lambda image: [self(image, **options)], image) for image in images)

    def _find_people(self, picture: Image.Image, threshold: float | None) -> tuple[np.ndarray, np.ndarray]:
        found = self.detect(picture, **({} if threshold is None else {"threshold": threshold}))
        if self.is_edd:
            low, high = found.keypoints_2d.min(1), found.keypoints_2d.max(1)
            margin = _BOX_MARGIN * (high - low).max(1, keepdims=True)
            corners, scores = np.concatenate([low - margin, high + margin], 1), found.scores
        else:
            people = sorted(
                (item for item in found if item["label"].lower() == "person"), key=lambda item: -item["score"]
            )
            corners = np.reshape(
                [[item["box"][key] for key in ("xmin", "ymin", "xmax", "ymax")] for item in people], (-1, 4)
            )
            scores = np.array([item["score"] for item in people])
        corners = corners.clip(0, picture.size * 2)
        sizes = corners[:, 2:] - corners[:, :2]
        has_area = (sizes > 0).all(1)
        return np.concatenate([corners[:, :2], sizes], 1)[has_area], scores[has_area]

    @torch.inference_mode()
    def _find_joints(self, picture: Image.Image, boxes: np.ndarray) -> np.ndarray:
        if not len(boxes):
            return np.zeros((0, len(self.skeleton), 3))
        inputs = self.processor(picture, boxes=[boxes.tolist()], return_tensors="pt").to(
            self.model.device, self.model.dtype
        )
        if getattr(self.model.config.backbone_config, "num_experts", 1) > 1:
            inputs["dataset_index"] = torch.zeros(
                len(boxes), dtype=torch.long, device=self.model.device
            )  # COCO's expert
        # No threshold here: it would drop joints from the arrays instead of marking them.
        [people] = self.processor.post_process_pose_estimation(self.model(**inputs), boxes=[boxes.tolist()])
        pixels, scores = (torch.stack([person[key] for person in people]).numpy() for key in ("keypoints", "scores"))
        return np.dstack([pixels, np.where(scores < _SEEN, 0, scores)])


def check_boxes(boxes: ArrayLike) -> np.ndarray:
    regions = np.atleast_2d(np.asarray(boxes, float)) if np.size(boxes) else np.zeros((0, 4))
    if regions.shape[1:] != (4,) or not (np.isfinite(regions).all() and (regions[:, 2:] > 0).all()):
        raise ValueError("A box is x, y, width, height, in pixels, with a positive width and height.")
    return regions


def _skeleton_of(config: Any) -> Skeleton:
    names = [config.id2label[index] for index in range(config.num_labels)]
    if not names[0].startswith("LABEL_"):
        return skeleton_from_names(names)
    if len(names) != 17:
        raise ValueError(f"The keypoint model's {len(names)} joints have no names. Put them in its config's id2label.")
    return get_skeleton("coco17")
