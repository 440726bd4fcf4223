"""Deformable attention and the paper-size EDD beside their counterparts in transformers."""

import argparse
from functools import partial

import torch
from timing import report, time_together
from transformers import DeformableDetrConfig, DeformableDetrForObjectDetection
from transformers.models.deformable_detr.modeling_deformable_detr import MultiScaleDeformableAttention

from hf_pose3d import EDDConfig, EDDForPose3D
from hf_pose3d.models.edd.deformable_attention import deformable_attention
from hf_pose3d.runtimes import make_runner

SHAPES = [(100, 167), (50, 84), (25, 42)]  # the levels of an 800x1333 image


def time_attention(with_backward: bool, repeats: int) -> None:
    tokens = sum(height * width for height, width in SHAPES)
    sizes = torch.tensor(SHAPES).flip(1)[:, None]
    # As in an encoder: each token looks a few cells from its own place.
    centres = torch.cat([torch.cartesian_prod(torch.arange(h) / h, torch.arange(w) / w) for h, w in SHAPES]).flip(1)
    places = centres[None, :, None, None, None] + 2 * torch.randn(1, tokens, 8, 3, 4, 2) / sizes
    x, y = (axis.contiguous() for axis in (places * sizes).flatten(3, 4).unbind(-1))
    values, weights = torch.randn(1, tokens, 8, 32), torch.rand(1, tokens, 8, 3, 4)
    for tensor in (places, x, y, values, weights):
        tensor.requires_grad_(with_backward)
    upstream = MultiScaleDeformableAttention()

    def finish(result: torch.Tensor) -> None:
        if with_backward:
            result.sum().backward()

    candidates = {
        "ours": lambda: finish(deformable_attention(values, SHAPES, x, y, weights.flatten(3))),
        "transformers": lambda: finish(upstream(values, torch.tensor(SHAPES), SHAPES, None, places, weights, 64)),
    }
    report(
        f"Deformable attention, {tokens} tokens{', with backward' * with_backward}", time_together(candidates, repeats)
    )


@torch.inference_mode()
def time_models(device: str, batch: int, repeats: int) -> None:
    ours = EDDForPose3D(EDDConfig()).eval().to(device)
    dimensions = {"num_feature_levels": 3, "num_queries": 100, "decoder_layers": 3}
    config = DeformableDetrConfig(backbone_config=ours.config.backbone_config, **dimensions)
    peer = DeformableDetrForObjectDetection(config).eval().to(device)
    pixels = torch.randn(batch, 3, 800, 1333, device=device)
    candidates = {name: partial(make_runner(ours, name), pixels) for name in ("torch", "bf16")}
    candidates["Deformable DETR"] = partial(peer, pixels)
    report(f"800x1333 images, {batch} at a time", time_together(candidates, repeats))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with torch.device(args.device):
        time_attention(False, args.repeats)
        time_attention(True, args.repeats)
    for batch_size in args.batch_sizes:
        time_models(args.device, batch_size, args.repeats)
