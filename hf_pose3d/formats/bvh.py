"""BVH motion capture."""

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..motion.rig import build_rig, continuous_euler
from ..motion.trajectories import Trajectory
from .per_person import plain_name

_CENTIMETRES = 100
_TIP = 2  # centimetres: the last bone of a chain needs some length to be shown


@dataclass(frozen=True)
class Motion:
    """World-space (T, J, 3) joint positions and (T, J, 3, 3) orientations, in the file's units and axes."""

    joint_names: list[str]
    positions: np.ndarray
    rotations: np.ndarray
    fps: float
    parents: list[int]
    offsets: np.ndarray  # (J, 3) from each joint's parent, at rest
    end_sites: np.ndarray  # (J, 3) offsets; zero for a joint that has none


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float]
    channels: list[str]
    end_site: list[float]


def read_bvh(path: str | PathLike[str]) -> Motion:
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    header = re.search(r"\bMOTION\s+Frames:\s*(\d+)\s+Frame\s+Time:\s*(\S+)", text, re.IGNORECASE)
    try:
        if header is None:
            raise ValueError("it has no MOTION section with Frames and Frame Time")
        joints = _read_hierarchy(text[: header.start()])
        values = np.array(text[header.end() :].split(), dtype=float)
        frames, width = int(header[1]), sum(len(joint.channels) for joint in joints)
        if not values.size or values.size != frames * width or not np.isfinite(values).all():
            raise ValueError(
                f"{frames} frames of {width} channels need {frames * width} finite values, found {values.size}"
            )
        if not float(header[2]) > 0:
            raise ValueError("its Frame Time is not positive")
        positions, rotations = _forward_kinematics(joints, values.reshape(frames, width))
    except (ValueError, IndexError) as error:
        raise ValueError(f"{path} is not a readable BVH file: {error}.") from error
    names, parents = [joint.name for joint in joints], [joint.parent for joint in joints]
    offsets, end_sites = np.array([[joint.offset, joint.end_site] for joint in joints], float).swapaxes(0, 1)
    return Motion(names, positions, rotations, 1 / float(header[2]), parents, offsets, end_sites)


def _read_hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    open_joints = [-1]
    text = re.sub(r"End\s+Site\s*\{\s*OFFSET([^{}]*)\}", r"\nEND \1\n", text, flags=re.IGNORECASE)
    for line in text.splitlines():
        keyword, *words = line.replace("{", " ").split() or [""]
        match keyword.upper():
            case "ROOT" | "JOINT":
                joints.append(_Joint(" ".join(words), open_joints[-1], [0, 0, 0], [], [0, 0, 0]))
                open_joints.append(len(joints) - 1)
            case "OFFSET":
                x, y, z = map(float, words)
                joints[-1].offset = [x, y, z]
            case "END":
                x, y, z = map(float, words)
                joints[open_joints[-1]].end_site = [x, y, z]
            case "CHANNELS":
                joints[-1].channels = [word.upper() for word in words[1:]]
            case "}":
                open_joints.pop()
    if open_joints != [-1]:
        raise ValueError("its braces do not balance")
    return joints


def _forward_kinematics(joints: list[_Joint], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positions = np.zeros((len(values), len(joints), 3))
    rotations = np.tile(np.eye(3), (len(values), len(joints), 1, 1))
    columns = iter(values.T)
    for index, joint in enumerate(joints):
        positions[:, index] = joint.offset
        angles = {}
        for channel in joint.channels:
            if channel[1:] == "POSITION":
                positions[:, index, "XYZ".index(channel[0])] = next(columns)
            else:
                angles[channel[0]] = next(columns)
        if angles:
            euler = np.column_stack(list(angles.values()))
            rotations[:, index] = Rotation.from_euler("".join(angles), euler, degrees=True).as_matrix()
        if joint.parent >= 0:
            parent = rotations[:, joint.parent]
            positions[:, index] = positions[:, joint.parent] + np.einsum("tij,tj->ti", parent, positions[:, index])
            rotations[:, index] = parent @ rotations[:, index]
    return positions, rotations


def write_bvh(trajectory: Trajectory, path: Path) -> None:
    """Centimetres, y up."""
    nodes, lines, columns = build_rig(trajectory), ["HIERARCHY"], []

    def describe(index: int, indent: str) -> None:
        node = nodes[index]
        order, angles = continuous_euler(node.rotations)
        channels = [f"{axis}rotation" for axis in order]
        if node.translations is not None:
            channels = [f"{axis}position" for axis in "XYZ"] + channels
            columns.append(_CENTIMETRES * node.translations)
        columns.append(angles)
        lines.extend([f"{indent}{'JOINT' if index else 'ROOT'} {plain_name(node.name)}", indent + "{"])
        # Readers disagree on whether a root's position is added to its offset, so it has none.
        lines.append(f"{indent}\tOFFSET {_numbers(_CENTIMETRES * node.offset * (index > 0))}")
        lines.append(f"{indent}\tCHANNELS {len(channels)} {' '.join(channels)}")
        children = [child for child, other in enumerate(nodes) if other.parent == index]
        for child in children:
            describe(child, indent + "\t")
        if not children:
            tip = _numbers(_TIP * node.offset / max(float(np.linalg.norm(node.offset)), 1e-9))
            lines.extend(f"{indent}\t{text}" for text in ("End Site", "{", f"\tOFFSET {tip}", "}"))
        lines.append(indent + "}")

    describe(0, "")
    lines += ["MOTION", f"Frames: {len(trajectory.points)}", f"Frame Time: {1 / trajectory.fps:.8f}"]
    np.savetxt(path, np.hstack(columns), "%.4f", header="\n".join(lines), comments="", encoding="utf-8")


def _numbers(values: np.ndarray) -> str:
    return " ".join(f"{value:z.4f}" for value in values)
