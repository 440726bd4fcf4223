import numpy as np
import pytest
from helpers import BODY, STANDING, clip_of, poses_of, walking
from posed_bodies import gait, seen_by_camera
from scipy.spatial.transform import Rotation

from hf_pose3d import Camera, Poses
from hf_pose3d.evaluation import mpjpe, velocity_error
from hf_pose3d.motion import LiveSmoother, scale_to_height, smooth, to_world
from hf_pose3d.motion.body import bones_of
from hf_pose3d.motion.smoothing import low_pass


@pytest.mark.parametrize("fps", [60, 240])
@pytest.mark.parametrize("hertz", [1, 4, 8])
def test_the_filter_is_a_butterworth_without_delay_at_any_uneven_rate(rng, fps, hertz):
    times = (np.arange(10 * fps) + rng.uniform(-0.1, 0.1, 10 * fps)) / fps
    wave = np.sin(2 * np.pi * hertz * times)
    np.testing.assert_allclose(low_pass(wave, times, 4)[fps:-fps], wave[fps:-fps] / (1 + (hertz / 4) ** 4), atol=0.05)


def live(poses):
    smoother = LiveSmoother()
    return Poses.concatenate([smoother(poses[row]) for row in range(len(poses))])


@pytest.mark.parametrize("steady", [smooth, live])
def test_smoothing_halves_the_acceleration_error_and_does_not_raise_mpjpe(lift, rng, steady):
    points = walking(90)
    truth, pixels = points - BODY.origin(points), Camera.for_image((640, 480)).project(points)
    raw = lift(pixels + rng.normal(0, 2, pixels.shape), skeleton="body", image_size=(640, 480), fps=30, smooth=False)
    before, after = (poses.to_skeleton(BODY).keypoints_3d for poses in (raw, steady(raw)))
    assert mpjpe(after, truth) <= mpjpe(before, truth)
    assert (
        velocity_error(np.diff(after - truth, axis=0), 0 * truth[1:])
        < velocity_error(np.diff(before - truth, axis=0), 0 * truth[1:]) / 2
    )


def test_a_sequence_gets_constant_bones_and_its_blind_frames_filled(lift):
    points = walking(60)
    pixels = Camera.for_image((640, 480)).project(points)
    pixels[20:24] = np.nan
    poses = lift(pixels, skeleton="body", image_size=(640, 480), fps=30)
    assert np.ptp(np.linalg.norm(bones_of(poses.keypoints_3d, poses.skeleton), axis=-1), axis=0).max() < 1e-5
    assert np.abs(poses.root - points[:, BODY.root]).max() < 0.5 and not poses.scores[20:24].any()


def test_height_fixes_size_and_distance_and_keeps_the_picture():
    poses = scale_to_height(clip_of(1.3 * walking(5)), 1.7)
    np.testing.assert_allclose(poses.root, walking(5)[:, BODY.root], rtol=0.01)
    np.testing.assert_allclose(
        poses.camera.project(poses.keypoints_3d + poses.root[:, None]), poses.keypoints_2d, atol=1e-3
    )


@pytest.mark.parametrize("angles", [(0, 0), (25, 5), (-15, -8)])
def test_the_world_is_upright_whatever_the_cameras_tilt(angles):
    people = STANDING + np.linspace((-1, 0.5, 4), (2, 0.5, 8), 20)[:, None]
    people[8:11, :, 1] -= 0.5  # a jump
    world = to_world(poses_of(people @ Rotation.from_euler("xz", angles, degrees=True).as_matrix().T))
    np.testing.assert_allclose(world[..., 1], 1.42 - people[..., 1], atol=0.04)
    left_of_right = world[0, BODY.index("left_hip")] - world[0, BODY.index("right_hip")]
    assert left_of_right[0] > 0.2 and world[0, BODY.index("nose"), 2] > world[0, BODY.index("neck"), 2]


def test_someone_on_a_roof_does_not_tilt_the_floor():
    people = STANDING + np.array([(1, 0.5, 7), (-2, -2, 7)] * 5)[:, None]
    np.testing.assert_allclose(to_world(poses_of(people))[..., 1], 1.42 - people[..., 1], atol=0.04)


def test_frames_with_left_and_right_swapped_do_not_collapse_the_limbs():
    points = walking(60)
    mistaken = points.copy()
    mistaken[[3, 10, 11, 12, 40]] = points[[3, 10, 11, 12, 40]][:, BODY.mirror_order]
    mistaken[50:53, 11:17] = points[50:53][:, BODY.mirror_order[11:17]]
    np.testing.assert_allclose(smooth(clip_of(mistaken)).keypoints_3d, smooth(clip_of(points)).keypoints_3d, atol=1e-5)


@pytest.mark.parametrize("fps", [30, 240])
def test_clean_motion_is_left_as_it_is(fps):
    poses = seen_by_camera(gait(fps, fps), fps)
    np.testing.assert_allclose(smooth(poses).keypoints_3d, poses.keypoints_3d, atol=0.02)
