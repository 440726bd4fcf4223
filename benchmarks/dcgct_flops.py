"""DC-GCT's size and arithmetic against the number of input frames, as in Fig. 7 of its paper."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from hf_pose3d import DCGCTConfig, DCGCTModel

if __name__ == "__main__":
    for frames, layers in ((1, 3), (9, 3), (27, 3), (81, 4), (243, 4)):
        model = DCGCTModel(DCGCTConfig(num_frames=frames, num_hidden_layers=layers)).eval()
        with FlopCounterMode(display=False) as counter:
            model(torch.zeros(1, frames, 17, 2))
        flops = counter.get_total_flops() / 1e6
        print(f"{frames} frames, {layers} layers: {model.num_parameters():,} parameters, {flops:.1f} MFLOPs")
