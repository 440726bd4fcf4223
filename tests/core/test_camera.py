import numpy as np
import pytest
from helpers import BODY, random_people

from hf_pose3d import Camera
from hf_pose3d.core.camera import fit_root, look_at, pixels_to_rays


def test_unknown_intrinsics_are_assumed_from_the_longer_side():
    assert Camera.for_image((1080, 1920)) == Camera(1920, 1920, 540, 960, 1080, 1920, assumed=True)


def test_projection_by_hand_and_back():
    camera = Camera.for_image((640, 480), [[500, 0, 300], [0, 400, 200], [0, 0, 1]])
    point = np.array([[1.0, -0.5, 2.0]])
    assert camera.project(point).tolist() == [[550, 100]]
    np.testing.assert_allclose(camera.back_project(camera.project(point), point[:, 2]), point)


def test_look_at_is_a_rotation_without_roll(rng):
    directions = np.column_stack([rng.normal(size=(200, 2)), np.ones(200)])
    rotations = look_at(directions)
    np.testing.assert_allclose(np.linalg.det(rotations), 1)
    np.testing.assert_allclose((rotations @ directions[..., None])[:, :2], 0, atol=1e-12)
    np.testing.assert_allclose(rotations[:, 0, 1], 0, atol=1e-12)


def test_the_root_is_recovered_from_any_few_joints(rng):
    people, camera = random_people(200, rng, spread=0.8, depths=(1.5, 30)), Camera.for_image((1920, 1080))
    rays = pixels_to_rays(camera.project(people), camera.intrinsics)
    rays[:, 3:][rng.random((200, 18)) < 0.7] = np.nan
    np.testing.assert_allclose(
        fit_root(people - BODY.origin(people), rays), BODY.origin(people)[:, 0], rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize(("size", "intrinsics"), [((0, 5), None), ((5, 5), (0, 1, 1, 1)), ((5, 5), (1, 2)), (5, None)])
def test_impossible_cameras_are_refused(size, intrinsics):
    with pytest.raises(ValueError, match="must be"):
        Camera.for_image(size, intrinsics)
