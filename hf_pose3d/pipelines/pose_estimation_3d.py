"""`pipeline("pose-estimation-3d")`: photos to the 3D poses of everyone in them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from torch.utils.data import Dataset

from ..core import Poses
from ..core.images import to_rgb
from ..formats.images import list_photos, read_image
from ..models.edd import EDDForPose3D, EDDImageProcessor
from ..models.edd.image_processing_edd import DEFAULT_THRESHOLD
from .base import PosePipeline


class PoseEstimation3DPipeline(PosePipeline):
    _load_image_processor = True
    model_class = EDDForPose3D
    options = ({"size"}, set(), {"threshold", "intrinsics"})
    image_processor: EDDImageProcessor

    def __call__(self, images: Any, batch_size: int | None = None, **options: Any) -> Any:
        """
        Args:
            images: A path, a PIL image or an array gives `Poses`; so does a folder, with a frame per photo. A list of
                images gives a list, and an iterator or a torch dataset gives an iterator.
            batch_size: Images per pass of the model.
            threshold: The score above which a person is reported.
            intrinsics: (fx, fy, cx, cy) in pixels of the image as displayed; assumed if not given.
            size: Overrides the image processor's.
        """
        steps = self._resolve_options(options)

        def stream(inputs: Iterable[Any]) -> Iterator[Poses]:
            remaining = iter(inputs)
            while batch := list(islice(remaining, batch_size or self._batch_size or 1)):
                yield from self.run_single(batch, *steps)

        if isinstance(images, str | PathLike) and Path(images).is_dir():
            return Poses.concatenate(list(stream(list_photos(images))))
        if isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4:
            return list(stream(images))
        if isinstance(images, Iterator | Dataset):
            return stream(images)  # type: ignore[arg-type]
        return next(stream([images]))

    def preprocess(self, images: list[Any], size: Mapping[str, int] | None = None) -> dict[str, Any]:
        names = [fspath(image) if isinstance(image, str | PathLike) else None for image in images]
        pictures = [
            to_rgb(image) if name is None else read_image(name) for image, name in zip(images, names, strict=True)
        ]
        return {
            "inputs": self.image_processor(pictures, size=size, return_tensors="pt"),
            "target_sizes": [(picture.height, picture.width) for picture in pictures],
            "names": names,
        }

    def _forward(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"outputs": self.model(**batch.pop("inputs")), **batch}

    def postprocess(
        self, batch: dict[str, Any], threshold: float = DEFAULT_THRESHOLD, intrinsics: ArrayLike | None = None
    ) -> list[Poses]:
        post_process = self.image_processor.post_process_pose_estimation
        results = post_process(batch["outputs"], batch["target_sizes"], threshold, intrinsics)
        return [
            replace(poses, sources=(replace(poses.sources[0], name=name or ""),))
            for poses, name in zip(results, batch["names"], strict=True)
        ]
