"""What several commands share."""

import argparse
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import torch

from ..core import Camera, Poses
from ..motion.smoothing import DEFAULT_CUTOFF
from ..pipelines.motion_steps import MotionSteps
from ..saving import WRITERS, writer_for


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=_available_device, help="such as cpu or cuda:1 (a GPU if there is one)")


def add_result_options(parser: argparse.ArgumentParser) -> None:
    formats = " ".join(WRITERS)
    parser.add_argument("-o", "--output", action="append", type=Path, default=[], help=f"{formats}; may be repeated")
    parser.add_argument("--intrinsics", type=numbers, metavar="FX,FY,CX,CY", help="in pixels; assumed if not given")
    parser.add_argument("--height", type=float, help="everyone's height in metres, which fixes the scale")
    add_device_option(parser)
    motion = parser.add_argument_group("motion")
    motion.add_argument(
        "--track", type=int, action="append", metavar="ID", help="keep only this person; may be repeated"
    )
    motion.add_argument(
        "--cutoff", type=float, default=DEFAULT_CUTOFF, metavar="HZ", help="of the smoothing (%(default)g)"
    )
    motion.add_argument("--raw", action="store_true", help="the model's own output, with no smoothing")


def check_result_options(args: argparse.Namespace, inputs: Iterable[Path]) -> MotionSteps:
    """Refuse before the work what would fail after it."""
    Camera.for_image((1, 1), args.intrinsics)
    taken = {path.resolve() for path in inputs}
    for path in args.output:
        writer_for(path)
        if path.resolve() in taken:
            raise FileExistsError(f"{path} is one of the inputs. Choose another output name.")
    return MotionSteps(not args.raw, args.cutoff, args.height, args.track)


def save_all(poses: Poses, paths: Iterable[Path]) -> bool:
    """Whether every output was written. One that fails does not cost the others."""
    succeeded = True
    for path in paths:
        try:
            poses.save(path)
        except (ValueError, OSError) as error:
            succeeded = False
            print(f"error: {path}: {error}", file=sys.stderr)
    return succeeded


def describe(poses: Poses) -> str:
    if not len(poses):
        return "nobody in view"
    lens = " (focal length assumed)" if poses.sources[0].camera.assumed else ""
    distances = (poses.root**2).sum(1) ** 0.5
    if tracks := poses.tracks():
        lines = (
            f"\n  track {track_id}: {poses.time[rows[0]]:.1f} to {poses.time[rows[-1]]:.1f} s, "
            f"{distances[rows].min():.1f} to {distances[rows].max():.1f} m away"
            for track_id, rows in tracks.items()
        )
        return f"{poses.num_frames} frames{lens}" + "".join(lines)
    people = "1 person" if len(poses) == 1 else f"{len(poses)} people"
    if poses.num_frames > 1:
        return f"{people} in {poses.num_frames} images{lens}"
    return f"{people}, {', '.join(f'{distance:.1f}' for distance in distances)} m away{lens}"


def numbers(text: str) -> list[float]:
    return [float(word) for word in re.split(r"[,xX\s]+", text.strip())]


def _available_device(name: str) -> str:
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError) as error:
        raise argparse.ArgumentTypeError(f"{name} is not available here. Use cpu, or leave it out.") from error
    return name
