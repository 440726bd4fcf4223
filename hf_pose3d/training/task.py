"""What the loop needs to know of a model, and the set-up that both models share."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc
import torch
from datasets import Dataset
from PIL import Image
from transformers import PreTrainedModel

from ..core import Skeleton, get_skeleton
from ..data.batches import Samples
from ..data.schemas import skeleton_of
from .recipe import Recipe

NUM_PICTURES = 4
# Stored runs hold checksums that depend on both of these.
_LABEL_COLUMNS = ("image_size", "intrinsics", "keypoints_2d", "keypoints_3d", "annotations")
_ROWS_PER_READ = 100


@dataclass
class Task:
    """
    Attributes:
        datasets: The training and the validation data, by which a run knows that it resumes on the same.
        evaluate: All processes must call it together.
        goal: Turns the metrics into one number to lower.
        prepare_batch: Turns a batch that is on the training device into the model's inputs. The generator is on that
            device too, and depends only on the run's seed, the step and the process.
    """

    model: PreTrainedModel
    processor: Any
    samples: Samples
    evaluate: Callable[[Any], dict[str, float]] | None
    goal: Callable[[dict[str, float]], float]
    draw: Callable[[Any], list[Image.Image]]
    datasets: Sequence[Dataset]
    prepare_batch: Callable[[dict[str, Any], torch.Generator], dict[str, Any]] = lambda batch, generator: batch


def read_splits(
    recipe: Recipe, open_data: Callable[[str, float], dict[str, Dataset]]
) -> tuple[list[Dataset], list[Dataset]]:
    """The training and the validation data."""
    opened = [open_data(path, 0 if recipe.validation_data else recipe.validation_fraction) for path in recipe.data]
    if not opened or not all("train" in splits for splits in opened):
        raise ValueError("Give --data one or more files, prepared folders or Hub datasets, each with a train split.")
    validation = [splits["validation"] for splits in opened if "validation" in splits]
    if recipe.validation_data:
        # A file or a dataset with a single split was named for this purpose, whatever its split is called.
        given = [open_data(path, 0) for path in recipe.validation_data]
        validation = [splits.get("validation") or splits.get("test") or next(iter(splits.values())) for splits in given]
    return [splits["train"] for splits in opened], validation


def label_checksum(dataset: Dataset) -> str:
    """Of the joints and the cameras. It leaves out names and pictures, so that data may be moved or renamed."""
    checksum = hashlib.sha256()
    columns = [name for name in _LABEL_COLUMNS if name in dataset.column_names]
    for table in dataset.select_columns(columns).with_format("arrow").iter(_ROWS_PER_READ):
        lists = [table[name] for name in columns if name != "annotations"]
        if "annotations" in columns:
            people = pc.list_flatten(table["annotations"])
            lists += [pc.struct_field(people, name) for name in ("keypoints", "keypoints_3d", "bbox")]
        for values in lists:
            checksum.update(pc.list_flatten(values).to_numpy().tobytes())
    return checksum.hexdigest()


def choose_skeleton(recipe: Recipe, current: Skeleton, datasets: Sequence[Dataset]) -> Skeleton:
    """The recipe's, if it names one. Else the model's, unless the data has joints that it lacks."""
    if "skeleton" in recipe.config:
        return get_skeleton(recipe.config["skeleton"])
    skeletons = [skeleton_of({"skeleton": text}) for dataset in datasets for text in dataset.unique("skeleton")]
    new_joints = {name for skeleton in skeletons for name in skeleton.joint_names} - set(current.joint_names)
    if not new_joints:
        return current
    for skeleton in skeletons:
        if new_joints <= set(skeleton.joint_names):
            return skeleton
    raise ValueError("The datasets add different joints. Name a skeleton that has them all with --config.skeleton.")
