"""`hf-pose3d predict`"""

import argparse
import sys
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object, parse_flag_from_env
from tqdm import tqdm

from hf_pose3d import Poses, get_skeleton
from hf_pose3d.formats.video import is_video
from hf_pose3d.inference import EDDEstimator, EstimationOptions, Estimator, TopDownPose3D
from hf_pose3d.inference.inputs import name_of, photos_in

from .results import check_outputs, describe, options_from, run_and_save, save_all


def run(args: argparse.Namespace) -> int:
    options = options_from(args, EstimationOptions)
    inputs = [str(file) for path in args.inputs for file in (photos_in(path) if Path(path).is_dir() else [path])]
    if args.example:
        inputs.append(str(files("hf_pose3d") / "example.jpg"))
    _check_arguments(args, inputs, options)
    check_outputs(args, inputs, "video" if is_video(name_of(inputs[0])) else "photo" if len(inputs) == 1 else "photos")
    processes = PartialState(cpu=args.device == "cpu" or parse_flag_from_env("ACCELERATE_USE_CPU"))
    estimator = _load_estimator(args, args.device or processes.device)
    estimator.check_options(options)
    target = get_skeleton(args.skeleton or estimator.skeleton)
    estimator.skeleton.require_joints_for(target)

    if is_video(name_of(inputs[0])):
        if processes.num_processes > 1:
            raise ValueError("A video is tracked by one process. Run this without accelerate launch.")
        return run_and_save(lambda: estimator.run(inputs[0], options), Path(inputs[0]).name, args, target)

    results = _estimate_photos(estimator, inputs, options, processes)
    # Only the writer reports failure: the launcher would stop it as soon as another process did.
    if not processes.is_main_process:
        return 0
    is_saved = bool(results) and save_all(Poses.concatenate(results), args, target)
    if 0 < len(results) < len(inputs):
        print(f"error: only {len(results)} of {len(inputs)} photos were done; those are kept.", file=sys.stderr)
    return 0 if is_saved and len(results) == len(inputs) else 1


def _estimate_photos(
    estimator: Estimator, photos: list[str], options: EstimationOptions, processes: PartialState
) -> list[Poses]:
    """Each process does its share. A photo that cannot be read, or Ctrl-C, does not cost the others."""
    own, done = photos[processes.process_index :: processes.num_processes], []
    is_quiet = len(photos) == 1 or not processes.is_main_process

    def report(error: Exception) -> None:
        progress.update()
        progress.write(f"error: {error}", sys.stderr)

    with tqdm(total=len(own), unit="photo", disable=is_quiet or None) as progress, suppress(KeyboardInterrupt):
        for poses in estimator.run_photos(own, replace(options, batch_size=1), report):
            done.append(poses)
            progress.update()
            progress.write(f"{Path(poses.sources[0].name).name}: {describe(poses)}")
    by_name = {poses.sources[0].name: poses for poses in gather_object(done)}
    processes.destroy_process_group()
    return [by_name[name] for name in map(name_of, photos) if name in by_name]


def _load_estimator(args: argparse.Namespace, device: Any) -> Estimator:
    if not args.keypoint_model:
        return EDDEstimator.from_pretrained(args.model, device, args.runtime)
    named = {"detector": args.detector, "lifter": args.model}
    return TopDownPose3D(args.keypoint_model, **{key: name for key, name in named.items() if name}, device=device)


def _check_arguments(args: argparse.Namespace, inputs: list[str], options: EstimationOptions) -> None:
    if not inputs:
        raise ValueError("Name a photo, a folder or a video, or try --example.")
    if any(map(is_video, inputs)) and len(inputs) > 1:
        raise ValueError("Give one video at a time, with no photos.")
    is_for_video = options.tracks or options.has_span or options.batch_size or options.track_crops
    if is_for_video and not is_video(name_of(inputs[0])):
        raise ValueError("--track, --track-crops, --start, --end, --stride and --batch-size are for a video.")
    if (args.boxes or args.detector) and not args.keypoint_model:
        raise ValueError("--box and --detector go with --keypoint-model.")
    if args.keypoint_model and args.runtime != "torch":
        raise ValueError("--runtime is for EDD, and does not go with --keypoint-model.")
