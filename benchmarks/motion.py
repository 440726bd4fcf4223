"""Smoothing and tracking, on motion capture that is filmed by a virtual camera and lifted from noisy keypoints."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hf_pose3d import Camera, Poses, get_skeleton
from hf_pose3d.core import Source
from hf_pose3d.data import open_sequences
from hf_pose3d.evaluation import mpjpe, velocity_error
from hf_pose3d.inference import Lifter
from hf_pose3d.motion import LiveSmoother, smooth, to_world, track

BODY, CAMERA, FPS = get_skeleton("body"), Camera.for_image((1920, 1080)), 30
NOISE = 0.02  # metres at the person, on each keypoint's x and y
SCENE_FRAMES, PEOPLE = 120, 3


def film(world: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The clip's joints on a floor 5 to 8 m before a camera that looks 10 degrees down, and their height above it."""
    centred = world - world[:, BODY.root].mean(0) * (1, 0, 1)
    placed = centred @ Rotation.from_euler("y", rng.uniform(0, 360), degrees=True).as_matrix()
    placed += (rng.uniform(-1, 1), -2, -rng.uniform(5, 8))
    return placed @ Rotation.from_euler("x", 190, degrees=True).as_matrix().T, world[..., 1]


def detect(lift: Any, points: np.ndarray, rng: np.random.Generator) -> Poses:
    pixels = CAMERA.project(points + rng.normal(0, NOISE, points.shape) * (1, 1, 0))
    return lift(pixels[:, :17], skeleton="coco17", image_size=CAMERA.image_size, fps=FPS, smooth=False)


def measure_smoothing(lift: Any, clips: list[np.ndarray], rng: np.random.Generator) -> None:
    figures: dict[str, list[list[float]]] = {"raw": [], "offline": [], "live": []}
    floor_errors = []
    for clip in clips:
        points, heights = film(clip, rng)
        raw, live, truth = detect(lift, points, rng), LiveSmoother(), points - BODY.origin(points)
        results = raw, smooth(raw), Poses.concatenate([live(raw[row]) for row in range(len(raw))])
        for rows, poses in zip(figures.values(), results, strict=True):
            acceleration = velocity_error(np.diff(poses.keypoints_3d, axis=0), np.diff(truth, axis=0))
            root_acceleration = velocity_error(
                *(np.diff(root, axis=0) for root in (poses.root[:, None], BODY.origin(points)))
            )
            rows.append([mpjpe(poses.keypoints_3d, truth), acceleration, root_acceleration])
        floor_errors.append(np.abs(to_world(results[1])[..., 1] - heights).mean())
    for name, rows in figures.items():
        print(
            "{}: MPJPE {:.1f} mm; acceleration error {:.1f}, of the root {:.1f} mm a frame squared".format(
                name, *np.mean(rows, 0)
            )
        )
    print(f"height above the floor: off by {1000 * np.mean(floor_errors):.0f} mm over {len(clips)} clips")


def measure_tracking(lift: Any, clips: list[np.ndarray], rng: np.random.Generator, scenes: int) -> None:
    """Whoever is close behind another is hidden, and each person also vanishes once for a second."""
    switches = crossings = 0
    for _ in range(scenes):
        people = np.stack([film(clips[index], rng)[0] for index in rng.choice(len(clips), PEOPLE, replace=False)])
        roots = people[:, :, BODY.root]
        apart = (roots[:, None, :, 0] / roots[:, None, :, 2] - roots[..., 0] / roots[..., 2]) * roots[:, None, :, 2]
        crossings += int(np.diff(apart > 0, axis=-1).sum()) // 2
        is_seen = ~((np.abs(apart) < 0.1) & (roots[:, None, :, 2] > roots[..., 2])).any(1)
        for person, start in enumerate(rng.integers(15, SCENE_FRAMES - FPS - 15, PEOPLE)):
            is_seen[person, start : start + FPS] = False

        owners, frames = np.nonzero(is_seen)
        poses = detect(lift, people[is_seen], rng)
        source = Source("", CAMERA, SCENE_FRAMES)
        ids = track(replace(poses, frame=frames, time=frames / FPS, sources=(source,))).track_id
        switches += int(((np.diff(ids) != 0) & (np.diff(owners) == 0)).sum())
    print(
        f"{switches} id switches in {scenes} scenes, with {crossings} crossings and {scenes * PEOPLE} gaps of a second"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="motion capture with a validation split, from prepare_bvh.py")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows = open_sequences(args.data)["validation"].with_format("numpy")["keypoints_3d"]
    captures = [
        row.reshape(-1, len(BODY), 3)[:SCENE_FRAMES] for row in rows if row.size >= SCENE_FRAMES * len(BODY) * 3
    ]
    lifter, generator = Lifter.from_pretrained("dcgct-body"), np.random.default_rng(args.seed)
    measure_smoothing(lifter, captures, generator)
    measure_tracking(lifter, captures, generator, scenes=40)
