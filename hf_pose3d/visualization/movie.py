"""A clip's overlay beside its 3D view, as a video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from ..core import Poses
from ..formats.video import VideoReader, is_video, write_video
from ..motion.trajectories import frame_rate
from .picture import MAX_PICTURES, side_by_side
from .scene import Scene

_HEIGHT = 540
_SAME_TIME = 1e-4  # seconds


def write_movie(poses: Poses, path: Path) -> None:
    """Over the video that the poses came from, if it is still there, from the first person seen to the last."""
    if len(poses.sources) > 1 or not poses.tracks():
        raise ValueError("An .mp4 shows the tracked people of one clip. For photos, or for nobody, use .png.")
    by_frame, scene, fps, camera = poses.frames(), Scene(poses, _HEIGHT), frame_rate(poses), poses.camera
    frames = range(min(by_frame), max(by_frame) + 1, int(np.diff(list(by_frame)).min()) if len(by_frame) > 1 else 1)
    if len(frames) > 10 * MAX_PICTURES:
        raise ValueError(f"{len(frames):,} frames are too many for a video; the limit is {10 * MAX_PICTURES:,}.")
    times = poses.time[[rows[0] for rows in by_frame.values()]]

    def backgrounds() -> Iterator[tuple[int | None, float, Image.Image | None]]:
        video = _source_video(poses, frames.step)
        if video is None:
            yield from ((number, index / fps, None) for index, number in enumerate(frames))
            return
        numbers = list(by_frame)
        # By time, since the numbers after damage depend on where reading began.
        for frame in video:
            nearest = min(int(np.searchsorted(times, frame.time - _SAME_TIME)), len(times) - 1)
            is_match = abs(times[nearest] - frame.time) <= _SAME_TIME
            yield numbers[nearest] if is_match else None, frame.time - times[0], frame.image

    def pictures() -> Iterator[tuple[float, Image.Image]]:
        for number, time, image in tqdm(backgrounds(), path.name, len(frames), unit="frame", disable=None):
            rows = np.empty(0, int) if number is None else by_frame.get(number, np.empty(0, int))
            yield time, side_by_side(poses[rows], image, camera, scene.draw(rows))

    write_video(pictures(), path, fps)


def _source_video(poses: Poses, stride: int) -> VideoReader | None:
    """None if the file is gone, or if another video has its name."""
    name = poses.sources[0].name
    if not (is_video(name) and Path(name).is_file()):
        return None
    video = VideoReader(name, poses.time.min(), poses.time.max() + _SAME_TIME, stride)
    return video if video.size == poses.camera.image_size else None
