"""The 2D models are tiny ones of the real classes, so nothing here speaks for accuracy."""

import numpy as np
import pytest
import torch
import transformers
from helpers import BODY, STANDING
from PIL import Image

from hf_pose3d import Poses, TopDownPose3D
from hf_pose3d_cli import main

NAMES = [name.replace("left", "l").replace("right", "r").title() for name in BODY.joint_names[:17]]  # as in L_Eye
TINY_VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def vitpose(tmp_path_factory):
    backbone = transformers.VitPoseBackboneConfig(**TINY_VIT, out_indices=[1], num_experts=2, part_features=4)
    config = transformers.VitPoseConfig(backbone_config=backbone, id2label=dict(enumerate(NAMES)))
    for part in (transformers.VitPoseForPoseEstimation(config), transformers.VitPoseImageProcessorPil()):
        part.save_pretrained(folder := tmp_path_factory.getbasetemp() / "vitpose")
    return str(folder)


def test_heatmap_peaks_become_a_lifted_person_in_the_users_box(vitpose):
    estimator = TopDownPose3D(vitpose)
    cells = torch.tensor(STANDING[:17, :2] * 28 + (23.5, 31.5))
    x, y = torch.arange(48) - cells[:, :1], torch.arange(64) - cells[:, 1:]
    heatmaps = (-(x[:, None] ** 2 + y[..., None] ** 2) / 8).exp().float()
    heatmaps[BODY.index("left_wrist")] *= 0.1
    estimator.model.head.register_forward_hook(lambda *_: heatmaps[None])

    poses = estimator(Image.new("RGB", (1000, 800)), boxes=[400, 200, 200, 400])
    np.testing.assert_allclose(poses.keypoints_2d[0, BODY.index("pelvis")], (500, 400), atol=6)
    assert np.flatnonzero(poses.keypoint_scores[0, :17] == 0).tolist() == [BODY.index("left_wrist")]
    assert np.linalg.norm(poses.to_skeleton(BODY).keypoints_3d - STANDING, axis=-1).mean() < 0.08


def test_boxes_from_a_transformers_detector(vitpose, photo, tmp_path):
    config = transformers.YolosConfig(
        **TINY_VIT, image_size=[32, 32], num_detection_tokens=3, id2label={0: "person", 1: "cat"}
    )
    detector = transformers.YolosForObjectDetection(config)
    detector.class_labels_classifier.layers[-1].bias.data[0] = 5
    for part in (detector, transformers.YolosImageProcessorPil(size={"height": 32, "width": 32})):
        part.save_pretrained(tmp_path)
    estimator = TopDownPose3D(vitpose, str(tmp_path))
    assert (len(estimator(photo)), len(estimator(photo, threshold=0.999))) == (3, 0)


@pytest.mark.parametrize(("options", "count"), [("", 1), ("--box 0,0,200,300 --box 200,0,200,300", 2)])
def test_the_command_with_boxes_from_edd_or_the_user(vitpose, tmp_path, options, count):
    assert main(f"predict --example --keypoint-model {vitpose} {options} -o {tmp_path}/out.json".split()) == 0
    poses = Poses.load(tmp_path / "out.json")
    assert (len(poses), poses.num_frames) == (count, 1)
