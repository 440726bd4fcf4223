"""The training loop."""

import math
import os
import sys
import time
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import torch
from accelerate import Accelerator, PartialState
from accelerate.utils import broadcast_object_list, parse_flag_from_env
from torch.utils.data import DataLoader

from ..data.batches import StepBatches, batch_shares
from ..models.kernels import has_fast_bf16
from .dcgct_task import dcgct_task
from .edd_task import edd_task
from .learner import Learner
from .recipe import Recipe
from .reporting import Reporter, open_repository
from .run_folder import RunFolder
from .starting_model import starting_origin
from .task import label_checksum


def train(recipe: Recipe, output_dir: str | Path, exit_if_distributed: bool = False) -> None:
    """Train into `output_dir`, going on from the last save if it holds an unfinished run of this recipe."""
    folder, accelerator = RunFolder(output_dir, recipe), _build_accelerator(recipe, Path(output_dir))
    # Other machines need not see the folder.
    with folder.locked() if accelerator.is_main_process else nullcontext():
        _Run(recipe, folder, accelerator).train()
    if exit_if_distributed and accelerator.num_processes > 1:
        # Everything is saved and closed. Tearing down the process group and its threads can hang for good.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def _build_accelerator(recipe: Recipe, output_dir: Path) -> Accelerator:
    precision = recipe.mixed_precision or os.environ.get("ACCELERATE_MIXED_PRECISION")
    state = PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"))
    if precision == "bf16" and not has_fast_bf16(state.device):
        precision = "no"
        state.print(
            "This device has no bf16 instructions, so training is in float32, which is faster.", file=sys.stderr
        )
    accelerator = Accelerator(
        mixed_precision=precision,
        gradient_accumulation_steps=recipe.gradient_accumulation_steps,
        log_with=recipe.log_with or None,
        project_dir=output_dir / "trackers",
    )
    if recipe.log_with and len(accelerator.log_with) < len(recipe.log_with):
        raise ValueError(f"A tracker is not installed. Run: pip install {' '.join(recipe.log_with)}")
    if recipe.optimizer == "muon" and accelerator.scaler:
        raise ValueError("Muon does not work with fp16's loss scaling. Use bf16, or --optimizer adamw.")
    return accelerator


class _Run:
    def __init__(self, recipe: Recipe, folder: RunFolder, accelerator: Accelerator) -> None:
        self.folder, self.accelerator = folder, accelerator
        self.shares = batch_shares(
            recipe.batch_size,
            accelerator.process_index,
            accelerator.num_processes,
            accelerator.gradient_accumulation_steps,
        )
        found = [folder.read_state(), folder.stored_settings()] if accelerator.is_main_process else [None, None]
        state, settings = broadcast_object_list(found)

        torch.manual_seed(recipe.seed)
        with accelerator.local_main_process_first():
            self.task = {"dcgct": dcgct_task, "edd": edd_task}[recipe.model_type](recipe, settings)
        self.labels = [label_checksum(dataset) for dataset in self.task.datasets]
        folder.require_same_labels(state or {}, self.labels)
        self.task.model.origin = starting_origin(self.task.model, recipe, state or {})
        steps_in_epochs = math.ceil(recipe.epochs * len(self.task.samples) / recipe.batch_size)
        self.recipe = recipe = replace(recipe, max_steps=recipe.max_steps or steps_in_epochs)
        self.learner = Learner(self.task, recipe, accelerator)
        self.step, self.best_goal = 0, math.inf
        self.metrics: dict[str, float] = {}  # of the current weights, or empty
        if state:
            self.step, self.best_goal, self.metrics = state["step"], state["best_goal"], state["metrics"]
            self.learner.restore(state["learner"])
        self.repo_id = open_repository(recipe, folder.path) if accelerator.is_main_process else None

    def train(self) -> None:
        recipe, accelerator = self.recipe, self.accelerator
        deadline = time.monotonic() + 60 * (recipe.max_minutes or math.inf)
        # First of all, since the state marks the folder as this run's, and a kill may have cut an export short.
        self._save()
        self.reporter = Reporter(accelerator, recipe, self.folder.path, self.step, self.repo_id)
        if self.step == 0 and recipe.model:
            self._evaluate()

        batches = StepBatches(self.task.samples, recipe.batch_size, recipe.seed, self.shares, recipe.data_weights)
        steps = range(self.step, recipe.max_steps)
        # Not prepared: the batches are sharded already. A generator of its own leaves the global one to dropout.
        for parts in DataLoader(
            batches, None, sampler=steps, num_workers=recipe.num_workers, generator=torch.Generator()
        ):
            epoch = self.step * recipe.batch_size // len(self.task.samples)
            self.step, self.metrics = self.step + 1, {}
            self.reporter.add_step(self.step, self.learner.step(self.step, epoch, parts))
            if time.monotonic() > deadline:
                accelerator.set_trigger()
            is_last = self.step == recipe.max_steps or bool(recipe.max_minutes and accelerator.check_trigger())
            if is_last or self.step % recipe.evaluate_every == 0:
                self._evaluate()
            if is_last or self.metrics or self.step % recipe.save_every == 0:
                self._save()
                if is_last:
                    break
                self.reporter.push(is_last=False)

        self.reporter.close()
        ending = "" if self.step >= recipe.max_steps else " Time is up: run the same command again to go on."
        self.reporter.say(f"Saved step {self.step} to {self.folder.path}.{ending}")
        if steps and self.folder.has_edited_card():
            self.reporter.say("Its README.md was kept as it is. For a new card, delete it and run the command again.")
        self.reporter.push(is_last=True)

    @torch.no_grad()
    def _evaluate(self) -> None:
        model = self.learner.result()
        if self.accelerator.is_main_process and self.accelerator.trackers:
            self.reporter.add_pictures(self.step, self.task.draw(model))
        if self.task.evaluate is None:
            return
        self.metrics = self.task.evaluate(model)
        self.reporter.add_metrics(self.step, self.metrics)
        if (goal := self.task.goal(self.metrics)) < self.best_goal:
            self.best_goal = goal
            if self.recipe.keep_best and self.accelerator.is_main_process:
                self.folder.export(model, self.task.processor, self.step, self.metrics, "best")

    def _save(self) -> None:
        if not self.accelerator.is_main_process:
            return
        progress = {"step": self.step, "best_goal": self.best_goal, "metrics": self.metrics}
        origin = self.task.model.origin
        sources = {"labels": self.labels, "origin": origin and asdict(origin)}
        self.folder.save_state(progress | sources | {"learner": self.learner.state()})
        checkpoint = self.learner.result(), self.task.processor, self.step, self.metrics
        self.folder.export(*checkpoint)
        if self.recipe.keep_last and self.step:
            self.folder.export(*checkpoint, f"step-{self.step}")
            self.folder.prune()
