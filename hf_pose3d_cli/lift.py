"""`hf-pose3d lift`"""

import argparse

from hf_pose3d.inference import Lifter, LiftingOptions
from hf_pose3d.runtimes import RUNTIMES

from .results import check_outputs, options_from, run_and_save


def run(args: argparse.Namespace) -> int:
    options = options_from(args, LiftingOptions)
    check_outputs(args, [args.input])
    if args.runtime not in RUNTIMES and not args.model:
        raise ValueError(f"--runtime takes {', '.join(RUNTIMES)}, or an .onnx file together with its --model.")
    lifter = Lifter.from_pretrained(args.model, args.device, args.runtime)
    return run_and_save(lambda: lifter.run(args.input, options), args.input.name, args)
