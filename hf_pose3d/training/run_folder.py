"""A run's folder: a checkpoint that `from_pretrained` loads, the state to resume from, and a log."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ..formats.atomic import atomic_output, require_new_folder
from .recipe import Recipe
from .task import Task

FORMAT_VERSION = 1
# These may change when a run is resumed. Any other change makes it a different run.
_ADJUSTABLE = {"max_steps", "decay_steps", "num_workers", "log_every", "save_every", "evaluate_every"}


class RunFolder:
    def __init__(self, path: str | Path, recipe: Recipe) -> None:
        self.path, self.recipe = Path(path), recipe
        self.state_path = self.path / "training_state.pt"

    def load_state(self) -> dict[str, Any] | None:
        """The state of this recipe's earlier run here, or None for a new folder. Anything else is refused."""
        if not self.state_path.exists():
            if not all(entry.name.startswith(".partial-") for entry in self.path.glob("*")):
                require_new_folder(self.path)
            return None
        state = torch.load(self.state_path, map_location="cpu", weights_only=True)
        if state["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{self.path} was trained by a newer hf_pose3d. Upgrade the package.")
        before, now = asdict(Recipe(**state["recipe"])), asdict(self.recipe)
        if changed := [name for name in now if name not in _ADJUSTABLE and now[name] != before[name]]:
            raise ValueError(f"{self.path} holds a run with another {', '.join(changed)}. Choose another --output-dir.")
        return state

    def save(self, task: Task, state: Mapping[str, Any]) -> None:
        """The state is one file, written first, so a run killed at any moment resumes from a whole one."""
        with atomic_output(self.state_path) as staged:
            torch.save({"format_version": FORMAT_VERSION, "recipe": asdict(self.recipe), **state}, staged)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path) as scratch:
            task.model.save_pretrained(scratch)
            task.processor.save_pretrained(scratch)
            for file in Path(scratch).iterdir():
                file.replace(self.path / file.name)

    def log(self, record: Mapping[str, float]) -> None:
        with open(self.path / "log.jsonl", "a", encoding="utf-8") as file:
            print(json.dumps(record), file=file)
