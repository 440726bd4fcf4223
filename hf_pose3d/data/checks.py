"""Mistakes in training data that would otherwise train a wrong model in silence."""

import numpy as np
from datasets import Dataset

from ..core import Camera, Skeleton
from ..core.camera import NEAREST_DEPTH, fit_root, pixels_to_rays
from .schemas import skeleton_of

_LARGEST_BODY = 10.0  # metres
_MISFIT = 0.25  # mean reprojection error, as a share of the pose's spread, from which 3D and 2D disagree
_MISFIT_FRAMES = 0.1  # detectors fail now and then, so a clip may have this share of such frames


def check_images(dataset: Dataset) -> None:
    labelled_joints = 0
    for row in dataset.remove_columns("image"):
        skeleton = skeleton_of(row)
        for number, person in enumerate(row["annotations"], 1):
            record = f"Person {number} of {row['name']}"
            flagged = _as_joints(person["keypoints"], skeleton, 3, record, frames=1)
            if person["iscrowd"]:
                continue
            pixels = np.where(flagged[..., 2:] > 0, flagged[..., :2], np.nan)
            labelled_joints += _count_labelled(pixels, record)
            if person["keypoints_3d"]:
                points = _as_joints(person["keypoints_3d"], skeleton, 3, record, frames=1)
                _check_metres(points, record)
                if _misfits(points, pixels, Camera.for_image(row["image_size"], row["intrinsics"]), skeleton).any():
                    raise ValueError(_misfit_message(record, row["intrinsics"] is None))
    if not labelled_joints:
        raise ValueError("No joint is labelled: every person is a box or a crowd. Training needs keypoints.")


def check_sequences(dataset: Dataset) -> None:
    labelled_joints = 0
    for row in dataset.with_format("numpy"):
        skeleton, record = skeleton_of(row), f"Clip {row['name']}"
        points = _as_joints(row["keypoints_3d"], skeleton, 3, record)
        _check_metres(points, record)
        if row["keypoints_2d"] is None:
            labelled_joints += np.isfinite(points).all(-1).sum()
            continue
        pixels = _as_joints(row["keypoints_2d"], skeleton, 2, record, frames=len(points))
        labelled_joints += _count_labelled(np.where(np.isfinite(points[..., :1]), pixels, np.nan), record)
        misfits = _misfits(points, pixels, Camera.for_image(row["image_size"], row["intrinsics"]), skeleton)
        if misfits.sum() > _MISFIT_FRAMES * len(misfits):
            record = f"{record}, row {misfits.argmax()} and {misfits.sum() - 1} more"
            raise ValueError(_misfit_message(record, row["intrinsics"] is None))
    if not labelled_joints:
        raise ValueError("No joint is labelled in both 2D and 3D.")


def _as_joints(
    values: np.ndarray, skeleton: Skeleton, width: int, record: str, frames: int | None = None
) -> np.ndarray:
    count, rest = divmod(len(values), width * len(skeleton))
    if rest or frames not in (None, count):
        raise ValueError(f"{record} has {len(values)} values, which does not fit {len(skeleton)} joints of {width}.")
    return np.asarray(values, float).reshape(count, len(skeleton), width)


def _count_labelled(pixels: np.ndarray, record: str) -> int:
    labelled = pixels[np.isfinite(pixels).all(-1)]
    if len(labelled) > 2 and np.abs(labelled).max() <= 1:
        raise ValueError(f"{record} has 2D joints that look normalised. Give pixels.")
    return len(labelled)


def _check_metres(points: np.ndarray, record: str) -> None:
    spans = np.nan_to_num(np.fmax.reduce(points, 1) - np.fmin.reduce(points, 1)).max(-1)
    if (spans > _LARGEST_BODY).any():
        where = f", row {spans.argmax()}," if len(spans) > 1 else ""
        raise ValueError(f"{record}{where} spans {spans.max():.0f} m. Give metres, not millimetres or centimetres.")


def _misfits(points: np.ndarray, pixels: np.ndarray, camera: Camera, skeleton: Skeleton) -> np.ndarray:
    """(N,) whether each pose misses its pixels. A pose given relative to its root is first put where it fits best."""
    known = np.isfinite(points).all(-1, keepdims=True) & np.isfinite(pixels).all(-1, keepdims=True)
    is_placed = np.abs(skeleton.origin(points)[..., 2:]) > NEAREST_DEPTH
    points, pixels = np.where(known, points, 0), np.where(known, pixels, 0)
    shift = fit_root(points, np.where(known, pixels_to_rays(pixels, camera.intrinsics), np.nan))[:, None]
    points = np.where(known, points + ~is_placed * shift, 1)

    weights = known[..., 0] / np.maximum(known.sum(1), 1)
    errors = np.where(points[..., 2] > 0, np.linalg.norm(camera.project(points) - pixels, axis=-1), 1e9)
    spreads = np.linalg.norm(pixels - (weights[..., None] * pixels).sum(1, keepdims=True), axis=-1)
    return ((weights * errors).sum(1) > _MISFIT * (weights * spreads).sum(1)) & (known.sum((1, 2)) > 2)


def _misfit_message(record: str, intrinsics_assumed: bool) -> str:
    remedy = "give the camera's intrinsics" if intrinsics_assumed else "the intrinsics"
    return (
        f"{record}: the 3D joints do not project onto the 2D ones. "
        f"Check the joint order and the axes (x right, y down, z forward), and {remedy}."
    )
