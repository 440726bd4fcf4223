"""A video file's frames as stored, with their numbers and times, and what is wrong with the file."""

import math
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av

from ..core.images import MAX_PIXELS

# FFmpeg goes by content, and a playlist named clip.mp4 would make it open other files and addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv"}
_SHORTFALL = 0.5  # seconds missing at the end, from which a video counts as cut off
_RESTART = 1.0  # seconds that stamps go back where two recordings were joined
_REORDERING = 4  # frames by which a key frame may be stored before its turn
_MOST_STRETCH = 4  # a pixel of any other shape is a damaged header
_MOST_HELD = 2**28  # bytes of packets that wait for the start of the range


class Decoded(NamedTuple):
    number: int
    time: float
    frame: av.VideoFrame


class Decoder:
    """One pass over a file. Times and `duration` count from the container's start, as a player's do."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise FileNotFoundError(f"There is no file {path}.")
        try:
            self._container = av.open(str(path.resolve()), container_options=_CONTAINERS)
        except av.FFmpegError as error:
            raise ValueError(f"{path} is not a readable video; an MP4 that was cut off has no index.") from error
        stream: Any = self._container.streams.best("video")
        self._stream = stream
        if stream is None or stream.cctx is None:
            self.close()
            raise ValueError(f"{path} has no picture that can be decoded.")
        self._stream.cctx.options = {"max_pixels": str(MAX_PIXELS)}
        self._is_avi = self._container.format.name == "avi"
        self._origin = 0 if self._is_avi else (self._container.start_time or 0) / av.time_base
        self.fps = float(self._stream.average_rate or self._stream.guessed_rate or 30)
        aspect = float(self._stream.sample_aspect_ratio or 1)
        self.pixel_aspect = aspect if 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH else 1.0
        self.duration = self._declared_duration()
        self.problems: list[str] = []
        self._number = 0

    def close(self) -> None:
        self._container.close()

    def frames(self, start: float = 0, end: float = math.inf) -> Iterator[Decoded]:
        """From `start` up to `end`. Damage is skipped, up to the next key frame."""
        time, shift, size, damage = -math.inf, 0.0, None, list[tuple[float, float]]()
        is_damaged = False
        for stamp, frame in self._decode(start):
            if frame is None or (is_damaged and not frame.key_frame):
                is_damaged = True
                continue
            if stamp is not None and stamp + shift < time - _RESTART:
                shift = time + 1 / self.fps - stamp
            last, time = time, -math.inf if stamp is None else stamp + shift
            if time <= last:  # time must not stand still
                time = max(last + 1 / self.fps, 0)
            # A recording may begin between key frames, which is no damage.
            if is_damaged and last > -math.inf and time > start:
                damage.append((last, min(time, end)))
            is_damaged = False
            if time >= end:
                break
            if time < start:
                continue
            if size and size != (frame.width, frame.height):
                self.problems.append(f"it changes its picture size at {time:.1f} s; cut it there, or scale it")
                break
            size = frame.width, frame.height
            yield Decoded(self._number, max(time, 0), frame)
        else:
            if time + max(_SHORTFALL, 2 / self.fps) < self.duration:
                self.problems.append(f"it is cut off at {max(time, 0):.1f} s of {self.duration:.1f} s")
            elif is_damaged:
                self.problems.append(f"it is damaged after {max(time, 0):.1f} s")
        if damage:
            more = f" and in {len(damage) - 1} more places" if len(damage) > 1 else ""
            self.problems.insert(0, f"it is damaged from {damage[0][0]:.1f} s to {damage[0][1]:.1f} s{more}")

    def _decode(self, start: float) -> Iterator[tuple[float | None, av.VideoFrame | None]]:
        """Each frame and its stamp, with `_number` kept at its number. None stands for damage."""
        codec = self._stream.cctx
        # AVI has no presentation times: frames take the times of the packets, in order.
        slots = deque[int]()
        try:
            for packet in self._packets(start - _REORDERING / self.fps):
                if self._is_avi and packet.dts is not None:
                    slots.append(packet.dts)
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    frames = [None]
                for frame in frames:
                    stamp = slots.popleft() if slots else frame and frame.pts
                    yield self._seconds(stamp), None if frame is None or frame.is_corrupt else frame
                    self._number += 1
                while len(slots) > codec.reorder_depth:  # those of packets that gave no frame
                    slots.popleft()
                    self._number += 1
        except av.FFmpegError:
            yield None, None

    def _packets(self, start: float) -> Iterator[Any]:
        """From the last key frame that is not after `start`. Those before it are counted, and not decoded."""
        if start <= 0:
            return self._container.demux(self._stream)
        packets = self._seek(start)
        held, held_bytes = list[Any](), 0
        for packet in packets:
            time = self._seconds(packet.dts if self._is_avi else packet.pts)
            if packet.is_keyframe and time is not None and time <= start:
                self._number += sum(not skipped.is_discard for skipped in held)
                held, held_bytes = [], 0
            if held and held[0].is_keyframe and not self._is_avi and (packet.pts or math.inf) < (held[0].pts or 0):
                self._number += 1  # it is stored after the key frame, but shown before it
                continue
            held.append(packet)
            held_bytes += packet.size
            if (time is not None and time > start and len(held) > _REORDERING) or held_bytes > _MOST_HELD:
                break
        return chain(held, packets)

    def _seek(self, start: float) -> Iterator[Any]:
        """Only an index of every frame, as an MP4 has, tells a frame's number without reading up to it."""
        stream, index = self._stream, self._stream.index_entries
        if "mp4" not in self._container.format.name or not stream.frames:
            return self._container.demux(stream)
        self._container.seek(int((min(start, self.duration) + self._origin) / stream.time_base), stream=stream)
        packets = self._container.demux(stream)
        first = next(packets)
        before = index.search_timestamp(first.dts or 0, any_frame=True)
        self._number = sum(not index[position].is_discard for position in range(before))
        return chain([first], packets)

    def _seconds(self, stamp: int | None) -> float | None:
        return None if stamp is None else float(stamp * self._stream.time_base) - self._origin

    def _declared_duration(self) -> float:
        """The picture's own end: the container's may be that of a longer sound track. 0 if it is not known."""
        container, stream = self._container, self._stream
        if self._is_avi:
            return float(stream.frames * stream.time_base)
        if "matroska" not in container.format.name:
            return self._seconds(stream.duration and (stream.start_time or 0) + stream.duration) or 0
        whole = (container.duration or 0) / av.time_base
        if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            # An editor may leave the tag of the longer video that it cut this one from.
            return min(3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]), whole) - self._origin
        return whole - self._origin if whole and len(container.streams) == 1 else 0
