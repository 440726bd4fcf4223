import copy

import pytest
import torch
from helpers import TINY_EDD, random_people, scene, shake, tiny_edd
from transformers import AutoConfig, Dinov2Config, Dinov2Model

from hf_pose3d import EDDForPose3D, EDDImageProcessor

SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "image_size": 64, "patch_size": 16}


def on_transformer(model_type):
    backbone = AutoConfig.for_model(model_type, **SIZES, out_indices=[1, 3])
    return tiny_edd("small", backbone_config=backbone, patch_pyramid=True, training_image_sides=[128, 256])


@pytest.mark.parametrize("model_type", ["dinov2", "dinov2_with_registers", "dinov3_vit", "beit", "pixio"])
def test_a_plain_transformer_gives_three_levels_trains_and_reloads(tmp_path, rng, model_type):
    model = shake(on_transformer(model_type)).train()
    processor = EDDImageProcessor("body", size={"longest_edge": 96})
    inputs = processor(*scene(random_people(2, rng)), return_tensors="pt")
    model(**inputs).loss.backward()
    assert next(each for each in model.model.encoder.backbone.parameters() if each.ndim == 4).grad.any()
    assert model.model(inputs["pixel_values"]).features.shapes == [(8, 12), (4, 6), (2, 3)]
    model.eval().save_pretrained(tmp_path)
    assert torch.equal(EDDForPose3D.from_pretrained(tmp_path)(**inputs).pred_keypoints, model(**inputs).pred_keypoints)


def test_training_positions_are_a_window_of_a_larger_image():
    backbone = Dinov2Config(**SIZES, out_indices=[3])
    model = copy.deepcopy(tiny_edd("small", backbone_config=backbone, training_image_sides=[128, 128]))
    embeddings = shake(model).eval().model.encoder.backbone.embeddings
    whole = embeddings(torch.zeros(1, 3, 128, 128))[0, 1:].view(8, 8, -1)
    windows = whole.unfold(0, 2, 1).unfold(1, 4, 1).flatten(0, 1).permute(0, 2, 3, 1).flatten(1, 2)
    model.train()
    drawn = torch.stack([embeddings(torch.zeros(1, 3, 32, 64))[:, 1:] for _ in range(10)])
    nearest = (drawn - windows).abs().amax((2, 3)).min(1)
    assert nearest.values.max() < 1e-5 and len(nearest.indices.unique()) > 3


def test_patches_of_14_pixels_become_16_and_see_the_same(tmp_path):
    original = Dinov2Model(Dinov2Config(**SIZES | {"num_hidden_layers": 6, "patch_size": 14, "image_size": 56})).eval()
    original.save_pretrained(tmp_path)
    model = EDDForPose3D.from_pretrained_backbone(tmp_path, **TINY_EDD).eval()
    assert model.config.patch_pyramid and list(model.config.backbone_config.out_indices) == [2, 4, 6]

    colours = torch.randn(1, 3, 4, 4)
    small, large = (torch.kron(colours, torch.ones(side, side)) for side in (14, 16))
    found = model.model.encoder.backbone(large).feature_maps[-1].flatten(2).mT
    assert torch.cosine_similarity(found, original(small).last_hidden_state[:, 1:], -1).min() > 0.99


def test_a_model_keeps_its_decoders_on_another_backbone(tmp_path):
    (backbone := shake(Dinov2Model(Dinov2Config(**SIZES)))).save_pretrained(tmp_path)
    old = shake(tiny_edd("small"))
    new = old.with_backbone(tmp_path)
    assert torch.equal(new.joint_decoder.queries.weight, old.joint_decoder.queries.weight)
    assert torch.equal(new.model.encoder.backbone.embeddings.cls_token, backbone.embeddings.cls_token)
    assert new.eval()(torch.randn(1, 3, 64, 64)).logits.isfinite().all()
