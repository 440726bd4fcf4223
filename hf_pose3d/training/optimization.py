"""Optimisers and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice

import torch
from torch import nn

from .recipe import Recipe

_MUON_MIN_SIZE = 24  # narrower matrices are input and output layers, which orthogonalised updates do not suit


def rate_factor(name: str, recipe: Recipe) -> float:
    """The factor of the first `rate_factors` key that is part of `name`."""
    return next((factor for part, factor in recipe.rate_factors.items() if part in name), 1.0)


def build_optimizers(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Freeze the parameters whose rate factor is 0, and share the others between Adam and, if asked for, Muon."""
    names = [name for name, _ in model.named_parameters()]
    if unused := [part for part in recipe.rate_factors if not any(part in name for name in names)]:
        raise ValueError(f"rate_factors names no parameter of the model: {', '.join(unused)}.")
    matrices = {module.weight for module in model.modules() if type(module) is nn.Linear}
    groups: dict[tuple[bool, float, bool], list[nn.Parameter]] = defaultdict(list)
    for name, parameter in model.named_parameters():
        factor = rate_factor(name, recipe)
        parameter.requires_grad_(factor > 0)
        if factor > 0:
            use_muon = recipe.optimizer == "muon" and parameter in matrices and min(parameter.shape) >= _MUON_MIN_SIZE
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
        return [adam, torch.optim.Muon(muon_groups, adjust_lr_fn="match_rms_adamw")]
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
