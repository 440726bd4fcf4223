"""The bundled weights, as ordinary `save_pretrained` folders."""

from functools import wraps
from pathlib import Path
from typing import Any

from transformers import AutoConfig, PreTrainedConfig

_BUNDLED = {config.parent.name: config.parent for config in sorted(Path(__file__).parent.glob("*/config.json"))}


def checkpoint_path(name: str) -> str:
    """The folder of a bundled checkpoint, for `from_pretrained`."""
    if name not in _BUNDLED:
        raise ValueError(f"No checkpoint named {name!r} is bundled. Choose one of: {', '.join(_BUNDLED)}.")
    return str(_BUNDLED[name])


def resolve_checkpoint(name_or_path: str) -> str:
    """A bundled checkpoint's folder; an existing folder or a Hub name as it is."""
    return name_or_path if Path(name_or_path).is_dir() else str(_BUNDLED.get(name_or_path, name_or_path))


def accept_bundled_names(*classes: Any) -> None:
    """Make each class's `from_pretrained` take a bundled name as well."""
    for owner in classes:
        owner.from_pretrained = classmethod(_resolving(owner.from_pretrained.__func__))


def _resolving(from_pretrained: Any) -> Any:
    @wraps(from_pretrained)
    def load(cls: type, pretrained_model_name_or_path: Any, *args: Any, **options: Any) -> Any:
        if isinstance(pretrained_model_name_or_path, str):
            pretrained_model_name_or_path = resolve_checkpoint(pretrained_model_name_or_path)
        return from_pretrained(cls, pretrained_model_name_or_path, *args, **options)

    return load


def load_config(name_or_path: str) -> PreTrainedConfig:
    try:
        return AutoConfig.from_pretrained(resolve_checkpoint(name_or_path), trust_remote_code=False)
    except OSError as error:
        raise OSError(
            f"No checkpoint {name_or_path} is bundled ({', '.join(_BUNDLED)}), in a folder, or within reach on the Hub."
        ) from error
