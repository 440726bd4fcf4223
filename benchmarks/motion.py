"""Smoothing and tracking, on motion capture that is projected into a virtual camera and lifted from noisy keypoints."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hf_pose3d import Camera, Poses, get_skeleton
from hf_pose3d.core import Source
from hf_pose3d.data import open_sequences
from hf_pose3d.data.schemas import skeleton_of
from hf_pose3d.evaluation import mpjpe, velocity_error
from hf_pose3d.inference import Lifter
from hf_pose3d.motion import LiveSmoother, smooth, to_world, track

BODY, CAMERA, FPS = get_skeleton("body"), Camera.for_image((1920, 1080)), 30
NOISE = 0.02  # metres at the person, on each keypoint's x and y
SCENE_FRAMES, PEOPLE = 120, 3
# The validation clips that CMU describes so.
JUMPS = ("02_04", "131_03", "131_04", "131_07", "131_08", "141_04", "141_05", "141_06")
KICKS = ("135_04", "135_07_p1", "135_07_p2", "135_07_p3", "135_11_p1", "135_11_p2", "141_14")
ANKLES = [BODY.index("left_ankle"), BODY.index("right_ankle")]


def body_joints(row: dict[str, Any]) -> np.ndarray:
    skeleton = skeleton_of(row)
    return skeleton.convert(row["keypoints_3d"].reshape(-1, len(skeleton), 3), BODY)


def place_before_camera(world: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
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
        points, heights = place_before_camera(clip, rng)
        raw, live, truth = detect(lift, points, rng), LiveSmoother(), points - BODY.origin(points)
        results = raw, smooth(raw), Poses.concatenate([live(raw[row]) for row in range(len(raw))])
        for rows, result in zip(figures.values(), results, strict=True):
            poses = result.to_skeleton(BODY)
            acceleration = velocity_error(np.diff(poses.keypoints_3d, axis=0), np.diff(truth, axis=0))
            root_acceleration = velocity_error(
                *(np.diff(root, axis=0) for root in (poses.root[:, None], BODY.origin(points)))
            )
            rows.append([mpjpe(poses.keypoints_3d, truth), acceleration, root_acceleration])
        floor_errors.append(np.abs(to_world(results[1])[:, : len(BODY), 1] - heights).mean())
    for name, rows in figures.items():
        print(
            "{}: MPJPE {:.1f} mm; acceleration error {:.1f}, of the root {:.1f} mm a frame squared".format(
                name, *np.mean(rows, 0)
            )
        )
    print(f"height above the floor: off by {1000 * np.mean(floor_errors):.0f} mm over {len(clips)} clips")


def pelvis_heights(world: np.ndarray) -> np.ndarray:
    """Above the clip's usual height."""
    return world[:, BODY.root, 1] - np.median(world[:, BODY.root, 1])


def ankle_speeds(world: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(world[:, ANKLES], axis=0), axis=-1).max(1)


def measure_fast_motion(lift: Any, clips: dict[str, np.ndarray], rng: np.random.Generator) -> None:
    """The three seconds around each clip's peak, each from three random views."""
    for title, names, signal in (("jump height", JUMPS, pelvis_heights), ("peak speed of a kick", KICKS, ankle_speeds)):
        errors = []
        for name in names * 3:
            start = max(signal(clips[name]).argmax() - 45, 0)
            truth = clips[name][start : start + 90]
            poses = smooth(detect(lift, place_before_camera(truth, rng)[0], rng))
            errors.append(100 * (signal(to_world(poses)).max() / signal(truth).max() - 1))
        sizes = np.abs(errors)
        spread = f"median {np.median(sizes):.1f}, bias {np.mean(errors):+.1f}"
        print(f"{title}: off by {sizes.mean():.1f} % ({spread}); {(sizes <= 10).sum()} of {len(sizes)} within 10 %")


def measure_tracking(lift: Any, clips: list[np.ndarray], rng: np.random.Generator, scenes: int) -> None:
    """Whoever is close behind another is hidden, and each person also vanishes once for a second."""
    switches = crossings = 0
    for _ in range(scenes):
        people = np.stack(
            [place_before_camera(clips[index], rng)[0] for index in rng.choice(len(clips), PEOPLE, replace=False)]
        )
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
    measures = ["smoothing", "tracking", "fast"]
    parser.add_argument("--measure", nargs="+", choices=measures, default=measures)
    args = parser.parse_args()
    rows = open_sequences(args.data)["validation"].with_format("numpy")
    named = {str(row["name"]): body_joints(row) for row in rows}
    captures = [clip[:SCENE_FRAMES] for clip in named.values() if len(clip) >= SCENE_FRAMES]
    lifter = Lifter.from_pretrained("dcgct-body")
    if "smoothing" in args.measure:
        measure_smoothing(lifter, captures, np.random.default_rng(args.seed))
    if "tracking" in args.measure:
        measure_tracking(lifter, captures, np.random.default_rng(args.seed), scenes=40)
    if "fast" in args.measure:
        measure_fast_motion(lifter, named, np.random.default_rng(args.seed))
