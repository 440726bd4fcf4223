"""Images and COCO annotations to EDD's input, and its output to `Poses`."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor
from transformers import BatchFeature, PilBackend
from transformers.image_transforms import to_channel_dimension_format
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ...core import Camera, Poses, Skeleton, SkeletonLike, Source, get_skeleton, skeleton_to_config
from ...core.images import resize, to_rgb
from ..mixins import CheckpointMixin
from .outputs import EDDPose3DOutput
from .people import DepthAxis, People, to_camera_frame

Annotations = Mapping[str, Any] | Sequence[Mapping[str, Any]]
_CALL_OPTIONS = ("do_resize", "do_rescale", "rescale_factor", "do_normalize", "image_mean", "image_std")


class EDDImageProcessor(CheckpointMixin, PilBackend):
    """
    Args:
        skeleton: The model's skeleton.
        size: An image is scaled until it reaches `shortest_edge` or `longest_edge`, or to `height` and `width`, or
            until it fills `max_height` or `max_width`. Given to a call or to `from_pretrained`, it ends `large_size`.
        do_resize, do_rescale, do_normalize: As in transformers. Arrays of floats from 0 to 1 may be given with or
            without `do_rescale`.
        size_divisor: Each side is then stretched to the nearest multiple, so that every level covers it exactly.
        depth_axis: What the model's joint depths run along. `"optical"` is the paper's. `"line_of_sight"`, towards
            the pelvis, depends only on how a person looks and not on where they are in the frame.
        max_people: Report only the best so many; the paper keeps 10.
        threshold: The score above which a person is reported, unless a call gives another.
        large_size: A (width, height) that large images may take up, where `size` would shrink them to under half.
        rescore: Scale a person's score by the confidence in their best joints, so that it ranks good poses first.
    """

    auto_classes: ClassVar = {"AutoImageProcessor": "EDDImageProcessor"}
    model_input_names = ["pixel_values", "pixel_mask"]  # noqa: RUF012
    size: Any = {"shortest_edge": 800, "longest_edge": 1333}  # noqa: RUF012
    default_to_square = False
    do_resize = do_rescale = do_normalize = True
    image_mean = IMAGENET_DEFAULT_MEAN
    image_std = IMAGENET_DEFAULT_STD

    def __init__(
        self,
        skeleton: SkeletonLike = "mpi15",
        size_divisor: int = 32,
        depth_axis: DepthAxis = "optical",
        max_people: int | None = None,
        threshold: float = 0.3,
        large_size: Sequence[int] | None = None,
        rescore: bool = False,
        **kwargs: Any,
    ) -> None:
        if depth_axis not in ("optical", "line_of_sight"):
            raise ValueError(f"depth_axis must be 'optical' or 'line_of_sight', got {depth_axis!r}.")
        super().__init__(**kwargs)
        self.skeleton, self.size_divisor, self.depth_axis = skeleton_to_config(skeleton), size_divisor, depth_axis
        self.max_people, self.threshold = max_people, threshold
        self.large_size, self.rescore = large_size, rescore

    @classmethod
    def from_dict(cls, image_processor_dict: dict[str, Any], **kwargs: Any) -> Self:
        settings = image_processor_dict | ({"large_size": None} if kwargs.get("size") else {})
        own = kwargs.keys() & inspect.signature(cls).parameters
        return super().from_dict(settings | {name: kwargs.pop(name) for name in own}, **kwargs)

    def preprocess(
        self,
        images: Any,
        annotations: Annotations | Sequence[Annotations] | None = None,
        size: Mapping[str, int] | int | None = None,
        return_tensors: str | None = None,
        **options: Any,
    ) -> BatchFeature:
        """
        Args:
            images: A PIL image or an array, or a list of them. EXIF rotation is applied.
            annotations: For each image, `{"annotations": [...]}` as in COCO, or that list alone. A person may add
                `keypoints_3d` (metres, camera frame); the dict may add `intrinsics` and the joints' `skeleton`, which
                is otherwise COCO's for 17 joints and the model's for any other count. Adds `labels`.
            size: Overrides the processor's `size` and `large_size`.
            options: Override its `do_resize`, `do_rescale`, `rescale_factor`, `do_normalize`, `image_mean` or
                `image_std`.
        """
        if options:
            return self._with_options(options).preprocess(images, annotations, size, return_tensors)
        is_batch = isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4
        prepared = [self._prepare(image, size) for image in (images if is_batch else [images])]
        if not prepared:
            raise ValueError("There are no images to process.")
        pictures, image_sizes = zip(*prepared, strict=True)
        inputs = BatchFeature(self.stack(pictures), tensor_type=return_tensors)
        if annotations is not None:
            entries: Any = annotations
            if isinstance(entries, Mapping) or (len(pictures) == 1 and all(map(_is_person, entries))):
                entries = [entries]
            if len(entries) != len(pictures):
                raise ValueError(f"There are {len(pictures)} images but annotations for {len(entries)}.")
            inputs["labels"] = [
                BatchFeature(self.read_people(entry, image_size).to_labels(image_size), return_tensors).data
                for entry, image_size in zip(entries, image_sizes, strict=True)
            ]
        return inputs

    def _with_options(self, options: dict[str, Any]) -> Self:
        if unknown := options.keys() - _CALL_OPTIONS:
            raise TypeError(f"Unknown option {', '.join(sorted(unknown))}. Choose from: {', '.join(_CALL_OPTIONS)}.")
        changed = copy.copy(self)
        changed.__dict__.update({name: value for name, value in options.items() if value is not None})
        return changed

    def _prepare(self, image: Any, size: Mapping[str, int] | int | None) -> tuple[Any, tuple[int, int]]:
        """The resized picture, and the (width, height) that it had."""
        if self.do_rescale or isinstance(image, Image.Image) or np.asarray(image).dtype.kind != "f":
            picture = to_rgb(image)
            return resize(picture, self.input_size(picture.size, size)), picture.size
        # The caller has scaled these values, so they do not pass through 8 bits.
        values = to_channel_dimension_format(np.atleast_3d(np.asarray(image, np.float32)), "channels_first")
        if len(values) != 3:
            raise ValueError(f"Without do_rescale, an array of floats needs 3 channels; got shape {np.shape(image)}.")
        planes = [Image.fromarray(plane) for plane in values]
        return np.dstack([resize(plane, self.input_size(plane.size, size)) for plane in planes]), planes[0].size

    def gain_and_offset(self) -> tuple[np.ndarray, np.ndarray]:
        """For each channel: rescaling and normalising make `pixel * gain + offset`."""
        mean, std = (self.image_mean, self.image_std) if self.do_normalize else (0, 1)
        mean, std = (np.full(3, values, np.float32) for values in (mean, std))
        return (self.rescale_factor if self.do_rescale else 1) / std, -mean / std

    def stack(self, pictures: Sequence[Image.Image | np.ndarray]) -> dict[str, np.ndarray]:
        """Normalise RGB pictures at the size that they have, and pad them at the right and the bottom."""
        arrays = [np.asarray(picture) for picture in pictures]
        height, width, _ = np.max([array.shape for array in arrays], 0)
        values = np.zeros((len(arrays), height, width * 3), np.float32)
        mask = np.zeros((len(arrays), height, width), bool)
        # Whole rows at a time: broadcasting over three channels is several times slower.
        gain, offset = (np.tile(row, width) for row in self.gain_and_offset())
        for index, array in enumerate(arrays):
            rows = array.reshape(len(array), -1)
            length = rows.shape[1]
            own = np.multiply(rows, gain[:length], out=values[index, : len(rows), :length])
            own += offset[:length]
            mask[index, : len(rows), : array.shape[1]] = True
        return {"pixel_values": values.reshape(-1, height, width, 3).transpose(0, 3, 1, 2), "pixel_mask": mask}

    def read_people(self, entry: Annotations, image_size: tuple[int, int]) -> People:
        """One image's annotations, in the model's skeleton."""
        fields: Mapping[str, Any] = entry if isinstance(entry, Mapping) else {"annotations": entry}
        if "annotations" not in fields:
            raise ValueError("An image's annotations must be a list of people, or a dict with one under 'annotations'.")
        people, target = fields["annotations"], get_skeleton(self.skeleton)
        source = get_skeleton(fields.get("skeleton") or _implied_skeleton(people, target))
        camera = Camera.for_image(image_size, fields.get("intrinsics"))
        return People.from_annotations(people, camera, source, target, self.depth_axis)

    def post_process_pose_estimation(
        self,
        outputs: EDDPose3DOutput,
        target_sizes: ArrayLike,
        threshold: float | None = None,
        intrinsics: Any = None,
    ) -> list[Poses]:
        """The people who score above `threshold` in each image, best first.

        Args:
            target_sizes: Each image's (height, width), as displayed.
            intrinsics: (fx, fy, cx, cy) for all images, or one row each; assumed if not given.
        """
        threshold, skeleton = self.resolve_threshold(threshold), get_skeleton(self.skeleton)
        tensors = {name: value.detach().float().cpu() for name, value in outputs.items() if torch.is_tensor(value)}
        if tensors["pred_keypoints"].shape[2] != len(skeleton):
            raise ValueError(f"The model's joints are not {skeleton.name}'s. Give the processor the model's skeleton.")
        sizes, count = torch.as_tensor(target_sizes).cpu().numpy(), len(tensors["logits"])
        if sizes.shape != (count, 2):
            raise ValueError(f"target_sizes must hold one (height, width) for each of the {count} images.")
        for input_size, (height, width) in zip(tensors.get("input_sizes", ()), sizes, strict=False):
            _refuse_swapped_size(input_size.numpy(), width, height)

        each_intrinsics = np.asarray(intrinsics) if np.shape(intrinsics) == (count, 4) else [intrinsics] * count
        cameras = list(map(Camera.for_image, sizes[:, ::-1], each_intrinsics, strict=True))
        rows = torch.tensor([[*camera.image_size, *camera.intrinsics] for camera in cameras], dtype=torch.float32)
        columns = {name: values.numpy() for name, values in self.decode(tensors, rows[:, :2], rows[:, 2:]).items()}
        found = np.count_nonzero(columns["scores"] > threshold, 1)
        return [
            Poses(
                **{name: values[image, :people].copy() for name, values in columns.items()},
                frame=np.zeros(people),
                time=np.zeros(people),
                track_id=np.full(people, -1),
                skeleton=skeleton,
                sources=(Source("", camera),),
            )
            for image, (people, camera) in enumerate(zip(found, cameras, strict=True))
        ]

    def decode(self, outputs: Mapping[str, Tensor], image_sizes: Tensor, intrinsics: Tensor) -> dict[str, Tensor]:
        """Each image's candidates, best first, as the columns of `Poses`. The exported graph runs this too.

        Args:
            image_sizes: (B, 2) widths and heights.
            intrinsics: (B, 4).
        """
        skeleton, fractions, depths = get_skeleton(self.skeleton), outputs["pred_keypoints"], outputs["pred_depths"]
        scores, confidences = outputs["logits"].sigmoid(), outputs["pred_keypoint_scores"]
        if self.rescore:
            # Only the better half counts, so that someone who is half hidden loses nothing.
            scores = scores * confidences.topk((len(skeleton) + 1) // 2).values.mean(-1).sqrt()
        pixels = fractions * image_sizes[:, None, None]
        focal_x, focal_y = (intrinsics[:, :2] / image_sizes).split(1, -1)
        root_depths = outputs["pred_root_depths"] * (focal_x * focal_y).sqrt()
        points = to_camera_frame(pixels, depths, root_depths, intrinsics[:, None], skeleton, self.depth_axis)
        root = skeleton.origin(points)
        if "pred_offsets" in outputs:
            points = torch.cat([outputs["pred_offsets"], depths[..., None]], -1)
        columns = {
            "scores": scores,
            "keypoints_2d": pixels,
            "keypoints_3d": points - skeleton.origin(points),
            "root": root[:, :, 0],
            "keypoint_scores": confidences * ((fractions - 0.5).abs().amax(-1) <= 0.5),
        }
        ranking = scores.nan_to_num(-1).sort(dim=1, descending=True)
        best = torch.arange(scores.shape[0])[:, None], ranking.indices[:, : self.max_people]
        return {name: values[best] for name, values in columns.items()}

    def resolve_threshold(self, threshold: float | None) -> float:
        threshold = self.threshold if threshold is None else threshold
        if not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be between 0 and 1, got {threshold}.")
        return threshold

    def input_size(self, image_size: tuple[int, int], size: Mapping[str, int] | int | None = None) -> tuple[int, int]:
        """The (width, height) to which an image of this (width, height) is resized."""
        if not self.do_resize:
            return image_size
        least_scale = min(0.5, *np.divide(self.large_size, image_size)) if self.large_size and not size else 0
        size = {"shortest_edge": size} if isinstance(size, int) else dict(size or self.size)
        edges = {"shortest_edge": min(image_size), "longest_edge": max(image_size)}
        edges |= {"max_width": image_size[0], "max_height": image_size[1]}
        if size.keys() == {"height", "width"}:
            scaled = np.array([size["width"], size["height"]])
        elif size and size.keys() <= edges.keys():
            scaled = np.array(image_size) * max(least_scale, min(limit / edges[name] for name, limit in size.items()))
        else:
            raise ValueError(f"size takes height and width, or any of {', '.join(edges)}; got {size}.")
        width, height = (np.maximum(np.round(scaled / self.size_divisor), 1).astype(int) * self.size_divisor).tolist()
        return width, height


def _is_person(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "annotations" not in entry


def _implied_skeleton(people: Sequence[Mapping[str, Any]], model_skeleton: Skeleton) -> Skeleton:
    coco = get_skeleton("coco17")
    if not any(np.size(person.get("keypoints", ())) == 3 * len(coco) for person in people):
        return model_skeleton
    if len(model_skeleton) == len(coco) and model_skeleton != coco:
        raise ValueError(
            f"17 joints may be coco17 or {model_skeleton.name}: add 'skeleton' to each image's annotations."
        )
    return coco


def _refuse_swapped_size(input_size: np.ndarray, width: float, height: float) -> None:
    input_aspect, target_aspect = np.log(input_size[0] / input_size[1]), np.log(width / height)
    if abs(input_aspect) > 0.2 and abs(input_aspect + target_aspect) < 0.1:
        raise ValueError("target_sizes look swapped: give (height, width) of each image after its EXIF rotation.")
