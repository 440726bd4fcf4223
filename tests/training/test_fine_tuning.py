import numpy as np
import pytest
import torch
import transformers
from helpers import EDD_VARIANTS, read_log, shake, tiny_edd, write_coco, write_joint_pairs

from hf_pose3d import DCGCTModel, EDDForPose3D, EDDImageProcessor, Skeleton, checkpoint_path, get_skeleton
from hf_pose3d.data import SequenceSamples, open_sequences
from hf_pose3d.training.__main__ import main

BODY = get_skeleton("body")
WITH_TOES = Skeleton((*BODY.joint_names, "left_big_toe", "right_big_toe"), (*BODY.parents, 15, 16))
HAND = Skeleton.from_tree({"palm": None, "thumb": "palm", "index": "palm", "pinky": "palm"})


@pytest.mark.parametrize("variant", EDD_VARIANTS)
def test_reordering_the_joints_only_reorders_edds_output(variant):
    model, pixels = shake(tiny_edd(variant)).eval(), torch.randn(1, 3, 64, 96)
    names = [str(name) for name in np.random.default_rng(0).permutation(BODY.joint_names)]
    order = [BODY.index(name) for name in names]
    parents = [-1 if joint == BODY.root else order.index(BODY.parents[joint]) for joint in order]
    before, after = model(pixels), model.with_skeleton(Skeleton(tuple(names), tuple(parents)))(pixels)
    for name in ("pred_keypoints", "pred_depths", "pred_keypoint_scores"):
        torch.testing.assert_close(after[name], before[name][:, :, order], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(after.pred_root_depths, before.pred_root_depths)


def test_a_new_joint_starts_at_its_parent():
    outputs = shake(tiny_edd("small")).with_skeleton(WITH_TOES).eval()(torch.randn(1, 3, 64, 96))
    torch.testing.assert_close(outputs.pred_keypoints[:, :, 21:], outputs.pred_keypoints[:, :, 15:17])


def test_the_lifter_keeps_joints_by_name_and_builds_the_new_graph():
    model = DCGCTModel.from_pretrained(checkpoint_path("dcgct-body"))
    adapted = model.with_skeleton("body25")
    assert torch.equal(adapted.embeddings.position[8], model.embeddings.position[BODY.index("pelvis")])
    assert torch.equal(adapted.adjacency, DCGCTModel(adapted.config).adjacency)


@pytest.mark.parametrize(
    ("labelled", "expected"), [("coco17", BODY), (WITH_TOES, WITH_TOES), (HAND, HAND)], ids=["some", "more", "other"]
)
def test_the_data_decides_the_skeleton(tmp_path, photo, labelled, expected):
    data = write_coco(tmp_path / "data", images=4, skeleton=get_skeleton(labelled))
    options = "--recipe edd-finetune --model edd-small --max-steps 2 --batch-size 2 --augmentation.crop-sizes [96]"
    main([*options.split(), "--data", data, "--output-dir", str(tmp_path / "run")])
    tuned = transformers.pipeline("pose-estimation-3d", str(tmp_path / "run"))
    assert tuned(photo, threshold=0).skeleton == expected and tuned.inference.lifted_share == 0


def test_fine_tuning_on_cocos_joints_keeps_the_feet(tmp_path, photo):
    data = write_coco(tmp_path / "data", images=2, skeleton=get_skeleton("coco17"))
    start, run = str(tmp_path / "start"), str(tmp_path / "run")
    EDDForPose3D.from_pretrained("edd-small").with_skeleton("body_feet").save_pretrained(start)
    EDDImageProcessor.from_pretrained("edd-small", skeleton="body_feet").save_pretrained(start)
    options = "--recipe edd-finetune --max-steps 1 --batch-size 2 --augmentation.crop-sizes [96]"
    main([*options.split(), "--model", start, "--data", data, "--output-dir", run])
    before, after = (transformers.pipeline("pose-estimation-3d", name) for name in (start, run))
    old, new = (estimate(photo, size=224, lifted_share=0) for estimate in (before, after))
    assert new.skeleton.name == "body_feet" and 0 < np.median(np.abs(new.keypoints_2d - old.keypoints_2d)) < 2


def test_the_lifter_adapts_to_smaller_people(tmp_path):
    data = write_joint_pairs(tmp_path / "children.npz", keypoints_3d=lambda points: 0.6 * points)
    options = "--recipe dcgct-finetune --max-steps 40 --batch-size 16 --learning-rate 2e-3"
    main([*options.split(), "--data", data, "--output-dir", str(tmp_path / "run")])
    before, after = read_log(tmp_path / "run", "mpjpe")
    assert after < before / 3


def test_the_lifter_takes_on_new_joints_from_a_weighted_mix(tmp_path):
    names = [*BODY.joint_names[:15], "LSmallToe", "RSmallToe"]
    toes = write_joint_pairs(tmp_path / "toes.npz", skeleton=lambda _: None, joint_names=lambda _: names)
    options = f"--recipe dcgct-finetune --max-steps 2 --data-weights 1 3 --output-dir {tmp_path}/run"
    main([*options.split(), "--data", write_joint_pairs(tmp_path / "plain.npz"), toes])
    assert DCGCTModel.from_pretrained(tmp_path / "run").skeleton.joint_names[-1] == "right_small_toe"


def test_trainer_gets_the_models_window_and_no_augmentation_unless_asked(tmp_path):
    path = write_joint_pairs(tmp_path / "walk.npz", fps=lambda _: 30, keypoints_3d=lambda points: 0.6 * points)
    model = DCGCTModel.from_pretrained(checkpoint_path("dcgct-body-27f"))
    samples = SequenceSamples([open_sequences(path)["train"]], model)
    first, second = (samples.collate(range(20, 36)) for _ in range(2))
    assert first["keypoints"].shape[:2] == (16, 27)
    torch.testing.assert_close(first, second, equal_nan=True)

    arguments = transformers.TrainingArguments(tmp_path, max_steps=8, learning_rate=1e-3, use_cpu=True, report_to=[])
    trainer = transformers.Trainer(model, arguments, samples.collate, train_dataset=samples, eval_dataset=samples)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < 0.9 * before
