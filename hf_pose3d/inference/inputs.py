"""Whatever a user calls a photo, as an image with its name and its camera."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from textwrap import shorten
from typing import Any

from PIL import Image

from ..core import Camera
from ..core.errors import note
from ..core.images import to_rgb
from ..formats.atomic import is_result
from ..formats.images import list_photos, read_image
from ..formats.video import is_video


@dataclass(frozen=True)
class Photo:
    name: str
    image: Image.Image
    camera: Camera


def read_photo(source: Any, intrinsics: Any = None) -> Photo:
    """From a path, a PIL image or an array."""
    if isinstance(source, Photo):
        return source
    name = fspath(source) if isinstance(source, str | PathLike) else ""
    image = read_image(name) if name else to_rgb(source)
    return Photo(name, image, Camera.for_image(image.size, intrinsics))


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
