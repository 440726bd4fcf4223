import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from helpers import TINY_EDD, environment, shake, tiny_edd, write_image_dataset, write_motion_dataset, write_recipe
from huggingface_hub import ModelCard
from loopback_hub import Repository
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
from hf_pose3d.hub.push import push_folder
from hf_pose3d.training.__main__ import main as train
from hf_pose3d_cli import main as cli

FILES = {"README.md", "config.json", "hf_pose3d_stub.py", "model.safetensors", "preprocessor_config.json"}


@pytest.fixture
def lifter():
    return DCGCTModel.from_pretrained(checkpoint_path("dcgct-body"))


@pytest.fixture
def recipe(tmp_path):
    return write_recipe(tmp_path / "recipe.yaml", "dcgct", write_motion_dataset(tmp_path / "motion"), max_steps=2)


def card_in(repository):
    return ModelCard(repository.files["README.md"].decode())


def processor_in(repository):
    return json.loads(repository.files["preprocessor_config.json"])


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


def test_a_public_repository_is_refused_unless_asked(hub, tmp_path, lifter, recipe, capsys):
    hub["tester/run"] = Repository(private=False, files={"config.json": b"theirs"})
    for part in (lifter, lifter.config, DCGCTProcessor()):
        with pytest.raises(PermissionError, match="is public"):
            part.push_to_hub("tester/run")
    with pytest.raises(SystemExit, match=r"is public.*--public"):
        cli(["push", "dcgct-body", "tester/run"])
    with pytest.raises(SystemExit, match=r"is public.*--hub-public"):
        train(["--recipe", recipe, "--output-dir", str(tmp_path / "run"), "--push-to-hub"])
    assert hub["tester/run"].files == {"config.json": b"theirs"}
    cli(["push", "dcgct-body", "tester/run", "--public"])
    assert "tester/run (public)" in capsys.readouterr().out


def test_a_private_repository_is_said_to_stay_so(hub, capsys):
    hub["team/private"] = Repository(private=True)
    cli(["push", "dcgct-body", "team/private", "--public"])
    assert "team/private (private)" in capsys.readouterr().out and hub["team/private"].private


def test_no_local_path_is_pushed_and_a_deleted_source_still_gives_its_processor(hub, tmp_path):
    client = tmp_path / "client"
    tiny_edd().model.encoder.backbone.save_pretrained(client / "backbone")
    model = EDDForPose3D.from_pretrained_backbone(str(client / "backbone"), **TINY_EDD)
    model.config.notes = str(client / "notes.txt")
    model.save_pretrained(client / "base")
    EDDImageProcessor("body", depth_axis="line_of_sight").save_pretrained(client / "base")
    model = EDDForPose3D.from_pretrained(client / "base")
    shutil.rmtree(client)
    model.push_to_hub("team/model")
    assert not [name for name, content in hub["team/model"].files.items() if b"client" in content]
    assert processor_in(hub["team/model"])["depth_axis"] == "line_of_sight"


@pytest.mark.parametrize(
    "other",
    [
        DCGCTProcessor("body", "screen", use_joint_mask=True),
        DCGCTProcessor("h36m17", "rays", use_joint_mask=True),
        EDDImageProcessor("body"),
    ],
    ids=["normalization", "skeleton", "kind"],
)
def test_a_processor_that_does_not_fit_is_replaced_or_refused(hub, lifter, other):
    other.push_to_hub("team/model")
    lifter.push_to_hub("team/model")
    pushed = processor_in(hub["team/model"])
    assert (pushed["normalization"], pushed["skeleton"]) == ("rays", lifter.config.skeleton)
    with pytest.raises(ValueError, match="does not fit"):
        lifter.push_to_hub("team/model", processor=other)


@pytest.mark.parametrize(("depth_axis", "size_divisor"), [("line_of_sight", 64), ("optical", 32)])
def test_a_repository_keeps_its_processor_if_the_weights_were_trained_so(hub, tmp_path, depth_axis, size_divisor):
    tiny_edd().save_pretrained(tmp_path)
    EDDImageProcessor("body", depth_axis="line_of_sight").save_pretrained(tmp_path)
    EDDImageProcessor("body", size_divisor=64, depth_axis=depth_axis).push_to_hub("team/model")
    EDDForPose3D.from_pretrained(tmp_path).push_to_hub("team/model")
    pushed = processor_in(hub["team/model"])
    assert (pushed["depth_axis"], pushed["size_divisor"]) == ("line_of_sight", size_divisor)


def test_terms_last_through_saves_and_pushes(hub, tmp_path):
    EDDForPose3D.from_pretrained(checkpoint_path("edd-small")).with_skeleton("coco17").save_pretrained(tmp_path)
    terms = (tmp_path / "README.md").read_text().partition("## Terms")[2].partition("<!--")[0].strip()
    assert "non-commercial" in terms
    tiny_edd().save_pretrained(tmp_path)  # lighter to push, under the same card
    EDDForPose3D.from_pretrained(tmp_path).push_to_hub("team/first")
    EDDForPose3D.from_pretrained("team/first").push_to_hub("team/second")
    first, second = card_in(hub["team/first"]), card_in(hub["team/second"])
    assert all(paragraph in second.text for paragraph in terms.split("\n\n"))
    assert (first.data.base_model, second.data.base_model) == ("edd-small", "team/first")
    assert (second.data.pipeline_tag, second.data.license) == ("keypoint-detection", "other")


def test_a_card_brings_the_pictures_that_it_shows_from_its_own_folder(hub, tmp_path, lifter):
    cli(["push", "dcgct-body", "team/bundled"])
    assert "failures.png" in hub["team/bundled"].files and b"CMU" in hub["team/bundled"].files["README.md"]
    lifter.save_pretrained(folder := tmp_path / "model")
    for name in ("outside.png", "model/shown.png", "model/unshown.png"):
        (tmp_path / name).touch()
    (folder / "README.md").write_text('![a](../outside.png) <img src="shown.png"> ![b](absent.png)')
    push_folder(folder, "team/own")
    assert set(hub["team/own"].files) == FILES | {"shown.png"}


def test_tags_add_up_and_a_persons_card_is_kept(hub, lifter):
    lifter.add_model_tags("gait")
    lifter.push_to_hub("team/model", tags=["sport"])
    DCGCTModel(DCGCTConfig(hidden_size=40)).push_to_hub("team/model", tags="dance")
    card = card_in(hub["team/model"])
    assert {"gait", "sport", "dance", "hf_pose3d"} <= set(card.data.tags) and "`left_eye`" not in card.text

    hub["team/model"].files["README.md"] = b"---\nlicense: mit\n---\nOur own words.\n"
    hub["team/model"].commits += 1
    lifter.push_to_hub("team/model", tags=["clinic"])
    DCGCTProcessor("body", "rays", True).push_to_hub("team/model", tags=["lab"])
    assert "card on the Hub was kept" in str(push_folder(Path(checkpoint_path("dcgct-body")), "team/model"))
    card = card_in(hub["team/model"])
    assert card.text.startswith("Our own words.") and card.text.count("mocap.cs.cmu.edu") == 1
    assert card.data.license == "mit" and {"clinic", "lab"} <= set(card.data.tags)


def test_an_earlier_models_files_do_not_stay_beside_a_new_one(hub, lifter):
    hub["team/model"] = Repository(True, {"model.safetensors": b"", "pipeline_config.json": b"{}", "paper.pdf": b""})
    lifter.push_to_hub("team/model", max_shard_size="1MB")
    assert {"model.safetensors", "pipeline_config.json", "paper.pdf"} & set(hub["team/model"].files) == {"paper.pdf"}
    assert DCGCTModel.from_pretrained("team/model").head.weight.equal(lifter.head.weight)


def test_the_pipelines_settings_go_along_but_training_ends_the_lifters_share(hub, tmp_path):
    tiny_edd().save_pretrained(tmp_path)
    (tmp_path / "pipeline_config.json").write_text('{"crop_refinement": 150, "lifted_share": 0.5}')
    model = EDDForPose3D.from_pretrained(tmp_path)
    push_folder(tmp_path, "team/folder")
    model.push_to_hub("team/loaded")
    model.train().push_to_hub("team/trained")
    pushed = [json.loads(repository.files["pipeline_config.json"]) for repository in hub.values()]
    assert pushed == [{"crop_refinement": 150, "lifted_share": 0.5}] * 2 + [{"crop_refinement": 150}]


def test_a_pipeline_goes_up_with_its_own_lifter_and_its_terms(hub, tmp_path, lifter, photo):
    shake(lifter).save_pretrained(tmp_path / "client")
    lifter.default_processor().save_pretrained(tmp_path / "client")
    estimate = transformers.pipeline("pose-estimation-3d", "edd-small", depth_lifter=str(tmp_path / "client"))
    estimate.push_to_hub("team/pipeline")
    estimate.save_pretrained(tmp_path / "saved")
    push_folder(tmp_path / "saved", "team/folder")
    for name, repository in hub.items():
        assert (
            "non-commercial" in card_in(repository).text and b"client" not in repository.files["pipeline_config.json"]
        )
        loaded = transformers.pipeline("pose-estimation-3d", name).inference.depth_lifter
        assert loaded.model.head.weight.equal(lifter.head.weight)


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
    assert child.stdout.strip() == "(8, 21, 3) README.md config.json hf_pose3d_stub.py model.safetensors", child.stderr


def test_training_pushes_a_card_with_metrics_and_no_state(hub, tmp_path, recipe, capsys):
    train(["--recipe", recipe, "--output-dir", str(tmp_path / "run"), "--push-to-hub", "--license", "mit"])
    assert "tester/run (private)" in capsys.readouterr().err
    repository = hub["tester/run"]
    text = repository.files["README.md"].decode()
    card = ModelCard(text).data
    assert set(repository.files) == FILES and repository.private
    assert (card.license, card.model_name) == ("mit", "tester/run")
    assert [result.metric_type for result in card.eval_results] == ["mpjpe", "pa_mpjpe"]
    assert "`motion`" in text and "`left_wrist`" in text and str(tmp_path) not in text


@pytest.mark.parametrize("name", ["bad name/a/b", "forbidden/model", "team/read-only"])
def test_a_push_that_cannot_work_is_refused_before_the_first_step(hub, tmp_path, recipe, name):
    hub["team/read-only"] = Repository(private=True, is_writable=False)
    with pytest.raises(SystemExit, match=f"Could not push to {name}"):
        train(["--recipe", recipe, "--output-dir", str(tmp_path / "run"), "--push-to-hub", name])
    assert not (tmp_path / "run").exists()


def test_failed_uploads_do_not_stop_a_run_but_the_last_is_an_error(hub, tmp_path, recipe, capsys, monkeypatch):
    def lose_access(_):
        hub["tester/run"].is_writable = False

    monkeypatch.setattr("hf_pose3d.hub.repository.Repository.require_write_access", lose_access)
    with pytest.raises(SystemExit, match="To try again: hf-pose3d push"):
        train(["--recipe", recipe, "--output-dir", str(tmp_path / "run"), "--push-to-hub", "--save-every", "1"])
    messages = capsys.readouterr().err
    assert "warning: Could not push" in messages and "Saved step 2" in messages


def test_only_our_own_top_level_splits_go_up_and_withdrawn_ones_are_deleted(hub, tmp_path):
    write_motion_dataset(tmp_path)
    for name in ("payroll/salaries.parquet", ".private/x.parquet"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(tmp_path / "train.parquet", tmp_path / name)
    push_folder(tmp_path, "team/data")
    assert set(hub["datasets/team/data"].files) == {"train.parquet", "validation.parquet"}
    (tmp_path / "validation.parquet").unlink()
    assert "Deleted validation.parquet" in str(push_folder(tmp_path, "team/data"))
    assert set(hub["datasets/team/data"].files) == {"train.parquet"}

    for write in (Path.touch, lambda path: pq.write_table(pa.table({"salary": [1]}), path)):
        write(tmp_path / "other.parquet")
        with pytest.raises(ValueError, match=r"other\.parquet is not a split"):
            push_folder(tmp_path, "team/other")
    assert len(hub) == 1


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
