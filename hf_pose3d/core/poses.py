"""The result of every model: a flat table of people in frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, cast

import numpy as np

from .camera import Camera
from .named_skeletons import SkeletonLike, get_skeleton
from .skeleton import Skeleton

# Each column's dtype and the shape of one row, with None for the number of joints.
COLUMNS: dict[str, tuple[type, tuple[int | None, ...]]] = {
    "keypoints_2d": (np.float32, (None, 2)),
    "keypoints_3d": (np.float32, (None, 3)),
    "root": (np.float32, (3,)),
    "keypoint_scores": (np.float32, (None,)),
    "scores": (np.float32, ()),
    "frame": (np.int64, ()),
    "time": (np.float64, ()),
    "track_id": (np.int64, ()),
}


@dataclass(frozen=True)
class Source:
    """A run of consecutive frames from one camera: a photo, a clip, an array. Frames with nobody in them count."""

    name: str
    camera: Camera
    num_frames: int = 1
    is_complete: bool = True  # false if damage or an interruption cut the work short
    continues: bool = False  # a live frame, which `Poses.concatenate` adds to the source before it


class _Sources(tuple[Source, ...]):
    """Remembers where each source ends. Selections of rows share it, so they need not count the frames again."""

    @cached_property
    def ends(self) -> np.ndarray:
        return np.cumsum([0, *(source.num_frames for source in self)])[1:]


@dataclass(frozen=True, eq=False, repr=False)
class Poses:
    """N person-frames.

    Attributes:
        keypoints_2d: (N, J, 2) pixels.
        keypoints_3d: (N, J, 3) metres from the pelvis, along the camera's axes.
        root: (N, 3) the pelvis, in metres from the camera.
        keypoint_scores: (N, J) from 0 (inferred) to 1 (seen).
        scores: (N,) confidence in the person.
        frame: (N,) counted from 0 through all `sources`.
        time: (N,) seconds; 0 where frames are unrelated.
        track_id: (N,) the same for one person across frames; -1 where people are not tracked.
    """

    keypoints_2d: np.ndarray
    keypoints_3d: np.ndarray
    root: np.ndarray
    keypoint_scores: np.ndarray
    scores: np.ndarray
    frame: np.ndarray
    time: np.ndarray
    track_id: np.ndarray
    skeleton: Skeleton
    sources: tuple[Source, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.sources, _Sources):
            object.__setattr__(self, "sources", _Sources(self.sources))
        rows = np.size(self.scores)
        for name, (dtype, row_shape) in COLUMNS.items():
            shape = (rows, *(size or len(self.skeleton) for size in row_shape))
            column: np.ndarray = np.asarray(getattr(self, name), dtype)
            if column.shape != shape and (rows or column.size):
                raise ValueError(f"Poses.{name} must have shape {shape}, got {column.shape}.")
            object.__setattr__(self, name, column.reshape(shape))
        if rows and not 0 <= self.frame.min() <= self.frame.max() < self.num_frames:
            raise ValueError(f"Poses.frame must count from 0 through the sources' {self.num_frames} frames.")

    @classmethod
    def concatenate(cls, parts: Sequence[Poses]) -> Poses:
        """Join results, numbering frames on, and giving each source's tracks ids of their own."""
        if len({part.skeleton for part in parts}) != 1:
            raise ValueError("Joining poses needs at least one part, and the same skeleton in all.")
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS}
        first_frames = np.cumsum([0, *(part.num_frames for part in parts[:-1])])
        columns["frame"] += np.repeat(first_frames, [len(part) for part in parts])
        sources: list[Source] = []
        first_ids, next_id = [0], 0
        for part in parts:
            if sources and part.sources[0].continues:
                first_ids.append(first_ids[-1])
                sources[-1] = replace(sources[-1], num_frames=sources[-1].num_frames + part.sources[0].num_frames)
                sources += part.sources[1:]
            else:
                first_ids.append(next_id)
                sources += part.sources
            next_id = max(next_id, first_ids[-1] + part.track_id.max(initial=-1) + 1)
        columns["track_id"] += (columns["track_id"] >= 0) * np.repeat(first_ids[1:], [len(part) for part in parts])
        return cls(**columns, skeleton=parts[0].skeleton, sources=tuple(sources))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> Poses:
        """Select rows by index, slice or mask, as in `poses[poses.scores > 0.5]`."""
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        return replace(self, **{name: getattr(self, name)[rows] for name in COLUMNS})

    def __repr__(self) -> str:
        return f"Poses(rows={len(self)}, frames={self.num_frames}, skeleton={self.skeleton.name!r})"

    @property
    def joint_names(self) -> np.ndarray:
        return np.array(self.skeleton.joint_names)

    @property
    def num_frames(self) -> int:
        return int(self._source_ends[-1]) if self.sources else 0

    @property
    def camera(self) -> Camera:
        cameras = {source.camera for source in self.sources}
        if len(cameras) != 1:
            raise ValueError("These poses come from several cameras: use poses.source_of(frame).camera.")
        return cameras.pop()

    def source_of(self, frame: int) -> Source:
        return self.sources[int(self._source_indices(frame))]

    def frames(self) -> dict[int, np.ndarray]:
        """The rows of each frame that has any, in order."""
        return _group(self.frame, np.arange(len(self)))

    def tracks(self) -> dict[int, np.ndarray]:
        """The rows of each track, in order of time."""
        rows = np.lexsort((self.time, self.frame))
        return _group(self.track_id, rows[self.track_id[rows] >= 0])

    def by_source(self) -> Iterator[tuple[np.ndarray, Poses]]:
        """Each source's rows, and those as a result of their own."""
        groups, first_frame = _group(self._source_indices(self.frame), np.arange(len(self))), 0
        for index, source in enumerate(self.sources):
            rows = groups.get(index, np.empty(0, int))
            columns = {name: getattr(self, name)[rows] for name in COLUMNS} | {"frame": self.frame[rows] - first_frame}
            yield rows, Poses(**columns, skeleton=self.skeleton, sources=(source,))
            first_frame += source.num_frames

    @property
    def _source_ends(self) -> np.ndarray:
        return cast(_Sources, self.sources).ends

    def _source_indices(self, frames: Any) -> np.ndarray:
        return np.searchsorted(self._source_ends, frames, side="right")

    def to_skeleton(self, skeleton: SkeletonLike) -> Poses:
        """The same people with other joints. Trunk and head joints estimated from their neighbours score 0."""
        target = get_skeleton(skeleton)
        self.skeleton.require_joints_for(target)
        return replace(
            self,
            keypoints_2d=self.skeleton.convert(self.keypoints_2d, target, derive=True),
            keypoints_3d=self.skeleton.convert(self.keypoints_3d, target, derive=True),
            keypoint_scores=np.nan_to_num(self.skeleton.convert(self.keypoint_scores[..., None], target)[..., 0]),
            skeleton=target,
        )

    def joint_angles(self) -> dict[str, np.ndarray]:
        """(N,) degrees by name, such as `left_knee_flexion`. Every angle is 0 for someone who stands straight."""
        from ..motion.angles import joint_angles

        return joint_angles(self)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write to `path`; its suffix picks the format. Only an earlier result is replaced, unless `overwrite`."""
        from ..saving import save_poses

        save_poses(self, path, overwrite)

    @staticmethod
    def load(path: str | PathLike[str]) -> Poses:
        from ..saving import load_poses

        return load_poses(path)

    def _repr_html_(self) -> str:
        from ..visualization.viewer import notebook_view

        return notebook_view(self)


def _group(keys: np.ndarray, rows: np.ndarray) -> dict[int, np.ndarray]:
    rows = rows[np.argsort(keys[rows], kind="stable")]
    names, starts = np.unique(keys[rows], return_index=True)
    return dict(zip(names.tolist(), np.split(rows, starts)[1:], strict=True))
