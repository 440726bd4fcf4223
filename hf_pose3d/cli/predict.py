"""`hf-pose3d predict`"""

import argparse
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import parse_flag_from_env
from tqdm import tqdm

from ..core import SKELETONS, Poses
from ..formats.images import list_photos
from ..formats.video import VideoReader, is_video
from ..pipelines import TopDownPose3D
from ..pipelines.base import load_pipeline
from ..pipelines.footage import IncompleteVideoWarning, estimate_video
from ..pipelines.sharding import map_over_processes
from ..pipelines.top_down import check_boxes
from .results import check_result_options, describe, save_all


def run(args: argparse.Namespace) -> int:
    inputs = [file for path in args.inputs for file in (list_photos(path) if path.is_dir() else [path])]
    if args.example:
        inputs.append(Path(str(files("skimage") / "data" / "camera.png")))
    steps = check_result_options(args, inputs)
    _check_arguments(args, inputs)
    processes = PartialState(cpu=args.device == "cpu" or parse_flag_from_env("ACCELERATE_USE_CPU"))
    estimate, on_skeleton = _load_estimator(args, args.device or processes.device)

    if is_video(inputs[0]):
        if processes.num_processes > 1:
            raise ValueError("A video is tracked by one process. Run this without accelerate launch.")
        with warnings.catch_warnings(record=True, action="always", category=IncompleteVideoWarning) as problems:
            poses = estimate_video(estimate, VideoReader(inputs[0], args.start, args.end, args.stride), steps)
        print(f"{inputs[0].name}: {describe(poses)}")
        for problem in problems:
            print(f"warning: {problem.message}", file=sys.stderr)
        return 0 if save_all(on_skeleton(poses), args.output) and poses.sources[0].is_complete else 1

    results = [steps(poses) for poses in _estimate_photos(estimate, inputs, processes)]
    # Only the writer reports failure: the launcher would stop it as soon as another process did.
    if not processes.is_main_process:
        return 0
    is_saved = bool(results) and save_all(on_skeleton(Poses.concatenate(results)), args.output)
    if 0 < len(results) < len(inputs):
        print(
            f"error: {len(inputs) - len(results)} of {len(inputs)} photos failed; the others are kept.", file=sys.stderr
        )
    return 0 if is_saved and len(results) == len(inputs) else 1


def _estimate_photos(estimate: partial[Poses], photos: list[Path], processes: PartialState) -> list[Poses]:
    is_quiet = len(photos) == 1 or not processes.is_main_process
    own = photos[processes.process_index :: processes.num_processes]
    jobs = estimate.func.deferred(own, **estimate.keywords)  # type: ignore[attr-defined]

    def attempt(index: int) -> Poses | None:
        progress.update(min(processes.num_processes, len(photos) - index))
        try:
            [poses] = next(jobs)()
        except (ValueError, OSError) as error:
            progress.write(f"error: {error}", sys.stderr)
            return None
        progress.write(f"{photos[index].name}: {describe(poses)}")
        return poses

    with tqdm(total=len(photos), unit="photo", disable=is_quiet or None) as progress:
        results = map_over_processes(attempt, len(photos))
    processes.destroy_process_group()
    return [poses for poses in results if poses is not None]


def _load_estimator(args: argparse.Namespace, device: Any) -> tuple[partial[Poses], Callable[[Poses], Poses]]:
    """A function from a picture to poses, and one that puts poses on the skeleton that was asked for."""
    options = {"threshold": args.threshold, "intrinsics": args.intrinsics}
    if args.keypoint_model:
        estimator = TopDownPose3D(args.keypoint_model, args.detector or "edd-small", args.model or "dcgct-body", device)
        estimate, own = partial(estimator, boxes=args.box, **options), estimator.lift.model.skeleton
    else:
        pipeline = load_pipeline("pose-estimation-3d", args.model or "edd-small", device, args.runtime)
        size = {"longest_edge": args.size} if args.size else None
        estimate = partial(pipeline, size=size, lifted_share=args.lifted_share, **options)
        own = pipeline.model.model.skeleton
    target = SKELETONS.get(args.skeleton, own)
    own.require_joints_for(target)
    return estimate, lambda poses: poses.to_skeleton(target)


def _check_arguments(args: argparse.Namespace, inputs: list[Path]) -> None:
    if not inputs:
        raise ValueError("Name a photo, a folder or a video, or try --example.")
    if any(map(is_video, inputs)) and len(inputs) > 1:
        raise ValueError("Give one video at a time, with no photos.")
    if not is_video(inputs[0]) and (args.track or args.start or args.end or args.stride != 1):
        raise ValueError("--track, --start, --end and --stride are for a video.")
    for option, value in (("--threshold", args.threshold), ("--lifted-share", args.lifted_share)):
        if not 0 <= (value or 0) <= 1:
            raise ValueError(f"{option} must be between 0 and 1, got {value}.")
    if (args.box or args.detector) and not args.keypoint_model:
        raise ValueError("--box and --detector go with --keypoint-model.")
    if args.keypoint_model and (args.size or args.lifted_share is not None or args.runtime != "torch"):
        raise ValueError("--size, --lifted-share and --runtime are for EDD, and do not go with --keypoint-model.")
    if args.size is not None and not 32 <= args.size <= 8192:
        raise ValueError(f"--size must be between 32 and 8192 pixels, got {args.size}.")
    check_boxes(args.box or [])
