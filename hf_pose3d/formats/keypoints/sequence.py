"""What every keypoint reader returns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import Skeleton, get_skeleton
from ...core.keypoints import seen_pixels

# For formats in which these counts nearly always have one meaning.
COCO_FAMILY = {17: "coco17", 26: "halpe26", 133: "wholebody133"}
_LATEST_START = 10**6  # a larger number in a file's name is a date or a clock, not a frame
_WEAK = 0.1
_PER_ROW = ("keypoints", "frames", "track_ids", "times", "scores")


@dataclass(frozen=True)
class KeypointSequence:
    """The 2D people of one photo, or of frames that may be a clip. None means that the file does not say.

    Attributes:
        keypoints: (N, J, 3) with confidences; (N, values) for a bare table, whose skeleton tells how to cut it.
        frames: (N,) the number of each row's image.
        skeleton: The joints that the file names.
        track_ids: (N,) with -1 for a row that has none.
        times: (N,) seconds.
        is_normalised: Coordinates are fractions of the width and the height.
        is_table: Rows are the user's own and are all kept, even those with nothing in them.
        scores: (N,) each person's score, from 0 to 1.
        intrinsics: (fx, fy, cx, cy).
        notes: Sentences for the user, on what in the file was not used or had to be guessed.
        photos: The images that were joined into this, for the case that they are no clip.
        usual_skeleton: What this many joints mean in this format, unless the user says otherwise.
        has_titled_axes: The file says which value is x and which is y.
        is_apple_vision: y counts upwards, unless the app that saved the joints turned it.
        doubt: Why the rows could be either several people or several frames.
    """

    name: str
    keypoints: np.ndarray
    frames: np.ndarray
    skeleton: Skeleton | None = None
    image_size: tuple[int, int] | None = None
    is_sequence: bool | None = None
    track_ids: np.ndarray | None = None
    times: np.ndarray | None = None
    is_normalised: bool = False
    is_table: bool = False
    scores: np.ndarray | None = None
    intrinsics: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    photos: tuple[KeypointSequence, ...] = ()
    usual_skeleton: Skeleton | None = None
    has_titled_axes: bool = False
    is_apple_vision: bool = False
    doubt: str = ""

    def take(self, rows: np.ndarray | slice) -> KeypointSequence:
        columns = {name: getattr(self, name) for name in _PER_ROW}
        return replace(self, **{name: values[rows] for name, values in columns.items() if values is not None})

    def noting(self, note: str) -> KeypointSequence:
        return replace(self, notes=(*self.notes, note))


def sure_pixels(keypoints: np.ndarray) -> np.ndarray:
    """(..., 3) to (..., 2), with NaN for the joints that say nothing about a file: detectors put weak ones anywhere."""
    return np.where(keypoints[..., 2:] >= _WEAK, seen_pixels(keypoints), np.nan)


def stack_people(people: Sequence[Any]) -> np.ndarray:
    """(N, J, 3) from each person's x, y, confidence triples."""
    if len(sizes := {np.size(person) for person in people}) > 1 or any(size % 3 for size in sizes):
        raise ValueError(
            f"its people have {' or '.join(map(str, sorted(sizes)[:5]))} values, not three for each of the same joints"
        )
    return np.asarray(people, np.float32).reshape(len(people), max(sizes, default=0) // 3, 3)


def skeleton_by_count(keypoints: np.ndarray, names: Mapping[int, str]) -> Skeleton | None:
    return get_skeleton(names[keypoints.shape[1]]) if keypoints.shape[1] in names else None


def group_rows(keys: Iterable[Any]) -> dict[Any, np.ndarray]:
    """The rows of each key, in order of appearance."""
    groups: dict[Any, list[int]] = {}
    for row, key in enumerate(keys):
        groups.setdefault(key, []).append(row)
    return {key: np.array(rows) for key, rows in groups.items()}


def join_numbered(photos: Iterable[KeypointSequence]) -> list[KeypointSequence]:
    """Put together the photos whose names differ only in their last number, as images that may be a clip."""
    groups: dict[Any, list[tuple[int, KeypointSequence]]] = {}
    for index, photo in enumerate(photos):
        numbered = re.fullmatch(r"(.*?)(\d{1,12})(\D*|\.\w+)", photo.name) if len(photo.name) < 500 else None
        if numbered and photo.is_sequence is False:
            groups.setdefault((numbered[1], numbered[3]), []).append((int(numbered[2]), photo))
        else:
            groups[index] = [(0, photo)]
    return [joined for group in groups.values() for joined in join_photos(sorted(group, key=lambda pair: pair[0]))]


def join_photos(group: list[tuple[int, KeypointSequence]]) -> list[KeypointSequence]:
    """From each photo with its number, in order. Photos with different joints or cameras stay apart."""
    photos = [photo for _, photo in group]
    peopled = [photo for photo in photos if len(photo.keypoints)]
    kinds = {(photo.keypoints.shape[1:], photo.skeleton, photo.image_size, str(photo.intrinsics)) for photo in peopled}
    if len(group) == 1 or len(kinds) != 1:
        return photos

    def joined(name: str, absent: float) -> np.ndarray | None:
        parts = [(getattr(photo, name), len(photo.keypoints)) for photo in peopled]
        if all(values is None for values, _ in parts):
            return None
        return np.concatenate([np.full(count, absent) if values is None else values for values, count in parts])

    start = group[0][0] if group[0][0] > _LATEST_START else 0
    whole = replace(
        peopled[0],
        keypoints=np.concatenate([photo.keypoints for photo in peopled]),
        frames=np.repeat([number - start for number, _ in group], [len(photo.keypoints) for photo in photos]),
        track_ids=joined("track_ids", -1),
        scores=joined("scores", np.nan),
        times=joined("times", np.nan),
        is_sequence=None,
        photos=tuple(photos),
    )
    return [whole]
