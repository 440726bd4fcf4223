"""The bundled lifters through the model, the pipeline and the command."""

import argparse
import resource
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from files_and_motion import made_up_clip
from timing import command, report, time_together

from hf_pose3d.inference import Lifter

LAYOUT = {"skeleton": "coco17", "image_size": (1920, 1080)}


def made_up_keypoints(count: int) -> np.ndarray:
    """Someone who stands still, with a detector's jitter."""
    return made_up_clip(1).keypoints_2d[0, :17] + 4 * np.random.default_rng(0).random((count, 17, 2), np.float32)


def time_lifter(name: str, runtimes: list[str], options: dict[str, Any]) -> None:
    for runtime in runtimes:
        lift = Lifter.from_pretrained(name, "cpu", runtime)
        for count, repeats in ((1, 100), (1000, 2)):
            keypoints = made_up_keypoints(count)
            windows = keypoints[:, None].repeat(lift.model.config.num_frames, 1)
            inputs = lift.processor(windows, **LAYOUT, return_tensors="pt")
            candidates = {
                "model": partial(lift.runner, **inputs, flip_average=True),
                "pipeline": partial(lift, keypoints, **LAYOUT, **options),
            }
            report(f"{name}, {runtime}, {count}", time_together(candidates, repeats))


def time_command(folder: Path) -> None:
    commands = {}
    for count in (1, 3000):
        np.save(path := folder / f"{count}.npy", made_up_keypoints(count))
        layout = "--skeleton", "coco17", "--image-size", "1920x1080", "--fps", 30
        commands[f"{count} frames"] = partial(command, "lift", path, *layout, "-o", folder / "out.npz")
    report("Command", time_together(commands, 1))


def lift_a_million(runtime: str) -> None:
    lift, start = Lifter.from_pretrained("dcgct-body", "cpu", runtime), time.perf_counter()
    lift(made_up_keypoints(10**6), **LAYOUT)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"A million poses, {runtime}: {time.perf_counter() - start:.0f} s, at most {peak:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", metavar="RUNTIME", help="measure the memory for a million poses instead")
    parser.add_argument("--runtimes", nargs="+", default=["torch", "bf16", "onnx", "int8"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        if args.million:
            lift_a_million(args.million)
        else:
            time_lifter("dcgct-body", args.runtimes, {})
            time_lifter("dcgct-body-27f", args.runtimes, {"fps": 30})
            time_command(Path(scratch))
