import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import environment, launch_two_processes
from PIL import Image

from hf_pose3d import Poses, checkpoint_path
from hf_pose3d_cli import main


def test_a_bad_photo_in_a_folder_loses_only_itself(photo, tmp_path, capsys):
    (folder := tmp_path / "photos").mkdir()
    photo.save(folder / "a.JPG")
    (folder / "b.jpg").write_text("not a photo")
    Image.new("RGB", (80, 60)).save(folder / "c.png")
    assert (
        main(
            [
                "predict",
                str(folder),
                "--model",
                "edd-small",
                "-o",
                f"{tmp_path}/out.npz",
                "-o",
                f"{tmp_path}/out.png",
                "--skeleton",
                "coco17",
            ]
        )
        == 1
    )
    poses = Poses.load(tmp_path / "out.npz")
    assert (poses.keypoints_3d.shape, poses.num_frames) == ((1, 17, 3), 2)
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["out_0_a.png", "out_1_c.png"]
    assert "b.jpg is not a readable image" in capsys.readouterr().err


def test_a_folders_drawings_are_no_photos_and_its_videos_are_named(photo, tmp_path, capsys):
    photo.save(tmp_path / "a.jpg")
    (tmp_path / "clip.mp4").touch()
    for _ in range(2):
        assert main(f"predict {tmp_path} --model edd-small --size 128 -o {tmp_path}/out.png".split()) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jpg", "clip.mp4", "out.png"]
    assert "skipped: clip.mp4" in capsys.readouterr().err


def test_ctrl_c_keeps_the_photos_that_were_done(photo, tmp_path):
    with mock.patch("hf_pose3d.inference.inputs.read_image", side_effect=[photo, KeyboardInterrupt]):
        assert main(f"predict a.jpg b.jpg --model edd-small --size 128 -o {tmp_path}/out.json".split()) == 1
    assert [source.name for source in Poses.load(tmp_path / "out.json").sources] == ["a.jpg"]


def test_weights_that_are_cut_short_are_named(tmp_path):
    shutil.copytree(checkpoint_path("dcgct-body"), tmp_path, dirs_exist_ok=True)
    os.truncate(tmp_path / "model.safetensors", 5000)
    for command in ("lift walk.csv", f"export -o {tmp_path}/out.onnx"):
        with pytest.raises(SystemExit, match="damaged or cut short"):
            main([*command.split(), "--model", str(tmp_path)])


def test_a_missing_photo_writes_nothing(tmp_path, capsys):
    assert main(["predict", "absent.jpg", "-o", f"{tmp_path}/out.json"]) == 1
    assert "absent.jpg" in capsys.readouterr().err and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--example"),
        ("--example -o out.xyz", r"\.json, \.npz"),
        ("--example --threshold 30", "between 0 and 1"),
        ("--example --intrinsics 1,2", "fx, fy, cx, cy"),
        ("--example --model dcgct-body", "type edd, not dcgct"),
        ("--example --box 1,1,5,5", "--keypoint-model"),
        ("--example --model nope", "No checkpoint nope"),
        ("--example --height 175", "in metres"),
        ("--example --model edd-small --skeleton body25", "left_big_toe"),
        ("photo.png -o photo.png", "one of the inputs"),
        ("clip.mp4 -o out.png", "a video is drawn to"),
        ("a.png b.png -o out.bvh", "For several photos"),
        ("a.png b.png -o out.mp4", "For several photos"),
        (f"--example -o {__file__}/out.json", "not a folder"),
    ],
)
def test_mistakes_exit_with_their_cause(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["predict", *arguments.split()])


def test_two_processes_share_a_folder(photo, tmp_path, estimate):
    (folder := tmp_path / "photos").mkdir()
    for width in (400, 450, 500):
        photo.crop((0, 0, width, 384)).save(folder / f"{width}.png")
    launched = launch_two_processes(
        "-m", "hf_pose3d_cli", "predict", folder, "--model", "edd-small", "-o", tmp_path / "out.json"
    )
    assert launched.returncode == 0 and launched.stdout.count("1 person") == 3, launched.stderr
    shared, alone = Poses.load(tmp_path / "out.json"), estimate(folder)
    assert shared.sources == tuple(replace(own, name=Path(own.name).name) for own in alone.sources)
    np.testing.assert_allclose(shared.root, alone.root, atol=1e-3)


def imported_by(*arguments):
    variables = environment(PYTHONPROFILEIMPORTTIME="1")
    log = subprocess.run(
        [sys.executable, "-m", "hf_pose3d_cli", *arguments], env=variables, capture_output=True, text=True, check=True
    ).stderr
    return {line.split("|")[-1].strip() for line in log.splitlines()}


def test_a_command_imports_only_what_it_uses():
    assert not imported_by("predict", "--help") & {"torch", "transformers", "scipy"}
    modules = imported_by("predict", "--example", "--size", "64")
    assert "torch" in modules and not modules & {"av", "datasets", "onnxruntime", "pygltflib", "pycocotools"}
