"""What both pipelines share."""

from collections.abc import Callable
from dataclasses import fields
from os import PathLike
from typing import Any, ClassVar

import torch
from transformers import Pipeline, pipeline

from ..checkpoints import load_config, resolve_checkpoint
from ..runtimes import make_runner
from .motion_steps import MotionSteps

MOTION_OPTIONS = {field.name for field in fields(MotionSteps)}
FPS_RANGE = (0.01, 10_000)
_MODEL_TYPES = {"pose-estimation-3d": "edd", "pose-lifting": "dcgct"}


def load_pipeline(task: str, name_or_path: str, device: Any = None, runtime: str = "torch") -> Any:
    """`transformers.pipeline` that also takes a bundled name, and keeps to its device among several processes."""
    path = resolve_checkpoint(name_or_path)
    model_type = load_config(name_or_path).model_type
    if model_type != _MODEL_TYPES.get(task, model_type):
        raise ValueError(f"{task} needs a checkpoint of type {_MODEL_TYPES[task]}, but {name_or_path} is {model_type}.")
    loaded = pipeline(task, path, device=device, trust_remote_code=False, runtime=runtime)
    loaded.device = loaded.model.to(device or loaded.device).device
    return loaded


def check_fps(fps: float | None) -> None:
    if fps is not None and not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise ValueError(f"fps must be between {FPS_RANGE[0]} and {FPS_RANGE[1]:,}, got {fps}.")


class PosePipeline(Pipeline):
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = _load_tokenizer = False

    # The options that preprocess, _forward and postprocess take.
    options: ClassVar[tuple[set[str], set[str], set[str]]]
    model_class: ClassVar[type]

    def __init__(self, model: Any, *args: Any, runtime: str | PathLike[str] = "torch", **kwargs: Any) -> None:
        """`runtime` is torch, bf16, onnx, int8, or an exported .onnx file."""
        if not isinstance(model, self.model_class):
            raise ValueError(f"{kwargs.get('task')} needs {self.model_class.__name__}, not {type(model).__name__}.")
        super().__init__(model, *args, **kwargs)
        self.runtime, self._runner = runtime, (self.model, make_runner(self.model, runtime))

    @property
    def runner(self) -> Callable[..., Any]:
        if self._runner[0] is not self.model:
            self._runner = self.model, make_runner(self.model, self.runtime)
        return self._runner[1]

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        return self.model.push_to_hub(repo_id, processor=self.image_processor or self.feature_extractor, **options)

    def _sanitize_parameters(self, **given: Any) -> tuple[dict[str, Any], ...]:
        known = set().union(*self.options)
        if unknown := set(given) - known:
            raise TypeError(f"Unknown option {', '.join(sorted(unknown))}. Choose from: {', '.join(sorted(known))}.")
        return tuple({name: given[name] for name in names & set(given)} for names in self.options)

    def _resolve_options(self, given: dict[str, Any]) -> list[dict[str, Any]]:
        """Each step's options: this call's, over those that the pipeline was built with."""
        defaults = self._preprocess_params, self._forward_params, self._postprocess_params
        return [default | own for default, own in zip(defaults, self._sanitize_parameters(**given), strict=True)]

    @staticmethod
    def _pop_motion_steps(options: dict[str, Any]) -> MotionSteps:
        return MotionSteps(**{name: options.pop(name) for name in MOTION_OPTIONS & set(options)})

    def get_inference_context(self) -> Callable[[], Any]:
        return torch.inference_mode
