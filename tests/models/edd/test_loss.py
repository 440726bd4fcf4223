import numpy as np
import pytest
import torch
from helpers import random_people, scene, shake, tiny_edd
from pycocotools.cocoeval import COCOeval

from hf_pose3d import EDDConfig, EDDHungarianMatcher, EDDImageProcessor
from hf_pose3d.models.edd import EDDStage
from hf_pose3d.models.edd.targets import EDDTargets

SIZE = (320, 256)
CONFIG, PROCESSOR = EDDConfig(skeleton="body"), EDDImageProcessor("body", size={"longest_edge": 96})


def targets_of(*scenes):
    images, annotations = zip(*scenes, strict=True)
    labels = PROCESSOR(images, annotations, return_tensors="pt")["labels"]
    return EDDTargets.from_labels(labels, torch.tensor([SIZE] * len(images)).float(), CONFIG)


def test_oks_equals_pycocotools(rng):
    image, entry = scene(random_people(1, rng), SIZE, with_3d=False)
    [person] = entry["annotations"]
    truth = np.reshape(person["keypoints"], (21, 3))[:17]
    truth[[2, 9]] = 0
    person["keypoints"] = truth.ravel().tolist()
    guess = truth + rng.normal(0, 4, truth.shape)

    coco = COCOeval(iouType="keypoints")
    coco._gts[1, 1], coco._dts[1, 1] = [person], [{"keypoints": guess.ravel().tolist(), "score": 1}]
    fractions = torch.tensor(np.pad(guess[:, :2] / SIZE, ((0, 4), (0, 0))))
    assert targets_of((image, entry)).oks(fractions, slice(0, 1)).item() == pytest.approx(
        coco.computeOks(1, 1).item(), 1e-4
    )


def test_the_matcher_finds_each_person_and_prefers_the_surer_twin(rng):
    targets = targets_of(scene(random_people(2, rng), SIZE), scene([], SIZE), scene(random_people(1, rng), SIZE))
    keypoints, logits = torch.rand(3, 5, 21, 2), torch.zeros(3, 5)
    keypoints[0, [3, 1]], keypoints[2, [0, 4]], logits[2, 4] = targets.keypoints[:2], targets.keypoints[2], 2
    matches = EDDHungarianMatcher(CONFIG)(EDDStage(keypoints, logits), targets)
    assert torch.stack(matches[:3], 1).tolist() == [[0, 1, 1], [0, 3, 0], [2, 4, 2]]


def test_a_2d_only_image_adds_nothing_to_the_depth_losses(rng):
    model = shake(tiny_edd()).eval()
    (first, with_3d), (second, flat) = scene(random_people(2, rng)), scene(random_people(2, rng), with_3d=False)
    alone = model(**PROCESSOR(first, with_3d, return_tensors="pt")).loss_dict
    mixed = model(**PROCESSOR([first, second], [with_3d, flat], return_tensors="pt")).loss_dict
    for name in ("pose_depth", "pose_root_depth", "joint_depth"):
        assert mixed[name].item() == pytest.approx(alone[name].item(), rel=1e-4) and alone[name] > 0


def test_a_crowd_is_not_background():
    model, (image, empty) = shake(tiny_edd()).eval(), scene([])
    crowd = [{"bbox": [0, 0, 96, 64], "iscrowd": 1}]
    assert model(**PROCESSOR(image, empty, return_tensors="pt")).loss > 0
    assert model(**PROCESSOR(image, crowd, return_tensors="pt")).loss == 0
