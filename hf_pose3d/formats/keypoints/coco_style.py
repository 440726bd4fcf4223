"""COCO annotations, COCO results, and AlphaPose's list, which has the results' shape."""

from collections import defaultdict
from typing import Any

import numpy as np

from ..coco import category_skeleton
from .sequence import COCO_FAMILY, KeypointSequence, join_numbered, skeleton_by_count, stack_people


def read_results(entries: list[dict[str, Any]]) -> list[KeypointSequence]:
    return join_numbered(_photo(str(image_id), people) for image_id, people in _by_image(entries).items())


def read_annotations(content: dict[str, Any]) -> list[KeypointSequence]:
    skeleton = category_skeleton([category for category in content.get("categories", []) if category.get("keypoints")])
    people = _by_image([person for person in content["annotations"] if not person.get("iscrowd")])
    return [
        _photo(image["file_name"], people[image["id"]], skeleton=skeleton, image_size=(image["width"], image["height"]))
        for image in content["images"]
    ]


def _by_image(entries: list[dict[str, Any]]) -> dict[Any, list[dict[str, Any]]]:
    people = defaultdict(list)
    for entry in entries:
        if entry.get("keypoints"):
            people[entry["image_id"]].append(entry)
    return people


def _photo(name: str, people: list[dict[str, Any]], **known: Any) -> KeypointSequence:
    keypoints = stack_people([person["keypoints"] for person in people])
    # AlphaPose's idx is a number when it tracked, and a list of zeros when it did not.
    ids = [person.get("idx", person.get("track_id")) for person in people]
    track_ids = np.array(ids, int) if all(isinstance(value, int | float) for value in ids) else None
    known = {"skeleton": skeleton_by_count(keypoints, COCO_FAMILY)} | known
    return KeypointSequence(
        name, keypoints, np.zeros(len(people), int), is_sequence=False, track_ids=track_ids, **known
    )
