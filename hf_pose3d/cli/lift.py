"""`hf-pose3d lift`"""

import argparse
import sys
from functools import partial

from ..pipelines.base import check_fps, load_pipeline
from ..pipelines.recordings import lift_file
from .results import check_result_options, describe, save_all


def run(args: argparse.Namespace) -> int:
    steps = check_result_options(args, args.input.iterdir() if args.input.is_dir() else [args.input])
    check_fps(args.fps)
    lift, say = (
        load_pipeline("pose-lifting", args.model, args.device, args.runtime),
        partial(print, "note:", file=sys.stderr),
    )
    layout = args.skeleton, args.image_size, args.fps, args.sequence
    poses = lift_file(lift, args.input, *layout, say=say, intrinsics=args.intrinsics, causal=args.causal)
    poses = steps.causally(poses) if args.causal else steps(poses)
    print(f"{args.input.name}: {describe(poses)}")
    return 0 if save_all(poses, args.output) else 1
