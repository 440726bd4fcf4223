"""Checkpoints by name, with the settings that inference keeps beside their weights."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForPoseEstimation, AutoProcessor
from transformers.utils import IMAGE_PROCESSOR_NAME, cached_file

from ..checkpoints import load_config, resolve_checkpoint

DEFAULT_PHOTO_MODEL = "edd-small"
DEFAULT_LIFTER = "dcgct-body"
DEFAULT_SEQUENCE_LIFTER = "dcgct-body-27f"
SETTINGS_NAME = "pipeline_config.json"
# Checkpoints from before there was a settings file have these in their processor's.
FORMER_KEYS = {"closer_look": "crop_refinement", "lifted_share": "lifted_share"}
_INPUTS = {"edd": "photos and video", "dcgct": "2D keypoints"}


def load_model(name: str, model_type: str | None = None, **hub_options: Any) -> Any:
    """From a bundled name, a folder or a Hub name."""
    config = None if hub_options else load_config(name)
    try:
        model = AutoModelForPoseEstimation.from_pretrained(
            resolve_checkpoint(name), config=config, trust_remote_code=False, **hub_options
        )
    except SafetensorError as error:
        raise OSError(f"The weights of {name} are damaged or cut short. Copy or download them again.") from error
    check_model_type(model, model_type)
    return model


def check_model_type(model: Any, model_type: str | None) -> None:
    if model_type not in (None, model.config.model_type):
        raise ValueError(f"For {_INPUTS[model_type]}, use a model of type {model_type}, not {model.config.model_type}.")


def load_processor(name: str, **hub_options: Any) -> Any:
    return AutoProcessor.from_pretrained(resolve_checkpoint(name), trust_remote_code=False, **hub_options)


def default_device() -> Any:
    """An accelerator if there is one, as transformers' pipelines choose."""
    return torch.accelerator.current_accelerator(check_available=True) or "cpu"


def read_settings(name: str, **hub_options: Any) -> dict[str, Any]:
    """The checkpoint's `pipeline_config.json`, or what stands for it."""
    if (settings := _read_json(name, SETTINGS_NAME, hub_options)) is not None:
        return settings
    former = _read_json(name, IMAGE_PROCESSOR_NAME, hub_options) or {}
    return {new: former[old] for old, new in FORMER_KEYS.items() if old in former}


def write_settings(folder: str | PathLike[str], settings: Mapping[str, Any]) -> None:
    Path(folder, SETTINGS_NAME).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")


def _read_json(name: str, filename: str, hub_options: dict[str, Any]) -> dict[str, Any] | None:
    path = cached_file(resolve_checkpoint(name), filename, _raise_exceptions_for_missing_entries=False, **hub_options)
    try:
        return None if path is None else dict(json.loads(Path(path).read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The {filename} of {name} is not a JSON object: {error}") from error
