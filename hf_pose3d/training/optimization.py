"""Optimisers and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import torch
from torch import Tensor, nn

from ..models.kernels import Linear
from .recipe import Recipe

_MUON_MIN_SIZE = 24  # narrower matrices are input and output layers, which orthogonalised updates do not suit


class _Muon(torch.optim.Muon):
    """torch's Muon takes only matrices, so it is given each convolution's kernels as a view with one row apiece."""

    def __init__(self, groups: list[dict]) -> None:
        self._views = {weight: _as_rows(weight.detach()) for group in groups for weight in group["params"]}
        flat_groups = [group | {"params": [self._views[weight] for weight in group["params"]]} for group in groups]
        super().__init__(flat_groups, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: Any = None) -> Any:
        for weight, view in self._views.items():
            view.data = _as_rows(weight.detach())  # moving a model, as Accelerate may, gives its weights new memory
            view.grad = None if weight.grad is None else _as_rows(weight.grad)
        return super().step(closure)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for weight, view in self._views.items():
            weight.grad = view.grad = None


def _as_rows(weight: Tensor) -> Tensor:
    """A view in the order of memory, which a gradient shares with its weight, channels-last or not."""
    return weight.as_strided((len(weight), weight[0].numel()), (weight[0].numel(), 1))


def rate_factor(name: str, recipe: Recipe) -> float:
    """The factor of the first `rate_factors` key that is part of `name`."""
    return next((factor for part, factor in recipe.rate_factors.items() if part in name), 1.0)


def build_optimizers(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Freeze the parameters whose rate factor is 0, and share the others between Adam and, if asked for, Muon."""
    names = [name for name, _ in model.named_parameters()]
    if unused := [part for part in recipe.rate_factors if not any(part in name for name in names)]:
        raise ValueError(f"rate_factors names no parameter of the model: {', '.join(unused)}.")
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
