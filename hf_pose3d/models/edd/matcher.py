"""Which prediction answers for which person."""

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


class Matches(NamedTuple):
    """Parallel (M,) indices. `slot` numbers the matches within each image; `person` indexes `EDDTargets`."""

    image: Tensor
    query: Tensor
    person: Tensor
    slot: Tensor


def focal_terms(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The focal loss of each logit if its label is 1, and if it is 0."""
    chances = logits.sigmoid()
    return FOCAL_ALPHA * (1 - chances).square() * F.softplus(-logits), (
        1 - FOCAL_ALPHA
    ) * chances.square() * F.softplus(logits)


class EDDHungarianMatcher(nn.Module):
    """Matches on 2D alone, so that images with and without 3D labels behave alike."""

    def __init__(self, config: EDDConfig) -> None:
        super().__init__()
        self.config = config

    @torch.no_grad()
    def forward(self, stage: EDDStage, targets: EDDTargets) -> Matches:
        """One query per person, at the least total of focal, L1 and OKS costs."""
        as_person, as_background = focal_terms(stage["logits"])
        costs = []
        for image, people in enumerate(targets.by_image()):
            poses = stage.keypoints[image, :, None]
            l1 = targets.l1_errors(poses, people).sum(-1) / targets.keypoint_weights[people].sum(-1).clamp(min=1e-6)
            costs.append(
                self.config.class_loss_weight * (as_person - as_background)[image, :, None]
                + self.config.l1_loss_weight * l1
                - self.config.oks_cost_weight * targets.oks(poses, people)
            )
        return _assign(torch.cat(costs, 1), targets)

    @torch.no_grad()
    def match_tokens(self, features: EDDFeatures, targets: EDDTargets) -> Matches:
        """Several tokens per person: those nearest their centre, on the level that suits their size."""
        visible = targets.visible[..., None]
        centres = (targets.keypoints * visible).sum(1) / visible.sum(1).clamp(min=1)
        cell_sizes = features.cell_sizes[targets.image]
        distances = ((features.centres[targets.image] - centres[:, None]) / cell_sizes).norm(dim=-1)
        cell_areas = (cell_sizes * targets.image_sizes[:, None]).prod(-1)
        octaves = (targets.areas[:, None] / cell_areas / _CELLS_PER_PERSON**2).log2().abs() / 2
        # Squared, so that neighbours share tokens along the line between them.
        costs = (distances + 2 * octaves).square()
        if features.valid is not None:
            costs = costs + 1e6 * ~features.valid[targets.image]
        return _assign(costs.T, targets, _TOKENS_PER_PERSON)


def _assign(costs: Tensor, targets: EDDTargets, repeats: int = 1) -> Matches:
    """Solve each image's columns of the (queries, people) costs. A NaN is left for the loss to report."""
    table = costs.nan_to_num(0, 1e9, -1e9).cpu().numpy()
    matches = []
    for image, people in enumerate(targets.by_image()):
        queries, columns = linear_sum_assignment(table[:, people].repeat(repeats, 1))
        matches.append(
            [np.full_like(queries, image), queries, people.start + columns // repeats, np.arange(len(queries))]
        )
    return Matches(*torch.from_numpy(np.concatenate(matches, 1)).to(costs.device))
