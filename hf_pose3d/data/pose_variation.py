"""Poses that motion capture lacks, made from those that it has.

Each function changes (N, T, J, 3) bones in a y-up world: the vectors from each joint's parent.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from ..core import Skeleton
from ..motion.segments import DOWN, SIDES, unit, upright_frame

_UPRIGHT = np.cos(np.radians(45))  # someone who leans further is not made to sit
# On a chair, cross-legged, and with the knees drawn up: the hip's outward twist, flexion and abduction, and the knee's.
_SITTING_ANGLES = np.array([[0, -80, 8, 80], [75, -85, 48, 128], [5, -120, 14, 110]])
_SITTING_SHARES = (0.72, 0.16, 0.12)
# From the ankle of a foot that is flat on the floor: left, up and forward.
_FLAT_FOOT = {"big_toe": unit(np.array([0, -0.06, 0.18])), "heel": unit(np.array([0, -0.06, -0.05]))}


def with_other_arms(bones: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Each sample takes the arms of the one before it, as they lie relative to the chest."""
    left, right, neck = (bones[:, :, skeleton.index(name)] for name in ("left_shoulder", "right_shoulder", "neck"))
    chests = upright_frame(neck, left - right)
    is_arm = np.isin(skeleton.part_names, ["elbow", "wrist"])
    mixed = bones.copy()
    mixed[:, :, is_arm] = np.roll(bones[:, :, is_arm] @ chests, 1, axis=0) @ chests.mT
    return mixed


def seated(bones: np.ndarray, skeleton: Skeleton, rng: np.random.Generator) -> np.ndarray:
    """Legs as on a seat or on the floor. They are still while the rest of the body moves."""
    count, middle = len(bones), bones[:, bones.shape[1] // 2]
    hips = middle[:, skeleton.index("left_hip")] - middle[:, skeleton.index("right_hip")]
    heading = Rotation.from_euler("y", np.arctan2(-hips[:, 2:], hips[:, :1]))
    is_upright = unit(middle[:, skeleton.index("neck")])[:, 1] > _UPRIGHT
    # Both legs mostly do the same.
    usual_angles = rng.normal(rng.choice(_SITTING_ANGLES, count, p=_SITTING_SHARES), [8, 13, 10, 23])
    result = bones.copy()
    for side, sign in SIDES.items():
        twist, hip_flexion, abduction, knee_flexion = rng.normal(usual_angles, [10, 5, 9, 14]).T
        thigh_angles = np.column_stack([sign * twist, hip_flexion, sign * abduction])
        thigh = heading * Rotation.from_euler("yxy", thigh_angles, degrees=True)
        shin = thigh * Rotation.from_euler("x", knee_flexion.clip(5, 155)[:, None], degrees=True)
        foot = shin * Rotation.from_euler("x", rng.normal(8, 15, (count, 1)), degrees=True)
        directions = {"knee": thigh.apply(DOWN), "ankle": shin.apply(DOWN)}
        directions |= {part: foot.apply(direction) for part, direction in _FLAT_FOOT.items()}
        for part, direction in directions.items():
            if (name := f"{side}_{part}") in skeleton.joint_names:
                joint = skeleton.index(name)
                bone = direction * np.linalg.norm(middle[:, joint], axis=-1, keepdims=True)
                result[is_upright, :, joint] = bone[is_upright, None]
    return result


def turned(bones: np.ndarray, skeleton: Skeleton, degrees: dict[str, float], rng: np.random.Generator) -> np.ndarray:
    """Each named bone turns at random, with a deviation of so many degrees, and takes along all that hangs on it."""
    turns, result = {skeleton.root: np.eye(3)}, bones.copy()
    for parent, child in skeleton.bones:
        turns[child] = turns[parent]
        if deviation := degrees.get(skeleton.part_names[child]):
            own = Rotation.from_rotvec(rng.normal(0, deviation, (len(bones), 3)), degrees=True)
            turns[child] = own.as_matrix().astype(bones.dtype) @ turns[parent]
        result[:, :, child] = bones[:, :, child] @ turns[child]
    return result
