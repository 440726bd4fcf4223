"""Turn COCO person keypoints into an image dataset.

With --lifter, a DC-GCT checkpoint adds depth and the joints that COCO lacks to the training split. Those are
model-labelled; the positions that people labelled stay as they are.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from hf_pose3d.checkpoints import resolve_checkpoint
from hf_pose3d.core import Camera, get_skeleton
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data.schemas import IMAGES, write_dataset
from hf_pose3d.formats.coco import CocoImage, read_coco
from hf_pose3d.formats.images import read_image
from hf_pose3d.models.dcgct import DCGCTModel, DCGCTProcessor
from hf_pose3d.models.edd.people import AREA_PER_BOX

COCO, BODY = get_skeleton("coco17"), get_skeleton("body")
MIN_JOINTS_TO_LIFT = 5
# An added joint counts as in view when people labelled all of one of these groups.
EVIDENCE = {
    "pelvis": [["left_hip", "right_hip"]],
    "spine": [["left_hip", "left_shoulder"], ["right_hip", "right_shoulder"]],
    "neck": [["left_shoulder", "right_shoulder"]],
    "head_top": [["nose"], ["left_ear"], ["right_ear"]],
}


class Lifter:
    def __init__(self, name_or_path: str) -> None:
        self.model = DCGCTModel.from_pretrained(resolve_checkpoint(name_or_path))
        self.processor = DCGCTProcessor.from_pretrained(resolve_checkpoint(name_or_path))

    @torch.inference_mode()
    def label(self, people: list[dict[str, Any]], camera: Camera) -> None:
        """Add `keypoints_3d` and the extra joints to `body` annotations, in place."""
        people = [p for p in people if not p["iscrowd"] and (p["keypoints"][:, 2] > 0).sum() >= MIN_JOINTS_TO_LIFT]
        if not people:
            return
        flagged = np.stack([person["keypoints"] for person in people])
        arguments: dict[str, Any] = {"keypoints": flagged, "skeleton": BODY, "image_size": camera.image_size}
        outputs = self.model(**self.processor(**arguments, return_tensors="pt"), flip_average=True)
        poses = self.processor.post_process_pose_estimation(outputs, **arguments).to_skeleton(BODY)
        points = camera.back_project(poses.keypoints_2d, poses.keypoints_3d[..., 2] + poses.root[:, 2:])

        for name, groups in EVIDENCE.items():
            pixels = poses.keypoints_2d[:, BODY.index(name)]
            supported = np.any(
                [(flagged[:, [BODY.index(part) for part in group], 2] > 0).all(1) for group in groups], 0
            )
            in_view = supported & ((pixels >= 0) & (pixels <= camera.image_size)).all(1)
            flagged[in_view, BODY.index(name)] = np.insert(pixels[in_view], 2, 1, axis=1)
        for person, own_flagged, own_points in zip(people, flagged, points, strict=True):
            person.update(keypoints=own_flagged, keypoints_3d=own_points.ravel().tolist())


def make_row(image: CocoImage, lifter: Lifter | None, on_body: bool) -> dict[str, Any]:
    if (size := read_image(image.path).size) != image.size:
        raise ValueError(f"{image.path} is {size} pixels as displayed, but was annotated at {image.size}.")
    people = []
    for annotation in image.annotations:
        flagged = np.array(annotation.get("keypoints") or np.zeros(3 * len(COCO)), float)
        if flagged.shape != (3 * len(COCO),) or len(box := annotation.get("bbox") or []) != 4:
            raise ValueError(f"Annotation {annotation.get('id')} of {image.path.name} needs a bbox and 17 keypoints.")
        people.append(
            {
                "keypoints": np.nan_to_num(COCO.convert(flagged.reshape(-1, 3), BODY if on_body else COCO)),
                "bbox": box,
                "area": annotation.get("area") or AREA_PER_BOX * box[2] * box[3],
                "iscrowd": int(annotation.get("iscrowd", 0)),
            }
        )
    if lifter:
        lifter.label(people, Camera.for_image(size))
    return {
        "name": image.path.name,
        "image": {"bytes": image.path.read_bytes(), "path": image.path.name},
        "annotations": [person | {"keypoints": person["keypoints"].ravel().tolist()} for person in people],
    }


def make_rows(files: list[Path], folders: list[Path], lifter: Lifter | None, on_body: bool) -> Iterator[dict[str, Any]]:
    if folders and len(folders) != len(files):
        raise ValueError("Give one image folder for each annotation file, or none.")
    for index, file in enumerate(files):
        for image in tqdm(read_coco(file, folders[index] if folders else None), desc=str(file), disable=None):
            yield make_row(image, lifter, on_body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for split in ("train", "validation"):
        parser.add_argument(f"--{split}", type=Path, nargs="+", required=split == "train", help="annotation files")
        parser.add_argument(
            f"--{split}-images", type=Path, nargs="+", default=[], help="if not beside them or in images/"
        )
    parser.add_argument("--lifter", help="a DC-GCT checkpoint with the body skeleton, such as dcgct-body")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()

    lifter = Lifter(args.lifter) if args.lifter else None
    splits = {"train": make_rows(args.train, args.train_images, lifter, bool(lifter))}
    if args.validation:
        splits["validation"] = make_rows(args.validation, args.validation_images, None, bool(lifter))
    print(
        f"Wrote images to {args.output_dir}: {write_dataset(args.output_dir, IMAGES, BODY if lifter else COCO, splits)}"
    )


if __name__ == "__main__":
    with user_errors():
        main()
