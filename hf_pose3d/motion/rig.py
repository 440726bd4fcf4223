"""Joint rotations that reproduce joint positions exactly.

Positions say nothing of a bone's twist, so bones only swing from their parent's frame. A joint with several
children takes the frame that fits them best, and each child hangs on a link of its own that makes up the difference.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from .body import bones_of
from .trajectories import Trajectory

# The T-pose: the direction of the bone that ends at each left or central joint. The body faces +z and its left is +x.
_UP, _DOWN, _OUT = (0, 1, 0), (0, -1, 0), (1, 0, 0)
_REST = {"spine": _UP, "neck": _UP, "head": _UP, "head_top": _UP, "knee": _DOWN, "ankle": _DOWN}
_REST |= {"hip": _OUT, "elbow": _OUT, "wrist": _OUT}
_LEANING = {"shoulder": (1, -0.25, 0), "nose": (0, 1, 1), "eye": (1, 1, -0.7), "ear": (0.5, -0.2, -1)}
# A swing is ill-defined for a bone that points the opposite way, so wide-ranging ones swing from mid-range.
_MID_RANGE = {"elbow": (0.7, -0.4, 0.6), "knee": (0.1, -0.85, 0.5)}
_STRETCH = 1e-4  # metres of change in length, above which a bone is animated in length too


@dataclass(frozen=True)
class Node:
    """A node follows its parent in the list. `translations` is None while it keeps to `offset`."""

    name: str
    parent: int
    offset: np.ndarray
    rotations: Rotation
    translations: np.ndarray | None


def build_rig(trajectory: Trajectory) -> list[Node]:
    """Nodes in depth-first order, with local rotations from a T-pose."""
    skeleton, bones = trajectory.skeleton, bones_of(trajectory.points, trajectory.skeleton)
    lengths = np.linalg.norm(bones, axis=-1)
    sides = np.array([(-1 if name.startswith("right_") else 1, 1, 1) for name in skeleton.joint_names])
    own = _unit(bones[0] + (0, 1e-9, 0))
    rests = _unit(
        np.array(
            [
                np.multiply((_REST | _LEANING)[part], side) if part in _REST | _LEANING else first
                for part, side, first in zip(skeleton.part_names, sides, own, strict=True)
            ]
        )
    )
    directions = np.where(lengths[..., None] > 1e-9, _unit(bones), rests)
    still, nodes = Rotation.identity(len(bones)), []

    def swing(child: int, frame: Rotation) -> Rotation:
        part = skeleton.part_names[child]
        middle = _unit(sides[child] * _MID_RANGE[part]) if part in _MID_RANGE else rests[child]
        return _shortest_turn(middle, frame.inv().apply(directions[:, child])) * _shortest_turn(rests[child], middle)

    def add(joint: int, parent: int, parent_frame: Rotation) -> None:
        children = [child for child, its_parent in enumerate(skeleton.parents) if its_parent == joint]
        if len(children) > 1:
            local = parent_frame.inv() * _best_frame(rests[children], directions[:, children], parent_frame)
        else:
            local = swing(children[0], parent_frame) if children else still
        translations = lengths[:, joint, None] * rests[joint] if np.ptp(lengths[:, joint]) > _STRETCH else None
        offset = np.median(lengths[:, joint]) * rests[joint]
        nodes.append(
            Node(
                skeleton.joint_names[joint],
                parent,
                offset,
                local,
                trajectory.points[:, joint] if parent < 0 else translations,
            )
        )
        index, frame = len(nodes) - 1, parent_frame * local
        for child in children:
            if len(children) == 1:
                add(child, index, frame)
            else:
                nodes.append(Node(f"{skeleton.joint_names[child]}_link", index, np.zeros(3), swing(child, frame), None))
                add(child, len(nodes) - 1, frame * nodes[-1].rotations)

    add(skeleton.root, -1, still)
    return nodes


def continuous_euler(rotations: Rotation) -> tuple[str, np.ndarray]:
    """An intrinsic order that keeps clear of gimbal lock, and (T, 3) degrees with no jump from frame to frame."""
    options = {
        order: rotations.as_euler(order, degrees=True, suppress_warnings=True)
        for order in ("ZXY", "YXZ", "XZY", "YZX", "ZYX", "XYZ")
    }
    order = min(options, key=lambda order: max(np.abs(options[order][:, 1]).max(), 45))
    angles = options[order]
    twins = angles * (1, -1, 1) + 180  # the same rotations
    stay, switch = (np.abs((other[1:] - angles[:-1] + 180) % 360 - 180).sum(1) for other in (angles, twins))
    use_twin = np.cumsum(np.r_[False, switch < stay]) % 2 == 1
    return order, np.unwrap(np.where(use_twin[:, None], twins, angles), period=360, axis=0)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _shortest_turn(start: np.ndarray, ends: np.ndarray) -> Rotation:
    quaternions = np.concatenate([np.cross(start, ends), 1 + ends @ start[:, None]], -1)
    half_turn = np.append(np.cross(start, np.eye(3)[np.abs(start).argmin()]), 0)
    return Rotation.from_quat(np.where(quaternions[..., 3:] > 1e-12, quaternions, half_turn))


def _best_frame(rests: np.ndarray, directions: np.ndarray, parent_frame: Rotation) -> Rotation:
    """The parent's frame has a small say, which settles children that lie on one line."""
    left, _, right = np.linalg.svd(directions.swapaxes(1, 2) @ rests + 0.02 * parent_frame.as_matrix())
    left[:, :, -1] *= np.linalg.det(left @ right)[:, None]
    return Rotation.from_matrix(left @ right)
