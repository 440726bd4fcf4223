"""COCO keypoint annotations."""

import json
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from ..core import Skeleton, get_skeleton
from ..core.foreign_skeletons import skeleton_from_names


@dataclass(frozen=True)
class CocoImage:
    path: Path
    size: tuple[int, int] | None
    intrinsics: list[float] | None
    annotations: list[dict[str, Any]]


def read_coco(
    path: str | PathLike[str], image_folder: str | PathLike[str] | None = None
) -> tuple[Skeleton, list[CocoImage]]:
    """The file's skeleton (COCO's if it names no joints) and its images.

    The images are looked for in `image_folder`, else in `images/` or beside the file.
    """
    path = Path(path)
    folders = [Path(image_folder)] if image_folder else [path.parent / "images", path.parent]

    def locate(name: str) -> Path:
        for folder in folders:
            if (found := folder / name.replace("\\", "/")).is_file():
                return found
        raise FileNotFoundError(f"{path} lists the image {name}, which is not in {' or '.join(map(str, folders))}.")

    try:
        content = json.loads(path.read_bytes())
        categories = content.get("categories", [])
        posed = [category for category in categories if category.get("keypoints")]
        other_ids = {category["id"] for category in categories if posed and category not in posed}
        by_image = defaultdict(list)
        for annotation in content["annotations"]:
            if annotation.get("category_id") not in other_ids:
                by_image[annotation["image_id"]].append(annotation)
        images = [
            CocoImage(
                locate(image["file_name"]),
                (int(image["width"]), int(image["height"])),
                image.get("intrinsics"),
                by_image.pop(image["id"], []),
            )
            for image in content["images"]
        ]
        return category_skeleton(posed), images
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        reason = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} cannot be read as COCO keypoints, with images and annotations: {reason}.") from error


def category_skeleton(categories: list[dict[str, Any]]) -> Skeleton:
    if not categories:
        return get_skeleton("coco17")
    if any(category["keypoints"] != categories[0]["keypoints"] for category in categories):
        raise ValueError("its categories have different joints, and one model has one skeleton")
    links = categories[0].get("skeleton") or []
    # COCO counts from 1, and some labelling tools from 0.
    first = 0 if any(0 in link for link in links) else 1
    return skeleton_from_names(categories[0]["keypoints"], [[index - first for index in link] for link in links])
