"""A self-contained page for orbiting and scrubbing."""

import base64
import html
import json
from importlib.resources import files
from pathlib import Path

import numpy as np

from ..core import Poses
from ..formats.atomic import atomic_output
from ..motion.angles import angles_of
from ..motion.segments import is_human
from ..motion.trajectories import LONGEST_BRIDGE, frame_rate
from ..motion.world import scenes_to_world
from .figures import PALETTE, SEEN

MAX_ROWS = 500_000
_NOTEBOOK_ROWS = 5_000


def viewer_page(poses: Poses) -> str:
    if len(poses) > MAX_ROWS:
        raise ValueError(f"{len(poses):,} poses are too many for a page; the limit is {MAX_ROWS:,}. Select fewer.")
    by_frame, points, tracks = poses.frames(), scenes_to_world(poses), poses.tracks()
    has_curves = len(tracks) < len(poses) and bool(tracks) and is_human(poses.skeleton)
    angles = angles_of(points, poses.skeleton) if has_curves else {}
    data = {
        "points": _packed(points.astype("<f4")),
        "angles": {name: _packed(values.astype("<f4")) for name, values in angles.items()},
        "measured": _packed((poses.scores > 0).astype(np.uint8)),
        "bridge": LONGEST_BRIDGE,
        "seen": _packed((poses.keypoint_scores >= SEEN).astype(np.uint8)),
        "ids": poses.track_id.tolist(),
        "frames": [
            {"number": frame, "time": poses.time[rows[0]], "rows": rows.tolist()} for frame, rows in by_frame.items()
        ],
        "sources": [[Path(source.name).name, source.num_frames] for source in poses.sources],
        "fps": frame_rate(poses) if tracks else 1,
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
