"""Video files, a frame at a time, as a player shows them."""

import math
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from ..core.camera import Calibration, Camera, Intrinsics, same_shape
from .atomic import RESULT_MARK, atomic_output

# The functions import these, since most work needs no video and PyAV is slow to load.
if TYPE_CHECKING:
    from .video_decoding import Decoded, Decoder
    from .video_filters import Display

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv"}
VIDEO_SUFFIXES |= {".mts", ".m2ts", ".ts", ".mpg", ".mpeg"}
_ROUNDING = 1e-6  # seconds
_READ_AHEAD = 3  # frames


@dataclass(frozen=True)
class Frame:
    number: int
    time: float
    image: Image.Image
    is_cut: bool  # a new shot has begun since the frame before
    full_image: Callable[[], Image.Image]  # at the video's own size, where `image` is at another


def is_video(path: Any) -> bool:
    return isinstance(path, str | PathLike) and Path(path).suffix.lower() in VIDEO_SUFFIXES


class VideoReader:
    """Yields every `stride`th frame from `start` to `end` seconds. Frames keep the file's numbers and times.

    After the last frame, `problem` describes any part of the range that could not be read.
    """

    def __init__(self, path: str | PathLike[str], start: float = 0, end: float | None = None, stride: int = 1) -> None:
        if stride < 1 or not 0 <= start < (math.inf if end is None else end):
            raise ValueError("stride must be at least 1, start must not be negative, and end must come after it.")
        self.path, self.start, self.end, self.stride = Path(path), start, math.inf if end is None else end, stride
        self.problem: str | None = None
        self._display: Display | None = None
        with self._open() as decoder:
            self.fps, self.duration = decoder.fps, decoder.duration

    @property
    def expected_frames(self) -> int | None:
        return math.ceil(max(min(self.end, self.duration) - self.start, 0) * self.fps / self.stride - 0.01) or None

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) as displayed."""
        return self._require_display().size

    def camera(self, intrinsics: Intrinsics | None = None) -> Camera:
        """The camera of the displayed frames. Intrinsics of stored pixels that are not square are stretched too."""
        stored = self._require_display().unstretched_size
        if intrinsics is None or stored == self.size:
            return Camera.for_image(self.size, intrinsics)
        own_size = intrinsics.image_size if isinstance(intrinsics, Calibration | Camera) else None
        if own_size and not same_shape(own_size, stored):
            return Camera.for_image(self.size, intrinsics)
        given = Camera.for_image(stored, intrinsics)
        across, down = self.size[0] / stored[0], self.size[1] / stored[1]
        fx, fy, cx, cy = (given.intrinsics * (across, down, across, down)).tolist()
        # Displayed pixels are square, so the right reading is the one that makes fx and fy alike.
        if abs(math.log(given.fx / given.fy)) < abs(math.log(fx / fy)):
            return Camera.for_image(self.size, intrinsics)
        sizes = "{}x{} and displayed at {}x{}".format(*stored, *self.size)
        warnings.warn(f"{self.path} is stored at {sizes}. The intrinsics were stretched with the frames.", stacklevel=2)
        return replace(given, fx=fx, fy=fy, cx=cx, cy=cy, width=self.size[0], height=self.size[1])

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def frames(self, size: tuple[int, int] | None = None) -> Iterator[Frame]:
        """With each `image` at (width, height). A thread decodes and scales while the caller works."""
        with self._open() as decoder, closing(self._read(decoder, size)) as frames, ThreadPoolExecutor(1) as thread:
            pending = deque(thread.submit(next, frames, None) for _ in range(_READ_AHEAD))
            while frame := pending.popleft().result():
                pending.append(thread.submit(next, frames, None))
                yield frame
            self.problem = ", and ".join(decoder.problems) or None

    def _read(self, decoder: Decoder, size: tuple[int, int] | None) -> Generator[Frame]:
        from .video_filters import deinterlace

        for (number, time, is_cut), stored in deinterlace(self._take(decoder)):
            display = self._require_display()
            image = display.show(stored, size or display.size)
            full_image = image.copy if image.size == display.size else partial(display.show, stored, display.size)
            yield Frame(number, time, image, is_cut, full_image)

    def _take(self, decoder: Decoder) -> Iterator[tuple[tuple[int, float, bool], Any]]:
        """Cuts are looked for in every frame, since those of a long stride have little in common."""
        from .video_cuts import flag_cuts
        from .video_filters import Thumbnails

        thumbnail, was_cut = Thumbnails(), False
        flagged = flag_cuts((decoded, thumbnail(decoded.frame)) for decoded in self._decode(decoder))
        for index, ((number, time, stored), is_cut) in enumerate(flagged):
            was_cut |= is_cut
            if index % self.stride == 0:
                yield (number, time, was_cut), stored
                was_cut = False

    def _decode(self, decoder: Decoder) -> Iterator[Decoded]:
        from .video_filters import Display

        for decoded in decoder.frames(self.start - _ROUNDING, self.end - _ROUNDING):
            self._display = self._display or Display(decoded.frame, decoder.pixel_aspect)
            yield decoded

    def _require_display(self) -> Display:
        if self._display is None:
            with self._open() as decoder:
                next(self._decode(decoder), None)
            if self._display is None:
                cause = ", and ".join(decoder.problems) or "the time range is past its end"
                raise ValueError(f"{self.path} has no frame to read: {cause}.")
        return self._display

    def _open(self) -> closing[Decoder]:
        from .video_decoding import Decoder

        return closing(Decoder(self.path))


def write_video(images: Iterable[tuple[float, Image.Image]], path: Path, fps: float) -> None:
    """H.264, from (seconds, picture) pairs of one even size."""
    import av

    tick = Fraction(1, 90_000)
    with atomic_output(path) as staged, av.open(str(staged), "w", format="mp4") as container:
        container.metadata["comment"] = RESULT_MARK
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), {"preset": "veryfast"})
        stream.cctx.pix_fmt, stream.cctx.time_base = "yuv420p", tick
        for index, (time, image) in enumerate(images):
            if index == 0:
                stream.cctx.width, stream.cctx.height = image.size
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = round(time / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
