"""COCO keypoint annotations, as COCO itself, CVAT and Roboflow write them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core import Skeleton, get_skeleton
from ...core.foreign_skeletons import skeleton_from_names
from .record import PERSON, AnnotatedImage, choose_classes


def parse_coco(content: dict[str, Any], path: Path, wanted: Sequence[str]) -> tuple[Skeleton, list[AnnotatedImage]]:
    """The skeleton is COCO's if the file names no joints."""
    categories = {str(category["id"]): category for category in content.get("categories") or []}
    names = {key: str(category.get("name", key)) for key, category in categories.items()}
    used = {str(annotation.get("category_id")) for annotation in content["annotations"]}
    posed = [key for key, category in categories.items() if category.get("keypoints")]
    posed = [key for key in posed if key in used] or posed
    chosen = choose_classes(path, {names[key]: categories[key]["keypoints"] for key in posed}, wanted)
    people = [key for key in posed if names[key] in chosen]
    others = set(categories) - set(people) if people else set()

    by_image, person_boxes = defaultdict(list), Counter[str]()
    for annotation in content["annotations"]:
        image_id, category_id = str(annotation["image_id"]), str(annotation.get("category_id"))
        if category_id not in others:
            by_image[image_id].append(annotation)
        elif PERSON.fullmatch(names[category_id]):
            person_boxes[image_id] += 1
    is_label_studios = "Label Studio" in str(content.get("info"))
    if is_label_studios and any(count > len(by_image[key]) == 1 for key, count in person_boxes.items()):
        raise ValueError("Label Studio's COCO export has merged the people of an image into one. Export as JSON")

    images = [
        AnnotatedImage(
            Path(image["file_name"]),
            (int(image["width"]), int(image["height"])) if image.get("width") else None,
            image.get("intrinsics"),
            by_image.pop(str(image["id"]), []),
        )
        for image in content["images"]
    ]
    return category_skeleton([categories[key] for key in people]), images


def category_skeleton(categories: list[dict[str, Any]]) -> Skeleton:
    if not categories:
        return get_skeleton("coco17")
    names = categories[0]["keypoints"]
    links = [(int(first), int(second)) for first, second in categories[0].get("skeleton") or []]
    if any(category["keypoints"] != names for category in categories):
        raise ValueError("its categories have different joints, and one model has one skeleton")
    # COCO counts from 1, and some labelling tools from 0. CVAT's numbers skip the nodes that were deleted.
    nodes = sorted({node for link in links for node in link})
    first = 0 if 0 in nodes else 1
    numbers = nodes if len(nodes) == len(names) else list(range(first, first + len(names)))
    if not set(nodes) <= set(numbers):
        links = []
    return skeleton_from_names(names, [[numbers.index(node) for node in link] for link in links])
