import pytest
import torch
from transformers.models.deformable_detr.modeling_deformable_detr import MultiScaleDeformableAttention

from hf_pose3d.models.edd import deformable_attention as module

SHAPES = [(7, 9), (4, 5), (1, 3)]


def upstream(values, places, weights):
    return MultiScaleDeformableAttention()(values, torch.tensor(SHAPES), SHAPES, None, places, weights, 64)


def ours(values, places, weights):
    x, y = (places * torch.tensor(SHAPES).flip(1)[:, None]).flatten(3, 4).unbind(-1)
    return module.deformable_attention(values, SHAPES, x, y, weights.flatten(3))


def random_inputs(seed):
    torch.manual_seed(seed)
    # Many places lie outside the image.
    inputs = torch.randn(2, 86, 3, 8), torch.randn(2, 11, 3, 3, 4, 2) / 2 + 0.5, torch.rand(2, 11, 3, 3, 4)
    return [tensor.requires_grad_() for tensor in inputs]


@pytest.mark.parametrize("seed", range(5))
def test_values_and_gradients_equal_upstreams(seed):
    inputs = random_inputs(seed)
    expected, actual = upstream(*inputs), ours(*inputs)
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=0)
    direction = torch.randn_like(expected)
    gradients = [torch.autograd.grad(result, inputs, direction) for result in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_chunks_change_nothing(monkeypatch):
    monkeypatch.setattr(module, "_SAMPLES_PER_CHUNK", 300)
    inputs = random_inputs(0)
    torch.testing.assert_close(ours(*inputs), upstream(*inputs), atol=1e-5, rtol=0)
