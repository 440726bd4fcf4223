"""Replays a model's whole pass as one CUDA graph. On small inputs, a GPU otherwise waits for each kernel's launch."""

import inspect
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor

_MOST_GRAPHS = 8  # each holds the memory of one pass


class _Recording:
    def __init__(self, model: Any, inputs: dict[str, Any]) -> None:
        self.inputs = {name: _copied(value) for name, value in inputs.items()}
        self.graph = torch.cuda.CUDAGraph()
        # Other threads may be reading frames onto the device.
        with torch.cuda.graph(self.graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            self.outputs = model(**self.inputs)

    def replay(self, inputs: dict[str, Any]) -> Any:
        for name, value in inputs.items():
            if isinstance(value, Tensor):
                self.inputs[name].copy_(value)
        self.graph.replay()
        return type(self.outputs)(**{name: _copied(value) for name, value in self.outputs.items()})


class CudaGraphRunner:
    """Called like `model`. A pass is recorded when its shapes come a second time, and is the model's own until then."""

    def __init__(self, model: Any) -> None:
        self.model, self.weights = model, list(model.parameters())
        self.recordings: OrderedDict[tuple, _Recording | None] = OrderedDict()

    @torch.inference_mode()
    def __call__(self, *args: Any, **inputs: Any) -> Any:
        if args:
            inputs |= zip(inspect.signature(self.model.forward).parameters, args, strict=False)
        # A graph's shapes are fixed, and those of padded images depend on the mask's values.
        if inputs.get("pixel_mask") is not None and inputs["pixel_mask"].all():
            del inputs["pixel_mask"]
        is_fixed = inputs.get("pixel_mask") is None and inputs.get("labels") is None
        if not (self.weights[0].is_cuda and is_fixed) or self.model.training:
            return self.model(**inputs)

        # A graph reads the weights where they were when it was recorded.
        key = (*map(Tensor.data_ptr, self.weights), *((name, _form(value)) for name, value in inputs.items()))
        is_known = key in self.recordings
        recording = self.recordings.pop(key, None)
        with torch.cuda.device(self.weights[0].device):
            if is_known and recording is None:
                recording = _Recording(self.model, inputs)
            self.recordings[key] = recording
            if len(self.recordings) > _MOST_GRAPHS:
                self.recordings.popitem(last=False)
            return recording.replay(inputs) if recording else self.model(**inputs)


def _form(value: Any) -> Any:
    return (value.shape, value.dtype) if isinstance(value, Tensor) else value


def _copied(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_copied, value))
    return value.clone() if isinstance(value, Tensor) else value
