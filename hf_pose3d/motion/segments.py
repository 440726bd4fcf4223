"""The orientation of each part of a human body, from its joints.

A segment's frame is a (T, 3, 3) matrix whose columns point to the person's left, up and forward while they stand with
their arms at their sides. Joints are a mapping from names to (T, 3) points in any right-handed frame.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from ..core import Skeleton, get_skeleton

Joints = dict[str, np.ndarray]
SIDES = {"left": 1, "right": -1}
DOWN = np.array([0, -1.0, 0])
_BODY_FEET = get_skeleton("body_feet")
_LIMB_JOINTS = {f"{side}_{part}" for side in SIDES for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")}
_FOOT_JOINTS = {f"{side}_{part}" for side in SIDES for part in ("big_toe", "heel")}
# A swing is ill-defined for a bone that points the opposite way, so the arm swings from the middle of its range.
_MID_ARM = np.array([0.7, -0.4, 0.6])
_STRAIGHT = np.radians(12)  # a limb that bends less than this shows little of its hinge's axis
_OVERSTRETCHED = {"knee": np.radians(30), "elbow": np.radians(15)}  # less, the wrong way, is a bend and not a twist


def is_human(skeleton: Skeleton) -> bool:
    return set(skeleton.joint_names) >= _LIMB_JOINTS


def human_joints(points: np.ndarray, skeleton: Skeleton) -> Joints:
    """Those joints of `body_feet` that (T, J, 3) points have or imply; the feet's only if all four are there."""
    converted = skeleton.convert(points.astype(float), _BODY_FEET, derive=True)
    lacking = set() if set(skeleton.joint_names) >= _FOOT_JOINTS else _FOOT_JOINTS
    columns = zip(_BODY_FEET.joint_names, converted.swapaxes(0, 1), strict=True)
    return {name: column for name, column in columns if name not in lacking and not np.isnan(column).any()}


def segment_frames(joints: Joints) -> dict[str, np.ndarray]:
    """The pelvis, chest and head, and each side's upper arm, forearm, thigh, shin and, given toes and heels, foot."""
    hips, shoulders = (joints[f"left_{part}"] - joints[f"right_{part}"] for part in ("hip", "shoulder"))
    pelvis = upright_frame(_perpendicular(joints["spine"] - joints["pelvis"], hips), hips)
    chest = upright_frame(joints["neck"] - joints["spine"], shoulders)
    frames = {"pelvis": pelvis, "chest": chest, "head": _head_frame(joints, chest)}
    for side, sign in SIDES.items():
        own = {name.removeprefix(f"{side}_"): points for name, points in joints.items()}
        arm, forearm = own["elbow"] - own["shoulder"], own["wrist"] - own["elbow"]
        thigh, shin = own["knee"] - own["hip"], own["ankle"] - own["knee"]
        elbow_guess = _swung_left(chest @ mid_arm_frame(sign), arm)
        knee_guess = _swung_left(pelvis, thigh)
        if "heel" in own:
            sole = own["big_toe"] - own["heel"]
            instep = _perpendicular(own["ankle"] - own["heel"], sole)
            frames[f"{side}_foot"] = upright_frame(instep, np.cross(instep, sole))
            # The foot shows a straight leg's twist, unless it points along the shin.
            across = np.cross(unit(sole), unit(shin))
            knee_guess = unit(across + (0.5 - np.linalg.norm(across, axis=1, keepdims=True)).clip(0) * knee_guess)
        elbow = _hinge_axis(forearm, arm, elbow_guess, _OVERSTRETCHED["elbow"])
        knee = _hinge_axis(thigh, shin, knee_guess, _OVERSTRETCHED["knee"])
        bones = {"upper_arm": (arm, elbow), "forearm": (forearm, elbow), "thigh": (thigh, knee), "shin": (shin, knee)}
        frames |= {f"{side}_{name}": upright_frame(-bone, axis) for name, (bone, axis) in bones.items()}
    return frames


def upright_frame(up: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The frame with exactly this `up`, and as near this `left` as that allows. Any vectors give a rotation."""
    up = unit(_unless_zero(up, -DOWN))
    any_left = _perpendicular(np.eye(3)[np.abs(up).argmin(-1)], up)
    left = unit(_unless_zero(_perpendicular(left, up), any_left))
    return np.stack([left, up, np.cross(left, up)], -1)


def mid_arm_frame(sign: int) -> np.ndarray:
    """An upper arm in the middle of its range, relative to the chest."""
    return shortest_turn(DOWN, unit(_MID_ARM * (sign, 1, 1))).as_matrix()


def in_frame(frames: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.vecmat(vectors, frames)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def shortest_turn(start: np.ndarray, ends: np.ndarray) -> Rotation:
    """From one unit vector to each of others."""
    quaternions = np.concatenate([np.cross(start, ends), 1 + ends @ start[:, None]], -1)
    half_turn = np.append(np.cross(start, np.eye(3)[np.abs(start).argmin()]), 0)
    return Rotation.from_quat(np.where(quaternions[..., 3:] > 1e-12, quaternions, half_turn))


def _head_frame(joints: Joints, chest: np.ndarray) -> np.ndarray:
    up = joints["head_top"] - joints["neck"] if "head_top" in joints else chest[..., 1]
    if {"left_ear", "right_ear"} <= joints.keys():
        left = joints["left_ear"] - joints["right_ear"]
    else:
        left = np.cross(up, joints.get("nose", joints["neck"]) - joints["neck"])
    return upright_frame(up, _unless_zero(left, chest[..., 0]))


def _swung_left(parent: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """Where a limb's left would be if it had swung from hanging in `parent` with no twist."""
    return np.matvec(parent, shortest_turn(DOWN, unit(in_frame(parent, bone))).apply([1, 0, 0]))


def _hinge_axis(first: np.ndarray, second: np.ndarray, guess: np.ndarray, overstretched: float) -> np.ndarray:
    """The normal of a limb's plane, which gives way to `guess` as the limb straightens."""
    normal = np.cross(unit(first), unit(second))
    bend = np.arccos(np.vecdot(unit(first), unit(second)).clip(-1, 1))
    normal[(bend < overstretched) & (np.vecdot(normal, guess) < 0)] *= -1
    return normal + (_STRAIGHT - bend).clip(0)[:, None] * guess


def _perpendicular(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return vectors - np.vecdot(vectors, unit(axes))[..., None] * unit(axes)


def _unless_zero(vectors: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.linalg.norm(vectors, axis=-1, keepdims=True) > 1e-6, vectors, fallback)
