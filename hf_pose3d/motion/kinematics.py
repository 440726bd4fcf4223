"""An articulated human body: from its parameters to its joints, with their derivatives.

A frame's parameters are the pelvis's position, each segment's rotation vector in its parent's frame, and the logarithm
of a factor on each bone's length. Knees and elbows have one component, so they are hinges.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from .segments import SIDES, Joints, in_frame, mid_arm_frame, segment_frames


class _Range(NamedTuple):
    """Degrees about one axis, on the left side."""

    low: float
    high: float
    usual: float
    spread: float


class _Segment(NamedTuple):
    parent: str
    pivot: str
    joints: tuple[str, ...]
    ranges: dict[int, _Range]  # by axis: left, up, forward


_FREE = _Range(-np.inf, np.inf, 0, np.inf)
_FACE = ("head_top", "nose", "left_eye", "right_eye", "left_ear", "right_ear")
_TRUNK = {
    "pelvis": _Segment("", "pelvis", ("spine", "left_hip", "right_hip"), dict.fromkeys(range(3), _FREE)),
    "chest": _Segment(
        "pelvis", "spine", ("neck",), {0: _Range(-45, 75, 0, 40), 1: _Range(-60, 60, 0, 25), 2: _Range(-45, 45, 0, 30)}
    ),
    "head": _Segment(
        "chest", "neck", _FACE, {0: _Range(-70, 80, 10, 60), 1: _Range(-90, 90, 0, 60), 2: _Range(-55, 55, 0, 50)}
    ),
}
_LIMBS = {
    "collar": _Segment("chest", "neck", ("shoulder",), {1: _Range(-35, 35, 0, 12), 2: _Range(-25, 50, 0, 20)}),
    "upper_arm": _Segment("collar", "shoulder", ("elbow",), {0: _FREE, 1: _Range(-130, 130, 0, 80), 2: _FREE}),
    "forearm": _Segment("upper_arm", "elbow", ("wrist",), {0: _Range(-160, 0, -30, 200)}),
    "thigh": _Segment(
        "pelvis",
        "hip",
        ("knee",),
        {0: _Range(-160, 60, 0, 200), 1: _Range(-50, 70, 5, 25), 2: _Range(-45, 110, 0, 200)},
    ),
    "shin": _Segment("thigh", "knee", ("ankle",), {0: _Range(0, 165, 5, 100)}),
    "foot": _Segment(
        "shin",
        "ankle",
        ("big_toe", "heel"),
        {0: _Range(-45, 70, 0, 60), 1: _Range(-35, 35, 0, 15), 2: _Range(-30, 30, 0, 10)},
    ),
}
# The direction, on the left, of the bone that ends at each joint. Other joints sit where the track shows them.
_DIRECTIONS = {"hip": (1, 0, 0)} | dict.fromkeys(("spine", "neck", "head_top"), (0, 1, 0))
_DIRECTIONS |= dict.fromkeys(("elbow", "wrist", "knee", "ankle"), (0, -1, 0))
_FITTED_BONES = ("hip", "spine", "neck", "shoulder", "elbow", "wrist", "knee", "ankle")


class Body:
    """The body that is nearest to one track's joints.

    Attributes:
        names: Its joints, in the order of the points.
        start: (T, P) parameters that come near the track.
        angles, lengths: Slices of the parameters. The position is the first three.
        low, high, usual, spread: Radians, for each of the angles.
    """

    def __init__(self, joints: Joints) -> None:
        self.names, frames = list(joints), segment_frames(joints)
        self.segments = _segments_with(self.names)
        for side in SIDES:
            frames[f"{side}_collar"] = frames["chest"]
        self.offsets = _offsets(joints, frames, self.segments)
        # Rotations are counted from these, so that none comes near a full turn.
        self.bases = {f"{side}_upper_arm": mid_arm_frame(sign) for side, sign in SIDES.items()}
        self.first_pelvis = frames["pelvis"]

        ranges = [own for segment in self.segments.values() for own in segment.ranges.values()]
        self.low, self.high, self.usual, self.spread = np.radians(ranges).T
        self.angles = slice(3, 3 + len(ranges))
        self.lengths = slice(self.angles.stop, self.angles.stop + len(_FITTED_BONES))
        self.start = np.zeros((len(self.first_pelvis), self.lengths.stop))
        self.start[:, :3] = joints["pelvis"]
        self.start[:, self.angles] = self._angles_of(frames).clip(self.low, self.high)

        # Whether each joint lies at or beyond each other.
        self.beyond = np.eye(len(self.names), dtype=bool)
        for segment in self.segments.values():
            for joint in segment.joints:
                self.beyond[self.names.index(joint)] |= self.beyond[self.names.index(segment.pivot)]
        moved = [self.beyond[:, self._indices(own.joints)].any(1) for own in self.segments.values()]
        counts = [len(segment.ranges) for segment in self.segments.values()]
        self.is_turned = np.repeat(np.transpose(moved), counts, axis=1)
        self.pivots = np.repeat(self._indices([segment.pivot for segment in self.segments.values()]), counts)
        self.bone_kinds = np.array([[_part(name) == bone for bone in _FITTED_BONES] for name in self.names], float)

    def points(self, parameters: np.ndarray) -> np.ndarray:
        """(T, J, 3) for the whole track."""
        return self._pose(parameters, slice(None))[0]

    def linearise(self, parameters: np.ndarray, rows: slice, with_lengths: bool) -> tuple[np.ndarray, np.ndarray]:
        """The (T, J, 3) points of these rows of the track, and their (T, J, 3, P) derivatives."""
        points, bones, axes = self._pose(parameters, rows)
        about_pivots = np.cross(points[:, self.pivots], axes).swapaxes(1, 2)
        about_origin = _cross_matrices(-points).reshape(len(points), -1, 3) @ axes.swapaxes(1, 2)
        derivatives = np.empty((*points.shape, (self.lengths if with_lengths else self.angles).stop))
        derivatives[..., :3] = np.eye(3)
        turning = about_origin.reshape(*points.shape, -1) + about_pivots[:, None]
        derivatives[..., self.angles] = turning * self.is_turned[:, None]
        if with_lengths:
            is_stretched = self.beyond[..., None] * self.bone_kinds
            derivatives[..., self.lengths] = np.einsum("jbk,tbx->tjxk", is_stretched, bones, optimize=True)
        return points, derivatives

    def _pose(self, parameters: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points, the bones that end at them, and the axis about which each angle turns."""
        is_free = np.array([[axis in segment.ranges for axis in range(3)] for segment in self.segments.values()])
        vectors = np.zeros((len(parameters), *is_free.shape))
        vectors[:, is_free] = parameters[:, self.angles]
        turns, rates = _exponentials(vectors)

        frames, bones = {"": self.first_pelvis[rows]}, np.zeros((len(parameters), len(self.names), 3))
        for index, (name, segment) in enumerate(self.segments.items()):
            base = frames[segment.parent] @ self.bases[name] if name in self.bases else frames[segment.parent]
            frames[name], rates[:, index] = base @ turns[:, index], base @ rates[:, index]
            carried = self._indices(segment.joints)
            bones[:, carried] = self.offsets[carried] @ frames[name].swapaxes(1, 2)
        bones *= np.exp(parameters[:, self.lengths] @ self.bone_kinds.T)[..., None]
        return parameters[:, None, :3] + self.beyond.astype(float) @ bones, bones, rates.swapaxes(2, 3)[:, is_free]

    def _angles_of(self, frames: dict[str, np.ndarray]) -> np.ndarray:
        columns = []
        for name, segment in self.segments.items():
            base = frames[segment.parent or name] @ self.bases.get(name, np.eye(3))
            vectors = Rotation.from_matrix(base.swapaxes(1, 2) @ frames[name], assume_valid=True).as_rotvec()
            columns.append(vectors[:, list(segment.ranges)])
        return np.hstack(columns)

    def _indices(self, joints: list[str] | tuple[str, ...]) -> list[int]:
        return [self.names.index(joint) for joint in joints]


def _part(joint: str) -> str:
    return joint.removeprefix("left_").removeprefix("right_")


def _segments_with(names: list[str]) -> dict[str, _Segment]:
    """The segments of both sides that carry any of these joints, parents first."""
    segments = dict(_TRUNK)
    for side, sign in SIDES.items():
        for name, (parent, pivot, joints, ranges) in _LIMBS.items():
            mirrored = {
                axis: _Range(-own.high, -own.low, -own.usual, own.spread) for axis, own in ranges.items() if axis
            }
            segments[f"{side}_{name}"] = _Segment(
                parent if parent in _TRUNK else f"{side}_{parent}",
                pivot if pivot in names else f"{side}_{pivot}",
                tuple(f"{side}_{joint}" for joint in joints),
                ranges if sign > 0 else ranges | mirrored,
            )
    carried = {name: tuple(joint for joint in own.joints if joint in names) for name, own in segments.items()}
    return {name: segments[name]._replace(joints=joints) for name, joints in carried.items() if joints}


def _offsets(joints: Joints, frames: dict[str, np.ndarray], segments: dict[str, _Segment]) -> np.ndarray:
    """(J, 3) each joint's usual place in its segment, the same on both sides."""
    samples: dict[str, list[np.ndarray]] = {"pelvis": [np.zeros((1, 3))]}
    mirrors = {joint: (SIDES.get(joint.split("_")[0], 0), 1, 1) for joint in joints}
    for name, segment in segments.items():
        for joint in segment.joints:
            local = in_frame(frames[name], joints[joint] - joints[segment.pivot]) * mirrors[joint]
            samples.setdefault(_part(joint), []).append(local)
    offsets = {}
    for part, own in samples.items():
        local = np.concatenate(own)
        direction = np.array(_DIRECTIONS.get(part, np.median(local, axis=0)))
        offsets[part] = direction * np.median(np.linalg.norm(local, axis=1)) / max(np.linalg.norm(direction), 1e-9)
    return np.array([offsets[_part(joint)] * mirrors[joint] for joint in joints])


def _cross_matrices(vectors: np.ndarray) -> np.ndarray:
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., [2, 0, 1], [1, 2, 0]] = vectors
    matrices[..., [1, 2, 0], [2, 0, 1]] = -vectors
    return matrices


def _exponentials(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices of rotation vectors, and those that take a change in a vector to an angular velocity."""
    angles = np.maximum(np.linalg.norm(vectors, axis=-1), 1e-4)[..., None, None]
    cross = _cross_matrices(vectors)
    square, sine, versine = cross @ cross, np.sin(angles) / angles, (1 - np.cos(angles)) / angles**2
    return np.eye(3) + sine * cross + versine * square, np.eye(3) + versine * cross + (1 - sine) / angles**2 * square
