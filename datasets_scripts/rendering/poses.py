"""Poses to render: frames of motion capture, varied beyond what was captured."""

from pathlib import Path

import numpy as np
from prepare_bvh import list_clips
from scipy.spatial.transform import Rotation

from hf_pose3d.formats.bvh import read_bvh

from .bodies import DRIVERS, Turns

_ARM_JOINTS = [side + part for side in "lr" for part in ("Collar", "Shldr", "ForeArm")]
_MIXED, _SEATED = 0.35, 0.12  # the shares of poses with another's arms, and with legs bent to sit
_JITTER = 0.05  # radians


def draw_poses(folder: Path, count: int, rng: np.random.Generator) -> list[Turns]:
    frames = _draw_frames(folder, count, rng)
    return [_varied(frame, frames[rng.integers(count)], rng) for frame in frames]


def _draw_frames(folder: Path, count: int, rng: np.random.Generator) -> list[Turns]:
    """Frames of the clips, of which those far from their clip's usual pose are the likelier."""
    clips, poses = list_clips(folder), []
    for path, own_count in zip(clips, rng.multinomial(count, np.full(len(clips), 1 / len(clips))), strict=True):
        if own_count:
            motion = read_bvh(path)
            if missing := set(DRIVERS.values()) - set(motion.joint_names):
                raise ValueError(f"{path} lacks the joints {', '.join(sorted(missing))}. Edit DRIVERS to suit its rig.")
            heights = motion.positions[..., 1] - motion.positions[:, :1, 1]
            novelty = np.abs(heights - np.median(heights, 0)).mean(1)
            weights = novelty + novelty.mean() + 1e-9
            for frame in rng.choice(len(weights), own_count, p=weights / weights.sum()):
                poses.append(dict(zip(motion.joint_names, motion.rotations[frame].copy(), strict=True)))
    return [poses[index] for index in rng.permutation(count)]


def _varied(turns: Turns, other: Turns, rng: np.random.Generator) -> Turns:
    if rng.random() < _MIXED:
        turns = turns | {name: turns["chest"] @ other["chest"].T @ other[name] for name in _ARM_JOINTS}
    if rng.random() < _SEATED:
        turns = turns | _seated_legs(turns["hip"], rng)
    jitter = Rotation.from_rotvec(rng.normal(0, _JITTER, (len(turns), 3))).as_matrix()
    return {name: turn @ own for (name, turn), own in zip(turns.items(), jitter, strict=True)}


def _seated_legs(pelvis: np.ndarray, rng: np.random.Generator) -> Turns:
    forwards = np.cross(pelvis[:, 0], [0, 1, 0])
    heading = Rotation.from_euler("y", np.arctan2(forwards[0], forwards[2]))
    legs: Turns = {}
    for side, sign in (("l", 1), ("r", -1)):
        thigh = heading * Rotation.from_euler("xy", [-rng.normal(80, 12), sign * rng.normal(8, 12)], degrees=True)
        shin = thigh * Rotation.from_euler("x", np.clip(rng.normal(80, 25), 5, 130), degrees=True)
        legs |= {f"{side}Thigh": thigh.as_matrix(), f"{side}Shin": shin.as_matrix(), f"{side}Foot": shin.as_matrix()}
    return legs
