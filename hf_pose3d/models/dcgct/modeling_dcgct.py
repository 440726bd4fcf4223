"""DC-GCT: Kang et al., "Double-chain Constraints for 3D Human Pose Estimation in Images and Videos"."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from ...core import SkeletonLike, get_skeleton
from ..distributed import shared_counts
from ..joint_transfer import JointAxis, joint_labels, transfer_joints
from ..kernels import PreciseLinear, constant, full_precision, runs_eagerly_on_cpu
from ..mixins import ModelCheckpointMixin
from .configuration_dcgct import DCGCTConfig
from .embeddings import DCGCTEmbeddings
from .graph import build_adjacency
from .layers import DCGCTLayer
from .processing_dcgct import DCGCTProcessor
from .refinement import DCGCTRefinement

# The authors' loss weights; other joints weigh 1.
_JOINT_WEIGHTS = {"knee": 2.5, "ankle": 2.5, "head_top": 1.5, "shoulder": 1.5, "elbow": 4.0, "wrist": 4.0}
_SYMMETRY_WEIGHT = 0.01
_FEATURES_PER_CHUNK = 300_000  # keeps a chunk's activations in a CPU's cache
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
        attentions: The (batch, heads, joints, joints) weights of each global constraint, two a layer, when asked for.
    """

    loss: Tensor | None = None
    poses: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class DCGCTModel(ModelCheckpointMixin, PreTrainedModel):
    """Lifts normalised 2D keypoints to a root-relative 3D pose."""

    config: DCGCTConfig
    base_model_prefix = "dcgct"
    main_input_name = "keypoints"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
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
        self.head = PreciseLinear(config.hidden_size, 3)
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
        config, faces_middle = self.config, self.config.frame_rate is not None
        return DCGCTProcessor(self.skeleton, normalization, config.use_joint_mask, config.use_refinement, faces_middle)

    def with_skeleton(self, skeleton: SkeletonLike) -> DCGCTModel:
        """This model on another skeleton. Joints that it knows keep their weights, by name."""
        return transfer_joints(self, skeleton, _JOINT_AXES, joint_weights=None, **joint_labels(skeleton))

    @can_return_tuple
    def forward(
        self,
        keypoints: Tensor,
        joint_mask: Tensor | None = None,
        labels: Tensor | None = None,
        rays: Tensor | None = None,
        root_depths: Tensor | None = None,
        flip_average: bool = False,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        lift: Callable[[Tensor, Tensor], Tensor] | None = None,
    ) -> DCGCTOutput:
        """
        Args:
            keypoints: (batch, joints, 2) or (batch, num_frames, joints, 2), normalised by `DCGCTProcessor`.
                A video model takes a single frame as a person who stands still or, with a `frame_rate`, as all
                that was seen.
            joint_mask: As `keypoints` without the last axis; true for a seen joint. NaN also marks a missing one.
            labels: (batch, joints, 3) metres from the root; NaN for an unlabelled joint.
            rays: For refinement, (batch, joints, 2): the middle frame's keypoints at a depth of 1.
            root_depths: For refinement, (batch,) metres; estimated from the pose if not given.
            flip_average: Average with the prediction for the mirror image, as the paper's evaluation does.
            lift: Runs in place of `self.lift`, as ONNX Runtime does.
        """
        keypoints, seen = self.as_windows(keypoints, joint_mask)
        if flip_average:
            keypoints, seen = self.add_mirror_images(keypoints, seen)

        hidden_states = _record(output_hidden_states, self.config.output_hidden_states)
        attentions = _record(output_attentions, self.config.output_attentions)
        if hidden_states is not None or attentions is not None:
            poses = self.lift(keypoints, seen, hidden_states, attentions)
        elif lift or self.training or not runs_eagerly_on_cpu(keypoints):
            poses = (lift or self.lift)(keypoints, seen)
        else:
            size = max(1, _FEATURES_PER_CHUNK // (len(self.skeleton) * self.config.hidden_size))
            poses = torch.cat(list(map(self.lift, keypoints.split(size), seen.split(size), strict=True)))

        if flip_average:
            poses = self.average_mirror_images(poses)
        loss = None if labels is None else self._loss(poses, labels, self.joint_weights)
        if self.refinement is not None:
            if rays is None:
                raise ValueError("A model with use_refinement also needs `rays`, which its processor gives.")
            poses = self.refinement(poses, rays, root_depths)
            if loss is not None and labels is not None:
                loss = loss + self._loss(poses, labels, [1.0]) + _SYMMETRY_WEIGHT * self.refinement.asymmetry(poses)
        return DCGCTOutput(loss, poses, _unmirrored(hidden_states, poses), _unmirrored(attentions, poses))

    def lift(
        self,
        keypoints: Tensor,
        seen: Tensor,
        hidden_states: list[Tensor] | None = None,
        attentions: list[Tensor] | None = None,
    ) -> Tensor:
        """The network itself, on the result of `as_windows`. It adds to the lists that it is given."""
        dtype = self.head.weight.dtype
        features = self.embeddings(keypoints, seen).to(dtype)
        mixing = self.adjacency.to(dtype).permute(2, 1, 0).flatten(1).expand(features.shape[0], -1, -1)
        for layer in self.layers:
            if hidden_states is not None:
                hidden_states.append(features)
            features = layer(features, mixing, attentions)
        if hidden_states is not None:
            hidden_states.append(features)
        with full_precision(features):
            return self.head(self.norm(features))

    def as_windows(self, keypoints: Tensor, joint_mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """(batch, num_frames, joints, 2) keypoints that are 0 where missing, and (..., 1) flags for the others."""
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
        if self.config.frame_rate is not None and keypoints.shape[1] == 1:
            padding = (0, 0, 0, 0, frames // 2, frames // 2)
            keypoints, seen = F.pad(keypoints, padding), F.pad(seen, padding)
        dtype = torch.promote_types(self.head.weight.dtype, torch.float32)
        return keypoints.to(dtype).expand(-1, frames, -1, -1), seen.to(dtype).expand(-1, frames, -1, -1)

    def add_mirror_images(self, keypoints: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """The windows, followed by their mirror images."""
        return torch.cat([keypoints, self._mirror(keypoints)]), torch.cat([seen, self._swap_sides(seen)])

    def average_mirror_images(self, poses: Tensor) -> Tensor:
        plain, mirrored = poses.unflatten(0, (2, -1))
        return (plain + self._mirror(mirrored)) / 2

    def _swap_sides(self, values: Tensor) -> Tensor:
        return values[..., constant(self.skeleton.mirror_order, values.device, torch.long), :]

    def _mirror(self, points: Tensor) -> Tensor:
        swapped = self._swap_sides(points)
        return torch.cat([-swapped[..., :1], swapped[..., 1:]], -1)

    def _loss(self, poses: Tensor, labels: Tensor, weights: Sequence[float]) -> Tensor:
        if labels.shape != poses.shape:
            raise ValueError(f"labels must have shape {tuple(poses.shape)}, got {tuple(labels.shape)}.")
        labelled = labels.isfinite().all(-1)
        errors = (poses.float() - labels.nan_to_num()).norm(dim=-1) * labelled
        return (errors * constant(weights, errors.device)).sum() / shared_counts(labelled.sum(), self.training)


def _record(is_asked: bool | None, by_default: bool | None) -> list[Tensor] | None:
    return [] if (by_default if is_asked is None else is_asked) else None


def _unmirrored(record: list[Tensor] | None, poses: Tensor) -> tuple[Tensor, ...] | None:
    return None if record is None else tuple(values[: poses.shape[0]] for values in record)
