"""Turn BVH motion capture into a keypoint-sequence dataset on the `body` skeleton.

The rig must be y-up and face +z at rest, with Daz-style joint names, as in cgspeed's conversion of the CMU database.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hf_pose3d.core import get_skeleton
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data.preparing import prepare_dataset
from hf_pose3d.data.schemas import SEQUENCES
from hf_pose3d.formats.bvh import read_bvh

BODY = get_skeleton("body")
_LIMBS = {"shoulder": "Shldr", "elbow": "ForeArm", "wrist": "Hand", "hip": "Thigh", "knee": "Shin", "ankle": "Foot"}
RIG_JOINTS = {f"{side}_{part}": side[0] + bone for side in ("left", "right") for part, bone in _LIMBS.items()} | {
    "spine": "abdomen",
    "neck": "neck",
}
# Rigs have no face. Metres from the base of an adult's skull: to the left, up, forward.
HEAD_POINTS = {
    "nose": (0, 0.045, 0.11),
    "left_eye": (0.032, 0.08, 0.085),
    "right_eye": (-0.032, 0.08, 0.085),
    "left_ear": (0.075, 0.06, 0),
    "right_ear": (-0.075, 0.06, 0),
    "head_top": (0, 0.195, 0.01),
}


def read_clip(path: Path, metres_per_unit: float) -> dict[str, Any]:
    motion = read_bvh(path)
    if missing := {*RIG_JOINTS.values(), "head"} - set(motion.joint_names):
        raise ValueError(f"{path} lacks the joints {', '.join(sorted(missing))}. Edit RIG_JOINTS to suit its rig.")
    positions = motion.positions * metres_per_unit
    joints = {name: positions[:, motion.joint_names.index(bone)] for name, bone in RIG_JOINTS.items()}
    joints["pelvis"] = (joints["left_hip"] + joints["right_hip"]) / 2
    head = motion.joint_names.index("head")
    joints |= {name: positions[:, head] + motion.rotations[:, head] @ offset for name, offset in HEAD_POINTS.items()}

    thigh = np.linalg.norm(joints["left_hip"][0] - joints["left_knee"][0])
    if not 0.15 < thigh < 0.7:
        raise ValueError(f"{path} would have a thigh of {thigh:.3g} m. Set --metres-per-unit to the file's unit.")
    points = np.stack([joints[name] for name in BODY.joint_names], 1)
    return {"name": path.stem, "fps": motion.fps, "keypoints_3d": points.astype(np.float32).ravel()}


def list_clips(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".bvh")
    if not paths:
        raise FileNotFoundError(f"There are no .bvh files in {folder}.")
    return paths


def read_folder(folder: Path, metres_per_unit: float) -> Iterator[dict[str, Any]]:
    for path in list_clips(folder):
        yield read_clip(path, metres_per_unit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True, help="a folder of .bvh files")
    parser.add_argument("--validation", type=Path, help="a folder of other performers' .bvh files")
    parser.add_argument("--metres-per-unit", type=float, default=0.01)
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    folders = {"train": args.train, "validation": args.validation}
    splits = {split: read_folder(folder, args.metres_per_unit) for split, folder in folders.items() if folder}
    prepare_dataset(args.output_dir, SEQUENCES, BODY, splits)


if __name__ == "__main__":
    with user_errors():
        main()
