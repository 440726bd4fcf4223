"""`hf-pose3d evaluate`"""

import argparse
from pathlib import Path
from typing import Any

from .options import add_device_option


def add_command(commands: Any) -> None:
    summary = "Measure a checkpoint on a dataset, under a named protocol."
    parser = commands.add_parser("evaluate", help=summary, description=summary)
    parser.add_argument("--model", required=True, help="a bundled name, a folder or a Hub name")
    parser.add_argument("--data", required=True, help="a prepared folder, a Hub dataset, a COCO .json or an .npz")
    parser.add_argument("--split", help="by default test, else validation")
    parser.add_argument("--protocol", help="h36m, 3dhp, joints, mupots or coco; by default the dataset's own")
    parser.add_argument("-o", "--output", type=Path, help="a .json file for the figures")
    add_device_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..evaluation import evaluate  # only this command pays for importing datasets

    if args.output and (args.output.suffix.lower() != ".json" or args.output.resolve() == Path(args.data).resolve()):
        raise ValueError(f"The output must be a .json file other than the data, got {args.output}.")
    report = evaluate(args.model, args.data, args.split, args.protocol, args.device)
    print(report)
    if args.output:
        report.save(args.output)
    return 0
