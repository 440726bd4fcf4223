"""How commands and scripts report a user's mistake."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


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
