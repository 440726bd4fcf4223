"""`hf-pose3d convert`"""

import argparse
from dataclasses import replace

from hf_pose3d import Poses, get_skeleton
from hf_pose3d.inference import MotionOptions
from hf_pose3d.inference.motion_steps import apply_motion_steps
from hf_pose3d.motion import is_smoothed

from .results import check_outputs, options_from, run_and_save


def run(args: argparse.Namespace) -> int:
    options, target = options_from(args, MotionOptions), args.skeleton and get_skeleton(args.skeleton)
    check_outputs(args, [args.input])
    poses = Poses.load(args.input)
    if is_smoothed(poses):
        if poses.tracks() and (args.cutoff is not None or args.causal):
            raise ValueError(f"{args.input} is smoothed already. To choose the smoothing later, save it with --raw.")
        options = replace(options, smooth=False)
    return run_and_save(lambda: apply_motion_steps(poses, options), args.input.name, args, target)
