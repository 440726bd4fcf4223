"""From a backbone's maps to levels of one width, finest first."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_edd import EDDConfig


def _convolution(in_size: int, out_size: int, kernel_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_size, out_size, kernel_size, padding="same", bias=False), nn.BatchNorm2d(out_size)
    )


class EDDNeck(nn.Module):
    """The paper's neck: each level is projected on its own."""

    def __init__(self, channels: list[int], size: int) -> None:
        super().__init__()
        groups = math.gcd(32, size // 4)
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Conv2d(n, size, 1), nn.GroupNorm(groups, size)) for n in channels
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [project(level) for project, level in zip(self.projections, maps, strict=True)]


class EDDFeaturePyramid(nn.Module):
    """Top-down fusion. BatchNorm, unlike GroupNorm, treats a crop and the whole photo alike."""

    def __init__(self, channels: list[int], size: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(_convolution(n, size, 1) for n in channels)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ReLU(), _convolution(size, size, 3), nn.ReLU(), _convolution(size, size, 3))
            for _ in channels
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        fused: list[Tensor] = []
        for project, block, level in reversed(list(zip(self.projections, self.blocks, maps, strict=True))):
            level = project(level)
            if fused:
                level = level + F.interpolate(fused[0], level.shape[-2:])
            fused.insert(0, (level + block(level)) * 0.5**0.5)
        return fused


class EDDPatchPyramid(EDDFeaturePyramid):
    """Makes levels of half, one and two patches from a plain transformer's layers, which all have one size."""

    def __init__(self, channels: list[int], size: int) -> None:
        super().__init__([size, sum(channels), sum(channels)], size)
        self.split_patches = nn.Sequential(nn.Conv2d(sum(channels), 4 * size, 1), nn.PixelShuffle(2), nn.GELU())

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        patches = torch.cat(list(maps), 1).contiguous(memory_format=torch.channels_last)
        return super().forward([self.split_patches(patches), patches, F.avg_pool2d(patches, 2, ceil_mode=True)])


def build_neck(config: EDDConfig, channels: list[int]) -> EDDNeck | EDDFeaturePyramid:
    if config.patch_pyramid:
        return EDDPatchPyramid(channels, config.hidden_size)
    return (EDDFeaturePyramid if config.feature_pyramid else EDDNeck)(channels, config.hidden_size)
