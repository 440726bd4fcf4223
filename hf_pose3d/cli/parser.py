"""The commands' arguments. This imports nothing slow, so that help and usage errors come at once."""

import argparse
import re
from pathlib import Path

from .. import __version__
from ..core import SKELETONS
from ..saving import SUFFIXES

_CHECKPOINT = "a bundled name, a folder or a Hub name"
Parser = argparse.ArgumentParser


def build_parser() -> Parser:
    parser = Parser(prog="hf-pose3d", description="3D human pose, in metres.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for name, add_arguments, summary in (
        ("predict", _predict, "Find the 3D poses of everyone in photos or a video."),
        ("lift", _lift, "Lift another tool's 2D keypoints to 3D."),
        ("evaluate", _evaluate, "Measure a checkpoint on a dataset, under a named protocol."),
        ("export", _export, "Write a checkpoint as an ONNX file, and check that file."),
        ("push", _push, "Upload a checkpoint or a prepared dataset to the Hugging Face Hub."),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def _predict(parser: Parser) -> None:
    parser.add_argument("inputs", nargs="*", type=Path, metavar="INPUT", help="photos, folders of photos, or one video")
    parser.add_argument("--example", action="store_true", help="use a public-domain photo that is installed already")
    parser.add_argument("--model", help=f"{_CHECKPOINT} (edd-small, or dcgct-body as the lifter)")
    parser.add_argument("--threshold", type=float, help="the least score of a person (the checkpoint's own)")
    parser.add_argument("--size", type=int, metavar="PIXELS", help="the longer side at which the model sees an image")
    parser.add_argument(
        "--lifted-share", type=float, metavar="0..1", help="of each depth, from the lifter (the checkpoint's own)"
    )
    parser.add_argument("--skeleton", choices=SKELETONS, metavar="NAME", help="the output's joints, such as coco17")
    _add_result_options(parser)
    video = parser.add_argument_group("video")
    video.add_argument("--start", type=float, default=0, metavar="SECONDS")
    video.add_argument("--end", type=float, metavar="SECONDS")
    video.add_argument("--stride", type=int, default=1, metavar="N", help="look at every Nth frame")
    top_down = parser.add_argument_group("lifting the output of a 2D pose model")
    top_down.add_argument("--keypoint-model", metavar="NAME", help="such as usyd-community/vitpose-base-simple")
    top_down.add_argument("--detector", metavar="NAME", help="a transformers detector or an EDD checkpoint (edd-small)")
    top_down.add_argument("--box", type=numbers, action="append", metavar="X,Y,W,H", help="a person; may be repeated")


def _lift(parser: Parser) -> None:
    formats = "OpenPose, AlphaPose, MMPose, COCO, Ultralytics, VideoPose3D, DeepLabCut, .npy, .npz or .csv"
    parser.add_argument("input", type=Path, metavar="FILE_OR_FOLDER", help=formats)
    parser.add_argument("--model", help=f"{_CHECKPOINT} (dcgct-body-27f for a clip, else dcgct-body)")
    parser.add_argument(
        "--skeleton", choices=SKELETONS, metavar="NAME", help="the input's joint order, if it does not say"
    )
    parser.add_argument("--image-size", type=numbers, metavar="WIDTHxHEIGHT", help="if the input does not say")
    parser.add_argument("--fps", type=float, help="the frame rate; 30 if the input does not say")
    parser.add_argument("--sequence", action=argparse.BooleanOptionalAction, help="whether the images are one clip")
    parser.add_argument("--causal", action="store_true", help="let no frame depend on a later one")
    _add_result_options(parser)


def _evaluate(parser: Parser) -> None:
    parser.add_argument("--model", required=True, help=_CHECKPOINT)
    parser.add_argument("--data", required=True, help="a prepared folder, a Hub dataset, a COCO .json or an .npz")
    parser.add_argument("--split", help="by default test, else validation")
    parser.add_argument("--protocol", help="h36m, 3dhp, joints, mupots or coco; by default the dataset's own")
    parser.add_argument("-o", "--output", type=Path, help="a .json file for the figures")
    _add_machine_options(parser)


def _export(parser: Parser) -> None:
    parser.add_argument("--model", required=True, help=_CHECKPOINT)
    parser.add_argument("-o", "--output", type=Path, required=True, help="an .onnx file")
    parser.add_argument("--int8", action="store_true", help="quantise the transformer's matrix products")


def _push(parser: Parser) -> None:
    parser.add_argument("source", metavar="NAME_OR_FOLDER", help="a bundled checkpoint, a run, or a prepared dataset")
    parser.add_argument("repo_id", metavar="REPOSITORY", help="such as your-name/your-model")
    parser.add_argument("--public", action="store_true", help="make a new repository public instead of private")


def _add_machine_options(parser: Parser) -> None:
    parser.add_argument("--device", type=_available_device, help="such as cpu or cuda:1 (a GPU if there is one)")
    parser.add_argument("--runtime", default="torch", help="torch (the default), bf16, onnx, int8, or an .onnx file")


def _add_result_options(parser: Parser) -> None:
    formats = " ".join(SUFFIXES)
    parser.add_argument("-o", "--output", action="append", type=Path, default=[], help=f"{formats}; may be repeated")
    parser.add_argument("--intrinsics", type=numbers, metavar="FX,FY,CX,CY", help="in pixels; assumed if not given")
    parser.add_argument("--height", type=float, help="everyone's height in metres, which fixes the scale")
    _add_machine_options(parser)
    motion = parser.add_argument_group("motion")
    motion.add_argument(
        "--track", type=int, action="append", metavar="ID", help="keep only this person; may be repeated"
    )
    motion.add_argument("--cutoff", type=float, metavar="HZ", help="of the smoothing")
    motion.add_argument("--raw", action="store_true", help="the model's own output, with no smoothing")


def numbers(text: str) -> list[float]:
    return [float(word) for word in re.split(r"[,xX\s]+", text.strip())]


def _available_device(name: str) -> str:
    import torch

    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise argparse.ArgumentTypeError(f"{name} is not available here. Use cpu, or leave it out.") from error
    return name
