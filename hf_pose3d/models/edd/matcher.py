"""Which prediction answers for which person."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_edd import EDDConfig
from .outputs import EDDFeatures, EDDStage
from .targets import EDDTargets

FOCAL_ALPHA = 0.25
_TOKENS_PER_PERSON = 9
_CELLS_PER_PERSON = 4  # a person belongs to the level on which the root of their area spans about this many cells
_TAKEN = 1e3  # added to the cost of a token that suits another person better
_COSTS_PER_CHUNK = 1 << 22  # a large image has tens of thousands of proposals to compare with each person


class Matches(NamedTuple):
    """(K, B, P): up to K queries for each person. Where `found` is false, the query is a placeholder."""

    query: Tensor
    found: Tensor

    def pick(self, values: Tensor) -> Tensor:
        """The matched rows of (B, Q, ...) values, as (K, B, P, ...)."""
        return values[torch.arange(len(values), device=values.device)[:, None], self.query]


def focal_terms(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The focal loss of each logit if its label is 1, and if it is 0."""
    chances = logits.sigmoid()
    as_person = FOCAL_ALPHA * (1 - chances).square() * F.softplus(-logits)
    as_background = (1 - FOCAL_ALPHA) * chances.square() * F.softplus(logits)
    return as_person, as_background


class EDDHungarianMatcher(nn.Module):
    """Matches on 2D alone, so that images with and without 3D labels behave alike."""

    def __init__(self, config: EDDConfig) -> None:
        super().__init__()
        self.config = config

    @torch.no_grad()
    def forward(self, stages: Sequence[EDDStage], targets: EDDTargets) -> list[Matches]:
        """For each stage, one query per person, at the least total cost. The host reads the device only once."""
        keypoints, logits = (torch.cat([stage[name] for stage in stages], 1) for name in ("keypoints", "logits"))
        # A NaN is left for the loss to report.
        costs = self._costs(keypoints, logits, targets).nan_to_num(0, 1e9, -1e9).cpu().numpy()
        ends = np.cumsum([stage.keypoints.shape[1] for stage in stages])
        chosen = np.full((len(stages), 1, *targets.valid.shape), -1)
        for own, table in zip(chosen, np.split(costs, ends[:-1]), strict=True):
            for image, count in enumerate(targets.counts):
                queries, people = linear_sum_assignment(table[:, image, :count])
                own[0, image, people] = queries
        return [Matches(query.clamp(min=0), query >= 0) for query in torch.from_numpy(chosen).to(logits.device)]

    def _costs(self, keypoints: Tensor, logits: Tensor, targets: EDDTargets) -> Tensor:
        """(Q, B, P) the sum of the focal, L1 and OKS costs."""
        config, total_weights = self.config, targets.keypoint_weights.sum(-1).clamp(min=1e-6)
        chunk_size = max(1, _COSTS_PER_CHUNK // targets.visible.numel())
        pose_costs = [
            config.l1_loss_weight * targets.l1_errors(poses).sum(-1) / total_weights
            - config.oks_cost_weight * targets.oks(poses)
            for poses in keypoints.transpose(0, 1)[:, :, None].split(chunk_size)
        ]
        as_person, as_background = focal_terms(logits.T[..., None])
        return config.class_loss_weight * (as_person - as_background) + torch.cat(pose_costs)

    @torch.no_grad()
    def match_tokens(self, features: EDDFeatures, targets: EDDTargets) -> Matches:
        """Several tokens per person: those nearest their centre on the level that suits their size."""
        visible = targets.visible[..., None]
        centres = (targets.keypoints * visible).sum(2, keepdim=True) / visible.sum(2, keepdim=True).clamp(min=1)
        cell_sizes = features.cell_sizes[:, None]
        distances = ((features.centres[:, None] - centres) / cell_sizes).norm(dim=-1)
        cell_areas = (cell_sizes * targets.image_sizes).prod(-1)
        costs = distances + (targets.areas[..., None] / cell_areas / _CELLS_PER_PERSON**2).log2().abs()
        costs = costs.masked_fill(~targets.valid[..., None], torch.inf)
        if features.valid is not None:
            costs = costs.masked_fill(~features.valid[:, None], torch.inf)
        costs = costs + _TAKEN * (costs > costs.amin(1, keepdim=True))
        nearest = costs.permute(2, 0, 1).topk(min(_TOKENS_PER_PERSON, costs.shape[-1]), 0, largest=False)
        return Matches(nearest.indices, nearest.values < _TAKEN)
