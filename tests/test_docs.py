"""The guides' commands, run as typed but for their length."""

import re
import shlex
import subprocess

import numpy as np
import pytest
from helpers import ROOT, code_blocks, environment, write_coco, write_image_dataset, write_joint_pairs
from PIL import Image

from hf_pose3d import EDDForPose3D, Poses
from hf_pose3d.cli import main


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_commands(page):
    for line in "".join(code_blocks(page, "sh")).replace("--max-steps 500", "--max-steps 2").splitlines():
        if line.startswith("hf-pose3d"):
            assert main(shlex.split(line)[1:]) == 0
        else:
            subprocess.run(shlex.split(line), env=environment(), check=True)


def run_python(page):
    exec("".join(code_blocks(page, "python")).replace("max_steps=500", "max_steps=2"), names := {})
    return names


def test_the_readmes_first_command_needs_no_network():
    command = code_blocks("README.md", "sh")[0].splitlines()[1]
    subprocess.run(shlex.split(command), env=environment(HF_HUB_OFFLINE="1"), check=True)
    assert len(Poses.load("poses.json")) == 1 and Image.open("poses.png").size == (1280, 640)


def test_the_python_examples():
    names = run_python("docs/photos.md")
    assert len(names["poses"]) == len(names["lifted"]) == 1


def test_exporting_and_running_the_file(rng):
    np.save("keypoints.npy", rng.uniform(100, 400, (3, 17, 2)))
    run_commands("docs/runtimes.md")
    assert len(Poses.load("poses.json")) == 3


def test_fine_tuning_and_then_sharing(tmp_path, hub):
    write_coco(tmp_path)
    write_joint_pairs(tmp_path / "joints.npz")
    run_commands("docs/fine-tuning.md")
    assert Poses.load("poses.json").num_frames == 10
    assert run_python("docs/fine-tuning.md")["trainer"].state.global_step == 2
    assert EDDForPose3D.from_pretrained("trainer").config.skeleton == "body"

    write_image_dataset(tmp_path / "prepared")
    run_commands("docs/sharing.md")
    run_python("docs/sharing.md")
    assert len(hub) == 4 and b"CMU" in hub["your-name/lifter"].files["README.md"]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("model_cards/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.resolve().parent / target).exists(), f"{page.name} links to {target}"
