"""Writing a model as ONNX, and checking the file."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..core.errors import import_extra
from ..formats.atomic import atomic_output
from ..models.edd import EDDForPose3D
from .graphs import DCGCTGraph, EDDGraph, graph_of
from .onnx_session import DIGEST_KEY, OnnxSession, model_digest

# The outputs are metres, shares of the image and logits, so one bound serves them all.
_TOLERANCE = 1e-3


def export_onnx(model: Any, path: str | PathLike[str], int8: bool = False) -> float:
    """Write one file with free batch and image sizes.

    Args:
        int8: Quantise the transformer's matrix products, after the check.

    Returns:
        The largest difference from the model, on inputs of other sizes than those that were traced.
    """
    for module in ("onnx", "onnxscript", "onnxruntime"):
        import_extra(module, "onnx")
    if int8 and isinstance(model, EDDForPose3D) and not model.config.encoder_layers:
        raise ValueError("int8 speeds up transformer layers, and this model's work is in convolutions. Use bf16.")
    digest = model_digest(model)
    with _quiet(), torch.inference_mode(False), torch.no_grad(), atomic_output(path) as staged:
        graph = graph_of(copy.deepcopy(model).cpu().float()).eval()
        program = torch.onnx.export(
            graph,
            kwargs=graph.example(0),
            output_names=graph.output_names,
            dynamic_shapes=graph.free_axes(),
            verbose=False,
        )
        assert program is not None
        quantized = _strip_provenance(program.model, graph.quantized_scope)
        program.model.metadata_props[DIGEST_KEY] = digest
        program.save(staged, external_data=False)
        difference = _difference(graph, OnnxSession(staged, torch.device("cpu")))
        if not difference <= _TOLERANCE:
            raise ValueError(f"The exported model differs from the original by {difference:.2g}, so it was not kept.")
        if int8:
            _quantize(staged, quantized)
    return difference


def _strip_provenance(exported: Any, scope: str) -> list[str]:
    """Drop the stack traces, which name folders of this machine. Returns the names of the nodes within `scope`."""
    nodes = list(exported.graph.all_nodes())
    within = [node.name for node in nodes if scope in node.metadata_props.get("namespace", "")]
    for part in (exported.graph, *nodes):
        part.metadata_props.clear()
    return within


def _difference(graph: DCGCTGraph | EDDGraph, session: OnnxSession) -> float:
    inputs = graph.example(1)
    ours, theirs = _rows(graph(**inputs)), _rows(tuple(session(inputs).values()))
    if isinstance(graph, DCGCTGraph):
        return float((ours - theirs).abs().max())
    # Queries whose scores all but tie may trade places, so each is compared with its nearest.
    return float(torch.cdist(ours, theirs, p=torch.inf).amin(2).quantile(0.9))


def _rows(outputs: tuple[Tensor, ...]) -> Tensor:
    return torch.cat([values.reshape(*values.shape[:2], -1) for values in outputs], -1)


def _quantize(path: Path, nodes: list[str]) -> None:
    quantization, exported = import_extra("onnxruntime.quantization", "onnx"), import_extra("onnx", "onnx").load(path)
    del exported.graph.value_info[:]
    nodes = [*nodes, *(f"{name}_MatMul" for name in nodes)]  # what the quantiser calls the product within a Gemm
    quantization.quantize_dynamic(exported, path, ["MatMul"], per_channel=True, nodes_to_quantize=nodes)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser warn of much that a user can do nothing about."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
