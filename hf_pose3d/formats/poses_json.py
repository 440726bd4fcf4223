"""Results as .json, under the same keys as in .npz."""

from pathlib import Path

import numpy as np
import orjson

from ..core import Poses
from .atomic import atomic_output
from .pose_table import from_arrays, to_arrays


def write_json(poses: Poses, path: Path) -> None:
    content = {
        name: values.tolist() if values.dtype.kind == "U" or not values.ndim else np.ascontiguousarray(values)
        for name, values in to_arrays(poses).items()
    }
    # A file name that is not Unicode has no JSON form.
    content["sources"] = [name.encode(errors="replace").decode() for name in content["sources"]]
    with atomic_output(path) as staged:
        staged.write_bytes(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE))


def read_json(path: Path) -> Poses:
    return from_arrays(orjson.loads(path.read_text(encoding="utf-8-sig")))
