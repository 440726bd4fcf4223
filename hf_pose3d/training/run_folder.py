"""A run's folder: checkpoints that `from_pretrained` loads, and the state to resume from."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from ..hub.cards import CARD, Provenance, is_replaceable, model_card, read_card
from ..hub.sharing import save_pipeline_settings
from .recipe import ADJUSTABLE_FIELDS, DATA_FIELDS, Recipe
from .starting_model import StoredSettings

FORMAT_VERSION = 2  # version 1 has no "labels", "origin" or recipe field "pipeline"
_LOCK, _SCRATCH = ".training.lock", ".training-scratch"
_PATH_FIELDS = {"model", "backbone", "depth_labeller", *DATA_FIELDS}


class RunFolder:
    def __init__(self, path: str | Path, recipe: Recipe) -> None:
        self.path, self.recipe = Path(path), recipe
        self.state_path, self._scratch = self.path / "training_state.pt", self.path / _SCRATCH
        self._data = [_public_name(path) for path in recipe.data]
        self._validation_data = [_public_name(path) for path in recipe.validation_data]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other runs. It must be new, empty or a run's."""
        is_new = not self.path.exists()
        if not is_new and not self.state_path.exists() and {p.name for p in self.path.iterdir()} - {_LOCK, _SCRATCH}:
            raise FileExistsError(f"{self.path} is not empty, and holds no run. Choose another --output-dir.")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise OSError(f"Another run is using {self.path}. Wait for it, or choose another --output-dir.") from None
        try:
            yield
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
            if not self.state_path.exists():
                with suppress(OSError):
                    (self.path / _LOCK).unlink()
                    if is_new:
                        self.path.rmdir()
            lock.release()

    def read_state(self) -> dict[str, Any] | None:
        """The state of this recipe's earlier run here, or None for a new folder. Another recipe's is refused."""
        if not self.state_path.exists():
            return None
        state = load_state(self.state_path)
        before, now = (_comparable(recipe) for recipe in (Recipe(**state["recipe"]), self.recipe))
        free = ADJUSTABLE_FIELDS | (DATA_FIELDS if "labels" in state else set())
        if changed := [name for name in now if name not in free and now[name] != before[name]]:
            raise ValueError(
                f"{self.path} holds a run with another {', '.join(changed)}. "
                f"Choose another --output-dir, or go on with that run by --recipe {self.state_path}."
            )
        return state

    def require_same_labels(self, state: Mapping[str, Any], labels: Sequence[str]) -> None:
        """Data is known by its labels' checksums, so it may move but not change."""
        if state.get("labels", labels) != labels:
            raise ValueError(
                f"{self.path} holds a run on other data: the labels are not those that it started with. "
                f"Choose another --output-dir, with --model {self.path} to go on from its weights."
            )

    def stored_settings(self) -> StoredSettings | None:
        """Those of the last export. A run goes on with them, since the model that it started from may have changed."""
        files = self.path / "config.json", self.path / "preprocessor_config.json"
        return StoredSettings(*(json.loads(file.read_bytes()) for file in files)) if files[0].exists() else None

    def has_edited_card(self) -> bool:
        return not is_replaceable(read_card(self.path))

    def save_state(self, state: Mapping[str, Any]) -> None:
        """One file, so that a run killed at any moment resumes from a whole one."""
        with self._staging() as staged:
            torch.save({"format_version": FORMAT_VERSION, "recipe": asdict(self.recipe), **state}, staged)
            staged.replace(self.state_path)

    def export(self, model: Any, processor: Any, step: int, metrics: Mapping[str, float], name: str = "") -> None:
        """Write a checkpoint with its card, into the run's folder or the subfolder `name`."""
        folder = self.path / name
        validation = self._validation_data or [f"{data} (held out)" for data in self._data]
        provenance = Provenance(model.origin, self._data, validation, step, self.recipe.license, metrics)
        with self._staging() as staged:
            model.save_pretrained(staged)
            processor.save_pretrained(staged)
            save_pipeline_settings(model, staged, self.recipe.pipeline)
            (staged / CARD).write_text(model_card(model.config, provenance), encoding="utf-8")
            if not folder.exists():
                staged.rename(folder)
                return
            if not is_replaceable(read_card(folder)):
                (staged / CARD).unlink()
            # The config goes last: until it is there, a new folder does not pass for a checkpoint.
            for file in sorted(staged.iterdir(), key=lambda file: file.name == "config.json"):
                file.replace(folder / file.name)

    def prune(self) -> None:
        """Delete the `step-N` checkpoints beyond the newest `keep_last`."""
        numbered = [path for path in self.path.glob("step-*") if path.name.removeprefix("step-").isdigit()]
        numbered.sort(key=lambda path: -int(path.name.removeprefix("step-")))
        for path in numbered[self.recipe.keep_last :]:
            with self._staging() as staged:
                shutil.rmtree(path.rename(staged))

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        """A free path on the folder's disk. Only the holder of the lock works there."""
        try:
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch.mkdir()
            yield self._scratch / "staged"
        except (OSError, RuntimeError, SafetensorError) as error:
            raise OSError(
                f"Could not write to {self.path}; is the disk full? ({error})\n"
                "The last save is intact: make room, and run the same command again."
            ) from error


def load_state(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["format_version"]
    except FileNotFoundError:
        raise
    except Exception as error:  # torch has no one error for a damaged file
        raise OSError(
            f"{path} is damaged or cut short, so the run cannot resume. "
            f"Restore a copy, or go on from its weights with --model {path.parent} and a new --output-dir."
        ) from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{path.parent} was trained by a newer hf_pose3d. Upgrade the package.")
    return state


def _comparable(recipe: Recipe) -> dict[str, Any]:
    """The fields, with one spelling for each path."""
    fields = asdict(recipe)
    for name in _PATH_FIELDS:
        paths = fields[name] if name in DATA_FIELDS else [fields[name]]
        fields[name] = [path and Path(path).resolve() for path in paths]
    return fields


def _public_name(data: str) -> str:
    """A card may be published, so it names a file without the folders above it."""
    is_on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+", data) and not Path(data).exists()
    return data if is_on_hub else Path(data).resolve().name
