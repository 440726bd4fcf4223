"""COCO person-keypoint annotations."""

import json
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class CocoImage:
    path: Path
    size: tuple[int, int]
    annotations: list[dict[str, Any]]


def read_coco(path: str | PathLike[str], image_folder: str | PathLike[str] | None = None) -> list[CocoImage]:
    """The images of an annotation file. They are looked for in `image_folder`, else in `images/` or beside it."""
    path = Path(path)
    folders = [Path(image_folder)] if image_folder else [path.parent / "images", path.parent]
    try:
        content = json.loads(path.read_bytes())
        by_image = defaultdict(list)
        for annotation in content["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        records = [
            (image["file_name"], (image["width"], image["height"]), by_image[image["id"]])
            for image in content["images"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} is not COCO JSON with images and annotations ({type(error).__name__}: {error})."
        ) from error

    images = []
    for name, size, annotations in records:
        found = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if found is None:
            raise FileNotFoundError(f"{path} lists the image {name}, which is not in {' or '.join(map(str, folders))}.")
        images.append(CocoImage(found, size, annotations))
    return images
