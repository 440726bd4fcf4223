from dataclasses import replace

import numpy as np
import pytest
from helpers import STANDING, poses_of, random_people
from PIL import Image

from hf_pose3d import Camera
from hf_pose3d.inference.crop_refinement import CropSchedule, refine_small_people

SIZE = (1920, 1080)


def refine(first, scale, oracle):
    return refine_small_people(first, lambda: Image.new("RGB", SIZE), scale, 150, oracle, first.scores > 0)


class Oracle:
    """Finds everyone with a joint in the window, where the window's own camera would see them."""

    def __init__(self, people):
        self.people, self.pixels = people, []

    def __call__(self, window, scale, intrinsics):
        self.pixels.append(window.width * window.height * scale**2)
        pixels = Camera.for_image(window.size, intrinsics).project(self.people)
        poses = replace(poses_of(self.people, size=window.size), keypoints_2d=pixels)
        return poses[((pixels > 0) & (pixels < window.size)).all(-1).any(-1)]


def roughly(people):
    poses = poses_of(people, size=SIZE)
    return replace(poses, keypoints_2d=poses.keypoints_2d + 4, scores=poses.scores / 2)


@pytest.mark.parametrize("seed", range(8))
def test_everyone_comes_out_once_and_the_small_ones_exactly(seed):
    rng = np.random.default_rng(seed)
    people = random_people(5, rng, 0, (6, 25))
    people[..., 0] += (np.linspace(-0.48, 0.48, 5) * rng.uniform(0.4, 1) * people[:, 17, 2])[:, None]
    first, truth = roughly(people), poses_of(people, size=SIZE)
    found = refine(first, 0.5, Oracle(people))
    assert len(found) == 5 and found.sources == first.sources and (np.diff(found.scores) <= 0).all()
    errors = np.abs(found.keypoints_2d[np.argsort(found.keypoints_2d[:, 17, 0])] - truth.keypoints_2d).max((1, 2))
    assert (errors[np.ptp(truth.keypoints_2d[..., 1], axis=1) < 300] < 0.01).all() and errors.max() < 4.01


def test_it_finds_a_missed_neighbour_and_drops_a_false_person():
    real, missed, false = (STANDING + np.array([x, 0, 15]) for x in (0, 0.4, 5))
    found = refine(roughly(np.stack([real, false])), 0.5, Oracle(np.stack([real, missed])))
    np.testing.assert_allclose(found.root, [[0, 0, 15], [0.4, 0, 15]], atol=1e-6)


@pytest.mark.parametrize(("distance", "scale"), [(4, 0.5), (30, 0.9)])
def test_large_people_and_images_that_were_hardly_shrunk_take_no_second_pass(distance, scale):
    people = (STANDING + np.array([0, 0, distance]))[None]
    first, oracle = roughly(people), Oracle(people)
    assert refine(first, scale, oracle) is first and not oracle.pixels


@pytest.mark.parametrize("distance", [14, 60])
def test_a_crowd_costs_a_bounded_amount_and_loses_nobody(distance):
    places = [[x, y, 1] for x in np.linspace(-0.45, 0.45, 10) for y in np.linspace(-0.2, 0.2, 4)]
    people = STANDING + distance * np.array(places)[:, None]
    oracle = Oracle(people)
    assert len(refine(roughly(people), 0.5, oracle)) == 40
    assert 1 <= len(oracle.pixels) <= 8 and sum(oracle.pixels) < 1.1 * 1280 * 720


def test_in_video_a_faint_pose_gets_a_crop_now_and_then_unless_it_turned_out_to_be_someone():
    people = np.stack([STANDING + np.array([x, 0, 15]) for x in (-4, 0, 4)])
    poses, schedule, crops = replace(poses_of(people, size=SIZE), scores=[0.8, 0.2, 0.2]), CropSchedule(), []
    for frame in range(30):
        turn = schedule.at(frame / 30, is_cut=frame == 21)
        crops.append(turn.worth_a_crop(poses, 0.4))
        turn.recent.append(poses[[1]])
    clear, faint_person, furniture = np.transpose(crops)
    assert clear.all() and faint_person.all() and np.flatnonzero(furniture).tolist() == [0, 9, 18, 21]
