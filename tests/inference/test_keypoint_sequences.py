import json

import numpy as np
import pytest
from helpers import walking, write_keypoint_table

from hf_pose3d import Camera
from hf_pose3d.core.errors import PoseWarning
from hf_pose3d.inference import Lifter

CAMERA = Camera.for_image((640, 480))
PIXELS = CAMERA.project(walking(12))[:, :17]
RAW = {"image_size": CAMERA.image_size, "smooth": False}


@pytest.fixture(scope="module")
def lifter():
    return Lifter.from_pretrained(device="cpu")


def test_a_files_times_are_kept_with_their_pause_and_another_rate_is_refused(lifter, tmp_path):
    times = np.arange(12) / 30 + (np.arange(12) >= 6)
    path = write_keypoint_table(tmp_path / "walk.csv", PIXELS, time=times, track_id=np.zeros(12))
    poses = lifter(path, fps=30, **RAW)
    np.testing.assert_allclose(poses.time, times, atol=1e-6)
    alone = lifter(PIXELS[:6], skeleton="coco17", fps=30, **RAW)
    np.testing.assert_allclose(poses.keypoints_3d[:6], alone.keypoints_3d, atol=1e-4)
    with pytest.raises(ValueError, match="at 30 frames a second and not 60"):
        lifter(path, fps=60, **RAW)


def test_a_files_intrinsics_are_used_and_others_are_refused(lifter, tmp_path):
    arrays = {"keypoints": PIXELS, "skeleton": "coco17", "image_size": (640, 480), "intrinsics": (900, 900, 320, 240)}
    np.savez(path := tmp_path / "walk.npz", **arrays)
    assert lifter(path, fps=30).camera.fx == 900
    with pytest.raises(ValueError, match="intrinsics of its own"):
        lifter(path, fps=30, intrinsics=(640, 640, 320, 240))


def test_a_row_without_an_id_does_not_cost_the_others_theirs(lifter, tmp_path):
    ids = np.array([3] * 12 + [7] * 11 + [-1])
    people = np.concatenate([PIXELS, PIXELS + np.array([250, 0])])
    path = write_keypoint_table(tmp_path / "two.csv", people, frame=np.arange(24) % 12, track_id=ids)
    assert {key: len(rows) for key, rows in lifter(path, fps=30, **RAW).tracks().items()} == {3: 12, 7: 11, 8: 1}


def test_a_detections_score_is_kept(lifter, tmp_path):
    person = {"image_id": 1, "category_id": 1, "keypoints": np.insert(PIXELS[0], 2, 1, 1).ravel().tolist()}
    (path := tmp_path / "results.json").write_text(json.dumps([person | {"score": 0.01}, person | {"score": 0.9}]))
    assert lifter(path, **RAW).scores.tolist() == pytest.approx([0.01, 0.9])


def test_a_file_with_no_usable_joint_is_an_error(lifter, tmp_path):
    path = write_keypoint_table(tmp_path / "weak.csv", np.insert(PIXELS, 2, 0.05, 2))
    with pytest.raises(ValueError, match=r"Nobody .* could be lifted"):
        lifter(path, fps=30, **RAW)
    assert lifter(path, fps=30, min_confidence=0.01, **RAW).scores.all()


def test_frames_between_rows_cost_nothing(lifter, tmp_path):
    path, lifted = write_keypoint_table(tmp_path / "far.csv", PIXELS[:3], frame=[0, 1, 10**6], track_id=[0] * 3), []
    model = lifter.for_sequences.model
    hook = model.register_forward_pre_hook(
        lambda _, __, inputs: lifted.append(len(inputs["keypoints"])), with_kwargs=True
    )
    with hook, pytest.warns(PoseWarning, match="30 is assumed"):
        assert lifter(path, sequence=True, **RAW).frame.tolist() == [0, 1, 10**6]
    assert lifted == [3]
