"""The commands' arguments. An option's `dest` is its name in `hf_pose3d.inference.options`."""

import argparse
import math
import re
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

_CHECKPOINT = "a bundled name, a folder or a Hub name"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See {self.prog} --help.\n")


def build_parser() -> Parser:
    parser = Parser(prog="hf-pose3d", description="3D human pose, in metres.", suggest_on_error=True)
    parser.add_argument("--version", action="version", version=version("hf_pose3d"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for name, add_arguments, summary in (
        ("predict", _predict, "Find the 3D poses of everyone in photos or a video."),
        ("lift", _lift, "Lift another tool's 2D keypoints to 3D."),
        ("convert", _convert, "Write a saved result in other formats."),
        ("evaluate", _evaluate, "Measure a checkpoint on a dataset, under a named protocol."),
        ("export", _export, "Write a checkpoint as an ONNX file from pixels to poses, and check that file."),
        ("push", _push, "Upload a checkpoint or a prepared dataset to the Hugging Face Hub."),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def _predict(parser: Parser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="photos, folders of photos, or one video")
    parser.add_argument("--example", action="store_true", help="use a public-domain photo that is installed already")
    parser.add_argument("--model", help=f"{_CHECKPOINT}; with --keypoint-model, the lifter")
    parser.add_argument("--threshold", type=float, help="the least score of a person (the checkpoint's own)")
    parser.add_argument("--size", type=int, metavar="PIXELS", help="the longer side at which the model sees an image")
    parser.add_argument(
        "--lifted-share", type=float, metavar="0..1", help="of each depth, from the lifter (the checkpoint's own)"
    )
    parser.add_argument("--skeleton", metavar="NAME", help="the output's joints, such as coco17")
    _add_model_options(parser)
    _add_result_options(parser)
    video = parser.add_argument_group("video")
    video.add_argument("--start", type=float, metavar="SECONDS")
    video.add_argument("--end", type=float, metavar="SECONDS")
    video.add_argument("--stride", type=int, metavar="N", help="look at every Nth frame")
    video.add_argument("--track-crops", action="store_true", help="look mostly where people last were, which is faster")
    video.add_argument("--batch-size", type=int, metavar="N", help="frames in a pass of the model, for a GPU")
    top_down = parser.add_argument_group("lifting the output of a 2D pose model")
    top_down.add_argument("--keypoint-model", metavar="NAME", help="such as usyd-community/vitpose-base-simple")
    top_down.add_argument("--detector", metavar="NAME", help="a transformers detector or an EDD checkpoint")
    top_down.add_argument(
        "--box", dest="boxes", type=numbers, action="append", metavar="X,Y,W,H", help="a person; may be repeated"
    )


def _lift(parser: Parser) -> None:
    formats = "from OpenPose, MediaPipe, AlphaPose, MMPose, Ultralytics, DeepLabCut and others, or an array or a table"
    parser.add_argument("input", type=Path, metavar="FILE_OR_FOLDER", help=formats)
    parser.add_argument("--model", help=f"{_CHECKPOINT} (dcgct-body-27f for a clip, else dcgct-body)")
    parser.add_argument(
        "--skeleton", metavar="NAME", help="the input's joint order, such as coco17, if it does not say"
    )
    parser.add_argument("--image-size", type=numbers, metavar="WIDTHxHEIGHT", help="if the input does not say")
    parser.add_argument("--fps", type=float, help="the frame rate; 30 if the input does not say")
    parser.add_argument("--sequence", action=argparse.BooleanOptionalAction, help="whether the images are one clip")
    parser.add_argument("--min-confidence", type=float, metavar="0..1", help="weaker joints count as missing (0.1)")
    parser.add_argument("--no-check", dest="check", action="store_false", help="lift even what seems to be no person")
    _add_model_options(parser)
    _add_result_options(parser)


def _convert(parser: Parser) -> None:
    parser.add_argument("input", type=Path, metavar="RESULT", help="an .npz, .json or .csv from predict or lift")
    parser.add_argument("--skeleton", metavar="NAME", help="the output's joints, such as coco17")
    _add_result_options(parser, is_converting=True)


def _evaluate(parser: Parser) -> None:
    parser.add_argument("--model", required=True, help=_CHECKPOINT)
    parser.add_argument("--data", required=True, help="a prepared folder, a Hub dataset, a COCO .json or an .npz")
    parser.add_argument("--split", help="by default test, else validation")
    parser.add_argument("--protocol", help="h36m, 3dhp, joints, mupots or coco; by default the dataset's own")
    parser.add_argument("-o", "--output", type=Path, help="a .json file for the figures")
    _add_overwrite(parser)
    _add_machine_options(parser)


def _export(parser: Parser) -> None:
    parser.add_argument("--model", required=True, help=_CHECKPOINT)
    parser.add_argument("-o", "--output", type=Path, required=True, help="an .onnx file")
    parser.add_argument("--int8", action="store_true", help="quantise convolutions and matrix products")
    _add_overwrite(parser)


def _push(parser: Parser) -> None:
    parser.add_argument("source", metavar="NAME_OR_FOLDER", help="a bundled checkpoint, a run, or a prepared dataset")
    parser.add_argument("repo_id", metavar="REPOSITORY", help="such as your-name/your-model")
    parser.add_argument("--public", action="store_true", help="needed for a repository that is, or is to be, public")


def _add_overwrite(parser: Parser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace files that are not earlier results, too")


def _add_machine_options(parser: Parser) -> None:
    parser.add_argument("--device", type=_available_device, help="such as cpu or cuda:1 (a GPU if there is one)")
    parser.add_argument("--runtime", default="torch", help="torch (the default), bf16, onnx, int8, or an .onnx file")


def _add_model_options(parser: Parser) -> None:
    meaning = "in pixels, or a calibration file from OpenCV or Pose2Sim; otherwise from EXIF, or assumed"
    parser.add_argument("--intrinsics", type=_numbers_or_file, metavar="FX,FY,CX,CY|FILE", help=meaning)
    _add_machine_options(parser)


def _add_result_options(parser: Parser, is_converting: bool = False) -> None:
    formats = ".npz .json .csv .bvh .glb .trc .c3d .mot .angles.csv .png .mp4 .html; may be repeated"
    parser.add_argument("-o", "--output", action="append", type=Path, default=[], required=is_converting, help=formats)
    _add_overwrite(parser)
    motion = parser.add_argument_group("motion")
    motion.add_argument("--height", type=float, help="everyone's height in metres, which fixes the scale")
    motion.add_argument(
        "--track", dest="tracks", type=int, action="append", metavar="ID", help="keep only this person; may be repeated"
    )
    motion.add_argument("--cutoff", type=float, metavar="HZ", help="of the smoothing")
    motion.add_argument("--causal", action="store_true", help="let no frame depend on a later one")
    motion.add_argument("--raw", dest="smooth", action="store_false", help="the model's own output, not smoothed")


def numbers(text: str) -> list[float]:
    values = [float(word) for word in re.split(r"[,xX\s]+", text.strip())]
    if not all(map(math.isfinite, values)):
        raise ValueError(text)
    return values


def _numbers_or_file(text: str) -> list[float] | str:
    try:
        return numbers(text)
    except ValueError:
        return text


def _available_device(name: str) -> str:
    import torch

    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise argparse.ArgumentTypeError(f"{name} is not available here. Use cpu, or leave it out.") from error
    return name
