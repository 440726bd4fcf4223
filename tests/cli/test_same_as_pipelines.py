"""The command and the pipelines are one code path, so their arrays must be equal and not only close."""

import numpy as np
import pytest
import transformers
from helpers import EXAMPLE, pan, walking, write_clip, write_keypoint_table

from hf_pose3d import Camera, Poses
from hf_pose3d.core.poses import COLUMNS
from hf_pose3d_cli import main


@pytest.fixture
def command(tmp_path):
    def run(line):
        assert main([*line.split(), "-o", str(tmp_path / "out.npz")]) == 0
        return Poses.load(tmp_path / "out.npz")

    return run


def assert_equal(first, second):
    assert len(first) and first.camera == second.camera
    for column in COLUMNS:
        np.testing.assert_array_equal(getattr(first, column), getattr(second, column), column)


def test_a_photo_with_the_default_model(command):
    assert_equal(command(f"predict {EXAMPLE}"), transformers.pipeline("pose-estimation-3d")(EXAMPLE))


def test_a_video(command, estimate, tmp_path):
    path = write_clip(tmp_path / "clip.mp4", pan(5))
    expected = estimate(path, size=256, start=0.1, height=1.8)
    assert_equal(command(f"predict {path} --model edd-small --size 256 --start 0.1 --height 1.8"), expected)


@pytest.mark.parametrize("is_clip", [True, False])
def test_a_keypoint_file_and_its_array_with_weak_joints(command, tmp_path, rng, is_clip):
    pixels, confidences = (
        Camera.for_image((640, 480)).project(walking(12))[:, :17],
        rng.choice([0.05, 0.9, 1], (12, 17)),
    )
    pixels[confidences < 0.1] += 80
    keypoints = np.dstack([pixels, confidences]).astype(np.float32)
    np.save(path := tmp_path / "walk.npy", keypoints)
    lift = transformers.pipeline("pose-lifting", skeleton="coco17", image_size=(640, 480))
    flags, fps = ("--fps 30", 30) if is_clip else ("--no-sequence", None)
    poses = command(f"lift {path} --skeleton coco17 --image-size 640x480 {flags}")
    assert_equal(poses, lift(path, fps=fps, sequence=is_clip))
    np.testing.assert_allclose(poses.keypoints_3d, lift(keypoints, fps=fps).keypoints_3d, atol=1e-5)


def test_converting_a_raw_result_later_gives_what_one_step_does(command, tmp_path, rng):
    pixels = Camera.for_image((640, 480)).project(walking(12))[:, :17] + rng.normal(0, 1, (12, 17, 2))
    lift = f"lift {write_keypoint_table(tmp_path / 'walk.csv', pixels)} --image-size 640x480 --fps 30"
    command(f"{lift} --raw").save(tmp_path / "raw.json")
    direct = command(f"{lift} --height 1.9")
    assert_equal(command(f"convert {tmp_path}/raw.json --height 1.9"), direct)
    direct.save(tmp_path / "smooth.json")
    assert_equal(command(f"convert {tmp_path}/smooth.json -o {tmp_path}/out.bvh"), direct)
    assert (tmp_path / "out.bvh").read_text().startswith("HIERARCHY")
