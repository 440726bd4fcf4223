"""From people and the fields beside them, such as frame, time and track, to keypoint sequences."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .sequence import KeypointSequence, group_rows, join_numbered, join_photos
from .spellings import time_unit

IMAGE_NAME = re.compile(r".*\.(jpe?g|png|bmp|webp|tiff?|heic)", re.IGNORECASE)
_VIDEO_NAME = re.compile(r".*\.(mp4|mov|avi|mkv|webm|m4v|mts)", re.IGNORECASE)
_MAX_WHOLE = 10**12
_CLOCK = 6 * 3600  # seconds; times that start later are a clock's, not the video's


def as_column(cells: Sequence[Any]) -> np.ndarray:
    """Floats with NaN for None, or else strings."""
    try:
        return np.array([np.nan if cell in (None, "") else float(cell) for cell in cells])
    except TypeError, ValueError:
        return np.array(["" if cell is None else str(cell) for cell in cells], object)


def is_blank(column: np.ndarray) -> np.ndarray:
    return column == "" if column.dtype == object else np.isnan(column)


def as_names(column: np.ndarray) -> list[str]:
    return column.tolist() if column.dtype == object else [f"{value:.15g}" for value in column.tolist()]


def whole_numbers(values: Any, what: str) -> np.ndarray:
    numbers = np.asarray(values, float)
    for wrong in numbers[~((numbers >= 0) & (numbers < _MAX_WHOLE) & (numbers == numbers.round()))][:1]:
        raise ValueError(f"its {what} must be a whole number from 0, not {wrong:.15g}")
    return numbers.astype(int)


def read_image_size(width: Any, height: Any) -> tuple[int, int] | None:
    """None if the file leaves either blank, or at 0."""
    sides = np.nan_to_num(as_column([width, height]).astype(float))
    return tuple(whole_numbers(sides, "image size").tolist()) if sides.all() else None


def from_rows(
    name: str, keypoints: np.ndarray, fields: Mapping[str, np.ndarray], time_title: str = "", **known: Any
) -> list[KeypointSequence]:
    """
    Args:
        fields: A column for each of the fields of `find_fields` that the file has.
        time_title: What the file calls its times, which may give their unit.
        known: Fields of `KeypointSequence`.
    """
    fields = {field: column for field, column in fields.items() if not is_blank(column).all()}
    if "frame" in fields and IMAGE_NAME.fullmatch(str(fields["frame"][0])):
        fields["image"] = fields.pop("frame")
    if "image" in fields and "video" not in fields and _names_videos(fields):
        fields["video"] = fields.pop("image")
    if "time" in fields:
        fields.pop("image", None)

    # A row without its place in time is a blank line if it holds nobody, and cannot be placed if it does.
    for field in [field for field in ("image", "frame", "time") if field in fields][:1]:
        if (blank := is_blank(fields[field])).any():
            if np.isfinite(keypoints[blank]).all(-1).any():
                raise ValueError(f"a row has keypoints but no {field}")
            keypoints, fields = keypoints[~blank], {key: column[~blank] for key, column in fields.items()}

    if "image" in fields:
        names = as_names(fields.pop("image"))
        if "video" in fields:
            names = [f"{video}/{image}" for video, image in zip(as_names(fields["video"]), names, strict=True)]
        fields["frame"], known["is_sequence"] = np.zeros(len(keypoints)), False
    elif "video" in fields:
        names = [f"{name}:{video}" for video in as_names(fields["video"])]
    else:
        return [_sequence(name, keypoints, fields, time_title, known)]
    if "track" in fields:
        fields["track"] = _track_ids(fields["track"]).astype(float)
    parts = [
        _sequence(own, keypoints[rows], {key: column[rows] for key, column in fields.items()}, time_title, known)
        for own, rows in group_rows(names).items()
    ]
    joined = join_numbered(parts)
    if known.get("is_sequence") is not False or len(joined) == 1 or all(map(_counts_on, joined)):
        return joined
    # Named photos are a clip only if the user says so, and then in the order of the file.
    return [replace(own, is_sequence=False) for own in join_photos(list(enumerate(parts)))]


def _counts_on(own: KeypointSequence) -> bool:
    return 1 in np.diff(own.frames)


def _names_videos(fields: Mapping[str, np.ndarray]) -> bool:
    names = set(as_names(fields["image"]))
    moments = fields.get("frame", fields.get("time"))
    return all(map(_VIDEO_NAME.fullmatch, names)) or (moments is not None and len(set(as_names(moments))) > len(names))


def _sequence(
    name: str, keypoints: np.ndarray, fields: Mapping[str, np.ndarray], time_title: str, known: Mapping[str, Any]
) -> KeypointSequence:
    own = KeypointSequence(name, keypoints, np.arange(len(keypoints)), **known)
    if "score" in fields and fields["score"].dtype == object:
        own = own.noting("The people's scores are not all numbers, so they are not used.")
    elif "score" in fields:
        own = replace(own, scores=fields["score"])
    if "width" in fields and "height" in fields:
        sizes = {
            read_image_size(*size)
            for size in set(zip(as_names(fields["width"]), as_names(fields["height"]), strict=True))
        }
        if len(sizes := sizes - {None}) > 1:
            raise ValueError("its image size changes within one clip")
        own = replace(own, image_size=next(iter(sizes), None))
    if "track" in fields:
        own = replace(own, track_ids=_track_ids(fields["track"]))

    if "frame" in fields:
        own = replace(own, frames=whole_numbers(_numbers_in(fields["frame"], "frame"), "frame"))
    if "time" in fields:
        own = _timed(
            own,
            _seconds(fields["time"]),
            1 if fields["time"].dtype == object else time_unit(time_title),
            "frame" in fields,
        )
    elif "frame" not in fields and own.track_ids is not None and len(set(own.track_ids[own.track_ids >= 0])) > 1:
        # Each person's rows are counted apart, which is right only if everyone is in every frame.
        for rows in group_rows(own.track_ids.tolist()).values():
            own.frames[rows] = np.arange(len(rows))
        own = replace(own, doubt="it tells people apart, but has no frame or time column")
    if "fps" in fields and own.times is None:
        fps = fields["fps"][~is_blank(fields["fps"])].astype(float)
        if not (len(fps) and 0 < fps.min() <= fps.max() < 10**6):
            raise ValueError(f"its fps must be above 0, not {', '.join(as_names(fps[:1]))}")
        own = replace(own, times=own.frames / np.median(fps))

    if own.is_sequence is None and not own.frames.any():
        return replace(own, is_sequence=False, doubt="")
    if own.is_sequence is None and (own.times is not None or {"frame", "track"} <= set(fields)):
        return replace(own, is_sequence=True)
    return own


def _numbers_in(column: np.ndarray, what: str) -> np.ndarray:
    """A column's numbers, which may follow a word, as in `frame_12`."""
    if column.dtype != object:
        return column
    found = [re.fullmatch(r"[^\d-]*(\d{1,12})", cell) for cell in column]
    for cell in column[[not match for match in found]][:1]:
        raise ValueError(f"its {what} must be a number, not {cell[:40]!r}")
    return np.array([float(match[1]) for match in found if match])


def _track_ids(column: np.ndarray) -> np.ndarray:
    """-1 for a blank or negative id. Names give their number, as `track_3` does, or else are counted in order."""
    if column.dtype != object:
        return np.where(column >= 0, whole_numbers(np.where(column >= 0, column, 0), "track id"), -1)
    names = [name for name in dict.fromkeys(column) if name not in ("", "-1")]
    numbers = [int(found[1]) for name in names if (found := re.fullmatch(r"\D*(\d{1,9})", name))]
    ids = dict(zip(names, numbers if len(set(numbers)) == len(names) else range(len(names)), strict=True))
    return np.array([ids.get(name, -1) for name in column])


def _seconds(column: np.ndarray) -> np.ndarray:
    """Numbers as they are; `0:01:02.5` and ISO dates in seconds."""

    def parse(cell: str) -> float:
        if re.fullmatch(r"(\d+:){0,2}\d+([.,]\d+)?", cell):
            return sum(float(part) * 60**n for n, part in enumerate(reversed(cell.replace(",", ".").split(":"))))
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            raise ValueError(f"its time must be a number, h:mm:ss or an ISO date, not {cell[:40]!r}") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    return np.array([parse(cell) if cell else np.nan for cell in column]) if column.dtype == object else column


def _timed(own: KeypointSequence, stamps: np.ndarray, unit: float | None, has_frames: bool) -> KeypointSequence:
    """With its times in seconds, and with frames that leave room for gaps if the file numbers none."""
    if np.isinf(stamps).any() or np.isnan(stamps).all():
        raise ValueError("a time is not a finite number")
    keys, first, inverse = np.unique(own.frames if has_frames else stamps, return_index=True, return_inverse=True)
    moments = stamps[first]
    if (known := np.isfinite(moments)).any():
        moments = np.interp(keys, keys[known], moments[known]) if has_frames else moments
    steps = np.diff(moments) / (np.diff(keys) if has_frames else 1)
    step = np.median(steps) if len(steps) else 0
    if not has_frames:
        counts = np.floor(steps / step + 0.25).clip(1)
        own = replace(own, frames=whole_numbers(np.cumsum([0, *counts]), "span in frames")[inverse])
    if unit is None:
        # Video has more than one frame in two seconds, and fewer than 500 a second.
        unit, word = next(
            (pair for pair in ((1.0, ""), (1e-3, "milli"), (1e-6, "micro")) if step * pair[0] < 2), (1e-9, "nano")
        )
        if word:
            own = own.noting(f"The times of {own.name} have no unit, and are taken as {word}seconds.")
    if moments[0] * unit > _CLOCK:
        own, moments = (
            own.noting(f"The times of {own.name} are a clock's, so they count from the first."),
            moments - moments[0],
        )
    return replace(own, times=moments[inverse] * unit)
