import shutil
from pathlib import Path

import pytest
import torch
from helpers import read_log, same_weights, write_coco, write_joint_pairs, write_recipe

from hf_pose3d.data import open_images
from hf_pose3d.training.__main__ import main
from hf_pose3d.training.recipe import load_recipe
from hf_pose3d.training.run_folder import RunFolder
from hf_pose3d.training.task import label_checksum


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recipe(
        tmp_path / "recipe.yaml", "dcgct", write_joint_pairs("joints.npz"), max_steps=2, validation_fraction=0.2
    )


def train(options="", run="run"):
    main(["--recipe", "recipe.yaml", "--output-dir", run, *options.split()])


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_folder_is_locked_before_its_first_save():
    with RunFolder("run", load_recipe("recipe.yaml")).locked(), pytest.raises(SystemExit, match="Another run is using"):
        train("--learning-rate 0.5")
    assert not Path("run").exists()


def test_a_second_start_during_a_save_disturbs_nothing(monkeypatch):
    train(run="alone")
    save, refusals = torch.save, []

    def save_and_start_again(state, path):
        save(state, path)
        with pytest.raises(SystemExit, match="Another run is using") as refusal:
            train()
        refusals.append(refusal)

    monkeypatch.setattr(torch, "save", save_and_start_again)
    train()
    assert len(refusals) == 2 and same_weights("run", "alone") and len(read_log(Path("run"), "loss")) == 2


def test_a_users_files_are_left_alone():
    def add_download(folder):
        Path(folder, ".partial-download").mkdir(parents=True)
        Path(folder, ".partial-download", "part").write_text("mine")

    add_download("mine")
    before = contents("mine")
    with pytest.raises(SystemExit, match="not empty"):
        train(run="mine")
    assert contents("mine") == before

    train()
    add_download("run")
    train("--max-steps 3")
    assert Path("run/.partial-download/part").read_text() == "mine"


def test_another_recipe_is_refused():
    train()
    before = contents("run")
    with pytest.raises(SystemExit, match="another learning_rate"):
        train("--learning-rate 0.5")
    assert contents("run") == before


def test_a_run_goes_on_by_its_own_recipe_when_the_named_one_has_changed():
    train("--learning-rate 0.003 --max-steps 3", run="unbroken")
    train("--learning-rate 0.003")
    main(["--recipe", "run/training_state.pt", "--output-dir", "run", "--max-steps", "3"])
    assert same_weights("run", "unbroken")


def test_a_card_follows_the_run_until_someone_edits_it(capsys):
    card = Path("run/README.md")
    train()
    train("--max-steps 3")
    assert "for 3 steps" in card.read_text()
    card.write_text(edited := card.read_text().replace("## Terms", "Made for our clinic.\n\n## Terms"))
    train("--max-steps 3")
    train("--max-steps 4")
    assert card.read_text() == edited and "README.md was kept" in capsys.readouterr().err


def test_data_may_move_but_not_change():
    train()
    Path("joints.npz").rename("moved.npz")
    train("--max-steps 3 --data ./moved.npz")
    assert len(read_log(Path("run"), "loss")) == 3
    write_joint_pairs("moved.npz", keypoints_3d=lambda points: 0.9 * points)
    with pytest.raises(SystemExit, match="on other data"):
        train("--max-steps 3 --data ./moved.npz")


def test_images_are_known_by_their_labels_wherever_they_lie(tmp_path):
    def nudge(content):
        content["annotations"][-1]["keypoints"][0] += 1

    paths = write_coco(tmp_path / "a", 2), write_coco(tmp_path / "b", 2), write_coco(tmp_path / "c", 2, change=nudge)
    first, moved, changed = (label_checksum(open_images(path)["train"]) for path in paths)
    assert first == moved != changed


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_cut_off_state_is_named(share):
    train()
    state = Path("run/training_state.pt")
    state.write_bytes(state.read_bytes()[: int(share * state.stat().st_size)])
    with pytest.raises(SystemExit, match=r"training_state\.pt is damaged.*--model run"):
        train()


def test_a_card_keeps_the_terms_but_not_the_path_of_a_start_that_is_gone(tmp_path):
    base = tmp_path / "client" / "base"
    train(run=str(base))
    (base / "README.md").write_text("# Base\n\nIt is quick.\n\n## Licence\n\nFor our own clinic only.\n")
    train(f"--model {base}")
    shutil.rmtree(base.parent)
    train(f"--model {base} --max-steps 3")
    card = Path("run/README.md").read_text()
    assert "Started from `base`" in card and "For our own clinic only." in card and "for 3 steps" in card
    assert "client" not in card and "It is quick" not in card
