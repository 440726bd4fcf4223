"""The `hf-pose3d` command."""

import argparse
from collections.abc import Sequence

import transformers

from .. import __version__
from ..core.errors import user_errors
from . import evaluate, lift, predict, push


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="hf-pose3d", description="3D human pose, in metres.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (predict, lift, evaluate, push):
        command.add_command(commands)
    args = parser.parse_args(argv)
    transformers.logging.disable_progress_bar()
    with user_errors():
        return args.run(args)
