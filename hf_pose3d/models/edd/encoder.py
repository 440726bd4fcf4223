"""From pixels to encoded multi-scale tokens, and the heatmap branch on the finest of them."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoBackbone

from ..kernels import StemPool, constant, runs_eagerly_on_cpu
from .configuration_edd import EDDConfig
from .layers import EDDDeformableLayer
from .linear import EDDZeroLinear
from .necks import build_neck
from .outputs import EDDFeatures
from .padding import convolve_by_size, convolve_masked
from .vision_transformer import adapt_transformer, is_plain_transformer


class EDDEncoder(nn.Module):
    def __init__(self, config: EDDConfig) -> None:
        super().__init__()
        # A model's choice of attention reaches its sub-configs, and a convolutional backbone would refuse it.
        backbone_config: Any = config.backbone_config
        if not MODEL_FOR_BACKBONE_MAPPING[type(backbone_config)]._supports_sdpa:
            backbone_config._attn_implementation = "eager"
        self.backbone = AutoBackbone.from_config(backbone_config)
        if self.backbone.config.model_type == "resnet":
            self.backbone.embedder.pooler = StemPool()
            for module in self.backbone.modules():
                if isinstance(module, nn.ReLU):
                    module.inplace = True
        elif is_plain_transformer(self.backbone.config):
            adapt_transformer(self.backbone, config.training_image_sides)
        # Channels-last is faster, but on a CPU its threaded backward pass corrupts memory in very narrow convolutions.
        widths = [module.out_channels for module in self.backbone.modules() if isinstance(module, nn.Conv2d)]
        self.memory_format = torch.contiguous_format if any(width % 32 for width in widths) else torch.channels_last
        self.neck = build_neck(config, self.backbone.channels)
        self.num_levels = len(self.neck.projections)
        self.layers = nn.ModuleList(EDDDeformableLayer(config, self.num_levels) for _ in range(config.encoder_layers))
        if self.layers:
            self.level_embedding = nn.Embedding(self.num_levels, config.hidden_size)

    def forward(self, pixel_values: Tensor, pixel_mask: Tensor | None) -> EDDFeatures:
        features = self._extract(pixel_values, pixel_mask)
        if self.layers:
            levels = [
                row.expand(n, -1) for row, n in zip(self.level_embedding.weight, features.level_lengths, strict=True)
            ]
            position = sine_embedding(features.centres, features.tokens.shape[-1]).to(levels[0].dtype) + torch.cat(
                levels
            )
            for layer in self.layers:
                features = replace(
                    features, tokens=layer(features.tokens, position, features.centres[:, :, None], features)
                )
        return features

    def _convolve(self, pixel_values: Tensor) -> list[Tensor]:
        return self.neck(self.backbone(pixel_values.contiguous(memory_format=self.memory_format)).feature_maps)

    def _convolve_batch(
        self, pixel_values: Tensor, pixel_mask: Tensor | None
    ) -> tuple[list[Tensor], Tensor, Tensor, bool]:
        """The maps, the (B, L, 2) level sizes, the (B, 2) image sizes, and whether there may be padding."""
        batch, _, height, width = pixel_values.shape
        if pixel_mask is not None:
            sizes = torch.stack([pixel_mask[:, 0].count_nonzero(1), pixel_mask[:, :, 0].count_nonzero(1)], 1)
            can_mask = self.backbone.config.model_type == "resnet" and not self.training
            if can_mask and not runs_eagerly_on_cpu(pixel_values):
                return *convolve_masked(self._convolve, pixel_values, sizes.float()), sizes.float(), True
            if (known := list(map(tuple, sizes.tolist()))) != [(width, height)] * batch:
                return *convolve_by_size(self._convolve, pixel_values, known), sizes.float(), True
        maps = self._convolve(pixel_values)
        sizes = constant([(level.shape[-1], level.shape[-2]) for level in (pixel_values, *maps)], pixel_values.device)
        return maps, sizes[1:].expand(batch, -1, -1), sizes[0].expand(batch, -1), False

    def _extract(self, pixel_values: Tensor, pixel_mask: Tensor | None) -> EDDFeatures:
        maps, level_sizes, image_sizes, is_padded = self._convolve_batch(pixel_values, pixel_mask)
        device = pixel_values.device
        shapes = [(level.shape[-2], level.shape[-1]) for level in maps]
        cell_sizes = torch.cat(
            [(1 / level_sizes[:, n, None]).expand(-1, h * w, -1) for n, (h, w) in enumerate(shapes)], 1
        )
        centres = torch.cat([_cell_centres(*shape, device) for shape in shapes]) * cell_sizes
        return EDDFeatures(
            tokens=torch.cat([level.flatten(2).transpose(1, 2) for level in maps], 1),
            shapes=shapes,
            level_sizes=level_sizes,
            image_sizes=image_sizes,
            centres=centres,
            cell_sizes=cell_sizes,
            valid=(centres < 1).all(-1) if is_padded else None,
        )


class EDDHeatmapBranch(nn.Module):
    def __init__(self, config: EDDConfig, num_joints: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EDDDeformableLayer(config, num_levels=1) for _ in range(config.heatmap_layers))
        self.head = EDDZeroLinear(config.hidden_size, num_joints, -4.0 if config.heatmap_snap else math.log(0.1 / 0.9))

    def forward(self, features: EDDFeatures) -> Tensor:
        """(B, joints, height, width) logits, very low on padding."""
        length = features.level_lengths[0]
        tokens, valid = features.tokens[:, :length], None if features.valid is None else features.valid[:, :length]
        finest = replace(features, shapes=features.shapes[:1], level_sizes=features.level_sizes[:, :1], valid=valid)
        for layer in self.layers:
            tokens = layer(tokens, 0.0, features.centres[:, :length, None], replace(finest, tokens=tokens))
        logits = self.head(tokens).float()
        if valid is not None:
            logits = logits.masked_fill(~valid[..., None], -1e4)
        return logits.transpose(1, 2).unflatten(2, features.shapes[0])


def sine_embedding(places: Tensor, size: int) -> Tensor:
    """(..., 2) fractions of the image to (..., size), y first, as in DETR."""
    frequencies = math.tau * 10000 ** -(torch.arange(size // 4, device=places.device) / (size // 4))
    angles = places.flip(-1)[..., None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-3)


def _cell_centres(height: int, width: int, device: torch.device) -> Tensor:
    x, y = torch.meshgrid(torch.arange(width, device=device), torch.arange(height, device=device), indexing="xy")
    return torch.stack([x, y], -1).flatten(0, 1) + 0.5
