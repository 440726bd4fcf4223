"""Plain arrays and tables."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import get_skeleton
from ...core.foreign_skeletons import normalise_joint_name, skeleton_from_names
from ..delimited import to_numbers
from .sequence import KeypointSequence, with_confidences

_AXES = {"x": 0, "y": 1} | dict.fromkeys(("c", "conf", "confidence", "score", "likelihood", "visibility", "p"), 2)
_ROW_FIELDS = {"frames": {"frame", "frame_id"}, "times": {"time"}, "track_ids": {"track_id", "person", "person_id"}}


def read_array(name: str, values: np.ndarray, **known: Any) -> list[KeypointSequence]:
    """(J, C), (frames, J, C) or (frames, people, J, C)."""
    if not 2 <= values.ndim <= 4:
        raise ValueError(f"an array of keypoints has the shape (frames, joints, 2 or 3), not {values.shape}")
    keypoints = with_confidences(values)
    count, people = len(values) if values.ndim > 2 else 1, values.shape[1] if values.ndim == 4 else 1
    rows = keypoints.reshape(count * people, *keypoints.shape[-2:])
    # A slot on the people axis need not be one person throughout, so several people are tracked afresh.
    track_ids = np.zeros(count, int) if people == 1 else None
    return [
        KeypointSequence(
            name, rows, np.arange(count).repeat(people), track_ids=track_ids, is_table=people == 1, **known
        )
    ]


def read_named_arrays(name: str, arrays: Mapping[str, np.ndarray]) -> list[KeypointSequence]:
    if "format_version" in arrays:
        raise ValueError("it is a 3D result already; Poses.load opens it")
    keys = [key for key in ("keypoints", "keypoints_2d") if key in arrays] or list(arrays)
    if len(keys) != 1:
        raise ValueError(f"it needs one array, or one named keypoints, and has {', '.join(arrays)}")
    known: dict[str, Any] = {"image_size": tuple(arrays["image_size"].tolist())} if "image_size" in arrays else {}
    if "joint_names" in arrays:
        known["skeleton"] = skeleton_from_names(arrays["joint_names"].astype(str).tolist())
    elif "skeleton" in arrays:
        known["skeleton"] = get_skeleton(arrays["skeleton"].astype(str).item())
    [recording] = read_array(name, arrays[keys[0]], **known)
    if "fps" in arrays:
        return [replace(recording, times=recording.frames / arrays["fps"].item(), is_sequence=True)]
    return [recording]


def read_bare_table(name: str, table: np.ndarray) -> list[KeypointSequence]:
    frames = np.arange(len(table))
    return [KeypointSequence(name, table, frames, track_ids=0 * frames, is_table=True)]


def read_titled_table(name: str, titles: list[str], rows: list[list[str]]) -> list[KeypointSequence]:
    """Columns such as `nose_x` or `x0`, with optional `frame`, `time` and `track_id`."""
    joints: dict[str, dict[int, int]] = {}
    fields = {}
    for column, title in enumerate(titles):
        words = normalise_joint_name(re.sub(r"^([a-zA-Z]+)(\d+)$", r"\1_\2", title)).split("_")
        if field := next((field for field, names in _ROW_FIELDS.items() if "_".join(words) in names), None):
            fields[field] = to_numbers(rows, [column])[:, 0]
        elif len(words) > 1 and "z" in (words[0], words[-1]):
            raise ValueError(f"it has the 3D column {title}, and lifting needs 2D keypoints")
        elif len(words) > 1 and (end := next((end for end in (-1, 0) if words[end] in _AXES), None)) is not None:
            axis = _AXES[words.pop(end)]
            joints.setdefault("_".join(words), {})[axis] = column
    joints = {joint: axes for joint, axes in joints.items() if {0, 1} <= set(axes)}
    if not joints:
        raise ValueError("its header has no pairs of columns such as nose_x and nose_y")
    if not all(np.isfinite(values).all() for values in fields.values()):
        raise ValueError("a row lacks its frame, time or track_id")

    keypoints = np.stack(
        [with_confidences(to_numbers(rows, [axes[n] for n in sorted(axes)])) for axes in joints.values()], 1
    )
    times = fields.get("times")
    frames = fields.get("frames", np.arange(len(rows)) if times is None else np.unique(times, return_inverse=True)[1])
    track_ids = fields.get("track_ids", np.zeros(len(rows)) if len(set(frames)) == len(rows) else None)
    skeleton = None if all(joint[-1].isdigit() for joint in joints) else skeleton_from_names(list(joints))
    is_sequence = True if {"frames", "times"} & set(fields) else None
    track_ids = None if track_ids is None else track_ids.astype(int)
    return [
        KeypointSequence(
            name, keypoints, frames.astype(int), skeleton, None, is_sequence, track_ids, times, is_table=True
        )
    ]
