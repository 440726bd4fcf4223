"""OpenCV's two models of lens distortion, on (..., 2) points of the plane at depth 1."""

from collections.abc import Sequence

import numpy as np

_NEWTON_STEPS = 30
_NUDGE = 1e-7  # for derivatives by finite differences


def distort(points: np.ndarray, coefficients: Sequence[float], fisheye: bool) -> np.ndarray:
    """`coefficients` are k1 to k4 for a fisheye, and otherwise the first of k1, k2, p1, p2, k3, k4, k5, k6."""
    x, y = points[..., :1], points[..., 1:]
    r2 = x**2 + y**2
    if fisheye:
        radius = np.maximum(np.sqrt(r2), 1e-12)
        angle = np.arctan(radius)
        return points * angle * np.polyval([*coefficients[::-1], 1], angle**2) / radius
    k1, k2, p1, p2, k3, k4, k5, k6 = np.pad(coefficients, (0, 8 - len(coefficients)))
    radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    tangential = [2 * p1 * x * y + p2 * (r2 + 2 * x**2), 2 * p2 * x * y + p1 * (r2 + 2 * y**2)]
    return points * radial + np.concatenate(tangential, -1)


def undistort(points: np.ndarray, coefficients: Sequence[float], fisheye: bool) -> np.ndarray:
    """The inverse, by Newton's method. A point that the lens cannot show gives the nearest one that it can."""

    def miss(guess: np.ndarray) -> np.ndarray:
        return distort(guess, coefficients, fisheye) - points

    guess = points.astype(float)
    rate = np.ones_like(guess[..., :1])
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):
            error = miss(guess)
            if not (np.abs(error) > 1e-10).any():
                break
            (a, c), (b, d) = (
                np.unstack((miss(guess + nudge) - error) / _NUDGE, axis=-1) for nudge in _NUDGE * np.eye(2)
            )
            u, v = np.unstack(error, axis=-1)
            trial = guess - rate * np.stack([d * u - b * v, a * v - c * u], -1) / (a * d - b * c)[..., None]
            # Far from the centre the polynomial folds back, and a point must not cross to the other side.
            is_better = (miss(trial) ** 2).sum(-1) < (error**2).sum(-1)
            is_better &= (trial * points).sum(-1) >= 0
            guess = np.where(is_better[..., None], trial, guess)
            rate = np.where(is_better[..., None], 1, rate / 2)
    return guess
