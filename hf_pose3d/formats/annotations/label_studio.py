"""Label Studio's JSON export: tasks, whose regions are boxes and single points in percent of the image."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ...core import SKELETONS, Skeleton
from ...core.errors import note
from ...core.foreign_skeletons import joint_names, skeleton_from_names
from .record import AnnotatedImage, looks_human

type Region = dict[str, Any]
type Group = tuple[Region | None, list[Region]]  # a box, if there is one, and its points


def is_label_studio(content: Any) -> bool:
    return isinstance(content, list) and any(
        isinstance(task, dict) and {"data", "annotations"} <= task.keys() for task in content[:1]
    )


def parse_label_studio(content: list[dict[str, Any]]) -> tuple[Skeleton, list[AnnotatedImage]]:
    """Tasks that were skipped or not yet labelled are left out, since they may well show people."""
    tasks = [(_image_path(task), _regions(results)) for task in content if (results := _results(task)) is not None]
    groups = [_group(regions, path) for path, regions in tasks]
    labels_by_class: dict[Any, set[str]] = defaultdict(set)
    for box, points in (group for image in groups for group in image):
        labels_by_class[box and box["label"]].update(point["label"] for point in points)
    posed = [name for name, labels in labels_by_class.items() if labels]
    if not posed:
        raise ValueError("it is from Label Studio, but no submitted annotation has KeyPointLabels")
    people = [name for name in posed if name is None or looks_human(labels_by_class[name])]
    people = people if any(people) else posed
    if others := [str(name) for name in labels_by_class if name not in people]:
        note(f"Leaving out the Label Studio boxes labelled {', '.join(others)}, which hold no person's joints.")

    labels = sorted(set().union(*(labels_by_class[name] for name in people)))
    joints = dict(zip(labels, joint_names(labels), strict=True))
    skeleton = _skeleton(set(joints.values()))
    index = {label: skeleton.index(joint) for label, joint in joints.items()}
    images = []
    for (path, regions), image in zip(tasks, groups, strict=True):
        size = next((region["size"] for region in regions.values()), None)
        own = [_person(box, points, index, skeleton) for box, points in image if (box and box["label"]) in people]
        images.append(AnnotatedImage(path, size, None, own))
    return skeleton, images


def _results(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Of the annotation marked as ground truth, or else of the last one."""
    done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    return max(reversed(done), key=lambda annotation: bool(annotation.get("ground_truth")))["result"] if done else None


def _image_path(task: dict[str, Any]) -> Path:
    # The project's own layout names the field.
    texts = [value for value in task["data"].values() if isinstance(value, str)]
    pictures = [text for text in texts if re.search(r"\.(jpe?g|png|bmp|webp|tiff?|gif)(\?|$)", text, re.IGNORECASE)]
    if len(pictures) != 1:
        raise ValueError(f"Label Studio's task {task.get('id')} must name one image, not {len(pictures)}")
    return Path(unquote(pictures[0].split("?d=")[-1].partition("?")[0]))


def _regions(results: list[dict[str, Any]]) -> dict[Any, Region]:
    """By id, in pixels. A shape and its label may be two results with one id."""
    regions: dict[Any, Region] = {}
    for number, result in enumerate(results):
        value = result.get("value", {})
        labels = value.get("keypointlabels") or value.get("rectanglelabels") or value.get("labels")
        if "x" in value and "radiusX" not in value and (labels or result["type"] == "rectangle"):
            size = int(result["original_width"]), int(result["original_height"])
            sides = np.array([value.get("width", 0), value["height"]], float) if "height" in value else None
            regions[result.get("id", number)] = {
                "label": str(labels[0]) if labels else "box",
                "size": size,
                "corner": np.array([value["x"], value["y"]], float) * size / 100,
                "sides": None if sides is None else sides * size / 100,
                "is_turned": bool(float(value.get("rotation") or 0)),
                "links": [result["parentID"]] if result.get("parentID") else [],
            }
    for relation in results:
        if relation.get("type") == "relation" and relation["from_id"] in regions:
            regions[relation["from_id"]]["links"].append(relation["to_id"])
    return regions


def _group(regions: dict[Any, Region], path: Path) -> list[Group]:
    """Regions belong together by parent or relation. A loose point joins the only box, or the only one round it."""
    sets = DisjointSet(regions)
    for key, region in regions.items():
        for other in region["links"]:
            if other in regions and (region["sides"] is None or regions[other]["sides"] is None):
                sets.merge(key, other)
    boxes = {key: region for key, region in regions.items() if region["sides"] is not None}
    loose = [key for key in regions if key not in boxes and sets.subset_size(key) == 1]
    for key in loose:
        owners = [name for name, box in boxes.items() if len(boxes) == 1 or _holds(box, regions[key])]
        if boxes and len(owners) != 1:
            raise _ungrouped(path)
        sets.merge(key, owners[0] if owners else loose[0])

    members = defaultdict(list)
    for key, region in regions.items():
        members[sets[key]].append(region)
    groups: list[Group] = []
    for group in members.values():
        points = [region for region in group if region["sides"] is None]
        if len(group) > len(points) + 1 or len({point["label"] for point in points}) < len(points):
            raise _ungrouped(path)
        groups.append((next((region for region in group if region["sides"] is not None), None), points))
    return groups


def _holds(box: Region, point: Region) -> bool:
    offset = point["corner"] - box["corner"]
    return box["is_turned"] or bool(((offset >= 0) & (offset <= box["sides"])).all())


def _ungrouped(path: Path) -> ValueError:
    return ValueError(
        f"it does not say whose the points of {path.name} are. "
        "In Label Studio's list of regions, drag each person's points onto that person's box"
    )


def _skeleton(joints: set[str]) -> Skeleton:
    """The export lists no joints, so one that nobody was given is not known of."""
    if joints <= set(SKELETONS["coco17"].joint_names):
        return SKELETONS["coco17"]
    named = (skeleton for skeleton in SKELETONS.values() if set(skeleton.joint_names) == joints)
    return next(named, None) or skeleton_from_names(sorted(joints))


def _person(box: Region | None, points: list[Region], index: dict[str, int], skeleton: Skeleton) -> dict[str, Any]:
    flagged = np.zeros((len(skeleton), 3))
    for point in points:
        flagged[index[point["label"]]] = *point["corner"], 2
    bbox = [*box["corner"], *box["sides"]] if box and not (box["is_turned"] and points) else None
    return {"keypoints": flagged.ravel().tolist(), "bbox": bbox}
