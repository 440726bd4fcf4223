"""Turn the people of a COCO keypoint file into poses to train a lifter on. Their depth is model-labelled.

Photos hold everyday poses that motion capture lacks. Each is lifted and given the capture's bone lengths, so that
training can vary it and view it from any side, as it does a frame of capture. The photos themselves are not needed.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hf_pose3d.core import Camera, Skeleton, get_skeleton
from hf_pose3d.core.camera import pixels_to_rays
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data import open_sequences
from hf_pose3d.data.preparing import expecting_layout, prepare_dataset
from hf_pose3d.data.schemas import SEQUENCES, skeleton_of
from hf_pose3d.formats.annotations import AnnotatedImage
from hf_pose3d.formats.annotations.coco import parse_coco
from hf_pose3d.inference import Lifter
from hf_pose3d.inference.loading import DEFAULT_LIFTER
from hf_pose3d.motion.body import symmetric_lengths, with_bone_lengths

LIMBS = get_skeleton("coco17").joint_names[5:]
LEAST_SIZE = 0.1  # the root of a person's area, as a share of the photo's longer side; smaller labels are too coarse
POSES_PER_ROW = 500
TO_Y_UP = (1, -1, -1)  # the camera is taken to be level
# People of all photos are lifted together, as one camera would have seen them.
CAMERA = Camera.for_image((1000, 1000))


def whole_people(images: list[AnnotatedImage], skeleton: Skeleton) -> Iterator[np.ndarray]:
    """Those with every limb joint labelled, as (J, 2) pixels of `CAMERA` that are NaN where there is no label."""
    limbs = [skeleton.index(name) for name in LIMBS]
    for image in images:
        if image.size is None:
            raise ValueError(f"it gives no size for {image.path}")
        camera = Camera.for_image(image.size, image.intrinsics)
        for person in image.annotations:
            flagged = np.reshape(person["keypoints"], (len(skeleton), 3)).astype(float)
            if (flagged[limbs, 2] > 0).all() and np.sqrt(person["area"]) >= LEAST_SIZE * max(image.size):
                pixels = np.where(flagged[:, 2:] > 0, flagged[:, :2], np.nan)
                yield CAMERA.project(pixels_to_rays(pixels, camera.intrinsics))


def bone_lengths(capture: str, skeleton: Skeleton) -> np.ndarray:
    """The median over the first frames of the capture's clips."""
    poses = []
    for row in open_sequences(capture)["train"].with_format("numpy"):
        source = skeleton_of(row)
        poses.append(source.convert(row["keypoints_3d"].reshape(-1, len(source), 3)[0], skeleton, derive=True))
    return np.nanmedian(symmetric_lengths(np.array(poses), skeleton), 0)


def make_rows(people: np.ndarray, source: Skeleton, lift: Lifter, lengths: np.ndarray) -> Iterator[dict[str, Any]]:
    for start in range(0, len(people), POSES_PER_ROW):
        poses = lift(people[start : start + POSES_PER_ROW], skeleton=source, intrinsics=CAMERA, check=False)
        points = with_bone_lengths(poses.keypoints_3d * TO_Y_UP, lengths, lift.skeleton)
        yield {"name": f"poses from {start}", "keypoints_3d": points.astype(np.float32).ravel()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="such as person_keypoints_train2017.json")
    parser.add_argument("--capture", required=True, help="the dataset from prepare_bvh.py that these poses will join")
    parser.add_argument("--lifter", default=DEFAULT_LIFTER)
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    with expecting_layout(args.annotations, "COCO keypoints of people"):
        source, images = parse_coco(json.loads(args.annotations.read_bytes()), args.annotations, [])
        people = np.array(list(whole_people(images, source)))
    lift = Lifter.from_pretrained(args.lifter)
    rows = make_rows(people, source, lift, bone_lengths(args.capture, lift.skeleton))
    prepare_dataset(args.output_dir, SEQUENCES, lift.skeleton, {"train": rows})


if __name__ == "__main__":
    with user_errors():
        main()
