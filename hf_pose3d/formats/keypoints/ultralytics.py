"""Ultralytics' label files: a line per person, in fractions of an image whose size is not given."""

import numpy as np

from ...core import get_skeleton
from ..delimited import Table
from .joints import with_confidences
from .rows import from_rows
from .sequence import KeypointSequence

# A class and a box, 17 joints of 2 or 3 values, then the box's confidence, a track id, or both.
_VALUES_PER_JOINT = {39: 2, 40: 2, 41: 2, 56: 3, 57: 3, 58: 3}


def label_values(table: Table) -> np.ndarray | None:
    """The numbers of a label file, or None if the table is not one."""
    values = table.values[table.lengths > 0]
    values = values[:, : np.flatnonzero(np.isfinite(values).any(0)).max(initial=-1) + 1]
    if values.shape[1] not in _VALUES_PER_JOINT or any(len(row) > 20 for row in table.above if all(row)):
        return None
    is_label = (values[:, 0] % 1 == 0) & ((values[:, 1:5] >= 0) & (values[:, 1:5] <= 1.5)).all(1)
    return table.numbers(range(values.shape[1]))[table.lengths > 0] if is_label.all() else None


def read_ultralytics(name: str, values: np.ndarray) -> list[KeypointSequence]:
    end = 5 + 17 * _VALUES_PER_JOINT[values.shape[1]]
    keypoints = with_confidences(values[:, 5:end].reshape(len(values), 17, (end - 5) // 17))
    extras = list(values[:, end:].T)
    fields = {"frame": np.zeros(len(values))}
    # A confidence is written with six digits and is under 1, whereas ids count from 1.
    if len(extras) == 2 or (extras and (extras[0] % 1 == 0).all()):
        fields["track"] = extras.pop()
    if extras:
        fields["score"] = extras[0]
    usual = get_skeleton("coco17")
    return from_rows(name, keypoints, fields, is_sequence=False, is_normalised=True, usual_skeleton=usual)
