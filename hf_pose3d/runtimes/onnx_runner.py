"""A model's forward pass in ONNX Runtime."""

import logging
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import cached_assets_path

from .graphs import graph_of
from .onnx_export import export_network
from .onnx_session import OnnxSession, model_digest, read_network


class OnnxRunner:
    """
    Args:
        runtime: `"onnx"` or `"int8"`, for an export that is made once and kept in the Hugging Face cache; or a file.
    """

    def __init__(self, model: Any, runtime: str) -> None:
        self.model, self.runtime, self.graph = model, runtime, graph_of(model)
        self._open()

    def __call__(self, *args: Any, **inputs: Any) -> Any:
        if self.weights.have_changed():
            self._open()
        return self.graph.run(self.session, *args, **inputs)

    def _open(self) -> None:
        digest, path = model_digest(self.model), Path(self.runtime)
        if not path.suffix:
            path = cached_assets_path("hf_pose3d", subfolder=self.runtime) / f"{digest}.onnx"
            if not path.exists():
                logging.getLogger(__name__).warning("Exporting these weights to ONNX, once. It may take a minute.")
                export_network(self.model, path, int8=self.runtime == "int8")
        network, its_digest = read_network(path)
        if its_digest != digest:
            raise ValueError(
                f"{path} was not exported from this model, or by this version. Name its model, or export it again."
            )
        self.session = OnnxSession(network, self.model.device, self.graph.rows_per_task)
        self.weights = _WeightWatch(self.model)


class _WeightWatch:
    """Notices changed weights, in far less time than reading them would take."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.slots = [slot for module in model.modules() for slot in (module._parameters, module._buffers) if slot]
        # An edit through `.data` leaves no mark, so each tensor's first bytes are watched as well.
        firsts = (values.detach().as_strided((1,), (1,)) for values in self._tensors() if values.is_cpu)
        self.samples = [values.view(torch.uint8).numpy().data for values in firsts]
        self.marks = self._marks()

    def have_changed(self) -> bool:
        return self._marks() != self.marks

    def _tensors(self) -> list[torch.Tensor]:
        return [values for slot in self.slots for values in slot.values() if values is not None]

    def _marks(self) -> tuple[Any, ...]:
        counters = [(values.data_ptr(), values.is_inference() or values._version) for values in self._tensors()]
        return counters, b"".join(self.samples)
