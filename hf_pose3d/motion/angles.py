"""Joint angles in degrees, with the ISB's axes: x forward, y up and z to the right, in every segment."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..core import Poses, Skeleton
from .segments import DOWN, SIDES, Joints, human_joints, is_human, segment_frames, shortest_turn, upright_frame
from .world import scenes_to_world

Angles = dict[str, np.ndarray]
_TO_ISB = np.array([[0, 0, -1.0], [0, 1, 0], [1, 0, 0]])
_PELVIS_ORIGIN = np.array([0.06, 0.08, 0])  # OpenSim's lies between the front hip bones: metres from the hip joints


def joint_angles(poses: Poses) -> Angles:
    """(N,) degrees by name. The ankles' are there only if the skeleton has toes and heels."""
    return angles_of(scenes_to_world(poses), poses.skeleton)


def angles_of(points: np.ndarray, skeleton: Skeleton) -> Angles:
    """The same from (T, J, 3) points with y up."""
    joints, frames = _joints_and_frames(points, skeleton)
    trunk = _isb(upright_frame(joints["neck"] - joints["pelvis"], joints["left_hip"] - joints["right_hip"]))
    # Heading comes first, so that these two do not depend on which way the person faces.
    angles = {"trunk_lean": -_euler(trunk, "YXZ")[2], "pelvis_tilt": -_euler(frames["pelvis"], "YXZ")[2]}
    for side, sign in SIDES.items():
        own = _limb_angles(frames, side)
        # Three angles in sequence would be ill-defined for an arm held out sideways, so its elevation is split in two.
        arm = (frames["chest"].inv() * frames[f"{side}_upper_arm"]).apply(DOWN)
        swing = shortest_turn(DOWN, arm).as_rotvec(degrees=True)
        own |= {"shoulder_flexion": swing[:, 2], "shoulder_abduction": sign * swing[:, 0]}
        angles |= {f"{side}_{name}": values for name, values in own.items()}
    return angles


def opensim_coordinates(points: np.ndarray, skeleton: Skeleton) -> Angles:
    """A motion as the coordinates of OpenSim's full-body model (Rajagopal et al., 2016), in degrees and metres."""
    joints, frames = _joints_and_frames(points, skeleton)
    pelvis, chest = frames["pelvis"], frames["chest"]
    triples = {
        "pelvis_tilt pelvis_list pelvis_rotation": unwrapped_euler(pelvis, "ZXY"),
        "pelvis_tx pelvis_ty pelvis_tz": joints["pelvis"] + pelvis.apply(_PELVIS_ORIGIN),
        "lumbar_extension lumbar_bending lumbar_rotation": unwrapped_euler(pelvis.inv() * chest, "ZXY"),
    }
    coordinates = {
        name: own for names, values in triples.items() for name, own in zip(names.split(), values.T, strict=True)
    }
    renamed = {"knee_flexion": "knee_angle", "ankle_dorsiflexion": "ankle_angle", "elbow_flexion": "elbow_flex"}
    for side, sign in SIDES.items():
        own = {renamed.get(name, name): values for name, values in _limb_angles(frames, side).items()}
        arm = unwrapped_euler(chest.inv() * frames[f"{side}_upper_arm"], "ZXY") * (1, -sign, -sign)
        own |= dict(zip(("arm_flex", "arm_add", "arm_rot"), arm.T, strict=True))
        coordinates |= {f"{name}_{side[0]}": values for name, values in own.items()}
    return coordinates


def unwrapped_euler(rotations: Rotation, order: str) -> np.ndarray:
    """(T, 3) degrees about intrinsic axes, with no jump from frame to frame."""
    angles = _euler(rotations, order).T
    twins = angles * (1, -1, 1) + 180  # the same rotations
    stay, switch = (np.abs((other[1:] - angles[:-1] + 180) % 360 - 180).sum(1) for other in (angles, twins))
    use_twin = np.cumsum(np.r_[False, switch < stay]) % 2 == 1
    return np.unwrap(np.where(use_twin[:, None], twins, angles), period=360, axis=0)


def _joints_and_frames(points: np.ndarray, skeleton: Skeleton) -> tuple[Joints, dict[str, Rotation]]:
    if not is_human(skeleton):
        raise ValueError(
            "Joint angles need a person's shoulders, elbows, wrists, hips, knees and ankles, which the "
            f"{skeleton.name} skeleton does not have. Export positions instead."
        )
    joints = human_joints(points, skeleton)
    return joints, {name: _isb(frames) for name, frames in segment_frames(joints).items()}


def _limb_angles(frames: dict[str, Rotation], side: str) -> Angles:
    own = {name.removeprefix(f"{side}_"): frame for name, frame in frames.items()}
    flexion, adduction, rotation = _euler(own["pelvis"].inv() * own["thigh"], "ZXY")
    inwards = -SIDES[side]
    angles = {"hip_flexion": flexion, "hip_adduction": inwards * adduction, "hip_rotation": inwards * rotation}
    angles["knee_flexion"] = -_euler(own["thigh"].inv() * own["shin"], "ZXY")[0]
    if "foot" in own:
        angles["ankle_dorsiflexion"] = _euler(own["shin"].inv() * own["foot"], "ZXY")[0]
    angles["elbow_flexion"] = _euler(own["upper_arm"].inv() * own["forearm"], "ZXY")[0]
    return angles


def _isb(frames: np.ndarray) -> Rotation:
    return Rotation.from_matrix(frames @ _TO_ISB, assume_valid=True)


def _euler(rotations: Rotation, order: str) -> np.ndarray:
    return rotations.as_euler(order, degrees=True, suppress_warnings=True).T
