"""The clips and photos of a keypoint file, through a lifter. What the file says wins over an assumption."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..core import Camera, Poses, Source
from ..core.errors import note
from ..core.keypoints import seen_pixels
from ..formats.keypoints import KeypointSequence
from ..models.dcgct.processing_dcgct import MIN_SEEN_JOINTS
from ..motion import track
from ..motion.trajectories import DEFAULT_FPS
from .options import FPS_RANGE, LiftingOptions

if TYPE_CHECKING:
    from .lifter import Lifter

_SAME_RATE = 0.05  # a share; webcams and rounded times stray this far from their nominal rate


def lift_sequences(lifter: Lifter, sequences: Sequence[KeypointSequence], options: LiftingOptions, name: str) -> Poses:
    """The model's own output, tracked where it is a clip."""
    options.check_image_sizes({sequence.image_size for sequence in sequences if sequence.image_size})
    for sentence in dict.fromkeys(sentence for sequence in sequences for sentence in sequence.notes):
        note(sentence)
    if options.fps is None and any(sequence.is_sequence and sequence.times is None for sequence in sequences):
        note(f"{name} does not give its frame rate, so {DEFAULT_FPS:g} is assumed. Set it with --fps.")
    poses = Poses.concatenate([_lift_sequence(lifter, sequence, options, name) for sequence in sequences])
    if any(len(sequence.keypoints) for sequence in sequences) and not poses.scores.any():
        raise ValueError(
            f"Nobody in {name} could be lifted: no pose has {MIN_SEEN_JOINTS} joints with a confidence of "
            f"{options.min_confidence:g} or more. If the detector's scores are low, lower --min-confidence."
        )
    return poses


def _lift_sequence(lifter: Lifter, sequence: KeypointSequence, options: LiftingOptions, name: str) -> Poses:
    assert sequence.skeleton is not None
    given, known = sequence.skeleton.joint_names, lifter.skeleton.joint_names
    if len(set(given) & set(known)) < MIN_SEEN_JOINTS:
        raise ValueError(
            f"The joints of {name} ({', '.join(given[:8])}) are not those that the lifter knows, such as "
            f"{', '.join(known[5:8])}. Rename them, or fine-tune a lifter on this skeleton."
        )
    options = replace(
        options,
        skeleton=sequence.skeleton,
        image_size=sequence.image_size,
        intrinsics=_intrinsics_of(sequence, options, name),
    )
    is_seen = np.isfinite(seen_pixels(sequence.keypoints)[..., 0])
    is_seen &= sequence.keypoints[..., 2] >= options.min_confidence
    kept = np.flatnonzero((is_seen.sum(1) >= MIN_SEEN_JOINTS) | sequence.is_table)
    rows, frames = sequence.keypoints[kept], sequence.frames[kept]
    if sequence.is_sequence:
        ids = np.full(len(kept), -1) if sequence.track_ids is None else sequence.track_ids[kept]
        times = _times_of(sequence, options.fps, name)[kept]
        poses = _lift_clip(lifter.for_sequences, rows, frames, times, ids, options)
    else:
        poses = lifter.lift_rows(rows, options)
    scores = poses.scores if sequence.scores is None else np.where(poses.scores > 0, sequence.scores[kept], 0)
    source = Source(sequence.name, poses.camera, int(sequence.frames.max(initial=0)) + 1)
    return replace(poses, scores=scores, frame=frames, sources=(source,))


def _intrinsics_of(sequence: KeypointSequence, options: LiftingOptions, name: str) -> object:
    if sequence.intrinsics is None or options.intrinsics is None:
        return options.intrinsics if sequence.intrinsics is None else sequence.intrinsics
    assert sequence.image_size is not None
    own, given = (Camera.for_image(sequence.image_size, each) for each in (sequence.intrinsics, options.intrinsics))
    if not np.allclose(own.intrinsics, given.intrinsics, rtol=0.01):
        listed = ",".join(f"{value:g}" for value in own.intrinsics)
        raise ValueError(f"{name} has intrinsics of its own ({listed}), which differ. Leave out --intrinsics.")
    return options.intrinsics


def _times_of(sequence: KeypointSequence, fps: float | None, name: str) -> np.ndarray:
    if sequence.times is None:
        return sequence.frames / (fps or DEFAULT_FPS)
    own = _frame_rate(sequence.frames, sequence.times)
    if fps and own and abs(fps / own - 1) > _SAME_RATE:
        raise ValueError(f"{name} has times of its own, at {own:.4g} frames a second and not {fps:g}. Leave out --fps.")
    return sequence.times


def _frame_rate(frames: np.ndarray, times: np.ndarray) -> float | None:
    """The mean over the usual steps: a pause must not count, and the median of rounded times is biased."""
    numbers, first_rows = np.unique(frames, return_index=True)
    steps = np.diff(times[first_rows]) / np.diff(numbers)
    if not len(steps) or (usual := np.quantile(steps, 0.5, method="lower")) <= 0:
        return None
    return float(np.clip(1 / steps[steps < 1.75 * usual].mean(), *FPS_RANGE))


def _lift_clip(
    lifter: Lifter, rows: np.ndarray, frames: np.ndarray, times: np.ndarray, ids: np.ndarray, options: LiftingOptions
) -> Poses:
    """A video model sees each person's neighbouring frames, so people are first told apart."""
    if lifter.model.config.num_frames == 1 or not len(rows):
        poses = lifter.lift_rows(rows, options)
        return replace(poses, time=times, track_id=_with_missing_ids(poses[ids < 0], frames, times, ids))
    if (ids < 0).any():
        untracked = lifter.lift_rows(rows[ids < 0], replace(options, flip_average=False))
        ids = _with_missing_ids(untracked, frames, times, ids)
    options = replace(options, fps=(fps := _frame_rate(frames, times) or DEFAULT_FPS))
    order, parts = np.lexsort((frames, ids)), []
    for own in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        # Counted from the times, in which a pause shows even where the rows are numbered on.
        steps = np.maximum(np.round(np.diff(times[own]) * fps), 1).astype(int)
        parts.append(lifter.lift_rows(rows[own], options, np.cumsum([0, *steps])))
    return replace(Poses.concatenate(parts)[np.argsort(order)], time=times, track_id=ids)


def _with_missing_ids(untracked: Poses, frames: np.ndarray, times: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The file's ids, and new ones after them for the rows that have none."""
    ids, is_missing = ids.copy(), ids < 0
    source = replace(untracked.sources[0], num_frames=int(frames.max(initial=0)) + 1)
    tracked = track(replace(untracked, frame=frames[is_missing], time=times[is_missing], sources=(source,)))
    ids[is_missing] = tracked.track_id + ids.max(initial=-1) + 1
    return ids
