"""Sports2D's TRC of pixels. Its header says metres, but X and Y are pixels and every Z is 0."""

import re

import numpy as np

from ...core.keypoints import seen_pixels
from ..delimited import Table
from .joints import read_joints
from .rows import from_rows
from .sequence import KeypointSequence

_MIN_PIXELS = 20  # a person spans more pixels than this, and fewer metres


def read_sports2d(name: str, table: Table) -> list[KeypointSequence]:
    header = next((row for row in table.above if row[0].lower() == "frame#"), None)
    if header is None:
        raise ValueError("it starts as a TRC, but lacks the row that starts with Frame#")
    markers = [marker for marker in header[2:] if marker]
    points = table.numbers(range(2, 2 + 3 * len(markers)), np.float32).reshape(len(table), len(markers), 3)
    places = seen_pixels(points[..., :2])
    spans = np.fmax.reduce(places, 1) - np.fmin.reduce(places, 1)
    if np.nan_to_num(points[..., 2]).any() or np.fmax.reduce(spans, None, initial=0) < _MIN_PIXELS:
        raise ValueError(
            "it is a TRC of 3D markers or of metres; of Sports2D's files, lift the one with _px_ in its name"
        )
    points[..., 2] = 1
    keypoints, known = read_joints(name, markers, points)
    person = re.search(r"person(\d{1,9})", name)
    fields = {
        "frame": table.column(0),
        "time": table.column(1),
        "track": np.full(len(table), float(person[1] if person else 0)),
    }
    return from_rows(name, keypoints, fields, "seconds", is_sequence=True, **known)
