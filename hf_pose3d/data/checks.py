"""Mistakes in training data that would otherwise train a wrong model in silence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from datasets import Dataset

from ..core import Camera, Skeleton
from ..core.camera import NEAREST_DEPTH, fit_root, pixels_to_rays
from .schemas import scored_frames, skeleton_of

_LARGEST_BODY = 10.0  # metres
_MISFIT = 0.25  # mean reprojection error, as a share of the pose's spread, from which 3D and 2D disagree
_MISFIT_FRAMES = 0.1  # detectors fail now and then, so a clip may have this share of such frames


def check_dataset(dataset: Dataset) -> None:
    has_images = "image" in dataset.column_names
    rows = dataset.remove_columns("image") if has_images else dataset.with_format("numpy")
    if has_images and len(rows) and not any(rows["annotations"]):
        return  # photos of nobody, which teach a model what is not a person
    if not sum((check_image if has_images else check_clip)(row, skeleton_of(row))[0] for row in rows):
        cause = ": every person is a box or a crowd" if has_images else " in both 2D and 3D"
        raise ValueError(f"No joint is labelled{cause}.")


def check_image(row: Mapping[str, Any], skeleton: Skeleton) -> tuple[int, np.ndarray]:
    """The number of labelled people, and the reprojection errors of those with 3D, in pixels."""
    count, errors = 0, [np.empty(0)]
    for number, person in enumerate(row["annotations"], 1):
        record = f"Person {number} of {row['name']}"
        flagged = _as_joints(person["keypoints"], skeleton, 3, record, frames=1)
        if person["iscrowd"]:
            continue
        pixels = np.where(flagged[..., 2:] > 0, flagged[..., :2], np.nan)
        count += _count_labelled(pixels, record)
        if person["keypoints_3d"]:
            points = _as_joints(person["keypoints_3d"], skeleton, 3, record, frames=1)
            _check_metres(points, record)
            errors.append(_check_projection(points, pixels, row, skeleton, record))
    return count, np.concatenate(errors)


def check_clip(row: Mapping[str, Any], skeleton: Skeleton) -> tuple[int, np.ndarray]:
    """The number of labelled frames, and their reprojection errors in pixels."""
    record = f"Clip {row['name']}"
    points = _as_joints(row["keypoints_3d"], skeleton, 3, record)
    points = np.where(scored_frames(row, len(points))[:, None, None], points, np.nan)
    _check_metres(points, record)
    if row.get("keypoints_2d") is None:
        return int(np.isfinite(points).any((1, 2)).sum()), np.empty(0)
    pixels = _as_joints(row["keypoints_2d"], skeleton, 2, record, frames=len(points))
    count = _count_labelled(np.where(np.isfinite(points[..., :1]), pixels, np.nan), record)
    return count, _check_projection(points, pixels, row, skeleton, record)


def _as_joints(
    values: np.ndarray, skeleton: Skeleton, width: int, record: str, frames: int | None = None
) -> np.ndarray:
    count, rest = divmod(len(values), width * len(skeleton))
    if rest or frames not in (None, count):
        raise ValueError(f"{record} has {len(values)} values, which does not fit {len(skeleton)} joints of {width}.")
    return np.asarray(values, float).reshape(count, len(skeleton), width)


def _count_labelled(pixels: np.ndarray, record: str) -> int:
    is_labelled = np.isfinite(pixels).all(-1)
    if is_labelled.sum() > 2 and np.abs(pixels[is_labelled]).max() <= 1:
        raise ValueError(f"{record} has 2D joints that look normalised. Give pixels.")
    return int(is_labelled.any(-1).sum())


def _check_metres(points: np.ndarray, record: str) -> None:
    spans = np.nan_to_num(np.fmax.reduce(points, 1) - np.fmin.reduce(points, 1)).max(-1)
    if (spans > _LARGEST_BODY).any():
        where = f", row {spans.argmax()}," if len(spans) > 1 else ""
        raise ValueError(f"{record}{where} spans {spans.max():.0f} m. Give metres, not millimetres or centimetres.")


def _check_projection(
    points: np.ndarray, pixels: np.ndarray, row: Mapping[str, Any], skeleton: Skeleton, record: str
) -> np.ndarray:
    """Each pose's mean error in pixels. A pose given relative to its root is first put where it fits best."""
    camera = Camera.for_image(row["image_size"], row["intrinsics"])
    known = np.isfinite(points).all(-1, keepdims=True) & np.isfinite(pixels).all(-1, keepdims=True)
    is_placed = np.abs(skeleton.origin(points)[..., 2:]) > NEAREST_DEPTH
    points, pixels = np.where(known, points, 0), np.where(known, pixels, 0)
    shift = fit_root(points, np.where(known, pixels_to_rays(pixels, camera.intrinsics), np.nan))[:, None]
    points = np.where(known, points + ~is_placed * shift, 1)

    weights = known[..., 0] / np.maximum(known.sum(1), 1)
    errors = np.where(points[..., 2] > 0, np.linalg.norm(camera.project(points) - pixels, axis=-1), 1e9)
    spreads = np.linalg.norm(pixels - (weights[..., None] * pixels).sum(1, keepdims=True), axis=-1)
    is_testable = known.sum((1, 2)) > 2
    mean_errors = (weights * errors).sum(1)
    misfits = is_testable & (mean_errors > _MISFIT * (weights * spreads).sum(1))
    if misfits.sum() > _MISFIT_FRAMES * is_testable.sum():
        where = f", row {misfits.argmax()} and {misfits.sum() - 1} more" if len(points) > 1 else ""
        remedy = "give the camera's intrinsics" if camera.assumed else "the intrinsics"
        raise ValueError(
            f"{record}{where}: the 3D joints do not project onto the 2D ones. "
            f"Check the joint order and the axes (x right, y down, z forward), and {remedy}."
        )
    return mean_errors[is_testable]
