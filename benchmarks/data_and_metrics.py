"""Dataset scripts, training batches, metrics and drawing, on small and large made-up inputs."""

import io
import json
import runpy
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from itertools import count as numbers
from pathlib import Path

import numpy as np
import skimage.data
from accelerate import Accelerator
from files_and_motion import PEOPLE, made_up_clip
from PIL import Image
from timing import time_together
from torch.utils.data import DataLoader

from hf_pose3d import draw_poses, get_skeleton
from hf_pose3d.data.batches import StepBatches
from hf_pose3d.evaluation import keypoint_ap, mpjpe, pa_mpjpe
from hf_pose3d.models.kernels import has_fast_bf16
from hf_pose3d.motion import smooth
from hf_pose3d.training.dcgct_task import dcgct_task
from hf_pose3d.training.edd_task import edd_task
from hf_pose3d.training.learner import Learner
from hf_pose3d.training.recipe import load_recipe

SCRIPTS = Path(__file__).parent.parent / "datasets_scripts"
_RUNS = numbers()


def run_script(name: str, folder: Path, *arguments: object) -> Path:
    output = folder / f"prepared{next(_RUNS)}"
    sys.argv = [name, *map(str, arguments), "--output-dir", str(output)]
    with redirect_stdout(io.StringIO()):
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")
    return output


def write_capture(folder: Path, clips: int) -> None:
    smooth(made_up_clip(300)[::PEOPLE]).save(folder / "0.bvh")
    for clip in range(1, clips):
        (folder / "0.bvh").copy(folder / f"{clip}.bvh")


def time_work(count: int, folder: Path) -> tuple[Path, Path]:
    """On `count` photos of three people, and as many clips of 300 frames. Returns the two datasets."""
    poses, photo = made_up_clip(count), Image.fromarray(skimage.data.astronaut()).resize((640, 360))
    photo.save(folder / "photo.jpg")
    flagged = np.insert(poses.keypoints_2d / 3, 2, 2, axis=-1)
    people = [
        {"image_id": int(frame), "keypoints": joints[:17].ravel().tolist(), "area": 3000, "bbox": [0, 0, 99, 99]}
        for frame, joints in zip(poses.frame, flagged, strict=True)
    ]
    images = [{"id": n, "file_name": "photo.jpg", "width": 640, "height": 360} for n in range(count)]
    (coco := folder / "coco.json").write_text(json.dumps({"images": images, "annotations": people}))
    write_capture(folder, count)
    scored = [(poses[rows], [people[row] | {"iscrowd": 0} for row in rows]) for rows in poses.frames().values()]
    points = np.tile(poses.keypoints_3d, (100, 1, 1))

    prepare_photos = partial(run_script, "prepare_coco.py", folder, "--train", coco, "--lifter", "dcgct-body")
    prepare_clips = partial(run_script, "prepare_bvh.py", folder, "--train", folder)
    work = {
        "prepare_coco.py with the lifter": prepare_photos,
        "prepare_bvh.py": prepare_clips,
        "AP": lambda: keypoint_ap((own, truth, get_skeleton("coco17")) for own, truth in scored),
        "MPJPE": partial(mpjpe, points, points[::-1]),
        "PA-MPJPE": partial(pa_mpjpe, points, points[::-1]),
    }
    seconds = time_together(work, 1)  # type: ignore[arg-type]
    print(f"{count}, ms a photo or clip: " + ", ".join(f"{name} {1000 * s / count:.2f}" for name, s in seconds.items()))
    return prepare_photos(), prepare_clips()


def time_drawing() -> None:
    photo = Image.fromarray(skimage.data.astronaut()).resize((1920, 1080))
    people = made_up_clip(1)
    work = {f"{3 * n} people": partial(draw_poses, people[[0, 1, 2] * n], photo) for n in (1, 10)}
    print("Drawing, ms: " + ", ".join(f"{name} {1000 * s:.0f}" for name, s in time_together(work, 3).items()))


def time_training(name: str, data: Path, steps: int) -> None:
    recipe = load_recipe(name, {"data": [str(data)], "data_weights": []})
    task = {"dcgct": dcgct_task, "edd": edd_task}[recipe.model_type](recipe)
    learner = Learner(task, recipe, Accelerator(mixed_precision="bf16" if has_fast_bf16("cpu") else "no"))
    batches, marks = StepBatches(task.samples, recipe.batch_size, 0, [slice(None)]), []
    loader = iter(DataLoader(batches, None, sampler=range(steps + 2), num_workers=recipe.num_workers))
    for step in range(steps + 2):
        start, parts = time.perf_counter(), next(loader)
        loaded = time.perf_counter()
        learner.step(step + 1, 0, parts)
        marks.append((loaded - start, time.perf_counter() - start))
    waiting, total = np.mean(marks[2:], 0)
    print(f"Training {name}: {1000 * total:.0f} ms a step, of which {100 * waiting / total:.1f} % waits on data")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in (10, 200):
            photos, clips = time_work(size, Path(scratch))
        time_drawing()
        time_training("dcgct-body", clips, 20)
        time_training("dcgct-body-27f", clips, 20)
        time_training("edd-small-continued", photos, 5)
