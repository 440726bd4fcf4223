"""The bundled checkpoints through the model, the pipeline and the command, on small and large inputs."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
import torch
import transformers
from PIL import Image
from timing import report, time_together

import hf_pose3d


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "hf_pose3d.cli", *map(str, arguments)], check=True, capture_output=True)


def time_photos(folder: Path) -> None:
    estimate = transformers.pipeline("pose-estimation-3d", hf_pose3d.checkpoint_path("edd-small"), device="cpu")
    for size in ((4000, 3000), (640, 480)):
        photo = Image.fromarray(skimage.data.astronaut()[:384]).resize(size)
        photo.save(path := folder / "0.jpg", quality=90)
        inputs, poses = estimate.image_processor(photo, return_tensors="pt"), estimate(path)
        candidates = {
            "model": partial(estimate.model, **inputs),
            "pipeline": partial(estimate, path),
            "picture": partial(poses.save, folder / "out" / "poses.png"),
        }
        report(f"{size[0]}x{size[1]} JPEG", time_together(candidates, 10))

    for index in range(1, 100):
        photo.save(folder / f"{index}.jpg", quality=90)
    output = "-o", folder / "out" / "poses.json"
    commands = {
        "--help": partial(command, "--help"),
        "1 photo": partial(command, "predict", path, *output),
        "100 photos": partial(command, "predict", folder, *output),
    }
    report("Command", time_together(commands, 1))


def time_lifting(folder: Path) -> None:
    lift = transformers.pipeline("pose-lifting", hf_pose3d.checkpoint_path("dcgct-body"), device="cpu")
    camera = {"skeleton": "coco17", "image_size": (1920, 1080)}

    def run_model(batches: list[transformers.BatchFeature]) -> None:
        for inputs in batches:
            lift.model(**inputs, flip_average=True)

    for count, repeats in ((1, 100), (10_000, 2)):
        keypoints = np.random.default_rng(0).uniform(300, 700, (count, 17, 2))
        chunks = np.split(keypoints, range(256, count, 256))
        batches = [lift.feature_extractor(chunk, **camera, return_tensors="pt") for chunk in chunks]
        poses = lift(keypoints, **camera)
        candidates = {
            "model": partial(run_model, batches),
            "pipeline": partial(lift, keypoints, **camera),
            ".npz": partial(poses.save, folder / "poses.npz"),
            ".json": partial(poses.save, folder / "poses.json"),
        }
        report(f"Lifting {count}", time_together(candidates, repeats))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        time_photos(Path(scratch))
        time_lifting(Path(scratch))
