"""The two dataset schemas, stored as folders of parquet files that `datasets.load_dataset` opens."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, Features, Image, List, Value, load_dataset

from ..core import Skeleton, get_skeleton, skeleton_to_config
from ..formats.atomic import atomic_output, require_new_folder

FORMAT_VERSION = 1
_ROWS_PER_GROUP = 100
_FLOATS = List(Value("float32"))  # flat lists read some twenty times faster than Array2D
_SHARED = {
    "format_version": Value("int32"),
    "skeleton": Value("string"),
    "name": Value("string"),
    "group": Value("string"),
    "protocol": Value("string"),
    "image_size": List(Value("int32")),
    "intrinsics": _FLOATS,
}

SEQUENCES = Features(
    _SHARED
    | {
        "fps": Value("float32"),
        "keypoints_3d": _FLOATS,
        "keypoints_3d_universal": _FLOATS,
        "keypoints_2d": _FLOATS,
        "valid": List(Value("bool")),
    }
)
IMAGES = Features(
    _SHARED
    | {
        "image": Image(),
        "annotations": List(
            {
                "keypoints": _FLOATS,
                "keypoints_3d": _FLOATS,
                "keypoints_3d_universal": _FLOATS,
                "bbox": _FLOATS,
                "area": Value("float32"),
                "iscrowd": Value("int8"),
            }
        ),
    }
)


def _to_table(rows: Iterable[dict[str, Any]], schema: Features, skeleton: Skeleton) -> pa.Table:
    shared = {"format_version": FORMAT_VERSION, "skeleton": json.dumps(skeleton_to_config(skeleton))}
    return pa.Table.from_pylist([shared | row for row in rows], schema.arrow_schema)


def rows_to_dataset(rows: Iterable[dict[str, Any]], schema: Features, skeleton: Skeleton) -> Dataset:
    return Dataset(_to_table(rows, schema, skeleton))


def write_dataset(
    folder: str | PathLike[str], schema: Features, skeleton: Skeleton, splits: Mapping[str, Iterable[dict[str, Any]]]
) -> None:
    """Stream each split's rows into a new folder."""
    require_new_folder(folder)
    with atomic_output(folder) as staged:
        staged.mkdir()
        for split, rows in splits.items():
            remaining = iter(rows)
            with pq.ParquetWriter(staged / f"{split}.parquet", schema.arrow_schema) as writer:
                while group := list(islice(remaining, _ROWS_PER_GROUP)):
                    writer.write_table(_to_table(group, schema, skeleton))


def read_dataset(path: str | PathLike[str], schema: Features) -> dict[str, Dataset]:
    """The splits of a prepared folder or Hub dataset."""
    is_folder = Path(path).is_dir()
    if is_folder and not any(Path(path).rglob("*.parquet")):
        raise FileNotFoundError(f"{path} holds no parquet files and no annotations. See docs/datasets.md.")
    try:
        splits = dict(load_dataset(str(Path(path).resolve()) if is_folder else str(path)))
    except (OSError, ValueError) as error:
        raise OSError(f"{path} is not a folder or a Hub dataset that can be read: {error}") from error
    for split in splits.values():
        if missing := set(schema) - set(split.column_names):
            raise ValueError(f"{path} is not a dataset for this model: it lacks the columns {sorted(missing)}.")
        if max(split.unique("format_version")) > FORMAT_VERSION:
            raise ValueError(f"{path} was prepared by a newer hf_pose3d. Upgrade the package.")
    return splits


def scored_frames(row: Mapping[str, Any], count: int) -> np.ndarray:
    """Which of a clip's frames have 3D that can be trusted. The others still serve as 2D context."""
    return np.ones(count, bool) if row.get("valid") is None else np.asarray(row["valid"], bool)


def skeleton_of(row: Mapping[str, Any]) -> Skeleton:
    return _parse_skeleton(str(row["skeleton"]))


@cache
def _parse_skeleton(text: str) -> Skeleton:
    return get_skeleton(json.loads(text))
