"""How a user hears of a mistake, and of what had to be assumed."""

import importlib
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class PoseWarning(UserWarning):
    """Something in the input was assumed, or not used."""


class IncompleteVideoWarning(PoseWarning):
    """The result covers only a part of the video."""


def note(message: str) -> None:
    warnings.warn(message, PoseWarning, skip_file_prefixes=(str(Path(__file__).parent.parent),))


@contextmanager
def user_errors() -> Iterator[None]:
    """Exit with the message of an input error, without its traceback."""
    try:
        yield
    except (ValueError, OSError, FloatingPointError, ImportError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'This needs {module}. In the hf_pose3d folder, run: pip install ".[{extra}]"') from error
