import json

import numpy as np
import pytest
import skimage.data
import torch
import transformers
from PIL import Image


def assert_same_people(first, second):
    assert len(first) == len(second) > 0
    np.testing.assert_allclose(first.keypoints_2d, second.keypoints_2d, atol=0.05)
    np.testing.assert_allclose(first.keypoints_3d, second.keypoints_3d, atol=1e-3)


def test_a_standing_adult_has_a_believable_size_and_distance(estimate):
    poses = estimate(skimage.data.camera())
    assert len(poses) == 1 and poses.camera.assumed and estimate.model.dtype == torch.float32
    bones = {name: poses.keypoints_3d[0, poses.skeleton.index(name)] for name in poses.joint_names}
    chain = (
        [bones[name] for name in ("head_top", "neck", "pelvis")],
        [bones[f"right_{p}"] for p in ("hip", "knee", "ankle")],
    )
    assert 1.3 < sum(np.linalg.norm(np.diff(points, axis=0), axis=1).sum() for points in chain) < 2
    assert 1 < poses.root[0, 2] < 3
    np.testing.assert_allclose(
        poses.camera.project(poses.keypoints_3d + poses.root[:, None]), poses.keypoints_2d, atol=0.01
    )


def test_depth_is_the_mean_of_the_models_and_the_lifters(estimate, lift):
    image, processor = skimage.data.camera(), estimate.image_processor
    outputs = estimate.model(**processor(image, return_tensors="pt"))
    [own] = processor.post_process_pose_estimation(outputs, [(512, 512)])
    assert_same_people(estimate(image, lifted_share=0), own)
    lifted, default = lift(own.keypoints_2d, skeleton="body", image_size=(512, 512)), estimate(image)
    depths = [poses.keypoints_3d[..., 2] + poses.root[:, 2:] for poses in (own, lifted, default)]
    np.testing.assert_allclose(depths[2], (depths[0] + depths[1]) / 2, atol=1e-4)
    assert np.abs(depths[0] - depths[1]).max() > 0.01
    with pytest.raises(ValueError, match="lifted_share"):
        estimate(image, lifted_share=2)


# The lifter also reads perspective, so only the model's own distance is exactly proportional.
@pytest.mark.parametrize(("share", "tolerance"), [(0, 1e-3), (None, 0.05)])
def test_a_longer_lens_puts_the_same_person_farther_away(estimate, photo, share, tolerance):
    near, far = (estimate(photo, intrinsics=lens, lifted_share=share) for lens in (None, (1024, 1024, 256, 192)))
    assert far.root[0, 2] == pytest.approx(2 * near.root[0, 2], rel=tolerance) and not far.camera.assumed


@pytest.mark.parametrize(
    "image", [skimage.data.coffee(), skimage.data.rocket(), np.zeros((1, 1)), Image.new("L", (900, 40))]
)
def test_nobody_in_view_gives_an_empty_result(estimate, image):
    assert estimate(image).keypoints_3d.shape == (0, 21, 3)


def test_every_kind_of_input_gives_the_same_people(estimate, photo, tmp_path):
    photo.save(path := tmp_path / "photo.png")
    expected = estimate(photo)
    for image in (path, str(path), tmp_path, np.asarray(photo), np.asarray(photo) / 255):
        assert_same_people(estimate(image), expected)
    assert_same_people(next(estimate(iter([photo]))), expected)
    assert estimate(path).sources[0].name == str(path)


def test_a_batch_of_different_sizes_gives_the_same_people(estimate, photo):
    images = [photo, photo.crop((60, 0, 380, 384)), skimage.data.camera()]
    for together, image in zip(estimate(images, batch_size=3), images, strict=True):
        assert_same_people(together, estimate(image))


def test_a_saved_pipeline_loads_without_remote_code(estimate, photo, tmp_path):
    estimate.save_pretrained(tmp_path)
    assert "custom_pipelines" not in json.loads((tmp_path / "config.json").read_text())
    assert_same_people(transformers.pipeline("pose-estimation-3d", str(tmp_path))(photo), estimate(photo))


def test_a_misspelt_option_is_an_error(estimate, photo):
    with pytest.raises(TypeError, match="treshold"):
        estimate(photo, treshold=0.5)


def test_someone_200_pixels_tall_in_a_1080p_frame_is_found(estimate):
    frame = Image.new("L", (1920, 1080), 160)
    frame.paste(Image.fromarray(skimage.data.camera()).resize((170, 170)), (1200, 600))
    [pelvis] = estimate(frame).keypoints_2d[:, 17]
    np.testing.assert_allclose(pelvis, (1245, 715), atol=30)
    assert [estimate.image_processor.input_size(size) for size in (frame.size, (640, 480))] == [(960, 544), (640, 480)]


def test_crop_refinement_places_a_distant_person_as_a_crop_of_them_does(estimate):
    frame = Image.new("L", (1920, 1080), 160)
    frame.paste(Image.fromarray(skimage.data.camera()).resize((200, 200)), (1500, 700))
    whole = estimate(frame, intrinsics=(1500, 1500, 960, 540))
    crop, lens = frame.crop((1408, 608, 1792, 992)), (1500, 1500, 960 - 1408, 540 - 608)
    near = estimate(crop, intrinsics=lens, size={"longest_edge": 384})
    once = estimate(frame, intrinsics=(1500, 1500, 960, 540), size={"longest_edge": 960})
    assert len(whole) == len(near) == 1 and whole.camera == once.camera
    gaps = [np.abs(poses.keypoints_2d[0] - near.keypoints_2d[0] - (1408, 608)).mean() for poses in (whole, once)]
    assert gaps[0] < min(5, gaps[1])
    np.testing.assert_allclose(whole.root, near.root, rtol=0.1)
    assert_same_people(estimate([frame, crop], batch_size=2)[0], estimate(frame))


def test_even_the_least_likely_poses_of_a_speck_are_finite(estimate):
    poses = estimate(np.zeros((1, 1)), threshold=0)
    assert len(poses) and np.isfinite(poses.keypoints_3d).all() and (poses.root[:, 2] > 0).all()
