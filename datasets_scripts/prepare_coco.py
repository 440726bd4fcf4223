"""Turn COCO keypoint annotations into an image dataset.

With --lifter, a DC-GCT checkpoint adds depth and the joints that COCO lacks to the training split. Those are
model-labelled; the positions that people labelled stay as they are.
"""

import argparse
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from hf_pose3d.core import Camera, Skeleton, get_skeleton
from hf_pose3d.core.errors import user_errors
from hf_pose3d.core.keypoints import seen_pixels
from hf_pose3d.data.depth_labels import DepthLabeller
from hf_pose3d.data.preparing import prepare_dataset
from hf_pose3d.data.schemas import IMAGES
from hf_pose3d.data.sources import image_rows
from hf_pose3d.formats.annotations import AnnotatedImage, read_annotations

MPI15 = get_skeleton("mpi15")
# An added joint counts as in view when people labelled all of one of these groups.
EVIDENCE = {
    "pelvis": [{"left_hip", "right_hip"}],
    "spine": [{"left_hip", "left_shoulder"}, {"right_hip", "right_shoulder"}],
    "neck": [{"left_shoulder", "right_shoulder"}],
    "head_top": [{"nose"}, {"left_ear"}, {"right_ear"}],
}


def add_model_labels(row: dict[str, Any], skeleton: Skeleton, labeller: DepthLabeller) -> None:
    """Give `keypoints_3d` and the extra joints to a row, in place."""
    camera = Camera.for_image(row["image_size"], row["intrinsics"])
    people = [person for person in row["annotations"] if not person["iscrowd"] and not person["keypoints_3d"]]
    flagged = np.reshape([person["keypoints"] for person in people], (len(people), len(skeleton), 3))
    for person, joints, points in zip(
        people, flagged, labeller.points(seen_pixels(flagged), skeleton, camera), strict=True
    ):
        if np.isnan(points).all():
            continue
        labelled = {name for name, flag in zip(skeleton.joint_names, joints[:, 2], strict=True) if flag > 0}
        for joint, (name, pixel) in enumerate(zip(skeleton.joint_names, camera.project(points), strict=True)):
            is_supported = name not in labelled and any(group <= labelled for group in EVIDENCE.get(name, []))
            if is_supported and ((pixel >= 0) & (pixel <= camera.image_size)).all():
                joints[joint] = *pixel, 1
        person.update(keypoints=joints.ravel().tolist(), keypoints_3d=points.ravel().tolist())


def to_mpi15(flagged: np.ndarray, source: Skeleton) -> np.ndarray:
    """As SMAP does it: a built joint takes the lowest flag of its sources, and the head top stays unlabelled."""
    converted = np.nan_to_num(source.convert(flagged, MPI15))
    shoulders, hips = (
        converted[[MPI15.index(f"left_{part}"), MPI15.index(f"right_{part}")]] for part in ("shoulder", "hip")
    )
    neck = shoulders.mean(0) + 0.185 * (shoulders.mean(0) - hips.mean(0))
    converted[MPI15.index("pelvis")] = *hips.mean(0)[:2], hips[:, 2].min()
    converted[MPI15.index("neck")] = *neck[:2], min(*hips[:, 2], *shoulders[:, 2])
    return converted * (converted[:, 2:] > 0) * ((flagged[:, 2] > 0).sum() >= 3)


def make_rows(
    files: list[tuple[Skeleton, list[AnnotatedImage]]], target: Skeleton, labeller: DepthLabeller | None
) -> Iterator[dict[str, Any]]:
    for source, images in files:
        is_rebuilt = target == MPI15 != source
        if not is_rebuilt and (lost := set(source.joint_names) - set(target.joint_names)):
            raise ValueError(f"The dataset's skeleton, {target.name}, has no place for: {', '.join(sorted(lost))}.")
        for row in image_rows(images, source):
            for person in row["annotations"]:
                flagged = np.reshape(person["keypoints"], (-1, 3))
                flagged = to_mpi15(flagged, source) if is_rebuilt else np.nan_to_num(source.convert(flagged, target))
                person["keypoints"] = flagged.ravel().tolist()
                if points := person["keypoints_3d"]:
                    person["keypoints_3d"] = source.convert(np.reshape(points, (-1, 3)), target).ravel().tolist()
            if labeller:
                add_model_labels(row, target, labeller)
            yield row


def read_files(files: list[Path], folders: list[Path]) -> list[tuple[Skeleton, list[AnnotatedImage]]]:
    if folders and len(folders) != len(files):
        raise ValueError("Give one image folder for each annotation file, or none.")
    return [read_annotations(file, folder) for file, folder in zip_longest(files, folders)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for split in ("train", "validation"):
        parser.add_argument(f"--{split}", type=Path, nargs="+", required=split == "train", help="annotation files")
        parser.add_argument(
            f"--{split}-images", type=Path, nargs="+", default=[], help="if not beside them or in images/"
        )
    joints = parser.add_mutually_exclusive_group()
    joints.add_argument("--lifter", help="a DC-GCT checkpoint, such as dcgct-body")
    joints.add_argument("--skeleton", choices=["mpi15"], help="build the joints of EDD's paper")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()

    labeller = DepthLabeller(args.lifter) if args.lifter else None
    train = read_files(args.train, args.train_images)
    skeleton = labeller.skeleton_for(train[0][0]) if labeller else get_skeleton(args.skeleton or train[0][0])
    splits = {"train": make_rows(train, skeleton, labeller)}
    if args.validation:
        splits["validation"] = make_rows(read_files(args.validation, args.validation_images), skeleton, None)
    prepare_dataset(args.output_dir, IMAGES, skeleton, splits)


if __name__ == "__main__":
    with user_errors():
        main()
