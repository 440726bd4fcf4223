"""Any kind of picture as the 8-bit RGB that a viewer would show."""

from typing import Any

import numpy as np
from PIL import Image

from .camera import Camera, Intrinsics
from .exif import apply_exif, exif_focal_length

MAX_PIXELS = 120_000_000


def to_rgb(image: Any) -> Image.Image:
    """From a PIL image, or a grey, RGB or RGBA array with its channels last or first.

    EXIF rotation is applied, and transparent parts become white.
    """
    if not isinstance(image, Image.Image):
        image = _from_array(image)
    _check_size(*image.size)
    image = apply_exif(image)
    info = image.info
    # Pillow clips deep modes to 255 instead of scaling them.
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.info is not info:
        image.info = {key: value for key, value in info.items() if key != "transparency"}
    return image if image.mode == "RGB" else image.convert("RGB")


def photo_camera(picture: Image.Image, intrinsics: Intrinsics | None = None) -> Camera:
    """The camera of a picture from `to_rgb`: with the given intrinsics, else with its EXIF's, else assumed."""
    width, height = picture.size
    if intrinsics is None and (focal_length := exif_focal_length(picture)):
        return Camera(focal_length, focal_length, width / 2, height / 2, width, height, from_exif=True)
    return Camera.for_image(picture.size, intrinsics)


def resize(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Bilinear, with a shortcut for a very large image that Pillow rates as indistinguishable."""
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"An image must have 1 pixel to {MAX_PIXELS // 10**6} megapixels; this is {width}x{height}.")


def _from_array(image: Any) -> Image.Image:
    array = np.asarray(image.detach().cpu() if hasattr(image, "detach") else image)
    if array.dtype.kind not in "buif" or isinstance(image, list | tuple):
        raise ValueError(f"An image must be a PIL image or a numeric array, got {type(image).__name__}.")
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise ValueError(
            f"An image array must have shape (height, width) or (height, width, 3 or 4), got {array.shape}."
        )
    _check_size(array.shape[1], array.shape[0])
    return Image.fromarray(_to_8_bits(array))


def _to_8_bits(array: np.ndarray) -> np.ndarray:
    """White is the smallest usual full scale that holds the values: 1, 255, or that of 10, 12, 14 or 16 bits."""
    if array.dtype == np.uint8:
        return array
    low, high = float(array.min()), float(array.max())
    if not 0 <= low <= high <= 65535:
        raise ValueError(f"Pixel values must lie in 0..1, 0..255 or 0..65535, got {low:g} to {high:g}.")
    # Resampling overshoots a little, and a picture in 0..1 must not turn black for that.
    white = 1 if high < 2 else next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if high < 2**bits)
    return (array * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
