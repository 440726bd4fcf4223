"""Carrying weights over to another skeleton, joint by joint."""

import copy
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedModel

from ..core import Skeleton, SkeletonLike, get_skeleton, skeleton_to_config


class JointAxis(NamedTuple):
    """Where a tensor counts joints: `axis` holds one run per entry of `widths`, of that many values a joint.

    The runs may repeat to fill the axis, as for heads and levels; `tail` values that belong to no joint end it.
    """

    axis: int = 0
    widths: tuple[int, ...] = (1,)
    tail: int = 0
    is_input: bool = False


def joint_labels(skeleton: SkeletonLike) -> dict[str, Any]:
    """A config's `id2label` and `label2id`, which name the joints as in transformers' own pose models."""
    id2label = dict(enumerate(get_skeleton(skeleton).joint_names))
    return {"id2label": id2label, "label2id": {name: index for index, name in id2label.items()}}


def transfer_joints[Model: PreTrainedModel](
    model: Model, skeleton: SkeletonLike, axes: Mapping[str, JointAxis], **config_fields: Any
) -> Model:
    """`model` on `skeleton`. `axes` maps patterns of parameter names to their joint axis.

    A joint that the model knows keeps its weights. A new one starts as a copy of its nearest known ancestor, so that
    a toe starts at the ankle, or from fresh weights if it has none.
    """
    old, new = get_skeleton(model.config.skeleton), get_skeleton(skeleton)
    if old == new:
        return model
    config = copy.deepcopy(model.config)
    config.update({"skeleton": skeleton_to_config(skeleton), **config_fields})
    donors, adapted = _donors(old, new), type(model)(config).to(model.device, model.dtype)
    known = torch.tensor([name in old.joint_names for name in new.joint_names])

    weights, fresh = model.state_dict(), adapted.state_dict()
    for name, values in weights.items():
        layout = next((layout for pattern, layout in axes.items() if re.search(pattern, name)), None)
        if layout is None:
            continue
        source, target = values.movedim(layout.axis, 0), fresh[name].movedim(layout.axis, 0)
        repeats = (len(source) - layout.tail) // (sum(layout.widths) * len(old))
        runs = layout.widths * repeats
        source_runs = source.split([*(width * len(old) for width in runs), layout.tail])
        target_runs = target.split([*(width * len(new) for width in runs), layout.tail])
        target_runs[-1].copy_(source_runs[-1])
        for source_run, target_run in zip(source_runs[:-1], target_runs[:-1], strict=True):
            by_joint = target_run.unflatten(0, (len(new), -1))
            by_joint[donors >= 0] = source_run.unflatten(0, (len(old), -1))[donors[donors >= 0]]
            if layout.is_input:
                by_joint[~known] = 0  # as an input, a copy would count its ancestor twice
        weights[name] = fresh[name]
    # Buffers that follow from the skeleton, such as a graph, are the new model's own.
    adapted.load_state_dict(weights | dict(adapted.named_buffers(recurse=False)))
    adapted.origin = model.origin and model.origin.changed()
    return adapted.train(model.training)


def _donors(old: Skeleton, new: Skeleton) -> torch.Tensor:
    donors = torch.full((len(new),), -1)
    for joint in new.root_first:
        if new.joint_names[joint] in old.joint_names:
            donors[joint] = old.index(new.joint_names[joint])
        elif joint != new.root:
            donors[joint] = donors[new.parents[joint]]
    return donors
