"""EDD's loss (Eq. 7), on every layer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core import get_skeleton
from ..distributed import shared_counts
from ..kernels import constant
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
        skeleton = get_skeleton(config.skeleton)
        self.parents = [joint if parent < 0 else parent for joint, parent in enumerate(skeleton.parents)]

    def match(self, outputs: EDDModelOutput, targets: EDDTargets) -> list[Matches]:
        """The matches of the proposals, if there are any, and then of each pose layer."""
        stages = outputs["pose_stages"]
        if self.config.first_references == "peaks":
            return [self.matcher.match_tokens(outputs["features"], targets), *self.matcher(stages, targets)]
        return self.matcher(stages if outputs.proposals is None else [outputs.proposals, *stages], targets)

    def forward(
        self, outputs: EDDModelOutput, joint_stages: Sequence[EDDStage], targets: EDDTargets, matches: Sequence[Matches]
    ) -> dict[str, Tensor]:
        """The weighted terms. `joint_stages` hold the last pose layer's matched poses, in the order of the people."""
        config, pose_stages = self.config, outputs["pose_stages"]
        terms = [self._heatmap_term(outputs["heatmaps"], outputs["features"], targets)]

        if outputs.proposals is not None:
            oks_weight = config.oks_loss_weight if config.first_references == "peaks" else 0
            terms += self._terms("proposal", outputs.proposals, matches[0], targets, config.l1_loss_weight, oks_weight)
        for stage, own in zip(pose_stages, matches[-len(pose_stages) :], strict=True):
            terms += self._terms("pose", stage, own, targets, config.l1_loss_weight, config.oks_loss_weight)
        found = matches[-1].found
        in_order = Matches(torch.arange(found.shape[-1], device=found.device).expand_as(found), found)
        for stage in joint_stages:
            terms += self._terms(
                "joint", stage, in_order, targets, config.joint_l1_loss_weight, config.joint_oks_loss_weight
            )

        counts = shared_counts(torch.stack([term.counts.sum().float() for term in terms]), self.training)
        losses: dict[str, Tensor] = {}
        for term, count in zip(terms, counts, strict=True):
            losses[term.name] = losses.get(term.name, 0) + term.weight * term.values.sum() / count
        return losses

    def _terms(
        self, kind: str, stage: EDDStage, matches: Matches, targets: EDDTargets, l1_weight: float, oks_weight: float
    ) -> Iterator[_Term]:
        config, found = self.config, matches.found
        keypoints, each_joint = matches.pick(stage.keypoints), found[..., None]
        oks = targets.oks(keypoints)
        l1_errors = targets.l1_errors(keypoints)
        yield _Term(f"{kind}_l1", l1_weight, l1_errors * each_joint, targets.keypoint_weights * each_joint)
        if oks_weight:
            yield _Term(f"{kind}_oks", oks_weight, -oks.clamp(min=1e-6).log() * found, found)

        if stage.logits is not None:
            yield _Term(
                f"{kind}_class", config.class_loss_weight, self._class_losses(stage, matches, oks, targets), found
            )

        depth_weights = targets.joint_depth_weights * each_joint
        if stage.depths is not None:
            errors, weights = self._depth_errors(matches.pick(stage.depths), targets.depths, depth_weights)
            yield _Term(f"{kind}_depth", config.depth_loss_weight, errors * weights, weights)

        if stage.offsets is not None:
            weights = depth_weights[..., None] * targets.offsets.isfinite()
            errors = (matches.pick(stage.offsets) - targets.offsets.nan_to_num()).abs()
            yield _Term(f"{kind}_offsets", 2 * config.depth_loss_weight, errors * weights, weights)

        if stage.root_depths is not None:
            weights = found * targets.depth_weights * targets.root_depths.isfinite()
            errors = (matches.pick(stage.root_depths) / targets.root_depths.nan_to_num(1)).log().abs()
            yield _Term(f"{kind}_root_depth", config.root_depth_loss_weight, errors * weights, weights)

        if stage.confidence_logits is not None:
            logits, defined = matches.pick(stage.confidence_logits), targets.defined & each_joint
            similarities = targets.joint_similarities(keypoints.detach())
            errors = F.binary_cross_entropy_with_logits(logits, similarities, reduction="none")
            yield _Term(f"{kind}_confidence", config.confidence_loss_weight, errors * defined, defined)

    def _class_losses(self, stage: EDDStage, matches: Matches, oks: Tensor, targets: EDDTargets) -> Tensor:
        logits = stage["logits"]
        scores = (_SCORE_FLOOR + (1 - _SCORE_FLOOR) * oks.detach()) * matches.found
        queries, scores = (values.transpose(0, 1).flatten(1) for values in (matches.query, scores))
        quality = torch.zeros_like(logits).scatter_reduce(1, queries, scores, "amax")
        is_person = quality > 0
        if self.config.quality_scores:
            losses = _quality_focal_loss(logits, quality)
        else:
            losses = torch.where(is_person, *focal_terms(logits))
        return losses * (is_person | ~targets.ignored(stage.keypoints.detach().mean(2)))

    def _depth_errors(self, depths: Tensor, truth: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each joint's error, and its weight."""
        if not self.config.bone_depth_loss:
            return (depths - truth.nan_to_num()).abs(), weights * truth.isfinite()
        parents = constant(self.parents, depths.device, torch.long)
        # A joint without a label takes its parent's correction, so that a toe is not left behind by its ankle.
        carried = depths.detach() + (truth - depths.detach())[..., parents]
        truth = torch.where(truth.isfinite(), truth, carried)
        errors, is_known = depths - truth.nan_to_num(), truth.isfinite()
        along_bones = (errors - errors[..., parents]) * is_known[..., parents]
        return errors.abs() + along_bones.abs(), weights * is_known

    def _heatmap_term(self, logits: Tensor, features: EDDFeatures, targets: EDDTargets) -> _Term:
        heat = self._draw_heatmaps(logits, features, targets)
        centres = features.centres[:, : features.level_lengths[0]]
        # A joint that the labels do not speak of may be anywhere on its person.
        undefined = (~targets.defined).mT.float() @ targets.on_people(centres).float() > 0
        ignored = (targets.ignored(centres)[:, None] | undefined).view_as(heat)
        counted = ~ignored | (heat > 0.1)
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
        cells = features.level_sizes[:, None, None, 0]
        centres = targets.keypoints * cells - 0.5
        person_cells = (targets.areas[..., None] * (cells / targets.image_sizes).prod(-1)).sqrt()
        if self.config.heatmap_snap:
            sigmas = (0.07 * person_cells).clamp(0.7, 2.5)
        else:
            # CornerNet's radius at an overlap of 0.9, for a box of typical proportions.
            centres, sigmas = centres.round(), (2 * (0.13 * person_cells).floor().clamp(max=3) + 1) / 6

        def bumps(axis: int, length: int) -> Tensor:
            distances = torch.arange(length, device=like.device) - centres[..., axis, None]
            return (-0.5 * (distances / sigmas[..., None]).square().clamp(max=60)).exp() * targets.visible[..., None]

        rows, columns = bumps(1, like.shape[2]), bumps(0, like.shape[3])
        heat = torch.zeros_like(like)
        # One slot at a time: all at once would hold a set of maps for every person.
        for own_rows, own_columns in zip(rows.unbind(1), columns.unbind(1), strict=True):
            heat = heat.maximum(own_rows[..., None] * own_columns[..., None, :])
        return heat
