"""A model under training: its optimisers, its averaged copy, and one step."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from transformers import PreTrainedModel

from .optimization import build_optimizers, rate_factor, set_rates
from .recipe import Recipe
from .task import Task

_SCALER_KEY = "growth_factor"


class Learner:
    def __init__(self, task: Task, recipe: Recipe, accelerator: Accelerator) -> None:
        model, self.prepare_batch = task.model, task.prepare_batch
        self.model, self.recipe, self.accelerator = model.to(accelerator.device), recipe, accelerator
        # Copied before `prepare` wraps the forward pass, so that it is evaluated in float32, as users will run it.
        self._result = copy.deepcopy(model).eval().requires_grad_(False)
        optimizers = build_optimizers(model, recipe)
        if recipe.activation_checkpointing:
            options = {"use_reentrant": False, "context_fn": lambda: (nullcontext(), _statistics_held(model))}
            model.activation_checkpointing_enable(options)
        for name, module in model.named_modules():
            is_held = recipe.freeze_batch_norm and isinstance(module, _BatchNorm)
            module.training = rate_factor(f"{name}.", recipe) > 0 and not is_held
        self.prepared, *self.optimizers = accelerator.prepare(model, *optimizers)
        extras = [accelerator.scaler, self._result if recipe.ema_decay else None]
        self._stateful = [model, *self.optimizers, *(part for part in extras if part is not None)]

    def state(self) -> list[Any]:
        return [part.state_dict() for part in self._stateful]

    def restore(self, state: Sequence[Any]) -> None:
        """Only float16 has a loss scaler, and the run may have been in another precision."""
        scaler = self.accelerator.scaler
        for part_state in state:
            if scaler and _SCALER_KEY in part_state:
                scaler.load_state_dict(part_state)
        others = [part_state for part_state in state if _SCALER_KEY not in part_state]
        for part, part_state in zip([part for part in self._stateful if part is not scaler], others, strict=True):
            part.load_state_dict(part_state)

    def result(self) -> PreTrainedModel:
        """The weights to evaluate and publish: the average if one is kept."""
        if not self.recipe.ema_decay:
            self._result.load_state_dict(self.model.state_dict())
        return self._result

    def step(self, step: int, epoch: int, parts: Sequence[dict[str, Any]]) -> dict[str, float]:
        """Take step `step` (from 1) of epoch `epoch` (from 0). The losses are averaged over the processes."""
        accelerator, recipe = self.accelerator, self.recipe
        seeds = np.random.SeedSequence([recipe.seed, step, accelerator.process_index]).generate_state(2).tolist()
        torch.manual_seed(seeds[0])
        generator = torch.Generator(accelerator.device).manual_seed(seeds[1])
        terms: dict[str, list[Tensor]] = defaultdict(list)
        for part in parts:
            inputs = self.prepare_batch(send_to_device(part, accelerator.device), generator)
            with nullcontext() if part is parts[-1] else accelerator.no_sync(self.prepared):
                outputs = self.prepared(**inputs)
                accelerator.backward(outputs.loss)
            for name, value in {"loss": outputs.loss, **outputs.get("loss_dict", {})}.items():
                terms[name].append(value.detach())
        losses = accelerator.reduce(torch.stack([torch.stack(values).mean() for values in terms.values()]), "mean")
        norm = accelerator.clip_grad_norm_(self.model.parameters(), recipe.max_grad_norm or torch.inf)
        # With float16, the scaler expects an overflow now and then, and skips that step.
        if not losses[0].isfinite() or not (accelerator.scaler or norm.isfinite()):
            raise FloatingPointError(
                f"The loss or its gradient is not finite at step {step}. The last save is intact. "
                "Start from it with --model, a lower --learning-rate and a new --output-dir."
            )

        set_rates(self.optimizers, recipe, step - 1, epoch)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if recipe.ema_decay:
            self._average(min(recipe.ema_decay, step / (step + 9)))
        return dict(zip(terms, losses.tolist(), strict=True))

    def _average(self, decay: float) -> None:
        for average, current in zip(self._result.state_dict().values(), self.model.state_dict().values(), strict=True):
            if average.is_floating_point():
                average.lerp_(current, 1 - decay)


@contextmanager
def _statistics_held(model: nn.Module) -> Iterator[None]:
    """Recomputing activations must not count the batch a second time in BatchNorm's running statistics."""
    momenta = {module: module.momentum for module in model.modules() if isinstance(module, _BatchNorm)}
    for module in momenta:
        module.momentum = 0.0
    try:
        yield
    finally:
        for module, momentum in momenta.items():
            module.momentum = momentum
