"""Convert a checkpoint of the authors' DC-GCT (KHB1698/DC-GCT) to a folder that `from_pretrained` loads."""

import argparse
import math
import pickle
import re
from pathlib import Path

import torch
import transformers

from hf_pose3d import DCGCTConfig, DCGCTModel
from hf_pose3d.core.errors import user_errors
from hf_pose3d.formats.atomic import atomic_output, require_new_folder

# Applied in order. The authors number their modules by chain (1 narrow, 2 wide); ours are named by stage.
RENAMES = {
    r"^module\.": "",
    r"^post_refine\.0": "refinement.fc1",
    r"^post_refine\.3": "refinement.fc2",
    r"^pos_embed": "embeddings.position",
    r"^patch_embed": "embeddings.joint",
    r"^Temporal_norm": "norm",
    r"^fcn": "head",
    r"^blocks": "layers",
    r"\.local1\.": ".first_local.",
    r"\.global2\.": ".first_global.",
    r"\.global1\.": ".second_global.",
    r"\.local2\.": ".second_local.",
    r"\.norm_gcn1\.": ".input_norm.",
    r"\.norm_gcn2\.": ".output_norm.",
    r"\.gcn1\.": ".widen.",
    r"\.gcn2\.": ".narrow.",
    r"\.gcn\.conv\.": ".convolution.linear.",
    r"\.tcn\.0\.": ".convolution_norm.",
    r"\.tcn\.3\.": ".pointwise.",
    r"\.tcn\.4\.": ".pointwise_norm.",
    r"\.norm_attn\.": ".norm.",
    r"\.attn\.qkv\.": ".qkv.",
    r"\.attn\.proj\.": ".projection.",
    r"\.norm_fusion\.": ".interaction.norm.",
    r"\.fusion\.": ".interaction.",
    r"\.norm_mlp\.": ".mlp.norm.",
}


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """The file's tensors, under our names and in our shapes."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        raise ValueError(f"{path} is not a PyTorch file that holds only tensors, so it was not loaded.") from error
    if not isinstance(state, dict) or not all(torch.is_tensor(value) for value in state.values()):
        raise ValueError(f"{path} is not a bare state dict.")
    weights = {}
    for key, value in state.items():
        for pattern, replacement in RENAMES.items():
            key = re.sub(pattern, replacement, str(key))
        # 1x1 convolutions become Linear weights, and the position table loses its batch axis.
        weights[key] = value.flatten(1) if value.ndim == 4 else value.squeeze(0) if value.ndim == 3 else value
    return weights


def convert(path: Path, refinement_path: Path | None = None) -> DCGCTModel:
    weights = read_weights(path)
    if refinement_path:
        refinement = read_weights(refinement_path)
        if not all(key.startswith("refinement.") for key in refinement):
            raise ValueError(f"{refinement_path} is not a refinement checkpoint, whose keys start with post_refine.")
        weights |= refinement
    head, narrow = weights.get("norm.weight"), weights.get("layers.0.first_local.input_norm.weight")
    if head is None or narrow is None:
        raise ValueError(f"{path} is not a DC-GCT checkpoint: it has no Temporal_norm or no blocks.0.local1.")
    narrow_size, wide_size = len(narrow), len(head) - len(narrow)
    divisor = math.gcd(narrow_size, wide_size)
    config = DCGCTConfig(
        use_refinement=refinement_path is not None,
        hidden_size=len(head),
        chain_ratio=[narrow_size // divisor, wide_size // divisor],
        num_hidden_layers=len({key.split(".")[1] for key in weights if key.startswith("layers.")}),
    )
    model = DCGCTModel(config)
    weights["adjacency"] = model.adjacency
    expected = {key: value.shape for key, value in model.state_dict().items()}
    found = {key: value.shape for key, value in weights.items()}
    if misfits := sorted({key for key, _ in expected.items() ^ found.items()}):
        raise ValueError(f"{path} does not fit a 17-joint DC-GCT: {len(misfits)} tensors differ, such as {misfits[0]}.")
    model.load_state_dict(weights)
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--refinement", type=Path, help="the refinement module's checkpoint, to include it")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    require_new_folder(args.output_dir)
    model = convert(args.checkpoint, args.refinement)
    transformers.logging.disable_progress_bar()
    with atomic_output(args.output_dir) as staged:
        model.save_pretrained(staged)
        model.default_processor().save_pretrained(staged)
    print(f"Wrote {model.config.num_hidden_layers} layers of width {model.config.hidden_size} to {args.output_dir}")


if __name__ == "__main__":
    with user_errors():
        main()
