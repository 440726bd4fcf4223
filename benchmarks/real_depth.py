"""One camera's 3D against that of four, on real video: the balancing trial of Pose2Sim's demonstration.

The reference is model-labelled: OpenPose's keypoints of the four views, triangulated.
"""

import argparse
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from photo_accuracy import LIFTED_SHARES

from hf_pose3d import Poses, Skeleton, get_skeleton
from hf_pose3d.core.camera import project
from hf_pose3d.evaluation import mpjpe, pa_mpjpe
from hf_pose3d.formats.keypoints import load_keypoints
from hf_pose3d.formats.video import VideoReader
from hf_pose3d.inference import EDDEstimator, Lifter

LIMBS, HIPS = slice(5, 17), [11, 12]  # in COCO's order, with which OpenPose's BODY_25B and `body` begin
IMAGE_SIZE = (1088, 1920)
STRIDE = 5  # of the frames that the photo model sees


class View(NamedTuple):
    video: VideoReader
    keypoints: np.ndarray
    intrinsics: np.ndarray
    from_world: np.ndarray


def read_views(trial: Path, calibration: Path) -> list[View]:
    """Qualisys gives pixels in 64ths, and its cameras look along -z with y up."""
    views: list[View] = []
    for camera in ElementTree.parse(calibration).iterfind("cameras/camera"):
        name, fields = f"cam{len(views) + 1:02d}", {key: value for part in camera for key, value in part.attrib.items()}
        intrinsics = np.array(
            [float(fields[f"{part}{axis}"]) for part in ("focalLength", "centerPoint") for axis in "UV"]
        )
        turn = np.array([[float(fields[f"r{row}{column}"]) for column in "123"] for row in "123"]) * [[1], [-1], [-1]]
        from_world = np.column_stack([turn, -turn @ [float(fields[axis]) / 1000 for axis in "xyz"]])
        [sequence] = load_keypoints(trial / "pose-associated" / f"{name}_json", "body25b", IMAGE_SIZE, is_sequence=True)
        keypoints = np.zeros((sequence.frames.max() + 1, *sequence.keypoints.shape[1:]))
        keypoints[sequence.frames] = sequence.keypoints
        views.append(View(VideoReader(trial / "videos" / f"{name}.mp4"), keypoints, intrinsics / 64, from_world))
    return views


def triangulate(views: list[View]) -> np.ndarray:
    """(T, J, 4) homogeneous points, by least squares with the views weighted by their confidence."""
    equations = []
    for _, keypoints, intrinsics, from_world in views:
        rays = (keypoints[..., :2] - intrinsics[2:]) / intrinsics[:2]
        equations.append((rays[..., None] * from_world[2] - from_world[:2]) * keypoints[..., 2:, None] ** 2)
    points = np.linalg.svd(np.concatenate(equations, -2))[2][..., -1, :]
    return points / points[..., 3:]


def report(title: str, results: list[Poses], truth: np.ndarray) -> None:
    joined = Poses.concatenate(results)
    poses = joined.to_skeleton(get_skeleton("coco17"))
    points = np.stack([poses.keypoints_3d + poses.root[:, None], truth[:, :17]])
    hips = points[:, :, HIPS].mean(2, keepdims=True)
    pair, depth_error = (points - hips)[:, :, LIMBS], 100 * np.median(np.abs(hips[0, ..., 2] / hips[1, ..., 2] - 1))
    feet = f", foot direction {foot_error(joined, truth):.1f} degrees" if "left_heel" in joined.joint_names else ""
    print(f"{title}: MPJPE {mpjpe(*pair):.1f}, PA-MPJPE {pa_mpjpe(*pair):.1f}, root depth {depth_error:.1f} %{feet}")


def foot_error(poses: Poses, truth: np.ndarray) -> float:
    """The median angle between the predicted and the true line from heel to big toe, over both feet."""
    own, true = foot_directions(poses.keypoints_3d, poses.skeleton), foot_directions(truth, get_skeleton("body25b"))
    return float(np.degrees(np.median(np.arccos((own * true).sum(-1).clip(-1, 1)))))


def foot_directions(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    toes, heels = ([skeleton.index(f"{side}_{part}") for side in ("left", "right")] for part in ("big_toe", "heel"))
    lines = points[:, toes] - points[:, heels]
    return lines / np.linalg.norm(lines, axis=-1, keepdims=True)


def measure_photo_model(views: list[View], truths: np.ndarray, model: str) -> None:
    estimate, own = EDDEstimator.from_pretrained(model), []
    for view, truth in zip(views, truths, strict=True):
        for frame in islice(view.video, 0, None, STRIDE):
            poses = estimate(frame.image, threshold=0.05, intrinsics=view.intrinsics, lifted_share=0)
            gaps = np.abs(poses.keypoints_2d[:, LIMBS] - project(truth[frame.number, LIMBS], view.intrinsics))
            own.append(poses[[gaps.mean((1, 2)).argmin()]])
    for share in LIFTED_SHARES:
        title, results = f"{model}, lifted share {share}", [estimate.with_lifted_depth(person, share) for person in own]
        report(title, results, np.concatenate(truths[:, ::STRIDE]))


def measure_lifter(views: list[View], truths: np.ndarray, name: str) -> None:
    lift, options = Lifter.from_pretrained(name), {"skeleton": "body25b", "image_size": IMAGE_SIZE}
    results = [
        lift(view.keypoints, intrinsics=view.intrinsics, fps=view.video.fps, smooth=False, **options) for view in views
    ]
    report(f"{name} on OpenPose's keypoints", results, np.concatenate(truths))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path, help="the folder with videos/ and pose-associated/")
    parser.add_argument("calibration", type=Path, help="Calib.qca.txt")
    parser.add_argument("--model", default="edd-small")
    parser.add_argument("--lifter", nargs="+", default=["dcgct-body", "dcgct-body-27f"])
    args = parser.parse_args()
    cameras = read_views(args.trial, args.calibration)
    references = np.stack([triangulate(cameras) @ view.from_world.T for view in cameras])
    misses = [
        project(own, view.intrinsics) - view.keypoints[..., :2] for own, view in zip(references, cameras, strict=True)
    ]
    print(
        f"The reference projects onto the keypoints within {np.median(np.linalg.norm(misses, axis=-1)):.1f} px (median)"
    )
    measure_photo_model(cameras, references, args.model)
    for checkpoint in args.lifter:
        measure_lifter(cameras, references, checkpoint)
