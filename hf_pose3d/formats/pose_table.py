"""`Poses` as named arrays: the content of both our .npz and our .json files."""

import os
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from ..core import Camera, Poses, Source, get_skeleton
from ..core.poses import COLUMNS

FORMAT_VERSION = 1
_PER_SOURCE = ("sources", "source_frames", "source_complete")


def to_arrays(poses: Poses) -> dict[str, np.ndarray]:
    cameras = [source.camera for source in poses.sources]
    return {
        "format_version": np.array(FORMAT_VERSION),
        "joint_names": poses.joint_names,
        "joint_parents": np.array(poses.skeleton.parents),
        "mirror_pairs": np.array(poses.skeleton.mirror_pairs, int).reshape(-1, 2),
        "sources": np.array(_stored_names(poses), str),
        "source_frames": np.array([source.num_frames for source in poses.sources], int),
        "source_complete": np.array([source.is_complete for source in poses.sources], bool),
        "image_size": np.array([camera.image_size for camera in cameras], int).reshape(-1, 2),
        "intrinsics": np.array([camera.intrinsics for camera in cameras]).reshape(-1, 4),
        "intrinsics_assumed": np.array([camera.assumed for camera in cameras], bool),
        "intrinsics_from_exif": np.array([camera.from_exif for camera in cameras], bool),
        "distortion": np.array([(*camera.distortion, *[0.0] * 8)[:8] for camera in cameras]).reshape(-1, 8),
        "fisheye": np.array([camera.fisheye for camera in cameras], bool),
        **{name: getattr(poses, name) for name in COLUMNS},
    }


def _stored_names(poses: Poses) -> list[str]:
    """Results get shared, so they keep only the folders that tell their sources apart, and no URL's query."""
    paths = [urlsplit(source.name).path if "://" in source.name else source.name for source in poses.sources]
    parts = [Path(os.path.abspath(path)).parts if path else ("",) for path in paths]
    levels = zip(*(own[:-1] for own in parts if len(own) > 1), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return ["/".join(own[shared:]) for own in parts]


def from_arrays(arrays: Mapping[str, Any]) -> Poses:
    if arrays["format_version"] > FORMAT_VERSION:
        raise ValueError("it was written by a newer hf_pose3d, so upgrade the package")
    names, frames, complete = (np.asarray(arrays[name]).tolist() for name in _PER_SOURCE)
    sources = tuple(Source(*row) for row in zip(names, _cameras(arrays), frames, complete, strict=True))
    tree = {"joint_names": "joint_names", "parents": "joint_parents", "mirror_pairs": "mirror_pairs"}
    skeleton = get_skeleton({field: np.asarray(arrays[name]).tolist() for field, name in tree.items()})
    return Poses(**{name: arrays[name] for name in COLUMNS}, skeleton=skeleton, sources=sources)


def _cameras(arrays: Mapping[str, Any]) -> list[Camera]:
    columns = [np.asarray(arrays[name]).tolist() for name in ("intrinsics", "image_size", "intrinsics_assumed")]
    if "distortion" in arrays:  # the first release stored none of these
        columns += [np.asarray(arrays[name]).tolist() for name in ("intrinsics_from_exif", "distortion", "fisheye")]
    rows = zip(*columns, strict=True)
    return [Camera(fx, fy, cx, cy, width, height, *rest) for (fx, fy, cx, cy), (width, height), *rest in rows]
