"""`hf-pose3d lift`"""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

from ..core import SKELETONS
from ..pipelines.base import check_fps, load_pipeline
from ..pipelines.recordings import lift_file
from .options import add_result_options, check_result_options, describe, numbers, save_all


def add_command(commands: Any) -> None:
    summary = "Lift another tool's 2D keypoints to 3D."
    parser = commands.add_parser("lift", help=summary, description=summary)
    formats = "OpenPose, AlphaPose, MMPose, COCO, Ultralytics, VideoPose3D, DeepLabCut, .npy, .npz or .csv"
    parser.add_argument("input", type=Path, metavar="FILE_OR_FOLDER", help=formats)
    parser.add_argument("--model", default="dcgct-body", help="a bundled name, a folder or a Hub name (%(default)s)")
    parser.add_argument(
        "--skeleton", choices=SKELETONS, metavar="NAME", help="the input's joint order, if it does not say"
    )
    parser.add_argument("--image-size", type=numbers, metavar="WIDTHxHEIGHT", help="if the input does not say")
    parser.add_argument("--fps", type=float, help="the frame rate; 30 if the input does not say")
    parser.add_argument("--sequence", action=argparse.BooleanOptionalAction, help="whether the images are one clip")
    add_result_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    steps = check_result_options(args, args.input.iterdir() if args.input.is_dir() else [args.input])
    check_fps(args.fps)
    lift, say = load_pipeline("pose-lifting", args.model, args.device), partial(print, "note:", file=sys.stderr)
    layout = args.skeleton, args.image_size, args.fps, args.sequence
    poses = steps(lift_file(lift, args.input, *layout, say=say, intrinsics=args.intrinsics))
    print(f"{args.input.name}: {describe(poses)}")
    return 0 if save_all(poses, args.output) else 1
