"""`pipeline("pose-estimation-3d")`: photos and videos to the 3D poses of everyone in them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch.utils.data import Dataset

from ..core import Poses, get_skeleton
from ..core.images import to_rgb
from ..formats.images import list_photos, read_image
from ..formats.video import VideoReader, is_video
from ..models.edd import EDDForPose3D, EDDImageProcessor
from ..runtimes import OnnxRunner
from .base import MOTION_OPTIONS, PosePipeline, check_fps
from .closer_look import look_closer
from .footage import estimate_live, estimate_video
from .lifted_depth import LIFTED_SKELETON, with_lifted_depth

_VIDEO_OPTIONS = {"start", "end", "stride"}
_MOST_READERS = 4  # each holds a decoded photo


class PoseEstimation3DPipeline(PosePipeline):
    _load_image_processor = True
    model_class = EDDForPose3D
    options = ({"size"}, set(), {"threshold", "intrinsics", "lifted_share", "fps"} | _VIDEO_OPTIONS | MOTION_OPTIONS)
    image_processor: EDDImageProcessor

    def __call__(self, images: Any, batch_size: int | None = None, **options: Any) -> Any:
        """
        Args:
            images: A path, a PIL image or an array gives `Poses`; so does a folder, with a frame per photo. A list of
                images gives a list, and an iterator or a torch dataset gives an iterator. A video file gives one
                `Poses` of tracked people.
            batch_size: Images per pass of the model.
            threshold: The score above which a person is reported; by default the checkpoint's own.
            intrinsics: (fx, fy, cx, cy) in pixels of the image as displayed; assumed if not given.
            lifted_share: How much of each depth comes from lifting the 2D joints with `dcgct-body`, and not from
                the model: 0 to 1, by default the checkpoint's own.
            size: Overrides the image processor's. The image is then seen once, with no closer look at small people.
            start, end, stride: The part of a video to look at, in seconds, and every which frame.
            fps: Makes the images live frames, and the result an iterator of each one's tracked people.
            smooth, cutoff, height, tracks: See `MotionSteps`.
        """
        before, during, after = self._resolve_options(options)
        fps, steps = after.pop("fps", None), self._pop_motion_steps(after)
        span = {name: after.pop(name) for name in _VIDEO_OPTIONS & set(after)}
        check_fps(fps)

        def estimate(image: Any) -> Poses:
            return self.run_single([image], before, during, after)[0]

        def stream(inputs: Iterable[Any]) -> Iterator[Poses]:
            for job in self._jobs(inputs, batch_size or self._batch_size or 1, before, during, after):
                yield from map(steps, job())

        if is_video(images):
            return estimate_video(estimate, VideoReader(images, **span), steps)
        if span:
            raise ValueError("start, end and stride are for a video file.")
        if fps is not None:
            if not isinstance(images, Iterator | list | tuple) and getattr(images, "ndim", 0) != 4:
                raise ValueError("fps is for an iterator or a list of frames.")
            return estimate_live(estimate, images, fps, steps)
        if isinstance(images, str | PathLike) and Path(images).is_dir():
            return Poses.concatenate(list(stream(list_photos(images))))
        if isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4:
            return list(stream(images))
        if isinstance(images, Iterator | Dataset):
            return stream(images)  # type: ignore[arg-type]
        return next(stream([images]))

    def deferred(self, images: Sequence[Any], **options: Any) -> Iterator[Callable[[], list[Poses]]]:
        """A function for each image, so that the caller can go on after one that fails."""
        return self._jobs(images, 1, *self._resolve_options(options))

    def _jobs(
        self, images: Iterable[Any], batch_size: int, *options: dict[str, Any]
    ) -> Iterator[Callable[[], list[Poses]]]:
        """A function for each batch. Decoding takes one core and the model all, so files are decoded side by side."""
        before, during, after = options
        batch_size = 1 if isinstance(self.runner, OnnxRunner) else batch_size  # it takes no padding

        def finish(prepare: Callable[[], dict[str, Any]]) -> list[Poses]:
            return self.postprocess(self.forward(prepare(), **during), **after)

        remaining = iter(images)
        batches = iter(lambda: list(islice(remaining, batch_size)), [])
        # An iterator may be live, so nothing is taken from it ahead of time.
        if not isinstance(images, Sequence) or len(images) <= batch_size:
            yield from (partial(finish, partial(self.preprocess, batch, **before)) for batch in batches)
            return
        readers = min(torch.get_num_threads(), _MOST_READERS)
        with ThreadPoolExecutor(readers) as pool:
            while group := [pool.submit(self.preprocess, batch, **before) for batch in islice(batches, readers)]:
                wait(group)
                yield from (partial(finish, future.result) for future in group)

    def preprocess(self, images: list[Any], size: Mapping[str, int] | None = None) -> dict[str, Any]:
        names = [fspath(image) if isinstance(image, str | PathLike) else None for image in images]
        pictures = [
            to_rgb(image) if name is None else read_image(name) for image, name in zip(images, names, strict=True)
        ]
        return {
            "inputs": self.image_processor(pictures, size=size, return_tensors="pt"),
            "pictures": pictures,
            "names": names,
            "looks_closer": bool(self.image_processor.closer_look and not size),
        }

    def _forward(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"outputs": self.runner(**batch.pop("inputs")), **batch}

    def postprocess(
        self,
        batch: dict[str, Any],
        threshold: float | None = None,
        intrinsics: ArrayLike | None = None,
        lifted_share: float | None = None,
    ) -> list[Poses]:
        processor, pictures = self.image_processor, batch["pictures"]
        threshold, share = processor.resolve_threshold(threshold), self._resolve_share(lifted_share)
        sizes, results = [(picture.height, picture.width) for picture in pictures], []
        candidates = processor.post_process_pose_estimation(batch["outputs"], sizes, 0, intrinsics)
        for poses, picture, name in zip(candidates, pictures, batch["names"], strict=True):
            if batch["looks_closer"]:
                poses = self._look_closer(poses, picture)
            poses = with_lifted_depth(poses[poses.scores > threshold][: processor.max_people], share)
            results.append(replace(poses, sources=(replace(poses.sources[0], name=name or ""),)))
        return results

    def _resolve_share(self, share: float | None) -> float:
        can_lift = get_skeleton(self.image_processor.skeleton) == LIFTED_SKELETON
        share = self.image_processor.lifted_share * can_lift if share is None else share
        if not 0 <= share <= can_lift:
            raise ValueError(
                f"lifted_share must be between 0 and 1, and 0 for a skeleton other than body; got {share}."
            )
        return share

    def _look_closer(self, poses: Poses, picture: Image.Image) -> Poses:
        def estimate(window: Image.Image, scale: float, intrinsics: np.ndarray) -> Poses:
            size = {"longest_edge": round(scale * max(window.size))}
            return self.postprocess(self.forward(self.preprocess([window], size)), 0, intrinsics, lifted_share=0)[0]

        scale = max(self.image_processor.input_size(picture.size)) / max(picture.size)
        return look_closer(poses, picture, scale, self.image_processor.closer_look or 0, estimate)
