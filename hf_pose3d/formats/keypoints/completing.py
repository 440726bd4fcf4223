"""From what a file says, and the user's options, to keypoints in pixels. What the file says wins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import SKELETONS, Skeleton, get_skeleton
from ...core.foreign_skeletons import HUMAN_JOINTS
from ...core.keypoints import are_fractions, seen_pixels, unit_confidences
from .arrays import MOVENET
from .joints import is_centred, with_confidences
from .sequence import KeypointSequence, sure_pixels

_MAX_PIXELS = 10**6  # a joint further out than this is a marker for a missing one


def complete(
    own: KeypointSequence, skeleton: Skeleton | None, image_size: tuple[int, int] | None, path: object
) -> KeypointSequence:
    """With a skeleton and an image size, (N, J, 3) pixels and confidences up to 1, and zeros for a missing joint."""
    order = _skeleton(own, skeleton, path)
    if own.image_size and image_size and own.image_size != image_size:
        raise ValueError(
            f"{path} gives the size of {own.name} as {_show(own.image_size)}, and --image-size says "
            f"{_show(image_size)}. Leave the option out."
        )
    size = own.image_size or image_size
    if order is None or size is None:
        fitting = sorted(name for name, one in SKELETONS.items() if _fits(own.keypoints, one))
        wanted = [f"its joint order (--skeleton {' or '.join(fitting) or 'NAME'})"] * (order is None)
        wanted += ["the size of its images (--image-size WIDTHxHEIGHT)"] * (size is None)
        raise ValueError(f"{path} does not give {' or '.join(wanted)}.")

    keypoints = _cut(own.keypoints, order, path).copy()
    keypoints[..., 2] = unit_confidences(np.nan_to_num(keypoints[..., 2], nan=1, posinf=1))
    is_seen = (np.abs(seen_pixels(keypoints)) < _MAX_PIXELS).all(-1)
    keypoints[~is_seen] = 0
    sure = sure_pixels(keypoints)
    if own.is_normalised or are_fractions(sure):
        if is_centred(sure) and not own.is_normalised:
            raise ValueError(
                f"{path} has small coordinates on both sides of 0. Give pixels, or fractions of the image."
            )
        is_bare = not (own.skeleton or own.has_titled_axes or own.is_normalised)
        if (
            is_bare
            and len(order) == 17
            and (keypoints[is_seen, 2] < 1).any()
            and _torso_direction(sure, order)[0] < -0.8
        ):
            raise ValueError(f"{path} looks like {MOVENET}.")
        keypoints[..., :2] *= size
    if own.is_apple_vision:
        if _torso_direction(sure, order)[1] < -0.7:
            own = own.noting(f"{path} has Apple Vision's joints, but its people are upright with y down, so y is kept.")
        else:
            keypoints[is_seen, 1] = size[1] - keypoints[is_seen, 1]
    return replace(
        own,
        keypoints=keypoints,
        scores=_person_scores(own.scores),
        skeleton=order,
        image_size=size,
        is_normalised=False,
        is_apple_vision=False,
    )


def _show(size: Sequence[int]) -> str:
    return f"{size[0]}x{size[1]}"


def _skeleton(own: KeypointSequence, given: Skeleton | None, path: object) -> Skeleton | None:
    if own.skeleton is None or given is None:
        usual = own.usual_skeleton or (None if len(own.keypoints) else get_skeleton("coco17"))
        is_mediapipe = own.keypoints.shape[1:] in ((132,), (165,))  # no other skeleton has this many values
        return own.skeleton or given or (get_skeleton("mediapipe33") if is_mediapipe else usual)
    named, wanted = set(own.skeleton.joint_names), set(given.joint_names)
    if named <= wanted or wanted <= named or (len(named & HUMAN_JOINTS) >= 3 and named & HUMAN_JOINTS <= wanted):
        return own.skeleton
    # Names that mean nothing here, such as those in another language, cannot contradict the option.
    if len(named & (HUMAN_JOINTS | wanted)) < 3:
        return given
    differing = ", ".join(sorted(named - wanted)[:4])
    raise ValueError(
        f"{path} names its joints, and {given.name} lacks some of them ({differing}). Leave --skeleton out."
    )


def _fits(keypoints: np.ndarray, skeleton: Skeleton) -> bool:
    per_joint = keypoints.shape[1] / len(skeleton)
    return per_joint in ((1,) if keypoints.ndim == 3 else (2, 3, 4, 5) if len(skeleton) == 33 else (2, 3))


def _cut(keypoints: np.ndarray, skeleton: Skeleton, path: object) -> np.ndarray:
    if not len(keypoints):
        return np.zeros((0, len(skeleton), 3), np.float32)
    if not _fits(keypoints, skeleton):
        count = f"{keypoints.shape[1]} {'joints' if keypoints.ndim == 3 else 'values'}"
        raise ValueError(f"{path} has {count} for each person, but {skeleton.name} has {len(skeleton)} joints.")
    if keypoints.ndim == 3:
        return keypoints
    try:
        return with_confidences(keypoints.reshape(len(keypoints), len(skeleton), -1))
    except ValueError as error:
        raise ValueError(f"{path} cannot be read as {skeleton.name}: {error}.") from error


def _torso_direction(places: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """The mean of the unit vectors from hips to shoulders, or from shoulders to nose; zeros if there are none."""
    body = get_skeleton("coco17")
    points = skeleton.convert(places, body)
    nose, shoulders, hips = points[:, 0], points[:, 5:7].mean(1), points[:, 11:13].mean(1)
    up = np.where(np.isnan(hips), nose - shoulders, shoulders - hips)
    up = up[np.linalg.norm(up, axis=-1) > 0]
    return (up / np.linalg.norm(up, axis=-1, keepdims=True)).sum(0) / max(len(up), 1)


def _person_scores(scores: np.ndarray | None) -> np.ndarray | None:
    """None for those that say nothing: all at 1, or a sum, as AlphaPose's and PoseNet's may be."""
    if scores is None:
        return None
    scores = np.nan_to_num(scores, nan=1)
    return None if (scores == 1).all() or 1.5 < scores.max() <= 15 else unit_confidences(scores)
