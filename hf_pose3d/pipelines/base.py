"""What both pipelines share."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

from transformers import AutoModelForPoseEstimation, Pipeline

from ..inference.loading import check_model_type, load_processor
from ..inference.runner import Runtime

_HUB_OPTIONS = ("token", "revision", "cache_dir", "local_files_only", "subfolder")


class ModelLoader:
    """Loads the model for `transformers.pipeline`, which tells the pipeline itself no token or revision."""

    @staticmethod
    def from_pretrained(name: str, **options: Any) -> Any:
        model = AutoModelForPoseEstimation.from_pretrained(name, **options)
        model._pipeline_source = name, {key: options[key] for key in _HUB_OPTIONS if options.get(key)}
        return model


def _reachable_source(model: Any) -> str:
    """The checkpoint that a model in memory came from, unless it has none or its folder is gone."""
    is_reachable = model.origin and (model.origin.is_public or Path(model.name_or_path).is_dir())
    return model.name_or_path if is_reachable else ""


class PosePipeline(Pipeline):
    """
    Args:
        processor: Or `image_processor`, or `feature_extractor`; by default that of the model's checkpoint.
        runtime: torch, bf16, onnx, int8, or an exported .onnx file.
        kwargs: Settings in place of those in the checkpoint's `pipeline_config.json`, and defaults for every call.
    """

    # The processor is loaded here, since `processor=` does not stop transformers from looking for another.
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = _load_tokenizer = False

    inference_class: ClassVar[Any]
    options_class: ClassVar[type]
    processor_attribute: ClassVar[str]

    def __init__(self, model: Any, processor: Any = None, runtime: Runtime = "torch", **kwargs: Any) -> None:
        check_model_type(model, self.inference_class.model_type)
        name, hub_options = vars(model).pop("_pipeline_source", None) or (_reachable_source(model), {})
        given = [processor, kwargs.pop("image_processor", None), kwargs.pop("feature_extractor", None)]
        processor = next(filter(None, given), None)
        if isinstance(processor, str | PathLike):
            processor = load_processor(str(processor))
        elif processor is None:
            processor = load_processor(name, **hub_options) if name else model.default_processor()
        settings = self._stored_settings(name, hub_options)
        if model.origin and model.origin.is_changed:
            # Another lifter would dilute what the model has been taught since.
            settings = {key: value for key, value in settings.items() if "lift" not in key}
        settings |= {key: kwargs.pop(key) for key in self.inference_class.setting_names if key in kwargs}
        super().__init__(model, **{self.processor_attribute: processor}, **kwargs)
        self._inference = self.inference_class(self.model, processor, runtime, **settings)

    def _stored_settings(self, name: str, hub_options: dict[str, Any]) -> dict[str, Any]:
        return self.inference_class.stored_settings(name, **hub_options) if name else {}

    @property
    def inference(self) -> Any:
        """The plain object that does the work. It follows the pipeline's model and processor if they are replaced."""
        old, processor = self._inference, getattr(self, self.processor_attribute)
        if old.model is not self.model or old.processor is not processor:
            self._inference = self.inference_class(self.model, processor, old.runtime, **old.settings)
        return self._inference

    def __call__(self, inputs: Any, batch_size: int | None = None, **options: Any) -> Any:
        defaults = {"batch_size": batch_size or self._batch_size, "num_workers": self._num_workers}
        _, own, _ = self._sanitize_parameters(**options)
        with self.device_placement():
            return self.postprocess(self._forward(self.preprocess(inputs), **defaults | self._forward_params | own))

    def _sanitize_parameters(self, **given: Any) -> tuple[dict[str, Any], ...]:
        known = {field.name for field in fields(self.options_class)}
        if unknown := set(given) - known:
            raise TypeError(f"Unknown option {', '.join(sorted(unknown))}. Choose from: {', '.join(sorted(known))}.")
        return {}, given, {}

    def preprocess(self, inputs: Any) -> Any:
        return inputs

    def _forward(self, inputs: Any, **options: Any) -> Any:
        """All of the work: a video or a crop takes many passes of the model, which three steps cannot hold."""
        return self.inference(inputs, **options)

    def postprocess(self, outputs: Any) -> Any:
        return outputs

    def save_pretrained(self, save_directory: str | PathLike[str], **options: Any) -> None:
        super().save_pretrained(save_directory, **options)
        self.inference.save_settings(save_directory)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        own = {"processor": self.inference.processor, "save_extras": self.inference.save_settings}
        return self.model.push_to_hub(repo_id, **own | options)
