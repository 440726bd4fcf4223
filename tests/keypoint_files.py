"""Two people's 2D keypoints, and the pieces from which tests write them as files."""

import json

import numpy as np
from helpers import BODY, walking

from hf_pose3d import Camera, get_skeleton
from hf_pose3d.formats.keypoints import load_keypoints

SIZE, COCO, MEDIAPIPE = (1280, 720), get_skeleton("coco17"), get_skeleton("mediapipe33")
NAMES = list(COCO.joint_names)
TITLES = [f"{name}_{axis}" for name in NAMES for axis in ("x", "y", "score")]


def _pixels(start):
    places = BODY.convert(Camera.for_image(SIZE).project(walking(12, start)), COCO)
    return np.insert(places, 2, 0.9, axis=-1).round(2)


WALK, OTHER = _pixels((-1.5, 0, 5)), _pixels((1, 0, 5))
FLAT, FLAT_OTHER = WALK.reshape(12, -1).tolist(), OTHER.reshape(12, -1).tolist()


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def load(folder, content, name="input", **options):
    """The sequences of a file that holds text, named arrays, an array or JSON."""
    with (path := folder / name).open("wb") as file:
        if isinstance(content, np.ndarray):
            np.save(file, content)
        elif isinstance(content, dict) and any(isinstance(value, np.ndarray) for value in content.values()):
            np.savez(file, **content)
        else:
            file.write((content if isinstance(content, str) else json.dumps(content)).encode())
    return load_keypoints(path, **{"image_size": SIZE} | options)


def assert_places(sequence, expected, rows=slice(None)):
    places = sequence.skeleton.convert(sequence.keypoints, COCO)[rows]
    np.testing.assert_allclose(places[..., :2], expected[..., :2], atol=0.01)
