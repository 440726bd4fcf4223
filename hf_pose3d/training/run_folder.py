"""A run's folder: checkpoints that `from_pretrained` loads, and the state to resume from."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from ..formats.atomic import SCRATCH_PREFIX, atomic_output, require_new_folder
from ..hub.cards import Provenance, model_card
from .recipe import ADJUSTABLE_FIELDS, Recipe
from .starting_model import StoredSettings

FORMAT_VERSION = 1


class RunFolder:
    def __init__(self, path: str | Path, recipe: Recipe) -> None:
        self.path, self.recipe = Path(path), recipe
        self.state_path = self.path / "training_state.pt"

    def open(self) -> dict[str, Any] | None:
        """The state of this recipe's earlier run here, or None for a new folder. Anything else is refused."""
        for leftover in self.path.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(leftover)
        if not self.state_path.exists():
            require_new_folder(self.path)
            return None
        state = torch.load(self.state_path, map_location="cpu", weights_only=True)
        if state["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{self.path} was trained by a newer hf_pose3d. Upgrade the package.")
        before, now = asdict(Recipe(**state["recipe"])), asdict(self.recipe)
        if changed := [name for name in now if name not in ADJUSTABLE_FIELDS and now[name] != before[name]]:
            raise ValueError(f"{self.path} holds a run with another {', '.join(changed)}. Choose another --output-dir.")
        return state

    def stored_settings(self) -> StoredSettings | None:
        """Those of the last export. A run goes on with them, since the model that it started from may have changed."""
        files = self.path / "config.json", self.path / "preprocessor_config.json"
        return StoredSettings(*(json.loads(file.read_bytes()) for file in files)) if files[0].exists() else None

    def save_state(self, state: Mapping[str, Any]) -> None:
        """One file, so that a run killed at any moment resumes from a whole one."""
        with self._reporting_failure(), atomic_output(self.state_path) as staged:
            torch.save({"format_version": FORMAT_VERSION, "recipe": asdict(self.recipe), **state}, staged)

    def export(self, model: Any, processor: Any, step: int, metrics: Mapping[str, float], name: str = "") -> None:
        """Write a checkpoint with its card, into the run's folder or the subfolder `name`."""
        recipe, folder = self.recipe, self.path / name
        data = [_public_name(path) for path in recipe.data]
        validation = [_public_name(path) for path in recipe.validation_data] or [f"{n} (held out)" for n in data]
        provenance = Provenance(model.origin, data, validation, step, recipe.license, metrics)
        with self._reporting_failure(), tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=self.path) as scratch:
            staged = Path(scratch, "checkpoint")
            model.save_pretrained(staged)
            processor.save_pretrained(staged)
            (staged / "README.md").write_text(model_card(model.config, provenance), encoding="utf-8")
            if not folder.exists():
                staged.rename(folder)
                return
            # The config goes last: until it is there, a new folder does not pass for a checkpoint.
            for file in sorted(staged.iterdir(), key=lambda file: file.name == "config.json"):
                file.replace(folder / file.name)

    def prune(self) -> None:
        """Delete the `step-N` checkpoints beyond the newest `keep_last`."""
        numbered = [path for path in self.path.glob("step-*") if path.name.removeprefix("step-").isdigit()]
        numbered.sort(key=lambda path: -int(path.name.removeprefix("step-")))
        for path in numbered[self.recipe.keep_last :]:
            shutil.rmtree(path.rename(path.with_name(SCRATCH_PREFIX + path.name)))

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, SafetensorError) as error:
            raise OSError(
                f"Could not write to {self.path}; is the disk full? ({error})\n"
                "The last save is intact: make room, and run the same command again."
            ) from error


def _public_name(path: str) -> str:
    """A card may be published, so it names a file without the folders above it."""
    return Path(path).resolve().name if Path(path).exists() else path
