"""What every keypoint reader returns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import Skeleton, get_skeleton
from ...core.keypoints import seen_pixels

# For formats in which these counts have only one meaning.
COCO_FAMILY = {17: "coco17", 26: "halpe26", 133: "wholebody133"}
_STEP = 0.3  # of their size: the most that people typically move from one frame of a clip to the next


@dataclass(frozen=True)
class KeypointSequence:
    """The 2D people of one photo, or of numbered images that may be a clip. None means that the file does not say.

    Attributes:
        keypoints: (N, J, 3) with confidences; (N, values) for a bare table, whose skeleton tells how to cut it.
        frames: (N,) the number of each row's image.
        is_normalised: Coordinates are fractions of the width and the height.
        is_table: Rows are the user's own and are all kept, even those with nothing in them.
        scores: (N,) each person's score, from 0 to 1.
        intrinsics: (fx, fy, cx, cy).
        notes: Sentences for the user, on what in the file was not used or had to be guessed.
        photos: The images that were joined into this, for the case that they are no clip.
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

    def moves_smoothly(self) -> bool:
        """Whether most people have someone in nearly their place in the next image."""
        pixels, steps = seen_pixels(self.keypoints), []
        for frame in np.unique(self.frames)[:200]:
            now, then = pixels[self.frames == frame], pixels[self.frames == frame + 1]
            sizes = (np.fmax.reduce(now, 1) - np.fmin.reduce(now, 1)).max(-1)
            moves = np.ma.masked_invalid(np.linalg.norm(now[:, None] - then, axis=-1)).mean(-1).filled(np.inf)
            steps += (moves.min(1, initial=np.inf) < _STEP * sizes).tolist()
        return bool(steps) and 2 * sum(steps) >= len(steps)


def with_confidences(values: Any) -> np.ndarray:
    """(..., 2 or 3) to (..., 3)."""
    values = np.asarray(values, np.float32)
    if values.ndim < 2 or values.shape[-1] not in (2, 3):
        raise ValueError(f"joints need x, y and an optional confidence, but the shape is {values.shape}")
    return values if values.shape[-1] == 3 else np.insert(values, 2, 1, axis=-1)


def stack_people(people: Sequence[Any]) -> np.ndarray:
    """(N, J, 3) from each person's x, y, confidence triples."""
    if len(sizes := {np.size(person) for person in people}) > 1 or any(size % 3 for size in sizes):
        raise ValueError(
            f"its people have {' or '.join(map(str, sorted(sizes)))} values, not three for each of the same joints"
        )
    return np.asarray(people, np.float32).reshape(len(people), max(sizes, default=0) // 3, 3)


def skeleton_by_count(keypoints: np.ndarray, names: Mapping[int, str]) -> Skeleton | None:
    return get_skeleton(names[keypoints.shape[1]]) if keypoints.shape[1] in names else None


def join_numbered(photos: Iterable[KeypointSequence]) -> list[KeypointSequence]:
    """Put together the photos whose names differ only in their last number, as images that may be a clip."""
    groups: dict[Any, list[tuple[int, KeypointSequence]]] = {}
    for index, photo in enumerate(photos):
        numbered = re.fullmatch(r"(.*?)(\d{1,12})(\D*|\.\w+)", photo.name)
        if numbered and photo.is_sequence is False:
            groups.setdefault((numbered[1], numbered[3]), []).append((int(numbered[2]), photo))
        else:
            groups[index] = [(0, photo)]
    return [joined for group in groups.values() for joined in _join(sorted(group, key=lambda pair: pair[0]))]


def _join(group: list[tuple[int, KeypointSequence]]) -> list[KeypointSequence]:
    peopled = [(number, photo) for number, photo in group if len(photo.keypoints)]
    if len(group) == 1 or not peopled or len({photo.keypoints.shape[1:] for _, photo in peopled}) > 1:
        return [photo for _, photo in group]
    first = peopled[0][1]
    ids = [photo.track_ids for _, photo in peopled if photo.track_ids is not None]
    joined = replace(
        first,
        keypoints=np.concatenate([photo.keypoints for _, photo in peopled]),
        frames=np.concatenate([np.full(len(photo.keypoints), number - group[0][0]) for number, photo in peopled]),
        track_ids=np.concatenate(ids) if len(ids) == len(peopled) else None,
        is_sequence=None,
        photos=tuple(photo for _, photo in group),
    )
    return [joined]
