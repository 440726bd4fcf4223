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
from ..motion.tracking import MAX_GAP, drop_short_tracks
from .crop_refinement import CropSchedule
from .inputs import Photo, local_file, name_of, read_photo
from .motion_steps import LiveMotionSteps, apply_motion_steps
from .options import EstimationOptions

if TYPE_CHECKING:
    from .estimator import Estimator

_SHORTEST_TRACK = 0.2  # seconds; someone seen for less is taken for a false detection


def estimate_video(estimator: Estimator, source: str | PathLike[str], options: EstimationOptions) -> Poses:
    """Tracked people. Damage or Ctrl-C gives a warning, and what was done is kept."""
    with local_file(source) as path:
        video = VideoReader(path, options.start, options.end, options.stride)
        frames, people = _estimate_frames(estimator, video, options)
    if video.problem:
        message = f"{name_of(source)}: {video.problem}. The frames that were read are kept."
        warnings.warn(message, IncompleteVideoWarning, 2)

    numbers, times, is_cut = map(np.array, zip(*frames, strict=True))
    joined, step = Poses.concatenate(people), video.stride / video.fps
    clip = Source(name_of(source), joined.camera, int(numbers[-1]) + 1, is_complete=video.problem is None)
    poses = replace(joined, frame=numbers[joined.frame], time=times[joined.frame], sources=(clip,))
    poses = track(poses, _max_gap(step), numbers[is_cut].tolist())
    if options.smooth and step < _SHORTEST_TRACK * 2:  # with a longer step, one sighting may be all that there is
        poses = drop_short_tracks(poses, min(max(2, round(_SHORTEST_TRACK / step)), len(people)))
    return apply_motion_steps(poses, options)


def _estimate_frames(
    estimator: Estimator, video: VideoReader, options: EstimationOptions
) -> tuple[list[tuple[int, float, bool]], list[Poses]]:
    """Each frame's number, time and whether it starts a shot; and its people."""
    camera, schedule = video.camera(options.intrinsics), CropSchedule()
    frames, people = [], []

    def photos() -> Iterator[Photo]:
        decoded = video.frames(estimator.input_size(camera.image_size, options))
        for frame in tqdm(decoded, video.path.name, video.expected_frames, unit="frame", disable=None):
            frames.append((frame.number, frame.time, frame.is_cut))
            yield Photo("", frame.image, camera, frame.full_image, schedule.at(frame.time, frame.is_cut))

    try:
        for found in estimator.stream(photos(), options):
            people.append(found)
    except KeyboardInterrupt:
        if not people:
            raise
        video.problem = f"it was interrupted at {frames[len(people) - 1][1]:.1f} s"
    return frames[: len(people)], people


def estimate_live(
    estimator: Estimator, images: Iterable[Any], fps: float, options: EstimationOptions
) -> Iterator[Poses]:
    """Each frame's tracked people, as soon as it arrives. Smoothing looks only at the past."""
    tracker, steps, schedule = Tracker(_max_gap(1 / fps)), LiveMotionSteps(options), CropSchedule()
    photos = (
        replace(read_photo(image, options.intrinsics), crops=schedule.at(number / fps))
        for number, image in enumerate(images)
    )
    for number, people in enumerate(estimator.stream(photos, options)):
        source = Source("", people.camera, continues=number > 0)
        yield steps(tracker(replace(people, time=np.full(len(people), number / fps), sources=(source,))))


def _max_gap(step: float) -> float:
    """A track outlasts one missed frame, however far apart the frames are."""
    return max(MAX_GAP, 2.5 * step)
