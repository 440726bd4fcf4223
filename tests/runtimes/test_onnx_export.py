"""Exported files, run by ONNX Runtime alone."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from exports import exported
from helpers import BODY, random_people, shake, tiny_edd, walking

from hf_pose3d import Camera, DCGCTConfig, DCGCTModel, EDDImageProcessor, export_onnx
from hf_pose3d.formats.atomic import is_result
from hf_pose3d.runtimes.graphs import graph_of
from hf_pose3d.runtimes.quantization import quantize, round_with_carry

CAMERA = Camera.for_image((640, 480), (500, 520, 300, 250))
TOLERANCES = {"scores": 1e-4, "keypoints_2d": 0.05, "keypoints_3d": 1e-3, "root": 1e-3, "keypoint_scores": 1e-3}


def run(path, **inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    assert [value.name for value in session.get_outputs()] == list(TOLERANCES)
    inputs = {name: np.asarray(values, np.uint8 if name == "image" else np.float32) for name, values in inputs.items()}
    return dict(zip(TOLERANCES, session.run(None, inputs), strict=True))


def assert_equal(outputs, rows, poses):
    assert len(poses)
    for name, tolerance in TOLERANCES.items():
        np.testing.assert_allclose(outputs[name][rows], getattr(poses, name), 0, tolerance, err_msg=name)


def test_a_photo_model_equals_the_pipelines_single_pass(estimate, photo):
    images = [photo, photo.transpose(0)]
    intrinsics = [(600, 620, 250, 200), (400, 400, 280, 190)]
    outputs = run(exported("edd-small"), image=images, intrinsics=intrinsics)
    single_pass = {"size": {"longest_edge": 512}, "lifted_share": 0, "threshold": 0.2}
    for index, image in enumerate(images):
        poses = estimate(image, intrinsics=intrinsics[index], **single_pass)
        assert_equal(outputs, (index, outputs["scores"][index] > 0.2), poses)


def test_the_file_names_its_joints_and_nothing_of_this_machine(estimate):
    file = exported("edd-small")
    metadata = {entry.key: entry.value for entry in onnx.load(file).metadata_props}
    assert tuple(json.loads(metadata["joint_names"]))[:21] == BODY.joint_names
    assert json.loads(metadata["threshold"]) == estimate.image_processor.threshold
    assert b"site-packages" not in file.read_bytes() and list(file.parent.iterdir()) == [file] and is_result(file)
    onnx.checker.check_model(file)


def test_the_file_serves_as_a_runtime_for_its_own_model(estimate, photo):
    photos = [photo, photo.crop((100, 0, 400, 384))]
    from_file = transformers.pipeline("pose-estimation-3d", "edd-small", runtime=exported("edd-small"), device="cpu")
    for ours, theirs in zip(estimate(photos, threshold=0.2), from_file(photos, 2, threshold=0.2), strict=True):
        assert len(ours) == len(theirs) > 0
        np.testing.assert_allclose(theirs.keypoints_3d, ours.keypoints_3d, atol=1e-4)
    with pytest.raises(ValueError, match="not exported from this model"):
        transformers.pipeline("pose-lifting", runtime=exported("edd-small"))


@pytest.mark.parametrize("backbone", ["resnet", "dinov2"])
@torch.no_grad()
def test_other_architectures_export_for_every_size(tmp_path, rng, backbone):
    if backbone == "resnet":
        model = tiny_edd("direct", decoder_layers=1)
    else:
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 64}
        config = transformers.Dinov2Config(**sizes, patch_size=16, out_indices=[1])
        model = tiny_edd("small", backbone_config=config, patch_pyramid=True, decoder_layers=1, num_queries=90)
    model, processor = shake(model).eval(), EDDImageProcessor("body", do_resize=False, max_people=25)
    export_onnx(model, path := tmp_path / "edd.onnx", processor=processor)

    # The first has fewer tokens than there are queries, and fits the table of positions.
    assert np.isfinite(run(path, image=np.zeros((1, 32, 9, 3)), intrinsics=[(90, 95, 4, 16)])["root"]).all()
    for size in ((64, 64), (96, 160)):
        image = rng.integers(0, 256, (*size, 3), np.uint8)
        predicted = model(**processor(image, return_tensors="pt"))
        [poses] = processor.post_process_pose_estimation(predicted, [size], 0, (90, 95, 20, 10))
        outputs = run(path, image=[image], intrinsics=[(90, 95, 20, 10)])
        assert_equal(outputs, 0, poses)

    quantized = quantize(onnx.load(path), graph_of(model).calibration(), tmp_path / "scratch.onnx")
    onnx.save(quantized, path)
    if backbone == "dinov2":  # its attention has no mask, and so needs no search for rows that are wholly masked
        assert not any(node.op_type == "IsNaN" for node in quantized.graph.node if node.name.endswith("/int8"))
    assert sum(node.op_type == "MatMulInteger" for node in quantized.graph.node) == 6  # one layer's
    rounded = run(path, image=[image], intrinsics=[(90, 95, 20, 10)])
    assert 0 < np.median(np.abs(rounded["scores"] / outputs["scores"] - 1)) < 0.05


def test_int8_convolutions_find_a_person_that_calibration_did_not_see(tmp_path, estimate, photo):
    file, scratch = exported("edd-small"), tmp_path / "scratch.onnx"
    onnx.save(quantize(onnx.load(file), graph_of(estimate.model).calibration(), scratch), path := tmp_path / "8.onnx")
    assert path.stat().st_size < 0.4 * file.stat().st_size
    inputs = {"image": [photo], "intrinsics": [(512, 512, 256, 256)]}
    plain, rounded = run(file, **inputs), run(path, **inputs)
    assert rounded["scores"][0, 0] == pytest.approx(plain["scores"][0, 0], abs=0.05)
    assert 0 < np.median(np.abs(rounded["keypoints_2d"][0, 0] - plain["keypoints_2d"][0, 0])) < 3


def test_rounding_errors_cancel_along_a_kernel(rng):
    kernels = rng.normal(size=(5, 40, 3, 3)).astype(np.float32)
    rounded, steps = round_with_carry(kernels), np.abs(kernels).max((1, 2, 3), keepdims=True) / 64
    np.testing.assert_allclose(rounded / steps, (rounded / steps).round(), atol=1e-4)
    np.testing.assert_allclose(np.abs(rounded / steps).max((1, 2, 3)), 64, atol=1e-4)
    assert np.abs(((rounded - kernels) / steps).sum((1, 2, 3))).max() < 0.501
    assert not round_with_carry(0 * kernels).any()


def detected(points, rng):
    """Keypoints of which some are weak, some have no confidence and some no place."""
    pixels = CAMERA.project(points)
    pixels[rng.random(pixels.shape[:-1]) < 0.05] = np.nan
    return np.dstack([pixels, rng.uniform(-0.1, 1, pixels.shape[:-1]).clip(0)])


def test_a_video_lifter_equals_the_pipeline(rng):
    keypoints = detected(walking(30), rng)
    lift = transformers.pipeline("pose-lifting", "dcgct-body-27f", device="cpu")
    poses = lift(keypoints, skeleton="body", image_size=(640, 480), intrinsics=CAMERA.intrinsics, fps=30, smooth=False)
    padded = np.pad(keypoints, ((13, 13), (0, 4), (0, 0)))  # no feet
    windows = np.stack([padded[frame : frame + 27] for frame in range(30)])
    inputs = {"pixels": windows[..., :2], "confidences": windows[..., 2], "intrinsics": [CAMERA.intrinsics] * 30}
    assert_equal(run(exported("dcgct-body-27f"), **inputs), slice(None), poses)

    nobody = run(exported("dcgct-body-27f"), **inputs | {"confidences": 0 * inputs["confidences"]})
    assert not nobody["scores"].any() and all(np.isfinite(values).all() for values in nobody.values())


def test_the_papers_lifter_with_refinement_equals_the_pipeline(tmp_path, rng):
    torch.manual_seed(0)
    sizes = {"hidden_size": 20, "num_hidden_layers": 1, "num_attention_heads": 2, "chain_length": 1}
    model = DCGCTModel(DCGCTConfig(skeleton="coco17", use_refinement=True, **sizes)).eval()
    export_onnx(model, path := tmp_path / "lifter.onnx")
    keypoints = detected(random_people(3, rng)[:, :17], rng)
    cameras = {"intrinsics": [CAMERA.intrinsics] * 3, "image_size": [CAMERA.image_size] * 3}
    outputs = run(path, pixels=keypoints[..., :2], confidences=keypoints[..., 2], **cameras)
    for runtime in ("torch", path):
        lift = transformers.pipeline(
            "pose-lifting", model, feature_extractor=model.default_processor(), runtime=runtime, device="cpu"
        )
        poses = lift(keypoints, skeleton="coco17", image_size=(640, 480), intrinsics=CAMERA.intrinsics)
        assert_equal(outputs, slice(None), poses)


def test_a_processor_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(ValueError, match="the model's skeleton"):
        export_onnx(tiny_edd(), tmp_path / "edd.onnx", processor=EDDImageProcessor("coco17"))
    assert not list(tmp_path.iterdir())
