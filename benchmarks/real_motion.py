"""The body fit on real video: how much the feet slide in a walk, and knee flexion against four cameras."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from real_depth import LIMBS, View, read_views, report, triangulate

from hf_pose3d import Poses, get_skeleton
from hf_pose3d.core.camera import project
from hf_pose3d.inference import EDDEstimator, Lifter
from hf_pose3d.motion import smooth
from hf_pose3d.motion.segments import unit

WALKING = (0.5, 2.5)  # m/s of the pelvis
COCO = get_skeleton("coco17")
HIPS, KNEES, ANKLES = [11, 12], [13, 14], [15, 16]


def estimate(video: Path, args: argparse.Namespace, **options: Any) -> Poses:
    """The model's own output, which `--cache` keeps for the next run."""
    cached = args.cache and args.cache / f"{Path(args.model).name}-{video.stem}-{args.stride}-{args.track_crops}.npz"
    if cached and cached.exists():
        return Poses.load(cached)
    estimator, start = EDDEstimator.from_pretrained(args.model), time.process_time()
    poses = estimator(video, smooth=False, stride=args.stride, track_crops=args.track_crops, **options)
    print(f"{args.model} took {time.process_time() - start:.1f} s of CPU on {video.name}")
    if cached:
        poses.save(cached)
    return poses


def walking_speeds(track: Poses) -> tuple[np.ndarray, np.ndarray]:
    """Of the slower ankle and of the pelvis."""
    ankles = track.to_skeleton(COCO).keypoints_3d[:, ANKLES] + track.root[:, None]
    feet, pelvis = (np.linalg.norm(np.diff(points, axis=0), axis=-1) for points in (ankles, track.root))
    return feet.min(1) / np.diff(track.time), pelvis / np.diff(track.time)


def measure_walk(args: argparse.Namespace) -> None:
    raw = estimate(args.video, args)
    start = time.process_time()
    fitted = smooth(raw)
    print(f"The fit took {time.process_time() - start:.1f} s of CPU for {len(raw)} poses")
    for track_id, rows in raw.tracks().items():
        if len(rows) > 20:
            speeds = [walking_speeds(poses[rows]) for poses in (raw, fitted)]
            is_walking = (speeds[1][1] > WALKING[0]) & (speeds[1][1] < WALKING[1])
            before, after = (100 * np.median((feet / pelvis)[is_walking]) for feet, pelvis in speeds)
            print(
                f"track {track_id}, at a walking pace in {is_walking.sum()} of {len(rows)} frames: the slower ankle "
                f"moves at {after:.0f} % of the pelvis's speed ({before:.0f} % raw)"
            )


def knee_flexion(points: np.ndarray) -> np.ndarray:
    thighs, shins = unit(points[:, KNEES] - points[:, HIPS]), unit(points[:, ANKLES] - points[:, KNEES])
    return np.degrees(np.arccos(np.vecdot(thighs, shins).clip(-1, 1)))


def subject_of(poses: Poses, view: View, truth: np.ndarray) -> Poses:
    """The longest track that lies on the reference."""
    pixels = poses.to_skeleton(COCO).keypoints_2d[:, LIMBS]
    gaps = np.linalg.norm(pixels - project(truth[poses.frame, LIMBS], view.intrinsics), axis=-1).mean(1)
    return poses[max(poses.tracks().values(), key=lambda rows: (gaps[rows] < 100).sum())]


def report_knees(title: str, tracks: list[Poses], truths: np.ndarray) -> None:
    for name, results in {"raw": tracks, "fitted": [smooth(track) for track in tracks]}.items():
        misses = [
            knee_flexion(track.to_skeleton(COCO).keypoints_3d) - knee_flexion(truth[track.frame])
            for track, truth in zip(results, truths, strict=True)
        ]
        errors = [np.sqrt(np.mean(own**2)) for own in misses]
        frames = sum(map(len, results))
        print(f"{title}, {name}: knee flexion {np.mean(errors):.1f} degrees RMS {np.round(errors, 1)}, {frames} frames")


def measure_knees(args: argparse.Namespace) -> None:
    views = read_views(args.trial, args.calibration)
    truths = np.stack([triangulate(views) @ view.from_world.T for view in views])
    found = [estimate(Path(view.video.path), args, intrinsics=view.intrinsics) for view in views]
    tracks = [subject_of(*each) for each in zip(found, views, truths, strict=True)]
    report_knees(args.model, tracks, truths)
    own_truths = [truth[track.frame] for track, truth in zip(tracks, truths, strict=True)]
    report(f"{args.model}, raw", tracks, np.concatenate(own_truths))
    lift, options = Lifter.from_pretrained(args.lifter), {"skeleton": "body25b", "image_size": (1088, 1920)}
    lifted = [
        lift(own.keypoints, intrinsics=own.intrinsics, fps=own.video.fps, smooth=False, **options) for own in views
    ]
    report_knees(f"{args.lifter} on OpenPose's keypoints", lifted, truths)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--model", default="edd-small")
    shared.add_argument("--track-crops", action="store_true")
    shared.add_argument("--cache", type=Path, help="a folder for the model's output")
    measures = parser.add_subparsers(required=True)
    walk = measures.add_parser("walk", parents=[shared])
    walk.add_argument("video", type=Path, help="someone who walks past a still camera")
    walk.set_defaults(measure=measure_walk, stride=1)
    knees = measures.add_parser("knees", parents=[shared])
    knees.add_argument("trial", type=Path, help="as for real_depth.py")
    knees.add_argument("calibration", type=Path)
    knees.add_argument("--lifter", default="dcgct-body-27f")
    knees.set_defaults(measure=measure_knees, stride=2)
    arguments = parser.parse_args()
    arguments.measure(arguments)
