"""Ultralytics' label files: a line per person, in fractions of an image whose size is not given."""

import numpy as np

from ...core import get_skeleton
from .sequence import KeypointSequence, with_confidences

# A class and a box, 17 joints of 2 or 3 values, then the box's confidence, a track id, or both.
_VALUES_PER_JOINT = {39: 2, 40: 2, 41: 2, 56: 3, 57: 3, 58: 3}


def is_ultralytics(table: np.ndarray) -> bool:
    boxes = table[:, 1:5]
    return table.shape[1] in _VALUES_PER_JOINT and bool(
        (table[:, 0] % 1 == 0).all() and ((boxes >= 0) & (boxes <= 1.5)).all()
    )


def read_ultralytics(name: str, table: np.ndarray) -> list[KeypointSequence]:
    width = _VALUES_PER_JOINT[table.shape[1]]
    keypoints = with_confidences(table[:, 5 : 5 + 17 * width].reshape(-1, 17, width))
    # One extra column may be a confidence or an id, so only the second of two is trusted.
    track_ids = table[:, -1].astype(int) if table.shape[1] == 7 + 17 * width else None
    frames = np.zeros(len(table), int)
    return [
        KeypointSequence(
            name, keypoints, frames, get_skeleton("coco17"), is_sequence=False, track_ids=track_ids, is_normalised=True
        )
    ]
