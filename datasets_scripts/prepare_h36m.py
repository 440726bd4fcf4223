"""Turn Human3.6M, in VideoPose3D's .npz files, into a keypoint-sequence dataset.

h36m_cameras.csv holds the dataset's calibration: pinhole intrinsics in pixels, and each camera's rotation to the world
and its position in metres.
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hf_pose3d.core import Skeleton, get_skeleton
from hf_pose3d.core.errors import user_errors
from hf_pose3d.core.foreign_skeletons import skeleton_from_names
from hf_pose3d.data.preparing import expecting_layout, prepare_dataset
from hf_pose3d.data.schemas import SEQUENCES
from hf_pose3d.formats.pickled_npz import read_pickled

H36M = get_skeleton("h36m17")
JOINTS_OF_32 = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
SPLITS = {"train": ["S1", "S5", "S6", "S7", "S8"], "test": ["S9", "S11"]}
RAW_ACTIONS = {"TakingPhoto": "Photo", "WalkingDog": "WalkDog"}
MPII = "RAnkle RKnee RHip LHip LKnee LAnkle Pelvis Spine Neck HeadTop RWrist RElbow RShoulder LShoulder LElbow LWrist"
# The metadata lists each layout's left joints, which tell the layouts apart where the joint count does not.
LAYOUTS = {
    (4, 5, 6, 11, 12, 13): H36M,
    (4, 5, 6, 10, 11, 12): skeleton_from_names([name for name in H36M.joint_names if name != "nose"]),
    (3, 4, 5, 13, 14, 15): skeleton_from_names(MPII.split()),
    (1, 3, 5, 7, 9, 11, 13, 15): get_skeleton("coco17"),
}


def read_cameras(subject: str) -> list[dict[str, float]]:
    with open(Path(__file__).with_name("h36m_cameras.csv"), encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row.pop("subject") == subject]
    return [{name: float(value) for name, value in row.items()} for row in rows]


def take_rows(name: str, world: np.ndarray, views: list[np.ndarray], layout: Skeleton) -> Iterator[dict[str, Any]]:
    subject, take = name.split("/")
    if world.shape[1:] != (32, 3):
        raise ValueError(f"{name} has 3D of shape {world.shape}, not (frames, 32, 3).")
    if len(views) != 4:
        raise ValueError(f"{name} has 2D from {len(views)} cameras, not 4.")
    for camera, pixels in zip(read_cameras(subject), views, strict=True):
        if len(pixels) < len(world) or pixels.shape[1] != len(layout):
            raise ValueError(f"{name} has 2D of shape {pixels.shape}, for {len(world)} frames of {len(layout)} joints.")
        to_world = Rotation.from_quat([camera[key] for key in ("qx", "qy", "qz", "qw")]).as_matrix()
        points = (world[:, JOINTS_OF_32] - [camera[axis] for axis in "xyz"]) @ to_world
        yield {
            "name": f"{name}/{camera['camera']:.0f}",
            "group": RAW_ACTIONS.get(action := take.split()[0], action),
            "protocol": "h36m",
            "fps": 50,
            "image_size": [int(camera["width"]), int(camera["height"])],
            "intrinsics": [camera[key] for key in ("fx", "fy", "cx", "cy")],
            "keypoints_2d": layout.convert(pixels[: len(world), :, :2], H36M, derive=True).astype(np.float32).ravel(),
            "keypoints_3d": points.astype(np.float32).ravel(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--poses-3d", type=Path, required=True, help="data_3d_h36m.npz")
    parser.add_argument("--poses-2d", type=Path, required=True, help="a data_2d_h36m_*.npz: detections, or _gt")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    points, pixels = read_pickled(args.poses_3d, "positions_3d"), read_pickled(args.poses_2d, "positions_2d")
    metadata = read_pickled(args.poses_2d, "metadata")

    def rows(subjects: list[str]) -> Iterator[dict[str, Any]]:
        with expecting_layout(args.poses_2d, f"the 2D joints for {args.poses_3d.name}"):
            layout = LAYOUTS[tuple(sorted(metadata["keypoints_symmetry"][0]))]
            for subject in subjects:
                for take, world in points[subject].items():
                    if (subject, take) != ("S11", "Directions"):  # its video is damaged, and every protocol drops it
                        yield from take_rows(f"{subject}/{take}", world, pixels[subject][take], layout)

    present = {split: [subject for subject in subjects if subject in points] for split, subjects in SPLITS.items()}
    if absent := [subject for subjects in SPLITS.values() for subject in subjects if subject not in points]:
        if not any(present.values()):
            raise ValueError(f"{args.poses_3d} has none of the subjects {', '.join(absent)}.")
        print(f"warning: without {', '.join(absent)}, figures are not comparable with published ones.")
    prepare_dataset(args.output_dir, SEQUENCES, H36M, {split: rows(names) for split, names in present.items() if names})


if __name__ == "__main__":
    with user_errors():
        main()
