"""Video files, a frame at a time."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from .atomic import atomic_output

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm"}
# FFmpeg goes by content, and a playlist named clip.mp4 would make it open other files and addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi"}
_SHORTFALL = 0.5  # seconds missing at the end, from which a video counts as cut off
_MICROSECONDS = 10**6


class Frame(NamedTuple):
    number: int
    time: float
    image: Image.Image


def is_video(path: Any) -> bool:
    return isinstance(path, str | PathLike) and Path(path).suffix.lower() in VIDEO_SUFFIXES


class VideoReader:
    """Yields every `stride`th frame from `start` to `end` seconds, as displayed. Frames keep the file's numbers.

    Damage ends the iteration, and is then described in `problem`.
    """

    def __init__(self, path: str | PathLike[str], start: float = 0, end: float | None = None, stride: int = 1) -> None:
        if stride < 1 or start < 0 or (end is not None and end <= start):
            raise ValueError("stride must be at least 1, start must not be negative, and end must come after it.")
        self.path, self.start, self.end, self.stride = Path(path), start, math.inf if end is None else end, stride
        self.problem: str | None = None
        with self._open() as container:
            stream = container.streams.video[0]
            self.fps = float(stream.average_rate or stream.guessed_rate or 30)
            self.duration = _declared_duration(container, stream)

    @property
    def expected_frames(self) -> int | None:
        return math.ceil(max(min(self.end, self.duration) - self.start, 0) * self.fps / self.stride - 0.01) or None

    def __iter__(self) -> Iterator[Frame]:
        import av

        first_stamp, time, taken = None, -1 / self.fps, 0
        with self._open() as container:
            stream = container.streams.video[0]
            try:
                for number, frame in enumerate(container.decode(stream)):
                    first_stamp = (frame.time or 0) if first_stamp is None else first_stamp
                    stamp = -1 if frame.time is None or container.format.name == "avi" else frame.time - first_stamp
                    # AVI keeps no presentation times, and time must not stand still.
                    time = stamp if stamp > time else time + 1 / self.fps
                    if time >= self.end - 1e-6:
                        return
                    if time >= self.start - 1e-6:
                        if taken % self.stride == 0:
                            yield Frame(number, time, _as_displayed(frame, stream.sample_aspect_ratio))
                        taken += 1
            except av.FFmpegError as error:
                self.problem = f"it is damaged after {max(time, 0):.1f} s ({error.strerror})"
                return
        if time + max(_SHORTFALL, 2 / self.fps) < self.duration:
            self.problem = f"it is cut off at {max(time, 0):.1f} s of {self.duration:.1f} s"

    def _open(self) -> Any:
        import av  # in each function, since most work needs no video

        if not self.path.is_file():
            raise FileNotFoundError(f"There is no file {self.path}.")
        try:
            container = av.open(str(self.path.resolve()), container_options=_CONTAINERS)
        except av.FFmpegError as error:
            raise ValueError(f"{self.path} is not a readable video; an MP4 that was cut off has no index.") from error
        if not container.streams.video:
            container.close()
            raise ValueError(f"{self.path} has no picture.")
        return container


def write_video(images: Iterable[tuple[float, Image.Image]], path: Path, fps: float) -> None:
    """H.264, from (seconds, picture) pairs of one even size."""
    import av

    tick = Fraction(1, 90_000)
    with atomic_output(path) as staged, av.open(str(staged), "w", format="mp4") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), {"preset": "veryfast"})
        stream.cctx.pix_fmt, stream.cctx.time_base = "yuv420p", tick
        for index, (time, image) in enumerate(images):
            if index == 0:
                stream.cctx.width, stream.cctx.height = image.size
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = round(time / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _declared_duration(container: Any, stream: Any) -> float:
    """The picture's own: the container's may be that of a longer sound track. 0 if it is not known."""
    if container.format.name == "avi" and stream.average_rate:
        return float(stream.frames / stream.average_rate)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / _MICROSECONDS if len(container.streams) == 1 else 0


def _as_displayed(frame: Any, pixel_aspect: Fraction | None) -> Image.Image:
    # Eight times as fast as `to_image`.
    image = Image.fromarray(frame.to_ndarray(format="rgb24", width=round(frame.width * (pixel_aspect or 1))))
    return image.rotate(frame.rotation, expand=True) if frame.rotation else image
