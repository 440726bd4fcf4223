"""Render scenes of several clothed adults over photos, with true 3D joints, as an image dataset.

Needs the `render` extra. The motion capture is what prepare_bvh.py takes, and the photos must show nobody.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from rendering.bodies import BODY, BodyModel, Turns
from rendering.clothes import Wardrobe
from rendering.picture import Stage
from rendering.poses import draw_poses
from scipy.spatial.transform import Rotation

from hf_pose3d.core import Camera
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data.preparing import prepare_dataset
from hf_pose3d.data.schemas import IMAGES
from hf_pose3d.formats.images import list_photos, read_image

SIZES = ((448, 336), (448, 448), (336, 448))
MOST_PEOPLE = 3
PERSON_PIXELS = (150, 480)  # the height at which a standing adult would appear
LEANING = 0.12  # the share of people who are tipped far over
PERSONAL_SPACE = 0.8  # metres between pelvises
MIN_JOINTS = 5  # someone who shows fewer is a box to ignore
# Metres of body in front of a joint, beyond which it is hidden. Labellers skip a hidden face point, but not a hip.
IS_FACE = np.isin(BODY.part_names, ["nose", "eye", "ear"])
COVER = np.where(IS_FACE, 0.05, 0.2)


def place_pelvises(count: int, camera: Camera, up: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Up to `count` places in view, on one level and apart from each other."""
    typical_pixels = np.exp(rng.uniform(*np.log(PERSON_PIXELS)))
    places: list[np.ndarray] = []
    for _ in range(40 * count):
        depth = 1.7 * camera.fy / np.clip(typical_pixels * np.exp(rng.normal(0, 0.3)), *PERSON_PIXELS)
        pixel = rng.uniform((0.08, 0.35), (0.92, 0.8), (1, 2)) * camera.image_size
        place = camera.back_project(pixel, np.array([max(depth, 1.6)]))[0]
        gaps = place - np.reshape(places, (-1, 3))
        if (np.abs(gaps @ up) < 0.2).all() and (np.linalg.norm(gaps, axis=1) > PERSONAL_SPACE).all():
            places.append(place)
            if len(places) == count:
                break
    return places


def annotate(joints: np.ndarray, index: int, stage: Stage, owners: np.ndarray) -> dict[str, Any] | None:
    rows, columns = np.nonzero(owners == index)
    if not len(rows):
        return None
    pixels, (first, cover) = stage.camera.project(joints), stage.first_hits(joints)
    is_clear = (first < 0) | (cover < COVER)
    flags = np.where(is_clear, 2, (first == index) & ~IS_FACE)
    flags *= ((pixels >= 0) & (pixels <= stage.camera.image_size)).all(1)
    is_labelled = np.count_nonzero(flags) >= MIN_JOINTS
    return {
        "keypoints": (np.column_stack([pixels, flags]) * (flags[:, None] > 0) * is_labelled).ravel().tolist(),
        "keypoints_3d": joints.ravel().tolist() if is_labelled else None,
        "bbox": [float(value) for value in (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)],
        "area": len(rows),
        "iscrowd": 0,
    }


def render(
    poses: list[Turns], photos: list[Path], model: BodyModel, wardrobe: Wardrobe, rng: np.random.Generator
) -> tuple[Image.Image, Camera, list[dict[str, Any]]]:
    width, height = size = SIZES[rng.integers(len(SIZES))]
    focal_length = max(size) * np.exp(rng.normal(0.2, 0.35))
    camera = Camera(focal_length, focal_length, width / 2, height / 2, width, height)
    background, cloth = (read_image(photos[index]) for index in rng.integers(len(photos), size=2))
    # The half turn about x takes y from up to down.
    tilt = Rotation.from_euler("xz", [180 + rng.normal(8, 14), rng.normal(0, 4)], degrees=True)

    meshes, colours, skeletons = [], [], []
    for turns, place in zip(poses, place_pelvises(len(poses), camera, tilt.apply([0, 1, 0]), rng), strict=False):
        body = model.draw(turns, rng)
        dressed, colour, _ = wardrobe.dress(body, np.asarray(cloth), rng)
        lean = Rotation.from_rotvec(rng.normal(0, 0.6 if rng.random() < LEANING else 0.05, 3))
        turn = (tilt * lean * Rotation.from_euler("y", rng.uniform(0, 360), degrees=True)).as_matrix()
        mesh, joints = ((points - body.joints[BODY.root]) @ turn.T + place for points in (dressed, body.joints))
        meshes.append(mesh)
        colours.append(colour)
        skeletons.append(joints)

    stage = Stage(meshes, model.faces, camera)
    picture, owners = stage.paint(np.array(colours), np.asarray(ImageOps.fit(background, size)), rng)
    people = (annotate(joints, index, stage, owners) for index, joints in enumerate(skeletons))
    return picture, camera, [person for person in people if person]


def make_rows(
    clips: Path, backgrounds: Path, count: int, model: BodyModel, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    photos, wardrobe = list_photos(backgrounds), Wardrobe(model)
    ends = np.cumsum(rng.integers(1, MOST_PEOPLE + 1, count))
    poses = draw_poses(clips, ends[-1], rng)
    with tempfile.TemporaryDirectory() as folder:
        for number, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            picture, camera, people = render(poses[start:end], photos, model, wardrobe, rng)
            path = Path(folder, f"scene_{number:06d}.jpg")
            picture.save(path, quality=int(rng.integers(70, 93)))
            row = {"name": path.name, "image": {"path": str(path)}, "annotations": people}
            yield row | {"image_size": camera.image_size, "intrinsics": camera.intrinsics.tolist()}
            path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for split, count in (("train", 3000), ("validation", 200)):
        folders = {"nargs": 2, "metavar": ("BVH_FOLDER", "PHOTO_FOLDER"), "required": split == "train"}
        parser.add_argument(f"--{split}", type=Path, **folders)  # type: ignore[arg-type]
        parser.add_argument(f"--{split}-scenes", type=int, default=count, metavar="N", help="(%(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    if min(args.train_scenes, args.validation_scenes) < 1:
        raise ValueError("A split needs at least one scene.")

    model = BodyModel()
    jobs = {"train": (args.train, args.train_scenes), "validation": (args.validation, args.validation_scenes)}
    splits = {
        split: make_rows(folders[0], folders[1], count, model, np.random.default_rng([args.seed, number]))
        for number, (split, (folders, count)) in enumerate(jobs.items())
        if folders
    }
    prepare_dataset(args.output_dir, IMAGES, BODY, splits)


if __name__ == "__main__":
    with user_errors():
        main()
