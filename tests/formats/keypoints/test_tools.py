"""One walk, written as each tool writes it, lifts to the same poses."""

import json

import numpy as np
import pytest
import transformers
from helpers import random_people, walking

from hf_pose3d import Camera, DCGCTConfig, DCGCTModel, Poses, get_skeleton
from hf_pose3d.formats.keypoints import load_keypoints
from hf_pose3d_cli import main

SIZE, COCO = (640, 480), get_skeleton("coco17")
WALK = np.insert(Camera.for_image(SIZE).project(walking(12))[:, :17], 2, 0.9, axis=-1).round(3)
NAMES = list(COCO.joint_names)


def rows(table, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in table)


def openpose(path):
    path.mkdir()
    for frame, person in enumerate(np.nan_to_num(COCO.convert(WALK, get_skeleton("openpose18")))):
        people = [{"person_id": [-1], "pose_keypoints_2d": person.ravel().tolist()}, {"pose_keypoints_2d": []}]
        (path / f"clip_{frame:012d}_keypoints.json").write_text(json.dumps({"version": 1.3, "people": people}))


def alphapose(path):
    entries = [
        {"image_id": f"{n}.jpg", "keypoints": p.ravel().tolist(), "score": 3, "idx": [0.0]} for n, p in enumerate(WALK)
    ]
    path.write_text(json.dumps(sorted(entries, key=lambda entry: entry["image_id"])))


def mmpose(path):
    people = [{"keypoints": person[:, :2].tolist(), "keypoint_scores": person[:, 2].tolist()} for person in WALK]
    frames = [{"frame_id": number, "instances": [person]} for number, person in enumerate(people, 1)]
    path.write_text(json.dumps({"meta_info": {"dataset_name": "coco"}, "instance_info": frames}), encoding="utf-8-sig")


def ultralytics(path):
    path.mkdir()
    for number, person in enumerate(WALK / (*SIZE, 1), 1):
        (path / f"clip_{number}.txt").write_text(rows([[0, 0.5, 0.5, 0.2, 0.4, *person.ravel()]], " "))


def videopose3d(path):
    metadata = {"layout_name": "coco", "video_metadata": {"clip.mp4": {"w": 640, "h": 480}}}
    with path.open("wb") as file:
        np.savez(file, positions_2d={"clip.mp4": {"custom": [WALK[..., :2]]}}, metadata=metadata)


def detectron(path):
    keypoints = np.empty((12, 2), object)
    for frame, person in enumerate(WALK):
        keypoints[frame] = [], np.insert(person, 2, 0, axis=1).T[None]
    with path.open("wb") as file:
        np.savez(file, keypoints=keypoints, boxes=keypoints, metadata={"w": 640, "h": 480})


def deeplabcut(path):
    parts = [name.replace("_", " ").title() for name in NAMES for _ in range(3)]
    headers = [
        ["scorer", *["net"] * 51],
        ["individuals", *["ann"] * 51],
        ["bodyparts", *parts],
        ["coords", *["x", "y", "likelihood"] * 17],
    ]
    path.write_text(rows([*headers, *([frame, *person.ravel()] for frame, person in enumerate(WALK))]), newline="\r\n")


def spreadsheet(path):
    titles = ["Frame", *(f"{name.upper()}_{axis}" for name in NAMES for axis in ("X", "Y", "Score"))]
    table = rows(
        [titles, ["", *["px", "px", "share"] * 17], *([frame, *person.ravel()] for frame, person in enumerate(WALK))],
        ";",
    ).replace(".", ",")
    path.write_text(f"Trial 3\n\n{table};;;\n", encoding="utf-8-sig")


def npy(path):
    with path.open("wb") as file:
        np.save(file, WALK)


def bare_csv(path):
    path.write_text(rows([range(51), *WALK.reshape(12, -1)]))


@pytest.mark.parametrize(
    "write", [openpose, alphapose, mmpose, ultralytics, videopose3d, detectron, deeplabcut, spreadsheet, npy, bare_csv]
)
def test_each_format_is_known_by_its_content(lift, tmp_path, write):
    write(path := tmp_path / "unnamed")
    poses = lift(path, image_size=SIZE, fps=25, **({"skeleton": "coco17"} if write in (npy, bare_csv) else {}))
    expected = lift(WALK, skeleton="coco17", image_size=SIZE, fps=25).keypoints_3d[np.argsort(np.argsort(poses.frame))]
    assert sorted(poses.time * 25) == pytest.approx(range(12)) and not poses.track_id.any()
    np.testing.assert_allclose(poses.keypoints_3d, expected, atol=1e-3)


def test_numbered_photos_are_not_a_sequence(lift, tmp_path, rng):
    people = np.insert(
        Camera.for_image(SIZE).project(random_people(3, rng, 0) + np.c_[[-1.5, 1.5, -1.5], [0] * 3, [0] * 3][:, None]),
        2,
        1,
        axis=-1,
    )
    entries = [{"image_id": number, "keypoints": person[:17].ravel().tolist()} for number, person in enumerate(people)]
    (path := tmp_path / "results.json").write_text(json.dumps(entries))
    poses = lift(path, image_size=SIZE, fps=30)
    assert ([source.name for source in poses.sources], poses.track_id.tolist()) == (["0", "1", "2"], [-1] * 3)


def test_the_command_writes_motion(tmp_path, capsys):
    alphapose(tmp_path / "walk.json")
    outputs = f"-o {tmp_path}/out.bvh -o {tmp_path}/out.csv"
    assert main(f"lift {tmp_path}/walk.json --image-size 640x480 --height 1.9 {outputs}".split()) == 0
    assert "30 is assumed" in capsys.readouterr().err and "Frames: 12" in (tmp_path / "out.bvh").read_text()
    assert Poses.load(tmp_path / "out.csv").root[:, 2] == pytest.approx(5 * 1.9 / 1.7, rel=0.06)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"people": [{"pose_keypoints_2d": [5] * 75}]}), "--skeleton body25 or body25b.*--image-size"),
        (json.dumps({"instance_info": [{"keypoints": [[0, 0, 0]]}]}), "3D predictions"),
        ("nose_x,nose_y,nose_z\n1,2,3", "3D joints"),
        ("1,2,3\n4,oops,6\n7,8,9", "line 2 has 'oops'"),
        ('{"some": "thing"}', "not in the JSON layout"),
        ("", "no rows of numbers"),
        ("[1, 2", "cannot be read"),
    ],
)
def test_refusals_name_their_cause(lift, tmp_path, content, message):
    (path := tmp_path / "input").write_text(content)
    with pytest.raises(ValueError, match=message):
        lift(path)


def test_a_video_model_sees_each_tracks_neighbouring_frames(tmp_path):
    model = DCGCTModel(DCGCTConfig(skeleton="body", num_frames=3, hidden_size=40, num_hidden_layers=1)).eval()
    lift = transformers.pipeline("pose-lifting", model, feature_extractor=model.default_processor())
    npy(path := tmp_path / "walk.npy")
    options = {"skeleton": "coco17", "image_size": SIZE, "fps": 30, "smooth": False}
    np.testing.assert_allclose(lift(path, **options).keypoints_3d, lift(WALK, **options).keypoints_3d, atol=1e-5)


def test_earlier_results_in_a_folder_are_passed_over(lift, tmp_path):
    openpose(folder := tmp_path / "clip")
    poses = lift(folder, image_size=SIZE, fps=25)
    for name in ("out.json", "out.csv", "out.npz"):
        poses.save(folder / name)
    [clip] = load_keypoints(folder, image_size=SIZE)
    assert len(clip.frames) == 12 and "out.csv, out.json, out.npz" in clip.notes[0]
    with pytest.raises(ValueError, match="a 3D result already"):
        load_keypoints(folder / "out.csv")
