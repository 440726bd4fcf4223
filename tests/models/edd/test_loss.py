import numpy as np
import pytest
import torch
from helpers import EDD_VARIANTS, random_people, scene, shake, tiny_edd
from pycocotools.cocoeval import COCOeval
from torch.overrides import TorchFunctionMode

from hf_pose3d import EDDConfig, EDDHungarianMatcher, EDDImageProcessor, EDDLoss, get_skeleton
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
    assert targets_of((image, entry)).oks(fractions).item() == pytest.approx(coco.computeOks(1, 1).item(), 1e-4)


def test_the_matcher_finds_each_person_and_prefers_the_surer_twin(rng):
    targets = targets_of(scene(random_people(2, rng), SIZE), scene([], SIZE), scene(random_people(1, rng), SIZE))
    keypoints, logits = torch.rand(3, 5, 21, 2), torch.zeros(3, 5)
    keypoints[0, [3, 1]], keypoints[2, [0, 4]], logits[2, 4] = targets.keypoints[0], targets.keypoints[2, 0], 2
    reversed_stage = EDDStage(keypoints.flip(1), logits.flip(1))
    first, second = EDDHungarianMatcher(CONFIG)([EDDStage(keypoints, logits), reversed_stage], targets)
    assert first.found.tolist() == [[[True, True], [False, False], [True, False]]]
    assert [each.query[each.found].tolist() for each in (first, second)] == [[3, 1, 4], [1, 3, 0]]


@pytest.mark.parametrize("variant", EDD_VARIANTS)
def test_a_training_step_reads_the_device_once(rng, variant):
    class Reads(TorchFunctionMode):
        count = 0

        def __torch_function__(self, func, types, args=(), kwargs=None):
            self.count += func.__name__ in ("cpu", "item", "tolist", "nonzero", "__bool__", "__int__", "__float__")
            return func(*args, **kwargs or {})

    images, annotations = zip(*[scene(random_people(count, rng)) for count in (3, 0, 1)], strict=True)
    model, inputs = tiny_edd(variant).train(), PROCESSOR(images, annotations, return_tensors="pt")
    with Reads() as reads:
        model(inputs["pixel_values"], labels=inputs["labels"]).loss.backward()
    assert reads.count == 1


def test_a_toe_without_depth_moves_with_its_ankle():
    skeleton = get_skeleton("body_feet")
    ankle, toe = skeleton.index("left_ankle"), skeleton.index("left_big_toe")
    depths, truth = torch.zeros(25, requires_grad=True), torch.zeros(25)
    truth[21:], truth[ankle] = torch.nan, 0.2
    loss = EDDLoss(EDDConfig(skeleton=skeleton, bone_depth_loss=True))
    errors, weights = loss._depth_errors(depths, truth, torch.ones(25))
    (errors * weights).sum().backward()
    # The ankle is off by 0.2, and so is its bone. The toe and the heel are off by as much, but their bones are right.
    assert errors.sum().item() == pytest.approx(0.8) and depths.grad[toe] == -1


def test_a_joint_that_the_labels_lack_is_not_background_on_its_person(rng):
    model, inputs = shake(tiny_edd("small")).eval(), PROCESSOR(*scene(random_people(1, rng, 0)), return_tensors="pt")
    model.model.heatmap_branch.register_forward_hook(
        lambda _, __, output: heatmaps.append(output) or output.retain_grad()
    )
    heatmaps, [labels] = [], inputs["labels"]
    labels["visibility"][0, 0] = torch.nan
    model(**inputs).loss_dict["heatmap"].backward()
    column, row = (labels["keypoints"][0, 0] * torch.tensor(heatmaps[0].shape[:1:-1])).long()
    nose, eye = heatmaps[0].grad[0, :2]
    assert nose[row, column] == 0 and nose[0, 0] != 0 and eye[row, column] != 0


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
