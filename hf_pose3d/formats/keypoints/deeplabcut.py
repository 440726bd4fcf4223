"""DeepLabCut's CSV, for one subject or several."""

import numpy as np

from ...core.foreign_skeletons import skeleton_from_names
from ..delimited import to_numbers
from .sequence import KeypointSequence


def read_deeplabcut(name: str, headers: dict[str, list[str]], rows: list[list[str]]) -> list[KeypointSequence]:
    """`headers` maps each header row's first cell to the whole row."""
    columns = [
        column for column, coordinate in enumerate(headers["coords"]) if coordinate.lower() in ("x", "y", "likelihood")
    ]
    subjects = [headers["individuals"][column] if "individuals" in headers else "" for column in columns]
    parts = [headers["bodyparts"][column] for column in columns]
    # Landmarks that belong to nobody are filed under "single".
    people = [subject for subject in dict.fromkeys(subjects) if subject != "single"]
    joints = list(dict.fromkeys(part for subject, part in zip(subjects, parts, strict=True) if subject in people))

    keypoints = np.tile(np.array([np.nan, np.nan, 1], np.float32), (len(rows), len(people), len(joints), 1))
    for column, subject, part, values in zip(columns, subjects, parts, to_numbers(rows, columns).T, strict=True):
        if subject in people:
            axis = ("x", "y", "likelihood").index(headers["coords"][column].lower())
            keypoints[:, people.index(subject), joints.index(part), axis] = values

    # Predictions number their frames; the files of labelled images name them.
    is_video = all(row[0].isdigit() for row in rows)
    frames = np.array([row[0] for row in rows], int) if is_video else np.arange(len(rows))
    track_ids = np.tile(np.arange(len(people)), len(rows))
    flat = keypoints.reshape(-1, len(joints), 3)
    return [
        KeypointSequence(name, flat, frames.repeat(len(people)), skeleton_from_names(joints), None, is_video, track_ids)
    ]
