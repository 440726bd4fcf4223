from dataclasses import replace

import numpy as np
import pytest
from helpers import BODY, random_people

from hf_pose3d import Camera, Poses, get_skeleton
from hf_pose3d.core import Source
from hf_pose3d.core.camera import fit_root, look_at, pixels_to_rays
from hf_pose3d.core.poses import COLUMNS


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


@pytest.mark.parametrize(
    ("size", "intrinsics"), [((0, 5), None), ((5, 5), (0, 1, 1, 1)), ((5, 5), (1, 2)), (5, None), ((np.inf, 5), None)]
)
def test_impossible_cameras_are_refused(size, intrinsics):
    with pytest.raises(ValueError, match="must be"):
        Camera.for_image(size, intrinsics)


PINHOLE = Camera(500, 400, 300, 200, 640, 480)
WIDE = replace(PINHOLE, distortion=(-0.3, 0.1, 0.002, -0.004, -0.01, 0.02, 0.01, 0.003))
FISHEYE = replace(PINHOLE, distortion=(0.05, -0.02, 0.01, -0.003), fisheye=True)


# The pixels are those of OpenCV 5.1's projectPoints and fisheye.projectPoints.
@pytest.mark.parametrize(
    ("camera", "pixels"),
    [(WIDE, [[525.3895, 109.8442], [-20.6606, 349.5273]]), (FISHEYE, [[530.6532, 107.7387], [-30.1184, 354.0553]])],
)
def test_distortion_is_opencvs_and_can_be_undone(camera, pixels, rng):
    points = np.array([[1.0, -0.5, 2.0], [-1.2, 0.7, 1.5]])
    np.testing.assert_allclose(camera.project(points), pixels, atol=1e-3)
    np.testing.assert_allclose(camera.back_project(np.array(pixels), points[:, 2]), points, atol=1e-5)
    anywhere = rng.uniform(0, camera.image_size, (50, 20, 2))
    anywhere[0] = np.nan
    np.testing.assert_allclose(camera.distort(camera.undistort(anywhere)), anywhere, atol=1e-5)


def test_a_pixel_beyond_the_lens_stays_finite_and_on_its_side():
    # r - 0.3 r^3 is largest, 0.70, at r = 1.05.
    [[x, y]] = replace(PINHOLE, distortion=(-0.3,)).undistort(np.array([[300 + 500 * 0.9, 200]]))
    assert ((x - 300) / 500, y) == pytest.approx((1.05, 200), abs=0.02)


@pytest.mark.parametrize("suffix", ["npz", "json", "csv"])
def test_every_field_of_a_camera_is_stored(tmp_path, suffix):
    sources = tuple(Source("", camera) for camera in (WIDE, FISHEYE, replace(PINHOLE, from_exif=True)))
    Poses(**dict.fromkeys(COLUMNS, ()), skeleton=get_skeleton("body"), sources=sources).save(tmp_path / f"a.{suffix}")
    assert Poses.load(tmp_path / f"a.{suffix}").sources == sources
