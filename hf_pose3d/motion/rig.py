"""Joint rotations that reproduce joint positions: a humanoid rig for a person, and a generic one for anything else."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from .angles import unwrapped_euler
from .body import bones_of
from .humanoid import Bone, humanoid_bones
from .segments import human_joints, in_frame, is_human, shortest_turn, unit
from .trajectories import Trajectory

_STRETCH = 5e-4  # metres by which a joint usually strays from its offset, above which its position is animated too


@dataclass(frozen=True)
class Node:
    """A node follows its parent in the list. `translations` is None while it keeps to `offset`."""

    name: str
    parent: int
    offset: np.ndarray
    rotations: Rotation
    translations: np.ndarray | None


def build_rig(trajectory: Trajectory) -> list[Node]:
    """Nodes in depth-first order, with local rotations from the rest pose, which stands on the floor."""
    if is_human(trajectory.skeleton):
        bones = humanoid_bones(human_joints(trajectory.points, trajectory.skeleton))
    else:
        bones = _generic_bones(trajectory)
    names, rests = [bone.name for bone in bones], [np.zeros(3)]
    nodes = [Node(names[0], -1, rests[0], Rotation.from_matrix(bones[0].frames), bones[0].places)]
    for bone in bones[1:]:
        index = names.index(bone.parent)
        places = in_frame(bones[index].frames, bone.places - bones[index].places)
        offset = np.median(places, axis=0)
        stretches = np.median(np.linalg.norm(places - offset, axis=1)) > _STRETCH
        rotations = Rotation.from_matrix(bones[index].frames.swapaxes(1, 2) @ bone.frames)
        nodes.append(Node(bone.name, index, offset, rotations, places if stretches else None))
        rests.append(rests[index] + offset)
    return [replace(nodes[0], offset=-np.min(rests, axis=0) * (0, 1, 0)), *nodes[1:]]


def continuous_euler(rotations: Rotation) -> tuple[str, np.ndarray]:
    """An intrinsic order that keeps clear of gimbal lock, and (T, 3) degrees with no jump from frame to frame."""
    middles = {
        order: np.abs(rotations.as_euler(order, degrees=True, suppress_warnings=True)[:, 1]).max()
        for order in ("ZXY", "YXZ", "XZY", "YZX", "ZYX", "XYZ")
    }
    order = min(middles, key=lambda order: max(middles[order], 45))
    return order, unwrapped_euler(rotations, order)


def _generic_bones(trajectory: Trajectory) -> list[Bone]:
    """The first frame is the rest pose. Positions say nothing of a bone's twist, so bones only swing.

    A joint with several children takes the frame that fits them best, and each child hangs on a link of its own that
    makes up the difference.
    """
    skeleton, vectors = trajectory.skeleton, bones_of(trajectory.points, trajectory.skeleton)
    rests = unit(vectors[0] + (0, 1e-9, 0))
    directions = np.where(np.linalg.norm(vectors, axis=-1, keepdims=True) > 1e-9, unit(vectors), rests)
    bones: list[Bone] = []

    def swung(frames: np.ndarray, child: int) -> np.ndarray:
        return frames @ shortest_turn(rests[child], in_frame(frames, directions[:, child])).as_matrix()

    def add(joint: int, parent: str, frames: np.ndarray) -> None:
        name, places = skeleton.joint_names[joint], trajectory.points[:, joint]
        children = [child for child, its_parent in enumerate(skeleton.parents) if its_parent == joint]
        if len(children) == 1:
            bones.append(Bone(name, parent, places, swung(frames, children[0])))
            return add(children[0], name, bones[-1].frames)
        frames = _best_frames(rests[children], directions[:, children], frames)
        bones.append(Bone(name, parent, places, frames))
        for child in children:
            bones.append(Bone(f"{skeleton.joint_names[child]}_link", name, places, swung(frames, child)))
            add(child, bones[-1].name, bones[-1].frames)

    add(skeleton.root, "", np.tile(np.eye(3), (len(vectors), 1, 1)))
    return bones


def _best_frames(rests: np.ndarray, directions: np.ndarray, parent_frames: np.ndarray) -> np.ndarray:
    """The parent's frame has a small say, which settles children that lie on one line."""
    left, _, right = np.linalg.svd(directions.swapaxes(1, 2) @ rests + 0.02 * parent_frames)
    left[:, :, -1] *= np.linalg.det(left @ right)[:, None]
    return left @ right
