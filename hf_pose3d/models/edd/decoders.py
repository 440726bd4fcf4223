"""The dual decoders: one query per person, then one per joint."""

import math

import torch
from torch import Tensor, nn

from ...core import Skeleton
from .configuration_edd import EDDConfig
from .first_references import EDDQueries
from .layers import EDDDeformableLayer, EDDSelfAttention
from .linear import RARE_LOGIT, EDDZeroLinear, mlp
from .outputs import EDDFeatures, EDDStage
from .pose_geometry import EDDHeatmapSnap, move, overlap_with_better, pose_shape

_TYPICAL_EXTENT = 0.5  # metres
_UPDATE_UNIT = 0.1  # of a pose's extent


class EDDPoseContext(nn.Module):
    """Tells a query its pose and its standing, which one-to-one matching alone teaches only slowly."""

    def __init__(self, config: EDDConfig, num_joints: int) -> None:
        super().__init__()
        self.pose = mlp(3 * num_joints, 2 * config.hidden_size, config.hidden_size)
        self.standing = nn.Linear(6, config.hidden_size)

    def forward(self, keypoints: Tensor, logits: Tensor, heat: Tensor, image_sizes: Tensor) -> Tensor:
        shape, extent = pose_shape(keypoints, image_sizes)
        own = torch.stack([logits.sigmoid(), heat.mean(-1), (extent[..., 0, 0] / 40).log() / 4], -1)
        standing = 3 * torch.cat([own, overlap_with_better(keypoints, logits, image_sizes)], -1)
        dtype = self.standing.weight.dtype
        return self.pose(2 * torch.cat([shape.flatten(-2), heat], -1).to(dtype)) + self.standing(standing.to(dtype))


class EDDDecoderLayer(nn.Module):
    """What the layers of both decoders share: how a prediction follows from the last one."""

    def __init__(self, config: EDDConfig, skeleton: Skeleton) -> None:
        super().__init__()
        self.config, self.origin_joints = config, skeleton.origin_joints
        self.self_attention = EDDSelfAttention(config)

    def moved(self, keypoints: Tensor, update: Tensor, image_sizes: Tensor) -> Tensor:
        if not self.config.relative_coordinates:
            return move(keypoints, update, None)
        return move(
            keypoints, update, _UPDATE_UNIT * pose_shape(keypoints, image_sizes)[1] / image_sizes[:, None, None]
        )

    def deepened(self, previous: Tensor | None, output: Tensor) -> Tensor:
        depths = output.float() * _UPDATE_UNIT
        if self.config.pin_root_depth:
            depths = depths - torch.stack([depths[..., joint] for joint in self.origin_joints], -1).mean(
                -1, keepdim=True
            )
        return previous.detach() + depths if self.config.iterative_depth and previous is not None else depths


class EDDPoseLayer(EDDDecoderLayer):
    def __init__(self, config: EDDConfig, skeleton: Skeleton, num_levels: int, index: int) -> None:
        super().__init__(config, skeleton)
        size, joints = config.hidden_size, len(skeleton)
        self.snap = EDDHeatmapSnap(joints, radius=0.5 / (index + 1)) if config.heatmap_snap else None
        self.context = EDDPoseContext(config, joints) if config.first_references == "peaks" else None
        self.cross_attention = EDDDeformableLayer(config, num_levels, joints)
        self.score = EDDZeroLinear(size, 1, RARE_LOGIT)
        self.pose = mlp(size, size, size, 2 * joints, starts_at_zero=True)
        self.depth = mlp(size, size, size, joints + 1, starts_at_zero=True)

    def forward(
        self,
        queries: EDDQueries,
        depths: Tensor | None,
        features: EDDFeatures,
        heatmaps: Tensor | None,
        attentions: list[Tensor] | None,
    ) -> tuple[EDDQueries, EDDStage]:
        hidden, position, keypoints, logits, valid = queries
        image_sizes, heat = features.image_sizes, torch.zeros_like(keypoints[..., 0])
        if self.snap is not None:
            keypoints, heat = self.snap(keypoints, heatmaps, features)
        if self.context is not None:
            hidden = hidden + self.context(keypoints, logits, heat, image_sizes)
        hidden = self.cross_attention(
            self.self_attention(hidden, position, valid, attentions), position, keypoints.detach(), features
        )

        keypoints = self.moved(keypoints, self.pose(hidden).unflatten(-1, (-1, 2)), image_sizes)
        logits = self.score(hidden)[..., 0].float()
        if valid is not None:
            logits = logits.masked_fill(~valid, -1e4)
        depth_output = self.depth(hidden).float()
        # The head gives the pose's extent in metres; depth / focal length is that over its extent in pixels.
        metres = (math.log(_TYPICAL_EXTENT) + _UPDATE_UNIT * depth_output[..., -1]).exp()
        root_depths = (
            metres * image_sizes.prod(-1, keepdim=True).sqrt() / pose_shape(keypoints, image_sizes)[1][..., 0, 0]
        )
        stage = EDDStage(keypoints, logits, self.deepened(depths, depth_output[..., :-1]), root_depths)
        return EDDQueries(hidden, position, keypoints.detach(), logits.detach(), valid), stage


class EDDJointLayer(EDDDecoderLayer):
    def __init__(self, config: EDDConfig, skeleton: Skeleton, num_levels: int) -> None:
        super().__init__(config, skeleton)
        size = config.hidden_size
        self.cross_attention = EDDDeformableLayer(config, num_levels)
        self.head = mlp(size, size, size, 6 if config.direct_3d else 4, starts_at_zero=True)

    def forward(
        self, hidden: Tensor, position: Tensor, last: EDDStage, features: EDDFeatures
    ) -> tuple[Tensor, EDDStage]:
        """Joints attend within their person, but all people share one pass over the image."""
        keypoints = last.keypoints.detach()
        flat = self.self_attention(hidden, position).flatten(1, 2)
        flat = self.cross_attention(flat, position.flatten(1, 2), keypoints.flatten(1, 2)[:, :, None], features)
        hidden = flat.view_as(hidden)
        output = self.head(hidden).float()
        return hidden, EDDStage(
            keypoints=self.moved(keypoints, output[..., :2], features.image_sizes),
            depths=self.deepened(last.depths, output[..., 2]),
            confidence_logits=output[..., 3],
            offsets=output[..., 4:] if self.config.direct_3d else None,
        )


class EDDJointDecoder(nn.Module):
    def __init__(self, config: EDDConfig, skeleton: Skeleton, num_levels: int) -> None:
        super().__init__()
        size = config.hidden_size
        self.queries = nn.Embedding(len(skeleton), 2 * size)
        self.context = mlp(4, size, size) if config.first_references == "peaks" else None
        self.layers = nn.ModuleList(
            EDDJointLayer(config, skeleton, num_levels) for _ in range(config.joint_decoder_layers)
        )

    def forward(self, poses: EDDStage, pose_queries: Tensor, features: EDDFeatures) -> list[EDDStage]:
        hidden, position = self.queries.weight.expand(*pose_queries.shape[:2], -1, -1).chunk(2, -1)
        if self.context is not None:
            shape, extent = pose_shape(poses.keypoints, features.image_sizes)
            depths = poses["depths"].detach()[..., None] / _TYPICAL_EXTENT
            geometry = torch.cat([2 * shape, 2 * depths, (extent / 40).log().expand_as(depths)], -1)
            hidden = hidden + pose_queries[:, :, None] + self.context(geometry.to(hidden.dtype))
        stages = [poses]
        for layer in self.layers:
            hidden, stage = layer(hidden, position, stages[-1], features)
            stages.append(stage)
        return stages[1:]
