from dataclasses import replace

import numpy as np
import pytest
from helpers import BODY, poses_of, random_people, scene
from scipy.spatial.transform import Rotation

from hf_pose3d.evaluation.joint_errors import auc, mpjpe, n_mpjpe, pa_mpjpe, pck, velocity_error
from hf_pose3d.evaluation.keypoint_ap import keypoint_ap


def test_mpjpe_by_hand():
    truth = np.array([[[0.003, 0.004, 0], [0, 0, 0.015], [np.nan] * 3]])
    assert mpjpe(np.zeros((1, 3, 3)), truth) == pytest.approx(10)


def test_scaling_by_hand():
    # The best scale is 2, which leaves each joint 0.1 m to one side.
    truth = np.array([[[1, 0.1, 0], [-1, 0.1, 0], [np.nan] * 3]])
    assert n_mpjpe(np.array([[[0.5, 0, 0], [-0.5, 0, 0], [9, 9, 9]]]), truth) == pytest.approx(100)


def test_velocity_ignores_a_steady_offset():
    truth = np.array([0, 0.01, 0.02])[:, None, None] * [1, 0, 0]
    assert velocity_error(truth + 5, truth) == pytest.approx(0, abs=1e-9)
    assert velocity_error(0 * truth, truth) == pytest.approx(10)


def test_pck_and_auc_are_strict():
    assert pck(np.array([0, 149.9, 150, np.nan])) == 50
    assert (auc(np.zeros(1)), auc(np.array([75.0]))) == pytest.approx((3000 / 31, 1500 / 31))


def test_alignment_undoes_a_similarity_but_not_a_mirror(rng):
    truth = rng.normal(size=(20, 17, 3))
    moved = 1.7 * truth @ Rotation.random(20, rng).as_matrix() + rng.normal(size=(20, 1, 3))
    truth[:, 5] = np.nan
    assert pa_mpjpe(moved, truth) < 1e-6
    assert pa_mpjpe(moved * (-1, 1, 1), truth) > 500


def test_alignment_agrees_with_scipy(rng):
    predicted, truth = (points - points.mean(0) for points in rng.normal(size=(2, 17, 3)))
    turned = Rotation.align_vectors(truth, predicted)[0].apply(predicted)
    fitted = turned * (turned * truth).sum() / (turned**2).sum()
    assert pa_mpjpe(predicted[None], truth[None]) == pytest.approx(mpjpe(fitted[None], truth[None]))


def test_ap_is_full_half_and_zero(rng):
    people = random_people(2, rng)
    poses, annotations = poses_of(people), scene(people, (640, 480))[1]["annotations"]
    guesses = poses, poses[0], replace(poses, keypoints_2d=poses.keypoints_2d + 400), poses[:0]
    assert [keypoint_ap([(guess, annotations, BODY)])["ap"] for guess in guesses] == pytest.approx(
        [100, 50, 0, 0], abs=0.6
    )
