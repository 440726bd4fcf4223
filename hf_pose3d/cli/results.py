"""What the commands that give poses share."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from ..core import Camera, Poses
from ..motion.smoothing import DEFAULT_CUTOFF
from ..pipelines.motion_steps import MotionSteps
from ..saving import writer_for


def check_result_options(args: argparse.Namespace, inputs: Iterable[Path]) -> MotionSteps:
    """Refuse before the work what would fail after it."""
    Camera.for_image((1, 1), args.intrinsics)
    taken = {path.resolve() for path in inputs}
    for path in args.output:
        writer_for(path)
        if path.resolve() in taken:
            raise FileExistsError(f"{path} is one of the inputs. Choose another output name.")
    return MotionSteps(not args.raw, DEFAULT_CUTOFF if args.cutoff is None else args.cutoff, args.height, args.track)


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
