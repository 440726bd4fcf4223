"""Other tools' keypoint files, through the lifting pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ..core import SKELETONS, Poses, Skeleton, SkeletonLike, Source, get_skeleton
from ..core.keypoints import seen_pixels
from ..formats.keypoints import KeypointSequence, read_keypoints
from ..formats.keypoints.sequence import with_confidences
from ..models.dcgct.processing_dcgct import MIN_SEEN_JOINTS
from ..motion import track
from ..motion.trajectories import DEFAULT_FPS, MAX_FRAMES
from .base import FPS_RANGE

MIN_CONFIDENCE = 0.1
# Whatever the pipeline was built with: its motion steps come once, after tracking.
_RAW = {"fps": None, "smooth": False, "height": None, "tracks": None}


def lift_file(
    lift: Any,
    path: str | PathLike[str],
    skeleton: SkeletonLike | None = None,
    image_size: Sequence[int] | None = None,
    fps: float | None = None,
    is_sequence: bool | None = None,
    say: Callable[[str], None] = lambda _: None,
    clip_lifter: Callable[[], Any] | None = None,
    **options: Any,
) -> Poses:
    """The raw poses of a file or a folder, tracked where it is a clip.

    Args:
        say: Hears of what had to be assumed.
        clip_lifter: Gives the pipeline for clips, if that is not `lift`.
    """
    recordings = read_keypoints(path)
    known_skeleton = next((own.skeleton for own in recordings if own.skeleton), None)
    parts = []
    for recording in recordings:
        order = get_skeleton(skeleton) if skeleton else recording.skeleton or known_skeleton
        recording = _completed(recording, order, image_size, lift.model.skeleton, path)
        is_clip = recording.is_sequence if is_sequence is None else is_sequence
        if is_clip is None:
            is_clip = len(set(recording.frames)) > 1 and (
                (recording.is_table and fps is not None) or recording.moves_smoothly()
            )
            if len(set(recording.frames)) > 1 and not is_clip:
                say(f"{path} does not look like one clip, so its images are lifted apart. If it is, give --sequence.")
        if is_clip:
            if fps is None and recording.times is None:
                say(f"{path} does not give its frame rate, so {DEFAULT_FPS:g} is assumed. Set it with --fps.")
            parts.append(_lift_clip(clip_lifter() if clip_lifter else lift, recording, fps, options))
        else:
            photos = [_completed(photo, order, image_size, lift.model.skeleton, path) for photo in recording.photos]
            parts += [_lift_rows(lift, photo, options) for photo in photos or [recording]]
    return Poses.concatenate(parts)


def _completed(
    recording: KeypointSequence, skeleton: Skeleton | None, image_size: Any, known: Skeleton, path: str | PathLike[str]
) -> KeypointSequence:
    """With its skeleton, and (N, J, 3) pixels; or an error that names every flag that is needed."""
    keypoints, image_size = recording.keypoints, image_size if image_size is not None else recording.image_size
    if not len(keypoints):
        skeleton = skeleton or known
        keypoints = np.zeros((0, len(skeleton), 3))
    if skeleton and len(set(skeleton.joint_names) & set(known.joint_names)) < MIN_SEEN_JOINTS:
        raise ValueError(
            f"The joints of {path} ({', '.join(skeleton.joint_names[:8])}) are not those that the lifter knows, such "
            f"as {', '.join(known.joint_names[5:8])}. Rename them, or fine-tune a lifter on this skeleton."
        )
    if skeleton is None or image_size is None:
        fitting = [
            name for name, own in SKELETONS.items() if keypoints.shape[1] in (len(own), 2 * len(own), 3 * len(own))
        ]
        wanted = [f"its joint order (--skeleton {' or '.join(fitting) or 'NAME'})"] * (skeleton is None)
        wanted += ["the size of its images (--image-size WIDTHxHEIGHT)"] * (image_size is None)
        raise ValueError(f"{path} does not give {' or '.join(wanted)}.")

    if keypoints.ndim == 2 and keypoints.shape[1] in (2 * len(skeleton), 3 * len(skeleton)):
        keypoints = with_confidences(keypoints.reshape(len(keypoints), len(skeleton), -1))
    if keypoints.shape[1:] != (len(skeleton), 3):
        raise ValueError(
            f"{path} has people of shape {keypoints.shape[1:]}, but {skeleton.name} has {len(skeleton)} joints."
        )
    if recording.is_table and (keypoints[..., 2] < 0).any():
        raise ValueError(
            f"{path} has a negative third value, so it is 3D. Lifting needs x, y and an optional confidence."
        )
    if len(keypoints) and not 0 <= recording.frames.min() <= recording.frames.max() < 10**12:
        raise ValueError(f"{path} has frame numbers below 0 or beyond reason.")
    scale = [*image_size, 1] if recording.is_normalised else 1
    keypoints = np.where(keypoints[..., 2:] >= MIN_CONFIDENCE, keypoints * scale, 0)
    return replace(recording, keypoints=keypoints, skeleton=skeleton, image_size=image_size, is_normalised=False)


def _usable_rows(recording: KeypointSequence) -> np.ndarray:
    has_joints = np.isfinite(seen_pixels(recording.keypoints)[..., 0]).sum(1) >= MIN_SEEN_JOINTS
    return np.flatnonzero(has_joints | recording.is_table)


def _lift(lift: Any, recording: KeypointSequence, keypoints: np.ndarray, options: dict[str, Any]) -> Poses:
    return lift(keypoints, skeleton=recording.skeleton, image_size=recording.image_size, **_RAW | options)


def _placed(poses: Poses, recording: KeypointSequence, kept: np.ndarray) -> Poses:
    source = Source(recording.name, poses.camera, int(recording.frames.max(initial=0)) + 1)
    return replace(poses, frame=recording.frames[kept], sources=(source,))


def _lift_rows(lift: Any, recording: KeypointSequence, options: dict[str, Any]) -> Poses:
    """Each row on its own."""
    kept = _usable_rows(recording)
    return _placed(_lift(lift, recording, recording.keypoints[kept], options), recording, kept)


def _lift_clip(lift: Any, recording: KeypointSequence, fps: float | None, options: dict[str, Any]) -> Poses:
    kept = _usable_rows(recording)
    frames = recording.frames[kept]
    times = recording.times[kept] if fps is None and recording.times is not None else frames / (fps or DEFAULT_FPS)
    ids = np.full(len(kept), -1) if recording.track_ids is None else recording.track_ids[kept]
    is_tracked = (ids >= 0).all() and len(set(zip(frames.tolist(), ids.tolist(), strict=True))) == len(ids)
    if lift.model.config.num_frames == 1 or not len(kept):
        poses = replace(_lift_rows(lift, recording, options), time=times, track_id=ids)
        return poses if is_tracked else track(poses)

    # A video model sees each person's neighbouring frames, so people must first be told apart.
    if not is_tracked:
        ids = track(replace(_lift_rows(lift, recording, options | {"flip_average": False}), time=times)).track_id
    order = np.lexsort((frames, ids))
    tracks = np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)
    joined = Poses.concatenate([_lift_track(lift, recording, kept[rows], times[rows], options) for rows in tracks])
    return replace(_placed(joined[np.argsort(order)], recording, kept), time=times, track_id=ids)


def _lift_track(
    lift: Any, recording: KeypointSequence, rows: np.ndarray, times: np.ndarray, options: dict[str, Any]
) -> Poses:
    frames = recording.frames[rows] - recording.frames[rows[0]]
    if frames[-1] > MAX_FRAMES:
        raise ValueError(f"A track spans {frames[-1]:,} frames; the limit is {MAX_FRAMES:,}.")
    filled = recording.keypoints[rows][np.searchsorted(frames, np.arange(frames[-1] + 1), side="right") - 1]
    # A gap holds the last pose, unless the model bridges gaps itself.
    if lift.model.config.frame_rate is not None:
        filled[~np.isin(np.arange(len(filled)), frames)] = 0
    fps = np.clip(frames[-1] / (times[-1] - times[0]), *FPS_RANGE) if times[-1] > times[0] else DEFAULT_FPS
    return _lift(lift, recording, filled, options | {"fps": fps})[frames]
