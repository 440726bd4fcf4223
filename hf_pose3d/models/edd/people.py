"""One image's labels in pixels: the form in which they are augmented, between COCO's and the model's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ...core import Camera, Skeleton
from ...core.camera import NEAREST_DEPTH, pixels_to_rays

DepthAxis = Literal["optical", "line_of_sight"]
AREA_PER_BOX = 0.53  # the share of its box that a person's mask typically fills


@dataclass(frozen=True)
class People:
    """NaN marks what is not known."""

    keypoints: np.ndarray  # (N, J, 2)
    visibility: np.ndarray  # (N, J) 1 labelled, 0 not; NaN for a joint that the dataset does not have
    areas: np.ndarray  # (N,)
    boxes: np.ndarray  # (N, 4) left, top, right, bottom
    depths: np.ndarray  # (N, J) metres behind the pelvis
    offsets: np.ndarray  # (N, J, 2) x and y in metres from the pelvis
    metres_per_pixel: np.ndarray  # (N,) at the pelvis: its depth over the focal length, which survives cropping
    ignore_boxes: np.ndarray  # (M, 4)

    @classmethod
    def from_annotations(
        cls,
        annotations: Sequence[Mapping[str, Any]],
        camera: Camera,
        source: Skeleton,
        target: Skeleton,
        axis: DepthAxis,
    ) -> People:
        """From COCO annotations in `source`'s joints, with optional `keypoints_3d` in metres."""
        labelled, ignore_boxes = [], []
        for person in annotations:
            flagged = _joint_array(person, "keypoints", source)
            if not person.get("iscrowd") and (flagged[:, 2] > 0).any():
                labelled.append((person, flagged))
            elif person.get("bbox") is not None:
                ignore_boxes.append(_corners(person["bbox"]))

        shape = (len(labelled), len(source), 3)
        flagged = np.reshape([flagged for _, flagged in labelled], shape)
        own_pixels = np.where(flagged[..., 2:] > 0, flagged[..., :2], np.nan)
        boxes = np.reshape(
            [
                _corners(person["bbox"]) if person.get("bbox") is not None else [*np.nanmin(xy, 0), *np.nanmax(xy, 0)]
                for (person, _), xy in zip(labelled, own_pixels, strict=True)
            ],
            (-1, 4),
        )
        areas = np.array([person.get("area") or np.nan for person, _ in labelled], float)
        own_points = np.reshape([_joint_array(person, "keypoints_3d", source) for person, _ in labelled], shape)

        pixels, points = source.convert(own_pixels, target), source.convert(own_points, target)
        visible = np.isfinite(pixels).all(-1)
        root = source.origin(own_points)
        depths, metres_per_pixel = measure_depths(points, root, camera, axis)
        # A joint without a 2D label still has a place, if its 3D is known and is not merely relative to the root.
        projected = camera.project(np.where(np.minimum(points, root)[..., 2:] > NEAREST_DEPTH, points, np.nan))
        return cls(
            keypoints=np.where(visible[..., None], pixels, projected),
            visibility=np.where(np.isin(target.joint_names, source.joint_names), visible, np.nan),
            areas=np.where(areas > 0, areas, AREA_PER_BOX * (boxes[:, 2:] - boxes[:, :2]).prod(-1)),
            boxes=boxes,
            depths=depths,
            offsets=(points - root)[..., :2],
            metres_per_pixel=metres_per_pixel,
            ignore_boxes=np.reshape(ignore_boxes, (-1, 4)),
        )

    def transformed(self, affine: np.ndarray, skeleton: Skeleton) -> People:
        """After a (2, 3) map of pixels. A reflection swaps left and right."""
        linear, shift = affine[:, :2], affine[:, 2]
        determinant = np.linalg.det(linear)
        order = skeleton.mirror_order if determinant < 0 else slice(None)

        def moved(boxes: np.ndarray) -> np.ndarray:
            corners = boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ linear.T + shift
            return np.concatenate([corners.min(1), corners.max(1)], -1)

        return People(
            keypoints=self.keypoints[:, order] @ linear.T + shift,
            visibility=self.visibility[:, order],
            areas=self.areas * abs(determinant),
            boxes=moved(self.boxes),
            depths=self.depths[:, order],
            offsets=self.offsets[:, order] @ linear.T / np.sqrt(abs(determinant)),
            metres_per_pixel=self.metres_per_pixel / np.sqrt(abs(determinant)),
            ignore_boxes=moved(self.ignore_boxes),
        )

    def framed(self, size: tuple[int, int], min_joints: int = 1, min_area: float = 0) -> People:
        """Joints outside a (width, height) frame stop being visible. People with too little left are ignored."""
        visibility = self.visibility * ((self.keypoints >= 0) & (self.keypoints <= size)).all(-1)
        kept = ((visibility > 0).sum(-1) >= min_joints) & (self.areas >= min_area)
        rows = {
            name: values[kept]
            for name, values in vars(replace(self, visibility=visibility)).items()
            if name != "ignore_boxes"
        }
        return People(**rows, ignore_boxes=np.concatenate([self.ignore_boxes, self.boxes[~kept]]))

    def to_labels(self, size: tuple[int, int]) -> dict[str, np.ndarray]:
        """In the units of `EDDStage`, which do not change when a (width, height) image is resized."""
        people, area = self.framed(size), size[0] * size[1]
        labels = {
            "keypoints": people.keypoints / size,
            "visibility": people.visibility,
            "areas": people.areas / area,
            "depths": people.depths,
            "offsets": people.offsets,
            "root_depths": people.metres_per_pixel * np.sqrt(area),
            "ignore_boxes": people.ignore_boxes / np.tile(size, 2),
        }
        return {name: values.astype(np.float32) for name, values in labels.items()}


def measure_depths(
    points: np.ndarray, root: np.ndarray, camera: Camera, axis: DepthAxis
) -> tuple[np.ndarray, np.ndarray]:
    """`People.depths` and `People.metres_per_pixel` of (N, J, 3) points with their (N, 1, 3) root."""
    root_depths = np.where(root[:, 0, 2] > NEAREST_DEPTH, root[:, 0, 2], np.nan)
    direction = _depth_direction(torch.tensor(root), axis).numpy()
    return ((points - root) * direction).sum(-1), root_depths / np.sqrt(camera.fx * camera.fy)


def to_camera_frame(
    pixels: Tensor, depths: Tensor, root_depths: Tensor, intrinsics: Tensor, skeleton: Skeleton, axis: DepthAxis
) -> Tensor:
    """Eq. 1: (..., J, 3) points from (..., J, 2) pixels, the joints' depths along `axis`, and the pelvis's z."""
    rays = pixels_to_rays(pixels, intrinsics)
    root = skeleton.origin(rays) * root_depths[..., None, None]
    direction = _depth_direction(root, axis)
    z = ((root * direction).sum(-1) + depths) / (rays * direction).sum(-1).clamp(min=0.1)
    return rays * z.clamp(min=NEAREST_DEPTH)[..., None]


def _depth_direction(root: Tensor, axis: DepthAxis) -> Tensor:
    optical = root.new_tensor([0, 0, 1.0])
    if axis == "optical":
        return optical
    length = root.norm(dim=-1, keepdim=True)
    return torch.where(length > NEAREST_DEPTH, root / length, optical)


def _joint_array(person: Mapping[str, Any], key: str, skeleton: Skeleton) -> np.ndarray:
    if person.get(key) is None or not len(person[key]):
        return np.full((len(skeleton), 3), np.nan)
    values = np.asarray(person[key], float)
    if values.size != 3 * len(skeleton):
        raise ValueError(
            f"An annotation's {key} has {values.size} values, but {skeleton.name} needs 3 x {len(skeleton)}."
        )
    return values.reshape(-1, 3)


def _corners(box: Sequence[float]) -> list[float]:
    left, top, width, height = box
    return [left, top, left + width, top + height]
