"""Photos on disk."""

import threading
import warnings
from io import BytesIO
from os import PathLike
from pathlib import Path

from PIL import Image

from ..core.images import MAX_PIXELS, to_rgb

# Pillow goes by content, and some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
# HEIC is listed so that a phone's photos are reported as unreadable rather than passed over.
PHOTO_SUFFIXES = {f".{name.lower()}" for name in _FORMATS} | {".jpg", ".jfif", ".tif", ".pgm", ".heic"}
_WARNING_FILTERS = threading.Lock()  # all threads share them


def read_image(path: str | PathLike[str], content: bytes | None = None) -> Image.Image:
    """The photo as displayed, in RGB. Its size is checked before it is decoded. With `content`, `path` is its name."""
    if content is None and not Path(path).is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        with open(path, "rb") if content is None else BytesIO(content) as file:
            with _WARNING_FILTERS, warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                opened = Image.open(file, formats=_FORMATS)
            image = to_rgb(opened)
            image.load()
            return image
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path} is larger than {MAX_PIXELS // 10**6} megapixels. Scale it down.") from error
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"{path} is not a readable image. Use JPEG, PNG, WebP, TIFF or BMP.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from error


def is_photo(path: Path) -> bool:
    """Hidden files, such as macOS's `._` twins, are not photos."""
    return path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".")


def list_photos(folder: str | PathLike[str]) -> list[Path]:
    """The photos directly in a folder, by name."""
    photos = sorted(filter(is_photo, Path(folder).iterdir()))
    if not photos:
        raise FileNotFoundError(f"There are no photos in {folder}.")
    return photos
