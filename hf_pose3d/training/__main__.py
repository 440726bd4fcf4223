"""`accelerate launch -m hf_pose3d.training`"""

import argparse

import transformers

from ..core.errors import user_errors
from .loop import train
from .recipe import load_recipe, parse_yaml


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="accelerate launch -m hf_pose3d.training",
        description="Train DC-GCT or EDD. Run the same command again to resume.",
        epilog="Any other recipe field can be set too, as in --max-steps 500 or --config.hidden-size 80.",
        allow_abbrev=False,
    )
    parser.add_argument("--recipe", required=True, help="a bundled recipe's name, or a YAML file")
    parser.add_argument("--output-dir", required=True)
    parser.add_argument("--data", nargs="+", default=argparse.SUPPRESS, help="prepared datasets")
    parser.add_argument("--model", default=argparse.SUPPRESS, help="a checkpoint to start from")
    known, rest = parser.parse_known_args()

    overrides = vars(known)
    name, output_dir = overrides.pop("recipe"), overrides.pop("output_dir")
    words = [part for word in rest for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if len(words) % 2 or not all(flag.startswith("--") for flag in words[::2]):
        parser.error(f"expected --field value pairs, got: {' '.join(rest)}")
    overrides |= {
        flag[2:].replace("-", "_"): parse_yaml(text) for flag, text in zip(words[::2], words[1::2], strict=True)
    }
    transformers.logging.disable_progress_bar()
    train(load_recipe(name, overrides), output_dir)


if __name__ == "__main__":
    with user_errors():
        main()
