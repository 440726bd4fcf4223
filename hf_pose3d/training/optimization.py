"""Optimisers and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import note
from ..models.kernels import Linear, has_fast_bf16
from .recipe import Recipe

_MUON_MIN_SIZE = 24  # narrower matrices are input and output layers, which orthogonalised updates do not suit


class _Muon(torch.optim.Muon):
    """torch's Muon takes only matrices and always works in bfloat16, which some processors run a hundred times slower.

    This one takes convolutions too, chooses the precision by the device, and treats equal shapes as one batch.
    """

    def __init__(self, groups: list[dict]) -> None:
        torch.optim.Optimizer.__init__(self, groups, torch.optim.Muon([torch.zeros(1, 1)]).defaults)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        by_shape = defaultdict(list)
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                gradient = _as_rows(weight.grad)
                if not (state := self.state[weight]):
                    state["momentum_buffer"] = torch.zeros_like(gradient)
                momentum = state["momentum_buffer"].lerp_(gradient, 1 - group["momentum"])
                by_shape[gradient.shape].append((weight, group, gradient.lerp(momentum, group["momentum"])))
        for shape, members in by_shape.items():
            updates = _orthogonalised(torch.stack([update for *_, update in members]), self.defaults)
            for (weight, group, _), update in zip(members, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                # This gives the update the size of AdamW's, so that one rate serves both.
                _as_rows(weight).sub_(update, alpha=0.2 * math.sqrt(max(shape)) * group["lr"])


def _orthogonalised(updates: Tensor, settings: dict[str, Any]) -> Tensor:
    """Newton-Schulz steps, which bring the singular values of a batch of matrices near 1."""
    if updates.shape[1] > updates.shape[2]:
        return _orthogonalised(updates.mT, settings).mT
    a, b, c = settings["ns_coefficients"]
    updates = updates / updates.norm(dim=(1, 2), keepdim=True).clamp(min=settings["eps"])
    updates = updates.bfloat16() if has_fast_bf16(updates.device) else updates
    for _ in range(settings["ns_steps"]):
        gram = updates @ updates.mT
        updates = torch.baddbmm(updates, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), updates, beta=a)
    return updates


def _as_rows(weight: Tensor) -> Tensor:
    """A view in the order of memory, which a gradient shares with its weight, channels-last or not."""
    return weight.as_strided((len(weight), weight[0].numel()), (weight[0].numel(), 1))


def rate_factor(name: str, recipe: Recipe) -> float:
    """The factor of the first `rate_factors` key that is part of `name`."""
    return next((factor for part, factor in recipe.rate_factors.items() if part in name), 1.0)


def build_optimizers(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Freeze the parameters whose rate factor is 0, and share the others between Adam and, if asked for, Muon."""
    names = [name for name, _ in model.named_parameters()]
    unused = [part for part in recipe.rate_factors if not any(part in name for name in names)]
    # One recipe serves backbones whose parts differ.
    if mistakes := [part for part in unused if not part.startswith("backbone.")]:
        raise ValueError(f"rate_factors names no parameter of the model: {', '.join(mistakes)}.")
    if unused:
        note(f"These rate_factors name no part of this backbone, and do nothing: {', '.join(unused)}.")
    kinds = (nn.Linear, Linear, nn.Conv2d) if recipe.muon_convolutions else (nn.Linear, Linear)
    weights: list[Any] = [module.weight for module in model.modules() if type(module) in kinds]
    matrices = {weight for weight in weights if min(len(weight), weight[0].numel()) >= _MUON_MIN_SIZE}
    groups: dict[tuple[bool, float, bool], list[nn.Parameter]] = defaultdict(list)
    for name, parameter in model.named_parameters():
        factor = rate_factor(name, recipe)
        parameter.requires_grad_(factor > 0)
        if factor > 0:
            use_muon = recipe.optimizer == "muon" and parameter in matrices
            groups[use_muon, factor, parameter.ndim > 1].append(parameter)

    def settings(for_muon: bool) -> list[dict]:
        return [
            {
                "params": parameters,
                "peak_lr": factor * recipe.learning_rate,
                "weight_decay": decays * recipe.weight_decay,
            }
            for (use_muon, factor, decays), parameters in groups.items()
            if use_muon == for_muon
        ]

    adam = torch.optim.AdamW(settings(for_muon=False), amsgrad=recipe.optimizer == "amsgrad", fused=True)
    if muon_groups := settings(for_muon=True):
        return [adam, _Muon(muon_groups)]
    return [adam]


def set_rates(optimizers: Sequence[torch.optim.Optimizer], recipe: Recipe, step: int, epoch: int) -> None:
    """Linear warm-up, a plateau, then linear decay; times one of `epoch_factors`, in turn, for each past epoch."""
    share = min(
        1,
        (step + 1) / (recipe.warmup_steps + 1),
        (recipe.max_steps - step) / (recipe.decay_fraction * recipe.max_steps + 1),
    )
    share *= math.prod(islice(cycle(recipe.epoch_factors), epoch))
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = share * group["peak_lr"]
