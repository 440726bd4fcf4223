"""Video files and live frames, through any estimator."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from ..core import Poses, Source
from ..core.errors import IncompleteVideoWarning
from ..formats.video import VideoReader
from ..motion import Tracker, track
from ..motion.tracking import drop_short_tracks
from .motion_steps import LiveMotionSteps, apply_motion_steps
from .options import EstimationOptions

if TYPE_CHECKING:
    from .estimator import Estimator

_SHORTEST_TRACK = 0.2  # seconds; someone seen for less is taken for a false detection


def estimate_video(estimator: Estimator, path: str | PathLike[str], options: EstimationOptions) -> Poses:
    """Tracked people. Damage or Ctrl-C ends the work early, with a warning, and keeps what was done."""
    video = VideoReader(path, options.start, options.end, options.stride)
    numbers: list[int] = []
    times: list[float] = []
    people: list[Poses] = []

    def images() -> Iterator[Any]:
        for frame in tqdm(video, video.path.name, video.expected_frames, unit="frame", disable=None):
            numbers.append(frame.number)
            times.append(frame.time)
            yield frame.image

    try:
        for found in estimator.stream(images(), options):
            people.append(found)
    except KeyboardInterrupt:
        if not people:
            raise
        video.problem = f"it was interrupted at {times[len(people) - 1]:.1f} s"
    if not people:
        raise ValueError(f"{video.path} has no frame to read: {video.problem or 'the time range is past its end'}.")
    if video.problem:
        warnings.warn(f"{video.path}: {video.problem}. The frames that were read are kept.", IncompleteVideoWarning, 2)

    joined = Poses.concatenate(people)
    source = Source(str(video.path), joined.camera, numbers[len(people) - 1] + 1, is_complete=video.problem is None)
    poses = track(
        replace(joined, frame=np.take(numbers, joined.frame), time=np.take(times, joined.frame), sources=(source,))
    )
    if options.smooth:
        poses = drop_short_tracks(poses, min(max(2, round(_SHORTEST_TRACK * video.fps / video.stride)), len(people)))
    return apply_motion_steps(poses, options)


def estimate_live(estimator: Estimator, images: Iterable[Any], options: EstimationOptions) -> Iterator[Poses]:
    """Each frame's tracked people, as soon as it arrives. Smoothing looks only at the past."""
    tracker, steps = Tracker(), LiveMotionSteps(options)
    for number, people in enumerate(estimator.stream(images, options)):
        source = Source("", people.camera, continues=number > 0)
        yield steps(tracker(replace(people, time=np.full(len(people), number / options.fps), sources=(source,))))
