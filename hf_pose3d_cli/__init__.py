"""The `hf-pose3d` command. It imports hf_pose3d, and so torch, only once its arguments show that it must."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)

    import transformers

    from hf_pose3d.core.errors import PoseWarning, user_errors

    transformers.logging.disable_progress_bar()
    with user_errors(), warnings.catch_warnings(action="always", category=PoseWarning):
        warnings.showwarning = lambda message, *_, **__: print(f"note: {message}", file=sys.stderr)
        return import_module(f".{args.command}", __name__).run(args)
