import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import (
    environment,
    launch_two_processes,
    read_log,
    same_weights,
    tiny_edd,
    write_image_dataset,
    write_motion_dataset,
    write_recipe,
)
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModel

from hf_pose3d import DCGCTModel, EDDForPose3D, EDDImageProcessor, checkpoint_path
from hf_pose3d.training.__main__ import main
from hf_pose3d.training.recipe import load_recipe
from hf_pose3d.training.starting_model import load_starting_model


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    data = {"dcgct": write_motion_dataset(folder / "motion"), "edd": write_image_dataset(folder / "images")}
    return {name: write_recipe(folder / f"{name}.yaml", name, path) for name, path in data.items()}


def train(recipe, run, options=""):
    main(["--recipe", recipe, "--output-dir", str(run), *options.split()])
    return run


def test_the_lifter_learns_with_muon_in_bf16(recipes, tmp_path):
    train(
        recipes["dcgct"],
        tmp_path,
        "--max-steps 60 --batch-size 32 --evaluate-every 5 --optimizer muon --mixed-precision bf16",
    )
    errors = read_log(tmp_path, "mpjpe")
    assert errors[-1] < errors[0] / 2
    assert isinstance(AutoModel.from_pretrained(tmp_path), DCGCTModel)


@pytest.mark.parametrize("model_type", ["dcgct", "edd"])
def test_a_run_cut_by_its_time_budget_ends_as_an_unbroken_one(recipes, tmp_path, model_type):
    options = "--ema-decay 0.9 --optimizer muon --config.dropout 0.1 --decay-fraction 0.5"
    train(recipes[model_type], tmp_path / "whole", options)
    train(recipes[model_type], tmp_path / "cut", f"{options} --max-minutes 1e-9")
    assert len(read_log(tmp_path / "cut", "loss")) == 1
    train(recipes[model_type], tmp_path / "cut", f"{options} --num-workers 1")
    assert same_weights(tmp_path / "whole", tmp_path / "cut")


def test_a_run_goes_on_unchanged_after_its_starting_checkpoint_was_replaced(recipes, tmp_path):
    start = train(recipes["edd"], tmp_path / "start", "--max-steps 1")
    options = f"--model {start} --config.decoder_layers 3 --max-steps 2"
    whole = train(recipes["edd"], tmp_path / "whole", options)
    train(recipes["edd"], tmp_path / "cut", f"{options} --max-minutes 1e-9")
    tiny_edd(decoder_layers=4).save_pretrained(start)
    EDDImageProcessor("body", depth_axis="line_of_sight").save_pretrained(start)
    cut = train(recipes["edd"], tmp_path / "cut", options)
    assert same_weights(whole, cut)
    assert (whole / "preprocessor_config.json").read_text() == (cut / "preprocessor_config.json").read_text()


def test_an_added_pose_layer_starts_as_a_copy_of_the_last():
    recipe = load_recipe("edd-finetune", {"config.decoder_layers": 5})
    layers = load_starting_model(EDDForPose3D, recipe, None).model.pose_layers
    last = EDDForPose3D.from_pretrained(checkpoint_path("edd-small")).model.pose_layers[-1]
    torch.testing.assert_close(layers[4].state_dict(), last.state_dict(), rtol=0, atol=0)


KILL_AT_RENAME = """
import os, pathlib, signal, sys
from hf_pose3d.training.__main__ import main

def replace(source, target, original=pathlib.Path.replace, renames=iter(range(int(sys.argv[1])))):
    if next(renames, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(source, target)

pathlib.Path.replace = replace
main(sys.argv[2:])
"""


def test_kills_in_the_middle_of_saves_lose_nothing(recipes, tmp_path):
    arguments = ["--recipe", recipes["dcgct"], "--save-every", "2", "--output-dir"]
    # A save is six renames: before the very first state, between a later state and its weights, and at the very end.
    for renames in (0, 7, 15):
        command = [sys.executable, "-c", KILL_AT_RENAME, str(renames), *arguments, tmp_path / "killed"]
        assert subprocess.run(command, env=environment()).returncode == -signal.SIGKILL
    for run in ("killed", "whole"):
        subprocess.run(
            [sys.executable, "-m", "hf_pose3d.training", *arguments, tmp_path / run], env=environment(), check=True
        )
    assert same_weights(tmp_path / "killed", tmp_path / "whole")
    assert not list((tmp_path / "killed").glob(".*"))


def test_a_full_disk_leaves_the_last_save(recipes, tmp_path, monkeypatch):
    save = torch.save
    monkeypatch.setattr(torch, "save", lambda state, path: save(state, "/dev/full" if state["step"] > 2 else path))
    with pytest.raises(SystemExit, match="disk full"):
        train(recipes["dcgct"], tmp_path / "full", "--save-every 2")
    monkeypatch.undo()
    assert same_weights(tmp_path / "full", train(recipes["dcgct"], tmp_path / "short", "--max-steps 2"))
    assert same_weights(train(recipes["dcgct"], tmp_path / "full"), train(recipes["dcgct"], tmp_path / "whole"))


@pytest.mark.parametrize("model_type", ["dcgct", "edd"])
def test_a_diverging_run_stops_with_finite_weights(recipes, tmp_path, model_type):
    with pytest.raises(SystemExit, match="not finite at step"):
        train(recipes[model_type], tmp_path, "--learning-rate 1e30 --save-every 1")
    assert all(weights.isfinite().all() for weights in load_file(tmp_path / "model.safetensors").values())


def test_nothing_that_exists_is_overwritten(recipes, tmp_path):
    train(recipes["dcgct"], tmp_path / "run", "--max-steps 1")
    with pytest.raises(SystemExit, match="another learning_rate"):
        train(recipes["dcgct"], tmp_path / "run", "--learning-rate 0.5")
    with pytest.raises(SystemExit, match="not empty"):
        train(recipes["dcgct"], tmp_path)


@pytest.mark.parametrize("model_type", ["dcgct", "edd"])
def test_activation_checkpointing_changes_no_weight_or_statistic(recipes, tmp_path, model_type):
    plain = load_file(train(recipes[model_type], tmp_path / "plain") / "model.safetensors")
    lean = load_file(train(recipes[model_type], tmp_path / "lean", "--activation-checkpointing") / "model.safetensors")
    torch.testing.assert_close(
        *({k: v for k, v in weights.items() if v.is_floating_point()} for weights in (plain, lean))
    )


def test_accumulation_gives_the_whole_batchs_steps(recipes, tmp_path):
    options = "--freeze-batch-norm --config.dropout 0 --config.graph-dropout 0 --config.drop-path [0,0]"
    whole = train(recipes["dcgct"], tmp_path / "whole", options)
    halves = train(recipes["dcgct"], tmp_path / "halves", f"{options} --gradient-accumulation-steps 2")
    assert read_log(halves, "loss") == pytest.approx(read_log(whole, "loss"), rel=1e-4)


def test_frozen_parts_stay_and_the_average_lags(recipes, tmp_path):
    def weights(name, options):
        return load_file(
            train(recipes["edd"], tmp_path / name, f"--rate-factors.backbone 0 {options}") / "model.safetensors"
        )

    start, end, average = (
        weights("start", "--learning-rate 0"),
        weights("end", ""),
        weights("average", "--ema-decay 0.9"),
    )
    assert all(torch.equal(start[name], end[name]) for name in start if "backbone" in name)
    name = "model.encoder.neck.projections.0.0.weight"
    assert 0 < (average[name] - start[name]).norm() < (end[name] - start[name]).norm()


def test_the_best_and_the_last_checkpoints_are_kept(recipes, tmp_path):
    train(recipes["dcgct"], tmp_path, "--evaluate-every 1 --keep-last 5 --learning-rate 0.05")
    errors = read_log(tmp_path, "mpjpe")
    assert sorted(path.name for path in tmp_path.glob("step-*")) == [f"step-{step}" for step in range(2, 7)]
    assert f"for {errors.index(min(errors)) + 1} steps" in (tmp_path / "best" / "README.md").read_text()
    assert same_weights(tmp_path, tmp_path / "step-6")


@pytest.mark.parametrize("model_type", ["dcgct", "edd"])
def test_tensorboard_gets_losses_metrics_and_pictures(recipes, tmp_path, model_type):
    train(recipes[model_type], tmp_path, "--max-steps 2 --log-with tensorboard")
    events = EventAccumulator(str(next(tmp_path.rglob("events.*")))).Reload()
    assert [event.value for event in events.Scalars("train/loss")] == pytest.approx(read_log(tmp_path, "loss"))
    assert "validation/samples" in events.Tags()["scalars"] and events.Images("samples")[0].width > 800


def test_two_processes_equal_one(tmp_path):
    # With one image each, a process often has nobody in its batch. Three validation images do not divide by two.
    data = write_image_dataset(tmp_path / "images", people_per_image=(2, 0, 1, 0))
    recipe = write_recipe(
        tmp_path / "recipe.yaml", "edd", data, batch_size=2, freeze_batch_norm=True, learning_rate=1e-4
    )
    launched = launch_two_processes("-m", "hf_pose3d.training", "--recipe", recipe, "--output-dir", tmp_path / "two")
    assert launched.returncode == 0, launched.stderr
    one = train(recipe, tmp_path / "one")
    assert read_log(tmp_path / "two", "loss") == pytest.approx(read_log(one, "loss"), rel=1e-3)
    assert read_log(tmp_path / "two", "samples") == [3]

    uneven = launch_two_processes(
        "-m", "hf_pose3d.training", "--recipe", recipe, "--output-dir", one, "--batch-size", 3
    )
    assert "multiple of the processes (2)" in uneven.stderr


def test_muon_moves_every_matrix_in_two_processes(recipes, tmp_path):
    options = ["--optimizer", "muon", "--max-steps", 2, "--save-every", 1, "--keep-last", 2, "--output-dir", tmp_path]
    launched = launch_two_processes("-m", "hf_pose3d.training", "--recipe", recipes["dcgct"], *options)
    assert launched.returncode == 0, launched.stderr
    first, second = (load_file(tmp_path / f"step-{step}" / "model.safetensors") for step in (1, 2))
    matrices = [name for name, values in first.items() if values.ndim == 2 and min(values.shape) >= 24]
    assert matrices and not [name for name in matrices if first[name].equal(second[name])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-step 5", "Did you mean max_steps"),
        ("--config.hiden-size 40", "Did you mean hidden_size"),
        ("--augmentation.flips 0", "Did you mean flip"),
        ("--max-steps many", "max_steps"),
        ("--rate-factors.backbone 0", "names no parameter"),
        ("--data-weights 1 2", "one positive weight"),
        ("--data absent", "absent is not a folder"),
        ("--model edd-small", "is a edd checkpoint"),
        ("--model dcgct-body", "does not fit the weights"),
    ],
)
def test_a_wrong_recipe_is_refused_before_anything_is_written(recipes, tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        train(recipes["dcgct"], tmp_path / "run", options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["dcgct-body", "dcgct-body-27f", "edd-small"])
def test_a_bundled_checkpoint_has_its_last_recipes_config(name):
    recipe = load_recipe(name if name.endswith("27f") else f"{name}-continued")
    assert recipe.config.items() <= json.loads(Path(checkpoint_path(name), "config.json").read_text()).items()
