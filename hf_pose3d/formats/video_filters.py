"""Decoded frames as a player shows them, by FFmpeg's filters."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from threading import Lock
from typing import Any

import av
import av.filter
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from .video_cuts import THUMBNAIL

_HDR_TRANSFERS = (16, 18)  # PQ and HLG
# HDR's reference white becomes white. FFmpeg's perceptual intent would leave it at 60 %.
_TO_SDR = "out_transfer=iec61966-2-1:out_primaries=bt709:intent=relative_colorimetric"


class Display:
    """Stretches, turns, mirrors and tone-maps frames that are like `first`, at any size."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float) -> None:
        side_data = first.side_data.get("DISPLAYMATRIX")
        # A stored point (x, y) is shown at (x, y) @ matrix.
        matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2] if side_data else np.eye(2)
        self._is_transposed = abs(int(matrix[0, 1])) > abs(int(matrix[0, 0]))
        directions = np.diagonal(matrix[::-1] if self._is_transposed else matrix)
        self._turns = [("transpose", "cclock_flip")] if self._is_transposed else []
        self._turns += [(flip, "") for flip, sign in zip(("hflip", "vflip"), directions, strict=True) if sign < 0]
        self.size = self._swapped((round(first.width * pixel_aspect) or 1, first.height))
        self.unstretched_size = self._swapped((first.width, first.height))
        self._graphs: dict[tuple[Any, ...], tuple[av.filter.Graph, Lock]] = {}

    def show(self, frame: av.VideoFrame, size: tuple[int, int]) -> Image.Image:
        key = size, _layout(frame), frame.color_trc
        if key not in self._graphs:
            width, height = self._swapped(size)
            filters = [("scale", f"{width}:{height}:flags=bilinear")]
            if frame.color_trc in _HDR_TRANSFERS:
                # Tone mapping is slow, so it comes after the scaling.
                filters += [("format", "yuv444p10"), ("scale", _TO_SDR)]
            self._graphs[key] = _graph(frame, [*filters, ("format", "rgb24"), *self._turns]), Lock()
        graph, lock = self._graphs[key]
        with lock:
            graph.vpush(frame)
            return Image.fromarray(graph.vpull().to_ndarray())

    def _swapped(self, size: tuple[int, int]) -> tuple[int, int]:
        return (size[1], size[0]) if self._is_transposed else size


class Thumbnails:
    """Frames as small grey squares."""

    def __init__(self) -> None:
        self._sample, self._average = VideoReformatter(), VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        # Averaging a sample of the pixels is several times as fast as averaging them all.
        side = 4 * THUMBNAIL
        sample = self._sample.reformat(frame, side, side, "gray", interpolation="POINT", threads=1)
        return self._average.reformat(sample, THUMBNAIL, THUMBNAIL, interpolation="AREA", threads=1).to_ndarray()


def deinterlace[T](frames: Iterable[tuple[T, av.VideoFrame]]) -> Iterator[tuple[T, av.VideoFrame]]:
    """Of (label, frame) pairs. A frame that is flagged as interlaced becomes the picture at its first field."""
    for (is_interlaced, _), run in groupby(frames, lambda item: (item[1].interlaced_frame, _layout(item[1]))):
        yield from (_bwdif if is_interlaced else iter)(run)


def _bwdif[T](frames: Iterable[tuple[T, av.VideoFrame]]) -> Iterator[tuple[T, av.VideoFrame]]:
    graph, labels = None, deque[T]()

    def pull(graph: av.filter.Graph) -> Iterator[tuple[T, av.VideoFrame]]:
        with suppress(av.BlockingIOError, av.EOFError):
            while frame := graph.vpull():
                yield labels.popleft(), frame

    for index, (label, frame) in enumerate(frames):
        graph = graph or _graph(frame, [("bwdif", "mode=send_frame")])
        frame.pts = index  # the filter drops a frame that has none
        labels.append(label)
        graph.vpush(frame)
        yield from pull(graph)
    if graph:
        graph.vpush(None)
        yield from pull(graph)


def _layout(frame: av.VideoFrame) -> tuple[Any, ...]:
    """What a filter graph is built for."""
    return frame.format.name, frame.colorspace, frame.color_range


def _graph(frame: av.VideoFrame, filters: list[tuple[str, str]]) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.threads = 1  # the model has the other cores
    nodes = [graph.add(name, arguments or None) for name, arguments in filters]
    graph.link_nodes(graph.add_buffer(frame), *nodes, graph.add("buffersink")).configure()
    return graph
