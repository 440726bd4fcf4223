"""MMPose's demos and its inferencer."""

from typing import Any

import numpy as np

from ...core import get_skeleton
from ...core.foreign_skeletons import skeleton_from_names
from .rows import as_column, from_rows, whole_numbers
from .sequence import KeypointSequence, skeleton_by_count, stack_people

_DATASETS = {"coco": "coco17", "coco_wholebody": "wholebody133", "halpe26": "halpe26", "h36m": "h36m17"}


def read_mmpose(name: str, entries: list[dict[str, Any]], meta: dict[str, Any]) -> list[KeypointSequence]:
    is_video = bool(entries) and "instances" in entries[0]
    frames: list[dict[str, Any]] = entries if is_video else [{"frame_id": 0, "instances": entries}]
    numbers = whole_numbers([frame["frame_id"] for frame in frames], "frame_id")
    # The demos count frames from 1, and the inferencer, which writes no meta_info, from 0.
    numbers -= min(1, numbers.min()) if meta else 0
    people = [person for frame in frames for person in frame["instances"]]
    if any(np.shape(person["keypoints"])[-1] != 2 for person in people):
        raise ValueError("it holds MMPose's 3D predictions, and lifting needs 2D keypoints")
    keypoints = stack_people([np.column_stack([person["keypoints"], person["keypoint_scores"]]) for person in people])

    skeleton = None
    if meta.get("dataset_name") in _DATASETS:
        skeleton = get_skeleton(_DATASETS[meta["dataset_name"]])
    elif names := meta.get("keypoint_id2name"):
        skeleton = skeleton_from_names([names[str(index)] for index in range(len(names))])
    fields = {
        "frame": numbers.repeat([len(frame["instances"]) for frame in frames]).astype(float),
        "track": as_column([person.get("track_id") for person in people]),
        "score": as_column([person.get("bbox_score") for person in people]),
    }
    usual = skeleton_by_count(keypoints, {26: "halpe26", 133: "wholebody133"})
    return from_rows(name, keypoints, fields, skeleton=skeleton, usual_skeleton=usual, is_sequence=is_video)
