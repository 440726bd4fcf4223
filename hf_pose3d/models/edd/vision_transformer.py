"""Plain vision transformers, such as DINOv2, as backbones."""

import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel

from ..kernels import Linear

_PATCH_SIZE = 16  # it divides the processor's sizes, so that the patches cover the image exactly


def is_plain_transformer(config: PreTrainedConfig) -> bool:
    """Hierarchical transformers, such as Swin, list the depths of their stages."""
    return isinstance(getattr(config, "patch_size", None), int) and not hasattr(config, "depths")


def adapt_transformer(backbone: PreTrainedModel, training_image_sides: list[int] | None) -> None:
    for module in backbone.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
    # Rotary and relative positions need no such help.
    for module in backbone.modules():
        if training_image_sides and getattr(module, "position_embeddings", None) is not None:
            module.register_forward_hook(partial(_shift_positions, backbone, training_image_sides))


def _shift_positions(
    backbone: PreTrainedModel, sides: list[int], embeddings: Any, inputs: tuple, tokens: Tensor
) -> Tensor:
    """Give the patches the positions of a random window in a larger image.

    The position table is stretched over whatever image comes, so a model that has met only crops would misjudge
    which patches are neighbours in a whole photo.
    """
    if not backbone.training:
        return tokens
    patch_size = backbone.config.patch_size

    def positions(grid: Tensor) -> Tensor:
        table = embeddings.interpolate_pos_encoding(tokens, *(grid * patch_size).tolist())
        return table[:, -int(grid.prod()) :].unflatten(1, grid.tolist())

    grid = torch.tensor(inputs[0].shape[-2:]) // patch_size
    larger = ((sides[0] + (sides[1] - sides[0]) * torch.rand(2).square()) // patch_size).long().maximum(grid)
    (top, left), (rows, columns) = (torch.rand(2) * (larger - grid + 1)).long().tolist(), grid.tolist()
    change = positions(larger)[:, top : top + rows, left : left + columns] - positions(grid)
    return tokens + F.pad(change.flatten(1, 2), (0, 0, tokens.shape[1] - rows * columns, 0))


def with_patches_that_fit(backbone: PreTrainedModel) -> PreTrainedModel:
    """The backbone with its patch embedding resampled, unless its patches already tile the processor's sizes."""
    old_size = backbone.config.patch_size
    if 32 % old_size == 0:
        return backbone
    config = copy.deepcopy(backbone.config)
    config.patch_size, config.image_size = _PATCH_SIZE, config.image_size // old_size * _PATCH_SIZE
    weights = {
        name: F.interpolate(value, _PATCH_SIZE, mode="bicubic") * (old_size / _PATCH_SIZE) ** 2
        if value.shape[1:] == (3, old_size, old_size)
        else value
        for name, value in backbone.state_dict().items()
    }
    resampled = type(backbone)(config)
    resampled.load_state_dict(weights)
    return resampled
