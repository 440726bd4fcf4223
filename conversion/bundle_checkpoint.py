"""Copy a trained checkpoint with its weights stored in half precision. It still loads as float32."""

import argparse
import json
from pathlib import Path

from safetensors.torch import load_file, save_file

from hf_pose3d.core.errors import user_errors
from hf_pose3d.formats.atomic import atomic_output, require_new_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a training run's folder")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    require_new_folder(args.output_dir)
    # Only matrices and kernels are large, and statistics can leave float16's range.
    weights = {
        name: value.half() if name.endswith(".weight") and value.ndim > 1 else value
        for name, value in load_file(args.run / "model.safetensors").items()
    }
    with atomic_output(args.output_dir) as staged:
        staged.mkdir()
        save_file(weights, staged / "model.safetensors", {"format": "pt"})
        for path in args.run.glob("*config.json"):
            settings = json.loads(path.read_bytes())
            settings.pop("auto_map", None)  # inside the package, no stub is needed
            (staged / path.name).write_text(json.dumps(settings, indent=2) + "\n")


if __name__ == "__main__":
    with user_errors():
        main()
