"""Exports take long, so the tests share them."""

import tempfile
from functools import cache
from pathlib import Path

from hf_pose3d_cli import main

_FOLDER = tempfile.TemporaryDirectory()


@cache
def exported(name):
    """The file that `hf-pose3d export` writes for a bundled checkpoint."""
    path = Path(_FOLDER.name, name, "model.onnx")
    assert main(["export", "--model", name, "-o", str(path)]) == 0
    return path
