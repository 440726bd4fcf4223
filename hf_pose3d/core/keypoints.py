"""The conventions of 2D keypoints: missing joints, the scale of confidences, and fractions of the image."""

import numpy as np


def seen_pixels(keypoints: np.ndarray) -> np.ndarray:
    """(..., 2 or 3) to (..., 2), with NaN where the confidence is 0 or the place is (0, 0) or (-1, -1)."""
    x, y, *confidences = np.moveaxis(keypoints, -1, 0)
    seen = np.isfinite(x) & np.isfinite(y) & ((x != y) | ((x != 0) & (x != -1)))
    for confidence in confidences:
        seen &= confidence > 0
    return np.stack([np.where(seen, x, np.nan), np.where(seen, y, np.nan)], -1)


def unit_confidences(confidences: np.ndarray) -> np.ndarray:
    """On a scale of 0 to 1. Percentages are told from visibility flags and heatmap peaks, which stay under 15."""
    is_percent = np.max(confidences, initial=0, where=np.isfinite(confidences)) > 15
    return (confidences / 100 if is_percent else confidences).clip(0, 1)


def are_fractions(keypoints: np.ndarray) -> bool:
    """Whether x and y are fractions of the image. Detectors place some joints well outside it, so most must be."""
    sizes = np.abs(seen_pixels(keypoints))
    return bool(4 * (sizes <= 2).sum() > 3 * np.isfinite(sizes).sum())
