"""Pretrained backbones, without timm."""

import re

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import (
    MODEL_FOR_BACKBONE_MAPPING,
    AutoConfig,
    PreTrainedConfig,
    PreTrainedModel,
    ResNetBackbone,
    ResNetConfig,
)
from transformers.utils import cached_file

from .vision_transformer import is_plain_transformer, with_patches_that_fit

_BASIC = {"layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]}
_TIMM_RESNETS: dict[str, dict] = {
    "resnet18": _BASIC | {"depths": [2, 2, 2, 2]},
    "resnet34": _BASIC | {"depths": [3, 4, 6, 3]},
    "resnet50": {"depths": [3, 4, 6, 3]},
    "resnet101": {"depths": [3, 4, 23, 3]},
}


def load_pretrained_backbone(name_or_path: str) -> PreTrainedModel:
    """A backbone with every weight loaded, or an error."""
    fields, _ = PreTrainedConfig.get_config_dict(name_or_path)
    if fields.get("architecture") in _TIMM_RESNETS:
        return _load_timm_resnet(name_or_path, fields["architecture"], prefix="")
    if fields.get("model_type") == "detr" and (architecture := fields.get("backbone") or "resnet50") in _TIMM_RESNETS:
        return _load_timm_resnet(name_or_path, architecture, prefix="model.backbone.conv_encoder.model.")

    config = None if "architecture" in fields else AutoConfig.from_pretrained(name_or_path)
    if config is None or type(config) not in MODEL_FOR_BACKBONE_MAPPING:
        raise ValueError(
            f"{name_or_path} is not a transformers backbone, a DETR, or a timm {', '.join(_TIMM_RESNETS)}."
        )
    layers = len(config.stage_names) - 1
    step = max(1, layers // 3) if is_plain_transformer(config) else 1
    config.out_features = config.stage_names[::-step][:3][::-1]
    # AutoBackbone cannot load from a folder or offline.
    backbone, report = MODEL_FOR_BACKBONE_MAPPING[type(config)].from_pretrained(
        name_or_path, config=config, dtype=torch.float32, output_loading_info=True
    )
    # Some backbones add a norm per output stage, which classification checkpoints do not have.
    if missing := [key for key in report["missing_keys"] if "hidden_states_norms" not in key]:
        raise ValueError(f"{name_or_path} lacks {len(missing)} of the backbone's weights, such as {missing[0]}.")
    return with_patches_that_fit(backbone) if is_plain_transformer(config) else backbone


def _load_timm_resnet(name_or_path: str, architecture: str, prefix: str) -> PreTrainedModel:
    """Every tensor under `prefix` but the classifier's must find its place, and fill them all."""
    backbone = ResNetBackbone(ResNetConfig(**_TIMM_RESNETS[architecture], out_indices=[2, 3, 4]))
    try:
        stored = load_file(str(cached_file(name_or_path, "model.safetensors")))
    except SafetensorError as error:
        raise ValueError(f"The weights of {name_or_path} are damaged: {error}") from error
    own = {key.removeprefix(prefix): value for key, value in stored.items() if key.startswith(prefix)}
    weights = {_rename(key): value for key, value in own.items() if not key.startswith("fc.")}
    found, expected = (
        {(key, value.shape) for key, value in state.items() if not key.endswith("num_batches_tracked")}
        for state in (weights, backbone.state_dict())
    )
    if misfits := sorted({key for key, _ in found ^ expected}):
        raise ValueError(
            f"{name_or_path} does not fit a {architecture}: {len(misfits)} tensors differ, such as {misfits[0]}."
        )
    backbone.load_state_dict(weights)
    return backbone


def _rename(timm_key: str) -> str:
    key = re.sub(r"^conv1\.", "embedder.embedder.convolution.", timm_key)
    key = re.sub(r"^bn1\.", "embedder.embedder.normalization.", key)
    key = re.sub(r"^layer(\d)\.", lambda match: f"encoder.stages.{int(match[1]) - 1}.layers.", key)
    key = re.sub(r"\.conv(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.convolution.", key)
    key = re.sub(r"\.bn(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.normalization.", key)
    return key.replace("downsample.0", "shortcut.convolution").replace("downsample.1", "shortcut.normalization")
