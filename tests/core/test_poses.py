from dataclasses import replace

import numpy as np
import pytest
from helpers import clip_of, poses_of, random_people, walking

from hf_pose3d import Poses


def test_joining_keeps_frames_with_nobody_and_each_camera(rng):
    parts = [poses_of(random_people(count, rng), f"{count}.jpg", (100 + count, 100)) for count in (2, 0, 1)]
    joined = Poses.concatenate(parts)
    assert joined.frame.tolist() == [0, 0, 2]
    assert [joined.source_of(frame).name for frame in range(3)] == ["2.jpg", "0.jpg", "1.jpg"]
    assert joined[joined.frame == 2].root.tolist() == parts[2].root.tolist()
    with pytest.raises(ValueError, match="several cameras"):
        _ = joined.camera


def test_changing_skeleton_goes_by_name_and_flags_estimates(rng):
    poses = poses_of(random_people(2, rng))
    mupots = poses.to_skeleton("mupots17")
    np.testing.assert_array_equal(mupots.keypoints_3d[:, 4], poses.keypoints_3d[:, 10])
    np.testing.assert_allclose(mupots.keypoints_3d[:, 16], poses.keypoints_3d[:, 3:5].mean(1), atol=1e-6)
    assert (mupots.keypoint_scores[0] == 0).tolist() == [False] * 16 + [True]


def test_feet_are_not_invented(rng):
    with pytest.raises(ValueError, match="left_big_toe"):
        poses_of(random_people(1, rng)).to_skeleton("body25")


def test_columns_must_agree(rng):
    with pytest.raises(ValueError, match=r"root must have shape \(2, 3\)"):
        replace(poses_of(random_people(2, rng)), root=np.zeros((3, 3)))


def test_joined_clips_do_not_share_track_ids():
    clip = clip_of(walking(2), walking(2))
    assert Poses.concatenate([clip, clip[:0], clip]).track_id.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
