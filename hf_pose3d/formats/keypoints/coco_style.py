"""COCO annotations, COCO results, and what has their shape: AlphaPose's list and Label Studio's export."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core import Camera
from ..annotations.coco import category_skeleton
from ..annotations.label_studio import parse_label_studio
from ..annotations.record import looks_human
from .rows import as_column, as_names, from_rows, read_image_size
from .sequence import COCO_FAMILY, KeypointSequence, join_numbered, skeleton_by_count, stack_people
from .spellings import find_fields, unused_note


def read_results(entries: list[dict[str, Any]]) -> list[KeypointSequence]:
    return join_numbered(_photo(image_id, people) for image_id, people in _by_image(entries).items())


def read_annotations(content: dict[str, Any]) -> list[KeypointSequence]:
    posed = [category for category in content.get("categories", []) if category.get("keypoints")]
    humans = [category for category in posed if looks_human(category["keypoints"])] or posed
    others = {_key(category["id"]): str(category.get("name")) for category in posed if category not in humans}
    known: dict[str, Any] = {"notes": unused_note("the annotations", "categories", others.values())}
    known["skeleton"] = category_skeleton(humans) if humans else None
    people = _by_image(
        person
        for person in content["annotations"]
        if not _is_crowd(person.get("iscrowd")) and _key(person.get("category_id")) not in others
    )
    photos = []
    for image in content["images"]:
        size, intrinsics = read_image_size(image.get("width"), image.get("height")), image.get("intrinsics")
        intrinsics = Camera.for_image((1, 1), intrinsics).intrinsics if intrinsics else None
        own = people.pop(_key(image["id"]), [])
        photos.append(_photo(str(image["file_name"]), own, image_size=size, intrinsics=intrinsics, **known))
    if people:
        raise ValueError(f"an annotation has the image_id {next(iter(people))}, which is not among its images")
    return photos


def read_label_studio(tasks: list[dict[str, Any]]) -> list[KeypointSequence]:
    skeleton, images = parse_label_studio(tasks)
    return [_photo(image.path.name, image.annotations, skeleton=skeleton, image_size=image.size) for image in images]


def _is_crowd(flag: Any) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true")


def _key(value: Any) -> str:
    """The same for 12, 12.0 and "12"."""
    return value if isinstance(value, str) else as_names(as_column([value]))[0]


def _by_image(entries: Iterable[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    people = defaultdict(list)
    for entry in entries:
        if entry.get("keypoints"):
            people[_key(entry["image_id"])].append(entry)
    return people


def _photo(name: str, people: list[dict[str, Any]], **known: Any) -> KeypointSequence:
    keypoints = stack_people([person["keypoints"] for person in people])
    fields = {
        "frame": np.zeros(len(people)),
        "track": as_column([_track_id(person) for person in people]),
        "score": as_column([person.get("score") for person in people]),
    }
    usual = skeleton_by_count(keypoints, COCO_FAMILY)
    return from_rows(name, keypoints, fields, is_sequence=False, usual_skeleton=usual, **known)[0]


def _track_id(person: dict[str, Any]) -> Any:
    """AlphaPose's idx is a number when it tracked, and a list of zeros when it did not. COCO's id is the label's."""
    value = person.get(find_fields(key for key in person if key != "id").get("track", "idx"))
    return None if isinstance(value, list) else value
