from unittest import mock

import datasets
import numpy as np
import pytest
import torch
import transformers
from helpers import BODY, random_people
from posed_bodies import gait, seen_by_camera

from hf_pose3d import Camera, DCGCTConfig, DCGCTModel, DCGCTProcessor, get_skeleton
from hf_pose3d.core import SKELETONS
from hf_pose3d.evaluation.joint_errors import mpjpe

CAMERA = Camera.for_image((1920, 1080))
SIZE = {"image_size": CAMERA.image_size}


@pytest.mark.parametrize("name", SKELETONS)
def test_the_bundled_lifter_takes_every_named_skeleton(lift, rng, name):
    people = random_people(20, rng)
    poses = lift(BODY.convert(CAMERA.project(people), get_skeleton(name)), skeleton=name, **SIZE)
    assert mpjpe(poses.to_skeleton(BODY).keypoints_3d, people - BODY.origin(people)) < 70
    np.testing.assert_allclose(poses.root[:, 2], people[:, 17, 2], rtol=0.12)


def test_a_detectors_feet_are_used_and_missing_ones_inferred(lift):
    poses = seen_by_camera(gait(30, heading=60))
    options = {"skeleton": "body_feet", "intrinsics": poses.camera}
    pixels = poses.keypoints_2d.copy()
    seen = lift(pixels, **options)
    pixels[:, 21:] = np.nan
    inferred = lift(pixels, **options)
    assert seen.keypoint_scores[:, 21:].all() and not inferred.keypoint_scores[:, 21:].any()
    soles = [own.keypoints_3d[:, 21:23] - own.keypoints_3d[:, 23:] for own in (poses, seen, inferred)]
    assert mpjpe(soles[1], soles[0]) < mpjpe(soles[2], soles[0]) < 120


def test_rows_keep_their_order_whatever_the_batch_size(lift, rng):
    pixels = CAMERA.project(random_people(10, rng))
    whole, pieces = (lift(pixels, skeleton="body", batch_size=size, **SIZE) for size in (16, 3))
    np.testing.assert_allclose(pieces.keypoints_3d, whole.keypoints_3d, atol=1e-4)
    assert (pieces.frame.tolist(), pieces.sources) == (list(range(10)), whole.sources)
    np.testing.assert_allclose(lift(pixels[4].tolist(), skeleton="body", **SIZE).root[0], whole.root[4], atol=1e-3)


def test_a_datasets_column_and_a_generator_are_rows(lift, rng):
    pixels = CAMERA.project(random_people(3, rng))
    for rows in (datasets.Dataset.from_dict({"keypoints": pixels.tolist()})["keypoints"], iter(pixels)):
        assert (lift(rows, skeleton="body", **SIZE).root == lift(pixels, skeleton="body", **SIZE).root).all()


def test_the_default_pipelines_second_lifter_is_saved_with_it(tmp_path):
    transformers.pipeline("pose-lifting").save_pretrained(tmp_path)
    lifter = transformers.pipeline("pose-lifting", str(tmp_path)).inference
    assert (lifter.model.config.num_frames, lifter.for_sequences.model.config.num_frames) == (1, 27)


def test_a_bundled_name_needs_no_hub():
    with mock.patch("socket.socket.connect", side_effect=AssertionError) as connect:
        assert transformers.pipeline("pose-lifting", "dcgct-body-27f").model.config.num_frames == 27
    assert not connect.called


def test_a_calibration_file_undoes_its_distortion(lift, rng, tmp_path):
    text = "[cam]\nsize = [1920, 1080]\nmatrix = [[1000, 0, 960], [0, 1000, 540], [0, 0, 1]]\n"
    (tmp_path / "Calib.toml").write_text(text + "distortions = [-0.2, 0, 0, 0]\n")
    people = random_people(3, rng, 0.6)
    plane = people[..., :2] / people[..., 2:]
    ideal, bent = (1000 * plane * (1 + k * (plane**2).sum(-1, keepdims=True)) + (960, 540) for k in (0, -0.2))
    poses = lift(bent, skeleton="body", intrinsics=tmp_path / "Calib.toml")
    expected = lift(ideal, skeleton="body", intrinsics=(1000, 1000, 960, 540), **SIZE)
    np.testing.assert_allclose(poses.root, expected.root, atol=2e-3)
    np.testing.assert_allclose(poses.to_skeleton(BODY).keypoints_2d, bent, atol=0.01)


def test_rows_with_nothing_seen_are_finite_and_score_zero(lift, rng):
    pixels = CAMERA.project(random_people(3, rng))
    pixels[1], pixels[2, 1:] = np.nan, np.nan
    poses = lift(pixels, skeleton="body", **SIZE)
    assert poses.scores.tolist() == [1, 0, 0]
    assert (
        np.isfinite(poses.keypoints_2d).all()
        and np.isfinite(poses.keypoints_3d).all()
        and np.isfinite(poses.root).all()
    )
    assert len(lift(np.zeros((0, 17, 2)), skeleton="coco17", **SIZE)) == 0


def test_a_video_model_sees_neighbours_only_in_a_sequence(rng):
    torch.manual_seed(0)
    model = DCGCTModel(DCGCTConfig(skeleton="body", num_frames=3, hidden_size=40, num_hidden_layers=1)).eval()
    lift = transformers.pipeline(
        "pose-lifting", model, feature_extractor=DCGCTProcessor("body"), skeleton="body", **SIZE
    )
    pixels = CAMERA.project(random_people(6, rng))
    changed = np.concatenate([pixels[:5], pixels[:1]])
    for fps, affected in ((None, [5]), (25, [4, 5])):
        before, after = (lift(rows, fps=fps, smooth=False, batch_size=5) for rows in (pixels, changed))
        assert np.flatnonzero(np.abs(before.keypoints_3d - after.keypoints_3d).max((1, 2)) > 1e-6).tolist() == affected
    assert (after.time[-1], after.track_id[-1]) == (0.2, 0)


@pytest.mark.parametrize(
    ("keypoints", "options", "message"),
    [
        (np.full((2, 17, 2), 50), SIZE, "skeleton="),
        (np.full((2, 17, 2), 50), {"skeleton": "coco17"}, "image_size="),
        (np.full((2, 16, 2), 50), {"skeleton": "coco17", **SIZE}, r"\(N, 17, 2\)"),
        (np.full(34, 50), {"skeleton": "coco17", **SIZE}, "must have shape"),
        (np.full((2, 17, 2), 0.5), {"skeleton": "coco17", **SIZE}, "normalised"),
        (np.full((2, 17, 2), 50), {"skeleton": "coco", **SIZE}, "Choose one of"),
    ],
)
def test_mistakes_are_explained(lift, keypoints, options, message):
    with pytest.raises(ValueError, match=message):
        lift(keypoints, **options)
