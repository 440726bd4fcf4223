"""What the commands that give poses share."""

import argparse
import sys
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from hf_pose3d import Poses, Skeleton
from hf_pose3d.inference.motion_steps import NoSuchTrackError
from hf_pose3d.saving import Content, check_output, save_poses

_MOST_LISTED = 3


def options_from[T](args: argparse.Namespace, options_class: Callable[..., T]) -> T:
    names = {field.name for field in fields(options_class)}  # type: ignore[arg-type]
    return options_class(**{name: value for name, value in vars(args).items() if name in names and value is not None})


def check_outputs(args: argparse.Namespace, inputs: Iterable[Any], content: Content | None = None) -> None:
    """Refuse before the work what would fail after it."""
    taken = {Path(path).resolve() for path in inputs}
    for path in args.output:
        check_output(path, args.overwrite, content)
        if path.resolve() in taken and not args.overwrite:
            raise FileExistsError(f"{path} is one of the inputs. Choose another output name.")


def run_and_save(work: Callable[[], Poses], name: str, args: argparse.Namespace, target: Skeleton | None = None) -> int:
    """The exit code. A track that does not exist is an error, but does not cost the work."""
    try:
        poses, is_as_asked = work(), True
    except NoSuchTrackError as error:
        poses, is_as_asked = error.poses, False
        print(f"error: {error} All of them are kept.", file=sys.stderr)
    print(f"{name}: {describe(poses)}")
    return 0 if save_all(poses, args, target) and is_as_asked else 1


def save_all(poses: Poses, args: argparse.Namespace, target: Skeleton | None = None) -> bool:
    """Whether the result is complete and every output was written. One that fails does not cost the others."""
    poses = poses.to_skeleton(target) if target else poses
    succeeded = args.command == "convert" or all(source.is_complete for source in poses.sources)
    for path in args.output:
        try:
            written = save_poses(poses, path, args.overwrite)
        except (ValueError, OSError) as error:
            succeeded = False
            print(f"error: {path}: {error}", file=sys.stderr)
        else:
            more = f" and {len(written) - _MOST_LISTED} more" if len(written) > _MOST_LISTED else ""
            print(f"Wrote {', '.join(map(str, written[:_MOST_LISTED])) or 'nothing'}{more}")
    return succeeded


def describe(poses: Poses) -> str:
    if not len(poses):
        return "nobody in view"
    camera = poses.sources[0].camera
    focal = " (focal length assumed)" if camera.assumed else " (focal length from EXIF)" if camera.from_exif else ""
    distances = np.linalg.norm(poses.root, axis=1)
    if tracks := poses.tracks():
        lines = (
            f"\n  track {track_id}: {poses.time[rows[0]]:.1f} to {poses.time[rows[-1]]:.1f} s, "
            f"{distances[rows].min():.1f} to {distances[rows].max():.1f} m away"
            for track_id, rows in tracks.items()
        )
        return f"{poses.num_frames} frames{focal}" + "".join(lines)
    people = "1 person" if len(poses) == 1 else f"{len(poses)} people"
    if poses.num_frames > 1:
        return f"{people} in {poses.num_frames} images{focal}"
    return f"{people}, {', '.join(f'{distance:.1f}' for distance in distances)} m away{focal}"
