"""Results as .csv: a row per person and frame. The skeleton and cameras are JSON in the last column's first cell."""

import csv
import json
from pathlib import Path

import numpy as np

from ..core import Poses
from ..core.poses import COLUMNS
from .atomic import atomic_output
from .delimited import read_table
from .per_person import plain_name
from .pose_table import from_arrays, to_arrays

_PER_JOINT = {"keypoints_3d": ("x", "y", "z"), "keypoints_2d": ("u", "v"), "keypoint_scores": ("score",)}


def _headers(joint_names: list[str]) -> dict[str, list[str]]:
    per_row = {"frame": ["frame"], "time": ["time"], "track_id": ["track_id"], "scores": ["person_score"]}
    per_row["root"] = [f"position_{axis}" for axis in "xyz"]
    return per_row | {
        column: [f"{plain_name(joint)}_{part}" for joint in joint_names for part in parts]
        for column, parts in _PER_JOINT.items()
    }


def write_csv(poses: Poses, path: Path) -> None:
    headers = _headers(list(poses.skeleton.joint_names))
    metadata = json.dumps({name: values.tolist() for name, values in to_arrays(poses).items() if name not in COLUMNS})
    titles = [title for names in headers.values() for title in names]
    table = np.hstack([getattr(poses, column).reshape(len(poses), len(names)) for column, names in headers.items()])
    # Nine digits give back a float32 exactly.
    line = ",".join(["%d", "%r", "%d", *["%.9g"] * (len(titles) - 3)]) + ","
    with atomic_output(path) as staged, staged.open("w", encoding="utf-8", newline="") as file:
        first_cells = (line % tuple(table[0].tolist())).split(",")[:-1] if len(table) else [""] * len(titles)
        csv.writer(file, lineterminator="\n").writerows([[*titles, "metadata"], [*first_cells, metadata]])
        file.writelines(line % tuple(row.tolist()) + "\n" for row in table[1:])


def read_csv(path: Path) -> Poses:
    table = read_table(path)
    titles = next(([cell.lower() for cell in row] for row in table.above if "metadata" in map(str.lower, row)), None)
    if titles is None:
        raise KeyError("metadata")
    cells = [row[titles.index("metadata")] for row in table.above if len(row) > titles.index("metadata")]
    cells += table.texts.get(titles.index("metadata"), [])
    arrays = json.loads(max(cells, key=len))
    # A result with nobody in it still has a row, to hold the metadata.
    is_person = ~np.isnan(table.numbers([titles.index("frame")])[:, 0])
    for column, names in _headers(arrays["joint_names"]).items():
        shape = [size or len(arrays["joint_names"]) for size in COLUMNS[column][1]]
        values = table.numbers([titles.index(name.lower()) for name in names])
        arrays[column] = values[is_person].reshape(-1, *shape)
    return from_arrays(arrays)
