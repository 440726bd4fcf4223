"""Training images are planned on the host, as tiles and a look, and painted in a batch on the device that trains."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..core.images import resize

NUM_OCCLUDERS = 4
_LEAST_CLEAN_ZOOM = 0.8  # below this an affine warp aliases, and the processor's resizing does not


class Tile(NamedTuple):
    image: Image.Image
    affine: np.ndarray  # (2, 3) from the image's pixels to the canvas's
    box: np.ndarray  # left, top, right, bottom on the canvas


class Look(NamedTuple):
    """How a canvas is recoloured and degraded. The defaults change nothing."""

    fill: Sequence[float] = (0.45, 0.45, 0.45)  # where a tile reaches beyond its image
    saturation: float = 1
    gain: Sequence[float] = (1, 1, 1)
    offset: Sequence[float] = (0, 0, 0)
    blur: float = 0  # below 0 it sharpens
    noise: float = 0
    occluders: np.ndarray = np.zeros((NUM_OCCLUDERS, 4))


def pack(canvases: Sequence[Sequence[Tile]], looks: Sequence[Look]) -> dict[str, Tensor]:
    """The tiles' images as one sheet of bytes, one below another, and the numbers that `paint` needs."""
    shape = len(canvases), max(map(len, canvases))
    boxes, sources, to_source = np.zeros((*shape, 4)), np.zeros((*shape, 3)), np.zeros((*shape, 2, 3))
    images, top = [], 0
    for canvas, tiles in enumerate(canvases):
        for slot, tile in enumerate(tiles):
            image, to_source[canvas, slot] = _shrunk(tile)
            boxes[canvas, slot], sources[canvas, slot] = tile.box, (*image.size, top)
            images.append((top, np.asarray(image)))
            top += image.height
    sheet = np.zeros((top, int(sources[..., 0].max()), 3), np.uint8)
    for top, pixels in images:
        sheet[top : top + len(pixels), : pixels.shape[1]] = pixels
    numbers = {"boxes": boxes, "sources": sources, "to_source": to_source}
    numbers |= {name: np.array(values) for name, values in zip(Look._fields, zip(*looks, strict=True), strict=True)}
    return {"sheet": torch.from_numpy(sheet)} | {name: torch.tensor(own).float() for name, own in numbers.items()}


def _shrunk(tile: Tile) -> tuple[Image.Image, np.ndarray]:
    """The image at a size from which the warp does not alias, and the map from the canvas to it."""
    image, inverse = tile.image, np.linalg.inv(np.vstack([tile.affine, [0, 0, 1]]))[:2]
    if (zoom := np.sqrt(abs(np.linalg.det(tile.affine[:, :2])))) >= _LEAST_CLEAN_ZOOM:
        return image, inverse
    # Not all the way, since the warp blurs a little too.
    width, height = np.ceil(np.multiply(image.size, zoom / _LEAST_CLEAN_ZOOM)).astype(int).tolist()
    return resize(image, (width, height)), inverse * [[width / image.width], [height / image.height]]


def paint(
    packed: Mapping[str, Tensor], size: Sequence[int], generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    """(B, 3, height, width) pictures from 0 to 1 at a (width, height), and the (B, height, width) mask of the tiles."""
    x, y = (torch.arange(length, device=packed["sheet"].device) + 0.5 for length in size)
    pictures, mask = _warp(packed, x, y[:, None])
    saturation, gain, offset, blur, noise = (
        packed[name].view(len(pictures), -1, 1, 1) for name in ("saturation", "gain", "offset", "blur", "noise")
    )
    pictures = torch.addcmul(offset, pictures.mean(1, keepdim=True).lerp(pictures, saturation), gain)
    pictures = pictures.lerp(_blurred(pictures), blur)
    is_occluded = _covers(packed["occluders"], x, y[:, None]).any(1, keepdim=True)
    pictures = torch.where(is_occluded, pictures.roll((size[1] // 2, size[0] // 2), (2, 3)), pictures)
    grain = torch.randn(pictures.shape[1:], generator=generator, device=pictures.device)
    return torch.addcmul(pictures, noise, grain).clamp(0, 1), mask


def _warp(packed: Mapping[str, Tensor], x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    sheet, on_tiles = packed["sheet"], _covers(packed["boxes"], x, y)
    column = row = torch.zeros_like(on_tiles[:, 0], dtype=torch.float32)
    on_image = torch.zeros_like(on_tiles[:, 0])
    for slot, on_tile in enumerate(on_tiles.unbind(1)):
        width, height, top = packed["sources"][:, slot].T[..., None, None]
        u, v = (a * x + c + b * y for a, b, c in packed["to_source"][:, slot].permute(1, 2, 0)[..., None, None])
        on_image = on_image | (on_tile & (u >= 0) & (u <= width) & (v >= 0) & (v <= height))
        # Held half a pixel inside, so that nothing bleeds in from the next image on the sheet.
        column = torch.where(on_tile, u.clamp(min=0.5).minimum(width - 0.5), column)
        row = torch.where(on_tile, v.clamp(min=0.5).minimum(height - 0.5) + top, row)
    grid = torch.stack([column * (2 / sheet.shape[1]) - 1, row * (2 / sheet.shape[0]) - 1], -1)
    sampled = F.grid_sample(sheet.permute(2, 0, 1)[None].float(), grid.flatten(0, 1)[None], align_corners=False)
    pictures = sampled.view(3, *on_image.shape).transpose(0, 1) / 255
    return torch.where(on_image[:, None], pictures, packed["fill"][..., None, None]), on_tiles.any(1)


def _covers(boxes: Tensor, x: Tensor, y: Tensor) -> Tensor:
    left, top, right, bottom = boxes.movedim(-1, 0)[..., None, None]
    return ((x > left) & (x < right)) & ((y > top) & (y < bottom))


def _blurred(pictures: Tensor) -> Tensor:
    """The mean of 3 x 3 pixels. On a CPU these sums are several times faster than pooling."""
    padded = F.pad(pictures, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return (rows[..., :-2, :] + rows[..., 1:-1, :] + rows[..., 2:, :]) / 9
