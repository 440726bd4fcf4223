"""What the loop needs to know of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from datasets import Dataset, Features
from transformers import PreTrainedModel

from ..data.batches import BatchBuilder
from ..data.schemas import read_dataset
from .recipe import Recipe


@dataclass
class Task:
    model: PreTrainedModel
    processor: Any
    build_batch: BatchBuilder
    num_samples: int
    evaluate: Callable[[], dict[str, float]] | None


def read_splits(recipe: Recipe, schema: Features) -> tuple[list[Dataset], list[Dataset]]:
    """The training and the validation splits of the recipe's data."""
    datasets = [read_dataset(path, schema) for path in recipe.data]
    train, validation = ([splits[name] for splits in datasets if name in splits] for name in ("train", "validation"))
    if not train:
        raise ValueError("There is no training split. Give --data a folder made by a script in datasets_scripts/.")
    return train, validation
