"""The ways in which 2D keypoints say that a joint is missing."""

import numpy as np


def seen_pixels(keypoints: np.ndarray) -> np.ndarray:
    """(..., 2 or 3) to (..., 2), with NaN where the confidence is 0 or, as detectors write it, the place is (0, 0)."""
    x, y, *confidences = np.moveaxis(keypoints, -1, 0)
    seen = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
    for confidence in confidences:
        seen &= confidence > 0
    return np.stack([np.where(seen, x, np.nan), np.where(seen, y, np.nan)], -1)
