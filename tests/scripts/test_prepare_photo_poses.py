import json

import numpy as np
import pytest
from helpers import BODY, STANDING, run_script

from hf_pose3d import Camera, DCGCTModel, checkpoint_path, get_skeleton
from hf_pose3d.data import SequenceSamples, open_sequences
from hf_pose3d.data.schemas import SEQUENCES, write_dataset

FEET, SIZE = get_skeleton("body_feet"), (640, 480)


def prepare(folder, people):
    images = [{"id": 1, "file_name": "absent.jpg", "width": SIZE[0], "height": SIZE[1]}]
    annotations = [person | {"image_id": 1} for person in people]
    (folder / "people.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    giant = BODY.convert(1.2 * STANDING * (1, -1, -1), FEET)
    giant[FEET.is_on_foot] = giant[np.array(FEET.parents)[FEET.is_on_foot]] + (0, -0.05, 0.1)
    clip = {"name": "giant", "keypoints_3d": giant.astype(np.float32).ravel()}
    write_dataset(folder / "capture", SEQUENCES, FEET, {"train": [clip]})
    options = "--capture", folder / "capture", "--output-dir", folder / "poses"
    run_script("datasets_scripts/prepare_photo_poses.py", folder / "people.json", *options)
    return open_sequences(str(folder / "poses"))["train"]


def labelled(points, area=20_000, hidden=()):
    flagged = np.insert(Camera.for_image(SIZE).project(np.add(points[:17], (0.3, 0, 4))), 2, 2, axis=1)
    flagged[[BODY.index(name) for name in hidden]] = 0
    return {"keypoints": flagged.ravel().tolist(), "area": area}


def test_whole_people_become_upright_poses_with_the_bones_of_the_capture(tmp_path):
    waving = STANDING.copy()
    waving[[BODY.index("left_elbow"), BODY.index("left_wrist")]] = (0.4, -0.64, 0), (0.42, -0.89, 0)
    left_out = labelled(STANDING, hidden=["left_ankle"]), labelled(STANDING, area=900)
    dataset = prepare(tmp_path, [*left_out, labelled(waving, hidden=["left_ear"])])

    [pose] = np.reshape(dataset[0]["keypoints_3d"], (-1, len(FEET), 3))
    joints = dict(zip(FEET.joint_names, pose, strict=True))
    assert joints["left_wrist"][1] > joints["nose"][1] > joints["right_wrist"][1] > joints["right_ankle"][1]
    assert joints["left_hip"][0] > joints["right_hip"][0] and joints["nose"][2] > joints["left_ear"][2]
    assert np.linalg.norm(joints["left_knee"] - joints["left_hip"]) == pytest.approx(1.2 * np.hypot(0.43, 0.03), 1e-3)
    samples = SequenceSamples([dataset], DCGCTModel.from_pretrained(checkpoint_path("dcgct-body")))
    assert samples.build(np.array([0]), np.random.default_rng(0))["labels"].isfinite().all()


def test_a_file_without_a_whole_person_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="no labelled pose"):
        prepare(tmp_path, [labelled(STANDING, hidden=["left_ankle"])])
    assert not (tmp_path / "poses").exists()
