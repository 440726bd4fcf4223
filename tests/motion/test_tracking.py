from dataclasses import replace

import numpy as np
import pytest
from helpers import clip_of, walking

from hf_pose3d.motion import Tracker, track


def noisy(poses, rng):
    order = rng.permutation(len(poses))
    return replace(
        poses, root=poses.root * rng.normal(1, 0.04, (len(poses), 1)) + rng.normal(0, 0.03, (len(poses), 3))
    )[order]


@pytest.mark.parametrize("seed", range(5))
def test_ids_survive_a_crossing_during_which_one_is_hidden_for_a_second(seed):
    behind = walking(90, (1.5, 0.6, 5.5), (-1, 0, 0))
    behind[30:60] = np.nan
    truth = noisy(clip_of(walking(90), behind), np.random.default_rng(seed))
    assert len(set(zip(truth.track_id, track(truth).track_id, strict=True))) == len(track(truth).tracks()) == 2


@pytest.mark.parametrize(("start", "gap"), [((2, 0.6, 5), 15), ((-1.5, 0.6, 10), 15), ((-1.5, 0.6, 5), 75)])
def test_someone_elsewhere_or_much_later_is_new(start, gap):
    first, second = walking(120, velocity=(0, 0, 0)), walking(120, start, (0, 0, 0))
    first[30:], second[: 30 + gap] = np.nan, np.nan
    truth = clip_of(first, second)
    assert track(truth).track_id.tolist() == truth.track_id.tolist()


def test_live_tracking_equals_offline(rng):
    poses, tracker = noisy(clip_of(walking(20), walking(20, (1, 0.6, 4))), rng), Tracker()
    for rows in poses.frames().values():
        assert tracker(poses[rows]).track_id.tolist() == track(poses).track_id[rows].tolist()


def test_a_cut_ends_every_track_and_a_long_stride_ends_none():
    poses = clip_of(walking(6, velocity=(0, 0, 0)))
    assert track(poses, cuts=[2, 5]).track_id.tolist() == [0, 0, 1, 1, 1, 2]
    sparse = replace(poses, time=2.5 * poses.frame)
    assert len(track(sparse).tracks()) == 6 and len(track(sparse, max_gap=4).tracks()) == 1
