"""Whatever a user calls a photo, as an image with its name and its camera."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPException
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from typing import Any
from urllib.parse import urlsplit
from urllib.request import urlopen

from PIL import Image

from ..core import Camera
from ..core.errors import note
from ..core.images import photo_camera, to_rgb
from ..formats.atomic import is_result
from ..formats.images import list_photos, read_image
from ..formats.video import is_video
from .crop_refinement import CropTurn

MAX_DOWNLOAD_BYTES = 500_000_000
_TIMEOUT = 30  # seconds without an answer


@dataclass(frozen=True)
class Photo:
    """A photo or a frame. A video's `image` is decoded at the model's size, and `decode_full` gives the camera's."""

    name: str
    image: Image.Image
    camera: Camera
    decode_full: Callable[[], Image.Image] | None = None
    crops: CropTurn = field(default_factory=CropTurn)

    def full_image(self) -> Image.Image:
        return self.decode_full() if self.decode_full else self.image


def read_photo(source: Any, intrinsics: Any = None) -> Photo:
    """From a path, a URL, a PIL image, an array, or a dataset's row with an `image`."""
    if isinstance(source, Mapping) and "image" in source:
        source = source["image"]
    if isinstance(source, Photo):
        return source
    if isinstance(source, str | PathLike):
        with local_file(source) as path:
            name = name_of(source)
            image = read_image(name, path.read_bytes() if is_url(source) else None)
    else:
        name, image = "", to_rgb(source)
    return Photo(name, image, photo_camera(image, intrinsics))


def is_url(source: Any) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def name_of(source: str | PathLike[str]) -> str:
    """A URL loses its query, which may hold a key."""
    return urlsplit(str(source))._replace(query="", fragment="").geturl() if is_url(source) else fspath(source)


@contextmanager
def local_file(source: str | PathLike[str]) -> Iterator[Path]:
    """A path as it is, or a temporary download of a URL."""
    if not is_url(source):
        yield Path(source)
        return
    with TemporaryDirectory() as folder:
        path = Path(folder, Path(name_of(source)).name[-100:])
        try:
            with urlopen(str(source), timeout=_TIMEOUT) as response, path.open("wb") as file:
                while chunk := response.read(2**20):
                    if file.tell() + len(chunk) > MAX_DOWNLOAD_BYTES:
                        raise OSError(f"it is over {MAX_DOWNLOAD_BYTES // 10**6} MB; save it to a file first")
                    file.write(chunk)
        except (OSError, HTTPException) as error:
            raise OSError(f"{name_of(source)} could not be downloaded: {error}") from error
        yield path


def photos_in(folder: str | PathLike[str]) -> list[Path]:
    """A folder's photos, without the drawings that an earlier result left among them."""
    if videos := sorted(path.name for path in Path(folder).iterdir() if is_video(path)):
        note(f"Give videos one at a time. These in {folder} were skipped: {shorten(', '.join(videos), 200)}.")
    photos = list_photos(folder)
    originals = [path for path in photos if not (path.suffix.lower() == ".png" and path.is_file() and is_result(path))]
    if not originals:
        raise FileNotFoundError(f"There are no photos in {folder}, only drawings of earlier results.")
    return originals


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[Callable[[], R]]:
    """For each item, a call that gives its result or raises its error, so that one failure need not end the rest.

    Decoding takes one core and the model all, so a few items are done side by side between the model's turns.
    """
    if threads < 2:
        yield from (partial(function, item) for item in items)
        return
    remaining = iter(items)
    with ThreadPoolExecutor(threads) as pool:
        while group := [pool.submit(function, item) for item in islice(remaining, threads)]:
            wait(group)
            yield from (future.result for future in group)
