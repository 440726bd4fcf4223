"""`hf-pose3d evaluate`"""

import argparse

from hf_pose3d.evaluation import evaluate
from hf_pose3d.formats.atomic import check_writable


def run(args: argparse.Namespace) -> int:
    if args.output:
        if args.output.suffix.lower() != ".json":
            raise ValueError(f"The output must be a .json file, got {args.output}.")
        check_writable(args.output, args.overwrite)
    report = evaluate(args.model, args.data, args.split, args.protocol, args.device, args.runtime)
    print(report)
    if args.output:
        report.save(args.output, args.overwrite)
    return 0
