"""A person's joints as the bones of Mixamo's rig, which retargeting tools know by name."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from .segments import SIDES, Joints, in_frame, segment_frames, shortest_turn, unit, upright_frame

_HEAD = np.array([0, 0.26, 0])  # metres from the neck to the top of the head, for a skeleton without one
_SKULL_BASE, _BALL = 0.3, 0.7  # how far along the neck and head, and along the sole, these joints lie
_HEEL, _TOE = np.array([0, -0.05, -0.05]), np.array([0, -0.05, 0.18])  # metres from the ankle, if they are not given
_PLANTED, _RAISED = 0.11, 0.25  # an ankle's height


class Bone(NamedTuple):
    """Its (T, 3) start, and its (T, 3, 3) rotation from a T-pose that faces +z, both in the world."""

    name: str
    parent: str
    places: np.ndarray
    frames: np.ndarray


def humanoid_bones(joints: Joints) -> list[Bone]:
    """In depth-first order, from joints that stand on a floor at y = 0."""
    frames = segment_frames(joints)
    spine, neck, chest, head = joints["spine"], joints["neck"], frames["chest"], frames["head"]
    top = joints.get("head_top", neck + head @ _HEAD)
    bones = [
        Bone("Hips", "", joints["pelvis"], frames["pelvis"]),
        Bone("Spine", "Hips", spine, chest),
        Bone("Spine1", "Spine", spine + (neck - spine) / 3, chest),
        Bone("Spine2", "Spine1", spine + (neck - spine) * 2 / 3, chest),
        Bone("Neck", "Spine2", neck, head),
        Bone("Head", "Neck", neck + _SKULL_BASE * (top - neck), head),
        Bone("HeadTop_End", "Head", top, head),
    ]
    for limb in (_arm, _leg):
        for side in SIDES:
            own_joints, own_frames = (
                {n.removeprefix(f"{side}_"): v for n, v in own.items()} for own in (joints, frames)
            )
            parent, chain = limb(own_joints, own_frames, SIDES[side])
            for name, (places, turns) in chain.items():
                bones.append(Bone(side.title() + name, parent, places, turns))
                parent = bones[-1].name
    return bones


type _Chain = tuple[str, dict[str, tuple[np.ndarray, np.ndarray]]]


def _arm(joints: Joints, frames: dict[str, np.ndarray], sign: int) -> _Chain:
    collar = unit(in_frame(frames["chest"], joints["shoulder"] - joints["neck"]))
    at_rest = unit(np.array([sign, np.median(collar[:, 1]), 0]))
    lowered = Rotation.from_euler("z", -90 * sign, degrees=True).as_matrix()
    return "Spine2", {
        "Shoulder": (joints["neck"], frames["chest"] @ shortest_turn(at_rest, collar).as_matrix()),
        "Arm": (joints["shoulder"], frames["upper_arm"] @ lowered),
        "ForeArm": (joints["elbow"], frames["forearm"] @ lowered),
        "Hand": (joints["wrist"], frames["forearm"] @ lowered),
    }


def _leg(joints: Joints, frames: dict[str, np.ndarray], _: int) -> _Chain:
    ankle, shin = joints["ankle"], frames["shin"]
    if "foot" in frames:
        foot, heel, toe = frames["foot"], joints["heel"], joints["big_toe"]
    else:
        # The foot lies flat while an upright leg stands on the floor, and otherwise follows the shin.
        flatness = np.interp(ankle[:, 1], [_PLANTED, _RAISED], [1, 0]) * np.interp(shin[:, 1, 1], [0.3, 0.7], [0, 1])
        foot = upright_frame(shin[..., 1] + flatness[:, None] * ((0, 1, 0) - shin[..., 1]), shin[..., 0])
        heel, toe = ankle + foot @ _HEEL, ankle + foot @ _TOE
    return "Hips", {
        "UpLeg": (joints["hip"], frames["thigh"]),
        "Leg": (joints["knee"], shin),
        "Foot": (ankle, foot),
        "ToeBase": (heel + _BALL * (toe - heel), foot),
        "Toe_End": (toe, foot),
    }
