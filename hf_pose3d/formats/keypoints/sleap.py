"""SLEAP's analysis HDF5. Its analysis CSV is a plain table."""

from pathlib import Path

import numpy as np

from ...core.errors import import_extra
from .joints import read_joints
from .rows import as_column, from_rows
from .sequence import KeypointSequence


def read_sleap(path: Path, max_bytes: int) -> list[KeypointSequence]:
    with import_extra("h5py", "h5").File(path, "r") as file:
        if not {"tracks", "node_names"} <= set(file) or file["tracks"].shape[1:3] != (2, len(file["node_names"])):
            raise ValueError("it is HDF5, but not SLEAP's analysis file; from SLEAP or DeepLabCut, export CSV")
        keys = [
            key for key in ("tracks", "node_names", "track_names", "point_scores", "instance_scores") if key in file
        ]
        if sum(file[key].nbytes for key in keys) > max_bytes:
            raise ValueError(f"it unpacks to more than {max_bytes // 10**9} GB; export CSV")
        arrays = {key: file[key][()] for key in keys}

    # The axes are (tracks, x and y, joints, frames), with NaN where a track is absent.
    frames, tracks = np.nonzero(np.isfinite(arrays["tracks"]).any((1, 2)).T)
    places = arrays["tracks"][tracks, :, :, frames].swapaxes(1, 2)
    scores = arrays["point_scores"][tracks, :, frames] if "point_scores" in arrays else np.ones(places.shape[:2])
    labels = [label.decode() for label in arrays["node_names"]]
    keypoints, known = read_joints(path.name, labels, np.dstack([places, scores]).astype(np.float32))
    names = [label.decode() for label in arrays.get("track_names", [])]
    fields = {"frame": frames.astype(float), "track": as_column(names)[tracks] if names else tracks.astype(float)}
    if "instance_scores" in arrays:
        fields["score"] = arrays["instance_scores"][tracks, frames].astype(float)
    return from_rows(path.name, keypoints, fields, is_sequence=True, **known)
