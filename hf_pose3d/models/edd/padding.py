"""Two ways to convolve a padded batch so that each image gives what it would alone.

Both return the levels' maps, and the images' (B, levels, 2) widths and heights in cells.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ..kernels import constant

Convolve = Callable[[Tensor], list[Tensor]]


def convolve_by_size(
    convolve: Convolve, pixel_values: Tensor, sizes: list[tuple[int, int]]
) -> tuple[list[Tensor], Tensor]:
    """Each size without its padding. This suits any backbone, but the host must know the sizes."""
    by_image: dict[int, tuple[Tensor, ...]] = {}
    for size in dict.fromkeys(sizes):
        images = [index for index, own in enumerate(sizes) if own == size]
        maps = convolve(pixel_values[images, :, : size[1], : size[0]])
        by_image.update(zip(images, zip(*maps, strict=True), strict=True))
    ordered = [by_image[index] for index in range(len(sizes))]
    cells = [[(level.shape[-1], level.shape[-2]) for level in levels] for levels in ordered]
    return [_pad_and_stack(level) for level in zip(*ordered, strict=True)], constant(cells, pixel_values.device)


def convolve_masked(convolve: Convolve, pixel_values: Tensor, sizes: Tensor) -> tuple[list[Tensor], Tensor]:
    """All at once, with no reading of the (B, 2) sizes. For a ResNet in inference."""
    masking = _Masking(sizes, pixel_values.shape[-1])
    with masking:
        maps = convolve(pixel_values)
    return maps, torch.stack([masking.cells(level) for level in maps], 1)


class _Masking(TorchFunctionMode):
    """Clears the padding before each operation that would carry it into the image."""

    def __init__(self, sizes: Tensor, width: int) -> None:
        super().__init__()
        self.sizes, self.width = sizes, width

    def cells(self, maps: Tensor) -> Tensor:
        shrinkage = torch.ones_like(self.sizes) * self.width / maps.shape[-1]
        return (self.sizes / (shrinkage.log2() - 1e-3).ceil().exp2()).ceil()

    def mask(self, maps: Tensor) -> Tensor:
        widths, heights = self.cells(maps).T[..., None, None, None]
        rows, columns = (torch.arange(length, device=maps.device) for length in maps.shape[-2:])
        return (rows[:, None] < heights) & (columns < widths)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.group_norm:
            return self._group_norm(*args, **kwargs or {})
        # The pooling follows a ReLU, so a zero never wins it.
        if func is F.max_pool2d or (func is F.conv2d and args[1].shape[-1] > 1):
            args = (args[0] * self.mask(args[0]), *args[1:])
        return func(*args, **kwargs or {})

    def _group_norm(self, maps: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
        mask, grouped = self.mask(maps)[:, None], maps.float().unflatten(1, (groups, -1))
        shares = mask / (mask.sum((2, 3, 4), keepdim=True) * grouped.shape[2])
        centred = grouped - (grouped * shares).sum((2, 3, 4), keepdim=True)
        normalised = centred * ((centred.square() * shares).sum((2, 3, 4), keepdim=True) + eps).rsqrt()
        return (normalised.flatten(1, 2) * weight[:, None, None] + bias[:, None, None]).to(maps.dtype)


def _pad_and_stack(maps: tuple[Tensor, ...]) -> Tensor:
    height, width = (max(level.shape[axis] for level in maps) for axis in (-2, -1))
    return torch.stack([F.pad(level, (0, width - level.shape[-1], 0, height - level.shape[-2])) for level in maps])
