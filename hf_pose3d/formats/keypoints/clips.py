"""Whether rows are the frames of a clip or unrelated photos, and what a clip's ids and times must satisfy."""

from dataclasses import replace

import numpy as np

from .sequence import KeypointSequence, group_rows, sure_pixels

# How far joints move between two images, as a share of the person's size.
_STILL = 0.05  # no more than a detector's jitter
_FAST = 0.3  # the most that people typically move from one frame to the next
_SAMPLE = 100  # the frames that are compared, and the people of each
_ASK = "Add frame and track_id columns, or give --sequence or --no-sequence."


def as_clip_or_photos(
    own: KeypointSequence, fps: float | None, is_sequence: bool | None, path: object
) -> list[KeypointSequence]:
    """
    Args:
        own: Completed, so that its keypoints are pixels.
        fps, is_sequence: What the user says.
    """
    if is_sequence is None:
        if own.is_sequence is not False and (doubt := own.doubt or _doubt(own)):
            raise ValueError(f"The rows of {path} could be several people or several frames: {doubt}. {_ASK}")
        is_sequence = own.is_sequence
    if is_sequence is None:
        is_sequence = (fps is not None and not own.photos) or (_is_numbered_as_video(own) and _moves_smoothly(own))
        if not is_sequence:
            own = own.noting(
                f"{path} does not look like one clip, so its images are lifted apart. If it is, give --sequence."
            )
        elif fps is None:
            own = own.noting(
                f"{path} is taken as a clip, since its people move smoothly. If it is not, give --no-sequence."
            )
    if is_sequence:
        return [replace(_with_usable_times(_with_unique_ids(own, path), fps, path), is_sequence=True, photos=())]
    if not own.photos:
        return [replace(own, is_sequence=False)]
    ends = np.cumsum([len(photo.keypoints) for photo in own.photos])
    apart = replace(own, frames=np.zeros_like(own.frames), is_sequence=False, photos=())
    return [
        replace(
            apart.take(slice(end - len(photo.keypoints), end)),
            name=photo.name,
            image_size=photo.image_size or own.image_size,
        )
        for photo, end in zip(own.photos, ends, strict=True)
    ]


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean distance between the joints of (..., J, 3) people, over the first's size; NaN if they share none."""
    first, second = sure_pixels(first), sure_pixels(second)
    sizes = (np.fmax.reduce(first, -2) - np.fmin.reduce(first, -2)).max(-1)
    moves = np.linalg.norm(first - second, axis=-1)
    scale = np.isfinite(moves).sum(-1) * sizes
    return np.nansum(moves, -1) / np.where(scale > 0, scale, np.nan)


def _median(values: np.ndarray) -> float:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else np.nan


def _spread(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(max(count, 0), _SAMPLE)).astype(int))


def _is_numbered_as_video(own: KeypointSequence) -> bool:
    """Photos that were picked from a set have gaps in their numbers. Frames have none, or a long and even run."""
    steps = np.diff(np.unique(own.frames))
    is_even = len(steps) >= 9 and (steps == np.median(steps)).mean() > 0.8
    return len(steps) > 0 and bool(not own.photos or (steps == 1).mean() >= 0.5 or is_even)


def _moves_smoothly(own: KeypointSequence) -> bool:
    """Whether people are nearly still, or nearer to themselves in the next image than in later ones.

    Posed photos from one studio are alike too, but no more so for being neighbours.
    """
    has_joints = np.flatnonzero(own.keypoints[..., 2].any(-1))
    has_joints = has_joints[np.argsort(own.frames[has_joints], kind="stable")]
    frames = np.split(has_joints, np.flatnonzero(np.diff(own.frames[has_joints])) + 1)

    def step(*lags: int) -> float:
        nearest = [
            np.fmin.reduce(_distances(own.keypoints[frames[n][:10], None], own.keypoints[frames[n + lag]]), 1)
            for lag in lags
            for n in _spread(len(frames) - lag)
        ]
        return _median(np.concatenate([[], *nearest]))

    near = step(1)
    return near < _STILL or (near < _FAST and near < 0.7 * step(3, 5, 8))


def _doubt(own: KeypointSequence) -> str:
    """What suggests that rows which the file does not tell apart are not what they seem."""
    ids = np.zeros_like(own.frames) if own.track_ids is None else own.track_ids
    if own.photos or len(ids) < 4:
        return ""
    order = np.lexsort((ids, own.frames))
    is_shared = (np.diff(own.frames[order]) == 0) & (np.diff(ids[order]) == 0)
    if is_shared.mean() > 0.25:
        if own.is_table and 0 < 4 * (np.diff(own.frames) < 0).sum() < len(ids):
            return "its frames start again, as for another clip or another person"
        pairs = np.flatnonzero(is_shared)[_spread(is_shared.sum())]
        if own.is_table and _median(_distances(own.keypoints[order[pairs]], own.keypoints[order[pairs + 1]])) < _STILL:
            return "rows with the same frame or time show the same person"
    elif own.track_ids is None and own.times is None:
        rows = _spread(len(ids) - min(6, len(ids) // 2))
        steps = [
            _median(_distances(own.keypoints[rows], own.keypoints[rows + lag]))
            for lag in range(1, min(6, len(ids) // 2) + 1)
        ]
        if steps[0] > _FAST and any(step < _STILL for step in steps):
            return "they take turns between people"
    return ""


def _with_unique_ids(own: KeypointSequence, path: object) -> KeypointSequence:
    """A row that repeats another is dropped. One that only repeats its id loses that id."""
    if own.track_ids is None or (own.track_ids < 0).all():
        is_alone = own.is_table and len(np.unique(own.frames)) == len(own.frames)
        return replace(own, track_ids=np.zeros_like(own.frames) if is_alone else None)
    ids, is_kept, repeats = own.track_ids.copy(), np.ones(len(own.frames), bool), []
    for (frame, track), rows in group_rows(zip(own.frames.tolist(), ids.tolist(), strict=True)).items():
        if track >= 0 and len(rows) > 1:
            repeats.append(f"id {track} twice in frame {frame}")
            is_kept[rows[1:]] = (own.keypoints[rows[1:]] != own.keypoints[rows[0]]).any((1, 2))
            ids[rows[1:]] = -1
    is_row_counter = len(set(own.frames)) > 3 and len(set(own.track_ids)) == len(ids)
    if is_row_counter or 4 * (is_kept & (ids != own.track_ids)).sum() > len(ids):
        return replace(own, track_ids=None).noting(
            f"The ids of {path} do not tell people apart, so they are tracked afresh."
        )
    if repeats:
        more = f" and {len(repeats) - 1} more such" if len(repeats) > 1 else ""
        own = own.noting(f"{path} has {repeats[0]}{more}. The first row keeps the id, and exact copies are dropped.")
    # A row of nobody, without an id, only holds a frame's place.
    is_kept &= (ids >= 0) | own.keypoints[..., 2].any(-1)
    return replace(own, track_ids=ids).take(is_kept)


def _with_usable_times(own: KeypointSequence, fps: float | None, path: object) -> KeypointSequence:
    if own.times is None:
        return own
    frames, first = np.unique(own.frames, return_index=True)
    stalls = np.flatnonzero(~(np.diff(own.times[first]) > 0))
    if not len(stalls) and np.isfinite(own.times).all():
        return own
    fault = f"The time in {path} does not advance at frame {frames[stalls[0] + 1 if len(stalls) else 0]}"
    if fps is None:
        raise ValueError(f"{fault}, as when it is rounded. Give --fps to use the frame numbers instead.")
    return replace(own, times=None).noting(f"{fault}, so the frame numbers are used instead.")
