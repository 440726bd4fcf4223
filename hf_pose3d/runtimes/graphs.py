"""Each model as steps on named tensors, which is what an ONNX file holds: the network, and the geometry round it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ..core import get_skeleton
from ..formats.images import read_image
from ..models.dcgct import DCGCTModel, DCGCTOutput, DCGCTProcessor
from ..models.dcgct.processing_dcgct import MIN_CONFIDENCE
from ..models.dcgct.windows import without_lone_frame
from ..models.edd import EDDForPose3D, EDDImageProcessor
from ..models.edd.necks import EDDFeaturePyramid
from ..models.edd.outputs import EDDPose3DOutput
from .quantization import DYNAMIC, STATIC

_LEAST_STEPS = 2  # the exporter takes it for granted that a size which varies is never 1
_SIDE_STEP = 32
_EXAMPLE_PHOTO = Path(__file__).parent.parent / "example.jpg"
_CALIBRATION_SIDES = (128, 256, 512)
Values = dict[str, Tensor]
# Runs the exported network. It leaves out the inputs that the network lacks.
Session = Callable[[Values], dict[str, Any]]


class Step(nn.Module):
    """A function from named tensors to named tensors.

    Args:
        axes: The inputs that it takes if they exist, each with its free axes.
    """

    def __init__(self, model: nn.Module, function: Callable[..., Values], axes: dict[str, dict[int, str]]) -> None:
        super().__init__()
        self.model, self.function, self.axes = model, function, axes

    def inputs(self, values: Values) -> Values:
        return {name: values[name] for name in self.axes if name in values}

    def forward(self, inputs: Values) -> Values:
        return self.function(**inputs)


def _batched(*names: str, axis: str = "batch") -> dict[str, dict[int, str]]:
    return {name: {0: axis} for name in names}


class DCGCTGraph:
    rows_per_task = 16

    def __init__(self, model: DCGCTModel, processor: DCGCTProcessor) -> None:
        self.model, self.processor = model, processor
        self.poses_name = "unrefined_poses" if model.config.use_refinement else "poses"
        self.quantized_scopes = {"model.layers.": DYNAMIC}

    def steps(self) -> tuple[Step, Step, Step]:
        """Before the network, the network, and after it."""
        given = _batched("pixels", "confidences", "intrinsics")
        found = _batched(self.poses_name, axis="rows") | _batched("rotation", "rays")
        return (
            Step(self.model, self._encode, given | _batched("image_size")),
            Step(self.model, self._network, _batched("keypoints", "joint_mask", axis="rows")),
            Step(self.model, self._decode, given | found),
        )

    def example(self, number: int) -> Values:
        """Inputs whose free sizes differ with `number`."""
        frames, batch = self.model.config.num_frames, 2 + 3 * number
        shape = (batch, *[frames] * (frames > 1), len(self.model.skeleton))
        generator = torch.Generator().manual_seed(number)
        inputs = {
            "pixels": 200 + 200 * torch.rand(*shape, 2, generator=generator),
            "confidences": (1.1 * torch.rand(shape, generator=generator) - 0.1).relu(),
            "intrinsics": torch.tensor([600.0, 620, 320, 240]).repeat(batch, 1),
        }
        if self.processor.normalization == "screen":
            inputs["image_size"] = torch.tensor([640.0, 480]).repeat(batch, 1)
        return inputs

    def calibration(self) -> Iterator[Values]:
        """Typical inputs, which only layers with fixed ranges need."""
        return iter(())

    def rows(self, output: Tensor) -> Tensor:
        """(batch, people, numbers)."""
        return output.reshape(len(output), 1, -1)

    def metadata(self) -> dict[str, Any]:
        return {"num_frames": self.model.config.num_frames, "frame_rate": self.model.config.frame_rate}

    def run(self, session: Session, *args: Any, **inputs: Any) -> DCGCTOutput:
        """The model's own forward pass, with the exported network in place of its layers."""

        def lift(keypoints: Tensor, seen: Tensor) -> Tensor:
            # The files of version 0.1 hold the refinement too, and so ask for rays.
            return session(_network_inputs(keypoints, seen) | {"rays": keypoints[:, 0]})[self.poses_name]

        return self.model(*args, **inputs, lift=lift)

    def _encode(
        self, pixels: Tensor, confidences: Tensor, intrinsics: Tensor, image_size: Tensor | None = None
    ) -> Values:
        features = self.processor.encode(self._windows(pixels, confidences)[0], intrinsics, image_size)
        windows = self.model.as_windows(features.pop("keypoints"), features.pop("joint_mask", None))
        inputs = _network_inputs(*self.model.add_mirror_images(*windows))
        if not self.model.config.use_joint_mask:
            del inputs["joint_mask"]
        return inputs | features

    def _network(self, keypoints: Tensor, joint_mask: Tensor | None = None) -> Values:
        return {self.poses_name: self.model.lift(*self.model.as_windows(keypoints, joint_mask))}

    def _decode(self, pixels: Tensor, confidences: Tensor, intrinsics: Tensor, **found: Tensor) -> Values:
        poses = self.model.average_mirror_images(found[self.poses_name])
        if self.model.refinement is not None:
            poses = self.model.refinement(poses, found["rays"], None)
        pixels, confidences = (values[:, values.shape[1] // 2] for values in self._windows(pixels, confidences))
        return self.processor.decode(poses, found.get("rotation"), pixels, confidences, intrinsics)

    def _windows(self, pixels: Tensor, confidences: Tensor) -> tuple[Tensor, Tensor]:
        """As the pipeline reads them: with an axis of frames, and with NaN and 0 for a missing joint."""
        if self.model.config.num_frames == 1:
            pixels, confidences = pixels[:, None], confidences[:, None]
        seen = (confidences >= MIN_CONFIDENCE) & pixels.sum(-1).isfinite()
        return torch.where(seen[..., None], pixels, torch.nan), torch.where(seen, confidences.clamp(max=1), 0)


def _network_inputs(keypoints: Tensor, seen: Tensor) -> Values:
    return {"keypoints": without_lone_frame(keypoints), "joint_mask": without_lone_frame(seen[..., 0] > 0)}


class EDDGraph:
    rows_per_task = None

    def __init__(self, model: EDDForPose3D, processor: EDDImageProcessor) -> None:
        self.model, self.processor = model, processor
        self.output_names = ["logits", "pred_keypoints", "pred_depths", "pred_root_depths", "pred_keypoint_scores"]
        self.output_names += ["pred_offsets"] * model.config.direct_3d
        encoder = model.model.encoder
        self.quantized_scopes = {
            "model.model.encoder.layers.": DYNAMIC,
            "model.model.encoder.backbone.": STATIC if encoder.backbone.config.model_type == "resnet" else DYNAMIC,
            "model.model.encoder.neck.": STATIC if isinstance(encoder.neck, EDDFeaturePyramid) else DYNAMIC,
        }

    def steps(self) -> tuple[Step, Step, Step]:
        image = {"image": {0: "batch", 1: "height", 2: "width"}}
        found = {name: {0: "batch", 1: "people"} for name in self.output_names}
        return (
            Step(self.model, self._encode, image),
            Step(self.model, self._network, {"pixel_values": {0: "batch", 2: "height", 3: "width"}}),
            Step(self.model, self._decode, image | _batched("intrinsics") | found),
        )

    def example(self, number: int) -> Values:
        batch, height, width = 2 + number, 160 + 96 * number, 224 - 32 * number
        generator = torch.Generator().manual_seed(number)
        return {
            "image": torch.randint(256, (batch, height, width, 3), generator=generator, dtype=torch.uint8),
            "intrinsics": torch.tensor([300.0, 310, width / 2, height / 2]).repeat(batch, 1),
        }

    def calibration(self) -> Iterator[Values]:
        """One photo at three sizes gives ranges as good as those from many photos."""
        for side in _CALIBRATION_SIDES:
            image = torch.tensor(np.asarray(read_image(_EXAMPLE_PHOTO).resize((side, side))))
            yield {"image": image[None], "intrinsics": torch.tensor([[side, side, side / 2, side / 2]])}

    def rows(self, output: Tensor) -> Tensor:
        return output.reshape(*output.shape[:2], -1)

    def metadata(self) -> dict[str, Any]:
        return {"threshold": self.processor.threshold, "size": dict(self.processor.size)}

    def run(self, session: Session, pixel_values: Tensor, pixel_mask: Tensor | None = None) -> EDDPose3DOutput:
        """The exported network takes no padding and would stretch odd sides, so those are left to the model."""
        is_padded = pixel_mask is not None and not pixel_mask.all()
        if is_padded or any(side % _SIDE_STEP or side < _LEAST_STEPS * _SIDE_STEP for side in pixel_values.shape[2:]):
            return self.model(pixel_values, pixel_mask)
        return EDDPose3DOutput(**session({"pixel_values": pixel_values}))

    def _encode(self, image: Tensor) -> Values:
        gain, offset = (torch.tensor(values.tolist()) for values in self.processor.gain_and_offset())
        return {"pixel_values": (image.float() * gain + offset).permute(0, 3, 1, 2).contiguous()}

    def _network(self, pixel_values: Tensor) -> Values:
        # Sides are stretched to the nearest step, as the processor does. Knowing that each level's size is then a whole
        # multiple of one number, the exporter also takes a fraction of the time.
        steps = [torch.sym_max((side + _SIDE_STEP // 2) // _SIDE_STEP, _LEAST_STEPS) for side in pixel_values.shape[2:]]
        size: list[Any] = [count * _SIDE_STEP for count in steps]
        pixel_values = F.interpolate(pixel_values, size, mode="bilinear")
        with _SeparableBicubic():
            outputs = self.model(pixel_values, return_dict=True)
        return {name: outputs[name] for name in self.output_names}

    def _decode(self, image: Tensor, intrinsics: Tensor, **outputs: Tensor) -> Values:
        size = torch.tensor([[image.shape[2], image.shape[1]]], dtype=torch.float32)
        return self.processor.decode(outputs, size, intrinsics)


class _SeparableBicubic(TorchFunctionMode):
    """Resizes a transformer's table of positions by two matrix products, as ONNX Runtime's own kernel is slow."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = dict(kwargs or {})
        if func is not F.interpolate or options.get("mode") != "bicubic" or not isinstance(options["size"], tuple):
            return func(*args, **options)
        sides = zip(args[0].shape[2:], options.pop("size"), strict=True)
        rows, columns = (func(torch.eye(old)[None, None], (new, old), **options)[0, 0] for old, new in sides)
        return rows @ (args[0] @ columns.T)  # a constant right factor would be quantised, like a weight


Graph = DCGCTGraph | EDDGraph


def graph_of(model: Any, processor: Any = None) -> Graph:
    """The processor matters only to the steps round the network."""
    if not isinstance(model, DCGCTModel | EDDForPose3D):
        raise ValueError(f"Only DCGCTModel and EDDForPose3D run on ONNX, not {type(model).__name__}.")
    default = model.default_processor()
    processor = processor or default
    if type(processor) is not type(default) or get_skeleton(processor.skeleton) != get_skeleton(default.skeleton):
        raise ValueError(f"This model needs as its processor a {type(default).__name__} with the model's skeleton.")
    return DCGCTGraph(model, processor) if isinstance(model, DCGCTModel) else EDDGraph(model, processor)
