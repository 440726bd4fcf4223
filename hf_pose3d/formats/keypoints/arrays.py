"""Plain arrays, alone or named."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core import Camera, get_skeleton
from .joints import MEDIAPIPE, read_joints, with_confidences
from .rows import as_column, from_rows, read_image_size
from .sequence import KeypointSequence, skeleton_by_count
from .spellings import find_fields, squash, unused_note

MOVENET = "MoveNet's raw output, which is y before x in a padded square; save x, y and score in pixels of the image"
_KEYPOINTS = ("keypoints", "keypoints2d", "landmarks", "poselandmarks", "kpts", "joints", "poses")
CONFIDENCE_ARRAYS = ("keypointscores", "scores", "confidences", "confidence", "conf", "visibility")


def as_array(content: Any) -> np.ndarray | None:
    """JSON's nested lists as floats; None if they are ragged, empty or not numbers."""
    try:
        values = np.array(content, float)
    except TypeError, ValueError:
        return None
    return values if values.size else None


def read_array(name: str, values: np.ndarray) -> list[KeypointSequence]:
    return read_named_arrays(name, {"keypoints": values})


def read_named_arrays(name: str, arrays: Mapping[str, np.ndarray]) -> list[KeypointSequence]:
    """Keypoints of shape (J, C), (rows, J * C), (rows, J, C) or (frames, people, J, C), and what lies beside them."""
    left = {squash(key): key for key in arrays}

    def take(*keys: str) -> Any:
        return next((arrays[left.pop(key)] for key in keys if key in left), None)

    values = take(*_KEYPOINTS, *(list(left) if len(left) == 1 else []))
    if values is None:
        raise ValueError(f"it needs one array, or one named keypoints, and has {', '.join(arrays)}")
    if values.shape[-2:] == (6, 56) or values.shape[1:] == (1, 1, 17, 3):
        raise ValueError(f"it is {MOVENET}")
    if not 2 <= values.ndim <= 4 or not all(values.shape[1:]) or values.dtype.kind not in "fiu":
        raise ValueError(f"keypoints are numbers of shape (frames, joints, 2 or 3), not {values.dtype} {values.shape}")

    known: dict[str, Any] = {"notes": ()}
    if values.ndim == 2 and values.shape[1] > 5:
        rows, shape = values.astype(np.float32), values.shape[:1]
    else:
        keypoints = with_confidences(values)
        if key := next(
            (key for key in CONFIDENCE_ARRAYS if key in left and arrays[left[key]].shape == values.shape[:-1]), None
        ):
            keypoints[..., 2] = take(key)
        rows, shape = keypoints.reshape(-1, *keypoints.shape[-2:]), values.shape[:-2] or (1,)
        known["usual_skeleton"] = skeleton_by_count(rows, MEDIAPIPE)
    if (names := take("jointnames", "keypointnames")) is not None:
        if rows.shape[1:] != (names.size, 3):
            raise ValueError(f"it names {names.size} joints, and its keypoints have the shape {values.shape}")
        rows, known = read_joints(name, names.astype(str).ravel().tolist(), rows)
    elif (skeleton := take("skeleton")) is not None:
        known["skeleton"] = get_skeleton(skeleton.astype(str).item())
    if (size := take("imagesize")) is not None:
        known["image_size"] = read_image_size(*_one_value(size, 2, "image_size"))
    if (intrinsics := take("intrinsics")) is not None:
        values = intrinsics if intrinsics.shape == (3, 3) else _one_value(intrinsics, 4, "intrinsics")
        known["intrinsics"] = Camera.for_image((1, 1), values).intrinsics

    # A slot on the people axis need not be one person throughout, so without ids they are tracked afresh.
    fields = {"frame": np.arange(shape[0], dtype=float).repeat(shape[1])} if shape[1:] not in ((), (1,)) else {}
    titles = find_fields(left.values())
    for field, key in titles.items():
        if (column := _per_row(arrays[key], shape, field == "track")) is not None:
            fields[field] = column
            left.pop(squash(key), None)
    known["notes"] += unused_note(name, "arrays", left.values())
    return from_rows(name, rows, fields, titles.get("time", ""), is_table=shape[1:] in ((), (1,)), **known)


def _one_value(values: np.ndarray, length: int, what: str) -> list[float]:
    if values.shape[-1:] != (length,) or len(unique := np.unique(values.reshape(-1, length), axis=0)) != 1:
        raise ValueError(f"its {what} must be {length} numbers, the same for every row")
    return unique[0].astype(float).tolist()


def _per_row(values: np.ndarray, shape: tuple[int, ...], is_per_person: bool) -> np.ndarray | None:
    """A value for each row, from one for all, for each frame or for each person; None if it is none of these."""
    if values.ndim == 1 and len(shape) == 2 and not (is_per_person and len(values) == shape[1]):
        values = values[:, None]
    try:
        cells = np.broadcast_to(values, shape).ravel()
    except ValueError:
        return None
    return as_column(cells.astype(str).tolist()) if cells.dtype.kind in "SU" else cells.astype(float)
