import pytest
import torch
from helpers import shake
from torch.nn import functional as F

from hf_pose3d import DCGCTConfig, DCGCTModel
from hf_pose3d.models.kernels import StemPool, has_fast_bf16, linear
from hf_pose3d.runtimes import make_runner


@pytest.mark.parametrize("rows", [1, 40, 1500])
def test_linear_equals_torchs_with_its_gradients(rows):
    torch.manual_seed(rows)
    values, weight, bias = (torch.randn(shape, requires_grad=True) for shape in ((rows, 3, 200), (72, 150), (72,)))
    inputs = values.transpose(0, 1)[..., 20:170], weight, bias
    ours, theirs = linear(*inputs), F.linear(*inputs)
    with torch.no_grad():
        torch.testing.assert_close(linear(*inputs), theirs, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(theirs)
    gradients = (torch.autograd.grad(result, inputs, upstream) for result in (ours, theirs))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (2, 7), (9, 8), (16, 16)])
def test_the_stem_pool_equals_torchs(size):
    maps = torch.randn(2, 4, *size)
    assert torch.equal(StemPool()(maps), F.max_pool2d(maps, 3, 2, 1))


def test_a_chunked_batch_equals_plain_double_precision_one_pose_at_a_time():
    torch.manual_seed(0)
    model, keypoints = shake(DCGCTModel(DCGCTConfig()), 0.01).eval(), torch.randn(300, 17, 2) / 3
    with torch.no_grad():
        poses = model(keypoints).poses
    for row in (0, 150, 299):
        torch.testing.assert_close(poses[[row]].double(), model.double()(keypoints[[row]]).poses, atol=2e-5, rtol=0)


@pytest.mark.parametrize("instructions", ["avx2", "avx512_bf16", "amx_bf16"])
@torch.no_grad()
def test_bf16_is_used_only_where_the_processor_has_it(monkeypatch, instructions):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": False, instructions: True})
    model, keypoints = DCGCTModel(DCGCTConfig(num_hidden_layers=1)).eval(), torch.randn(2, 17, 2)
    is_float32 = torch.equal(make_runner(model, "bf16")(keypoints).poses, model(keypoints).poses)
    assert has_fast_bf16("cpu") == (instructions != "avx2") == (not is_float32)
