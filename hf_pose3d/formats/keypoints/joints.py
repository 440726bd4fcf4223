"""From the joints that a file names or numbers, and their two to five values, to x, y and confidence in a skeleton."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import get_skeleton
from ...core.foreign_skeletons import FILLER_WORDS, HUMAN_JOINTS, human_joint, skeleton_from_names, split_words
from ...core.keypoints import are_fractions, seen_pixels
from .sequence import skeleton_by_count
from .spellings import unused_note

MEDIAPIPE = {33: "mediapipe33"}
_HOLISTIC = 33 + 468  # the body and then the face
_IS_3D = "it holds 3D joints, and lifting needs 2D keypoints in the image"


def with_confidences(values: Any) -> np.ndarray:
    """(..., J, C) to (..., J, 3). C is x, y and any confidence, or MediaPipe's x, y, z, visibility and presence."""
    values = np.asarray(values, np.float32)
    is_mediapipe = values.ndim > 1 and values.shape[-2] in MEDIAPIPE
    if values.ndim < 2 or not 2 <= values.shape[-1] <= (5 if is_mediapipe else 3):
        raise ValueError(f"joints need x, y and an optional confidence, but the shape is {values.shape}")
    if values.shape[-1] == 2:
        return np.insert(values, 2, 1, axis=-1)
    third = values[..., 2][np.isfinite(seen_pixels(values[..., :2])[..., 0])]
    if values.shape[-1] == 3 and not (((third < 0) & (third != -1)) | (third > 100)).any():
        return values
    if not is_mediapipe:
        raise ValueError("a joint's third value is below 0 or above 100, so it is 3D and not a confidence")
    _check_depths(values[..., :2], values[..., 2], is_mediapipe)
    return values[..., [0, 1, 3]] if values.shape[-1] > 3 else np.insert(values[..., :2], 2, 1, axis=-1)


def read_joints(name: str, labels: Sequence[str], values: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """(N, J, 3) keypoints, and the fields of `KeypointSequence` that their labels tell.

    Args:
        values: (N, labels, 3 or 4) of x, y, confidence and z; NaN for what the file lacks.
    """
    has_depths = values.shape[-1] > 3 and bool(np.isfinite(values[..., 3]).any())
    is_named = sum((human_joint(label) or "0")[-1].isalpha() for label in labels) >= 3  # face_12 is a number
    slots = None if is_named else _numbered_slots(labels, has_depths)
    known: dict[str, Any]
    if slots:
        arranged = np.full(
            (len(values), 33 if has_depths and max(slots) < 33 else max(slots) + 1, values.shape[-1]),
            np.nan,
            np.float32,
        )
        arranged[:, list(slots)] = values[:, list(slots.values())]
        unused = [labels[index] for index in sorted(set(range(len(labels))) - set(slots.values()))]
        values, known = arranged, {"usual_skeleton": skeleton_by_count(arranged, MEDIAPIPE)}
        is_mediapipe = len(slots) == 33 or bool(np.isfinite(values[..., 2]).any())
    else:
        _refuse_repeats(labels)
        skeleton = skeleton_from_names(labels)
        joints = set(skeleton.joint_names)
        unused = [label for label, joint in zip(labels, skeleton.joint_names, strict=True) if joint not in HUMAN_JOINTS]
        unused = unused if is_named else []
        words = {word for label in labels for word in split_words(label)}
        is_apple = {"joint", "forearm"} <= words or (
            "root" in words and {"neck", "left_ear"} <= joints and len(joints) == 19
        )
        known = {"skeleton": skeleton, "is_apple_vision": is_apple}
        is_mediapipe = joints & HUMAN_JOINTS <= set(get_skeleton("mediapipe33").joint_names)
    if has_depths:
        _check_depths(values[..., :2], values[..., 3], is_mediapipe)
        # Some releases of MediaPipe for the web leave every visibility at 0.
        if not np.nan_to_num(values[..., 2]).any():
            values[..., 2] = 1
    return values[..., :3], known | {"notes": unused_note(name, "joints", unused)}


def _numbered_slots(labels: Sequence[str], has_depths: bool) -> dict[int, int] | None:
    """Each joint's index in the skeleton, and among the labels; None if the labels are not numbers."""
    groups: dict[str, dict[int, int]] = {}
    for index, label in enumerate(labels):
        if numbered := re.fullmatch(r"(\D*)(\d{1,3})", "".join(w for w in split_words(label) if w not in FILLER_WORDS)):
            groups.setdefault(numbered[1], {})[int(numbered[2])] = index
    if 2 * sum(map(len, groups.values())) <= len(labels):
        return None
    # Holistic models number the face and the hands too.
    bodies = [group for prefix, group in groups.items() if not re.search("face|hand|world|^[lr]h$", prefix)]
    if len(bodies) != 1:
        raise ValueError("it numbers several sets of joints; keep those of one body, with a row for each person")
    [numbers] = bodies
    first = min(numbers)
    if first <= 1 and max(numbers) - first + 1 == len(numbers) and not (has_depths and len(numbers) < 33):
        count = 33 if len(numbers) == _HOLISTIC else len(numbers)
        return {slot: numbers[first + slot] for slot in range(count)}
    # A choice of MediaPipe's joints keeps their numbers, and has shoulders and hips.
    if has_depths and max(numbers) < 33 and {11, 12, 23, 24} <= set(numbers):
        return numbers
    raise ValueError(_IS_3D if has_depths else "its joints' numbers have gaps; name the joints, as in left_wrist_x")


def _refuse_repeats(labels: Sequence[str]) -> None:
    counts = Counter(human_joint(label) for label in labels)
    repeated = [joint for joint, count in counts.items() if joint and count > 1]
    if 2 * len(repeated) > len(counts):
        raise ValueError(f"it has {repeated[0]} twice in a row; give each person a row of their own, with a track_id")


def _check_depths(places: np.ndarray, depths: np.ndarray, is_mediapipe: bool) -> None:
    """Let z pass if it is 0 throughout, or MediaPipe's: measured from the hips, beside places in the image."""
    seen = np.isfinite(seen_pixels(places)[..., 0]) & np.isfinite(depths)
    if depths[seen].any() and not (is_mediapipe and not is_centred(places) and (depths[seen] <= 0).mean() > 0.02):
        raise ValueError(_IS_3D + ("; of MediaPipe's, save the landmarks and not the world landmarks" * is_mediapipe))
    # Pixels span more than this, and so do millimetres; metres on a plane do not.
    if not depths[seen].any() and not is_mediapipe and are_fractions(places):
        raise ValueError(_IS_3D)


def is_centred(keypoints: np.ndarray) -> bool:
    """Whether so many joints are left of or above the origin that it cannot be the image's corner."""
    places = seen_pixels(keypoints).reshape(-1, 2)
    return bool((3 * (places < 0).sum(0) > np.isfinite(places).sum(0)).any())
