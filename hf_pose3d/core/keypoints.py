"""The ways in which 2D keypoints say that a joint is missing."""

import numpy as np


def seen_pixels(keypoints: np.ndarray) -> np.ndarray:
    """(..., 2 or 3) to (..., 2), with NaN where the confidence is 0 or, as detectors write it, the place is (0, 0)."""
    pixels = keypoints[..., :2]
    seen = (keypoints[..., 2:] > 0).all(-1) & np.isfinite(pixels).all(-1) & pixels.any(-1)
    return np.where(seen[..., None], pixels, np.nan)
