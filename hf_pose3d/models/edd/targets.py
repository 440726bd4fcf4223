"""A batch's labels as one table of people, and the measures that matching and the loss share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...core import Skeleton, get_skeleton
from .configuration_edd import EDDConfig

Labels = Sequence[Mapping[str, Tensor]]

# COCO's, with the hips' value for the trunk and CrowdPose's for the neck, the head and anything else.
_SIGMAS = {"nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072, "wrist": 0.062}
_SIGMAS |= {"hip": 0.107, "knee": 0.087, "ankle": 0.089, "pelvis": 0.107, "spine": 0.107}
_OTHER_SIGMA = 0.079


def oks_sigmas(skeleton: Skeleton) -> list[float]:
    return [_SIGMAS.get(part, _OTHER_SIGMA) for part in skeleton.part_names]


@dataclass
class EDDTargets:
    """P people, in the order of their images. Where a weight is 0, the value is a placeholder."""

    counts: list[int]
    image: Tensor  # (P,)
    image_sizes: Tensor  # (P, 2)
    keypoints: Tensor  # (P, J, 2)
    keypoint_weights: Tensor  # (P, J)
    visible: Tensor  # (P, J)
    defined: Tensor  # (P, J) the person's dataset has this joint
    areas: Tensor  # (P,) square pixels
    depths: Tensor  # (P, J)
    depth_weights: Tensor  # (P, J)
    offsets: Tensor  # (P, J, 2) NaN where not known
    root_depths: Tensor  # (P,)
    root_weights: Tensor  # (P,)
    variances: Tensor  # (J,)
    l1_scales: Tensor  # (P, 2)
    ignore_boxes: list[Tensor]

    @classmethod
    def from_labels(cls, labels: Labels, image_sizes: Tensor, config: EDDConfig) -> EDDTargets:
        device, skeleton = image_sizes.device, get_skeleton(config.skeleton)
        keypoints, visibility, areas, depths, offsets, root_depths = (
            torch.cat([label[name] for label in labels]).to(device, torch.float32)
            for name in ("keypoints", "visibility", "areas", "depths", "offsets", "root_depths")
        )
        if len(labels) != len(image_sizes) or keypoints.shape[1] != len(skeleton):
            raise ValueError(f"labels need one entry per image, with the model's {len(skeleton)} joints.")
        counts = [len(label["areas"]) for label in labels]
        image = torch.arange(len(labels)).repeat_interleave(torch.tensor(counts)).to(device)
        sizes = image_sizes[image]
        areas = (areas * sizes.prod(-1)).clamp(min=1)
        visible = visibility > 0
        # A sigmoid cannot reach a joint outside the frame.
        reachable = keypoints.isfinite() if config.relative_coordinates else (keypoints >= 0) & (keypoints <= 1)
        weights = torch.where(visible, 1.0, config.unseen_joint_weight)
        sigmas = config.oks_sigmas or oks_sigmas(skeleton)
        return cls(
            counts=counts,
            image=image,
            image_sizes=sizes,
            keypoints=keypoints.nan_to_num(),
            keypoint_weights=weights * reachable.all(-1),
            visible=visible,
            defined=visibility.isfinite(),
            areas=areas,
            depths=depths.nan_to_num(),
            depth_weights=weights * depths.isfinite(),
            offsets=offsets,
            root_depths=root_depths.nan_to_num(1),
            root_weights=root_depths.isfinite(),
            variances=(2 * areas.new_tensor(sigmas)).square(),
            l1_scales=sizes / areas.sqrt()[:, None] if config.relative_coordinates else torch.ones_like(sizes),
            ignore_boxes=[label["ignore_boxes"].to(device) for label in labels],
        )

    def l1_errors(self, keypoints: Tensor, people: Tensor | slice) -> Tensor:
        """(..., J) weighted absolute errors, averaged over x and y, of (..., J, 2) poses against these people."""
        errors = (keypoints - self.keypoints[people]).abs() * self.l1_scales[people, None]
        return errors.mean(-1) * self.keypoint_weights[people]

    def joint_similarities(self, keypoints: Tensor, people: Tensor | slice) -> Tensor:
        """(..., J) COCO's keypoint similarity; 0 for a joint that is not in view."""
        distances = ((keypoints - self.keypoints[people]) * self.image_sizes[people, None]).square().sum(-1)
        return (-distances / (2 * self.areas[people, None] * self.variances)).exp() * self.visible[people]

    def oks(self, keypoints: Tensor, people: Tensor | slice) -> Tensor:
        return self.joint_similarities(keypoints, people).sum(-1) / self.visible[people].sum(-1).clamp(min=1)

    def ignored(self, points: Tensor) -> Tensor:
        """(B, N) whether (B, N, 2) points lie in a crowd or an unlabelled person."""
        return torch.stack(
            [
                ((places[:, None] >= boxes[:, :2]) & (places[:, None] <= boxes[:, 2:])).all(-1).any(-1)
                for places, boxes in zip(points, self.ignore_boxes, strict=True)
            ]
        )

    def by_image(self) -> list[slice]:
        return [slice(sum(self.counts[:index]), sum(self.counts[: index + 1])) for index in range(len(self.counts))]
