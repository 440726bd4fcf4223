"""Standard layers that choose a faster CPU kernel. They keep no state, so there is nothing to go stale or be saved."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Below so many multiply-adds or rows, oneDNN's set-up and its repacking of the weights cost more than its kernel saves.
_MIN_PRODUCT, _MIN_ROWS = 1 << 21, 64
_MIN_GELU = 1 << 13
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
# Apple's processors have the Arm instructions too, but only oneDNN uses them, and torch for macOS may lack it.
_BF16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16", "bf16") if torch.backends.mkldnn.is_available() else ()


def runs_eagerly_on_cpu(values: Tensor) -> bool:
    """Whether tuning for a CPU applies. A compiler or an exporter is given the plain computation."""
    return values.is_cpu and not torch.compiler.is_compiling()


def has_fast_bf16(device: torch.device | str) -> bool:
    """Whether the device has bfloat16 instructions. Emulated, bfloat16 is several times slower than float32."""
    device = torch.device(device)
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, _BF16_INSTRUCTIONS))


def constant(values: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """Python numbers on a device. `torch.tensor(..., device=)` would wait for all the work that a GPU has queued."""
    # Only CUDA copies the source before it returns. On MPS it could be freed first.
    return torch.tensor(values, dtype=dtype).to(device, non_blocking=device.type == "cuda")


def full_precision(values: Tensor) -> AbstractContextManager:
    """Suspends autocast on the device of `values`."""
    kind = values.device.type
    return nullcontext() if kind == "meta" else torch.autocast(kind, enabled=False)


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. In float32 that is MKL's, which reaches under half of oneDNN's speed on AMD processors."""
    if not (
        runs_eagerly_on_cpu(values)
        and values.numel() >= _MIN_ROWS * weight.shape[1]
        and (product := values.numel() * weight.shape[0]) >= _MIN_PRODUCT
        and _HAS_ONEDNN
        and values.dtype == weight.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
    ):
        return F.linear(values, weight, bias)
    if not torch.is_grad_enabled():
        return torch.ops.mkldnn._linear_pointwise.default(values, weight, bias, "none", [], "")
    if product < 8 * _MIN_PRODUCT:
        return F.linear(values, weight, bias)
    # That kernel has no gradient, so the rows become the pixels of an image under a 1x1 convolution.
    image = values.reshape(1, 1, -1, values.shape[-1]).contiguous().permute(0, 3, 1, 2)
    result = torch.mkldnn_convolution(image, weight[..., None, None], bias, (0, 0), (1, 1), (1, 1), 1)
    return result.permute(0, 2, 3, 1).reshape(*values.shape[:-1], -1)


def gelu(values: Tensor) -> Tensor:
    """`F.gelu`. A contiguous tensor goes to oneDNN, whose set-up takes longer than a small one's whole work."""
    if runs_eagerly_on_cpu(values) and values.numel() < _MIN_GELU:
        return F.gelu(values.mT).mT
    return F.gelu(values)


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight, self.bias)


class PreciseLinear(nn.Linear):
    """For coordinates, which half precision would move by millimetres: float32 at least, whatever the weights' type."""

    def forward(self, values: Tensor) -> Tensor:
        dtype = torch.promote_types(self.weight.dtype, torch.float32)
        return F.linear(values.to(dtype), self.weight.to(dtype), self.bias.to(dtype))


class StemPool(nn.MaxPool2d):
    """ResNet's pooling. torch's CPU kernel also finds where each maximum was, which only a gradient needs."""

    def __init__(self) -> None:
        super().__init__(kernel_size=3, stride=2, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        if maps.requires_grad or not runs_eagerly_on_cpu(maps):
            return super().forward(maps)
        for _ in range(2):
            between, maps = maps[:, :, 1::2], maps[:, :, ::2].clone()
            maps[:, :, : between.shape[2]].clamp_min_(between)
            maps[:, :, 1:].clamp_min_(between[:, :, : maps.shape[2] - 1])
            maps = maps.transpose(2, 3)
        return maps
