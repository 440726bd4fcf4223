"""The share of this machine's matrix-product peak that the models reach in inference."""

from functools import partial

import torch
from timing import time_together
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from hf_pose3d import DCGCTConfig, DCGCTModel, EDDConfig, EDDForPose3D, checkpoint_path
from hf_pose3d.models.kernels import has_fast_bf16, linear
from hf_pose3d.runtimes import make_runner

SIDE = 2048


def operations(model: torch.nn.Module, inputs: torch.Tensor) -> int:
    """Counted on the meta device, where the kernels are the standard ones that the counter knows."""
    with torch.device("meta"):
        twin = type(model)(model.config).eval()
    with FlopCounterMode(display=False) as counter:
        twin(inputs.to("meta"))
    return counter.get_total_flops()


if __name__ == "__main__":
    works = {
        "DC-GCT, 512 poses": (DCGCTModel(DCGCTConfig()).eval(), torch.randn(512, 17, 2)),
        "edd-small, 640x480": (EDDForPose3D.from_pretrained(checkpoint_path("edd-small")), torch.randn(1, 3, 480, 640)),
        "EDD, 800x1333": (EDDForPose3D(EDDConfig()).eval(), torch.randn(1, 3, 800, 1333)),
    }
    counts = {name: operations(*work) for name, work in works.items()}
    with torch.inference_mode():
        for runtime, dtype in [("torch", torch.float32), *[("bf16", torch.bfloat16)] * has_fast_bf16("cpu")]:
            matrix = torch.randn(SIDE, SIDE, dtype=dtype)
            kernels = {"ours": partial(linear, matrix, matrix), "torch's": partial(F.linear, matrix, matrix)}
            rates = {name: 2 * SIDE**3 / seconds / 1e9 for name, seconds in time_together(kernels, 5).items()}
            print(f"{dtype} peak, GFLOP/s: " + ", ".join(f"{name} {rate:.0f}" for name, rate in rates.items()))
            runs = {name: partial(make_runner(model, runtime), inputs) for name, (model, inputs) in works.items()}
            for name, seconds in time_together(runs, 3).items():
                rate = counts[name] / seconds / 1e9
                print(f"  {name}: {rate:.0f} GFLOP/s, {100 * rate / max(rates.values()):.0f} %")
