"""`edd-small` through the model, the pipeline and the command, on photos and videos."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import torch
from PIL import Image
from timing import command, report, time_together

from hf_pose3d.formats.video import write_video
from hf_pose3d.inference import EDDEstimator

PHOTOS, FRAMES, REDUCED_SIZE = 24, 60, {"longest_edge": 384}


def crowd(people: int, size: tuple[int, int]) -> Image.Image:
    person = Image.fromarray(skimage.data.camera()[40:, :360]).convert("RGB").resize((size[0] // 5, size[1] // 2))
    picture = Image.new("RGB", size, "silver")
    for index in range(people):
        picture.paste(person, (index % 5 * person.width, index // 5 * person.height))
    return picture


def distant_crowd(people: int) -> Image.Image:
    """People about 200 pixels tall, in rows across a 1080p frame."""
    picture = Image.new("RGB", (1920, 1080), "silver")
    for index in range(people):
        picture.paste(crowd(1, (700, 360)).crop((0, 0, 140, 180)), (150 + index % 5 * 360, 200 + index // 5 * 450))
    return picture


def repeated_model(estimate: Any, picture: Image.Image, count: int, size: Any = None) -> Any:
    inputs = estimate.processor(picture, size=size, return_tensors="pt")
    return lambda: [estimate.runner(**inputs) for _ in range(count)]


def per_item(count: int, candidates: dict[str, Any], repeats: int) -> dict[str, float]:
    return {name: seconds / count for name, seconds in time_together(candidates, repeats).items()}


def time_photos(pipelines: dict[str, Any], folder: Path) -> None:
    estimate = pipelines["torch"]
    for size in ((4000, 3000), (640, 480)):
        for index in range(PHOTOS):
            Image.fromarray(skimage.data.astronaut()[:384]).resize(size).save(folder / f"{index}.jpg", quality=90)
        candidates = {"model": repeated_model(estimate, crowd(1, size), PHOTOS), "pipeline": partial(estimate, folder)}
        report(f"A folder of {size[0]}x{size[1]} JPEGs, a photo", per_item(PHOTOS, candidates, 3))
    pictures = {count: crowd(count, (640, 480)) for count in (1, 10)}
    report("Runtimes", time_together({name: partial(own, pictures[10]) for name, own in pipelines.items()}, 15))
    found = {f"{len(estimate(picture))} found": partial(estimate, picture) for picture in pictures.values()}
    report("People", time_together(found, 15))
    frames = {f"{count} distant": partial(estimate, distant_crowd(count)) for count in (0, 1, 10)}
    report("Crop refinement, in a 1080p frame", time_together(frames, 7))

    output = "-o", folder / "out" / "poses.json"
    commands = {
        "--help": partial(command, "--help"),
        "1 photo": partial(command, "predict", folder / "0.jpg", *output),
        f"{5 * PHOTOS} photos": partial(command, "predict", *[folder] * 5, *output),
    }
    report("Command", time_together(commands, 1))


def time_video(pipelines: dict[str, Any], path: Path) -> None:
    for size in ((1280, 720), (1920, 1080)):
        picture = crowd(3, size)
        write_video(
            ((n / 30, Image.fromarray(np.roll(np.asarray(picture), 4 * n, 1))) for n in range(FRAMES)), path, 30
        )
        for runtime, input_size in (("torch", None), ("bf16", REDUCED_SIZE)):
            candidates = {
                "model": repeated_model(pipelines[runtime], picture, FRAMES, input_size),
                "pipeline": partial(pipelines[runtime], path, size=input_size),
            }
            report(f"{size[1]}p video, {runtime}, size {input_size}, a frame", per_item(FRAMES, candidates, 1))


if __name__ == "__main__":
    loaded = {name: EDDEstimator.from_pretrained("edd-small", "cpu", name) for name in ("torch", "bf16", "onnx")}
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        time_photos(loaded, Path(scratch))
        time_video(loaded, Path(scratch, "clip.mp4"))
