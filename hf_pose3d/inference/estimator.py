"""The interface of every way from an image to 3D poses, and the kinds of input that it serves."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import Dataset

from ..core import Poses, Skeleton
from ..formats.video import is_video
from .inputs import Photo, in_threads, name_of, photos_in, read_photo
from .motion_steps import apply_motion_steps
from .options import EstimationOptions
from .video import estimate_live, estimate_video

_MOST_THREADS = 4  # each holds a decoded photo


class Estimator(ABC):
    """A subclass gives `estimate`, and gains photos, folders, video and live frames."""

    @property
    @abstractmethod
    def skeleton(self) -> Skeleton: ...

    def check_options(self, options: EstimationOptions) -> None:  # noqa: B027
        """Refuse what this estimator cannot do."""

    def input_size(self, image_size: tuple[int, int], options: EstimationOptions) -> tuple[int, int]:
        """The (width, height) at which a video's frames are wanted."""
        return image_size

    def prepare(self, photos: Sequence[Photo], options: EstimationOptions) -> Any:
        """The part of the work that needs no model, and may run in a thread."""
        return photos

    @abstractmethod
    def estimate(self, prepared: Any, options: EstimationOptions) -> list[Poses]:
        """Each photo's people, best first."""

    def __call__(self, images: Any, **options: Any) -> Any:
        return self.run(images, EstimationOptions(**options))

    def run(self, images: Any, options: EstimationOptions) -> Any:
        """`Poses` for a photo, a folder or a video; a list for a list; an iterator for any other iterable."""
        self.check_options(options)
        if isinstance(images, str | PathLike) and is_video(name_of(images)):
            return estimate_video(self, images, options)
        if options.has_span:
            raise ValueError("start, end and stride are for a video file.")
        if options.track_crops and options.fps is None:
            raise ValueError("track_crops is for a video file, or for live frames with an fps.")
        is_list = isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4
        is_stream = isinstance(images, Iterable | Dataset) and not _is_one_photo(images)
        if options.fps is not None:
            if not (is_list or is_stream):
                raise ValueError("fps is for an iterator or a list of frames.")
            return estimate_live(self, images, options.fps, options)
        if isinstance(images, str | PathLike) and Path(images).is_dir():
            return Poses.concatenate(list(self.run_photos(photos_in(images), options)))
        results = self.run_photos(images if is_list or is_stream else [images], options)
        return list(results) if is_list else results if is_stream else next(results)

    def run_photos(
        self, photos: Any, options: EstimationOptions, on_error: Callable[[Exception], None] | None = None
    ) -> Iterator[Poses]:
        """Unrelated photos. With `on_error`, a batch that cannot be read is handed to it and skipped."""
        return (apply_motion_steps(people, options) for people in self.stream(photos, options, on_error))

    def stream(
        self, photos: Any, options: EstimationOptions, on_error: Callable[[Exception], None] | None = None
    ) -> Iterator[Poses]:
        """The model's own output for each photo or frame."""
        sizes: set[tuple[int, int]] = set()

        def prepare(batch: Sequence[Any]) -> Any:
            read = [read_photo(photo, options.intrinsics) for photo in batch]
            sizes.update(photo.camera.image_size for photo in read)
            return self.prepare(read, options)

        threads = options.num_workers
        if threads is None:
            # An iterator may be live, so nothing is taken from it ahead of time.
            threads = min(len(photos), torch.get_num_threads(), _MOST_THREADS) if isinstance(photos, Sized) else 0
        for result in in_threads(prepare, batched(photos, options.batch_size or 1, strict=False), threads):
            try:
                prepared = result()
            except (OSError, ValueError) as error:
                if on_error is None:
                    raise
                on_error(error)
            else:
                options.check_image_sizes(sizes)
                yield from self.estimate(prepared, options)


def _is_one_photo(value: Any) -> bool:
    return isinstance(value, str | bytes | Mapping) or hasattr(value, "ndim")
