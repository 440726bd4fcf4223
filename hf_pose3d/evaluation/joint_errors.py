"""Errors between (N, J, 3) poses: metres in, millimetres out. Joints whose truth is NaN are left out."""

import numpy as np

PCK_THRESHOLD = 150
_AUC_THRESHOLDS = range(0, 151, 5)


def joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(N, J) distances. The caller centres the poses."""
    return 1000 * np.linalg.norm(predicted - truth, axis=-1)


def mpjpe(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The mean distance per joint."""
    errors = joint_errors(predicted, truth)[np.isfinite(truth).all(-1)]
    return float(errors.mean(dtype=float)) if errors.size else np.nan


def n_mpjpe(predicted: np.ndarray, truth: np.ndarray) -> float:
    """MPJPE after scaling each pose about its origin to fit its truth."""
    products, norms = (np.nansum(predicted * other + 0 * truth, (1, 2), keepdims=True) for other in (truth, predicted))
    return mpjpe(predicted * products / np.maximum(norms, 1e-12), truth)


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


def velocity_error(predicted: np.ndarray, truth: np.ndarray) -> float:
    """MPJPE of the change from each frame to the next, in millimetres a frame."""
    return mpjpe(np.diff(predicted, axis=0), np.diff(truth, axis=0))


def pck(errors: np.ndarray, threshold: float = PCK_THRESHOLD) -> float:
    """The percentage of errors strictly below the threshold. A NaN error is a miss."""
    return 100 * float((errors < threshold).mean()) if errors.size else np.nan


def auc(errors: np.ndarray) -> float:
    """The mean PCK at 0, 5, ..., 150 mm. No error is below 0, so the best is 96.8."""
    return float(np.mean([pck(errors, threshold) for threshold in _AUC_THRESHOLDS]))
