import numpy as np
import pytest
from helpers import BODY, random_people

from hf_pose3d import Camera, DCGCTProcessor
from hf_pose3d.core.camera import look_at
from hf_pose3d.models.dcgct import DCGCTOutput

CAMERA = Camera.for_image((1920, 1080), (1500, 1450, 900, 560))
ARGUMENTS = {"skeleton": "body", "image_size": CAMERA.image_size, "intrinsics": CAMERA.intrinsics}


def test_screen_normalisation_is_the_papers():
    inputs = DCGCTProcessor()(np.tile([750.0, 1002], (17, 1)), skeleton="h36m17", image_size=(1000, 1002))
    np.testing.assert_allclose(inputs["keypoints"], np.tile([0.5, 1.002], (1, 17, 1)))


@pytest.mark.parametrize("normalization", ["screen", "rays"])
def test_a_perfect_model_gives_back_the_scene(rng, normalization):
    processor, people = DCGCTProcessor("body", normalization, use_joint_mask=True), random_people(50, rng, spread=0.5)
    pixels = CAMERA.project(people)
    pixels[:, 13:17] = np.nan
    labels = processor(pixels, keypoints_3d=people, return_tensors="pt", **ARGUMENTS)["labels"]
    poses = processor.post_process_pose_estimation(DCGCTOutput(poses=labels), pixels, **ARGUMENTS)
    np.testing.assert_allclose(poses.keypoints_3d + poses.root[:, None], people, atol=1e-3)
    np.testing.assert_allclose(poses.keypoints_2d, CAMERA.project(people), atol=0.1)
    assert (poses.keypoint_scores == np.isfinite(pixels[..., 0])).all()


def test_rays_do_not_depend_on_the_place_in_the_frame(rng):
    processor, person = DCGCTProcessor("body", "rays"), random_people(1, rng, spread=0)
    panned = person @ look_at(np.array([0.5, 0, 1]))
    centre, edge = (processor(CAMERA.project(points), **ARGUMENTS)["keypoints"] for points in (person, panned))
    np.testing.assert_allclose(centre, edge, atol=3e-3)


def test_nan_zero_confidence_and_the_origin_all_mean_missing(rng):
    keypoints = np.insert(CAMERA.project(random_people(1, rng)), 2, 0.8, axis=-1)
    keypoints[0, 3, 0], keypoints[0, 4, 2], keypoints[0, 5, :2] = np.nan, 0, 0
    mask = DCGCTProcessor("body", "rays", use_joint_mask=True)(keypoints, **ARGUMENTS)["joint_mask"]
    assert np.flatnonzero(~mask).tolist() == [3, 4, 5]


def test_without_a_mask_a_missing_joint_sits_on_its_neighbour(rng):
    pixels = CAMERA.project(random_people(1, rng))
    pixels[0, BODY.index("left_wrist")] = np.nan
    [keypoints] = DCGCTProcessor("body")(pixels, **ARGUMENTS)["keypoints"]
    np.testing.assert_array_equal(keypoints[BODY.index("left_wrist")], keypoints[BODY.index("left_elbow")])
