"""Peak memory and speed of training the 243-frame lifter on made-up data of Human3.6M's size."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hf_pose3d import Camera, get_skeleton
from hf_pose3d.data.schemas import SEQUENCES, write_dataset

CLIPS, FRAMES = 600, 2600  # 1.56 million poses


def clips() -> Iterator[dict[str, Any]]:
    rng, camera = np.random.default_rng(0), Camera.for_image((1000, 1000))
    for index in range(CLIPS):
        points = (rng.normal((0, 0, 5), 0.3, (17, 3)) + rng.normal(0, 0.002, (FRAMES, 17, 3)).cumsum(0)).astype("f4")
        joints = {"keypoints_3d": points.ravel(), "keypoints_2d": camera.project(points).astype("f4").ravel()}
        yield {"name": str(index), "fps": 50, "image_size": camera.image_size, **joints}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_dataset(Path(scratch, "data"), SEQUENCES, get_skeleton("h36m17"), {"train": clips()})
        options = f"--recipe dcgct-h36m-243f --model= --data {scratch}/data --max-steps 10 --output-dir {scratch}/run"
        started = time.perf_counter()
        subprocess.run(
            ["env", f"HF_HOME={scratch}", sys.executable, "-m", "hf_pose3d.training", *options.split()], check=True
        )
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(
        f"{CLIPS * FRAMES:,} poses: 10 steps in {time.perf_counter() - started:.0f} s with start-up, peak {peak:.2f} GB"
    )
