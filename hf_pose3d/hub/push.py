"""Pushing what is on disk."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from transformers import AutoModelForPoseEstimation, AutoProcessor

from ..inference.loading import SETTINGS_NAME
from .cards import CARD, is_replaceable, read_card, shown_pictures, stamped
from .repository import Pushed, Repository, reporting_hub_errors
from .sharing import PROCESSOR, push_model

_CHECKPOINT_FILES = ("config.json", "model.safetensors", PROCESSOR, CARD)
_DATASET_COLUMNS = {"format_version", "skeleton", "image_size", "intrinsics"}  # both of our schemas have these


def push_folder(folder: Path, repo_id: str, private: bool = True) -> Pushed:
    """Push a checkpoint or a prepared dataset, with its card. Nothing else in the folder leaves the machine."""
    card = read_card(folder)
    pictures = {name: folder / name for name in shown_pictures(card, folder)}
    if not (folder / "config.json").is_file():
        files = _splits(folder) | pictures | ({CARD: folder / CARD} if card else {})
        with reporting_hub_errors(repo_id):
            return Repository(repo_id, private, repo_type="dataset").commit(files, replacing=["*.parquet"])

    with reporting_hub_errors(repo_id):
        model = AutoModelForPoseEstimation.from_pretrained(folder, trust_remote_code=False)
        has_processor = (folder / PROCESSOR).is_file()
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False) if has_processor else None
        if model.origin.is_public and not is_replaceable(card):
            card = stamped(card)  # a bundled card is ours, not the user's
        model.origin = replace(model.origin, card="")  # its card goes up whole, so need not be quoted
        return push_model(
            model, repo_id, processor, card, partial(_copy_extras, folder, list(pictures)), private=private
        )


def _copy_extras(folder: Path, pictures: list[str], target: Path) -> None:
    """The card's pictures, and what a saved pipeline has besides its model."""
    settings = json.loads((folder / SETTINGS_NAME).read_bytes()) if (folder / SETTINGS_NAME).is_file() else {}
    subfolders = [name for name, value in settings.items() if value == name and name.isidentifier()]
    parts = [f"{subfolder}/{name}" for subfolder in subfolders for name in _CHECKPOINT_FILES]
    for name in [*pictures, SETTINGS_NAME, *parts]:
        if (folder / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, target / name)


def _splits(folder: Path) -> dict[str, Path]:
    """The parquet files at the top of `folder`, which must all be ours."""
    paths = sorted(path for path in folder.glob("[!.]*.parquet") if path.is_file())
    if not paths:
        raise FileNotFoundError(f"{folder} is not a bundled name, a checkpoint (config.json) or a dataset (.parquet).")
    for path in paths:
        try:
            columns = set(pq.read_schema(path).names)
        except pa.ArrowException:
            columns = set()
        if not columns >= _DATASET_COLUMNS:
            raise ValueError(f"{path} is not a split of a prepared pose dataset, so nothing was pushed.")
    return {path.name: path for path in paths}
