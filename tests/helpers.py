"""Small models and made-up data that several test files share."""

import io
import json
import os
import re
import runpy
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import av
import numpy as np
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from scipy.spatial.transform import Rotation
from transformers import ResNetConfig

from hf_pose3d import Camera, EDDConfig, EDDForPose3D, Poses, get_skeleton
from hf_pose3d.core import Source
from hf_pose3d.data.schemas import IMAGES, SEQUENCES, write_dataset

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
EXAMPLE = ROOT / "hf_pose3d" / "example.jpg"
BODY = get_skeleton("body")

# An adult of 1.7 m who faces the camera, in metres from the pelvis: to their left, down, away.
_LEFT_AND_CENTRE = {
    "nose": (0, -0.63, -0.1),
    "eye": (0.03, -0.67, -0.08),
    "ear": (0.075, -0.65, 0),
    "shoulder": (0.18, -0.47, 0),
    "elbow": (0.24, -0.19, 0.02),
    "wrist": (0.26, 0.04, -0.08),
    "hip": (0.11, 0, 0),
    "knee": (0.11, 0.43, -0.03),
    "ankle": (0.11, 0.85, 0.03),
    "pelvis": (0, 0, 0),
    "spine": (0, -0.22, 0.01),
    "neck": (0, -0.52, 0),
    "head_top": (0, -0.78, -0.01),
}
STANDING = np.array([_LEFT_AND_CENTRE[part] for part in BODY.part_names], float)
STANDING[[name.startswith("right_") for name in BODY.joint_names], 0] *= -1

TINY_BACKBONE = {
    "model_type": "resnet",
    "embedding_size": 8,
    "hidden_sizes": [8, 16, 16, 32],
    "depths": [1, 1, 1, 1],
    "layer_type": "basic",
    "out_features": ["stage2", "stage3", "stage4"],
}
TINY_EDD = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_attention_heads": 2,
    "num_queries": 8,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "joint_decoder_layers": 1,
    "dropout": 0,
    "skeleton": "body",
}
EDD_VARIANTS = {
    "paper": {},
    "learned": {"first_references": "learned", "iterative_depth": True},
    "direct": {"direct_3d": True, "pin_root_depth": False},
    "small": {
        "first_references": "peaks",
        "encoder_layers": 0,
        "heatmap_layers": 0,
        "l1_loss_weight": 4,
        "joint_l1_loss_weight": 4,
        **dict.fromkeys(["feature_pyramid", "relative_coordinates", "heatmap_snap", "quality_scores"], True),
    },
}


def tiny_edd(variant="paper", **fields):
    torch.manual_seed(0)
    backbone = ResNetConfig(**{name: value for name, value in TINY_BACKBONE.items() if name != "model_type"})
    return EDDForPose3D(EDDConfig(**{"backbone_config": backbone, **TINY_EDD, **EDD_VARIANTS[variant], **fields}))


def shake(model, deviation=0.05):
    """Leave no layer at the zeros that it starts from, where it would hide a fault."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += deviation * torch.randn_like(parameter)
    return model


def random_people(count, rng, spread=0.3, depths=(3, 6)):
    """(count, 21, 3) standing people in the camera frame, turned and placed at random."""
    turns = Rotation.from_euler("y", rng.uniform(-70, 70, (count, 1)), degrees=True).as_matrix()
    roots = np.column_stack([rng.uniform(-spread, spread, count), np.zeros(count), np.ones(count)])
    return STANDING @ turns.swapaxes(1, 2) + (roots * rng.uniform(*depths, (count, 1)))[:, None]


def scene(people, size=(96, 64), with_3d=True):
    """A drawing of (N, 21, 3) people, and its annotations."""
    camera, image, annotations = Camera.for_image(size), Image.new("RGB", size, "grey"), []
    draw = ImageDraw.Draw(image)
    for points in people:
        pixels = camera.project(points)
        for parent, child in BODY.bones:
            draw.line(pixels[[parent, child]].ravel().tolist(), f"hsl({child * 17}, 100%, 50%)", 2)
        box = [*pixels.min(0), *np.ptp(pixels, axis=0)]
        person = {"keypoints": np.insert(pixels, 2, 2, axis=1).ravel().tolist(), "bbox": box, "iscrowd": 0}
        annotations.append(
            person | {"area": box[3] ** 2 / 3} | ({"keypoints_3d": points.ravel().tolist()} if with_3d else {})
        )
    return image, {"annotations": annotations}


def poses_of(people, name="", size=(640, 480)):
    camera, count = Camera.for_image(size), len(people)
    return Poses(
        keypoints_2d=camera.project(people),
        keypoints_3d=people - BODY.origin(people),
        root=BODY.origin(people)[:, 0],
        keypoint_scores=np.full((count, len(BODY)), 0.9),
        scores=np.linspace(0.9, 0.5, count),
        frame=np.zeros(count),
        time=np.zeros(count),
        track_id=np.full(count, -1),
        skeleton=BODY,
        sources=(Source(name, camera),),
    )


def walking(frames, start=(-1.5, 0.6, 5), velocity=(1, 0, 0), fps=30):
    """(frames, 21, 3) in the camera frame: someone who swings their limbs and turns as they go."""
    times = np.arange(frames) / fps
    points = np.tile(STANDING, (frames, 1, 1))
    for pivot, ends, phase in ((5, [7, 9], 1), (6, [8, 10], -1), (11, [13, 15], -1), (12, [14, 16], 1)):
        swing = Rotation.from_euler("x", 0.5 * phase * np.sin(5 * times)[:, None]).as_matrix()
        points[:, ends] = points[:, [pivot]] + (points[:, ends] - points[:, [pivot]]) @ swing
    turn = Rotation.from_euler("y", 2 * times[:, None]).as_matrix()
    return points @ turn + (start + times[:, None] * velocity)[:, None]


def clip_of(*people, fps=30, name=""):
    """Tracked `Poses` from each person's (frames, 21, 3) joints, which are NaN while they are out of view."""
    ids, frames = np.nonzero(np.isfinite(people).all((2, 3)))
    poses = poses_of(np.array(people)[ids, frames], name)
    source = replace(poses.sources[0], num_frames=len(people[0]))
    return replace(poses, frame=frames, time=frames / fps, track_id=ids, sources=(source,))


def pan(count):
    """Frames in which the man of the example photo moves 2 pixels to the right."""
    photo = Image.open(EXAMPLE).convert("RGB").resize((256, 256))
    return [photo.crop((-2 * frame, 0, 320 - 2 * frame, 256)) for frame in range(count)]


def write_clip(path, images):
    """H.264 at 10 frames a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"g": "2"})
        stream.cctx.width, stream.cctx.height = images[0].size
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


def write_keypoint_table(path, keypoints, **columns):
    """A titled CSV of (N, 17, 2 or 3) keypoints in COCO's order, after any other columns."""
    parts = ("x", "y", "score")[: keypoints.shape[-1]]
    titles = [*columns, *(f"{name}_{part}" for name in BODY.joint_names[:17] for part in parts)]
    table = np.column_stack([*columns.values(), keypoints.reshape(len(keypoints), -1)])
    np.savetxt(path, table, "%.6f", ",", header=",".join(titles), comments="")
    return path


def write_motion_dataset(folder, clips=3, frames=20):
    rng = np.random.default_rng(0)
    walks = [(STANDING * (1, -1, -1) + rng.normal(0, 0.02, (frames, 21, 3))).ravel() for _ in range(clips)]
    rows = [{"name": f"clip{index}", "fps": 30, "keypoints_3d": walk} for index, walk in enumerate(walks)]
    write_dataset(folder, SEQUENCES, BODY, {"train": rows, "validation": rows[:1]})
    return str(folder)


def write_image_dataset(folder, people_per_image=(1, 2, 0, 1, 2, 1), with_3d=True):
    rng, rows = np.random.default_rng(0), []
    for index, count in enumerate(people_per_image):
        image, entry = scene(random_people(count, rng, 0.2, (3, 4)), with_3d=with_3d)
        image.save(buffer := io.BytesIO(), "PNG")
        rows.append({"name": f"{index}.png", "image": {"bytes": buffer.getvalue()}, "image_size": image.size, **entry})
    write_dataset(folder, IMAGES, BODY, {"train": rows, "validation": rows[:3]})
    return str(folder)


def write_coco(folder, images=10, skeleton=BODY, with_3d=False, change=lambda content: None):
    """A person_keypoints.json with its pictures in images/. `change` edits the content before it is saved."""
    (folder / "images").mkdir(parents=True)
    rng, links = np.random.default_rng(0), [[parent + 1, child + 1] for parent, child in skeleton.bones]
    content = {
        "images": [],
        "annotations": [],
        "categories": [{"id": 1, "keypoints": skeleton.joint_names, "skeleton": links}],
    }
    for index in range(images):
        image, entry = scene(random_people(1 + index % 2, rng, 0.2, (3, 4)), with_3d=with_3d)
        image.save(folder / "images" / f"{index}.png")
        content["images"].append({"id": index, "file_name": f"{index}.png", "width": 96, "height": 64})
        for person in entry["annotations"]:
            joints = BODY.convert(np.reshape(person["keypoints"], (-1, 3)), skeleton)
            joints[np.isnan(joints[:, 0])] = *person["bbox"][:2], 2
            ids = {"id": len(content["annotations"]), "image_id": index, "category_id": 1}
            content["annotations"].append(person | ids | {"keypoints": joints.ravel().tolist()})
    change(content)
    (path := folder / "person_keypoints.json").write_text(json.dumps(content))
    return str(path)


def write_joint_pairs(path, rows=60, **changes):
    people = random_people(rows, np.random.default_rng(0))[:, :17]
    pixels = Camera.for_image((640, 480)).project(people)
    arrays = {"keypoints_2d": pixels, "keypoints_3d": people, "skeleton": "coco17", "image_size": (640, 480)}
    arrays |= {name: change(arrays.get(name)) for name, change in changes.items()}
    np.savez(path, **{name: values for name, values in arrays.items() if values is not None})
    return str(path)


def write_recipe(path, model_type, data, **fields):
    """A recipe for a tiny model."""
    recipe = {
        "model_type": model_type,
        "data": [data],
        "max_steps": 6,
        "batch_size": 4,
        "learning_rate": 1e-3,
        "log_every": 1,
    }
    if model_type == "edd":
        recipe["config"] = {"backbone_config": TINY_BACKBONE, **TINY_EDD}
        recipe |= {"augmentation": {"crop_sizes": [64]}, "processor": {"size": {"longest_edge": 96}}}
    else:
        recipe["config"] = {"skeleton": "body", "hidden_size": 40, "num_hidden_layers": 1, "num_attention_heads": 2}
    path.write_text(json.dumps(recipe | fields))
    return str(path)


def read_log(run, key):
    return [record[key] for record in map(json.loads, (run / "log.jsonl").read_text().splitlines()) if key in record]


def same_weights(first, second):
    first, second = (load_file(Path(run, "model.safetensors")) for run in (first, second))
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def environment(**variables):
    """For a child process that finds the installed commands."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"} | variables


def launch_two_processes(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = f"accelerate launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
    variables = environment(ACCELERATE_USE_CPU="true", GLOO_SOCKET_IFNAME="lo")
    return subprocess.run(
        [*launch.split(), *map(str, arguments)], env=variables, capture_output=True, text=True, timeout=300
    )


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def run_script(path, *arguments):
    """Run one of the repository's scripts in this process, which saves importing torch again."""
    with mock.patch.multiple(sys, argv=[str(path), *map(str, arguments)], path=[str((ROOT / path).parent), *sys.path]):
        runpy.run_path(str(ROOT / path), run_name="__main__")
