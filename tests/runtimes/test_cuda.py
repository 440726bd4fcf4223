import numpy as np
import pytest
import torch
from helpers import random_people

from hf_pose3d import Camera
from hf_pose3d.inference import EDDEstimator, Lifter

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["dcgct-body", "dcgct-body-27f"])
def test_a_replayed_lifter_answers_for_each_new_input_and_for_new_weights(name, device, rng):
    plain, replayed = Lifter.from_pretrained(name, "cpu"), Lifter.from_pretrained(name, device, "cuda_graph")
    for turn in range(5):
        if turn == 3:
            for lifter in (plain, replayed):
                lifter.model.head.weight.data *= 1.5
        pixels = Camera.for_image((640, 480)).project(random_people(3, rng))
        expected, poses = (lift(pixels, skeleton="body", image_size=(640, 480)) for lift in (plain, replayed))
        np.testing.assert_allclose(poses.keypoints_3d, expected.keypoints_3d, atol=1e-3)
    assert any(replayed.runner.recordings.values()) == (device == "cuda")


@needs_cuda
@pytest.mark.parametrize("name", ["edd-small"])
@pytest.mark.parametrize("runtime", ["torch", "cuda_graph"])
def test_a_gpu_finds_what_a_cpu_finds(name, runtime, photo):
    plain, on_gpu = EDDEstimator.from_pretrained(name, "cpu"), EDDEstimator.from_pretrained(name, "cuda", runtime)
    for degrees in (0, 5, -5, 10):
        expected, poses = (estimate(photo.rotate(degrees))[:1] for estimate in (plain, on_gpu))
        assert len(poses) == 1
        np.testing.assert_allclose(poses.keypoints_3d, expected.keypoints_3d, atol=0.01)
