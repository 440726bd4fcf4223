"""The pinhole camera. Functions take (..., J, D) points and (..., 4) intrinsics: fx, fy, cx, cy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

NEAREST_DEPTH = 0.1  # metres; estimated joints are kept at least this far in front of the lens


@dataclass(frozen=True)
class Camera:
    """Intrinsics and image size in pixels. `assumed` says that the intrinsics are a guess from the size."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    assumed: bool = False

    def __post_init__(self) -> None:
        if not (self.width > 0 and self.height > 0):
            raise ValueError(f"The image size must be positive, got {self.width}x{self.height}.")
        if not (np.isfinite(self.intrinsics).all() and self.fx > 0 and self.fy > 0):
            raise ValueError(f"Intrinsics must be finite, with positive focal lengths, got {self.intrinsics.tolist()}.")

    @classmethod
    def for_image(cls, image_size: Sequence[int], intrinsics: ArrayLike | None = None) -> Camera:
        """The camera of a (width, height) image, from (fx, fy, cx, cy) or a 3x3 matrix, else assumed."""
        if np.shape(image_size) != (2,):
            raise ValueError(f"image_size must be (width, height) in pixels, got {image_size!r}.")
        width, height = int(image_size[0]), int(image_size[1])
        if intrinsics is None:
            focal_length = float(max(width, height))
            return cls(focal_length, focal_length, width / 2, height / 2, width, height, assumed=True)
        values = np.asarray(intrinsics, dtype=float)
        if values.shape == (3, 3):
            values = values[[0, 1, 0, 1], [0, 1, 2, 2]]
        if values.shape != (4,):
            raise ValueError(f"intrinsics must be (fx, fy, cx, cy) or a 3x3 matrix, got shape {values.shape}.")
        fx, fy, cx, cy = values.tolist()
        return cls(fx, fy, cx, cy, width, height)

    @property
    def intrinsics(self) -> np.ndarray:
        return np.array([self.fx, self.fy, self.cx, self.cy])

    @property
    def image_size(self) -> tuple[int, int]:
        return self.width, self.height

    def project(self, points: np.ndarray) -> np.ndarray:
        return project(points, self.intrinsics)

    def back_project(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        return pixels_to_rays(pixels, self.intrinsics) * depths[..., None]


def project(points: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    return points[..., :2] / points[..., 2:] * intrinsics[..., None, :2] + intrinsics[..., None, 2:]


def pixels_to_rays(pixels: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """The points at depth 1 that project onto `pixels`."""
    plane = (pixels - intrinsics[..., None, 2:]) / intrinsics[..., None, :2]
    return np.concatenate([plane, np.ones_like(plane[..., :1])], -1)


def look_at(direction: np.ndarray) -> np.ndarray:
    """The (..., 3, 3) rotation into a camera that pans and tilts to face the (..., 3) `direction`."""
    forward = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
    right = np.cross(np.array([0, 1, 0], forward.dtype), forward)
    right /= np.linalg.norm(right, axis=-1, keepdims=True)
    return np.stack([right, np.cross(forward, right), forward], -2)


def fit_root(pose: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """The (..., 3) translation that best puts a root-relative `pose` on its `rays`. NaN rays are left out."""
    seen = np.isfinite(rays).all(-1, keepdims=True)
    weights = seen / np.maximum(seen.sum(-2, keepdims=True), 1)
    plane = np.where(seen, rays[..., :2], 0)

    # pose_xy + root_xy = plane * (pose_z + root_z) is linear in the root; centring it leaves the depth alone.
    offsets = pose[..., :2] - plane * pose[..., 2:]
    mean_plane = (weights * plane).sum(-2)
    centred = plane - mean_plane[..., None, :]
    depth = (weights * centred * offsets).sum((-2, -1)) / ((weights * centred**2).sum((-2, -1)) + 1e-12)
    depth = np.maximum(depth, NEAREST_DEPTH - pose[..., 2].min(-1))[..., None]
    return np.concatenate([mean_plane * depth - (weights * offsets).sum(-2), depth], -1)


def fit_intrinsics(points: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The one camera that best projects all `points` onto their `pixels`."""
    plane = points[..., :2] / points[..., 2:]
    (fx, cx), (fy, cy) = (np.polyfit(plane[..., axis].ravel(), pixels[..., axis].ravel(), 1) for axis in range(2))
    return np.array([fx, fy, cx, cy])
