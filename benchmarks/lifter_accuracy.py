"""The figures on the lifters' cards."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from motion import CAMERA, body_joints, place_before_camera

from hf_pose3d import get_skeleton
from hf_pose3d.data import open_images, open_sequences
from hf_pose3d.data.schemas import skeleton_of
from hf_pose3d.evaluation import mpjpe, pa_mpjpe
from hf_pose3d.inference import Lifter

COCO = get_skeleton("coco17")
LIMBS = COCO.joint_names[5:]
OUTDOOR_INTRINSICS, OUTDOOR_FPS = (1684, 1672, 940, 560), 25
NOISE = 0.025  # metres at the person, on each keypoint's x and y
GAP_SHARE, GAP_SECONDS = 0.15, 0.2  # of each joint's frames, and the mean length of a gap


class Clip(NamedTuple):
    pixels: np.ndarray
    points: np.ndarray
    is_scored: np.ndarray
    options: dict[str, Any]


def read_outdoor_clips(files: list[Path]) -> list[Clip]:
    options = {"skeleton": "mupots17", "intrinsics": OUTDOOR_INTRINSICS, "fps": OUTDOOR_FPS}
    return [
        Clip(capture["annot2"][:, 0], capture["annot3"][:, 0] / 1000, capture["valid_frame"][:, 0] > 0, options)
        for capture in map(h5py.File, files)
    ]


def project_clips(data: str) -> list[Clip]:
    """The first four seconds of each validation clip, as COCO's joints."""
    rng, options = np.random.default_rng(0), {"skeleton": "coco17", "intrinsics": CAMERA.intrinsics, "fps": 30}
    rows = open_sequences(data)["validation"].with_format("numpy")
    projected = [place_before_camera(body_joints(row)[:120], rng)[0][:, : len(COCO)] for row in rows]
    return [Clip(CAMERA.project(points), points, points[..., 2].min(1) > 1, options) for points in projected]


def project_rendered_people(data: str) -> Clip:
    """As COCO's joints. Their builds and their joints' places come from a body model that no lifter was trained on."""
    people = []
    for row in open_images(data)["validation"].remove_columns("image"):
        flat = [person["keypoints_3d"] for person in row["annotations"] if person["keypoints_3d"]]
        people.append(skeleton_of(row).convert(np.reshape(flat, (-1, len(skeleton_of(row)), 3)), COCO))
    points, options = np.concatenate(people), {"skeleton": "coco17", "intrinsics": CAMERA.intrinsics, "fps": 30}
    return Clip(CAMERA.project(points), points, points[..., 2].min(1) > 1, options)


def add_noise_and_gaps(clip: Clip, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(0, NOISE, clip.pixels.shape) * clip.options["intrinsics"][0] / clip.points[..., 2:]
    ending = 1 / (GAP_SECONDS * clip.options["fps"])
    is_lost = rng.random(clip.pixels.shape[:2]) < GAP_SHARE
    for frame, draws in enumerate(rng.random(is_lost[1:].shape), 1):
        is_lost[frame] = np.where(is_lost[frame - 1], draws > ending, draws < ending * GAP_SHARE / (1 - GAP_SHARE))
    return np.where(is_lost[..., None], np.nan, clip.pixels + noise)


def hide_three(clip: Clip, rng: np.random.Generator, among: Sequence[str] = ()) -> np.ndarray:
    """Other joints in each frame."""
    skeleton, pixels = get_skeleton(clip.options["skeleton"]), clip.pixels.copy()
    joints = [skeleton.index(name) for name in among or skeleton.joint_names]
    pixels[np.arange(len(pixels))[:, None], rng.permuted(np.tile(joints, (len(pixels), 1)), axis=1)[:, :3]] = np.nan
    return pixels


def showing(is_shown: Callable[[str], bool]) -> Callable[[Clip, Any], np.ndarray]:
    def hide(clip: Clip, _: Any) -> np.ndarray:
        names = get_skeleton(clip.options["skeleton"]).joint_names
        return np.where([[is_shown(name)] for name in names], clip.pixels, np.nan)

    return hide


def is_above_knees(name: str) -> bool:
    return not name.endswith(("knee", "ankle"))


def measure(
    title: str, lift: Any, clips: list[Clip], change: Any = None, scored: Any = LIMBS, stride: int = 1, **options: Any
) -> None:
    """The limb joints, centred on the hips' midpoint, with no rescaling and no smoothing."""
    rng, rows = np.random.default_rng(0), []
    for clip in clips:
        skeleton, kept = get_skeleton(clip.options["skeleton"]), clip.is_scored[::stride]
        pixels = (change(clip, rng) if change else clip.pixels)[::stride]
        settings = clip.options | {"fps": clip.options["fps"] / stride, "smooth": False} | options
        poses = lift(pixels, image_size=CAMERA.image_size, **settings)
        both = poses.to_skeleton(skeleton).keypoints_3d + poses.root[:, None], clip.points[::stride]
        rows.append(np.stack([points[kept][:, [skeleton.index(name) for name in LIMBS]] for points in both]))
    points = np.concatenate(rows, 1)
    hips = points[:, :, [LIMBS.index("left_hip"), LIMBS.index("right_hip")]].mean(2, keepdims=True)
    pair = (points - hips)[:, :, [LIMBS.index(name) for name in scored]]
    depth_error = 100 * np.median(np.abs(hips[0, ..., 2] / hips[1, ..., 2] - 1))
    print(f"  {title}: MPJPE {mpjpe(*pair):.1f}, PA-MPJPE {pa_mpjpe(*pair):.1f}, root depth {depth_error:.1f} %")


def measure_single_frames(lift: Any, clips: list[Clip]) -> None:
    upper = list(filter(is_above_knees, LIMBS))
    measure("all joints", lift, clips)
    measure("assumed intrinsics", lift, clips, intrinsics=None)
    measure("limb joints only", lift, clips, showing(LIMBS.__contains__))
    measure("any three joints hidden", lift, clips, hide_three)
    measure("three limb joints hidden", lift, clips, partial(hide_three, among=LIMBS))
    measure("all joints in, those above the knees scored", lift, clips, scored=upper)
    measure("legs hidden, those above the knees scored", lift, clips, showing(is_above_knees), upper)
    measure("legs hidden, and scored", lift, clips, showing(is_above_knees))
    measure("noisy and gappy", lift, clips, add_noise_and_gaps)
    measure("noisy and gappy, then smoothed", lift, clips, add_noise_and_gaps, smooth=True)


def measure_video(lift: Any, clips: list[Clip]) -> None:
    measure("clean", lift, clips)
    measure("clean, single frames", lift, clips, fps=None)
    measure("noisy and gappy", lift, clips, add_noise_and_gaps)
    measure("noisy and gappy, then smoothed", lift, clips, add_noise_and_gaps, smooth=True)
    measure("noisy and gappy, causal", lift, clips, add_noise_and_gaps, causal=True)
    measure("noisy and gappy, every third frame", lift, clips, add_noise_and_gaps, stride=3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mpi-inf-3dhp", type=Path, nargs="+", help="annot_data.mat of test sequences 5 and 6")
    parser.add_argument("--capture", help="motion capture with a validation split, from prepare_bvh.py")
    parser.add_argument("--scenes", help="a dataset with a validation split, from render_scenes.py")
    parser.add_argument("--model", nargs="+", default=["dcgct-body", "dcgct-body-27f"])
    parser.add_argument("--runtime", default="torch")
    args = parser.parse_args()
    for name in args.model:
        lifter = Lifter.from_pretrained(name, runtime=args.runtime)
        for source, read in ((args.mpi_inf_3dhp, read_outdoor_clips), (args.capture, project_clips)):
            if source:
                print(f"{name} on {'MPI-INF-3DHP' if read is read_outdoor_clips else source}")
                (measure_video if lifter.model.config.num_frames > 1 else measure_single_frames)(lifter, read(source))
        if args.scenes:
            print(f"{name} on {args.scenes}")
            measure("all joints", lifter, [project_rendered_people(args.scenes)], fps=None)
