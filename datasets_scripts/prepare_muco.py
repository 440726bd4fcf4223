"""Turn MuCo-3DHP, in Moon's or SMAP's JSON, into an image dataset. Everyone is kept, however hidden."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hf_pose3d.core import get_skeleton
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data.preparing import expecting_layout, prepare_dataset
from hf_pose3d.data.schemas import IMAGES
from hf_pose3d.data.sources import image_rows
from hf_pose3d.formats.annotations import AnnotatedImage


def moon_images(content: dict[str, Any], folder: Path) -> Iterator[AnnotatedImage]:
    people = defaultdict(list)
    for person in content["annotations"]:
        # The last four of the 21 joints are hands and toes.
        pixels, points = (
            np.reshape(person["keypoints_img"], (21, 2))[:17],
            np.reshape(person["keypoints_cam"], (21, 3))[:17],
        )
        flagged = np.insert(pixels.astype(float), 2, 2, axis=1)
        people[person["image_id"]].append({"keypoints": flagged, "keypoints_3d": points / 1000, "bbox": person["bbox"]})
    for image in content["images"]:
        size = image["width"], image["height"]
        yield AnnotatedImage(folder / image["file_name"], size, [*image["f"], *image["c"]], people[image["id"]])


def smap_images(content: dict[str, Any], folder: Path) -> Iterator[AnnotatedImage]:
    """The same layout holds SMAP's COCO, whose depth columns are placeholders."""
    for record in content["root"]:
        if record["isValidation"]:
            continue
        bodies = np.reshape(record["bodys"], (len(record["bodys"]), 15, 11)).astype(float)
        has_3d = record["dataset"].upper() != "COCO" and len(bodies) > 0
        people = [
            {"keypoints": body[:, [0, 1, 3]], "keypoints_3d": body[:, 4:7] / 100 if has_3d else None} for body in bodies
        ]
        size = record["img_width"], record["img_height"]
        yield AnnotatedImage(folder / record["img_paths"], size, bodies[0, 0, 7:].tolist() if has_3d else None, people)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="Moon's MuCo-3DHP.json, or SMAP's MuCo.json")
    parser.add_argument("--images", type=Path, help="the folder that its paths start from; by default its own")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    with expecting_layout(args.annotations, "MuCo-3DHP in Moon's or SMAP's JSON"):
        content = json.loads(args.annotations.read_bytes())
        read, name = (smap_images, "mpi15") if "root" in content else (moon_images, "mupots17")
        images = list(read(content, args.images or args.annotations.parent))
    prepare_dataset(args.output_dir, IMAGES, get_skeleton(name), {"train": image_rows(images, get_skeleton(name))})


if __name__ == "__main__":
    with user_errors():
        main()
