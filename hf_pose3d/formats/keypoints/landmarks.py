"""JSON in which a joint has an x and a y: MediaPipe, PoseNet, MoveNet, Apple Vision and Ultralytics' `to_json`.

These libraries return a person, and each app wraps people and frames in its own way, so the wrapping is searched.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.foreign_skeletons import MAX_JOINTS, human_joint
from .joints import read_joints, with_confidences
from .rows import IMAGE_NAME, as_column, from_rows
from .sequence import KeypointSequence
from .spellings import AXES, JOINT_TITLES, find_fields, squash, unused_note

type Person = dict[str, list[Any]]  # x, y, confidence and z, by each joint's name or number

_MIN_JOINTS = 5
_MAX_PEOPLE = 6  # a longer list under one of these keys is a list of frames
_PEOPLE_KEYS = ("landmarks", "poselandmarks", "people", "persons")
_OTHER_KEYS = re.compile("world|3d|face|hand|segment|connection|box")
_PLACE_KEYS = ("position", "location", "point")


@dataclass
class _Found:
    people: list[Person] = field(default_factory=list)
    contexts: list[dict[str, Any]] = field(default_factory=list)
    unused: dict[str, None] = field(default_factory=dict)
    time_title: str = ""


def read_landmarks(name: str, content: Any) -> list[KeypointSequence]:
    _search(content, "", {}, found := _Found())
    if not found.people:
        if any("world" in key.lower() or "3d" in key.lower() for key in found.unused):
            raise ValueError("it holds 3D joints only, and lifting needs 2D keypoints in the image")
        if not any(squash(key) in _PEOPLE_KEYS for key in found.unused):
            raise ValueError(
                "it is not in the JSON layout of OpenPose, AlphaPose, MMPose or COCO, and has no joints with x and y"
            )
        return [KeypointSequence(name, np.zeros((0, 0, 3)), np.zeros(0, int), is_sequence=False)]
    labels = list(dict.fromkeys(label for person in found.people for label in person))
    if len(labels) > MAX_JOINTS:
        raise ValueError(f"it has more than {MAX_JOINTS:,} different joints")
    values = np.empty((len(found.people), len(labels), 4), np.float32)
    for row, person in zip(values, found.people, strict=True):
        row[:] = np.array([person.get(label, [None] * 4) for label in labels], np.float32)
    keypoints, known = read_joints(name, labels, values)
    known["notes"] += unused_note(name, "keys", (key for key in found.unused if squash(key) not in _PEOPLE_KEYS))

    keys = {key for context in found.contexts for key in context}
    fields = {key: as_column([context.get(key) for context in found.contexts]) for key in keys}
    if not {"frame", "time", "image"} & keys:
        fields["frame"] = fields.get("position", np.zeros(len(values)))
    fields.pop("position", None)
    return from_rows(name, keypoints, fields, found.time_title, **known)


def _search(node: Any, key: str, context: dict[str, Any], found: _Found) -> None:
    """Collect the people under `node`, each with the fields that stand beside it or above it."""
    if isinstance(node, dict):
        scalars = {title: value for title, value in node.items() if not isinstance(value, dict | list)}
        context = context | _fields(scalars, found)
        for title in ("metadata", "meta", "info", "video", "video_info", "videoInfo", "image"):
            if isinstance(inner := node.get(title), dict):
                context |= {
                    own: value for own, value in _fields(inner, _Found()).items() if own in ("width", "height", "fps")
                }
    if person := _person(node):
        found.people.append(person)
        found.contexts.append(context)
    elif isinstance(node, list):
        is_people = squash(key) in _PEOPLE_KEYS and len(node) <= _MAX_PEOPLE
        is_frames = squash(key) == "frames" or not ("position" in context or is_people)
        for index, child in enumerate(node):
            if isinstance(child, dict | list):
                _search(child, "", context | {"position": index} if is_frames else context, found)
    elif isinstance(node, dict):
        is_taken = False
        # The first key that has people is used, since PoseNet repeats its joints under others.
        for title, child in sorted(node.items(), key=lambda item: item[0] not in ("keypoints", "pose", "landmarks")):
            if isinstance(child, dict | list) and not human_joint(title):
                count, named = len(found.people), _key_fields(title)
                if named or not (is_taken or _OTHER_KEYS.search(squash(title))):
                    _search(child, title, context | named, found)
                elif _person(child) and not _OTHER_KEYS.search(squash(title)):
                    raise ValueError(f"it has a second set of joints, {title}, beside the first; keep one")
                if len(found.people) > count:
                    is_taken = True
                elif not named and (child or squash(title) in _PEOPLE_KEYS):
                    found.unused[title] = None


def _fields(scalars: dict[str, Any], found: _Found) -> dict[str, Any]:
    titles = find_fields(scalars)
    # A box has a width and a height too, but also an x.
    if {"width", "height"} <= set(scalars) and not {"x", "keypoints"} & set(scalars):
        titles = {"width": "width", "height": "height"} | titles
    found.time_title = titles.get("time", found.time_title)
    found.unused |= dict.fromkeys(title for title in scalars if title not in titles.values())
    return {own: scalars[title] for own, title in titles.items()}


def _key_fields(key: str) -> dict[str, Any]:
    """What a key such as `12`, `frame_12`, `person_3` or `ann.jpg` says of everything under it."""
    if IMAGE_NAME.fullmatch(key):
        return {"image": key}
    if numbered := re.fullmatch(r"(\D*)(\d{1,12})", key):
        return {own: numbered[2] for own in find_fields([numbered[1] or "frame"]) if own in ("frame", "track", "image")}
    return {}


def _person(node: Any) -> Person | None:
    if isinstance(node, dict) and isinstance(node.get("x"), list) and isinstance(node.get("y"), list):
        columns = {key: values for key, values in node.items() if isinstance(values, list)}
        node = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    if not isinstance(node, dict | list) or len(node) < _MIN_JOINTS - 2:
        return None
    if isinstance(node, dict):
        points = {
            label: point
            for label, value in node.items()
            if (point := _point(value) or (_listed_point(value) if human_joint(label) else None))
        }
        return points if len(points) >= 3 and "keypoints" not in node else None
    if all(map(_listed_point, node)) and len(node) >= 13:
        return {str(index): [*point, None] for index, point in enumerate(with_confidences(node).tolist())}
    if not any(map(_point, node[:_MIN_JOINTS])):
        return None
    person = {_label(item, index): _point(item) or [None] * 4 for index, item in enumerate(node)}
    if len(person) < len(node):
        raise ValueError("one list has the same joint twice")
    return person


def _point(node: Any) -> list[Any] | None:
    if not isinstance(node, dict):
        return None
    place = next((node[key] for key in _PLACE_KEYS if key in node), node)
    place = dict(zip("xyz", place, strict=False)) if isinstance(place, list) else place
    if not isinstance(place, dict):
        return None
    values = {key.lower(): value for key, value in (node | place).items()}
    if not {"x", "y"} <= values.keys() or any(
        isinstance(value, dict | list) for key, value in values.items() if key not in _PLACE_KEYS
    ):
        return None
    confidence = next((values[key] for key, axis in AXES.items() if axis == 2 and key in values), None)
    return [values["x"], values["y"], confidence, values.get("z")]


def _listed_point(node: Any) -> list[Any] | None:
    """x and y, then a confidence or, if that is negative or another value follows, z."""
    if not (isinstance(node, list) and 2 <= len(node) <= 5 and all(isinstance(v, int | float | None) for v in node)):
        return None
    x, y, third, fourth = [*node, None, None][:4]
    is_depth = len(node) > 3 or (third is not None and third < 0 and third != -1)
    return [x, y, fourth, third] if is_depth else [x, y, third, None]


def _label(item: Any, index: int) -> str:
    keys = {key.lower().replace("_", ""): value for key, value in item.items()} if isinstance(item, dict) else {}
    labels = [str(keys[title]) for title in JOINT_TITLES if isinstance(keys.get(title), str | int)]
    return next((label for label in labels if human_joint(label)), labels[0] if labels else str(index))
