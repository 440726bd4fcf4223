"""Turn Leeds Sports Pose Extended (images/ and joints.mat) into an image dataset, with model-labelled depth.

LSPET labels one person a photo, so all that lies round that person is marked to be ignored.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from prepare_coco import make_rows
from scipy.io import loadmat

from hf_pose3d.core import Skeleton, get_skeleton
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data.depth_labels import DepthLabeller
from hf_pose3d.data.preparing import expecting_layout, prepare_dataset
from hf_pose3d.data.schemas import IMAGES
from hf_pose3d.formats.annotations import AnnotatedImage
from hf_pose3d.formats.images import read_image

# Its neck is at the throat, well above that of other datasets, so it is left out.
JOINTS = {
    "right_ankle": 0,
    "right_knee": 1,
    "right_hip": 2,
    "left_hip": 3,
    "left_knee": 4,
    "left_ankle": 5,
    "right_wrist": 6,
    "right_elbow": 7,
    "right_shoulder": 8,
    "left_shoulder": 9,
    "left_elbow": 10,
    "left_wrist": 11,
    "head_top": 13,
}
MIN_JOINTS = 10  # with fewer, the box is too uncertain
MARGIN = 0.1  # of the joints' longer extent, for the flesh round them


def annotate(joints: np.ndarray, size: tuple[int, int], skeleton: Skeleton) -> list[dict[str, Any]]:
    """The person of (14, 3) `joints` in `skeleton`'s order, and four crowd boxes that cover the rest of the photo."""
    flagged = np.zeros((len(skeleton), 3))
    for name, row in JOINTS.items():
        if joints[row, 2] > 0 and name in skeleton.joint_names:
            flagged[skeleton.index(name)] = *joints[row, :2], 2
    seen = joints[joints[:, 2] > 0, :2]
    margin = MARGIN * np.ptp(seen, axis=0).max()
    (left, top), (right, bottom) = np.clip([seen.min(0) - margin, seen.max(0) + margin], 0, size).tolist()
    width, height = size
    around = [[0, 0, left, height], [right, 0, width - right, height], [0, 0, width, top]]
    around.append([0, bottom, width, height - bottom])
    person = {"keypoints": flagged.ravel().tolist(), "bbox": [left, top, right - left, bottom - top]}
    return [person, *({"bbox": box, "iscrowd": 1} for box in around if min(box[2:]) > 0)]


def read_lspet(root: Path, skeleton: Skeleton) -> list[AnnotatedImage]:
    with expecting_layout(root / "joints.mat", "LSPET's 14 x 3 x N array of joints"):
        people = loadmat(root / "joints.mat")["joints"].transpose(2, 0, 1).reshape(-1, 14, 3)
    images = []
    for number, joints in enumerate(people, 1):
        if (joints[:, 2] > 0).sum() >= MIN_JOINTS:
            path = root / "images" / f"im{number:05d}.jpg"
            size = read_image(path).size
            images.append(AnnotatedImage(path, size, None, annotate(joints, size, skeleton)))
    return images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="the folder with images/ and joints.mat")
    parser.add_argument("--lifter", default="dcgct-body", help="the DC-GCT checkpoint that labels depth")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()

    labeller = DepthLabeller(args.lifter)
    skeleton = labeller.skeleton_for(get_skeleton("body"))
    files = [(skeleton, read_lspet(args.root, skeleton))]
    prepare_dataset(args.output_dir, IMAGES, skeleton, {"train": make_rows(files, skeleton, labeller)})


if __name__ == "__main__":
    with user_errors():
        main()
