"""An ONNX file, opened in ONNX Runtime."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..core.errors import import_extra

DIGEST_KEY = "hf_pose3d_digest"
_NOT_SETTINGS = {"transformers_version", "architectures", "auto_map", "dtype", "_name_or_path", "backbone_config"}


def model_digest(model: Any) -> str:
    """Names what a model computes: its settings and its weights."""
    settings = {name: value for name, value in model.config.to_diff_dict().items() if name not in _NOT_SETTINGS}
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name, values in model.state_dict().items():
        digest.update(name.encode())
        digest.update(values.float().cpu().contiguous().numpy())
    return digest.hexdigest()


class OnnxSession:
    def __init__(self, path: Path, device: torch.device) -> None:
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
        providers: list[Any] = ["CPUExecutionProvider"]
        if device.type == "cuda" and "CUDAExecutionProvider" in runtime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": device.index or 0}))
        try:
            self.session = runtime.InferenceSession(path, options, providers)
        except Exception as error:  # its error types share no narrower base
            raise OSError(f"{path} cannot be opened as an ONNX model: {str(error).splitlines()[0]}") from error
        self.input_names = [value.name for value in self.session.get_inputs()]
        self.output_names = [value.name for value in self.session.get_outputs()]
        self.digest = self.session.get_modelmeta().custom_metadata_map.get(DIGEST_KEY)

    def __call__(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        feed = {name: _as_array(inputs[name]) for name in self.input_names}
        device, outputs = inputs[self.input_names[0]].device, self.session.run(None, feed)
        return {name: torch.from_numpy(own).to(device) for name, own in zip(self.output_names, outputs, strict=True)}


def _as_array(values: Tensor) -> Any:
    return (values.float() if values.is_floating_point() else values).numpy(force=True)
