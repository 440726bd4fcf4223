"""Photos to 3D in three steps, as in Fig. 9 of DC-GCT's paper: boxes, a 2D pose model, the lifter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import ArrayLike
from PIL import Image

from ..checkpoints import load_config
from ..core import Poses, Skeleton, Source, get_skeleton
from ..core.foreign_skeletons import skeleton_from_names
from .edd import EDDEstimator
from .estimator import Estimator
from .inputs import Photo
from .lifter import Lifter
from .loading import DEFAULT_LIFTER, DEFAULT_PHOTO_MODEL
from .options import EstimationOptions, LiftingOptions

_BOX_MARGIN = 0.08  # from EDD's joints to the outline of the body, as a share of their extent


class TopDownPose3D(Estimator):
    """It takes the inputs and the options of the `pose-estimation-3d` pipeline, and `boxes`.

    Args:
        keypoint_model: A transformers 2D pose model, such as `usyd-community/vitpose-base-simple`.
        detector: A transformers object detector with a `person` class, or an EDD checkpoint.
        lifter: A DC-GCT checkpoint.
    """

    def __init__(
        self, keypoint_model: str, detector: str = DEFAULT_PHOTO_MODEL, lifter: str = DEFAULT_LIFTER, device: Any = None
    ) -> None:
        self.lifter = Lifter.from_pretrained(lifter, device)
        device = self.lifter.model.device
        self.model = transformers.AutoModelForPoseEstimation.from_pretrained(keypoint_model).to(device)
        self.processor = transformers.AutoImageProcessor.from_pretrained(keypoint_model)
        self.keypoint_skeleton = _skeleton_of(self.model.config)
        if load_config(detector).model_type == "edd":
            self.detector = EDDEstimator.from_pretrained(detector, device)
        else:
            self.detector = transformers.pipeline("object-detection", detector, device=device, trust_remote_code=False)
            if "person" not in map(str.lower, self.detector.model.config.id2label.values()):
                raise ValueError(f"The detector {detector} has no class named person.")

    def __call__(self, images: Any, boxes: ArrayLike | None = None, **options: Any) -> Any:
        return super().__call__(images, boxes=boxes, **options)

    @property
    def skeleton(self) -> Skeleton:
        return self.lifter.skeleton

    def check_options(self, options: EstimationOptions) -> None:
        if options.size or options.track_crops or options.lifted_share is not None:
            raise ValueError("size, track_crops and lifted_share are for EDD, and do not go with a keypoint model.")

    def estimate(self, prepared: Sequence[Photo], options: EstimationOptions) -> list[Poses]:
        return [self._estimate_photo(photo, options) for photo in prepared]

    def _estimate_photo(self, photo: Photo, options: EstimationOptions) -> Poses:
        """One row per box."""
        if options.boxes is None:
            boxes, scores = self._find_people(photo.image, options.threshold)
        else:
            boxes = np.asarray(options.boxes)
            scores = np.ones(len(boxes))
        layout = LiftingOptions(skeleton=self.keypoint_skeleton, intrinsics=photo.camera)
        poses = self.lifter.lift_rows(self._find_joints(photo.image, boxes), layout)
        source = Source(photo.name, photo.camera)
        return replace(poses, scores=scores * (poses.scores > 0), frame=np.zeros(len(poses)), sources=(source,))

    def _find_people(self, picture: Image.Image, threshold: float | None) -> tuple[np.ndarray, np.ndarray]:
        found = self.detector(picture, **({} if threshold is None else {"threshold": threshold}))
        if isinstance(found, Poses):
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
            return np.zeros((0, len(self.keypoint_skeleton), 3))
        inputs = self.processor(picture, boxes=[boxes.tolist()], return_tensors="pt").to(
            self.model.device, self.model.dtype
        )
        if getattr(self.model.config.backbone_config, "num_experts", 1) > 1:
            # The first expert is COCO's.
            inputs["dataset_index"] = torch.zeros(len(boxes), dtype=torch.long, device=self.model.device)
        # No threshold here: it would drop joints from the arrays instead of marking them.
        [people] = self.processor.post_process_pose_estimation(self.model(**inputs), boxes=[boxes.tolist()])
        pixels, scores = (torch.stack([person[key] for person in people]).numpy() for key in ("keypoints", "scores"))
        return np.dstack([pixels, scores])


def _skeleton_of(config: Any) -> Skeleton:
    names = [config.id2label[index] for index in range(config.num_labels)]
    if not names[0].startswith("LABEL_"):
        return skeleton_from_names(names)
    if len(names) != 17:
        raise ValueError(f"The keypoint model's {len(names)} joints have no names. Put them in its config's id2label.")
    return get_skeleton("coco17")
