"""An ONNX file, opened in ONNX Runtime."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import import_extra

DIGEST_KEY = "hf_pose3d_digest"
NETWORK_KEY = "hf_pose3d_network"  # the names of the values that enter and leave the network within a file
# These change nothing in inference, or show in the weights. A new field that is not listed makes earlier exports stale.
_NOT_SETTINGS = {"transformers_version", "architectures", "auto_map", "dtype", "_name_or_path", "backbone_config"}
_NOT_SETTINGS |= {"id2label", "label2id", "patch_pyramid", "training_image_sides", "bone_depth_loss"}


def model_digest(model: Any) -> str:
    """Names what a model computes: its settings and its weights."""
    settings = {name: value for name, value in model.config.to_diff_dict().items() if name not in _NOT_SETTINGS}
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name, values in model.state_dict().items():
        digest.update(name.encode())
        digest.update(values.float().cpu().contiguous().numpy())
    return digest.hexdigest()


def read_network(path: Path) -> tuple[Any, str | None]:
    """The network within an exported file, and the digest of the model that it was made from."""
    onnx = import_extra("onnx", "onnx")
    content = path.read_bytes()
    try:
        exported = onnx.load_from_string(content)
    except Exception as error:  # protobuf's, which is not a dependency of ours
        raise OSError(f"{path} cannot be opened as an ONNX model. Export it again.") from error
    metadata = {entry.key: entry.value for entry in exported.metadata_props}
    if NETWORK_KEY in metadata:
        exported = onnx.utils.Extractor(exported).extract_model(*json.loads(metadata[NETWORK_KEY]))
    return exported, metadata.get(DIGEST_KEY)


class OnnxSession:
    def __init__(self, model: Any, device: torch.device, rows_per_task: int | None = None) -> None:
        """With `rows_per_task`, a CPU's threads share the batch and not each operation, which may be too brief."""
        self.rows_per_task = rows_per_task if device.type == "cpu" else None
        self.session = _open(model, device, 1 if self.rows_per_task else torch.get_num_threads())
        self.input_names = [value.name for value in self.session.get_inputs()]
        self.output_names = [value.name for value in self.session.get_outputs()]

    def __call__(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        first = inputs[self.input_names[0]]
        outputs = self._run({name: _as_array(inputs[name]) for name in self.input_names}, first.shape[0])
        return {
            name: torch.from_numpy(own).to(first.device) for name, own in zip(self.output_names, outputs, strict=True)
        }

    def _run(self, feed: dict[str, np.ndarray], count: int) -> list[np.ndarray]:
        if (size := self.rows_per_task or count) >= count:
            return self.session.run(None, feed)
        tasks = ({name: rows[start : start + size] for name, rows in feed.items()} for start in range(0, count, size))
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(map(np.concatenate, zip(*pool.map(partial(self.session.run, None), tasks), strict=True)))


def _open(model: Any, device: torch.device, threads: int) -> Any:
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Otherwise its threads spin on after a run, on the cores that the caller needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers: list[Any] = ["CPUExecutionProvider"]
    if device.type == "cuda" and "CUDAExecutionProvider" in runtime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": device.index or 0}))
    try:
        return runtime.InferenceSession(model.SerializeToString(), options, providers)
    except Exception as error:  # its error types share no narrower base
        raise OSError(f"ONNX Runtime cannot open the model: {str(error).splitlines()[0]}") from error


def _as_array(values: Tensor) -> Any:
    return (values.float() if values.is_floating_point() else values).numpy(force=True)
