"""Augmented views of an image: crops round people, or the whole image at many sizes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance

from ..core import Skeleton
from ..core.images import resize
from ..models.edd.people import People

# Less than this of a person is too little to learn from, and too much to call background.
_MIN_JOINTS, _MIN_AREA = 3, 15**2
_SIZE_STEP = 32
_LEAST_CLEAN_ZOOM = 0.8  # below this an affine warp aliases, and the processor's resizing does not
View = tuple[np.ndarray, np.ndarray, tuple[int, int]]  # the centre in the image, the zoom in x and y, the size


@dataclass
class ImageAugmentation:
    """Ranges are [low, high], drawn log-uniformly.

    Attributes:
        crop_sizes: Sides of the square crops; each batch draws one.
        person_size: The longer side of the chosen person's box, as a share of the crop.
        zoom: Limits on the magnification that this takes.
        crowd_visits: An epoch visits an image once for each labelled person, up to so many times.
        short_side: Given a range, whole images replace the crops, as in EDD's paper: half are first cut to a random
            part, and then the shorter side is scaled to a length drawn uniformly.
        long_side: The limit on the longer side of those.
        rotation: Deviation in degrees, for half of the crops.
        flip: The chance of a mirror image.
        colour: The largest change of brightness, contrast and saturation.
        grey: The chance of losing all colour.
    """

    crop_sizes: list[int] = field(default_factory=lambda: [256])
    person_size: list[float] = field(default_factory=lambda: [0.25, 1.4])
    zoom: list[float] = field(default_factory=lambda: [0.55, 2.5])
    crowd_visits: int = 1
    short_side: list[int] = field(default_factory=list)
    long_side: int = 1400
    rotation: float = 15.0
    flip: float = 0.5
    colour: float = 0.35
    grey: float = 0.08

    def __call__(
        self, image: Image.Image, people: People, skeleton: Skeleton, side: int, rng: np.random.Generator
    ) -> tuple[Image.Image, People]:
        centre, zoom, size = (
            self._draw_whole(image.size, rng) if self.short_side else self._draw_crop(image.size, people, side, rng)
        )
        angle = np.radians(rng.normal(0, self.rotation)) * (rng.random() < 0.5)
        mirror = np.array([-1 if rng.random() < self.flip else 1, 1])
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom * mirror
        affine = np.column_stack([linear, np.divide(size, 2) - linear @ centre])
        crop = _warp(image, affine, size, fill=tuple(rng.integers(60, 190, 3).tolist()))
        enhancers: list[Any] = [ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color]
        for enhancer in enhancers:
            crop = enhancer(crop).enhance(1 + rng.uniform(-self.colour, self.colour))
        if rng.random() < self.grey:
            crop = crop.convert("L").convert("RGB")
        return crop, people.transformed(affine, skeleton).framed(size, _MIN_JOINTS, _MIN_AREA)

    def _draw_crop(self, image_size: tuple[int, int], people: People, side: int, rng: np.random.Generator) -> View:
        # With nobody in the image, any part of it might be taken for someone.
        box = rng.choice(people.boxes if len(people.boxes) else np.sort(rng.random((1, 2, 2)) * image_size, 1)).ravel()
        wanted = side * np.exp(rng.uniform(*np.log(self.person_size)))
        zoom = np.clip(wanted / max(*(box[2:] - box[:2]), 1), self.zoom[0], self.zoom[1])
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.3, 0.3, 2) * side / zoom
        # Stay on the photo, where there is room: filler costs as much to train on and teaches nothing.
        margin = np.minimum(0.45 * side / zoom, np.divide(image_size, 2))
        stretch = np.exp(rng.uniform(-0.04, 0.04))
        return np.clip(centre, margin, image_size - margin), zoom * np.array([stretch, 1 / stretch]), (side, side)

    def _draw_whole(self, image_size: tuple[int, int], rng: np.random.Generator) -> View:
        part = np.multiply(image_size, rng.uniform(0.6, 1, 2) if rng.random() < 0.5 else 1)
        zoom = min(rng.uniform(self.short_side[0], self.short_side[1]) / part.min(), self.long_side / part.max())
        width, height = (np.maximum(part * zoom // _SIZE_STEP, 1).astype(int) * _SIZE_STEP).tolist()
        return rng.uniform(part / 2, image_size - part / 2), np.divide((width, height), part), (width, height)


def _warp(image: Image.Image, affine: np.ndarray, size: tuple[int, int], fill: tuple[int, ...]) -> Image.Image:
    inverse = np.linalg.inv(np.vstack([affine, [0, 0, 1]]))[:2]
    if (zoom := np.sqrt(abs(np.linalg.det(affine[:, :2])))) < _LEAST_CLEAN_ZOOM:
        # Not all the way, since the warp blurs a little too.
        width, height = np.ceil(np.multiply(image.size, zoom / _LEAST_CLEAN_ZOOM)).astype(int).tolist()
        inverse *= [[width / image.width], [height / image.height]]
        image = resize(image, (width, height))
    coefficients = inverse.ravel().tolist()
    return image.transform(size, Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR, fillcolor=fill)
