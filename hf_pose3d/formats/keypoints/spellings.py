"""What scripts call their columns, keys and arrays. Every reader looks them up here."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ...core.foreign_skeletons import human_joint, split_words


def _joined(stems: str, endings: str = "-") -> list[str]:
    """Each stem with each ending, where - stands for nothing."""
    return [(stem + ending).replace("-", "") for stem in stems.split() for ending in endings.split()]


_COUNTED = "id ids idx index indices number numbers num no nr count name - s"
# Without separators, in lower case. Where a file has two spellings of a field, the earlier one is used.
_FIELDS = {
    "frame": _joined("frame videoframe", _COUNTED),
    "time": _joined("time timestamp frametime videotime currenttime elapsed elapsedtime pts t datetime", "- s"),
    "track": _joined("track tracker tracking person subject individual player athlete", _COUNTED)
    + _joined("pid id ids"),
    "video": _joined("video clip sequence trial", f"{_COUNTED} path file"),
    "image": [*_joined("image img photo picture file", f"{_COUNTED} path file"), "path"],
    "score": _joined("person instance pose detection det box bbox -", "score scores confidence conf"),
    "width": _joined("image img frame video", "width w"),
    "height": _joined("image img frame video", "height h"),
    "fps": _joined("fps framerate videofps"),
}
_RANKS = {word: (rank, field) for field, words in _FIELDS.items() for rank, word in enumerate(words)}
# Of the column or key that says which joint a row is.
JOINT_TITLES = _joined("landmark keypoint joint bodypart part node point marker kp lm", _COUNTED)
JOINT_TITLES += _joined("name label identifier type index idx id")
_CONFIDENCES = _joined("visibility vis visible v confidence conf c score s likelihood probability prob p")
AXES = {"x": 0, "y": 1, "z": 3} | dict.fromkeys(_CONFIDENCES, 2)
_SECONDS = {
    **dict.fromkeys(_joined("s sec secs second seconds"), 1.0),
    **dict.fromkeys(_joined("ms msec millis millisecond milliseconds"), 1e-3),
    **dict.fromkeys(_joined("us µs μs usec microseconds"), 1e-6),
    **dict.fromkeys(_joined("ns nanoseconds"), 1e-9),
    **dict.fromkeys(_joined("min minutes"), 60.0),
}
_UNITS = _joined("px pixel pixels norm normalized normalised coord coordinate")


@lru_cache(4096)
def squash(title: str) -> str:
    return "".join(split_words(title))


def time_unit(title: str) -> float | None:
    """The seconds in one unit of a title such as `Time (ms)` or `timestamp_us`."""
    return next((_SECONDS[word] for word in split_words(title)[-1:] if word in _SECONDS), None)


@lru_cache(4096)
def _rank(title: str) -> tuple[int, str] | None:
    words = split_words(title)
    if time_unit(title) and words != ["min"]:
        stem = "".join(word for word in words[:-1] if word != "in") or "time"
        return _RANKS[stem] if stem in _FIELDS["time"] else None
    return _RANKS.get("".join(words))


def find_fields(titles: Iterable[str]) -> dict[str, str]:
    """For each field of a row (frame, time, track, video, image, score, width, height, fps), the title that has it."""
    ranked = sorted(((rank, title) for title in titles if (rank := _rank(title))), key=lambda pair: pair[0])
    return {field: title for (_, field), title in reversed(ranked)}


@lru_cache(4096)
def joint_and_axis(title: str) -> tuple[str, int] | None:
    """`nose_x`, `x0` or `L0 visibility` as a joint and an index into (x, y, confidence, z). `x` has the joint ""."""
    words = [word for word in split_words(re.sub(r"(?<=\d)(?=\D)|(?<=\D)(?=\d)", " ", title)) if word not in _UNITS]
    # x, y and z go first, since the p of p1_x is a name.
    for axes in ("xyz", _CONFIDENCES):
        for index in (len(words) - 1, 0, *range(len(words))):
            if words and words[index] in list(axes):
                return "_".join(words[:index] + words[index + 1 :]), AXES[words[index]]
    squashed = "".join(words)
    stems = ((squashed.removesuffix(word), axis) for word, axis in AXES.items() if squashed.endswith(word))
    return next(((stem, axis) for stem, axis in stems if human_joint(stem)), None)


def unused_note(name: str, kind: str, titles: Iterable[str]) -> tuple[str, ...]:
    shown = [title[:40] for title in dict.fromkeys(titles) if title]
    more = f" and {len(shown) - 12} more" if len(shown) > 12 else ""
    return (f"These {kind} of {name} are not used: {', '.join(shown[:12])}{more}.",) if shown else ()
