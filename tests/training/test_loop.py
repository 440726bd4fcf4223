import json
import multiprocessing
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from accelerate.state import AcceleratorState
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
from hf_pose3d.data.batches import batch_shares
from hf_pose3d.training import loop
from hf_pose3d.training.__main__ import main
from hf_pose3d.training.dcgct_task import dcgct_task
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
    multiprocessing.set_forkserver_preload(["hf_pose3d.training.loop"])  # so that the workers share one import
    options = "--max-steps 3 --ema-decay 0.9 --optimizer muon --config.dropout 0.1 --decay-fraction 0.5"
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


# Forked, so that torch is imported once. A save is six renames, and the kills come before the very first state,
# between a later state and its weights, and at the very end.
KILL_AT_RENAMES = """
import os, pathlib, signal, sys
from hf_pose3d.training.__main__ import main

def replace(source, target, original=pathlib.Path.replace):
    if next(renames, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(source, target)

pathlib.Path.replace = replace
for count, run in [(0, "killed"), (7, "killed"), (15, "killed"), (99, "killed"), (99, "whole")]:
    if not os.fork():
        renames = iter(range(count))
        main([*sys.argv[1:], "--output-dir", run])
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_kills_in_the_middle_of_saves_lose_nothing(recipes, tmp_path):
    command = [sys.executable, "-c", KILL_AT_RENAMES, "--recipe", recipes["dcgct"], "--save-every", "2"]
    child = subprocess.run(command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE, text=True)
    assert [int(code) for code in child.stdout.split()] == [-signal.SIGKILL] * 3 + [0, 0]
    assert same_weights(tmp_path / "killed", tmp_path / "whole")
    assert [path.name for path in (tmp_path / "killed").glob(".*")] == [".training.lock"]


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


@pytest.mark.parametrize("model_type", ["dcgct", "edd"])
def test_activation_checkpointing_changes_no_weight_or_statistic(recipes, tmp_path, model_type):
    plain = load_file(train(recipes[model_type], tmp_path / "plain", "--max-steps 2") / "model.safetensors")
    lean = load_file(
        train(recipes[model_type], tmp_path / "lean", "--max-steps 2 --activation-checkpointing") / "model.safetensors"
    )
    torch.testing.assert_close(
        *({k: v for k, v in weights.items() if v.is_floating_point()} for weights in (plain, lean))
    )


def test_accumulation_gives_the_whole_batchs_steps(recipes, tmp_path):
    options = "--freeze-batch-norm --config.dropout 0 --config.graph-dropout 0 --config.drop-path [0,0]"
    whole = train(recipes["dcgct"], tmp_path / "whole", options)
    halves = train(recipes["dcgct"], tmp_path / "halves", f"{options} --gradient-accumulation-steps 2")
    assert read_log(halves, "loss") == pytest.approx(read_log(whole, "loss"), rel=1e-4)


def test_frozen_parts_stay(recipes, tmp_path):
    run = train(recipes["edd"], tmp_path, "--rate-factors.backbone 0 --max-steps 2 --save-every 1 --keep-last 2")
    first, second = (load_file(run / f"step-{step}" / "model.safetensors") for step in (1, 2))
    moved = [name for name in first if not first[name].equal(second[name])]
    assert moved and not [name for name in moved if "backbone" in name]


def test_the_saved_weights_are_the_running_average(recipes, tmp_path):
    def heads(name, options):
        run = train(recipes["dcgct"], tmp_path / name, f"--max-steps 4 --save-every 1 --keep-last 4 {options}")
        return [load_file(run / f"step-{step}" / "model.safetensors")["head.weight"] for step in (1, 2, 3, 4)]

    plain, averaged = heads("plain", ""), heads("averaged", "--ema-decay 0.28")
    # The decay warms up as step / (step + 9), until that passes `ema_decay`.
    for index, decay in [(1, 2 / 11), (2, 3 / 12), (3, 0.28)]:
        expected = decay * averaged[index - 1] + (1 - decay) * plain[index]
        torch.testing.assert_close(averaged[index], expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("asked_by", ["recipe", "launcher"])
def test_bf16_is_used_only_where_it_is_fast_and_a_run_moves_between_machines(recipes, tmp_path, monkeypatch, asked_by):
    forward, dtypes = DCGCTModel.lift, []

    def lift(model, *arguments, **options):
        if torch.is_grad_enabled():
            dtypes.append(torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32)
        return forward(model, *arguments, **options)

    monkeypatch.setattr(DCGCTModel, "lift", lift)
    if asked_by == "launcher":
        monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    for steps, capabilities in enumerate([{"amx_bf16": True, "avx512_bf16": True}, {"avx2": True}], 1):
        AcceleratorState._reset_state(reset_partial_state=True)
        monkeypatch.setattr(torch.cpu, "get_capabilities", capabilities.copy)
        train(recipes["dcgct"], tmp_path, f"--max-steps {steps}" + " --mixed-precision bf16" * (asked_by == "recipe"))
    assert dtypes == [torch.bfloat16, torch.float32]


def test_the_batch_hook_gets_a_generator_that_depends_only_on_the_seed_and_the_step(recipes, tmp_path, monkeypatch):
    draws = []

    def draw(batch, generator):
        draws.append(torch.rand((), generator=generator).item())
        return batch

    monkeypatch.setattr(loop, "dcgct_task", lambda *arguments: replace(dcgct_task(*arguments), prepare_batch=draw))
    for name, options in [("whole", "2"), ("cut", "1"), ("cut", "2"), ("other", "1 --seed 1")]:
        train(recipes["dcgct"], tmp_path / name, f"--max-steps {options}")
    assert draws[:2] == draws[2:4] and len(set(draws)) == 3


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
    fields = {"batch_size": 2, "freeze_batch_norm": True, "learning_rate": 1e-4, "optimizer": "muon"}
    recipe = write_recipe(tmp_path / "recipe.yaml", "edd", data, **fields, save_every=3, keep_last=2)
    launched = launch_two_processes("-m", "hf_pose3d.training", "--recipe", recipe, "--output-dir", tmp_path / "two")
    assert launched.returncode == 0, launched.stderr
    one = train(recipe, tmp_path / "one")
    assert read_log(tmp_path / "two", "loss") == pytest.approx(read_log(one, "loss"), rel=1e-3)
    assert read_log(tmp_path / "two", "samples") == [3]

    def moved_matrices(run):
        first, second = (load_file(run / f"step-{step}" / "model.safetensors") for step in (3, 6))
        matrices = [name for name, values in first.items() if values.ndim == 2 and min(values.shape) >= 24]
        return [name for name in matrices if not first[name].equal(second[name])]

    # Muon works on views of the weights, which wrapping the model for several processes could cut loose.
    assert moved_matrices(tmp_path / "two") == moved_matrices(one) != []


def test_a_batch_must_divide_among_the_processes():
    with pytest.raises(ValueError, match=r"multiple of the processes \(2\)"):
        batch_shares(3, rank=0, processes=2, accumulation_steps=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-step 5", "Did you mean max_steps"),
        ("--config.hiden-size 40", "Did you mean hidden_size"),
        ("--augmentation.flips 0", "Did you mean flip"),
        ("--max-steps many", "max_steps"),
        ("--rate-factors.backbone 0", "names no parameter"),
        ("--augmentation.pixel_noise abc", "pixel_noise"),
        ("--augmentation.distance [3]", "distance needs two numbers"),
        ("--rate-factors.embeddings abc", "rate_factors"),
        ("--max-steps.foo 3", "max_steps"),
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
