from unittest import mock

import numpy as np
import pytest
import torch
from helpers import FIXTURES, random_people, run_script, shake
from transformers import AutoModel, AutoProcessor

from hf_pose3d import DCGCTConfig, DCGCTModel, DCGCTProcessor, Skeleton

OFFICIAL = FIXTURES / "dcgct_official_layout.pth"
VARIANTS = {
    "paper": {},
    "video": {"num_frames": 9, "sequence_embedding_size": 16},
    "masked": {"skeleton": "body", "camera_rays": True, "use_joint_mask": True},
    "one chain": {"chain_ratio": [0, 1], "use_interaction": False},
    "one stage": {"chain_length": 1},
    "custom": {"skeleton": Skeleton.from_tree({"body": None, "left_wing": "body", "right_wing": "body"})},
}


def tiny(**fields):
    torch.manual_seed(0)
    model = shake(DCGCTModel(DCGCTConfig(hidden_size=40, num_hidden_layers=2, **fields))).eval()
    return model, torch.randn(6, model.config.num_frames, len(model.skeleton), 2) / 5


def test_a_converted_checkpoint_equals_the_authors_model(tmp_path):
    run_script("conversion/convert_dcgct.py", OFFICIAL, "--output-dir", tmp_path)
    model, expected = AutoModel.from_pretrained(tmp_path), np.load(FIXTURES / "dcgct_expected.npz")
    np.testing.assert_allclose(model(torch.tensor(expected["keypoints"])).poses.detach(), expected["poses"], 0, 1e-5)
    np.testing.assert_allclose(model.adjacency, expected["adjacency"])
    assert isinstance(AutoProcessor.from_pretrained(tmp_path), DCGCTProcessor)


@pytest.mark.parametrize(
    "damage",
    [lambda state: state | {"extra": torch.ones(1)}, lambda state: dict(list(state.items())[:-1]), lambda _: print],
)
def test_a_wrong_checkpoint_is_refused_whole(tmp_path, damage):
    torch.save(damage(torch.load(OFFICIAL, weights_only=True)), tmp_path / "wrong.pth")
    with pytest.raises(SystemExit, match=r"wrong\.pth"):
        run_script("conversion/convert_dcgct.py", tmp_path / "wrong.pth", "--output-dir", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("fields", "parameters"),
    [
        ({}, 2_069_827),
        ({"num_hidden_layers": 1}, 692_611),
        ({"hidden_size": 80}, 524_195),
        ({"hidden_size": 320}, 8_225_411),
        ({"num_frames": 9}, 2_278_883),
        ({"num_frames": 27}, 2_315_747),
        ({"num_frames": 81, "num_hidden_layers": 4}, 3_114_947),
    ],
)
def test_sizes_are_the_papers(fields, parameters):
    assert DCGCTModel(DCGCTConfig(**fields)).num_parameters() == parameters


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_parameter_learns_and_survives_saving(tmp_path, variant):
    model, keypoints = tiny(**VARIANTS[variant])
    model.save_pretrained(tmp_path)
    assert torch.equal(DCGCTModel.from_pretrained(tmp_path)(keypoints).poses, model(keypoints).poses)
    model(keypoints, labels=torch.randn(6, len(model.skeleton), 3)).loss.backward()
    assert [name for name, parameter in model.named_parameters() if not parameter.grad.any()] == []


@pytest.mark.parametrize(
    ("ratio", "length", "interaction", "millions"),
    [
        ([1, 0], 1, False, 2.25),
        ([0, 1], 1, False, 0.93),
        ([1, 0], 2, False, 2.56),
        ([0, 1], 2, False, 2.56),
        ([1, 1], 1, False, 1.11),
        # The paper prints 1.56 and 1.68, but the row above implies these: twice its modules, and the same MLPs.
        ([1, 1], 2, False, 1.60),
        ([1, 1], 2, True, 1.72),
    ],
)
def test_the_ablations_have_the_sizes_of_table_v(ratio, length, interaction, millions):
    model = DCGCTModel(DCGCTConfig(chain_ratio=ratio, chain_length=length, use_interaction=interaction))
    assert model.num_parameters() / 1e6 == pytest.approx(millions, abs=0.006)


def test_the_loss_is_the_authors_weighted_distance():
    model, keypoints = tiny()
    weights = [1, 1, 2.5, 2.5, 1, 2.5, 2.5, 1, 1, 1, 1.5, 1.5, 4, 4, 1.5, 4, 4]
    labels = model(keypoints).poses.detach() + torch.tensor([0.03, 0, 0.04])
    assert model(keypoints, labels=labels).loss.item() == pytest.approx(0.05 * np.mean(weights), rel=1e-4)
    labels[:, 16] = torch.nan
    assert model(keypoints, labels=labels).loss.item() == pytest.approx(0.05 * np.mean(weights[:16]), rel=1e-4)


def test_flip_averaging_treats_a_mirror_image_alike():
    model, keypoints = tiny(**VARIANTS["masked"])
    keypoints[:, :, 5] = torch.nan
    order = model.skeleton.mirror_order
    mirrored = model(keypoints[:, :, order] * torch.tensor([-1, 1]), flip_average=True).poses
    torch.testing.assert_close(mirrored[:, order] * torch.tensor([-1, 1, 1]), model(keypoints, flip_average=True).poses)


def test_a_masked_joint_has_no_say():
    model, keypoints = tiny(**VARIANTS["masked"])
    mask = torch.rand(keypoints.shape[:-1]) > 0.3
    assert torch.equal(model(keypoints, mask).poses, model(keypoints + 5 * ~mask[..., None], mask).poses)


def test_a_wrong_shape_is_explained():
    with pytest.raises(ValueError, match=r"\(batch, 17, 2\)"):
        tiny()[0](torch.zeros(2, 16, 2))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("name", "frames"), [("dcgct-body", 1), ("dcgct-body-27f", 27)])
@torch.no_grad()
def test_half_precision_lifts_nearly_alike(rng, name, frames, dtype):
    people = random_people(12, rng)
    keypoints = torch.tensor(people[..., :2] / people[..., 2:], dtype=torch.float32)[:, None].repeat(1, frames, 1, 1)
    keypoints = torch.nn.functional.pad(keypoints - keypoints.mean(2, keepdim=True), (0, 0, 0, 4), value=torch.nan)
    half = DCGCTModel.from_pretrained(name, dtype=dtype)
    assert half.dtype == dtype
    for rows in (keypoints[:1], keypoints):
        errors = (half(rows).poses - DCGCTModel.from_pretrained(name)(rows).poses).norm(dim=-1)
        assert 0 < errors.mean() < 0.005


def test_refinement_trains_in_half_precision():
    model, keypoints = tiny(use_refinement=True)
    model.bfloat16().train()(keypoints, labels=torch.randn(6, 17, 3), rays=keypoints[:, 0]).loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_both_attention_implementations_load_and_agree(tmp_path, monkeypatch):
    model, keypoints = tiny()
    model.save_pretrained(tmp_path)
    fused = mock.Mock(wraps=torch.nn.functional.scaled_dot_product_attention)
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", fused)
    eager = DCGCTModel.from_pretrained(tmp_path, attn_implementation="eager")(keypoints).poses
    assert not fused.called
    torch.testing.assert_close(DCGCTModel.from_pretrained(tmp_path, attn_implementation="sdpa")(keypoints).poses, eager)
    assert fused.called


@pytest.mark.parametrize("by_config", [False, True])
def test_hidden_states_and_attentions_are_given_when_asked_for(by_config):
    asked = {"output_hidden_states": True, "output_attentions": True}
    model, keypoints = tiny(**asked if by_config else {})
    outputs = model(keypoints, flip_average=True, **{} if by_config else asked)
    assert [state.shape for state in outputs.hidden_states] == [(6, 17, 40)] * 3
    assert [weights.shape for weights in outputs.attentions] == [(6, 8, 17, 17)] * 4
    assert list(model(keypoints, output_hidden_states=False, output_attentions=False)) == ["poses"]

    first, reference = model.layers[0].first_global, torch.nn.MultiheadAttention(32, 8, batch_first=True)
    reference.in_proj_weight, reference.in_proj_bias = first.qkv.weight, first.qkv.bias
    tokens = first.norm(outputs.hidden_states[0][..., 8:])
    torch.testing.assert_close(outputs.attentions[0], reference(tokens, tokens, tokens, average_attn_weights=False)[1])


def test_labels_name_the_joints():
    model = DCGCTModel.from_pretrained("dcgct-body")
    assert (model.config.id2label[0], model.config.label2id["left_wrist"]) == ("nose", 9)
    config = model.with_skeleton("h36m17").config
    assert (config.id2label[0], config.num_labels) == ("pelvis", 17)
