"""The camera. Functions are for a pinhole, and take (..., J, D) points and (..., 4) intrinsics: fx, fy, cx, cy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .distortion import distort, undistort

NEAREST_DEPTH = 0.1  # metres; estimated joints are kept at least this far in front of the camera
_SHAPE_TOLERANCE = 0.01  # resizing rounds the sides, and codecs pad 1080 to 1088
_FARTHEST_CENTRE = 0.12  # of a side: how far a real camera's principal point lies from the middle


@dataclass(frozen=True)
class Calibration:
    """What a calibration file says of a camera. Some files do not give the (width, height) that it is for."""

    intrinsics: tuple[float, ...]
    image_size: tuple[int, int] | None = None
    distortion: tuple[float, ...] = ()
    fisheye: bool = False


type Intrinsics = ArrayLike | Calibration | Camera


@dataclass(frozen=True)
class Camera:
    """Intrinsics and image size in pixels.

    Attributes:
        assumed: The intrinsics are a guess from the size.
        from_exif: The focal length is the one that the photo records.
        distortion: OpenCV's coefficients, in its order: k1, k2, p1, p2, k3, k4, k5, k6, or k1 to k4 if `fisheye`.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    assumed: bool = False
    from_exif: bool = False
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def __post_init__(self) -> None:
        if not (self.width > 0 and self.height > 0):
            raise ValueError(f"The image size must be positive, got {self.width}x{self.height}.")
        if not (np.isfinite(self.intrinsics).all() and self.fx > 0 and self.fy > 0):
            raise ValueError(f"Intrinsics must be finite, with positive focal lengths, got {self.intrinsics.tolist()}.")
        coefficients = np.trim_zeros(np.array(self.distortion, float), "b").tolist() if len(self.distortion) else []
        if len(coefficients) > (4 if self.fisheye else 8) or not np.isfinite(coefficients).all():
            raise ValueError(f"The distortion must be up to 8 finite numbers, or 4 for a fisheye, got {coefficients}.")
        object.__setattr__(self, "distortion", tuple(coefficients))

    @classmethod
    def for_image(cls, image_size: Sequence[int], intrinsics: Intrinsics | None = None) -> Camera:
        """The camera of a (width, height) image, from (fx, fy, cx, cy) or a 3x3 matrix, else assumed.

        A `Calibration` or another `Camera` is scaled to the image, if that is a resized copy.
        """
        if np.shape(image_size) != (2,) or not np.isfinite(np.asarray(image_size, float)).all():
            raise ValueError(f"image_size must be (width, height) in pixels, got {image_size!r}.")
        width, height = int(image_size[0]), int(image_size[1])
        match intrinsics:
            case None:
                focal_length = float(max(width, height))
                return cls(focal_length, focal_length, width / 2, height / 2, width, height, assumed=True)
            case Camera():
                return intrinsics._resized(width, height)
            case Calibration():
                camera = cls.for_image(intrinsics.image_size or (width, height), intrinsics.intrinsics)
                if not intrinsics.image_size:
                    camera._check_centre()
                camera = replace(camera, distortion=intrinsics.distortion, fisheye=intrinsics.fisheye)
                return camera._resized(width, height)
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
        """(..., J, 3) points to pixels of the image, distortion included."""
        return self.distort(project(points, self.intrinsics))

    def back_project(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        return pixels_to_rays(self.undistort(pixels), self.intrinsics) * depths[..., None]

    def distort(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) pixels of an ideal pinhole with these intrinsics, to pixels of the image."""
        return self._warp(pixels, distort)

    def undistort(self, pixels: np.ndarray) -> np.ndarray:
        return self._warp(pixels, undistort)

    def _warp(self, pixels: np.ndarray, function: Callable[..., np.ndarray]) -> np.ndarray:
        if not (self.distortion or self.fisheye):
            return pixels
        focal_lengths, centre = np.split(self.intrinsics, 2)
        return function((pixels - centre) / focal_lengths, self.distortion, self.fisheye) * focal_lengths + centre

    def _resized(self, width: int, height: int) -> Camera:
        if not same_shape(self.image_size, (width, height)):
            raise ValueError(
                f"The calibration is for {self.width}x{self.height} images, and this one is {width}x{height}. "
                "Calibrate at the same crop and rotation, or give fx, fy, cx and cy for this image."
            )
        fx, fy, cx, cy = (self.intrinsics * (max(width, height) / max(self.image_size))).tolist()
        return replace(self, fx=fx, fy=fy, cx=cx, cy=cy, width=width, height=height)

    def _check_centre(self) -> None:
        if max(abs(self.cx / self.width - 0.5), abs(self.cy / self.height - 0.5)) > _FARTHEST_CENTRE:
            raise ValueError(
                f"The calibration's centre, ({self.cx:.0f}, {self.cy:.0f}), is far from that of a {self.width}x"
                f"{self.height} image. Add the image_width and image_height that it was made for to its file."
            )


def same_shape(size: Sequence[int], other: Sequence[int]) -> bool:
    """Whether an image of one (width, height) can be a resized copy of the other."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= _SHAPE_TOLERANCE * size[0] * other[1]


# The next four take numpy arrays or torch tensors, so that an exported graph holds the same geometry.


def project(points: Any, intrinsics: Any) -> Any:
    return points[..., :2] / points[..., 2:] * intrinsics[..., None, :2] + intrinsics[..., None, 2:]


def pixels_to_rays(pixels: Any, intrinsics: Any) -> Any:
    """The points at depth 1 that project onto `pixels`."""
    xp = _library(pixels)
    plane = (pixels - intrinsics[..., None, 2:]) / intrinsics[..., None, :2]
    return xp.concatenate([plane, xp.ones_like(plane[..., :1])], -1)


def look_at(direction: Any) -> Any:
    """The (..., 3, 3) rotation into a camera that pans and tilts to face the (..., 3) `direction`."""
    xp = _library(direction)
    forward = direction / (direction**2).sum(-1, keepdims=True) ** 0.5
    x, y, z = forward[..., 0], forward[..., 1], forward[..., 2]
    level = (x**2 + z**2) ** 0.5
    right = xp.stack([z / level, xp.zeros_like(y), -x / level], -1)
    down = xp.stack([-x * y / level, level, -z * y / level], -1)
    return xp.stack([right, down, forward], -2)


def fit_root(pose: Any, rays: Any) -> Any:
    """The (..., 3) translation that best puts a root-relative `pose` on its `rays`. NaN rays are left out."""
    xp = _library(pose)
    seen = xp.isfinite(rays.sum(-1, keepdims=True))
    weights = seen / seen.sum(-2, keepdims=True).clip(min=1)
    plane = xp.where(seen, rays[..., :2], 0)

    # pose_xy + root_xy = plane * (pose_z + root_z) is linear in the root; centring it leaves the depth alone.
    offsets = pose[..., :2] - plane * pose[..., 2:]
    mean_plane = (weights * plane).sum(-2)
    centred = plane - mean_plane[..., None, :]
    depth = (weights * centred * offsets).sum((-2, -1)) / (weights * centred**2).sum((-2, -1)).clip(min=1e-12)
    depth = xp.maximum(depth, NEAREST_DEPTH - xp.amin(pose[..., 2], -1))[..., None]
    return xp.concatenate([mean_plane * depth - (weights * offsets).sum(-2), depth], -1)


def _library(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return np
    import torch

    return torch


def fit_intrinsics(points: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The one camera that best projects all `points` onto their `pixels`."""
    plane = points[..., :2] / points[..., 2:]
    (fx, cx), (fy, cy) = (np.polyfit(plane[..., axis].ravel(), pixels[..., axis].ravel(), 1) for axis in range(2))
    return np.array([fx, fy, cx, cy])
