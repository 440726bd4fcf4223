"""Tracking, smoothing, writers and readers on a short and a long clip of three people."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from timing import time_together

from hf_pose3d import Camera, Poses, get_skeleton
from hf_pose3d.core import Source
from hf_pose3d.formats.keypoints import read_keypoints
from hf_pose3d.motion import smooth, track

PEOPLE, SKELETON, CAMERA = 3, get_skeleton("body"), Camera.for_image((1920, 1080))
# Someone who stands and faces the camera: centimetres from the pelvis, for the middle and the left side.
STANDING = {"pelvis": (0, 0, 0), "spine": (0, -24, 0), "neck": (0, -52, 0), "head_top": (0, -78, 0)}
STANDING |= {"nose": (0, -64, -10), "eye": (3, -68, -8), "ear": (7, -66, 0)}
STANDING |= {"shoulder": (18, -48, 0), "elbow": (23, -19, 2), "wrist": (25, 4, -8)}
STANDING |= {"hip": (10, 0, 0), "knee": (11, 43, -3), "ankle": (11, 85, 2)}


def made_up_clip(frames: int) -> Poses:
    rng, rows = np.random.default_rng(0), frames * PEOPLE
    pose = np.array([STANDING[part] for part in SKELETON.part_names]) / 100
    pose[[name.startswith("right") for name in SKELETON.joint_names], 0] *= -1
    pose = pose + rng.normal(0, 0.01, (rows, len(SKELETON), 3))
    pose -= SKELETON.origin(pose)
    frame, person = np.divmod(np.arange(rows), PEOPLE)
    root = np.column_stack([2.0 * person - 2, 0 * frame, 6 + np.sin(frame / 50)])
    scores = np.ones((rows, len(SKELETON)))
    columns = CAMERA.project(pose + root[:, None]), pose, root, scores, scores[:, 0], frame, frame / 30, person
    return Poses(*columns, SKELETON, (Source("", CAMERA, frames),))


def time_clip(frames: int, folder: Path) -> dict[str, float]:
    raw = made_up_clip(frames)
    poses = smooth(raw)
    keypoints = np.insert(raw.keypoints_2d[:, :17], 2, 1, axis=-1).reshape(len(raw), -1).tolist()
    entries = [{"image_id": f"{frame}.jpg", "keypoints": row} for frame, row in zip(raw.frame, keypoints, strict=True)]
    (folder / "alphapose.json").write_text(json.dumps(entries))
    work: dict[str, Callable[[], object]] = {
        "track": partial(track, replace(raw, track_id=0 * raw.frame - 1)),
        "smooth": partial(smooth, raw),
    }
    for suffix in ("npz", "json", "csv", "bvh", "glb", "trc", "c3d", "html"):
        work[f"write {suffix}"] = partial(poses.save, folder / f"out.{suffix}")
    work |= {f"read {suffix}": partial(Poses.load, folder / f"out.{suffix}") for suffix in ("npz", "json", "csv")}
    work["read AlphaPose"] = partial(read_keypoints, folder / "alphapose.json")
    if frames <= 100:
        work["write mp4"] = partial(poses.save, folder / "out.mp4")
    return time_together(work, 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (100, 1000):
            seconds = time_clip(count, Path(scratch))
            print(
                f"{count} frames, ms a frame: " + ", ".join(f"{k} {1000 * s / count:.3f}" for k, s in seconds.items())
            )
