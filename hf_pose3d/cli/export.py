"""`hf-pose3d export`"""

import argparse

from transformers import AutoModelForPoseEstimation

from ..checkpoints import load_config, resolve_checkpoint
from ..runtimes import export_onnx


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".onnx" or args.output.is_dir():
        raise ValueError(f"The output must be an .onnx file, got {args.output}.")
    config = load_config(args.model)
    model = AutoModelForPoseEstimation.from_pretrained(
        resolve_checkpoint(args.model), config=config, trust_remote_code=False
    )
    difference = export_onnx(model, args.output, args.int8)
    checked = "Before quantising, at" if args.int8 else "At"
    print(f"Wrote {args.output}. {checked} a second input size, it is within {difference:.1g} of the model.")
    return 0
