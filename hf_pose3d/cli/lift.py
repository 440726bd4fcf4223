"""`hf-pose3d lift`"""

import argparse
import sys
from functools import cache, partial

from ..pipelines.base import check_fps, load_pipeline
from ..pipelines.recordings import lift_file
from ..runtimes import RUNTIMES
from .results import check_result_options, describe, save_all


def run(args: argparse.Namespace) -> int:
    steps = check_result_options(args, args.input.iterdir() if args.input.is_dir() else [args.input])
    check_fps(args.fps)
    if args.runtime not in RUNTIMES and not args.model:
        raise ValueError(f"--runtime takes {', '.join(RUNTIMES)}, or an .onnx file together with its --model.")
    load = partial(load_pipeline, "pose-lifting", device=args.device, runtime=args.runtime)
    lift, say = load(args.model or "dcgct-body"), partial(print, "note:", file=sys.stderr)
    clip_lifter = None if args.model else cache(partial(load, "dcgct-body-27f"))
    layout = args.skeleton, args.image_size, args.fps, args.sequence
    poses = lift_file(lift, args.input, *layout, say, clip_lifter, intrinsics=args.intrinsics, causal=args.causal)
    poses = steps.causally(poses) if args.causal else steps(poses)
    print(f"{args.input.name}: {describe(poses)}")
    return 0 if save_all(poses, args.output) else 1
