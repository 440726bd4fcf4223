"""`hf-pose3d export`"""

import argparse

from hf_pose3d.formats.atomic import check_writable
from hf_pose3d.inference.loading import load_model
from hf_pose3d.runtimes import export_onnx


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".onnx":
        raise ValueError(f"The output must be an .onnx file, got {args.output}.")
    check_writable(args.output, args.overwrite)
    difference = export_onnx(load_model(args.model), args.output, args.int8)
    checked = "Before quantising, at" if args.int8 else "At"
    print(f"Wrote {args.output}. {checked} a second input size, it is within {difference:.1g} of the model.")
    return 0
