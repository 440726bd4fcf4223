"""The manual's examples, run as typed but for the length of training."""

import re
import runpy
import shlex
import subprocess
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from exports import exported
from helpers import (
    BODY,
    ROOT,
    clip_of,
    code_blocks,
    environment,
    shake,
    tiny_edd,
    walking,
    write_coco,
    write_image_dataset,
    write_joint_pairs,
)
from PIL import Image

from hf_pose3d import Camera, EDDImageProcessor, Poses
from hf_pose3d.formats.video import write_video
from hf_pose3d.training.__main__ import main as train
from hf_pose3d.training.recipe import Recipe
from hf_pose3d_cli import main

PAGES = [path.relative_to(ROOT).as_posix() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]
LAUNCH = "accelerate launch -m hf_pose3d.training"


@pytest.fixture(autouse=True)
def provide(tmp_path, monkeypatch, photo, hub):
    """Works in an empty folder, and makes there those of the reader's files that an example names."""
    monkeypatch.chdir(tmp_path)
    pixels = Camera.for_image((1920, 1080)).project(walking(30))[:, :17]
    keypoints = np.insert(pixels, 2, 0.9, axis=-1)
    titles = ",".join(f"{joint}_{axis}" for joint in BODY.joint_names[:17] for axis in "xy")

    def write_photos(name):
        Path(name).mkdir()
        for number in (1, 2):
            photo.save(f"{name}/{number}.jpg")

    writers = {
        "photo.jpg": photo.save,
        "photos": write_photos,
        "clip.mp4": lambda name: write_video([(n / 10, photo) for n in range(5)], Path(name), 10),
        "keypoints.npy": lambda name: np.save(name, keypoints),
        "keypoints.csv": lambda name: np.savetxt(name, pixels.reshape(30, -1), "%.2f", ",", header=titles, comments=""),
        "walk.npz": clip_of(walking(30)).save,
        "person_keypoints.json": lambda _: write_coco(tmp_path),
        "pose.onnx": lambda name: Path(name).symlink_to(exported("edd-small")),
        "joints.npz": write_joint_pairs,
        "prepared": write_image_dataset,
        "your-name/your-model": lambda name: shake(tiny_edd()).push_to_hub(
            name, EDDImageProcessor("body", size={"longest_edge": 96})
        ),
    }

    def provide(example):
        for name in list(writers):
            if re.search(rf"""(?<![\w.-]){re.escape(name)}(?=["'/\s]|$)""", example):
                writers.pop(name)(name)
        return re.sub(r"(max[-_]steps[ =])\d+", r"\g<1>2", example)

    return provide


def run_commands(page, provide):
    for line in map(provide, "".join(code_blocks(page, "sh")).splitlines()):
        if line.startswith(LAUNCH):
            train([*shlex.split(line.removeprefix(LAUNCH)), "--batch-size", "2"])
        elif line.startswith("hf-pose3d"):
            assert main(shlex.split(line)[1:]) == 0


@pytest.mark.parametrize("page", [page for page in PAGES if code_blocks(page, "python")])
def test_the_python_examples(page, provide, photo):
    names = {"camera_frames": (np.array(photo) for _ in range(2))}
    for number, example in enumerate(code_blocks(page, "python"), 1):
        exec(compile(provide(example), f"{page}, example {number}", "exec"), names)


def test_the_readmes_first_command_needs_no_network():
    command = code_blocks("README.md", "sh")[0].splitlines()[1]
    subprocess.run(shlex.split(command), env=environment(HF_HUB_OFFLINE="1"), check=True)
    assert len(Poses.load("poses.json")) == 1 and Image.open("poses.png").size == (1280, 640)


def test_exporting_and_running_the_file(provide):
    run_commands("docs/runtimes.md", provide)
    assert len(Poses.load("poses.json")) == 30


def test_the_commands_from_files_to_the_hub(provide, hub):
    run_commands("docs/fine-tuning.md", provide)
    assert Poses.load("poses.json").num_frames == 10
    assert {"your-name/my-model", "your-name/my-lifter", "datasets/your-name/my-data"} == set(hub)


def test_the_api_page_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["render"]()
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == page, "Run: python docs/make_api.py"


def test_every_recipe_field_is_described():
    page = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    assert not [field.name for field in fields(Recipe) if f"`{field.name}`" not in page]


def test_links_lead_somewhere():
    for page in [*map(ROOT.joinpath, PAGES), *ROOT.glob("model_cards/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.resolve().parent / target).exists(), f"{page.name} links to {target}"
