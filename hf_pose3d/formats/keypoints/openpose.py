"""OpenPose: a JSON file per image."""

from typing import Any

import numpy as np

from .rows import as_column, from_rows
from .sequence import KeypointSequence, skeleton_by_count, stack_people

_KEYS = ("pose_keypoints_2d", "pose_keypoints", "joints")


def is_openpose(content: Any) -> bool:
    people = content.get("people", content.get("bodies")) if isinstance(content, dict) else None
    return isinstance(people, list) and all(
        isinstance(person, dict) and any(key in person for key in _KEYS) for person in people[:1]
    )


def read_openpose(name: str, content: dict[str, Any]) -> list[KeypointSequence]:
    """25 joints may be BODY_25 or BODY_25B, so only 18 name a skeleton. AlphaPose's "cmu" layout is read too."""
    people, ids = [], []
    for person in content["people" if "people" in content else "bodies"]:
        if values := next(filter(None, map(person.get, _KEYS)), None):
            people.append(values)
            ids.append(next(iter(np.ravel(person.get("person_id", []))), None))
    keypoints = stack_people(people)
    fields = {"frame": np.zeros(len(people)), "track": as_column(ids)}
    usual = skeleton_by_count(keypoints, {18: "openpose18"})
    return from_rows(name, keypoints, fields, is_sequence=False, usual_skeleton=usual)
