"""A batch's labels as one padded table, and the measures that matching and the loss share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ...core import Skeleton, get_skeleton
from ..kernels import constant
from .configuration_edd import EDDConfig

Labels = Sequence[Mapping[str, Tensor]]

# COCO's, with the hips' value for the trunk and CrowdPose's for the neck, the head and anything else.
_SIGMAS = {"nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072, "wrist": 0.062}
_SIGMAS |= {"hip": 0.107, "knee": 0.087, "ankle": 0.089, "pelvis": 0.107, "spine": 0.107}
_OTHER_SIGMA = 0.079
_PERSON_FIELDS = ("keypoints", "visibility", "areas", "depths", "offsets", "root_depths")


def oks_sigmas(skeleton: Skeleton) -> list[float]:
    return [_SIGMAS.get(part, _OTHER_SIGMA) for part in skeleton.part_names]


@dataclass
class EDDTargets:
    """B images of P people each, padded at the end. Where a weight is 0, the value is a placeholder.

    The measures take (..., B, P, J, 2) poses, one for each person; a P of 1 compares one pose with them all.
    """

    counts: list[int]
    valid: Tensor  # (B, P) false on padding
    image_sizes: Tensor  # (B, 1, 1, 2)
    keypoints: Tensor  # (B, P, J, 2)
    keypoint_weights: Tensor  # (B, P, J)
    visible: Tensor  # (B, P, J)
    defined: Tensor  # (B, P, J) the labels say whether the joint is in view
    areas: Tensor  # (B, P) square pixels
    depths: Tensor  # (B, P, J) NaN where not known
    depth_weights: Tensor  # (B, P) lower where the depth is model-labelled
    offsets: Tensor  # (B, P, J, 2) NaN where not known
    root_depths: Tensor  # (B, P) NaN where not known
    variances: Tensor  # (J,)
    l1_scales: Tensor  # (B, P, 1, 2)
    unseen_joint_weight: float
    ignore_boxes: Tensor  # (B, M, 4) NaN on padding

    @classmethod
    def from_labels(cls, labels: Labels, image_sizes: Tensor, config: EDDConfig) -> EDDTargets:
        device, skeleton = image_sizes.device, get_skeleton(config.skeleton)
        if len(labels) != len(image_sizes) or labels[0]["keypoints"].shape[1] != len(skeleton):
            raise ValueError(f"labels need one entry per image, with the model's {len(skeleton)} joints.")
        keypoints, visibility, areas, depths, offsets, root_depths = (
            _padded([label[name] for label in labels], device) for name in _PERSON_FIELDS
        )
        depth_weights = [label.get("depth_weights", torch.ones_like(label["areas"])) for label in labels]
        valid, sizes = areas.isfinite(), image_sizes[:, None, None]
        areas = (areas.nan_to_num() * image_sizes.prod(-1, keepdim=True)).clamp(min=1)
        visible = visibility > 0
        # A sigmoid cannot reach a joint outside the frame.
        reachable = keypoints.isfinite() if config.relative_coordinates else (keypoints >= 0) & (keypoints <= 1)
        return cls(
            counts=[len(label["areas"]) for label in labels],
            valid=valid,
            image_sizes=sizes,
            keypoints=keypoints.nan_to_num(),
            keypoint_weights=torch.where(visible, 1.0, config.unseen_joint_weight) * reachable.all(-1),
            visible=visible,
            defined=visibility.isfinite(),
            areas=areas,
            depths=depths,
            depth_weights=_padded(depth_weights, device).nan_to_num(),
            offsets=offsets,
            root_depths=root_depths,
            variances=(2 * constant(config.oks_sigmas or oks_sigmas(skeleton), device)).square(),
            l1_scales=sizes / areas.sqrt()[..., None, None] if config.relative_coordinates else torch.ones_like(sizes),
            unseen_joint_weight=config.unseen_joint_weight,
            ignore_boxes=_padded([label["ignore_boxes"] for label in labels], device),
        )

    @property
    def joint_depth_weights(self) -> Tensor:
        return torch.where(self.visible, 1.0, self.unseen_joint_weight) * self.depth_weights[..., None]

    def l1_errors(self, keypoints: Tensor) -> Tensor:
        """(..., B, P, J) weighted absolute errors, averaged over x and y."""
        return ((keypoints - self.keypoints).abs() * self.l1_scales).mean(-1) * self.keypoint_weights

    def joint_similarities(self, keypoints: Tensor) -> Tensor:
        """(..., B, P, J) COCO's keypoint similarity; 0 for a joint that is not in view."""
        distances = ((keypoints - self.keypoints) * self.image_sizes).square().sum(-1)
        return (-distances / (2 * self.areas[..., None] * self.variances)).exp() * self.visible

    def oks(self, keypoints: Tensor) -> Tensor:
        return self.joint_similarities(keypoints).sum(-1) / self.visible.sum(-1).clamp(min=1)

    def ignored(self, points: Tensor) -> Tensor:
        """(B, N) whether (B, N, 2) points lie in a crowd or an unlabelled person."""
        return _inside(points, self.ignore_boxes).any(1)

    def on_people(self, points: Tensor) -> Tensor:
        """(B, P, N) whether (B, N, 2) points lie near each person's joints."""
        margins = 0.2 * self.areas.sqrt()[..., None] / self.image_sizes[:, 0]
        is_unknown = (self.keypoint_weights == 0)[..., None]
        low = self.keypoints.masked_fill(is_unknown, torch.inf).amin(2)
        high = self.keypoints.masked_fill(is_unknown, -torch.inf).amax(2)
        return _inside(points, torch.cat([low - margins, high + margins], -1))


def _inside(points: Tensor, boxes: Tensor) -> Tensor:
    x, y = points[:, None].unbind(-1)
    left, top, right, bottom = boxes[..., None].unbind(-2)
    return (x >= left) & (x <= right) & (y >= top) & (y <= bottom)


def _padded(tables: Sequence[Tensor], device: torch.device) -> Tensor:
    """Stacked, with NaN for the missing rows. There is at least one row, so that no reduction is over nothing."""
    length = max(1, *map(len, tables))
    filled = [
        F.pad(table.float(), (*[0, 0] * (table.ndim - 1), 0, length - len(table)), value=torch.nan) for table in tables
    ]
    return torch.stack(filled).to(device)
