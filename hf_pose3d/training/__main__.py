"""`accelerate launch -m hf_pose3d.training`"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets
import transformers

from ..core.errors import user_errors
from .loop import train
from .recipe import load_recipe, parse_yaml
from .run_folder import load_state


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="accelerate launch -m hf_pose3d.training",
        description="Train DC-GCT or EDD. Run the same command again to resume.",
        epilog="Any other recipe field can be set too, as in --max-steps 500 or --config.dropout 0.1.",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--recipe", required=True, help="a bundled name, a YAML file or a run's training_state.pt")
    parser.add_argument("--output-dir", required=True)
    parser.add_argument("--model", help="a checkpoint to start from")
    parser.add_argument("--data", nargs="+", help="COCO .json or .npz files, prepared folders or Hub datasets")
    parser.add_argument("--data-weights", nargs="+", type=float, help="each one's share of the samples")
    parser.add_argument("--validation-data", nargs="+", help="instead of the data's own validation split")
    parser.add_argument("--log-with", nargs="+", metavar="TRACKER", help="such as tensorboard")
    parser.add_argument("--push-to-hub", nargs="?", const=True, metavar="REPOSITORY", help="at every save")
    parser.add_argument(
        "--hub-public",
        nargs="?",
        const=True,
        type=parse_yaml,
        help="needed for a repository that is, or is to be, public",
    )
    known, rest = parser.parse_known_args(argv)

    transformers.logging.disable_progress_bar()
    datasets.disable_progress_bars()
    with user_errors():
        overrides = vars(known) | _read_overrides(rest)
        name, output_dir = overrides.pop("recipe"), overrides.pop("output_dir")
        source = load_state(Path(name))["recipe"] if name.endswith(".pt") else name
        train(load_recipe(source, overrides), output_dir, exit_if_distributed=True)


def _read_overrides(words: Sequence[str]) -> dict[str, Any]:
    """`--field value` or `--field=value`, with YAML values. A field alone is true."""
    overrides: dict[str, Any] = {}
    field = None
    for word in (part for text in words for part in (text.split("=", 1) if text.startswith("--") else [text])):
        if word.startswith("--"):
            field = word[2:].replace("-", "_")
            overrides[field] = True
        elif field:
            overrides[field], field = parse_yaml(word), None
        else:
            raise ValueError(f"{word!r} follows no --field. Quote a list as one value, as in '[256, 320]'.")
    return overrides


if __name__ == "__main__":
    main()
