"""The `hf-pose3d` command."""

from collections.abc import Sequence
from importlib import import_module

from ..core.errors import user_errors
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    with user_errors():
        import_module("..registration", __name__)
        import_module("transformers").logging.disable_progress_bar()
        return import_module(f".{args.command}", __name__).run(args)
