"""Turn BVH motion capture into a keypoint-sequence dataset.

It knows the bone names of Mixamo, MotionBuilder, Daz, Unreal, Unity, 3ds Max, Xsens and SMPL, with any prefix.
"""

import argparse
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hf_pose3d.core import Skeleton, get_skeleton
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data.preparing import prepare_dataset
from hf_pose3d.data.schemas import SEQUENCES
from hf_pose3d.formats.bvh import Motion, read_bvh

SIDES = ("left", "right")
# The bones that may start at each joint. The first that a rig has is taken, so a shoulder is the collar bone in a rig
# that has an arm as well.
TRUNK_BONES = {"neck": "neck neck01 neck0 neck1 necklower lowerneck necktwist01", "head": "head"}
LIMB_BONES = {
    "shoulder": "upperarm uparm arm shldr shldrbend humerus shoulder",
    "elbow": "forearm lowerarm lowarm forearmbend radius elbow",
    "wrist": "wrist hand",
    "hip": "upleg upperleg thigh thighbend femur hip leg",
    "knee": "knee shin calf lowerleg lowleg tibia leg",
    "ankle": "ankle foot",
    "ball": "toebase toe toes toe0 ball forefoot foot",
}
CHAINS = [["neck", "head"]] + [
    [f"{side}_{part}" for part in limb.split()] for side in SIDES for limb in ("shoulder elbow wrist", "hip knee ankle")
]
# Rigs have no face and no heels. These are an adult's, in metres to the left, up and forward.
FROM_SKULL_BASE = {
    "nose": (0, 0.045, 0.11),
    "left_eye": (0.032, 0.08, 0.085),
    "right_eye": (-0.032, 0.08, 0.085),
    "left_ear": (0.075, 0.06, 0),
    "right_ear": (-0.075, 0.06, 0),
    "head_top": (0, 0.195, 0.01),
}
HEEL, TOE_TIP, SHIN = np.array([0, -0.06, -0.05]), np.array([0, -0.06, 0.18]), 0.41  # from the ankle
SPINE_HEIGHT = 0.35  # of the way from the pelvis to the neck
TO_Y_UP = {"y": np.eye(3), "z": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])}
QUARTER_TURNS = Rotation.create_group("O").as_matrix().round()

type Joints = dict[str, np.ndarray]


def find_bones(motion: Motion, path: Path) -> dict[str, int]:
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in motion.joint_names]
    prefix = min((name for name in plain if name.endswith("head")), key=len, default="").removesuffix("head")
    # VRM marks the trunk's bones with a C, in the place of the side.
    indices = {name.removeprefix(prefix).removeprefix(prefix[:-1]): index for index, name in enumerate(plain)}
    spellings = {joint: bones.split() for joint, bones in TRUNK_BONES.items()}
    for side, (part, bones) in product(SIDES, LIMB_BONES.items()):
        forms = product(bones.split(), (side, side[0]))
        spellings[f"{side}_{part}"] = [name for bone, mark in forms for name in (mark + bone, bone + mark)]

    found: dict[str, int] = {}
    for joint, names in spellings.items():
        if options := [indices[name] for name in names if name in indices and indices[name] not in found.values()]:
            found[joint] = options[0]
    for chain in CHAINS:
        if not all(joint in found and found[joint] in ancestors(motion, found.get(chain[-1], -1)) for joint in chain):
            raise ValueError(
                f"{path} has no chain of bones for {', '.join(chain)}. Retarget it to a Mixamo rig, "
                f"or add its names to LIMB_BONES or TRUNK_BONES in {Path(__file__).name}."
            )
    return found


def ancestors(motion: Motion, bone: int) -> list[int]:
    """With the bone itself first."""
    chain = []
    while bone >= 0:
        chain.append(bone)
        bone = motion.parents[bone]
    return chain


def body_axes(joints: Joints, top: str, bottom: str) -> np.ndarray:
    """(..., 3, 3) whose columns point to the person's left, up and forward."""
    up = joints[top] - joints[bottom]
    forward = np.cross(joints["left_hip"] - joints["right_hip"], up)
    axes = np.stack([np.cross(up, forward), up, forward], -1)
    return axes / np.maximum(np.linalg.norm(axes, axis=-2, keepdims=True), 1e-9)


def nearest_quarter_turn(axes: np.ndarray) -> np.ndarray:
    return QUARTER_TURNS[(QUARTER_TURNS * axes).sum((1, 2)).argmax()]


def standing_axes(rest: Joints) -> np.ndarray | None:
    """The body's axes at rest. None for a rig whose rest is no pose, as when every bone lies along its own x."""
    axes = nearest_quarter_turn(body_axes(rest, "neck", "pelvis"))
    spans = [rest["head"] - rest["pelvis"], *(rest[f"{side}_hip"] - rest[f"{side}_ankle"] for side in SIDES)]
    return axes if all(span @ axes[:, 1] > 0.9 * np.linalg.norm(span) for span in spans) else None


def mean_axes(rotations: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Where moving `axes` lie on average, seen from a bone with these `rotations`."""
    left, _, right = np.linalg.svd((rotations.swapaxes(1, 2) @ axes).mean(0))
    return left @ right


def place_joints(motion: Motion, metres_per_unit: float, path: Path) -> Joints:
    bones = find_bones(motion, path)
    at_rest = np.array([motion.offsets[ancestors(motion, bone)].sum(0) for bone in range(len(motion.parents))])
    joints = {name: motion.positions[:, bone] * metres_per_unit for name, bone in bones.items()}
    rest = {name: at_rest[bone] for name, bone in bones.items()}
    for points in (joints, rest):
        points["pelvis"] = (points["left_hip"] + points["right_hip"]) / 2
    thigh = np.linalg.norm(joints["left_hip"][0] - joints["left_knee"][0])
    if not 0.15 < thigh < 0.7:
        raise ValueError(f"{path} would have a thigh of {thigh:.3g} m. Set --metres-per-unit to the file's unit.")

    standing, trunk = standing_axes(rest), ancestors(motion, bones["neck"])
    poses = motion.positions if standing is None else at_rest[None]
    pelvis = poses[:, [bones["left_hip"], bones["right_hip"]]].mean(1, keepdims=True)
    heights = np.median(np.linalg.norm(poses[:, trunk] - pelvis, axis=-1), 0)
    spine = trunk[np.abs(heights - SPINE_HEIGHT * heights[0]).argmin()]
    joints["spine"] = motion.positions[:, spine] * metres_per_unit

    # Without a standing rest pose, the head and feet are taken to point ahead on average.
    head, moving = motion.rotations[:, bones["head"]], body_axes(joints, "neck", "pelvis")
    face = head @ (nearest_quarter_turn(mean_axes(head, moving)) if standing is None else standing)
    joints |= {name: joints["head"] + face @ offset for name, offset in FROM_SKULL_BASE.items()}
    for side in SIDES:
        shin, foot = body_axes(joints, f"{side}_knee", f"{side}_ankle"), motion.rotations[:, bones[f"{side}_ankle"]]
        axes = mean_axes(foot, shin) if standing is None else standing
        joints |= place_foot(motion, bones, joints, side, axes, metres_per_unit)
    return joints


def place_foot(
    motion: Motion, bones: dict[str, int], joints: Joints, side: str, axes: np.ndarray, metres_per_unit: float
) -> Joints:
    """A rig's foot ends anywhere from the ball to the tip, so the toe is carried on to a foot's usual length."""
    ankle, foot = joints[f"{side}_ankle"], motion.rotations[:, bones[f"{side}_ankle"]]
    scale = np.linalg.norm(ankle[0] - joints[f"{side}_knee"][0]) / SHIN
    if f"{side}_ball" in bones:
        ball, toes = joints[f"{side}_ball"], motion.rotations[:, bones[f"{side}_ball"]]
    else:
        ball, toes = ankle + foot @ motion.end_sites[bones[f"{side}_ankle"]] * metres_per_unit, foot
    _, height, reach = (ball[0] - ankle[0]) @ foot[0] @ axes
    onward = axes @ [0, min(0, scale * TOE_TIP[1] - height), max(0, scale * TOE_TIP[2] - reach)]
    # The toe bone may have axes of its own, so its bending is counted from its middle pose.
    onward = mean_axes(toes, foot) @ onward
    return {f"{side}_heel": ankle + foot @ axes @ (scale * HEEL), f"{side}_big_toe": ball + toes @ onward}


def list_clips(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() == ".bvh")
    if not paths:
        raise FileNotFoundError(f"There are no .bvh files in {folder}.")
    return paths


def read_folder(folder: Path, skeleton: Skeleton, metres_per_unit: float, up: str | None) -> Iterator[dict[str, Any]]:
    trunks = []
    for path in list_clips(folder):
        motion = read_bvh(path)
        joints = place_joints(motion, metres_per_unit, path)
        trunks.append(body_axes(joints, "neck", "pelvis")[..., 1].mean(0))
        points = np.stack([joints[name] for name in skeleton.joint_names], 1) @ TO_Y_UP[up or "y"].T
        yield {"name": path.stem, "fps": motion.fps, "keypoints_3d": points.astype(np.float32).ravel()}
    usual = np.mean(trunks, 0)
    if up is None and usual[1] < np.abs(usual).max():
        raise ValueError(f"The people in {folder} do not stand along y. Give --up z, or --up y if they lie down.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True, help="a folder of .bvh files")
    parser.add_argument("--validation", type=Path, help="a folder of other performers' .bvh files")
    parser.add_argument("--skeleton", choices=["body", "body_feet"], default="body_feet")
    parser.add_argument("--metres-per-unit", type=float, default=0.01)
    parser.add_argument("--up", choices=TO_Y_UP, help="the files' vertical axis: y, or z as Blender writes them")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    skeleton, folders = get_skeleton(args.skeleton), {"train": args.train, "validation": args.validation}
    splits = {
        split: read_folder(folder, skeleton, args.metres_per_unit, args.up)
        for split, folder in folders.items()
        if folder
    }
    prepare_dataset(args.output_dir, SEQUENCES, skeleton, splits)


if __name__ == "__main__":
    with user_errors():
        main()
