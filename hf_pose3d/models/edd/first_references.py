"""The poses that the pose decoder starts from."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..kernels import Linear
from .configuration_edd import EDDConfig
from .linear import RARE_LOGIT, EDDZeroLinear, mlp
from .outputs import EDDFeatures, EDDStage
from .pose_geometry import move

_PROPOSAL_UNIT = 4  # cells


class EDDQueries(NamedTuple):
    hidden: Tensor
    position: Tensor | float
    keypoints: Tensor
    logits: Tensor | None = None
    valid: Tensor | None = None


class EDDLearnedReferences(nn.Module):
    def __init__(self, config: EDDConfig, num_joints: int) -> None:
        super().__init__()
        self.queries = nn.Embedding(config.num_queries, 2 * config.hidden_size)
        self.poses = nn.Embedding(config.num_queries, 2 * num_joints)

    def forward(self, features: EDDFeatures) -> tuple[EDDQueries, None]:
        batch = features.tokens.shape[0]
        hidden, position = self.queries.weight.expand(batch, -1, -1).chunk(2, -1)
        keypoints = self.poses.weight.float().sigmoid().unflatten(-1, (-1, 2)).expand(batch, -1, -1, -1)
        return EDDQueries(hidden, position, keypoints), None


class EDDProposals(nn.Module):
    """Every token proposes a pose, and the best become the queries' references."""

    def __init__(self, config: EDDConfig, num_joints: int) -> None:
        super().__init__()
        self.config = config
        size = config.hidden_size
        self.projection = nn.Sequential(Linear(size, size), nn.LayerNorm(size))
        self.score = EDDZeroLinear(size, 1, RARE_LOGIT)
        self.pose = mlp(size, 2 * size, 2 * size, 2 * num_joints, starts_at_zero=True)
        if config.first_references == "proposals":
            self.queries = nn.Embedding(config.num_queries, 2 * size)

    def forward(self, features: EDDFeatures) -> tuple[EDDQueries, EDDStage]:
        tokens = self.projection(features.tokens)
        logits = self.score(tokens)[..., 0].float()
        if features.valid is not None:
            logits = logits.masked_fill(~features.valid, -1e4)
        unit = _PROPOSAL_UNIT * features.cell_sizes[:, :, None] if self.config.relative_coordinates else None
        keypoints = move(features.centres[:, :, None], self.pose(tokens).unflatten(-1, (-1, 2)), unit)

        at_peaks = self.config.first_references == "peaks"
        ranking = _demote_slopes(logits.detach(), features) if at_peaks else logits.detach()
        # A stable sort settles ties alike with and without padding. ONNX's is stable without being asked.
        order = ranking.sort(dim=1, descending=True, **({} if torch.compiler.is_exporting() else {"stable": True}))
        best = order.indices[:, : self.config.num_queries]
        if self.training and self.config.training_tokens_per_query > 0:
            best = best[:, : math.ceil(logits.shape[1] / self.config.training_tokens_per_query)]
        chosen = torch.arange(best.shape[0], device=best.device)[:, None], best
        position: Tensor | float
        if at_peaks:
            hidden, position = tokens[chosen], 0.0
        else:
            hidden, position = self.queries.weight[: best.shape[1]].expand(best.shape[0], -1, -1).chunk(2, -1)
        valid = None if features.valid is None else features.valid[chosen]
        queries = EDDQueries(hidden, position, keypoints.detach()[chosen], logits.detach()[chosen], valid)
        return queries, EDDStage(keypoints=keypoints, logits=logits)


def _demote_slopes(logits: Tensor, features: EDDFeatures) -> Tensor:
    """Rank tokens with a better neighbour last, so that one person does not take all the queries."""
    levels = zip(logits.split(features.level_lengths, 1), features.shapes, strict=True)
    nearby = torch.cat([F.max_pool2d(level.unflatten(1, shape), 3, 1, 1).flatten(1) for level, shape in levels], 1)
    return logits - 100 * (logits < nearby)
