from dataclasses import replace

import numpy as np
import pytest
from posed_bodies import FEET, gait, posed, seen_by_camera

from hf_pose3d.motion import fitting, is_smoothed, smooth, to_world
from hf_pose3d.motion.banded import TrackEquations
from hf_pose3d.motion.kinematics import Body
from hf_pose3d.motion.segments import human_joints

ANKLES, LEGS = [15, 16], [13, 14, 15, 16, 21, 22, 23, 24]


def estimated(world, rng, **view):
    """With a centimetre of jitter in the picture, four in depth, and a distance that wanders by 4 %."""
    poses = seen_by_camera(world + rng.normal(0, (0.01, 0.01, 0.04), world.shape), **view)
    scales = 1 + 0.04 * np.sin(7 * poses.time)[:, None]
    return replace(poses, root=poses.root * scales, keypoints_3d=poses.keypoints_3d * scales[..., None])


def speeds(points):
    return 30 * np.linalg.norm(np.diff(points, axis=0), axis=-1)


@pytest.mark.parametrize(("skeleton", "heading"), [("body_feet", 90), ("body_feet", 10), ("body", 130), ("coco17", 90)])
def test_a_walk_gets_planted_feet_and_keeps_its_speed_and_its_knees(rng, skeleton, heading):
    truth = gait(75, heading=heading)
    raw = estimated(truth, rng, pitch=10).to_skeleton(skeleton)
    poses = smooth(raw)
    world = to_world(poses)
    assert np.median(speeds(world[:, ANKLES]).min(1)) < 0.05
    assert speeds(poses.root).mean() == pytest.approx(1, abs=0.1)
    assert np.abs(world[:, ANKLES, 1] - truth[:, ANKLES, 1]).mean() < 0.025
    knees = [own.joint_angles()["left_knee_flexion"] for own in (poses, seen_by_camera(truth))]
    assert np.sqrt(np.mean(np.subtract(*knees) ** 2)) < 5
    assert is_smoothed(poses) and not is_smoothed(raw)


def test_a_jump_keeps_its_height_and_a_kick_its_speed(rng):
    times = np.arange(60) / 30
    height = (0.3 - 4.9 * (times - 0.6) ** 2).clip(0)
    kick = 80 * np.exp(-(((times - 1.5) / 0.12) ** 2))
    truth = posed(np.outer(0.91 + height, (0, 1, 0)), 90, left_hip_flexion=kick, right_hip_flexion=0 * kick)
    world = to_world(smooth(estimated(truth, rng)))
    assert world[:, FEET.root, 1].max() - np.median(world[:, FEET.root, 1]) == pytest.approx(0.3, rel=0.1)
    assert speeds(world[:, 15]).max() == pytest.approx(speeds(truth[:, 15]).max(), rel=0.1)


def test_knees_do_not_bend_backwards(rng):
    poses = smooth(estimated(posed(heading=np.full(20, 80), left_knee_flexion=-15), rng))
    assert poses.joint_angles()["left_knee_flexion"].min() > -1


def test_legs_cross_though_the_model_calls_the_rear_one_left_and_sometimes_finds_only_one(rng):
    truth = gait(90)
    seen, mirror = truth.copy(), np.array(FEET.mirror_order)[LEGS]
    for frame in np.flatnonzero(truth[:, 15, 0] > truth[:, 16, 0])[3:]:
        seen[frame, LEGS, :2] = truth[frame, mirror, :2]
    seen[33:36, 16] = seen[33:36, 15]
    poses = smooth(estimated(seen, rng))
    apart = poses.keypoints_3d[:, 15, 0] - poses.keypoints_3d[:, 16, 0]
    assert abs(np.corrcoef(apart, truth[:, 15, 0] - truth[:, 16, 0])[0, 1]) > 0.95


@pytest.mark.parametrize("frames", [1, 2, 3, 4, 12])
@pytest.mark.parametrize(("fps", "cutoff"), [(0.2, 4), (30, 1000), (1000, 0.1)])
def test_any_short_track_stays_near_what_the_model_saw(rng, frames, fps, cutoff):
    raw = estimated(gait(frames, fps=max(fps, 30)), rng, fps=fps)
    assert np.linalg.norm(smooth(raw, cutoff).keypoints_3d - raw.keypoints_3d, axis=-1).mean() < 0.08


def test_nonsense_gives_finite_results(rng):
    for world in (np.zeros((10, 25, 3)), rng.normal(0, 3, (10, 25, 3))):
        poses = smooth(seen_by_camera(world))
        assert all(np.isfinite(values).all() for values in (poses.keypoints_2d, *poses.joint_angles().values()))


def test_hidden_legs_are_not_planted():
    truth = posed(np.linspace((0, 0.91, 0), (0.4, 0.91, 0), 60))
    seen = seen_by_camera(truth)
    hidden = replace(seen, keypoint_scores=seen.keypoint_scores * ~np.isin(np.arange(25), LEGS))
    assert speeds(to_world(smooth(hidden))[:, ANKLES]).mean() == pytest.approx(0.2, abs=0.02)


def test_windows_leave_no_seam(rng, monkeypatch):
    raw = estimated(gait(120), rng, distance=8)
    whole = smooth(raw)
    monkeypatch.setattr(fitting, "_WINDOW", 90)
    np.testing.assert_allclose(smooth(raw).keypoints_3d, whole.keypoints_3d, atol=0.02)


def test_the_bodys_derivatives_are_those_of_finite_differences(rng):
    body = Body(human_joints(gait(3), FEET))
    np.testing.assert_allclose(body.points(body.start), gait(3), atol=1e-6)
    parameters, step = body.start + rng.normal(0, 0.5, body.start.shape), rng.normal(0, 1e-6, body.start.shape)
    points, derivatives = body.linearise(parameters, slice(None), with_lengths=True)
    np.testing.assert_allclose(
        body.points(parameters + step) - points, np.matvec(derivatives, step[:, None]), atol=1e-10
    )


def test_the_banded_solution_is_that_of_dense_least_squares(rng):
    derivatives, points, misses = rng.normal(size=(7, 2, 3, 4)), rng.normal(size=(7, 2, 3)), rng.normal(size=(7, 4))
    equations = TrackEquations(np.arange(7.0), derivatives)
    equations.steady_points(3, points, np.full((4, 2), 9.0))
    equations.add(misses, np.tile(np.eye(4), (7, 1, 1)), np.ones((7, 4)))
    moves = np.einsum("tjxp,ts->tjxsp", derivatives, np.eye(7))
    matrix = np.vstack([3 * np.diff(moves, 3, axis=0).reshape(-1, 28), np.eye(28)])
    expected = np.linalg.lstsq(matrix, -np.r_[3 * np.diff(points, 3, axis=0).ravel(), misses.ravel()])[0]
    np.testing.assert_allclose(equations.solve().ravel(), expected, atol=1e-6)
