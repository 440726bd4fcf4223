"""Pushing what is in memory. The models' and processors' `push_to_hub` lead here."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core import get_skeleton
from ..inference.loading import FORMER_KEYS, SETTINGS_NAME, write_settings
from ..models.mixins import Origin
from .cards import CARD, Provenance, card_to_push, is_replaceable, model_card, write_card
from .repository import Pushed, Repository

PROCESSOR = "preprocessor_config.json"
# A processor's settings that must agree with the config, and those that must be as in training.
_SET_BY_CONFIG = ("normalization", "use_joint_mask", "use_refinement", "face_middle_frame")
_SET_BY_TRAINING = ("depth_axis", "image_mean", "image_std")
# An earlier model's files, which would be loaded with the new one if they stayed.
_REPLACED = ("model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors", SETTINGS_NAME)


def save_inherited(model: Any, folder: Path) -> None:
    """What a loaded model takes along to wherever it is saved: its terms, and the pipeline's settings for it."""
    if model.origin.card:
        write_card(folder, model_card(model.config, Provenance(model.origin)))
    save_pipeline_settings(model, folder, {})


def save_pipeline_settings(model: Any, folder: Path, overrides: Mapping[str, Any]) -> None:
    origin = model.origin
    inherited = _stored_settings(origin) if origin else {}
    # A value that repeats its name stands for a subfolder, which only a pipeline saves.
    settings = {name: value for name, value in inherited.items() if value != name}
    if origin and origin.is_changed:
        # Another lifter would dilute what the new data has taught.
        settings = {name: value for name, value in settings.items() if "lift" not in name}
    if inherited or overrides:
        write_settings(folder, {**settings, **overrides})


def _stored_settings(origin: Origin) -> dict[str, Any]:
    if origin.pipeline:
        return json.loads(origin.pipeline)
    former = json.loads(origin.processor or "{}")
    return {new: former[old] for old, new in FORMER_KEYS.items() if former.get(old)}


def push_settings(part: Any, repo_id: str, tags: str | Sequence[str] | None = None, **options: Any) -> Pushed:
    """Push a config or a processor."""
    options.pop("max_shard_size", None)
    repository = Repository(repo_id, **options)
    with tempfile.TemporaryDirectory() as folder:
        part.save_pretrained(folder)
        files = _files_in(folder)
        if tags:
            on_hub = repository.read(CARD)
            files[CARD] = card_to_push(on_hub, on_hub, "", repository.id, _as_tags(tags)).encode()
        return repository.commit(files)


def push_model(
    model: Any,
    repo_id: str,
    processor: Any = None,
    card: str | None = None,
    save_extras: Callable[[Path], None] | None = None,
    tags: str | Sequence[str] | None = None,
    max_shard_size: int | str = "50GB",
    **options: Any,
) -> Pushed:
    """Push a model with a processor that fits it, a card, and what `save_extras` adds to their folder."""
    if processor is not None and (misfits := _misfits(processor, model.default_processor(), _SET_BY_CONFIG)):
        raise ValueError(f"The processor does not fit the model: they differ in {', '.join(misfits)}.")
    repository = Repository(repo_id, **options)
    processor = processor or _processor_to_push(model, repository)
    generated, on_hub = model_card(model.config, Provenance(model.origin)), repository.read(CARD)
    if is_replaceable(card or "") and not is_replaceable(on_hub):
        repository.notes.append("The card on the Hub was kept, since a person has written or edited it.")
    every_tag = [*(model.model_tags or []), *_as_tags(tags)]
    text = card_to_push(card or generated, on_hub, generated, repository.id, every_tag)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, max_shard_size=max_shard_size)
        if processor is not None:
            processor.save_pretrained(folder)
        if save_extras:
            save_extras(Path(folder))
        return repository.commit(_files_in(folder) | {CARD: text.encode()}, replacing=_REPLACED)


def _processor_to_push(model: Any, repository: Repository) -> Any:
    """None if the repository's own processor fits the model."""
    default = model.default_processor()
    saved = _parse_processor(model.origin.processor if model.origin else "", default)
    if saved is not None:
        saved.skeleton = default.skeleton  # the model may have been given other joints since
    is_saved_usable = saved is not None and not _misfits(saved, default, _SET_BY_CONFIG)
    own, settings = (saved, _SET_BY_CONFIG + _SET_BY_TRAINING) if is_saved_usable else (default, _SET_BY_CONFIG)
    on_hub = _parse_processor(repository.read(PROCESSOR), default)
    if on_hub is not None and not _misfits(on_hub, own, settings):
        return None
    if PROCESSOR in repository.files:
        repository.notes.append(f"The processor in {repository.id} did not fit this model, and was replaced.")
    return own


def _parse_processor(text: str, like: Any) -> Any:
    """None unless `text` is the saved form of a processor of the same class."""
    try:
        settings = json.loads(text)
        is_same_class = type(like).__name__ in settings.values()
        return type(like).from_dict(settings) if is_same_class else None
    except ValueError:
        return None


def _misfits(processor: Any, reference: Any, settings: Sequence[str]) -> list[str]:
    if not isinstance(processor, type(reference)):
        return ["their kind"]
    given, expected = (json.loads(side.to_json_string()) for side in (processor, reference))
    is_same_skeleton = get_skeleton(processor.skeleton) == get_skeleton(reference.skeleton)
    return [name for name in settings if given.get(name) != expected.get(name)] + ["skeleton"] * (not is_same_skeleton)


def _files_in(folder: str) -> dict[str, Path | bytes]:
    return {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*") if path.is_file()}


def _as_tags(tags: str | Sequence[str] | None) -> list[str]:
    return [tags] if isinstance(tags, str) else list(tags or ())
