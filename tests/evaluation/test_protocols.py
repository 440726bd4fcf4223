import numpy as np
import pytest
from helpers import BODY, STANDING, poses_of

from hf_pose3d.evaluation.mupots import SKELETON, Frame, match_people, mupots
from hf_pose3d.evaluation.sequence_protocols import Clip, human36m, mpi_inf_3dhp


def clip(group, frames, millimetres):
    truth = np.tile(STANDING[:17], (frames, 1, 1))
    return Clip(group, truth + np.multiply.outer(millimetres, [0.001, 0, 0]), truth)


def test_human36m_pools_frames_but_not_actions():
    table = human36m([clip("Sitting", 1, 10), clip("Sitting", 3, 50), clip("SittingDown", 100, 100)])
    assert {name: row["mpjpe"] for name, row in table.items()} == pytest.approx(
        {"Sitting": 40, "SittingDown": 100, "mean": 70}
    )
    assert (table["mean"]["pa_mpjpe"], table["mean"]["velocity"]) == pytest.approx((0, 0), abs=1e-6)


def test_3dhp_scores_14_joints_of_valid_frames():
    outdoor = clip("Outdoor", 2, np.array([200] * 7 + [1] * 7 + [900] * 3))
    outdoor.truth[1] = np.nan
    table = mpi_inf_3dhp([clip("GS", 3, 1), outdoor])
    assert [row["pck"] for row in table.values()] == [100, 50, 87.5]
    assert table["Outdoor"]["mpjpe"] == pytest.approx((1400 + 7 + 2700) / 17)


def frame(sequence, truth, predicted):
    true, poses = poses_of(np.array(truth)), poses_of(np.reshape(predicted, (-1, 21, 3)))
    true = true.to_skeleton(SKELETON)
    return Frame(sequence, poses, true.keypoints_2d, true.keypoints_3d + true.root[:, None])


def test_matching_is_greedy_and_one_joint_is_enough():
    truth, predicted = np.full((2, 17, 2), 500.0), np.full((1, 17, 2), 900.0)
    truth[0, 5], truth[1] = 861, 900
    assert match_people(truth, predicted) == [0, -1]
    truth[0, 5] = 860
    assert match_people(truth, predicted) == [-1, 0]


def test_mupots_by_hand():
    left, right = STANDING + np.array([-1.5, 0, 4]), STANDING + np.array([1.5, 0, 4])
    bent = right.copy()
    bent[BODY.index("left_wrist")] = 2 * right[BODY.index("left_elbow")] - right[BODY.index("left_wrist")]
    # A person half as large again and as far: the same picture, the right bones after rescaling, the wrong place.
    tables = mupots([frame("TS1", [left, right], [1.5 * left]), frame("TS2", [right], [left, bent])])
    first, second, mean = tables["by sequence"].values()
    assert (first["pck_rel"], first["pck_rel_matched"], first["pck_abs_matched"]) == (50, 100, 0)
    assert second["pck_rel"] == second["pck_abs"] == pytest.approx(1300 / 14)
    assert mean["pck_rel"] == pytest.approx((50 + 1300 / 14) / 2)
    assert tables["by joint"]["left_wrist"]["pck_rel"] == pytest.approx(100 / 3)


def test_15_joints_hang_the_neck_on_the_pelvis_and_nobody_scores_nothing():
    person = STANDING + np.array([0, 0, 4])
    hunched = person.copy()
    hunched[BODY.index("spine"), 2] += 0.4
    found = frame("TS1", [hunched], [person])
    rows = mupots([found._replace(poses=found.poses.to_skeleton("mpi15")), frame("TS2", [person], [])])["by sequence"]
    assert (rows["TS1"]["pck_rel"], rows["TS2"]["pck_rel"], rows["mean"]["pck_rel_matched"]) == (100, 0, 100)
    assert mupots([found])["by sequence"]["TS1"]["pck_rel"] < 50
