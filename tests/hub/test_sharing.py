import json
import subprocess
import sys

import pytest
import torch
import transformers
from helpers import environment, shake, tiny_edd, write_image_dataset, write_motion_dataset, write_recipe
from huggingface_hub import ModelCard
from transformers import AutoModelForPoseEstimation, AutoProcessor

from hf_pose3d import (
    DCGCTConfig,
    DCGCTModel,
    DCGCTProcessor,
    EDDForPose3D,
    EDDImageProcessor,
    Skeleton,
    checkpoint_path,
)
from hf_pose3d.data import open_images
from hf_pose3d.hub.cards import Provenance, model_card
from hf_pose3d.training.__main__ import main as train
from hf_pose3d_cli import main as cli

FILES = {"README.md", "config.json", "hf_pose3d_stub.py", "model.safetensors", "preprocessor_config.json"}


def test_one_private_commit_loads_by_name_in_every_way(hub, photo):
    model, processor = shake(tiny_edd()).eval(), EDDImageProcessor("body", size={"longest_edge": 96})
    model.push_to_hub("team/tiny", processor=processor)
    assert (set(hub["team/tiny"].files), hub["team/tiny"].commits, hub["team/tiny"].private) == (FILES, 1, True)

    expected = model(**processor(photo, return_tensors="pt")).pred_keypoints
    for model_class, processor_class in (
        (EDDForPose3D, EDDImageProcessor),
        (AutoModelForPoseEstimation, AutoProcessor),
    ):
        inputs = processor_class.from_pretrained("team/tiny")(photo, return_tensors="pt")
        assert torch.equal(model_class.from_pretrained("team/tiny")(**inputs).pred_keypoints, expected)
    assert len(transformers.pipeline("pose-estimation-3d", "team/tiny")(photo, threshold=0)) == 8


def test_every_way_to_push_is_private_unless_asked(hub, tmp_path, lift):
    lift.push_to_hub("team/pipeline")
    lift.model.config.push_to_hub("team/config")
    lift.model.save_pretrained(tmp_path, push_to_hub=True, repo_id="team/saved")
    EDDImageProcessor().push_to_hub("team/processor", private=None)
    DCGCTProcessor().push_to_hub("team/public", private=False)
    assert len(hub) == 5 and [name for name, repository in hub.items() if not repository.private] == ["team/public"]


def test_a_model_brings_its_own_processor_but_replaces_none(hub):
    model = EDDForPose3D.from_pretrained(checkpoint_path("edd-small"))
    EDDImageProcessor("body", size_divisor=64, depth_axis="line_of_sight").push_to_hub("team/existing")
    for name in ("team/new", "team/existing"):
        model.push_to_hub(name)
    new, existing = (json.loads(hub[name].files["preprocessor_config.json"]) for name in ("team/new", "team/existing"))
    assert (new["depth_axis"], existing["size_divisor"]) == ("line_of_sight", 64)
    assert not any(checkpoint_path("edd-small").encode() in content for content in hub["team/new"].files.values())


WITHOUT_IMPORT = """
import os, sys, numpy, transformers
assert "hf_pose3d" not in sys.modules
estimate = transformers.pipeline("pose-estimation-3d", "team/edd", trust_remote_code=True)
lifter = transformers.AutoModel.from_pretrained("team/lifter", trust_remote_code=True)
lifter.save_pretrained("again")
print(estimate(numpy.zeros((64, 64)), threshold=0).keypoints_3d.shape, *sorted(os.listdir("again")))
"""


def test_the_stub_loads_without_an_import(hub, tmp_path):
    tiny_edd().push_to_hub("team/edd")
    DCGCTModel(DCGCTConfig(hidden_size=40)).push_to_hub("team/lifter")
    child = subprocess.run(
        [sys.executable, "-c", WITHOUT_IMPORT], cwd=tmp_path, env=environment(), capture_output=True, text=True
    )
    assert child.stdout.strip() == "(8, 21, 3) config.json hf_pose3d_stub.py model.safetensors", child.stderr


def test_training_pushes_a_card_with_metrics_and_no_state(hub, tmp_path):
    recipe = write_recipe(tmp_path / "recipe.yaml", "dcgct", write_motion_dataset(tmp_path / "motion"), license="mit")
    train(["--recipe", recipe, "--output-dir", str(tmp_path / "run"), "--push-to-hub"])
    repository = hub["tester/run"]
    text = repository.files["README.md"].decode()
    card = ModelCard(text).data
    assert set(repository.files) == FILES and repository.private
    assert (card.license, card.model_name) == ("mit", "tester/run")
    assert [result.metric_type for result in card.eval_results] == ["mpjpe", "pa_mpjpe"]
    assert "`motion`" in text and "`left_wrist`" in text and str(tmp_path) not in text


def test_a_refused_upload_does_not_stop_a_run(hub, tmp_path, capsys):
    recipe = write_recipe(tmp_path / "recipe.yaml", "dcgct", write_motion_dataset(tmp_path / "motion"), save_every=2)
    train(["--recipe", recipe, "--output-dir", str(tmp_path / "run"), "--push-to-hub", "forbidden/model"])
    messages = capsys.readouterr().err
    assert "Could not push" in messages and "Saved step 6" in messages
    with pytest.raises(SystemExit, match="Could not push"):
        cli(["push", str(tmp_path / "run"), "forbidden/model"])


def test_a_prepared_dataset_pushes_and_loads(hub, tmp_path):
    folder = write_image_dataset(tmp_path)
    (tmp_path / "secret.txt").touch()
    assert cli(["push", folder, "team/people"]) == 0
    assert hub["datasets/team/people"].private and "secret.txt" not in hub["datasets/team/people"].files
    remote, local = open_images("team/people"), open_images(folder)
    assert {name: split[0] for name, split in remote.items()} == {name: split[0] for name, split in local.items()}


def test_users_text_stays_text_in_a_card():
    skeleton = Skeleton.from_tree({"`<script>\n# x": None, "b": "`<script>\n# x"})
    card = ModelCard(model_card(DCGCTConfig(skeleton=skeleton), Provenance(data=["a\n---\nb: c"], license="x: [")))
    assert "` <script> # x`" in card.text and "`a --- b: c`" in card.text and card.data.license == "x: ["
