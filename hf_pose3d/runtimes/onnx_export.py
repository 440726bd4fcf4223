"""Writing a model as ONNX, and checking the file."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from ..core import get_skeleton
from ..core.errors import import_extra
from ..formats.atomic import atomic_output
from .graphs import Graph, Step, Values, graph_of
from .onnx_session import DIGEST_KEY, NETWORK_KEY, OnnxSession, model_digest
from .quantization import quantize

_PRODUCER = "hf_pose3d export"
_TOLERANCE = 1e-3  # of an output's largest value, or of 1 if that is less


def export_onnx(model: Any, path: str | PathLike[str], int8: bool = False, processor: Any = None) -> float:
    """Write one file that goes from pixels to poses, with free batch and image sizes.

    Args:
        int8: Quantise the convolutions and the transformer's linear layers, after the check.
        processor: Its settings go into the file. By default it is the one that was saved with the model.

    Returns:
        The largest difference from the model, on inputs of other sizes than those that were traced.
    """
    return _export(model, processor or _own_processor(model), Path(path), int8)


def export_network(model: Any, path: Path, int8: bool) -> None:
    """The network alone, which is all that `OnnxRunner` needs."""
    _export(model, None, path, int8)


def _own_processor(model: Any) -> Any:
    default = graph_of(model).processor
    if not (model.origin and model.origin.processor):
        return default
    # The model may have been given another skeleton since.
    return type(default).from_dict(json.loads(model.origin.processor) | {"skeleton": default.skeleton})


def _export(model: Any, processor: Any, path: Path, int8: bool) -> float:
    """With a processor, all three steps. Without one, the network alone."""
    onnx, *_ = (import_extra(module, "onnx") for module in ("onnx", "onnxscript", "onnxruntime"))
    with _quiet(), torch.inference_mode(False), torch.no_grad(), atomic_output(path) as staged:
        graph = graph_of(copy.deepcopy(model).cpu().float().eval(), processor)
        # The fused kind is exported with guards against NaN, which take longer than its products.
        graph.model.set_attn_implementation("eager")
        steps = graph.steps()
        example = _run(steps, graph.example(0))
        parts = [_trace(step, example, graph.quantized_scopes) for step in (steps if processor else steps[1:2])]
        metadata = {DIGEST_KEY: model_digest(model)}
        if processor:
            metadata |= _metadata(graph, parts[1])
        exported = _chain(parts)
        onnx.helper.set_model_props(exported, metadata)

        difference = _difference(graph, OnnxSession(exported, torch.device("cpu")))
        if not difference <= _TOLERANCE:
            raise ValueError(f"The exported model differs from the original by {difference:.2g}, so it was not kept.")
        if int8:
            exported = quantize(exported, (_run(steps[:1], inputs) for inputs in graph.calibration()), staged)
        exported.producer_name, exported.producer_version = _PRODUCER, ""
        staged.write_bytes(exported.SerializeToString())
    return difference


def _run(steps: Sequence[Step], values: Values) -> Values:
    """The inputs, and everything that the steps make of them."""
    for step in steps:
        values = values | step(step.inputs(values))
    return values


def _trace(step: Step, example: Values, quantized_scopes: dict[str, str]) -> Any:
    inputs = step.inputs(example)
    program = torch.onnx.export(
        step.eval(),
        kwargs={"inputs": inputs},
        input_names=list(inputs),
        output_names=list(step(inputs)),
        dynamic_shapes={"inputs": {name: step.axes[name] for name in inputs}},
        verbose=False,
        optimize=False,
    )
    assert program is not None
    # The exporter's own second round takes a quarter of the time, for what ONNX Runtime does on opening the file.
    import_extra("onnxscript.optimizer", "onnx").optimize_ir(program.model, num_iterations=1)
    for node in program.model.graph.all_nodes():
        namespace = node.metadata_props.get("namespace", "")
        mark = next((mark for scope, mark in quantized_scopes.items() if scope in namespace), "")
        node.name = f"{node.name}{mark}"
        node.metadata_props.clear()  # stack traces, which name folders of this machine
    program.model.graph.metadata_props.clear()
    return program.model_proto


def _chain(parts: list[Any]) -> Any:
    """One model, in which each part takes what earlier parts gave under the same name."""
    onnx = import_extra("onnx", "onnx")
    nodes, weights = [], []
    given: dict[str, Any] = {}
    made: dict[str, Any] = {}
    for index, part in enumerate(parts):
        # Each part names its sizes in its own way, so ONNX Runtime is left to infer the inner ones.
        del part.graph.value_info[:]
        graph = onnx.compose.add_prefix_graph(part.graph, f"{index}/", rename_inputs=False, rename_outputs=False)
        nodes += graph.node
        weights += graph.initializer
        given |= {value.name: value for value in graph.input if value.name not in made}
        made |= {value.name: value for value in graph.output}
    links = [value for value in made.values() if value not in graph.output]
    whole = onnx.helper.make_graph(nodes, "hf_pose3d", list(given.values()), graph.output, weights, value_info=links)
    return onnx.helper.make_model(whole, ir_version=parts[0].ir_version, opset_imports=parts[0].opset_import)


def _metadata(graph: Graph, network: Any) -> dict[str, str]:
    ends = [[value.name for value in values] for values in (network.graph.input, network.graph.output)]
    fields = get_skeleton(graph.processor.skeleton).to_dict() | graph.metadata() | {NETWORK_KEY: ends}
    return {name: json.dumps(value) for name, value in fields.items()}


def _difference(graph: Graph, session: OnnxSession) -> float:
    expected = _run(graph.steps(), graph.example(1))
    ours, theirs = [], []
    for name, values in session(expected).items():
        unit = expected[name].abs().max().clamp(min=1)
        ours.append(graph.rows(expected[name] / unit))
        theirs.append(graph.rows(values / unit))
    # People whose scores all but tie may trade places, so each is compared with the nearest.
    distances = torch.cdist(torch.cat(ours, -1), torch.cat(theirs, -1), p=torch.inf)
    return float(distances.amin(2).quantile(0.9, dim=1, interpolation="higher").max())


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
