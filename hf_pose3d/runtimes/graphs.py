"""Each model as a function of plain tensors, which is what an ONNX file holds, and back."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..models.dcgct import DCGCTModel, DCGCTOutput
from ..models.edd import EDDForPose3D
from ..models.edd.outputs import EDDPose3DOutput

# Runs the exported graph, from named inputs to named outputs. It leaves out the inputs that the graph lacks.
Session = Callable[[dict[str, Tensor]], dict[str, Any]]


class DCGCTGraph(nn.Module):
    quantized_scope = "model.layers."
    rows_per_task = 16

    def __init__(self, model: DCGCTModel) -> None:
        super().__init__()
        self.model = model
        self.output_names = ["poses", "unrefined_poses"] if model.config.use_refinement else ["poses"]

    def forward(
        self, keypoints: Tensor, joint_mask: Tensor | None = None, rays: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        poses = self.model.lift(*self.model.as_windows(keypoints, joint_mask))
        return (poses,) if self.model.refinement is None else (self.model.refinement(poses, rays, None), poses)

    def example(self, number: int) -> dict[str, Tensor]:
        """Inputs whose free sizes differ with `number`."""
        config, generator = self.model.config, torch.Generator().manual_seed(number)
        shape = (2 + 3 * number, *[config.num_frames] * (config.num_frames > 1), len(self.model.skeleton))
        inputs = {"keypoints": 0.1 * torch.randn(*shape, 2, generator=generator)}
        if config.use_joint_mask:
            inputs["joint_mask"] = torch.rand(shape, generator=generator) > 0.1
        if config.use_refinement:
            inputs["rays"] = 0.1 * torch.randn(shape[0], shape[-1], 2, generator=generator)
        return inputs

    def free_axes(self) -> dict[str, dict[int, str]]:
        return {name: {0: "batch"} for name in self.example(0)}

    def run(self, session: Session, *args: Any, **inputs: Any) -> DCGCTOutput:
        """The model's own forward pass, with the graph in place of its layers."""

        def lift(keypoints: Tensor, seen: Tensor) -> Tensor:
            feed = {"keypoints": keypoints.squeeze(1), "joint_mask": seen[..., 0].squeeze(1) > 0}
            return session(feed | {"rays": keypoints[:, 0]})[self.output_names[-1]]

        return self.model(*args, **inputs, lift=lift)


class EDDGraph(nn.Module):
    quantized_scope = "model.model.encoder.layers."
    rows_per_task = None

    def __init__(self, model: EDDForPose3D) -> None:
        super().__init__()
        self.model = model
        self.output_names = ["logits", "pred_keypoints", "pred_depths", "pred_root_depths", "pred_keypoint_scores"]
        self.output_names += ["pred_offsets"] * model.config.direct_3d

    def forward(self, pixel_values: Tensor) -> tuple[Tensor, ...]:
        outputs = self.model(pixel_values)
        return tuple(outputs[name] for name in self.output_names)

    def example(self, number: int) -> dict[str, Tensor]:
        shape = (2 + number, 3, 160 + 96 * number, 224 - 32 * number)
        return {"pixel_values": torch.randn(shape, generator=torch.Generator().manual_seed(number))}

    def free_axes(self) -> dict[str, dict[int, str]]:
        return {"pixel_values": {0: "batch", 2: "height", 3: "width"}}

    def run(self, session: Session, pixel_values: Tensor, pixel_mask: Tensor | None = None) -> EDDPose3DOutput:
        if pixel_mask is not None and not pixel_mask.all():
            raise ValueError("An ONNX model takes no padding. Give it images of one size, or one at a time.")
        return EDDPose3DOutput(**session({"pixel_values": pixel_values}))


def graph_of(model: Any) -> DCGCTGraph | EDDGraph:
    if not isinstance(model, DCGCTModel | EDDForPose3D):
        raise ValueError(f"Only DCGCTModel and EDDForPose3D run on ONNX, not {type(model).__name__}.")
    return DCGCTGraph(model) if isinstance(model, DCGCTModel) else EDDGraph(model)
