"""Faster ways to run a model in inference."""

from collections.abc import Callable
from functools import partial
from os import PathLike, fspath
from typing import Any

import torch

from ..models.kernels import has_fast_bf16
from .onnx_export import export_onnx
from .onnx_runner import OnnxRunner

RUNTIMES = ("torch", "bf16", "onnx", "int8")
__all__ = ["RUNTIMES", "OnnxRunner", "export_onnx", "make_runner"]


def make_runner(model: Any, runtime: str | PathLike[str] = "torch") -> Callable[..., Any]:
    """A function that is called like `model`, and always answers for its current weights.

    Args:
        runtime: One of `RUNTIMES`, or a file that `export_onnx` wrote for this model.
    """
    runtime = fspath(runtime)
    if runtime == "torch":
        return model
    if runtime == "bf16":
        return partial(_in_bfloat16, model)
    if runtime in RUNTIMES or runtime.lower().endswith(".onnx"):
        return OnnxRunner(model, runtime)
    raise ValueError(f"Unknown runtime {runtime!r}. Choose one of {', '.join(RUNTIMES)}, or an exported .onnx file.")


def _in_bfloat16(model: Any, *args: Any, **inputs: Any) -> Any:
    if not has_fast_bf16(model.device):
        return model(*args, **inputs)
    with torch.autocast(model.device.type, torch.bfloat16):
        return model(*args, **inputs)
