"""Where a run's progress goes: the terminal, log.jsonl, Accelerate's trackers and the Hub."""

import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from accelerate import Accelerator
from PIL import Image, ImageOps
from tqdm import tqdm

from ..hub.push import push_folder
from ..hub.repository import Repository, reporting_hub_errors
from .recipe import Recipe

_PICTURE_SIZE = (800, 320)


def open_repository(recipe: Recipe, folder: Path) -> str | None:
    """The name of the repository that the run pushes to, if any, once it is known that a push will be accepted."""
    if not recipe.push_to_hub:
        return None
    repo_id = folder.resolve().name if recipe.push_to_hub is True else str(recipe.push_to_hub)
    with reporting_hub_errors(repo_id):
        repository = Repository(repo_id, private=not recipe.hub_public)
        repository.require_write_access()
    return repository.id


class Reporter:
    """Does nothing but on the main process."""

    def __init__(
        self, accelerator: Accelerator, recipe: Recipe, folder: Path, first_step: int, repo_id: str | None
    ) -> None:
        self.accelerator, self.recipe, self.folder, self.repo_id = accelerator, recipe, folder, repo_id
        self.losses: Counter[str] = Counter()
        self.progress = tqdm(
            total=recipe.max_steps,
            initial=first_step,
            unit="step",
            smoothing=0.05,
            mininterval=0.1 if sys.stderr.isatty() else 30,
            disable=not accelerator.is_main_process,
        )
        accelerator.init_trackers(folder.resolve().name)

    def add_step(self, step: int, losses: Mapping[str, float]) -> None:
        self.losses.update({"steps": 1, **losses})
        self.progress.set_postfix(loss=losses["loss"], refresh=False)
        self.progress.update()
        if step % self.recipe.log_every == 0 or step == self.recipe.max_steps:
            count = self.losses.pop("steps")
            self._log(step, {name: total / count for name, total in self.losses.items()}, "train")
            self.losses.clear()

    def add_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        self._log(step, metrics, "validation")
        self.say(f"step {step}: " + ", ".join(f"{name} {round(value, 1)}" for name, value in metrics.items()))

    def add_pictures(self, step: int, pictures: Sequence[Image.Image]) -> None:
        stacked = np.array([ImageOps.pad(picture, _PICTURE_SIZE, color="white") for picture in pictures])
        for tracker in self.accelerator.trackers:
            if tracker.name == "tensorboard":
                tracker.log_images({"samples": stacked}, step=step, dataformats="NHWC")
            elif hasattr(tracker, "log_images"):
                tracker.log_images({"samples": list(stacked)}, step=step)

    def push(self, is_last: bool) -> None:
        """A failure is an error only at the last push, since a later one makes up for any other."""
        if self.repo_id is None:
            return
        try:
            self.say(str(push_folder(self.folder, self.repo_id, private=not self.recipe.hub_public)))
        except OSError as error:
            if is_last:
                advice = f"The run is safe. To try again: hf-pose3d push {self.folder} {self.repo_id}"
                raise OSError(f"{error}\n{advice}") from error
            self.say(f"warning: {error}")

    def say(self, message: str) -> None:
        if self.accelerator.is_main_process:
            self.progress.write(message, sys.stderr)

    def close(self) -> None:
        self.progress.close()
        for tracker in self.accelerator.trackers:
            tracker.finish()
        self.accelerator.wait_for_everyone()

    def _log(self, step: int, values: Mapping[str, float], group: str) -> None:
        if self.accelerator.is_main_process:
            with open(self.folder / "log.jsonl", "a", encoding="utf-8") as file:
                print(json.dumps({"step": step, **values}), file=file)
            self.accelerator.log({f"{group}/{name}": value for name, value in values.items()}, step)
