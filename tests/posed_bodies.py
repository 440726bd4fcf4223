"""People with feet, built from known angles. The world is y up, and at rest they face +z with their left at +x."""

import numpy as np
from scipy.spatial.transform import Rotation

from hf_pose3d import Camera, Poses, get_skeleton
from hf_pose3d.core import Source

FEET = get_skeleton("body_feet")
THIGH = SHIN = 0.42
_HEAD = {"nose": (0, 0.11, 0.1), "eye": (0.03, 0.15, 0.08), "ear": (0.075, 0.13, 0), "head_top": (0, 0.26, 0)}


def turn(axis, degrees):
    return Rotation.from_euler(axis, np.reshape(degrees, (-1, 1)), degrees=True)


def posed(pelvis=(0, 0.91, 0), heading=0, **angles):
    """(T, 25, 3) from degrees such as `left_knee_flexion`. Turning about +x takes what hangs down backwards."""
    hips = turn("y", heading) * turn("x", angles.get("pelvis_tilt", 0))
    joints = {"pelvis": np.array(pelvis, float, ndmin=2)}
    joints |= {"spine": joints["pelvis"] + hips.apply([0, 0.2, 0]), "neck": joints["pelvis"] + hips.apply([0, 0.52, 0])}
    for side, out in (("left", 1), ("right", -1)):

        def about(axis, sign, name, side=side):
            return turn(axis, sign * np.asarray(angles.get(f"{side}_{name}", 0)))

        thigh = (
            hips * about("x", -1, "hip_flexion") * about("z", -out, "hip_adduction") * about("y", -out, "hip_rotation")
        )
        shin = thigh * about("x", 1, "knee_flexion")
        foot = shin * about("x", -1, "ankle_dorsiflexion")
        arm = hips * about("x", -1, "shoulder_flexion") * about("z", out, "shoulder_abduction")
        chain = [
            ("hip", "pelvis", hips, (0.1, 0, 0)),
            ("knee", "hip", thigh, (0, -THIGH, 0)),
            ("ankle", "knee", shin, (0, -SHIN, 0)),
            ("heel", "ankle", foot, (0, -0.05, -0.05)),
            ("big_toe", "ankle", foot, (0, -0.05, 0.18)),
            ("shoulder", "neck", hips, (0.18, -0.05, 0)),
            ("elbow", "shoulder", arm, (0, -0.28, 0)),
            ("wrist", "elbow", arm * about("x", -1, "elbow_flexion"), (0, -0.25, 0)),
            *((part, "neck", hips, offset) for part, offset in _HEAD.items()),
        ]
        for part, parent, frame, offset in chain:
            start = joints[parent if parent in joints else f"{side}_{parent}"]
            joints[part if part in FEET.joint_names else f"{side}_{part}"] = start + frame.apply(
                np.multiply(offset, (out, 1, 1))
            )
    return np.stack(np.broadcast_arrays(*(joints[name] for name in FEET.joint_names)), 1)


def gait(frames, fps=30, heading=90):
    """A walk at 1 m/s with a stride a second, in which each foot stays flat and still for 60 % of the time."""
    times, angles = np.arange(frames) / fps, {}
    for side, phase in (("left", 0), ("right", 0.5)):
        strides, within = np.divmod(times + phase, 1)
        swing = ((within - 0.6) / 0.4).clip(0)
        ahead = strides - phase + 0.3 + (1 - np.cos(np.pi * swing)) / 2 - times
        below = 0.76 - 0.12 * np.sin(np.pi * swing) ** 2
        bend = np.degrees(np.arccos(np.hypot(ahead, below) / (THIGH + SHIN)))
        hip = np.degrees(np.arctan2(ahead, below)) + bend
        own = {"hip_flexion": hip, "knee_flexion": 2 * bend, "ankle_dorsiflexion": 2 * bend - hip}
        own |= {"shoulder_flexion": -60 * ahead, "shoulder_abduction": 10, "elbow_flexion": 30}
        angles |= {f"{side}_{name}": values for name, values in own.items()}
    path = np.column_stack([0 * times, 0 * times + 0.83, times - times.mean()])
    return posed(turn("y", heading).apply(path), heading, **angles)


def seen_by_camera(world, fps=30, distance=6, pitch=0):
    """One track, for a camera 1.2 m up that looks `pitch` degrees down."""
    points, camera = (
        (world - (0, 1.2, distance)) @ turn("x", 180 + pitch).as_matrix()[0].T,
        Camera.for_image((1280, 960)),
    )
    frames, root, scores = np.arange(len(world)), FEET.origin(points), np.full(points.shape[:2], 0.9)
    columns = camera.project(points), points - root, root[:, 0], scores, scores[:, 0], frames, frames / fps, 0 * frames
    return Poses(*columns, FEET, (Source("", camera, len(world)),))
