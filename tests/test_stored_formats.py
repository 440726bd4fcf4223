"""Files written at format version 1 must open in every later release. Never write these fixtures again."""

import shutil

import numpy as np
import pytest
from helpers import FIXTURES, read_log, walking

from hf_pose3d import Poses
from hf_pose3d.data import open_images
from hf_pose3d.training.__main__ import main

STORED = FIXTURES / "format_1"


@pytest.mark.parametrize("suffix", ["npz", "json", "csv"])
def test_results(suffix):
    poses = Poses.load(STORED / f"poses.{suffix}")
    np.testing.assert_allclose(poses.keypoints_3d + poses.root[:, None], walking(2), atol=1e-5)
    assert (poses.sources[0].name, poses.camera.image_size) == ("clip.mp4", (640, 480))


def test_an_image_dataset():
    [row] = open_images(STORED / "images")["train"]
    assert (row["image"].size, len(row["annotations"][0]["keypoints_3d"])) == ((96, 64), 63)


def test_a_run_resumes_on_its_sequence_dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    main(["--recipe", "recipe.yaml", "--output-dir", "run", "--max-steps", "3"])
    assert len(read_log(tmp_path / "copy" / "run", "loss")) == 2
