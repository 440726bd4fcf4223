import numpy as np
import pytest
import torch
from helpers import random_people

from hf_pose3d import Camera
from hf_pose3d.inference import EDDEstimator, Lifter

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize("name", ["dcgct-body", "dcgct-body-27f"])
def test_a_gpu_lifts_as_a_cpu_does(name, rng):
    pixels = Camera.for_image((640, 480)).project(random_people(3, rng))
    lifters = (Lifter.from_pretrained(name, device) for device in ("cpu", "cuda"))
    expected, poses = (lift(pixels, skeleton="body", image_size=(640, 480)) for lift in lifters)
    np.testing.assert_allclose(poses.keypoints_3d, expected.keypoints_3d, atol=1e-3)


def test_a_gpu_finds_what_a_cpu_finds(photo):
    expected, poses = (EDDEstimator.from_pretrained("edd-small", device)(photo) for device in ("cpu", "cuda"))
    assert len(poses) == len(expected) > 0
    np.testing.assert_allclose(poses.keypoints_3d, expected.keypoints_3d, atol=0.01)
