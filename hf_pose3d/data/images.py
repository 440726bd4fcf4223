"""Training batches for EDD."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from datasets import Dataset, concatenate_datasets
from PIL import Image

from ..core import Camera, Skeleton, get_skeleton
from ..core.images import resize, to_rgb
from ..models.edd import EDDImageProcessor
from ..models.edd.people import People
from .batches import EVERYTHING, Samples
from .depth_labels import DepthLabeller
from .image_augmentation import ImageAugmentation
from .schemas import skeleton_of


class ImageSamples(Samples):
    """Each image is a sample, read from disk when it is needed.

    Args:
        depth_labeller: A lifter's name or folder. It labels depth where the data has none, which keeps the model's
            depth from drifting. None leaves such people without.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        processor: EDDImageProcessor,
        augmentation: ImageAugmentation | None = None,
        depth_labeller: str | None = "dcgct-body",
    ) -> None:
        self.processor, self.augmentation = processor, augmentation or ImageAugmentation()
        datasets = [_with_crowds_repeated(dataset, self.augmentation.crowd_visits) for dataset in datasets]
        self.dataset, self.sizes = concatenate_datasets(datasets), [len(dataset) for dataset in datasets]
        self.skeleton = get_skeleton(processor.skeleton)
        self.is_labelled = np.array([_ever_labelled(dataset, self.skeleton) for dataset in datasets])
        labeller = DepthLabeller(depth_labeller) if depth_labeller else None
        self.labeller = labeller if labeller and labeller.suits(self.skeleton) else None

    def read(self, row: dict[str, Any]) -> tuple[Image.Image, People]:
        image = to_rgb(row["image"])
        people = self.processor.read_people(row | {"skeleton": skeleton_of(row)}, image.size)
        if self.labeller:
            camera = Camera.for_image(image.size, row["intrinsics"])
            people = self.labeller.complete(people, self.skeleton, camera, self.processor.depth_axis)
        return image, people

    def build(self, indices: np.ndarray, rng: np.random.Generator, share: slice = EVERYTHING) -> dict[str, Any]:
        side = int(rng.choice(self.augmentation.crop_sizes))
        crops, labels = [], []
        for index, own_rng in zip(indices[share].tolist(), rng.spawn(len(indices))[share], strict=True):
            image, people = self.read(self.dataset[index])
            # A joint that a dataset lists but never labels says nothing of whether it is in view.
            is_labelled = self.is_labelled[np.searchsorted(np.cumsum(self.sizes), index, side="right")]
            people = replace(people, visibility=np.where(is_labelled, people.visibility, np.nan))
            # A large photo is first brought down to the size at which the model will meet it.
            size = self.processor.input_size(image.size)
            if size[0] < image.width and size[1] < image.height:
                scaling = np.diag(np.divide(size, image.size)) @ np.eye(2, 3)
                people = people.transformed(scaling, self.skeleton)
                image = resize(image, size)
            crop, people = self.augmentation(image, people, self.skeleton, side, own_rng)
            crops.append(crop)
            labels.append({name: torch.from_numpy(values) for name, values in people.to_labels(crop.size).items()})
        return {name: torch.from_numpy(values) for name, values in self.processor.stack(crops).items()} | {
            "labels": labels
        }


def _with_crowds_repeated(dataset: Dataset, most_visits: int) -> Dataset:
    if most_visits <= 1:
        return dataset
    counts = [sum(any(person["keypoints"][2::3]) for person in people) for people in dataset["annotations"]]
    return dataset.select(np.repeat(np.arange(len(dataset)), np.clip(counts, 1, most_visits)), keep_in_memory=True)


def _ever_labelled(dataset: Dataset, skeleton: Skeleton) -> np.ndarray:
    labelled: set[str] = set()
    for row in dataset.select_columns(["skeleton", "annotations"]):
        names = skeleton_of(row).joint_names
        for person in row["annotations"]:
            labelled.update(name for name, flag in zip(names, person["keypoints"][2::3], strict=True) if flag > 0)
        if labelled >= set(skeleton.joint_names):
            break
    return np.isin(skeleton.joint_names, list(labelled))
