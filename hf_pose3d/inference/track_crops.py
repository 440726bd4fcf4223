"""A video frame's people, from crops round where they last were, which lie side by side in one small canvas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from ..core import Camera, Poses
from .inputs import Photo
from .windows import SIDE_STEP, is_centred_in, merged_boxes, pose_sizes, resized_box, surroundings, without_repeats

# From a canvas and several cameras for it, to every pose that the model offers as each of them would see it.
CanvasEstimator = Callable[[Image.Image, Sequence[Camera]], list[Poses]]

_PERSON_SIZE = 176  # pixels of the canvas
_MARGIN = 0.2  # round a pose, as a share of its size: room for the flesh and for a frame's movement


@dataclass(frozen=True)
class _Tile:
    """The part of the frame at `corner`, of `size`, which is drawn at `scale` from x = `left` of the canvas."""

    people: Poses
    corner: np.ndarray
    size: np.ndarray
    scale: np.ndarray
    left: int

    @property
    def offset(self) -> np.ndarray:
        return (self.left, 0) - self.scale * self.corner


def estimate_in_track_crops(known: Poses, photo: Photo, most_pixels: int, estimate: CanvasEstimator) -> Poses | None:
    """Every pose that the model offers near the `known` people, best first. None if that would take more pixels."""
    is_inside = is_centred_in(known, np.array([[0, 0, *photo.camera.image_size]]))
    if not is_inside.any():
        return None
    tiles, canvas_size = _lay_out(known[is_inside], photo.camera.image_size)
    if np.prod(canvas_size) >= most_pixels:
        return None
    focal_lengths, centre = np.split(photo.camera.intrinsics, 2)
    cameras = [
        Camera.for_image(canvas_size, [*tile.scale * focal_lengths, *tile.scale * centre + tile.offset])
        for tile in tiles
    ]
    passes = []
    for tile, found in zip(tiles, estimate(_paint(tiles, canvas_size, photo), cameras), strict=True):
        found = replace(found, keypoints_2d=(found.keypoints_2d - tile.offset) / tile.scale, sources=known.sources[:1])
        # Others who reach into the tile are cut by its edge.
        passes.append(found[is_centred_in(found, surroundings(tile.people, _MARGIN / 2))])
    return without_repeats(passes)


def _lay_out(people: Poses, image_size: tuple[int, int]) -> tuple[list[_Tile], tuple[int, int]]:
    groups, windows = merged_boxes(surroundings(people, _MARGIN).clip(0, image_size * 2))
    scales = np.array([min(1.0, _PERSON_SIZE / pose_sizes(people[group]).min()) for group in groups])
    sides = np.ceil((windows[:, 2:] - windows[:, :2]) * scales[:, None] / SIDE_STEP).astype(int) * SIDE_STEP
    sides[:, 1] = height = sides[:, 1].max()
    lefts = np.cumsum([0, *sides[:, 0]]).tolist()
    tiles = []
    for group, window, scale, own_sides, left in zip(groups, windows, scales, sides, lefts[:-1], strict=True):
        corner, size = resized_box(window, own_sides / scale, image_size)
        drawn = np.clip((size * scale).round(), 1, own_sides)
        tiles.append(_Tile(people[group], corner, size, drawn / size, left))
    return tiles, (lefts[-1], int(height))


def _paint(tiles: Sequence[_Tile], size: tuple[int, int], photo: Photo) -> Image.Image:
    """The frame as it was decoded for the model serves, unless someone is too small in it."""
    is_sharp_enough = max(tile.scale[0] for tile in tiles) * photo.camera.width <= photo.image.width
    image, canvas = photo.image if is_sharp_enough else photo.full_image(), Image.new("RGB", size, "grey")
    for tile in tiles:
        box = np.r_[tile.corner, tile.corner + tile.size] / (photo.camera.image_size * 2) * (image.size * 2)
        width, height = (tile.size * tile.scale).round().astype(int).tolist()
        canvas.paste(image.resize((width, height), Image.Resampling.BILINEAR, tuple(box)), (tile.left, 0))
    return canvas
