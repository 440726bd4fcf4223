"""What a training run does, read from YAML."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml
from huggingface_hub.dataclasses import strict
from huggingface_hub.errors import StrictDataclassError

RECIPES = Path(__file__).with_name("recipes")
T = TypeVar("T")


class _Loader(yaml.SafeLoader):
    """Reads 1e-4 as a number, as YAML 1.2 does."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), None)


@strict
@dataclass
class Recipe:
    """The fields are described in docs/training.md."""

    model_type: Literal["dcgct", "edd"]
    max_steps: int
    batch_size: int
    learning_rate: float | int
    data: list[str] = field(default_factory=list)
    model: str | None = None
    backbone: str | None = None
    config: dict = field(default_factory=dict)
    processor: dict = field(default_factory=dict)
    augmentation: dict = field(default_factory=dict)
    optimizer: Literal["adamw", "amsgrad", "muon"] = "adamw"
    weight_decay: float | int = 0.0
    rate_factors: dict = field(default_factory=dict)
    warmup_steps: int = 0
    decay_steps: int = 0
    max_grad_norm: float | int | None = None
    mixed_precision: Literal["no", "bf16", "fp16"] | None = None
    seed: int = 0
    num_workers: int = 0
    log_every: int = 50
    save_every: int = 500
    evaluate_every: int = 2000

    def validate_counts(self) -> None:
        for name in ("max_steps", "batch_size", "log_every", "save_every", "evaluate_every"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1.")


def build_checked(cls: type[T], values: Mapping[str, Any], section: str) -> T:
    """Construct a dataclass, refusing a misspelt field: transformers' configs would store it silently."""
    known = {field.name for field in fields(cls)}  # type: ignore[arg-type]
    if unknown := set(values) - known:
        raise ValueError(f"Unknown {section} field: {', '.join(sorted(unknown))}.")
    try:
        return cls(**values)
    except (StrictDataclassError, TypeError) as error:
        raise ValueError(f"Invalid {section}: {' '.join(str(error).split())}") from error


def parse_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"Invalid YAML: {' '.join(str(error).split())}") from error


def load_recipe(name_or_path: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A bundled recipe or a YAML file. An override's key may reach into a section, as in `config.hidden_size`."""
    bundled = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
    path = bundled.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise FileNotFoundError(f"No recipe {name_or_path!r}. Give a YAML file or one of: {', '.join(bundled)}.")
    values = parse_yaml(path.read_text(encoding="utf-8-sig"))
    if not isinstance(values, dict):
        raise ValueError(f"{path} must hold recipe fields, one `name: value` a line.")
    for key, value in (overrides or {}).items():
        section, _, name = key.partition(".")
        values[section] = values.get(section, {}) | {name: value} if name else value
    return build_checked(Recipe, values, "recipe")
