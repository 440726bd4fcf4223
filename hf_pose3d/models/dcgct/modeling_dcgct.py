"""DC-GCT: Kang et al., "Double-chain Constraints for 3D Human Pose Estimation in Images and Videos"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from ...core import SkeletonLike, get_skeleton
from ...hub.mixins import ShareableModel
from ..distributed import shared_counts
from ..joint_transfer import JointAxis, transfer_joints
from .configuration_dcgct import DCGCTConfig
from .graph import build_adjacency
from .layers import DCGCTLayer
from .processing_dcgct import DCGCTProcessor
from .refinement import DCGCTRefinement

# The authors' loss weights; other joints weigh 1.
_JOINT_WEIGHTS = {"knee": 2.5, "ankle": 2.5, "head_top": 1.5, "shoulder": 1.5, "elbow": 4.0, "wrist": 4.0}
_SYMMETRY_WEIGHT = 0.01
_JOINT_AXES = {
    r"embeddings\.position": JointAxis(),
    r"refinement\.fc1\.weight": JointAxis(axis=1, widths=(6,), is_input=True),
    r"refinement\.fc2\.": JointAxis(widths=(2,)),
}


@dataclass
class DCGCTOutput(ModelOutput):
    """
    Attributes:
        loss: The weighted mean joint error in metres (Eq. 16), when `labels` are given.
        poses: (batch, joints, 3) metres from the root, for the middle frame. The root is predicted, not set to 0.
        hidden_states: The embedding and each layer's output, (batch, joints, hidden_size), when asked for.
    """

    loss: Tensor | None = None
    poses: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class DCGCTEmbeddings(nn.Module):
    """Eqs. 5 and 15."""

    def __init__(self, config: DCGCTConfig, num_joints: int) -> None:
        super().__init__()
        self.config = config
        channels = 2 + config.camera_rays + config.use_joint_mask
        self.joint = nn.Linear(channels, config.hidden_size)
        self.position = nn.Parameter(torch.zeros(num_joints, config.hidden_size))
        if config.num_frames > 1:
            self.sequence = nn.Linear(channels * config.num_frames, config.sequence_embedding_size)
            self.fusion = nn.Linear(config.sequence_embedding_size + config.hidden_size, config.hidden_size)

    @torch.no_grad()
    def ignore_other_frames(self) -> None:
        """Make the video embedding equal the single-frame one, so that training starts where that model ended."""
        self.fusion.weight.zero_()[:, -self.config.hidden_size :].fill_diagonal_(1)
        self.fusion.bias.zero_()

    def forward(self, keypoints: Tensor, seen: Tensor) -> Tensor:
        """(batch, frames, joints, 2) keypoints, and (..., 1) flags that are 1 for a seen joint."""
        channels = [keypoints]
        if self.config.camera_rays:
            count = seen.sum((1, 2), keepdim=True).clamp(min=1)
            spread = (keypoints.square().sum((1, 2, 3), keepdim=True) / count).sqrt().clamp(min=1e-4)
            # The spread tells how strong the perspective is. It is about 0.12 for someone 4 m away.
            channels = [keypoints / spread, (spread.clamp(max=1) * 4).expand_as(seen)]
        if self.config.use_joint_mask:
            channels.append(1 - seen)
        features = torch.cat(channels, -1)

        # Coordinates rounded to bfloat16 would move joints by millimetres before the first layer.
        with torch.autocast(features.device.type, enabled=False):
            embedded = self.joint(features[:, self.config.num_frames // 2])
            if self.config.num_frames > 1:
                embedded = self.fusion(torch.cat([self.sequence(features.transpose(1, 2).flatten(2)), embedded], -1))
        return embedded + self.position


class DCGCTModel(ShareableModel, PreTrainedModel):
    """Lifts normalised 2D keypoints to a root-relative 3D pose."""

    config: DCGCTConfig
    base_model_prefix = "dcgct"
    main_input_name = "keypoints"
    supports_gradient_checkpointing = True
    adjacency: Tensor

    def __init__(self, config: DCGCTConfig) -> None:
        super().__init__(config)
        self.skeleton = get_skeleton(config.skeleton)
        self.joint_weights = config.joint_weights or [
            _JOINT_WEIGHTS.get(part, 1.0) for part in self.skeleton.part_names
        ]
        self.register_buffer("adjacency", torch.tensor(build_adjacency(self.skeleton)))
        self.embeddings = DCGCTEmbeddings(config, len(self.skeleton))
        drop_path_rates = np.linspace(config.drop_path[0], config.drop_path[-1], config.num_hidden_layers).tolist()
        self.layers = nn.ModuleList(DCGCTLayer(config, rate) for rate in drop_path_rates)
        self.norm = nn.LayerNorm(config.hidden_size, eps=1e-6)
        self.head = nn.Linear(config.hidden_size, 3)
        self.refinement = DCGCTRefinement(self.skeleton) if config.use_refinement else None
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear | nn.LayerNorm | nn.BatchNorm1d):
            module.reset_parameters()
        elif isinstance(module, DCGCTEmbeddings):
            init.zeros_(module.position)
        elif isinstance(module, DCGCTModel):
            init.copy_(module.adjacency, torch.tensor(build_adjacency(self.skeleton)))

    def default_processor(self) -> DCGCTProcessor:
        normalization: Literal["rays", "screen"] = "rays" if self.config.camera_rays else "screen"
        return DCGCTProcessor(self.skeleton, normalization, self.config.use_joint_mask, self.config.use_refinement)

    def with_skeleton(self, skeleton: SkeletonLike) -> "DCGCTModel":
        """This model on another skeleton. Joints that it knows keep their weights, by name."""
        return transfer_joints(self, skeleton, _JOINT_AXES, joint_weights=None)

    @can_return_tuple
    def forward(
        self,
        keypoints: Tensor,
        joint_mask: Tensor | None = None,
        labels: Tensor | None = None,
        rays: Tensor | None = None,
        root_depths: Tensor | None = None,
        flip_average: bool = False,
        output_hidden_states: bool = False,
    ) -> DCGCTOutput:
        """
        Args:
            keypoints: (batch, joints, 2) or (batch, num_frames, joints, 2), normalised by `DCGCTProcessor`.
                A video model takes a single frame as a person who stands still.
            joint_mask: As `keypoints` without the last axis; true for a seen joint. NaN also marks a missing one.
            labels: (batch, joints, 3) metres from the root; NaN for an unlabelled joint.
            rays: For refinement, (batch, joints, 2): the middle frame's keypoints at a depth of 1.
            root_depths: For refinement, (batch,) metres; estimated from the pose if not given.
            flip_average: Average with the prediction for the mirror image, as the paper's evaluation does.
        """
        keypoints, seen = self._as_windows(keypoints, joint_mask)
        if flip_average:
            keypoints = torch.cat([keypoints, self._mirror(keypoints)])
            seen = torch.cat([seen, seen[..., self.skeleton.mirror_order, :]])

        features = self.embeddings(keypoints, seen)
        hidden_states = [features]
        for layer in self.layers:
            features = layer(features, self.adjacency)
            if output_hidden_states:
                hidden_states.append(features)
        with torch.autocast(features.device.type, enabled=False):
            poses = self.head(self.norm(features))

        if flip_average:
            plain, mirrored = poses.unflatten(0, (2, -1))
            poses = (plain + self._mirror(mirrored)) / 2
        loss = None if labels is None else self._loss(poses, labels, self.joint_weights)
        if self.refinement is not None:
            if rays is None:
                raise ValueError("A model with use_refinement also needs `rays`, which its processor gives.")
            poses = self.refinement(poses, rays, root_depths)
            if loss is not None and labels is not None:
                loss = loss + self._loss(poses, labels, [1.0]) + _SYMMETRY_WEIGHT * self.refinement.asymmetry(poses)
        return DCGCTOutput(
            loss=loss,
            poses=poses,
            hidden_states=tuple(state[: len(poses)] for state in hidden_states) if output_hidden_states else None,
        )

    def _as_windows(self, keypoints: Tensor, joint_mask: Tensor | None) -> tuple[Tensor, Tensor]:
        frames, joints = self.config.num_frames, len(self.skeleton)
        if keypoints.shape[1:] not in ((joints, 2), (1, joints, 2), (frames, joints, 2)):
            raise ValueError(
                f"keypoints must have shape (batch, {joints}, 2) or (batch, {frames}, {joints}, 2), "
                f"got {tuple(keypoints.shape)}."
            )
        seen = keypoints.isfinite().all(-1, keepdim=True)
        if joint_mask is not None:
            seen = seen & joint_mask.bool()[..., None]
        keypoints = torch.where(seen, keypoints, 0)
        if keypoints.ndim == 3:
            keypoints, seen = keypoints[:, None], seen[:, None]
        return keypoints.to(self.dtype).expand(-1, frames, -1, -1), seen.to(self.dtype).expand(-1, frames, -1, -1)

    def _mirror(self, points: Tensor) -> Tensor:
        swapped = points[..., self.skeleton.mirror_order, :]
        return torch.cat([-swapped[..., :1], swapped[..., 1:]], -1)

    def _loss(self, poses: Tensor, labels: Tensor, weights: Sequence[float]) -> Tensor:
        if labels.shape != poses.shape:
            raise ValueError(f"labels must have shape {tuple(poses.shape)}, got {tuple(labels.shape)}.")
        labelled = labels.isfinite().all(-1)
        errors = (poses.float() - labels.nan_to_num()).norm(dim=-1) * labelled
        return (errors * errors.new_tensor(weights)).sum() / shared_counts(labelled.sum(), self.training)
