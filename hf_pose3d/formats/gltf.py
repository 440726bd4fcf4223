"""Animated binary glTF: everyone in one scene, each a skinned stick figure. Metres, y up."""

from pathlib import Path
from typing import Any

import numpy as np
import pygltflib as gl

from ..core import Poses
from ..motion.rig import Node, build_rig
from ..motion.trajectories import Trajectory, trajectories_of
from .atomic import RESULT_MARK, atomic_output

_TYPES = {1: gl.SCALAR, 3: gl.VEC3, 4: gl.VEC4, 16: gl.MAT4}
_COMPONENTS = {"float32": gl.FLOAT, "uint16": gl.UNSIGNED_SHORT}
# A bone is an octahedron: its start, its end, and a square between them.
_FACES = np.array([face for n in range(4) for face in ([0, 2 + (n + 1) % 4, 2 + n], [1, 2 + n, 2 + (n + 1) % 4])])


def write_glb(poses: Poses, path: Path) -> None:
    scene = _Scene()
    for trajectory in trajectories_of(poses):
        scene.add_person(trajectory, poses.time.min(), poses.time.max())
    scene.file.buffers.append(gl.Buffer(byteLength=len(scene.blob)))
    scene.file.set_binary_blob(bytes(scene.blob))
    with atomic_output(path) as staged:
        scene.file.save_binary(staged)


class _Scene:
    def __init__(self) -> None:
        self.blob = bytearray()
        self.file: Any = gl.GLTF2(scene=0, scenes=[gl.Scene()], animations=[gl.Animation(name="motion")])
        self.file.asset.generator = RESULT_MARK

    def add_person(self, trajectory: Trajectory, start: float, end: float) -> None:
        rig, file, first = build_rig(trajectory), self.file, len(self.file.nodes)
        times = self._store(trajectory.times[:, None])
        for index, node in enumerate(rig):
            children = [first + child for child, other in enumerate(rig) if other.parent == index]
            file.nodes.append(gl.Node(name=node.name, translation=node.offset.tolist(), children=children))
            quaternions = node.rotations.as_quat()
            # q and -q are one rotation, but some players go the long way round between them.
            signs = np.cumprod(np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1, 1))
            self._animate(first + index, "rotation", times, quaternions * np.r_[1, signs][:, None])
            if node.translations is not None:
                self._animate(first + index, "translation", times, node.translations)

        # A person who is not there for the whole clip has no size before they come and after they go.
        sizes = {start: 0, trajectory.times[0]: 1} | (
            {trajectory.times[-1] + 1 / trajectory.fps: 0} if trajectory.times[-1] + 1 / trajectory.fps < end else {}
        )
        if len(sizes) > 1:
            self._animate(
                first, "scale", self._store(np.c_[list(sizes)]), np.outer(list(sizes.values()), [1, 1, 1]), "STEP"
            )

        name = f"person_{trajectory.person}"
        file.nodes.append(gl.Node(name=f"{name}_body", mesh=len(file.meshes), skin=len(file.skins)))
        file.nodes.append(gl.Node(name=name, children=[first]))
        file.scenes[0].nodes += [len(file.nodes) - 1, len(file.nodes) - 2]
        self._add_body(rig, first)

    def _add_body(self, rig: list[Node], first: int) -> None:
        rests, corners, owners = np.tile(rig[0].offset, (len(rig), 1)), [], []
        for index, node in enumerate(rig[1:], 1):
            rests[index] = rests[node.parent] + node.offset
            if length := np.linalg.norm(node.offset):
                across = np.linalg.svd(node.offset[None])[2][1]
                spokes = min(0.1 * length, 0.04) * np.array([across, np.cross(node.offset / length, across)])
                waist = rests[node.parent] + 0.2 * node.offset
                corners.append(
                    np.array([rests[node.parent], rests[index], *(waist + spokes), *(waist - spokes)])[_FACES]
                )
                owners.append(np.where(_FACES == 1, index, node.parent))
        joints = np.ravel(owners)
        attributes = gl.Attributes(
            POSITION=self._store(np.reshape(corners, (-1, 3))),
            JOINTS_0=self._store(np.outer(joints, [1, 0, 0, 0]), "uint16"),
            WEIGHTS_0=self._store(np.tile([1, 0, 0, 0], (len(joints), 1))),
        )
        self.file.meshes.append(gl.Mesh(primitives=[gl.Primitive(attributes=attributes)]))
        unbind = np.tile(np.eye(4), (len(rig), 1, 1))
        unbind[:, 3, :3] = -rests  # matrices are stored by column
        nodes = list(range(first, first + len(rig)))
        self.file.skins.append(
            gl.Skin(inverseBindMatrices=self._store(unbind.reshape(-1, 16)), skeleton=first, joints=nodes)
        )

    def _animate(self, node: int, path: str, times: int, values: np.ndarray, interpolation: str = "LINEAR") -> None:
        [animation] = self.file.animations
        target = gl.AnimationChannelTarget(node=node, path=path)
        animation.channels.append(gl.AnimationChannel(sampler=len(animation.samplers), target=target))
        animation.samplers.append(
            gl.AnimationSampler(input=times, output=self._store(values), interpolation=interpolation)
        )

    def _store(self, rows: np.ndarray, dtype: str = "float32") -> int:
        rows = rows.astype(dtype)
        self.file.bufferViews.append(gl.BufferView(buffer=0, byteOffset=len(self.blob), byteLength=rows.nbytes))
        self.blob += rows.tobytes()
        layout = {"componentType": _COMPONENTS[dtype], "count": len(rows), "type": _TYPES[rows.shape[1]]}
        limits = {"min": rows.min(0).tolist(), "max": rows.max(0).tolist()}
        self.file.accessors.append(gl.Accessor(bufferView=len(self.file.bufferViews) - 1, **layout, **limits))
        return len(self.file.accessors) - 1
