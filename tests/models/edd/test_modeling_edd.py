import numpy as np
import pytest
import torch
from helpers import BODY, EDD_VARIANTS, random_people, scene, shake, tiny_edd
from PIL import Image
from transformers import AutoModel, AutoModelForPoseEstimation, ConvNextConfig, Dinov2Config

from hf_pose3d import EDDConfig, EDDForPose3D, EDDImageProcessor, EDDModel

PROCESSOR = EDDImageProcessor("body", size={"longest_edge": 96})
PREDICTIONS = ["logits", "pred_keypoints", "pred_depths", "pred_root_depths", "pred_keypoint_scores"]
every_variant = pytest.mark.parametrize("variant", EDD_VARIANTS)


def batch_of(*scenes):
    images, annotations = zip(*scenes, strict=True)
    return PROCESSOR(images=images, annotations=annotations, return_tensors="pt")


def noise(rng, size):
    return Image.fromarray(rng.integers(0, 255, (*size[::-1], 3), np.uint8))


def test_the_default_is_the_papers_model():
    with torch.device("meta"):
        model = EDDForPose3D(config := EDDConfig())
    assert model.model.encoder.backbone.channels == [512, 1024, 2048]
    assert (config.skeleton, config.num_queries, config.encoder_layers, config.decoder_layers) == ("mpi15", 100, 6, 3)


def test_only_training_takes_fewer_queries_from_a_small_image():
    model, pixels = tiny_edd("small", training_tokens_per_query=30), torch.randn(2, 3, 64, 64)  # 84 tokens
    assert [model.train(mode)(pixels).logits.shape[1] for mode in (True, False)] == [3, 8]


def test_a_new_model_starts_from_its_priors(rng):
    outputs = tiny_edd().model(PROCESSOR(noise(rng, (96, 64)), return_tensors="pt")["pixel_values"])
    torch.testing.assert_close(outputs.pose_stages[-1].logits.sigmoid(), torch.full((1, 8), 0.01))
    torch.testing.assert_close(outputs.proposals.keypoints[:, :, 0], outputs.features.centres)


@every_variant
def test_every_parameter_gets_a_gradient_from_a_mixed_batch(rng, variant):
    model = shake(tiny_edd(variant)).train()
    inputs = batch_of(scene(random_people(2, rng)), scene(random_people(1, rng), (64, 96), with_3d=False), scene([]))
    outputs = model(**inputs)
    outputs.loss.backward()
    assert outputs.loss.item() == pytest.approx(sum(outputs.loss_dict.values()).item())
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    assert [name for name, gradient in gradients.items() if not (gradient.any() and gradient.isfinite().all())] == []


@every_variant
@pytest.mark.parametrize("count", [0, 12])
def test_no_people_or_more_than_queries_still_reach_every_parameter(rng, variant, count):
    model = tiny_edd(variant).train()
    with torch.autocast("cpu"):
        loss = model(**batch_of(scene(random_people(count, rng), with_3d=False))).loss
    loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@every_variant
def test_saving_and_loading_change_no_output(tmp_path, rng, variant):
    model, inputs = shake(tiny_edd(variant)).eval(), PROCESSOR(noise(rng, (96, 64)), return_tensors="pt")
    model.save_pretrained(tmp_path)
    before, after = model(**inputs), AutoModelForPoseEstimation.from_pretrained(tmp_path)(**inputs)
    assert all(torch.equal(before[name], after[name]) for name in PREDICTIONS)
    base = AutoModel.from_pretrained(tmp_path)
    assert isinstance(base, EDDModel) and torch.equal(base(**inputs).pose_stages[-1].logits, before.logits)


@every_variant
def test_a_padded_batch_equals_single_images(rng, variant):
    model = shake(tiny_edd(variant)).eval()
    images = [noise(rng, size) for size in [(96, 64), (32, 96), (96, 96), (96, 64)]]
    together = model(**PROCESSOR(images, return_tensors="pt"))
    for index, image in enumerate(images):
        alone = model(**PROCESSOR(image, return_tensors="pt"))
        for name in PREDICTIONS:
            torch.testing.assert_close(together[name][index], alone[name][0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "backbone",
    [
        ConvNextConfig(hidden_sizes=[8, 8, 16, 16], depths=[1, 1, 1, 1], out_indices=[3, 4]),
        Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, out_indices=[2]),
    ],
    ids=["convnext", "dinov2"],
)
def test_other_backbones_train(rng, backbone):
    model = shake(tiny_edd(backbone_config=backbone)).train()
    model(**batch_of(scene(random_people(2, rng)))).loss.backward()
    assert next(model.model.encoder.backbone.parameters()).grad.any()


@pytest.mark.parametrize("variant", ["paper", "small"])
def test_a_tiny_model_overfits_several_people_with_their_depth(rng, variant):
    groups = [random_people(count, rng, spread=0, depths=(2.8, 4.2)) for count in (2, 3)]
    for people in groups:
        people[..., 0] += (np.linspace(-0.3, 0.3, len(people)) * people[:, 17, 2])[:, None]
    model, inputs, steps = tiny_edd(variant).train(), batch_of(*map(scene, groups)), 400
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3, (0.9, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(steps):
        model(**inputs).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    results = PROCESSOR.post_process_pose_estimation(model.eval()(**inputs), [(64, 96)] * 2)
    for poses, people in zip(results, groups, strict=True):
        assert len(poses) == len(people)
        poses, truth = poses[np.argsort(poses.root[:, 0] / poses.root[:, 2])], people - BODY.origin(people)
        assert np.linalg.norm(poses.keypoints_3d - truth, axis=-1).mean() < 0.04
        assert np.abs(poses.keypoints_3d - truth)[..., 2].mean() < np.abs(truth[..., 2]).mean() / 4
        np.testing.assert_allclose(poses.root[:, 2], people[:, 17, 2], rtol=0.05)


@pytest.mark.parametrize("implementation", ["eager", "sdpa"])
def test_it_takes_the_options_of_other_transformers_models(tmp_path, implementation):
    shake(tiny_edd()).save_pretrained(tmp_path)
    model, pixels = (
        EDDForPose3D.from_pretrained(tmp_path, attn_implementation=implementation),
        torch.randn(1, 3, 64, 64),
    )
    assert model.config._attn_implementation == implementation and model.config.id2label[9] == "left_wrist"
    plain, full = model(pixels), model(pixels, output_hidden_states=True, output_attentions=True)
    assert plain.hidden_states is plain.attentions is None and torch.equal(plain.logits, full.logits)
    assert len(full.hidden_states) == 3 and torch.equal(full.hidden_states[-1], model.model(pixels).last_hidden_state)
    torch.testing.assert_close(torch.stack(full.attentions).sum(-1), torch.ones(2, 1, 2, 8))
