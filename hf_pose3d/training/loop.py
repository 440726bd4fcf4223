"""The training loop."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..data.batches import StepBatches
from .dcgct_task import dcgct_task
from .edd_task import edd_task
from .optimization import build_optimizers, rate_factor, set_rates
from .recipe import Recipe
from .run_folder import RunFolder


def train(recipe: Recipe, output_dir: str | Path) -> None:
    """Train into `output_dir`, going on from the last save if it holds an unfinished run of this recipe."""
    accelerator = Accelerator(mixed_precision=recipe.mixed_precision)
    run = RunFolder(output_dir, recipe)
    state = run.load_state()
    torch.manual_seed(recipe.seed)
    with accelerator.main_process_first():
        task = {"dcgct": dcgct_task, "edd": edd_task}[recipe.model_type](recipe)
    optimizers = build_optimizers(task.model.to(accelerator.device), recipe)
    model, *optimizers = accelerator.prepare(task.model, *optimizers)
    stateful = [task.model, *optimizers, *filter(None, [accelerator.scaler])]
    first_step, seconds_before = (state["step"], state["seconds"]) if state else (0, 0.0)
    if state:
        for part, part_state in zip(stateful, state["parts"], strict=True):
            part.load_state_dict(part_state)
    started = time.monotonic() - seconds_before

    def save(step: int) -> None:
        if accelerator.is_main_process:
            parts = [part.state_dict() for part in stateful]
            run.save(task, {"step": step, "seconds": time.monotonic() - started, "parts": parts})

    def log(step: int, values: dict[str, float]) -> None:
        if accelerator.is_main_process:
            run.log({"step": step, "seconds": round(time.monotonic() - started), **values})

    rank, world_size = accelerator.process_index, accelerator.num_processes
    batches = StepBatches(task.build_batch, task.num_samples, recipe.batch_size, recipe.seed, rank, world_size)
    steps = range(first_step, recipe.max_steps)
    # Not prepared: the batches are sharded already, and a generator of its own leaves the global one to dropout.
    loader = DataLoader(batches, None, sampler=steps, num_workers=recipe.num_workers, generator=torch.Generator())
    quiet = None if accelerator.is_main_process else True
    progress = tqdm(loader, total=recipe.max_steps, initial=first_step, unit="step", disable=quiet)
    losses: Counter[str] = Counter()

    save(first_step)
    _set_training_mode(task.model, recipe)
    for step, batch in enumerate(progress, first_step + 1):
        torch.manual_seed(int(np.random.SeedSequence([recipe.seed, step, rank]).generate_state(1)[0]))
        set_rates(optimizers, recipe, step - 1)
        outputs = model(**send_to_device(batch, accelerator.device))
        loss = accelerator.reduce(outputs.loss.detach(), "mean")
        if not loss.isfinite():
            raise FloatingPointError(f"The loss is {loss.item()} at step {step}. {run.path} keeps the last save.")
        accelerator.backward(outputs.loss)
        if recipe.max_grad_norm:
            accelerator.clip_grad_norm_(model.parameters(), recipe.max_grad_norm)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

        terms = {"loss": loss, **outputs.get("loss_dict", {})}
        losses.update({"steps": 1, **{name: value.item() for name, value in terms.items()}})
        is_last = step == recipe.max_steps
        if step % recipe.log_every == 0 or is_last:
            count = losses.pop("steps")
            log(step, {name: round(total / count, 5) for name, total in losses.items()})
            progress.set_postfix(loss=losses["loss"] / count)
            losses.clear()
        if step % recipe.save_every == 0 or is_last:
            save(step)
        if task.evaluate and accelerator.is_main_process and (step % recipe.evaluate_every == 0 or is_last):
            task.model.eval()
            with torch.no_grad():
                metrics = task.evaluate()
            log(step, metrics)
            progress.write(f"step {step}: " + ", ".join(f"{name} {value:.1f}" for name, value in metrics.items()))
            _set_training_mode(task.model, recipe)
    accelerator.end_training()


def _set_training_mode(model: torch.nn.Module, recipe: Recipe) -> None:
    """Frozen parts keep their batch statistics too."""
    for name, module in model.named_modules():
        module.training = rate_factor(f"{name}.", recipe) > 0
