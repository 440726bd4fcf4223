"""A photo model through the model, the pipeline and the command, on photos and videos."""

import argparse
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import torch
from PIL import Image
from timing import command, report, time_together

from hf_pose3d.formats.video import VideoReader, write_video
from hf_pose3d.inference import EDDEstimator

PHOTOS, FRAMES = 4, 30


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


def repeated_model(estimate: Any, picture: Image.Image, count: int) -> Any:
    inputs = estimate.processor(picture, return_tensors="pt")
    return lambda: [estimate.runner(**inputs) for _ in range(count)]


def per_item(count: int, candidates: dict[str, Any], repeats: int) -> dict[str, float]:
    return {name: seconds / count for name, seconds in time_together(candidates, repeats).items()}


def time_photos(estimate: EDDEstimator, folder: Path) -> None:
    for size in ((4000, 3000), (640, 480)):
        for index in range(PHOTOS):
            Image.fromarray(skimage.data.astronaut()[:384]).resize(size).save(folder / f"{index}.jpg", quality=90)
        candidates = {"model": repeated_model(estimate, crowd(1, size), PHOTOS), "pipeline": partial(estimate, folder)}
        report(f"A folder of {size[0]}x{size[1]} JPEGs, a photo", per_item(PHOTOS, candidates, 2))
    pictures = [crowd(count, (640, 480)) for count in (1, 10)]
    report("People", time_together({f"{len(estimate(own))} found": partial(estimate, own) for own in pictures}, 3))
    frames = {f"{count} distant": partial(estimate, distant_crowd(count)) for count in (0, 1, 10)}
    report("Crop refinement, in a 1080p frame", time_together(frames, 2))


def time_command(model: str, folder: Path) -> None:
    crowd(1, (640, 480)).save(photo := folder / "photo.jpg")
    predict = partial(command, "predict", photo, "--model", model, "-o", folder / "poses.json")
    report("Command", time_together({"--help": partial(command, "--help"), "a photo": predict}, 1))


def time_clip(estimate: EDDEstimator, path: Path, title: str) -> None:
    frames = list(islice(VideoReader(path), FRAMES + 1))
    run = partial(estimate, path, end=frames[-1].time)
    candidates = {
        "model": repeated_model(estimate, frames[0].image, len(frames) - 1),
        "pipeline": run,
        "track crops": partial(run, track_crops=True),
    }
    report(f"{title}, a frame", per_item(len(frames) - 1, candidates, 1))


def time_video(estimate: EDDEstimator, folder: Path) -> None:
    """Two people, who move across the frame."""
    for size in ((1280, 720), (1920, 1080)):
        picture, path = crowd(2, size), folder / "clip.mp4"
        frames = ((n / 30, Image.fromarray(np.roll(np.asarray(picture), 4 * n, 1))) for n in range(FRAMES + 1))
        write_video(frames, path, 30)
        time_clip(estimate, path, f"{size[1]}p video")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="edd-small")
    parser.add_argument("--runtime", default="torch")
    measures = ["photos", "command", "video"]
    parser.add_argument("--measure", nargs="*", choices=measures, default=measures)
    parser.add_argument("--clips", type=Path, nargs="+", default=[], help="videos to time as well")
    args = parser.parse_args()
    estimator = EDDEstimator.from_pretrained(args.model, "cpu", args.runtime)
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        if "photos" in args.measure:
            time_photos(estimator, Path(scratch))
        if "command" in args.measure:
            time_command(args.model, Path(scratch))
        if "video" in args.measure:
            time_video(estimator, Path(scratch))
        for clip in args.clips:
            time_clip(estimator, clip, clip.name)
