"""The random choices behind a training image: its tiles, the view in each, and its look."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from huggingface_hub.dataclasses import strict

from .canvases import NUM_OCCLUDERS, Look

_SIZE_STEP = 32
_OCCLUDER_SIDES = (12, 55)
View = tuple[np.ndarray, np.ndarray, np.ndarray]  # the centre in the image, the zoom in x and y, the tile's box


@strict
@dataclass
class ImageAugmentation:
    """Ranges are [low, high], drawn log-uniformly.

    Attributes:
        crop_sizes: Sides of the square crops; each batch draws one.
        person_size: The longer side of the chosen person's box, as a share of the crop or tile.
        zoom: Limits on the magnification that this takes.
        mosaic: The chance that a crop is cut into two or four tiles, each from another image.
        crowd_visits: An epoch visits an image once for each labelled person, up to so many times.
        short_side: Given a range, whole images replace the crops, as in EDD's paper: half are first cut to a random
            part, and then the shorter side is scaled to a length drawn uniformly.
        long_side: The limit on the longer side of those.
        rotation: Deviation in degrees, for half of the crops.
        full_turn: The chance of an angle from the full circle instead.
        flip: The chance of a mirror image.
        colour: The largest change of brightness, contrast and saturation.
        grey: The chance of losing all colour.
        degrade: The chance of each of blur or sharpening, noise, and four small occluders.
    """

    crop_sizes: list[int] = field(default_factory=lambda: [256])
    person_size: list[float | int] = field(default_factory=lambda: [0.25, 1.4])
    zoom: list[float | int] = field(default_factory=lambda: [0.55, 2.5])
    mosaic: float | int = 0
    crowd_visits: int = 1
    short_side: list[int] = field(default_factory=list)
    long_side: int = 1400
    rotation: float | int = 15
    full_turn: float | int = 0
    flip: float | int = 0.5
    colour: float | int = 0.35
    grey: float | int = 0.08
    degrade: float | int = 0

    def draw_tiles(self, side: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Boxes (left, top, right, bottom) that fill a crop."""
        is_mosaic = rng.random() < self.mosaic and not self.short_side
        xs, ys = (
            [0, round(side * rng.uniform(0.33, 0.67)), side] if is_mosaic and rng.random() < 0.75 else [0, side]
            for _ in range(2)
        )
        return [np.array([left, top, right, bottom]) for top, bottom in pairwise(ys) for left, right in pairwise(xs)]

    def draw_view(
        self, image_size: tuple[int, int], people_boxes: np.ndarray, tile: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (2, 3) map from the image's pixels to the canvas's, and the box that the view takes up there."""
        centre, zoom, box = (
            self._draw_whole(image_size, rng)
            if self.short_side
            else self._draw_crop(image_size, people_boxes, tile, rng)
        )
        angle = np.radians(rng.normal(0, self.rotation)) * (rng.random() < 0.5)
        if rng.random() < self.full_turn:
            angle = rng.uniform(-np.pi, np.pi)
        mirror = np.array([-1 if rng.random() < self.flip else 1, 1])
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom * mirror
        return np.column_stack([linear, (box[:2] + box[2:]) / 2 - linear @ centre]), box

    def draw_look(self, size: np.ndarray, rng: np.random.Generator) -> Look:
        brightness, contrast, saturation = 1 + rng.uniform(-self.colour, self.colour, 3)
        gain = contrast * (1 + rng.uniform(-self.colour, self.colour, 3) / 4)
        is_blurred, is_noisy = rng.random(2) < self.degrade
        corners = rng.uniform(0, size, (NUM_OCCLUDERS, 2))
        sides = rng.uniform(*_OCCLUDER_SIDES, corners.shape) * (rng.random((NUM_OCCLUDERS, 1)) < self.degrade)
        return Look(
            fill=rng.uniform(0.25, 0.75, 3).tolist(),
            saturation=saturation * (rng.random() >= self.grey),
            gain=gain,
            offset=0.45 * (brightness - gain),
            blur=rng.uniform(-0.8, 1) * is_blurred,
            noise=rng.uniform(0, 0.03) * is_noisy,
            occluders=np.hstack([corners, corners + sides]),
        )

    def _draw_crop(
        self, image_size: tuple[int, int], people_boxes: np.ndarray, tile: np.ndarray, rng: np.random.Generator
    ) -> View:
        # With nobody in the image, any part of it might be taken for someone.
        box = rng.choice(people_boxes if len(people_boxes) else np.sort(rng.random((1, 2, 2)) * image_size, 1)).ravel()
        span = tile[2:] - tile[:2]
        wanted = np.sqrt(span.prod()) * np.exp(rng.uniform(*np.log(self.person_size)))
        # Stay on the photo and nearly fill the tile: filler costs as much to train on and teaches nothing.
        filling = np.sqrt(span.prod() / np.prod(image_size)) * rng.uniform(0.65, 1)
        zoom = np.clip(max(wanted / max(*(box[2:] - box[:2]), 1), filling), self.zoom[0], self.zoom[1])
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.3, 0.3, 2) * span / zoom
        margin = np.minimum(0.45 * span / zoom, np.divide(image_size, 2))
        stretch = np.exp(rng.uniform(-0.04, 0.04))
        return np.clip(centre, margin, image_size - margin), zoom * np.array([stretch, 1 / stretch]), tile

    def _draw_whole(self, image_size: tuple[int, int], rng: np.random.Generator) -> View:
        part = np.multiply(image_size, rng.uniform(0.6, 1, 2) if rng.random() < 0.5 else 1)
        zoom = min(rng.uniform(self.short_side[0], self.short_side[1]) / part.min(), self.long_side / part.max())
        size = np.maximum(part * zoom // _SIZE_STEP, 1).astype(int) * _SIZE_STEP
        return rng.uniform(part / 2, image_size - part / 2), size / part, np.array([0, 0, *size])
