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
from ..models.kernels import constant
from .batches import EVERYTHING, Samples
from .canvases import Look, Tile, pack, paint
from .depth_labels import DepthLabeller
from .image_augmentation import ImageAugmentation
from .schemas import skeleton_of

# Less than this of a person is too little to learn from, and too much to call background.
_MIN_JOINTS, _MIN_AREA = 3, 15**2
_MODEL_LABELLED_WEIGHT = 0.5  # of a lifter's depth in the loss, beside true depth


class ImageSamples(Samples):
    """Each image is a sample, read from disk when it is needed.

    Args:
        augmentation: None gives each whole image as the processor would.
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
        self.processor, self.augmentation = processor, augmentation
        if augmentation:
            datasets = [_with_crowds_repeated(dataset, augmentation.crowd_visits) for dataset in datasets]
        self.dataset, self.sizes = concatenate_datasets(datasets), [len(dataset) for dataset in datasets]
        self.skeleton = get_skeleton(processor.skeleton)
        if augmentation and not self.skeleton.mirror_pairs:
            # Numbered joints may have sides all the same, which a mirror image would teach the wrong way round.
            self.augmentation = replace(augmentation, flip=0)
        self.is_labelled = np.array([_ever_labelled(dataset, self.skeleton) for dataset in datasets])
        if not self.is_labelled.any():
            raise ValueError("No joint of the model is labelled. Photos of nobody need others of people beside them.")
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
        """The labels, and the plan of the images that `prepare` paints."""
        side = int(rng.choice(self.augmentation.crop_sizes)) if self.augmentation else 0
        rngs = rng.spawn(len(indices))[share]
        plans = [self._plan(int(index), indices, side, own) for index, own in zip(indices[share], rngs, strict=True)]
        canvases, looks, labels = zip(*plans, strict=True)
        sizes = [tiles[-1].box[2:] for tiles in canvases]
        size = np.max(sizes, 0)
        return {
            "canvases": pack(canvases, looks),
            "size": size.tolist(),
            "is_padded": bool((sizes != size).any()),
            "labels": list(labels),
        }

    def prepare(self, batch: dict[str, Any], generator: torch.Generator | None = None) -> dict[str, Any]:
        """The model's inputs, made on the device that holds the batch."""
        pictures, mask = paint(batch["canvases"], batch["size"], generator)
        gain, offset = (
            constant(row.tolist(), pictures.device)[:, None, None] for row in self.processor.gain_and_offset()
        )
        pixel_values = torch.addcmul(offset, pictures, 255 * gain)
        if not batch["is_padded"]:  # the model would wait for the device to read the mask
            return {"pixel_values": pixel_values, "labels": batch["labels"]}
        return {"pixel_values": pixel_values * mask[:, None], "pixel_mask": mask, "labels": batch["labels"]}

    def collate(self, indices: Sequence[int]) -> dict[str, Any]:
        return self.prepare(super().collate(indices))

    def _plan(
        self, index: int, batch: np.ndarray, side: int, rng: np.random.Generator
    ) -> tuple[list[Tile], Look, dict[str, torch.Tensor]]:
        if not self.augmentation:
            image, people, weight = self._load(index, may_enlarge=True)
            tile = Tile(image, np.eye(2, 3), np.array([0, 0, *image.size]))
            return [tile], Look(), _to_labels([people], [weight], image.size)

        tiles, groups, weights = [], [], []
        for slot, box in enumerate(self.augmentation.draw_tiles(side, rng)):
            image, people, weight = self._load(self._draw_like(rng.choice(batch), rng) if slot else index)
            tile = Tile(image, *self.augmentation.draw_view(image.size, people.boxes, box, rng))
            tiles.append(tile)
            groups.append(_on_tile(people, tile, self.skeleton))
            weights.append(weight)
        size = tiles[-1].box[2:]
        return tiles, self.augmentation.draw_look(size, rng), _to_labels(groups, weights, tuple(size))

    def _dataset_of(self, index: int) -> int:
        return int(np.searchsorted(np.cumsum(self.sizes), index, side="right"))

    def _draw_like(self, index: int, rng: np.random.Generator) -> int:
        """Any sample of the same dataset, so that mosaics keep the datasets' shares."""
        dataset = self._dataset_of(index)
        return sum(self.sizes[:dataset]) + int(rng.integers(self.sizes[dataset]))

    def _load(self, index: int, may_enlarge: bool = False) -> tuple[Image.Image, People, float]:
        """An image at no more than the size at which the model will meet it, its people, and their depths' weight."""
        row = self.dataset[index]
        image, people = self.read(row)
        # Nothing is known of a joint that a dataset lists but never labels, nor of a bare ankle's toe and heel.
        visibility = np.where(self.is_labelled[self._dataset_of(index)], people.visibility, np.nan)
        is_bare = (visibility == 0) & (visibility[:, self.skeleton.parents] > 0)
        visibility[is_bare & self.skeleton.is_on_foot] = np.nan
        people = replace(people, visibility=visibility)

        size = self.processor.input_size(image.size)
        if may_enlarge or (size[0] < image.width and size[1] < image.height):
            people = people.transformed(np.diag(np.divide(size, image.size)) @ np.eye(2, 3), self.skeleton)
            image = resize(image, size)
        # Measured 3D comes with intrinsics, and a lifter's labels do not.
        is_measured = row["intrinsics"] and any(person["keypoints_3d"] for person in row["annotations"])
        return image, people, 1 if is_measured else _MODEL_LABELLED_WEIGHT


def _on_tile(people: People, tile: Tile, skeleton: Skeleton) -> People:
    """In the canvas's pixels, with what lies beyond the tile out of view."""
    shift = np.column_stack([np.zeros((2, 2)), tile.box[:2]])
    size = tile.box[2:] - tile.box[:2]
    framed = people.transformed(tile.affine - shift, skeleton).framed(tuple(size), _MIN_JOINTS, _MIN_AREA)
    framed = replace(framed, ignore_boxes=framed.ignore_boxes.clip(0, np.tile(size, 2)))
    return framed.transformed(np.eye(2, 3) + shift, skeleton)


def _to_labels(groups: Sequence[People], weights: Sequence[float], size: tuple[int, int]) -> dict[str, torch.Tensor]:
    parts = [people.to_labels(size) for people in groups]
    for part, weight in zip(parts, weights, strict=True):
        part["depth_weights"] = np.full_like(part["areas"], weight)
    return {name: torch.from_numpy(np.concatenate([part[name] for part in parts])) for name in parts[0]}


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
