"""Convert a timm ResNet, or the one inside a DETR checkpoint, to a transformers backbone folder."""

import argparse
from pathlib import Path

import transformers

from hf_pose3d.core.errors import user_errors
from hf_pose3d.formats.atomic import atomic_output, require_new_folder
from hf_pose3d.models.edd.pretrained_backbone import load_pretrained_backbone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "source", help="a folder or a Hub name, such as timm/resnet18.a1_in1k or facebook/detr-resnet-50"
    )
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    require_new_folder(args.output_dir)
    transformers.logging.disable_progress_bar()
    backbone = load_pretrained_backbone(args.source)
    with atomic_output(args.output_dir) as staged:
        backbone.save_pretrained(staged)
    print(f"Wrote all {len(backbone.state_dict())} tensors of the backbone to {args.output_dir}")


if __name__ == "__main__":
    with user_errors():
        main()
