"""JSON in which a joint has an x and a y: MediaPipe, PoseNet, MoveNet, Apple Vision and Ultralytics' `to_json`.

These libraries return a person, and each app wraps people and frames in its own way, so the wrapping is searched.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from ...core.foreign_skeletons import human_joint
from .arrays import CONFIDENCE_ARRAYS, as_array
from .joints import read_joints
from .rows import IMAGE_NAME, as_column, as_names, from_rows
from .sequence import KeypointSequence
from .spellings import AXES, JOINT_TITLES, find_fields, squash, unused_note

type Person = dict[str, list[Any]]  # x, y, confidence and z, by each joint's name or number

_MIN_JOINTS = 5
_MAX_PEOPLE = 6  # a longer list under one of these keys is a list of frames
_PEOPLE_KEYS = ("landmarks", "poselandmarks", "people", "persons")
_OTHER_KEYS = re.compile("world|3d|face|hand|segment|connection|box")
_FLAT_WIDTHS = {34: 2, 51: 3, 66: 2, 99: 3, 132: 4}  # the values of a joint, in a flat list of 17 or 33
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
    if len(labels) * len(found.people) > 20 * sum(map(len, found.people)):
        raise ValueError(f"its people have {len(labels):,} different joints between them, and few in common")
    values = np.empty((len(found.people), len(labels), 4), np.float32)
    for row, person in zip(values, found.people, strict=True):
        row[:] = np.array([person.get(label, [None] * 4) for label in labels], np.float32)
    if ((values[..., 2] < 0) & (values[..., 2] != -1)).any() and np.isnan(values[..., 3]).all():
        values = values[..., [0, 1, 3, 2]]  # the third of three values was z
    keypoints, known = read_joints(name, labels, values)
    known["notes"] += unused_note(name, "keys", (key for key in found.unused if squash(key) not in _PEOPLE_KEYS))

    keys = {key for context in found.contexts for key in context}
    fields = {key: as_column([context.get(key) for context in found.contexts]) for key in keys}
    positions = fields.pop("position", np.zeros(len(values)))
    for key in ("frame", "time"):
        # One value over a whole list is the number of its frames, or the date of the recording.
        if key in fields and len(set(as_names(fields[key]))) == 1 and len(set(as_names(positions))) > _MAX_PEOPLE:
            del fields[key]
    if not {"frame", "time"} & set(fields):
        fields["frame"] = positions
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
        node, is_taken = _with_listed_scores(node), False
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


def _with_listed_scores(node: dict[str, Any]) -> dict[str, Any]:
    """With confidences that stand in a list of their own moved beside each joint's x and y."""
    for key in (key for key in node if squash(key) in CONFIDENCE_ARRAYS):
        places, scores = as_array(node.get("keypoints")), as_array(node[key])
        if places is not None and scores is not None and places.shape == (*scores.shape, 2):
            others = {title: value for title, value in node.items() if title != key}
            return others | {"keypoints": np.concatenate([places, scores[..., None]], -1).tolist()}
    return node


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
    if len(node) in _FLAT_WIDTHS and all(isinstance(value, int | float) for value in node):
        node = np.reshape(node, (-1, _FLAT_WIDTHS[len(node)])).tolist()
    if len(node) >= 13 and all(map(_listed_point, node)):
        return {str(index): _listed_point(item) or [] for index, item in enumerate(node)}
    if not any(map(_point, node[:_MIN_JOINTS])):
        return None
    person = {_label(item, index): _point(item) or [None] * 4 for index, item in enumerate(node)}
    if len(person) < len(node):
        raise ValueError("one list has the same joint twice")
    return person


@lru_cache(1024)
def _roles(keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Of a joint's keys, those of its x, y, confidence and z ("" for none), and those that may name it."""
    own = {squash(key): key for key in keys}
    axes = {axis: own[word] for word, axis in reversed(AXES.items()) if word in own}
    return [axes.get(axis, "") for axis in range(4)], [own[title] for title in JOINT_TITLES if title in own]


def _point(node: Any) -> list[Any] | None:
    if not isinstance(node, dict):
        return None
    if place := next((node[key] for key in _PLACE_KEYS if isinstance(node.get(key), dict | list)), None):
        node = node | (place if isinstance(place, dict) else dict(zip("xyz", place, strict=False)))
    keys, _ = _roles(tuple(node))
    point = [node.get(key) for key in keys]
    return point if keys[0] and keys[1] and not isinstance(point[0], dict | list) else None


def _listed_point(node: Any) -> list[Any] | None:
    """x and y, then a confidence, or MediaPipe's z and visibility."""
    if not (isinstance(node, list) and 2 <= len(node) <= 5 and all(isinstance(v, int | float | None) for v in node)):
        return None
    x, y, third, fourth = [*node, None, None][:4]
    return [x, y, fourth, third] if len(node) > 3 else [x, y, third, None]


def _label(item: Any, index: int) -> str:
    titles = _roles(tuple(item))[1] if isinstance(item, dict) else []
    labels = [str(item[title]) for title in titles if isinstance(item[title], str | int)]
    return next((label for label in labels if human_joint(label)), labels[0] if labels else str(index))
