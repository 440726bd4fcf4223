"""EDD's loss (Eq. 7), on every layer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..distributed import shared_counts
from .configuration_edd import EDDConfig
from .matcher import EDDHungarianMatcher, Matches, focal_terms
from .outputs import EDDFeatures, EDDModelOutput, EDDStage
from .targets import EDDTargets

_SCORE_FLOOR = 0.25  # a badly placed person is still a person


class _Term(NamedTuple):
    """`weight` times the sum of `values` over the sum of `counts`."""

    name: str
    weight: float
    values: Tensor
    counts: Tensor


def _quality_focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none") * (logits.sigmoid() - targets).square()


class EDDLoss(nn.Module):
    """Missing labels have weight 0 rather than being skipped, so that every batch reaches every parameter."""

    def __init__(self, config: EDDConfig) -> None:
        super().__init__()
        self.config = config
        self.matcher = EDDHungarianMatcher(config)

    def forward(
        self, outputs: EDDModelOutput, joint_stages: Sequence[EDDStage], targets: EDDTargets, last_matches: Matches
    ) -> dict[str, Tensor]:
        """The weighted terms. `joint_stages` hold the poses of `last_matches`, the last pose layer's, by slot."""
        config, features = self.config, outputs["features"]
        terms = [self._heatmap_term(outputs["heatmaps"], features, targets)]

        if (proposals := outputs.proposals) is not None:
            at_peaks = config.first_references == "peaks"
            matches = self.matcher.match_tokens(features, targets) if at_peaks else self.matcher(proposals, targets)
            terms += self._terms(
                "proposal", proposals, matches, targets, config.l1_loss_weight, at_peaks * config.oks_loss_weight
            )
        for stage in outputs["pose_stages"]:
            matches = last_matches if stage is outputs["pose_stages"][-1] else self.matcher(stage, targets)
            terms += self._terms("pose", stage, matches, targets, config.l1_loss_weight, config.oks_loss_weight)
        by_slot = last_matches._replace(query=last_matches.slot)
        for stage in joint_stages:
            terms += self._terms(
                "joint", stage, by_slot, targets, config.joint_l1_loss_weight, config.joint_oks_loss_weight
            )

        counts = shared_counts(torch.stack([term.counts.sum().float() for term in terms]), self.training)
        losses: dict[str, Tensor] = {}
        for term, count in zip(terms, counts, strict=True):
            losses[term.name] = losses.get(term.name, 0) + term.weight * term.values.sum() / count
        return losses

    def _terms(
        self, kind: str, stage: EDDStage, matches: Matches, targets: EDDTargets, l1_weight: float, oks_weight: float
    ) -> Iterator[_Term]:
        config, matched, people = self.config, (matches.image, matches.query), matches.person
        keypoints, each_person = stage.keypoints[matched], torch.ones_like(people)
        oks = targets.oks(keypoints, people)
        yield _Term(f"{kind}_l1", l1_weight, targets.l1_errors(keypoints, people), targets.keypoint_weights[people])
        if oks_weight:
            yield _Term(f"{kind}_oks", oks_weight, -oks.clamp(min=1e-6).log(), each_person)

        if stage.logits is not None:
            is_person = torch.zeros_like(stage.logits, dtype=torch.bool)
            is_person[matched] = True
            if config.quality_scores:
                quality = torch.zeros_like(stage.logits)
                quality[matched] = _SCORE_FLOOR + (1 - _SCORE_FLOOR) * oks.detach()
                losses = _quality_focal_loss(stage.logits, quality)
            else:
                losses = torch.where(is_person, *focal_terms(stage.logits))
            counted = is_person | ~targets.ignored(stage.keypoints.detach().mean(2))
            yield _Term(f"{kind}_class", config.class_loss_weight, losses * counted, each_person)

        if stage.depths is not None:
            weights = targets.depth_weights[people]
            errors = (stage.depths[matched] - targets.depths[people]).abs()
            yield _Term(f"{kind}_depth", config.depth_loss_weight, errors * weights, weights)

        if stage.offsets is not None:
            weights = targets.depth_weights[people, :, None] * targets.offsets[people].isfinite()
            errors = (stage.offsets[matched] - targets.offsets[people].nan_to_num()).abs()
            yield _Term(f"{kind}_offsets", 2 * config.depth_loss_weight, errors * weights, weights)

        if stage.root_depths is not None:
            weights = targets.root_weights[people]
            errors = (stage.root_depths[matched] / targets.root_depths[people]).log().abs()
            yield _Term(f"{kind}_root_depth", config.root_depth_loss_weight, errors * weights, weights)

        if stage.confidence_logits is not None:
            defined = targets.defined[people]
            similarities = targets.joint_similarities(keypoints.detach(), people)
            errors = F.binary_cross_entropy_with_logits(
                stage.confidence_logits[matched], similarities, reduction="none"
            )
            yield _Term(f"{kind}_confidence", config.confidence_loss_weight, errors * defined, defined)

    def _heatmap_term(self, logits: Tensor, features: EDDFeatures, targets: EDDTargets) -> _Term:
        heat = self._draw_heatmaps(logits, features, targets)
        ignored = targets.ignored(features.centres[:, : features.level_lengths[0]]).view_as(heat[:, :1])
        defined = torch.stack([targets.defined[people].all(0) for people in targets.by_image()])
        counted = (~ignored | (heat > 0.1)) & defined[..., None, None]
        if self.config.heatmap_snap:
            # Snapping takes the centre of the heat, so the whole bump is the target.
            losses, counts = _quality_focal_loss(logits, heat), heat
        else:
            chances, counts = logits.sigmoid(), heat == 1
            at_peaks = (1 - chances).square() * F.softplus(-logits)
            losses = torch.where(counts, at_peaks, (1 - heat) ** 4 * chances.square() * F.softplus(logits))
        return _Term("heatmap", self.config.heatmap_loss_weight, losses * counted, counts)

    @torch.no_grad()
    def _draw_heatmaps(self, like: Tensor, features: EDDFeatures, targets: EDDTargets) -> Tensor:
        cells = features.level_sizes[targets.image, 0]
        centres = targets.keypoints * cells[:, None] - 0.5
        person_cells = (targets.areas * (cells / targets.image_sizes).prod(-1)).sqrt()
        if self.config.heatmap_snap:
            sigmas = (0.07 * person_cells).clamp(0.7, 2.5)
        else:
            # CornerNet's radius at an overlap of 0.9, for a box of typical proportions.
            centres, sigmas = centres.round(), (2 * (0.13 * person_cells).floor().clamp(max=3) + 1) / 6

        def bumps(axis: int, length: int) -> Tensor:
            distances = torch.arange(length, device=like.device) - centres[..., axis, None]
            return (-0.5 * (distances / sigmas[:, None, None]).square().clamp(max=60)).exp() * targets.visible[
                ..., None
            ]

        rows, columns = bumps(1, like.shape[2]), bumps(0, like.shape[3])
        heat = torch.zeros_like(like)
        for image, people in enumerate(targets.by_image()):
            if targets.counts[image]:
                heat[image] = (rows[people, :, :, None] * columns[people, :, None]).amax(0)
        return heat
