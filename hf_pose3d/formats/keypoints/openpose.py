"""OpenPose: a JSON file per image."""

from typing import Any

import numpy as np

from .sequence import KeypointSequence, skeleton_by_count, stack_people


def read_openpose(name: str, content: dict[str, Any]) -> list[KeypointSequence]:
    """25 joints may be BODY_25 or BODY_25B, so only 18 name a skeleton. AlphaPose's "cmu" layout is read too."""
    people = content["people"] if "people" in content else content["bodies"]
    lists = [
        person.get("pose_keypoints_2d") or person.get("pose_keypoints") or person.get("joints") for person in people
    ]
    keypoints = stack_people([values for values in lists if values])
    skeleton = skeleton_by_count(keypoints, {18: "openpose18"})
    return [KeypointSequence(name, keypoints, np.zeros(len(keypoints), int), skeleton, is_sequence=False)]
