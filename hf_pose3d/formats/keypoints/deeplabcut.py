"""DeepLabCut's CSV, for one subject or several."""

import numpy as np

from ..delimited import Table
from .joints import read_joints
from .rows import as_names, from_rows
from .sequence import KeypointSequence

_AXES = ("x", "y", "likelihood")


def read_deeplabcut(name: str, table: Table) -> list[KeypointSequence]:
    headers = {row[0].lower(): row for row in table.above}
    if not {"bodyparts", "coords"} <= set(headers):
        raise ValueError("it starts as DeepLabCut's, but lacks a row that starts with bodyparts or coords")
    if "z" in headers["coords"]:
        raise ValueError("it holds 3D joints, and lifting needs 2D keypoints in the image")
    columns = [column for column, axis in enumerate(headers["coords"]) if axis.lower() in _AXES]
    subjects = [headers["individuals"][column] if "individuals" in headers else "" for column in columns]
    parts = [headers["bodyparts"][column] for column in columns]
    # Landmarks that belong to nobody are filed under "single".
    people = [subject for subject in dict.fromkeys(subjects) if subject != "single"]
    joints = list(dict.fromkeys(part for subject, part in zip(subjects, parts, strict=True) if subject in people))
    if not 0 < len(people) * len(joints) <= len(columns):
        raise ValueError("its individuals do not have an x and a y for the same body parts")

    values = np.full((len(table), len(people), len(joints), 3), np.nan, np.float32)
    for column, subject, part in zip(columns, subjects, parts, strict=True):
        if subject in people:
            axis = _AXES.index(headers["coords"][column].lower())
            values[:, people.index(subject), joints.index(part), axis] = table.numbers([column])[:, 0]
    keypoints, known = read_joints(name, joints, values.reshape(-1, len(joints), 3))

    # Predictions number their frames; the files of labelled images name them, in one column or in three.
    if 0 in table.texts:
        paths = zip(*(as_names(table.column(column)) for column in range(max(columns[0], 1))), strict=True)
        return from_rows(
            name,
            keypoints,
            {"image": np.array(["/".join(path) for path in paths], object).repeat(len(people))},
            **known,
        )
    fields = {
        "frame": table.column(0).repeat(len(people)),
        "track": np.tile(np.arange(len(people), dtype=float), len(table)),
    }
    return from_rows(name, keypoints, fields, is_sequence=True, **known)
