"""What the dataset scripts share: every row is checked, and nothing is left behind unless all of them pass."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Features
from tqdm import tqdm

from ..core import Skeleton
from .checks import check_clip, check_image
from .schemas import IMAGES, write_dataset


def prepare_dataset(
    folder: Path, schema: Features, skeleton: Skeleton, splits: Mapping[str, Iterable[dict[str, Any]]]
) -> None:
    """Write the splits with a progress bar, and print a summary. Images given by path are copied in."""
    unit, summary = "image" if schema is IMAGES else "clip", []

    def checked(split: str, rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        count, poses, errors = 0, 0, []
        for row in tqdm(rows, desc=split, unit=unit, disable=None):
            own_poses, own_errors = (check_image if schema is IMAGES else check_clip)(row, skeleton)
            count, poses = count + 1, poses + own_poses
            errors.append(own_errors)
            if schema is IMAGES:
                path = Path(row["image"]["path"])
                row = row | {"image": {"bytes": path.read_bytes(), "path": path.name}}
            yield row
        if not poses:
            raise ValueError(f"The {split} split has no labelled pose.")
        pixels = np.concatenate(errors)
        fit = f"; 3D projects onto 2D with a median error of {np.median(pixels):.1f} px" if len(pixels) else ""
        summary.append(f"{split}: {count:,} {unit}s, {poses:,} poses{fit}")

    write_dataset(folder, schema, skeleton, {split: checked(split, rows) for split, rows in splits.items()})
    print(f"Wrote {skeleton.name} joints to {folder}", *summary, sep="\n")


@contextmanager
def expecting_layout(path: str | PathLike[str], layout: str) -> Iterator[None]:
    """Report a file that is not laid out as its reader expects, in place of the error that this causes."""
    if not Path(path).exists():
        raise FileNotFoundError(f"{path} is missing; it should be {layout}.")
    try:
        yield
    except Exception as error:  # scipy and h5py have error types of their own
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} cannot be read as {layout}: {reason}") from error
