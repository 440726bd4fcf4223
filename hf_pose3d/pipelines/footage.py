"""Video files and live frames, through any function from a picture to `Poses`."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from ..core import Poses, Source
from ..formats.video import VideoReader
from ..motion import LiveSmoother, Tracker, track
from ..motion.tracking import drop_short_tracks
from .motion_steps import MotionSteps

Estimator = Callable[[Any], Poses]
_FLICKER = 0.2  # seconds; someone seen for less is taken for a false detection


class IncompleteVideoWarning(UserWarning):
    """The result covers only the start of the video."""


def estimate_video(estimate: Estimator, video: VideoReader, steps: MotionSteps) -> Poses:
    """Tracked people. Damage or Ctrl-C ends the work early, with a warning, and keeps what was done."""
    parts: list[tuple[int, float, Poses]] = []
    try:
        for frame in tqdm(video, video.path.name, video.expected_frames, unit="frame", disable=None):
            parts.append((frame.number, frame.time, estimate(frame.image)))
    except KeyboardInterrupt:
        if not parts:
            raise
        video.problem = f"it was interrupted at {parts[-1][1]:.1f} s"
    if not parts:
        raise ValueError(f"{video.path} has no frame to read: {video.problem or 'the time range is past its end'}.")
    if video.problem:
        warnings.warn(f"{video.path}: {video.problem}. The frames before that are kept.", IncompleteVideoWarning, 2)

    numbers, times, people = zip(*parts, strict=True)
    joined = Poses.concatenate(people)
    if len({source.camera for source in joined.sources}) > 1:
        raise ValueError(f"{video.path} changes its picture size. Cut it there, or scale it to one size.")
    source = Source(str(video.path), joined.camera, numbers[-1] + 1, is_complete=video.problem is None)
    poses = track(
        replace(joined, frame=np.take(numbers, joined.frame), time=np.take(times, joined.frame), sources=(source,))
    )
    if steps.smooth:
        poses = drop_short_tracks(poses, min(max(2, round(_FLICKER * video.fps / video.stride)), len(parts)))
    return steps(poses)


def estimate_live(estimate: Estimator, images: Iterable[Any], fps: float, steps: MotionSteps) -> Iterator[Poses]:
    """Each frame's tracked people, as soon as it arrives. Smoothing looks only at the past."""
    tracker, smoother = Tracker(), LiveSmoother(steps.cutoff)
    for number, image in enumerate(images):
        people = estimate(image)
        source = Source("", people.camera, continues=number > 0)
        people = tracker(replace(people, time=np.full(len(people), number / fps), sources=(source,)))
        yield steps.select_and_scale(smoother(people) if steps.smooth else people)
