import pytest
import torch

from hf_pose3d.training import optimization


@pytest.mark.parametrize("has_bf16", [True, False])
def test_muon_steps_as_torchs_does_in_either_precision(monkeypatch, has_bf16):
    monkeypatch.setattr(optimization, "has_fast_bf16", lambda _: has_bf16)
    torch.manual_seed(0)
    ours = [torch.zeros(shape, requires_grad=True) for shape in [(24, 4, 3, 3), (24, 36), (40, 24)]]
    theirs = [weight.detach().flatten(1).clone().requires_grad_() for weight in ours]
    optimizers = optimization._Muon([{"params": ours}]), torch.optim.Muon(theirs, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.flatten(1).clone()
        for optimizer in optimizers:
            optimizer.step()
    for own, other in zip(ours, theirs, strict=True):
        assert (own.flatten(1) - other).norm() < 0.05 * other.norm()
    dtype = optimization._orthogonalised(torch.randn(1, 4, 4), optimizers[0].defaults).dtype
    assert dtype == (torch.bfloat16 if has_bf16 else torch.float32)
