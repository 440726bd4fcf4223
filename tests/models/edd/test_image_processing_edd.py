import numpy as np
import pytest
import torch
from helpers import BODY, random_people, scene
from PIL import Image
from transformers import AutoImageProcessor, EfficientNetImageProcessorPil, ViTImageProcessorPil
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from hf_pose3d import Camera, EDDConfig, EDDImageProcessor
from hf_pose3d.models.edd import EDDPose3DOutput


def perfect_outputs(labels):
    names = {"pred_keypoints": "keypoints", "pred_depths": "depths", "pred_root_depths": "root_depths"}
    return EDDPose3DOutput(
        logits=torch.linspace(3, 2, len(labels["areas"]))[None],
        pred_keypoint_scores=labels["visibility"][None],
        input_sizes=torch.tensor([[640.0, 480]]),
        **{output: labels[label][None] for output, label in names.items()},
    )


def test_pixels_equal_a_stock_processors(photo):
    size = {"height": 96, "width": 128}
    stock = EfficientNetImageProcessorPil(
        size=size, resample=2, image_mean=IMAGENET_DEFAULT_MEAN, image_std=IMAGENET_DEFAULT_STD, include_top=False
    )
    np.testing.assert_allclose(
        EDDImageProcessor(size=size)(photo)["pixel_values"], stock(photo)["pixel_values"], atol=1e-5
    )


@pytest.mark.parametrize(
    ("size", "shape"), [((640, 480), (800, 1056)), ((1080, 2400), (1344, 608)), ((5000, 1), (32, 1344))]
)
def test_the_papers_test_size(size, shape):
    assert EDDImageProcessor()(Image.new("L", size))["pixel_values"].shape == (1, 3, *shape)


@pytest.mark.parametrize("axis", ["optical", "line_of_sight"])
def test_perfect_outputs_give_back_the_scene(rng, axis):
    processor, people = EDDImageProcessor("body", depth_axis=axis, size={"longest_edge": 64}), random_people(5, rng)
    camera = Camera.for_image((640, 480), (500, 520, 300, 250))
    annotations = [{"keypoints": np.insert(camera.project(p), 2, 2, axis=1), "keypoints_3d": p} for p in people]
    entry = {"annotations": annotations, "intrinsics": camera.intrinsics}
    [labels] = processor(Image.new("L", (640, 480)), entry, return_tensors="pt")["labels"]
    [poses] = processor.post_process_pose_estimation(
        perfect_outputs(labels), [(480, 640)], intrinsics=camera.intrinsics
    )
    np.testing.assert_allclose(poses.keypoints_3d + poses.root[:, None], people, atol=1e-4)
    assert poses.camera == camera
    with pytest.raises(ValueError, match="swapped"):
        processor.post_process_pose_estimation(perfect_outputs(labels), [(640, 480)])


def test_coco_labels_reach_another_skeleton_by_name(rng):
    image, entry = scene(random_people(1, rng), with_3d=False)
    coco = np.reshape(entry["annotations"][0]["keypoints"], (21, 3))[:17]
    [labels] = EDDImageProcessor(size={"longest_edge": 64})(image, [{"keypoints": coco}])["labels"]
    np.testing.assert_allclose(labels["keypoints"][0, 3] * image.size, coco[BODY.index("left_shoulder"), :2], rtol=1e-5)
    assert np.isnan(labels["visibility"][0, :3]).all() and np.isnan(labels["depths"]).all()
    with pytest.raises(ValueError, match="coco17 or h36m17"):
        EDDImageProcessor("h36m17")(image, [{"keypoints": coco}])


def test_settings_survive_saving(tmp_path):
    processor = EDDImageProcessor("body", size_divisor=14, depth_axis="line_of_sight", size={"longest_edge": 70})
    processor.save_pretrained(tmp_path)
    EDDConfig().save_pretrained(tmp_path)
    loaded = AutoImageProcessor.from_pretrained(tmp_path)
    assert (loaded.skeleton, loaded.depth_axis) == ("body", "line_of_sight")
    assert loaded(Image.new("L", (50, 30)))["pixel_values"].shape == (1, 3, 42, 70)


def test_rescoring_ranks_sure_poses_first_and_spares_half_hidden_people():
    confidences = torch.tensor([[0.25] * 21, [1.0] * 11 + [0.0] * 10])
    outputs = EDDPose3DOutput(
        logits=torch.tensor([[0.8, 0.6]]).logit(),
        pred_keypoints=torch.full((1, 2, 21, 2), 0.5),
        pred_depths=torch.zeros(1, 2, 21),
        pred_root_depths=torch.ones(1, 2),
        pred_keypoint_scores=confidences[None],
    )
    for rescore, scores in ((False, [0.8, 0.6]), (True, [0.6, 0.4])):
        [poses] = EDDImageProcessor("body", rescore=rescore).post_process_pose_estimation(outputs, [(480, 640)])
        np.testing.assert_allclose(poses.scores, scores, atol=1e-6)


@pytest.mark.parametrize("switch", ["do_resize", "do_rescale", "do_normalize"])
@pytest.mark.parametrize("as_floats", [False, True])
def test_each_step_can_be_switched_off_as_in_a_stock_processor(photo, switch, as_floats):
    settings = {"size": {"height": 96, "width": 128}, "image_mean": IMAGENET_DEFAULT_MEAN, "image_std": [0.2] * 3}
    stock, image = ViTImageProcessorPil(**settings), photo.crop((0, 0, 150, 101))
    expected = stock(image, **{switch: False}, return_tensors="np")["pixel_values"]
    if as_floats:
        image = np.asarray(image).transpose(2, 0, 1) / 255
        expected = stock(image, do_rescale=False)["pixel_values"] if switch == "do_rescale" else expected
    processor = EDDImageProcessor(**settings)
    for inputs in (processor(image, **{switch: False}), EDDImageProcessor(**settings, **{switch: False})(image)):
        # The stock processor rounds floats to 8 bits to resize them.
        np.testing.assert_allclose(inputs["pixel_values"], expected, atol=0.04 if as_floats else 1e-3)
    assert getattr(processor, switch)


def test_pixels_that_are_ready_pass_unchanged():
    values = torch.randn(2, 3, 40, 50)
    inputs = EDDImageProcessor()(values, do_resize=False, do_rescale=False, do_normalize=False, return_tensors="pt")
    assert torch.equal(inputs["pixel_values"], values)
    with pytest.raises(TypeError, match="do_flip"):
        EDDImageProcessor()(values, do_flip=True)


@pytest.mark.parametrize("size", [{"longest_edge": 320}, {"max_height": 320, "max_width": 320}, 180])
def test_a_size_given_at_load_holds_for_large_images_too(size):
    processor = EDDImageProcessor.from_pretrained("edd-small", size=size, threshold=0.7)
    assert processor.input_size((1920, 1080)) == (320, 192) and processor.threshold == 0.7
