"""Linear least squares over a track, in which only neighbouring frames are coupled."""

from math import factorial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solveh_banded

_REACH = 4  # frames that a third derivative spans


class TrackEquations:
    """Collects weighted squared terms in a step of (T, P) parameters, which move (T, J, 3) points.

    Time and memory are linear in T, since the normal equations are banded.
    """

    def __init__(self, times: np.ndarray, derivatives: np.ndarray) -> None:
        """`derivatives` are (T, J, 3, P), of the points by the parameters."""
        frames, joints, _, size = derivatives.shape
        self.times, self.derivatives = times, derivatives
        # The weight between each frame and the one that is 0 to 3 later, and then the gradient.
        self.of_points = np.zeros((_REACH, frames, joints)), np.zeros((frames, joints, 3))
        self.of_parameters = np.zeros((_REACH, frames, size)), np.zeros((frames, size, 1))
        self.blocks = np.zeros((frames, size, (_REACH + 1) * size))

    def add(self, residuals: np.ndarray, slopes: np.ndarray, weights: np.ndarray) -> None:
        """(T, R) residuals, each of one frame, with their (T, R, P) derivatives."""
        weighted = slopes.swapaxes(1, 2) * weights[:, None]
        self.blocks[..., : slopes.shape[-1]] += weighted @ slopes
        self.of_parameters[1][:] += weighted @ residuals[..., None]

    def steady_points(self, order: int, points: np.ndarray, weights: np.ndarray) -> None:
        """Penalise this derivative of the points over time, with (T - order, J) weights."""
        self._add_differences(order, points, weights, *self.of_points)

    def steady_parameters(self, order: int, columns: slice, values: np.ndarray, weights: np.ndarray | float) -> None:
        """The same for some of the parameters. Order 0 draws `values` to zero."""
        bands, gradient = self.of_parameters
        self._add_differences(order, values[..., None], weights, bands[..., columns], gradient[:, columns])

    def solve(self) -> np.ndarray:
        frames, _, _, size = self.derivatives.shape
        slopes, diagonal = self.derivatives.reshape(frames, -1, size), np.arange(size)
        for lag in range(min(_REACH, frames)):
            end, block = frames - lag, slice(lag * size, (lag + 1) * size)
            weighted = slopes[:end] * self.of_points[0][lag, :end].repeat(3, axis=1)[..., None]
            self.blocks[:end, :, block] += weighted.swapaxes(1, 2) @ slopes[lag:]
            self.blocks[:, diagonal, diagonal + lag * size] += self.of_parameters[0][lag]
        gradient = self.of_parameters[1][..., 0] + np.vecmat(self.of_points[1].reshape(frames, -1), slopes)
        # Each row from its diagonal on, which is LAPACK's band storage.
        bands = sliding_window_view(self.blocks, _REACH * size, axis=2)[:, diagonal, diagonal].reshape(
            frames * size, -1
        )
        bands[:, 0] *= 1 + 1e-11  # rounding must not make the stiffest systems indefinite
        step = solveh_banded(
            bands.T[: len(bands)], -gradient.ravel(), overwrite_ab=True, lower=True, check_finite=False
        )
        return step.reshape(frames, size)

    def _add_differences(
        self, order: int, values: np.ndarray, weights: np.ndarray | float, bands: np.ndarray, gradient: np.ndarray
    ) -> None:
        if (count := len(self.times) - order) < 1:
            return
        stencils, weighted = _stencils(self.times, order), derivative(values, self.times, order)
        weighted *= np.asarray(weights)[..., None]
        for first in range(order + 1):
            gradient[first : first + count] += stencils[:, first, None, None] * weighted
            for second in range(first, order + 1):
                bands[second - first, first : first + count] += (stencils[:, first] * stencils[:, second])[
                    :, None
                ] * weights


def derivative(values: np.ndarray, times: np.ndarray, order: int) -> np.ndarray:
    """(T - order, ...) divided differences of (T, ...) values at any rising times."""
    return np.einsum("t...k,tk->t...", sliding_window_view(values, order + 1, axis=0), _stencils(times, order))


def _stencils(times: np.ndarray, order: int) -> np.ndarray:
    windows = sliding_window_view(times, order + 1)
    return factorial(order) / (windows[:, :, None] - windows[:, None] + np.eye(order + 1)).prod(2)
