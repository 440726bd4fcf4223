"""`hf-pose3d predict`"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import PartialState
from tqdm import tqdm

from ..core import SKELETONS, Camera, Poses
from ..formats.images import list_photos
from ..models.edd.image_processing_edd import DEFAULT_THRESHOLD
from ..pipelines import TopDownPose3D
from ..pipelines.base import load_pipeline
from ..pipelines.sharding import map_over_processes
from ..pipelines.top_down import check_boxes
from ..saving import writer_for
from .options import add_device_option, numbers


def add_command(commands: Any) -> None:
    summary = "Find the 3D poses of everyone in photos."
    parser = commands.add_parser("predict", help=summary, description=summary)
    parser.add_argument("inputs", nargs="*", type=Path, metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--example", action="store_true", help="use a public-domain photo that is installed already")
    parser.add_argument(
        "-o", "--output", action="append", type=Path, default=[], help="a .json, .npz or .png file; may be repeated"
    )
    parser.add_argument(
        "--model", help="a bundled name, a folder or a Hub name (edd-small; with --keypoint-model, dcgct-body)"
    )
    parser.add_argument("--threshold", type=float, default=DEFAULT_THRESHOLD, help="the least score (%(default)s)")
    parser.add_argument("--intrinsics", type=numbers, metavar="FX,FY,CX,CY", help="in pixels; assumed if not given")
    parser.add_argument("--skeleton", choices=SKELETONS, metavar="NAME", help="the output's joints, such as coco17")
    add_device_option(parser)
    top_down = parser.add_argument_group("lifting the output of a 2D pose model")
    top_down.add_argument("--keypoint-model", metavar="NAME", help="such as usyd-community/vitpose-base-simple")
    top_down.add_argument("--detector", metavar="NAME", help="a transformers detector or an EDD checkpoint (edd-small)")
    top_down.add_argument("--box", type=numbers, action="append", metavar="X,Y,W,H", help="a person; may be repeated")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    photos = [photo for path in args.inputs for photo in (list_photos(path) if path.is_dir() else [path])]
    if args.example:
        photos.append(Path(str(files("skimage") / "data" / "camera.png")))
    _check_arguments(args, photos)
    processes = PartialState(cpu=args.device == "cpu")
    estimate = _load_estimator(args, args.device or processes.device)
    is_quiet = len(photos) == 1 or not processes.is_main_process
    progress = tqdm(total=len(photos), unit="photo", disable=is_quiet or None)

    def predict(index: int) -> Poses | None:
        progress.update(min(processes.num_processes, len(photos) - index))
        try:
            poses = estimate(photos[index])
        except (ValueError, OSError) as error:
            progress.write(f"error: {error}", sys.stderr)
            return None
        progress.write(f"{photos[index].name}: {_describe(poses)}")
        return poses.to_skeleton(args.skeleton) if args.skeleton else poses

    with progress:
        results = [poses for poses in map_over_processes(predict, len(photos)) if poses is not None]
    processes.destroy_process_group()
    # Only the writer reports failure: the launcher would stop it as soon as another process did.
    if not processes.is_main_process:
        return 0
    if results:
        joined = Poses.concatenate(results)
        for path in args.output:
            joined.save(path)
    failures = len(photos) - len(results)
    if failures and results:
        print(f"error: {failures} of {len(photos)} photos could not be read; the others are kept.", file=sys.stderr)
    return 1 if failures else 0


def _load_estimator(args: argparse.Namespace, device: Any) -> Callable[[Path], Poses]:
    options = {"threshold": args.threshold, "intrinsics": args.intrinsics}
    if not args.keypoint_model:
        return partial(load_pipeline("pose-estimation-3d", args.model or "edd-small", device), **options)
    estimator = TopDownPose3D(args.keypoint_model, args.detector or "edd-small", args.model or "dcgct-body", device)
    return partial(estimator, boxes=args.box, **options)


def _check_arguments(args: argparse.Namespace, photos: list[Path]) -> None:
    """Refuse before the work what would fail on every photo, or after it."""
    if not photos:
        raise ValueError("Name a photo or a folder, or try --example.")
    if not 0 <= args.threshold <= 1:
        raise ValueError(f"--threshold must be between 0 and 1, got {args.threshold}.")
    Camera.for_image((1, 1), args.intrinsics)
    if (args.box or args.detector) and not args.keypoint_model:
        raise ValueError("--box and --detector go with --keypoint-model.")
    check_boxes(args.box or [])
    inputs = {photo.resolve() for photo in photos}
    for path in args.output:
        writer_for(path)
        if path.resolve() in inputs:
            raise FileExistsError(f"{path} is one of the input photos. Choose another output name.")


def _describe(poses: Poses) -> str:
    if not len(poses):
        return "nobody in view"
    distances = ", ".join(f"{distance:.1f}" for distance in np.linalg.norm(poses.root, axis=1))
    people = "1 person" if len(poses) == 1 else f"{len(poses)} people"
    return f"{people}, {distances} m away" + (" (focal length assumed)" if poses.camera.assumed else "")
