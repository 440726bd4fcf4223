"""`hf-pose3d convert`"""

import argparse

from hf_pose3d import Poses, get_skeleton
from hf_pose3d.inference import MotionOptions
from hf_pose3d.inference.motion_steps import apply_motion_steps

from .results import check_outputs, options_from, run_and_save


def run(args: argparse.Namespace) -> int:
    args.smooth |= args.cutoff is not None or args.causal
    options, target = options_from(args, MotionOptions), args.skeleton and get_skeleton(args.skeleton)
    check_outputs(args, [args.input])
    poses = Poses.load(args.input)
    return run_and_save(lambda: apply_motion_steps(poses, options), args.input.name, args, target)
