import numpy as np
import pytest
import torch
import transformers
from helpers import random_people, shake, tiny_edd

from hf_pose3d import Camera, DCGCTConfig, DCGCTModel, EDDImageProcessor, Poses, checkpoint_path
from hf_pose3d.models.kernels import has_fast_bf16
from hf_pose3d.runtimes import make_runner, onnx_runner
from hf_pose3d.runtimes.onnx_session import model_digest
from hf_pose3d_cli import main

LAYOUT = {"skeleton": "body", "image_size": (640, 480)}
PIXELS = Camera.for_image((640, 480)).project(random_people(30, np.random.default_rng(0)))


def tiny_lifter(**fields):
    torch.manual_seed(0)
    sizes = {"hidden_size": 20, "num_hidden_layers": 1, "num_attention_heads": 2, "chain_length": 1}
    return shake(DCGCTModel(DCGCTConfig(**sizes, **fields))).eval()


def test_int8_lifts_clips_nearly_alike(tmp_path):
    np.save(tmp_path / "in.npy", np.repeat(PIXELS[:3], 10, 0))
    command = f"lift {tmp_path}/in.npy --skeleton body --image-size 640x480 --fps 25 --model dcgct-body-27f".split()
    for runtime in ("torch", "int8", "bf16"):
        assert main([*command, "--raw", "--runtime", runtime, "-o", str(tmp_path / f"{runtime}.npz")]) == 0
    plain, *faster = (Poses.load(tmp_path / f"{runtime}.npz").keypoints_3d for runtime in ("torch", "int8", "bf16"))
    for poses, is_rounded in zip(faster, (True, has_fast_bf16("cpu")), strict=True):
        error = np.linalg.norm(poses - plain, axis=-1).mean()
        assert error < 0.01 and (error > 0) == is_rounded


def test_onnx_follows_the_weights_and_leaves_them_alone():
    model = tiny_lifter(use_refinement=True)
    runner, names = make_runner(model, "onnx"), list(model.state_dict())
    inputs = {"keypoints": torch.randn(19, 17, 2), "rays": torch.randn(19, 17, 2) / 10, "flip_average": True}
    with torch.no_grad():
        before = runner(**inputs).poses
        torch.testing.assert_close(before, model(**inputs).poses, atol=1e-5, rtol=0)
        model.head.bias += 0.1
        after = runner(**inputs).poses
        torch.testing.assert_close(after, model(**inputs).poses, atol=1e-5, rtol=0)
    assert not torch.allclose(before, after, atol=1e-3) and list(model.state_dict()) == names


def test_files_exported_by_version_0_1_still_match_their_models():
    """That version computed these digests."""
    for model, digest in (
        (tiny_lifter(use_refinement=True), "b62e2a3ed46abec7"),
        (tiny_edd("small"), "f0cc6b49f0afe7a2"),
    ):
        model.load_state_dict({name: torch.zeros_like(values) for name, values in model.state_dict().items()})
        assert model_digest(model).startswith(digest)


def take_a_step(model):
    model(torch.randn(2, 17, 2), labels=torch.randn(2, 17, 3)).loss.backward()
    torch.optim.AdamW(model.parameters(), fused=True).step()


CHANGES = {
    "a step": take_a_step,
    "statistics": lambda model: model.train()(torch.randn(2, 17, 2)),
    "loading": lambda model: model.load_state_dict(shake(tiny_lifter()).state_dict()),
    "assigning": lambda model: model.load_state_dict(shake(tiny_lifter()).state_dict(), assign=True),
    "another type": lambda model: model.to(torch.bfloat16),
    "an average through .data": lambda model: [weight.data.mul_(0.99) for weight in model.parameters()],
    "one number": lambda model: model.head.weight.detach()[2, 3:4].zero_(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_way_of_changing_weights_is_noticed(change):
    watch = onnx_runner._WeightWatch(model := tiny_lifter())
    model(torch.randn(2, 17, 2))
    assert not watch.have_changed()
    CHANGES[change](model)
    assert watch.have_changed()


@pytest.mark.skipif(not has_fast_bf16("cpu"), reason="this processor has no bfloat16 instructions")
def test_bf16_finds_the_same_person(estimate, photo):
    faster = transformers.pipeline("pose-estimation-3d", runtime="bf16", device="cpu")
    ours, theirs = estimate(photo, threshold=0)[0], faster(photo, threshold=0)[0]
    assert 0 < np.median(np.abs(ours.keypoints_2d - theirs.keypoints_2d)) < 3


def test_mistakes_are_named(tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    for runtime, message in (("fast", "Unknown runtime"), (tmp_path / "junk.onnx", "cannot be opened")):
        with pytest.raises((ValueError, OSError), match=message):
            transformers.pipeline("pose-lifting", runtime=runtime)
    with pytest.raises(SystemExit, match=r"an \.onnx file"):
        main(["export", "--model", "edd-small", "-o", str(tmp_path / "model.safetensors")])


def padded_batch():
    processor = EDDImageProcessor(size={"longest_edge": 128})
    images = [np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8) for size in ((64, 128), (128, 96))]
    return dict(processor(images, return_tensors="pt"))


@pytest.mark.parametrize("variant", ["paper", "small"])
@torch.no_grad()
def test_a_padded_batch_compiles_whole_and_reads_nothing_on_the_host(variant):
    model, inputs = shake(tiny_edd(variant)).eval(), padded_batch()
    expected = model(**inputs)
    compiled = torch.compile(model, fullgraph=True, backend="eager")(**inputs)
    for name in ("logits", "pred_keypoints", "pred_root_depths"):
        torch.testing.assert_close(compiled[name], expected[name], atol=1e-3, rtol=1e-3)
    # The meta device has no values, so any attempt to read one fails.
    assert model.to("meta")(**{name: values.to("meta") for name, values in inputs.items()}).logits.is_meta


@torch.no_grad()
def test_the_lifters_compile_whole_and_read_nothing_on_the_host():
    video = DCGCTModel.from_pretrained(checkpoint_path("dcgct-body-27f"))
    for model, inputs in (
        (video, {"keypoints": torch.randn(2, 27, 25, 2) / 10, "joint_mask": torch.rand(2, 27, 25) > 0.2}),
        (tiny_lifter(use_refinement=True), {"keypoints": torch.randn(2, 17, 2), "rays": torch.randn(2, 17, 2)}),
    ):
        compiled = torch.compile(model, fullgraph=True, backend="eager")(**inputs, flip_average=True)
        torch.testing.assert_close(compiled.poses, model(**inputs, flip_average=True).poses, atol=1e-5, rtol=0)
        on_meta = {name: values.to("meta") for name, values in inputs.items()}
        assert model.to("meta")(**on_meta, flip_average=True).poses.is_meta


@pytest.mark.parametrize("kind", ["lifter", "photo"])
@torch.no_grad()
def test_torch_export_takes_a_free_batch(kind):
    model = tiny_lifter() if kind == "lifter" else shake(tiny_edd(decoder_layers=1, encoder_layers=0)).eval()
    inputs = torch.randn(5, *((17, 2) if kind == "lifter" else (3, 64, 96)))
    program = torch.export.export(model, (inputs[:2].clone(),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    torch.testing.assert_close(dict(program.module()(inputs)), dict(model(inputs)), atol=1e-4, rtol=1e-4)
