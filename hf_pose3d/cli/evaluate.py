"""`hf-pose3d evaluate`"""

import argparse
from pathlib import Path

from ..evaluation import evaluate


def run(args: argparse.Namespace) -> int:
    if args.output and (args.output.suffix.lower() != ".json" or args.output.resolve() == Path(args.data).resolve()):
        raise ValueError(f"The output must be a .json file other than the data, got {args.output}.")
    report = evaluate(args.model, args.data, args.split, args.protocol, args.device, args.runtime)
    print(report)
    if args.output:
        report.save(args.output)
    return 0
