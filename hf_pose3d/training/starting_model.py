"""The checkpoint that a run starts from."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, NamedTuple

import torch

from ..checkpoints import load_config, resolve_checkpoint
from ..models.mixins import Origin
from .recipe import Recipe, build_checked

_NEW_PARTS = (
    "embeddings.sequence.",
    "embeddings.fusion.",
    "refinement.",
    "model.pose_layers.",
    "joint_decoder.layers.",
)


class StoredSettings(NamedTuple):
    config: dict[str, Any]
    processor: dict[str, Any]


def load_starting_model(model_class: Any, recipe: Recipe, stored: StoredSettings | None) -> Any:
    """The recipe's checkpoint with its config fields applied, but still on its own skeleton.

    For a run that goes on, it is a model of the `stored` config, which the run's state will fill.
    """
    if stored:
        return model_class(model_class.config_class.from_dict(stored.config))
    path = resolve_checkpoint(str(recipe.model))
    saved = load_config(str(recipe.model))
    if saved.model_type != recipe.model_type:
        raise ValueError(
            f"{recipe.model} is a {saved.model_type} checkpoint, but the recipe is for {recipe.model_type}."
        )
    values = {field.name: getattr(saved, field.name) for field in fields(saved)}
    config = build_checked(type(saved), values | recipe.config | {"skeleton": saved.skeleton}, "config")
    model, report = model_class.from_pretrained(
        path, config=config, dtype=torch.float32, ignore_mismatched_sizes=True, output_loading_info=True
    )
    # A single-frame model may gain the video embedding (Fig. 4 of its paper) or the refinement module, and
    # EDD more layers in either decoder.
    missing = [key for key in report["missing_keys"] if not key.startswith(_NEW_PARTS)]
    if misfits := [*missing, *report["unexpected_keys"], *report["mismatched_keys"]]:
        raise ValueError(f"The recipe's config does not fit the weights of {recipe.model}, such as {misfits[0]}.")
    if "embeddings.fusion.weight" in report["missing_keys"]:
        model.embeddings.ignore_other_frames()
    if recipe.model_type == "edd":
        # A copy of the last layer scores people at once; a new one would take hundreds of steps.
        for layer in model.model.pose_layers[saved.decoder_layers :]:
            layer.load_state_dict(model.model.pose_layers[saved.decoder_layers - 1].state_dict())
    return model


def starting_origin(model: Any, recipe: Recipe, state: Mapping[str, Any]) -> Origin | None:
    """Where the run's weights came from, as that was when the run began."""
    if "origin" in state:
        return state["origin"] and Origin(**state["origin"])
    if not (name := recipe.model or recipe.backbone):
        return None
    return (model.origin or Origin.read(resolve_checkpoint(name), local_files_only=bool(state))).changed()
