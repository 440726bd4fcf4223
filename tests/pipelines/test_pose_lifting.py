import numpy as np
import pytest
import torch
import transformers
from helpers import BODY, random_people

from hf_pose3d import Camera, DCGCTConfig, DCGCTModel, DCGCTProcessor, get_skeleton
from hf_pose3d.core import SKELETONS
from hf_pose3d.evaluation.joint_errors import mpjpe

CAMERA = Camera.for_image((1920, 1080))
SIZE = {"image_size": CAMERA.image_size}


@pytest.mark.parametrize("name", SKELETONS)
def test_the_bundled_lifter_takes_every_named_skeleton(lift, rng, name):
    people = random_people(20, rng)
    poses = lift(BODY.convert(CAMERA.project(people), get_skeleton(name)), skeleton=name, **SIZE)
    assert mpjpe(poses.keypoints_3d, people - BODY.origin(people)) < 70
    np.testing.assert_allclose(poses.root[:, 2], people[:, 17, 2], rtol=0.12)


def test_rows_keep_their_order_whatever_the_batch_size(lift, rng):
    pixels = CAMERA.project(random_people(10, rng))
    whole, pieces = (lift(pixels, skeleton="body", batch_size=size, **SIZE) for size in (16, 3))
    np.testing.assert_allclose(pieces.keypoints_3d, whole.keypoints_3d, atol=1e-4)
    assert (pieces.frame.tolist(), pieces.sources) == (list(range(10)), whole.sources)
    np.testing.assert_allclose(lift(pixels[4].tolist(), skeleton="body", **SIZE).root[0], whole.root[4], atol=1e-3)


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
