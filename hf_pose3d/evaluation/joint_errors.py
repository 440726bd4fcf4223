"""Errors between (N, J, 3) poses: metres in, millimetres out. Joints whose truth is NaN are left out."""

import numpy as np


def mpjpe(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Mean distance per joint. The caller centres the poses."""
    distances = np.linalg.norm(predicted - truth, axis=-1)
    return 1000 * float(distances[np.isfinite(truth).all(-1)].mean())


def pa_mpjpe(predicted: np.ndarray, truth: np.ndarray) -> float:
    """MPJPE after fitting each pose to its truth by rotation, translation and scale, with no reflection."""
    known = np.isfinite(truth).all(-1, keepdims=True)

    def centred(points: np.ndarray) -> np.ndarray:
        points = np.where(known, points, 0).astype(float)
        return known * (points - points.sum(1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1))

    source, target = centred(predicted), centred(truth)
    left, singular_values, right = np.linalg.svd(source.swapaxes(1, 2) @ target)
    handedness = np.sign(np.linalg.det(left @ right))
    left[:, :, -1] *= handedness[:, None]
    singular_values[:, -1] *= handedness
    scale = singular_values.sum(1) / np.maximum((source**2).sum((1, 2)), 1e-12)
    return mpjpe(scale[:, None, None] * source @ left @ right, np.where(known, target, np.nan))
