"""An exported model's heaviest layers, in 8 bits."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor

from ..core.errors import import_extra

# These end the names of the nodes to quantise. A transformer's activations are measured at each run. Those of
# convolutions have ranges fixed beforehand, so that they stay in 8 bits from layer to layer.
DYNAMIC, STATIC = "/int8", "/int8_static"
_STATIC_TYPES = ["Conv", "Add", "Relu", "MaxPool"]
# Processors with AVX2 alone add pairs of products in 16 bits, which weights of the full range would overflow.
_LARGEST_WEIGHT = 64


def quantize(exported: Any, calibration: Iterable[Mapping[str, Tensor]], scratch: Path) -> Any:
    """`calibration` gives typical inputs. Weights are rounded by output channel."""
    onnx, quantization = import_extra("onnx", "onnx"), import_extra("onnxruntime.quantization", "onnx")
    if nodes := _marked(exported, STATIC, _STATIC_TYPES):
        _round_kernels(exported, nodes)
        names = [value.name for value in exported.graph.input]
        feeds = ({name: values[name].numpy() for name in names} for values in calibration)
        quantization.quantize_static(
            exported,
            scratch,
            SimpleNamespace(get_next=partial(next, feeds, None)),
            op_types_to_quantize=_STATIC_TYPES,
            nodes_to_quantize=nodes,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        exported = onnx.load_from_string(scratch.read_bytes())
    if nodes := _marked(exported, DYNAMIC, ["MatMul", "Gemm"]):
        nodes += [f"{name}_MatMul" for name in nodes]  # what the quantiser calls the product within a Gemm
        quantization.quantize_dynamic(
            exported, scratch, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=nodes
        )
        exported = onnx.load_from_string(scratch.read_bytes())
    return exported


def round_with_carry(kernels: np.ndarray) -> np.ndarray:
    """Each output channel's weights on its own grid, with every rounding error carried into the next weight.

    Neighbouring pixels are alike, so such errors mostly cancel in the convolution's sum.
    """
    rows = kernels.reshape(len(kernels), -1).astype(np.float64)
    steps = np.abs(rows).max(1, keepdims=True).clip(min=1e-30) / _LARGEST_WEIGHT
    counts = np.diff(np.cumsum(rows / steps, 1).round(), axis=1, prepend=0)
    return (counts * steps).reshape(kernels.shape).astype(kernels.dtype)


def _marked(exported: Any, mark: str, types: list[str]) -> list[str]:
    return [node.name for node in exported.graph.node if node.name.endswith(mark) and node.op_type in types]


def _round_kernels(exported: Any, nodes: list[str]) -> None:
    """The quantiser, which rounds to the nearest, then finds them on its grid already."""
    arrays = import_extra("onnx", "onnx").numpy_helper
    names = {node.input[1] for node in exported.graph.node if node.op_type == "Conv" and node.name in nodes}
    for weight in exported.graph.initializer:
        if weight.name in names:
            weight.CopyFrom(arrays.from_array(round_with_carry(arrays.to_array(weight)), weight.name))
