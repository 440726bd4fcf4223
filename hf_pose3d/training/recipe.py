"""What a training run does, read from YAML."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, Literal

import yaml
from huggingface_hub.dataclasses import strict
from huggingface_hub.errors import StrictDataclassError

from ..inference.loading import FORMER_KEYS
from ..inference.options import check_range

RECIPES = Path(__file__).with_name("recipes")


class _Loader(yaml.SafeLoader):
    """Reads 1e-4 as a number, and `no` as a word, as YAML 1.2 does."""

    bool_values: ClassVar[dict] = {"true": True, "false": False} | {word: word for word in ("yes", "no", "on", "off")}


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), None)


@strict
@dataclass
class Recipe:
    """The fields are described in docs/training.md."""

    model_type: Literal["dcgct", "edd"]
    batch_size: int
    learning_rate: float | int
    max_steps: int = 0
    epochs: int = 0

    data: list[str] = field(default_factory=list)
    data_weights: list[float | int] = field(default_factory=list)
    validation_data: list[str] = field(default_factory=list)
    validation_fraction: float | int = 0
    depth_labeller: str | None = None
    augmentation: dict = field(default_factory=dict)

    model: str | None = None
    backbone: str | None = None
    config: dict = field(default_factory=dict)
    processor: dict = field(default_factory=dict)
    pipeline: dict[str, float | int | None] = field(default_factory=dict)

    optimizer: Literal["adamw", "amsgrad", "muon"] = "adamw"
    muon_convolutions: bool = False
    weight_decay: float | int = 0
    rate_factors: dict[str, float | int] = field(default_factory=dict)
    freeze_batch_norm: bool = False
    warmup_steps: int = 0
    decay_fraction: float | int = 0
    epoch_factors: list[float | int] = field(default_factory=list)
    max_grad_norm: float | int | None = None
    ema_decay: float | int = 0
    seed: int = 0

    mixed_precision: Literal["no", "bf16", "fp16"] | None = None
    gradient_accumulation_steps: int = 1
    activation_checkpointing: bool = False
    num_workers: int = 0
    max_minutes: float | int | None = None

    log_every: int = 50
    save_every: int = 500
    evaluate_every: int = 2000
    keep_best: bool = True
    keep_last: int = 0
    log_with: list[str] = field(default_factory=list)
    push_to_hub: str | bool = False
    hub_public: bool = False
    license: str = "other"

    def __post_init__(self) -> None:
        # Stored runs and recipes from before there was a `pipeline` field have its settings under `processor`.
        moved = {new: self.processor[old] for old, new in FORMER_KEYS.items() if old in self.processor}
        self.processor = {name: value for name, value in self.processor.items() if name not in FORMER_KEYS}
        self.pipeline = moved | self.pipeline

    def validate_pipeline(self) -> None:
        if set(self.pipeline) - (set(FORMER_KEYS.values()) if self.model_type == "edd" else set()):
            raise ValueError("pipeline takes only crop_refinement and lifted_share, and only for an edd model.")
        check_range("lifted_share", self.pipeline.get("lifted_share"), 0, 1)

    def validate_processor(self) -> None:
        for name, value in self.processor.items():
            if isinstance(value, str) and name != "depth_axis":
                raise ValueError(f"The processor's {name} cannot be a word, such as {value!r}.")

    def validate_ranges(self) -> None:
        if min(self.max_steps, self.epochs) < 0 or not (self.max_steps or self.epochs):
            raise ValueError("Give max_steps or epochs, at least 1.")
        for name in (
            "batch_size",
            "gradient_accumulation_steps",
            "log_every",
            "save_every",
            "evaluate_every",
        ):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1.")
        for name in (
            "learning_rate",
            "weight_decay",
            "warmup_steps",
            "max_grad_norm",
            "max_minutes",
            "keep_last",
            "num_workers",
            "seed",
        ):
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} must not be negative.")
        if not (0 <= self.validation_fraction < 1 and 0 <= self.ema_decay < 1 and 0 <= self.decay_fraction <= 1):
            raise ValueError("validation_fraction, ema_decay and decay_fraction must be between 0 and 1.")
        if (
            self.data
            and self.data_weights
            and (len(self.data_weights) != len(self.data) or min(self.data_weights) <= 0)
        ):
            raise ValueError("data_weights needs one positive weight for each entry of data.")


# These may change when a run is resumed. Any other change makes it a different run.
ADJUSTABLE_FIELDS = {
    "max_steps",
    "max_minutes",
    "num_workers",
    "activation_checkpointing",
    "gradient_accumulation_steps",
    "mixed_precision",
    "pipeline",
}
ADJUSTABLE_FIELDS |= {"log_every", "save_every", "evaluate_every", "keep_best", "keep_last", "log_with"}
ADJUSTABLE_FIELDS |= {"epochs", "push_to_hub", "hub_public", "license"}
DATA_FIELDS = {"data", "validation_data"}


def build_checked[T](cls: type[T], values: Mapping[str, Any], section: str) -> T:
    """Construct a dataclass, refusing a misspelt field: transformers' configs would store it silently."""
    known = {field.name for field in fields(cls)}  # type: ignore[arg-type]
    if unknown := set(values) - known:
        name = min(map(str, unknown))
        hint = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1))
        raise ValueError(f"Unknown {section} field: {name}.{hint}")
    try:
        return cls(**values)
    except (StrictDataclassError, TypeError) as error:
        raise ValueError(f"Invalid {section}: {_first_cause(error)}") from error


def _first_cause(error: Exception) -> str:
    """A strict dataclass's message, without its headings and its account of each type of a union."""
    text = re.sub(r"<class '(\w+)'>", r"\1", " ".join(str(error).split()))
    return re.sub(r"^[\w ]+ error for \w+ '\w+': |(Type|Value)Error: | Errors: .*", "", text)


def parse_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"Invalid YAML: {' '.join(str(error).split())}") from error


def load_recipe(source: str | Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> Recipe:
    """From a bundled recipe's name, a YAML file or the fields themselves.

    An override's key may reach into a section, as in `config.hidden_size`.
    """
    values = _read_fields(source) if isinstance(source, str) else dict(source)
    for key, value in (overrides or {}).items():
        section, _, name = key.partition(".")
        values[section] = _merged(values.get(section), {name: value}) if name else value
    return build_checked(Recipe, values, "recipe")


def _read_fields(name_or_path: str) -> dict[str, Any]:
    bundled = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
    path = bundled.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise FileNotFoundError(f"No recipe {name_or_path!r}. Give a YAML file or one of: {', '.join(bundled)}.")
    values = parse_yaml(path.read_text(encoding="utf-8-sig"))
    if not isinstance(values, dict):
        raise ValueError(f"{path} must hold recipe fields, one `name: value` a line.")
    if (base_name := values.pop("extends", None)) is None:
        return values
    if base_name not in bundled:
        raise ValueError(f"{path} must extend one of: {', '.join(bundled)}.")
    base = _read_fields(base_name)
    return base | {key: _merged(base.get(key), value) for key, value in values.items()}


def _merged(old: Any, new: Any) -> Any:
    """Sections add up. Any other value is replaced, and `Recipe` then checks its type."""
    return old | new if isinstance(old, dict) and isinstance(new, dict) else new
