"""A self-contained page for orbiting and scrubbing."""

import base64
import html
import json
from importlib.resources import files
from pathlib import Path

import numpy as np

from ..core import Poses
from ..formats.atomic import atomic_output
from ..motion import to_world
from ..motion.trajectories import frame_rate
from .figures import PALETTE, SEEN

MAX_ROWS = 500_000
_NOTEBOOK_ROWS = 5_000


def viewer_page(poses: Poses) -> str:
    if len(poses) > MAX_ROWS:
        raise ValueError(f"{len(poses):,} poses are too many for a page; the limit is {MAX_ROWS:,}. Select fewer.")
    by_frame, points = poses.frames(), np.zeros(poses.keypoints_3d.shape, "<f4")
    # A clip is one scene; each photo is its own.
    for rows, own in poses.by_source():
        points[rows] = to_world(own)
    data = {
        "points": _packed(points),
        "seen": _packed((poses.keypoint_scores >= SEEN).astype(np.uint8)),
        "ids": poses.track_id.tolist(),
        "frames": [
            {"number": frame, "time": poses.time[rows[0]], "rows": rows.tolist()} for frame, rows in by_frame.items()
        ],
        "sources": [[Path(source.name).name, source.num_frames] for source in poses.sources],
        "fps": frame_rate(poses) if poses.tracks() else 1,
        "joints": poses.skeleton.joint_names,
        "bones": poses.skeleton.bones,
        "palette": PALETTE,
    }
    template = files(__package__).joinpath("viewer.html").read_text(encoding="utf-8")
    return template.replace("{{data}}", json.dumps(data).replace("<", "\\u003c"))


def write_viewer(poses: Poses, path: Path) -> None:
    with atomic_output(path) as staged:
        staged.write_text(viewer_page(poses), encoding="utf-8")


def notebook_view(poses: Poses) -> str:
    note = f"; the first {_NOTEBOOK_ROWS:,} rows are shown" * (len(poses) > _NOTEBOOK_ROWS)
    page = html.escape(viewer_page(poses[:_NOTEBOOK_ROWS]))
    frame = f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="width:100%;height:440px;border:0"></iframe>'
    return f"<p>{html.escape(repr(poses))}{note}</p>{frame}"


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()
