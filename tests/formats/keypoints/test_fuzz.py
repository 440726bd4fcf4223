"""Damaged files are read or refused in one line, and what is read is fit to lift. FUZZ_ROUNDS makes the run longer."""

import json
import os
import random
import re
import zipfile

import numpy as np
import pytest
from keypoint_files import FLAT, NAMES, SIZE, TITLES, WALK, lines, load

from hf_pose3d.formats.keypoints import load_keypoints

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
PIECES = [
    "",
    "-1",
    "0",
    "1e999",
    "1e30",
    "-1e300",
    "NaN",
    "null",
    "true",
    "[]",
    "{}",
    '"',
    '"x"',
    "1,5",
    "0.5",
    "9" * 400,
]
PIECES += [",", ";", "\t", "\n", "#", "\0", "[[1]]", '{"x":1,"y":2}', "frame", "time", "id", "image", "x", "z", "a.jpg"]
POINTS = [
    [{"name": n, "x": x, "y": y, "score": c} for n, (x, y, c) in zip(NAMES, person, strict=True)]
    for person in WALK[:2].tolist()
]
PERSON = {"keypoints": WALK[0, :, :2].tolist(), "keypoint_scores": [1] * 17, "track_id": 2, "bbox_score": 0.5}
SEEDS = {
    "table": lines(
        [["frame", "time", "id", "score", *TITLES], *([n // 2, n // 2 / 30, n % 2, 0.5, *FLAT[n]] for n in range(6))]
    ),
    "timed": lines(
        [
            ["time", "fps", "image_width", "image_height", *TITLES[:15]],
            *([40 * n, 25, *SIZE, *FLAT[n][:15]] for n in range(6)),
        ]
    ),
    "photos": lines([["image", *TITLES[:15]], *([f"{n}.jpg", *FLAT[n][:15]] for n in range(5))], ";"),
    "bare": lines(FLAT[:3]),
    "long": lines(
        [["frame", "joint", "x", "y"], *([n, name, *WALK[n, j, :2]] for n in (0, 1) for j, name in enumerate(NAMES))]
    ),
    "deeplabcut": lines(
        [["bodyparts", *np.repeat(NAMES, 3)], ["coords", *["x", "y", "likelihood"] * 17], [0, *FLAT[0]], [1, *FLAT[1]]]
    ),
    "ultralytics": lines([[0, 0.5, 0.5, 0.2, 0.4, *(WALK[0] / (*SIZE, 1)).round(3).ravel(), 0.5, 3]] * 2, " "),
    "trc": lines(
        [
            ["PathFileType", 4],
            ["Frame#", "Time", *(c for n in NAMES for c in (n, "", ""))],
            *([n, n / 30, *(WALK[n] * (1, 1, 0)).ravel()] for n in (0, 1)),
        ],
        "\t",
    ),
    "landmarks": json.dumps(
        {"fps": 30, "frames": [{"timestamp": 40 * n, "id": 1, "keypoints": p} for n, p in enumerate(POINTS)]}
    ),
    "openpose": json.dumps({"people": [{"person_id": [1], "pose_keypoints_2d": FLAT[0]}]}),
    "alphapose": json.dumps([{"image_id": f"{n}.jpg", "idx": 1, "score": 0.5, "keypoints": FLAT[n]} for n in (0, 1)]),
    "mmpose": json.dumps(
        {
            "meta_info": {"dataset_name": "coco"},
            "instance_info": [{"frame_id": n, "instances": [PERSON]} for n in (1, 2)],
        }
    ),
    "coco": json.dumps(
        {
            "images": [{"id": 1, "file_name": "a", "width": 1280, "height": 720}],
            "annotations": [{"image_id": 1, "keypoints": FLAT[0]}],
        }
    ),
}


def check(path, rng):
    try:
        sequences = load_keypoints(path, "coco17", SIZE, rng.choice([None, 30]), rng.choice([None, None, True, False]))
    except ValueError as error:
        assert str(path) in str(error) and "\n" not in str(error) and len(str(error)) < 1000
        return
    for own in sequences:
        assert own.keypoints.shape == (len(own.frames), len(own.skeleton), 3) and (own.frames >= 0).all()
        for values in (own.keypoints, own.scores, own.times if own.is_sequence else None):
            assert values is None or (np.isfinite(values).all() and len(values) == len(own.frames))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SEEDS)
def test_damaged_text(tmp_path, kind):
    assert load(tmp_path, SEEDS[kind], skeleton="coco17")[0].keypoints.any()
    rng = random.Random(kind)
    for _ in range(ROUNDS):
        tokens = re.findall(r"[\w.]+|\W", SEEDS[kind])
        # Most tokens are coordinates, so those near the start of a line or an object are picked more often.
        starts = [0, *(index for index, token in enumerate(tokens) if token in "\n{")]
        for _ in range(rng.randint(1, 3)):
            at = rng.choice([rng.choice(starts) + rng.randrange(14), rng.randrange(len(tokens) + 1)])
            tokens[at : at + rng.choice([1, 1, 1, 0, 9, 9999])] = [rng.choice(PIECES + tokens[:9])]
        (path := tmp_path / "input").write_text("".join(tokens))
        check(path, rng)


@pytest.mark.parametrize("kind", ["npy", "npz", "pickled"])
def test_damaged_arrays(tmp_path, kind):
    named = {"keypoints": WALK[:2], "fps": 30, "track_id": [1, 1], "joint_names": NAMES, "intrinsics": [9, 9, 1, 1]}
    pickled = {
        "positions_2d": {"a": {"custom": [WALK[:2]]}},
        "metadata": {"video_metadata": {"a": {"w": 1280, "h": 720}}},
    }
    members = {}
    for name, values in {"npy": {"input": WALK[:2]}, "npz": named, "pickled": pickled}[kind].items():
        np.save(tmp_path / "member.npy", values)
        members[f"{name}.npy"] = (tmp_path / "member.npy").read_bytes()

    def damaged(data):
        at = rng.randrange(min(len(data), rng.choice([128, 400, 10**6])))
        return data[:at] + rng.choice([rng.randbytes(1), b"9", b"0", b""]) + data[at + 1 :]

    rng, path = random.Random(kind), tmp_path / "input"
    for _ in range(ROUNDS):
        # Damage within a member gets past the archive's checksums.
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, damaged(data) if rng.random() < 0.4 else data)
        if kind == "npy" or rng.random() < 0.3:
            path.write_bytes(damaged(members["input.npy"] if kind == "npy" else path.read_bytes()))
        check(path, rng)


@pytest.mark.parametrize(
    "content",
    [
        [{f"key{n}": 1} for n in range(3000)],
        [{f"{n}_{joint}": {"x": 1, "y": 2} for joint in "abc"} for n in range(300)],
        lines([[f"{axis}{n}" for n in range(4000) for axis in "xy"]]) + "1\n" * 2000,
        "," * 20_000,
    ],
    ids=["keys", "joints", "short rows", "columns"],
)
def test_a_small_file_cannot_ask_for_a_huge_table(tmp_path, content):
    with pytest.raises(ValueError, match=r"few in common|far fewer|more than 10,000"):
        load(tmp_path, content)
