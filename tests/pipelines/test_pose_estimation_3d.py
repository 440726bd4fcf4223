import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest import mock

import datasets
import numpy as np
import pytest
import skimage.data
import torch
import transformers
from PIL import ExifTags, Image
from transformers.pipelines.pt_utils import KeyDataset

from hf_pose3d import EDDImageProcessor, checkpoint_path
from hf_pose3d.core.camera import Calibration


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
    depths = [poses.keypoints_3d[:, :21, 2] + poses.root[:, 2:] for poses in (own, lifted, default)]
    np.testing.assert_allclose(depths[2], (depths[0] + depths[1]) / 2, atol=1e-4)
    assert np.abs(depths[0] - depths[1]).max() > 0.01
    with pytest.raises(ValueError, match="lifted_share"):
        estimate(image, lifted_share=2)


# The lifter also reads perspective, so only the model's own distance is exactly proportional.
@pytest.mark.parametrize(("share", "tolerance"), [(0, 1e-3), (None, 0.05)])
def test_a_longer_focal_length_puts_the_same_person_farther_away(estimate, photo, share, tolerance):
    near, far = (
        estimate(photo, intrinsics=intrinsics, lifted_share=share) for intrinsics in (None, (1024, 1024, 256, 192))
    )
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
    loaded = transformers.pipeline("pose-estimation-3d", str(tmp_path))
    assert_same_people(loaded(photo), estimate(photo))
    assert loaded.inference.crop_refinement == 150 and (tmp_path / "depth_lifter" / "model.safetensors").is_file()
    assert loaded.depth_lifter.model.name_or_path == str(tmp_path)


def test_a_checkpoint_with_the_settings_in_its_processors_file_behaves_as_before(estimate, photo, tmp_path):
    shutil.copytree(checkpoint_path("edd-small"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "pipeline_config.json").unlink()
    settings = json.loads((file := tmp_path / "preprocessor_config.json").read_text())
    file.write_text(json.dumps(settings | {"closer_look": 120, "lifted_share": 0.25}))
    loaded = transformers.pipeline("pose-estimation-3d", str(tmp_path))
    assert loaded.inference.crop_refinement == 120
    assert_same_people(loaded(photo), estimate(photo, lifted_share=0.25))


def test_a_datasets_column_and_threads_give_the_same_people(estimate, photo):
    images = [photo.resize((256, 192)), photo.crop((100, 0, 356, 256))]
    dataset, expected = datasets.Dataset.from_dict({"image": images}), estimate(images, size=256, num_workers=0)
    for inputs in (dataset["image"], KeyDataset(dataset, "image"), dataset, (image for image in images)):
        for found, own in zip(estimate(inputs, size=256, num_workers=2), expected, strict=True):
            assert_same_people(found, own)


def test_a_url(estimate, photo, tmp_path):
    photo.save(tmp_path / "photo.png")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        poses = estimate(f"{address}/photo.png?key=secret", size=256)
        with pytest.raises(OSError, match=r"absent\.png could not be downloaded.*404"):
            estimate(f"{address}/absent.png")
        with mock.patch("hf_pose3d.inference.inputs.MAX_DOWNLOAD_BYTES", 999), pytest.raises(OSError, match="is over"):
            estimate(f"{address}/photo.png")
        server.shutdown()
    assert_same_people(poses, estimate(photo, size=256))
    assert poses.sources[0].name == f"{address}/photo.png"


def test_a_processor_and_settings_given_at_load_are_used(estimate, photo):
    processor = EDDImageProcessor.from_pretrained("edd-small", size={"longest_edge": 256})
    own = transformers.pipeline("pose-estimation-3d", estimate.model, processor=processor, lifted_share=0)
    assert_same_people(own(photo), estimate(photo, size=256, lifted_share=0))


def test_the_exif_focal_length_is_used(estimate, photo, tmp_path):
    (exif := Image.Exif()).get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 120
    photo.save(tmp_path / "far.jpg", exif=exif)
    far, assumed = (estimate(image, size=256, lifted_share=0) for image in (tmp_path / "far.jpg", photo))
    assert far.camera.from_exif and far.root[0, 2] == pytest.approx(assumed.root[0, 2] * 120 / 36, rel=0.1)


def test_with_distortion_the_joints_still_project_onto_their_pixels(estimate, photo):
    calibration = Calibration((400, 400, 256, 192), photo.size, (-0.2, 0.05))
    poses = estimate(photo, size=256, lifted_share=0, intrinsics=calibration)
    is_seen, points = poses.keypoint_scores > 0, poses.keypoints_3d + poses.root[:, None]
    np.testing.assert_allclose(poses.camera.project(points)[is_seen], poses.keypoints_2d[is_seen], atol=0.1)
    assert poses.camera.distortion == (-0.2, 0.05)


def test_one_set_of_intrinsics_is_refused_for_two_sizes(estimate, photo):
    with pytest.raises(ValueError, match="256x192 and 512x384"):
        estimate([photo, photo.reduce(2)], intrinsics=(500, 500, 256, 192), batch_size=2)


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
    crop, intrinsics = frame.crop((1408, 608, 1792, 992)), (1500, 1500, 960 - 1408, 540 - 608)
    near = estimate(crop, intrinsics=intrinsics, size={"longest_edge": 384})
    once = estimate(frame, intrinsics=(1500, 1500, 960, 540), size={"longest_edge": 960})
    assert len(whole) == len(near) == 1 and whole.camera == once.camera
    gaps = [np.abs(poses.keypoints_2d[0] - near.keypoints_2d[0] - (1408, 608)).mean() for poses in (whole, once)]
    assert gaps[0] < min(5, gaps[1])
    np.testing.assert_allclose(whole.root, near.root, rtol=0.1)
    assert_same_people(estimate([frame, crop], batch_size=2)[0], estimate(frame))


def test_even_the_least_likely_poses_of_a_speck_are_finite(estimate):
    poses = estimate(np.zeros((1, 1)), threshold=0)
    assert len(poses) and np.isfinite(poses.keypoints_3d).all() and (poses.root[:, 2] > 0).all()
