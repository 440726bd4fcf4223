import warnings

import numpy as np
import pytest
from helpers import BODY, walking

from hf_pose3d import Camera
from hf_pose3d.core.errors import PoseWarning

CAMERA = Camera.for_image((1280, 720))
LAYOUT = {"skeleton": "coco17", "image_size": CAMERA.image_size, "fps": 30, "smooth": False}
WALK = CAMERA.project(walking(12, start=(0, 0, 5)))[:, :17]


def handstand():
    points = walking(1, start=(0, 0, 0)).repeat(12, 0)
    for arm in ([5, 7, 9], [6, 8, 10]):
        points[:, arm, 1] = 2 * points[:, arm[:1], 1] - points[:, arm, 1]
    return CAMERA.project(points * (-1, -1, 1) + (0, 0, 5))[:, :17]


@pytest.fixture
def lift_file(lift, tmp_path):
    def run(keypoints, **options):
        np.save(tmp_path / "keypoints.npy", keypoints)
        return lift(tmp_path / "keypoints.npy", **LAYOUT | options)

    return run


@pytest.mark.parametrize(
    ("keypoints", "options", "cause"),
    [
        (WALK, {"skeleton": "h36m17"}, "Give --skeleton coco17"),
        (WALK * (1, -1) + (0, 720), {}, "upside down"),
        (WALK * 0 + 300, {}, "one point"),
        (WALK + np.array([2000, 0]), {}, r"outside the 1280x720 image, with x from 2\d\d\d"),
        (WALK, {"image_size": (320, 180)}, "outside the 320x180 image"),
        (np.random.default_rng(0).uniform(100, 600, WALK.shape), {}, "no human pose fits"),
    ],
)
def test_an_impossible_person_is_refused_with_the_cause(lift_file, keypoints, options, cause):
    with pytest.raises(ValueError, match=cause):
        lift_file(keypoints, **options)
    assert len(lift_file(keypoints, check=False, **options)) == len(keypoints)


@pytest.mark.parametrize(
    "keypoints",
    [
        handstand(),
        np.concatenate([WALK[:9], WALK[9:] * (1, -1) + (0, 720)]),
        WALK + np.array([0, 400]),
        np.where(np.arange(17)[:, None] < BODY.index("left_wrist"), WALK, np.nan),
        WALK + np.random.default_rng(0).normal(0, 20, WALK.shape),
    ],
    ids=["handstand", "somersault", "legs below the image", "upper body", "noisy"],
)
def test_an_unusual_person_passes_without_a_word(lift_file, keypoints):
    with warnings.catch_warnings(action="error", category=PoseWarning):
        assert len(lift_file(keypoints)) == len(keypoints)


def test_people_who_may_be_lying_down_and_arrays_get_a_warning(lift, lift_file):
    with pytest.warns(PoseWarning, match="x and y are swapped"):
        lift_file(WALK[..., ::-1])
    with pytest.warns(PoseWarning, match="coco17"):
        lift(WALK, **LAYOUT | {"skeleton": "h36m17"})
