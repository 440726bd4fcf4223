"""What people's own scripts and apps make of MediaPipe, PoseNet, Apple Vision, SLEAP, Sports2D and trackers."""

import json

import h5py
import numpy as np
import pytest
from keypoint_files import COCO, FLAT, FLAT_OTHER, MEDIAPIPE, NAMES, OTHER, SIZE, WALK, assert_places, lines, load

from hf_pose3d.formats.keypoints import load_keypoints

# x, y, z and visibility. The joints that COCO lacks lie on the nose, but for one toe.
LANDMARKS = COCO.convert(WALK / (*SIZE, 1), MEDIAPIPE)
LANDMARKS = np.where(np.isnan(LANDMARKS), LANDMARKS[:, :1], LANDMARKS)
LANDMARKS = np.insert(LANDMARKS, 2, np.linspace(-0.3, 0.2, 33), axis=-1)
LANDMARKS[:, 31, :2] = 0.25
KEYS = ("x", "y", "z", "visibility")
LABELS = [name.upper().replace("BIG_TOE", "FOOT_INDEX") for name in MEDIAPIPE.joint_names]
POINTS = [[dict(zip(KEYS, joint, strict=True)) for joint in person] for person in LANDMARKS.tolist()]
ROWS = LANDMARKS.reshape(12, -1).tolist()
WORLD = LANDMARKS - LANDMARKS[:, 23:25].mean(1, keepdims=True) * (1, 1, 1, 0)


def long_rows(labels):
    return [
        [n, label, *joint]
        for n, person in enumerate(LANDMARKS.tolist())
        for label, joint in zip(labels, person, strict=True)
    ]


MEDIAPIPE_FILES = {
    "numbered": lines([[f"L{n}_{key}" for n in range(33) for key in KEYS], *ROWS]),
    "from 1": lines(
        [["class", *(f"{key}{n}" for n in range(1, 34) for key in "xyzv")], *(["a", *row] for row in ROWS)]
    ),
    "named": lines([[f"PoseLandmark.{label}_{key}" for label in LABELS for key in KEYS], *ROWS]),
    "holistic": lines(
        [
            [f"{part}_{n}_{key}" for part in ("face", "pose") for n in range(33) for key in KEYS],
            *([1] * 132 + row for row in ROWS),
        ]
    ),
    "bare": lines(ROWS),
    "long": lines([["frame", "landmark_id", *KEYS], *long_rows(range(33))]),
    "long, named": lines([["frame_number", "landmark", *KEYS], *long_rows(LABELS)]),
    "long, by id": lines([["frame", "id", *KEYS], *long_rows(range(33))]),
    "long, in order": lines([["frame", *KEYS], *([row[0], *row[2:]] for row in long_rows(range(33)))]),
    "array": LANDMARKS,
    "array with z": LANDMARKS[..., :3],
    "lists": POINTS,
    "frames": {"fps": 30, "frames": [{"frame": n, "landmarks": person} for n, person in enumerate(POINTS)]},
    "tasks": [{"landmarks": [person], "worldLandmarks": [person[::-1]]} for person in POINTS],
    "by frame": {f"frame_{n}": dict(zip(LABELS, person, strict=True)) for n, person in enumerate(POINTS)},
    "by number": {str(n): {str(joint): point for joint, point in enumerate(person)} for n, person in enumerate(POINTS)},
    "numbers": [{"timestamp_ms": 40 * n, "pose_landmarks": person} for n, person in enumerate(LANDMARKS.tolist())],
    "flat": [{"id": n, "keypoints": row} for n, row in enumerate(ROWS)],
    "x, y, z": [dict(zip(LABELS, person, strict=True)) for person in LANDMARKS[..., :3].tolist()],
    "dated": {"file": "a.mp4", "timestamp": "2026-03-01", "frame_count": 12, "data": POINTS},
    "names apart": {"joint_names": LABELS, "keypoints": LANDMARKS[..., :2].tolist()},
    "records": [dict(zip(("frame", "name", *KEYS), row, strict=True)) for row in long_rows(LABELS)],
    "json lines": "\n".join(json.dumps({"frame": n, "pose": {"landmark": person}}) for n, person in enumerate(POINTS)),
}


@pytest.mark.parametrize("content", MEDIAPIPE_FILES.values(), ids=MEDIAPIPE_FILES)
def test_mediapipe(tmp_path, content):
    [clip] = load(tmp_path, content)
    assert clip.is_sequence and clip.frames.tolist() == list(range(12))
    assert_places(clip, WALK)
    assert clip.keypoints[0, clip.skeleton.index("left_big_toe"), :2].tolist() == [320, 180]


def test_mediapipe_lists_are_people_in_one_result_and_keep_time_across_results(tmp_path):
    [photo] = load(tmp_path, {"landmarks": [POINTS[0], POINTS[11]]})
    assert photo.frames.tolist() == [0, 0] and not photo.is_sequence
    [clip] = load(tmp_path, [{"landmarks": []}, None, *({"landmarks": [person]} for person in POINTS)])
    assert clip.frames.tolist() == list(range(2, 14))


@pytest.mark.parametrize(
    "content",
    [
        WORLD,
        lines([[f"{label}_{key}" for label in LABELS for key in KEYS], *WORLD.reshape(12, -1)]),
        lines(
            [[f"{label}_{key}" for label in LABELS for key in KEYS], *(np.add(LANDMARKS, (0, 0, 4, 0))).reshape(12, -1)]
        ),
        {"worldLandmarks": POINTS[:1]},
    ],
)
def test_metres_are_refused(tmp_path, content):
    with pytest.raises(ValueError, match="3D joints"):
        load(tmp_path, content)


def camel(name):
    return name[0] + name.title().replace("_", "")[1:]


def posenet(person):
    joints = [
        {"score": c, "part": camel(name), "position": {"x": x, "y": y}}
        for name, (x, y, c) in zip(NAMES, person.tolist(), strict=True)
    ]
    named = {joint["part"]: joint["position"] for joint in joints}
    return {"skeleton": [joints[5:7], joints[11:13]], "pose": {**named, "score": 0.7, "keypoints": joints}}


def movenet(person, **more):
    return {
        "keypoints": [
            {"y": y, "x": x, "score": c, "name": name} for name, (x, y, c) in zip(NAMES, person.tolist(), strict=True)
        ],
        **more,
    }


def test_posenet(tmp_path):
    [clip] = load(tmp_path, {"poses": [posenet(person) | {"timestamp": 900 + 40 * n} for n, person in enumerate(WALK)]})
    assert_places(clip, WALK)
    assert clip.times[[0, -1]] == pytest.approx([0.9, 1.34]) and clip.scores == pytest.approx([0.7] * 12)


def test_movenet_with_its_tracker(tmp_path):
    [clip] = load(tmp_path, [[movenet(b, id=7), movenet(a, id=3)] for a, b in zip(WALK, OTHER, strict=True)])
    assert_places(clip, OTHER, clip.track_ids == 7)
    assert clip.frames[clip.track_ids == 3].tolist() == list(range(12))


def test_ultralytics_json(tmp_path):
    def person(joints, track):
        box, columns = (
            {"x1": 1, "y1": 1, "x2": 9, "y2": 9},
            dict(zip(("x", "y", "visible"), joints.T.tolist(), strict=True)),
        )
        return {"name": "person", "class": 0, "confidence": 0.8, "box": box, "track_id": track, "keypoints": columns}

    [clip] = load(tmp_path, [[person(a, 3), person(b, 7)] for a, b in zip(WALK, OTHER, strict=True)], skeleton="coco17")
    assert_places(clip, OTHER, clip.track_ids == 7)


@pytest.mark.parametrize("is_turned", [False, True])
def test_apple_vision_names_bones_and_counts_y_upwards(tmp_path, is_turned):
    bones = {"nose": "head", "shoulder": "shoulder_1", "elbow": "forearm", "wrist": "hand"}
    bones |= {"hip": "upLeg", "knee": "leg", "ankle": "foot"}
    labels = [
        name.replace(part, bones.get(part, part)) + "_joint" for name, part in zip(NAMES, COCO.part_names, strict=True)
    ]
    poses = [
        {
            label: {"x": x, "y": y if is_turned else 1 - y, "confidence": c}
            for label, (x, y, c) in sorted(zip(labels, person, strict=True))
        }
        for person in (WALK / (*SIZE, 1)).tolist()
    ]
    [clip] = load(tmp_path, {"poses": [{"joints": joints, "frameNumber": n} for n, joints in enumerate(poses)]})
    assert_places(clip, WALK)


def test_sleap_gives_the_same_as_csv_and_as_hdf5(tmp_path):
    titles = [
        "track",
        "frame_idx",
        "instance.score",
        *(f"{name}.{axis}" for name in NAMES for axis in ("x", "y", "score")),
    ]
    rows = [[f"track_{k}", n, 0.8, *flat[n]] for n in range(12) for k, flat in ((1, FLAT), (4, FLAT_OTHER)) if n != 8]
    people = np.stack([WALK, OTHER]).transpose(0, 3, 2, 1)
    people[..., 8] = np.nan
    with h5py.File(tmp_path / "clip.h5", "w") as file:
        file.update(tracks=people[:, :2], point_scores=people[:, 2], instance_scores=np.full((2, 12), 0.8))
        file.update(node_names=np.array(NAMES, "S"), track_names=np.array(["track_1", "track_4"], "S"))
    for [clip] in (load(tmp_path, lines([titles, *rows])), load_keypoints(tmp_path / "clip.h5", image_size=SIZE)):
        assert_places(clip, np.delete(OTHER, 8, 0), clip.track_ids == 4)
        assert 8 not in clip.frames and clip.scores == pytest.approx([0.8] * 22)


def test_sports2d_pixels_are_read_and_its_metres_refused(tmp_path):
    markers = [name.title().replace("Left_", "L").replace("Right_", "R") for name in NAMES] + [
        "Hip",
        "Head",
        "RBigToe",
        "LHeel",
    ]

    def trc(scale, depth):
        points = np.concatenate([WALK, WALK[:, :4]], 1) * (scale, scale, depth)
        above = [
            ["PathFileType", 4, "(X/Y/Z)", "walk.trc"],
            ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"],
            [60, 60, 12, 21, "m"],
        ]
        above += [["Frame#", "Time", *(cell for marker in markers for cell in (marker, "", "")), ""]]
        above += [["", "", *(f"{axis}{n}" for n in range(1, 22) for axis in "XYZ")]]
        return lines([*above, *([n, n / 60, *person.ravel()] for n, person in enumerate(points))], "\t")

    [clip] = load(tmp_path, trc(1, 0), "walk_px_person02.trc")
    assert_places(clip, WALK)
    assert clip.skeleton.joint_names[17:] == ("pelvis", "head_top", "right_big_toe", "left_heel")
    assert (clip.times[6], clip.track_ids[0]) == (0.1, 2)
    for text in (trc(0.004, 0), trc(1, 50)):
        with pytest.raises(ValueError, match="_px_"):
            load(tmp_path, text)


@pytest.mark.parametrize(("extras", "ids", "scores"), [([7], [7], None), ([0.5], None, [0.5]), ([0.5, 7], [7], [0.5])])
def test_the_last_values_of_an_ultralytics_line(tmp_path, extras, ids, scores):
    for number, person in enumerate(WALK / (*SIZE, 1), 31):
        (tmp_path / f"clip_{number}.txt").write_text(lines([[0, 0.5, 0.5, 0.2, 0.4, *person.ravel(), *extras]], " "))
    [clip] = load_keypoints(tmp_path, image_size=SIZE)
    assert clip.frames[0] == 30
    assert [None if own is None else np.unique(own).tolist() for own in (clip.track_ids, clip.scores)] == [ids, scores]


def test_the_ids_and_frames_of_json_tools_are_kept(tmp_path):
    pair = [(n, track, people[n]) for n in range(12) for track, people in ((7, OTHER), (3, WALK))]
    alphapose = [
        {"image_id": f"{60 + n}.jpg", "idx": str(track), "keypoints": p.ravel().astype(str).tolist()}
        for n, track, p in pair
    ]
    instances = [
        {"track_id": track, "keypoints": p[:, :2].tolist(), "keypoint_scores": [1] * 17} for _, track, p in pair
    ]
    mmpose = [{"frame_id": 60 + n, "instances": instances[2 * n : 2 * n + 2]} for n in range(12)]
    (folder := tmp_path / "openpose").mkdir()
    for n in range(12):
        people = [
            {"person_id": [track], "pose_keypoints_2d": p.ravel().tolist()} for _, track, p in pair[2 * n : 2 * n + 2]
        ]
        (folder / f"clip_{60 + n:012d}_keypoints.json").write_text(json.dumps({"people": people}))
    found = (
        load(tmp_path, alphapose) + load(tmp_path, mmpose, skeleton="coco17") + load_keypoints(folder, "coco17", SIZE)
    )
    for clip in found:
        assert clip.frames[clip.track_ids == 3].tolist() == list(range(60, 72))
        assert_places(clip, WALK, clip.track_ids == 3)


def test_coco_numbers_may_be_text_and_a_size_may_be_blank(tmp_path):
    images = [
        {"id": "1", "file_name": "a.jpg", "width": "1280", "height": "720"},
        {"id": 2, "file_name": "b.jpg", "width": None},
    ]
    people = [
        {"image_id": n, "iscrowd": crowd, "score": "0.01", "keypoints": FLAT[0]} for n, crowd in ((1, "0"), (2, "1"))
    ]
    first, second = load(tmp_path, {"images": images, "annotations": people})
    assert (first.scores.tolist(), len(second.keypoints), second.image_size) == ([0.01], 0, SIZE)
    with pytest.raises(ValueError, match="--image-size"):
        load(tmp_path, {"images": images, "annotations": people}, image_size=None)


def test_confidences_in_a_list_of_their_own(tmp_path):
    frames = [{"keypoints": [person[:, :2].tolist()], "scores": [[0.05] + [0.8] * 16]} for person in WALK]
    [clip] = load(tmp_path, frames, skeleton="coco17")
    assert clip.keypoints[11, :2, 2] == pytest.approx([0.05, 0.8])


def test_label_studio_gives_its_image_size(tmp_path):
    regions = [
        {"type": "keypointlabels", "original_width": 1280, "original_height": 720}
        | {"value": {"x": x / 12.8, "y": y / 7.2, "keypointlabels": [name]}}
        for name, (x, y, _) in zip(NAMES, WALK[0].tolist(), strict=True)
    ]
    tasks = [{"data": {"image": "/data/ann.jpg"}, "annotations": [{"result": regions}]}]
    [photo] = load(tmp_path, tasks, image_size=None)
    assert (photo.name, photo.image_size) == ("ann.jpg", SIZE)
    assert_places(photo, WALK[:1])


def test_of_several_coco_categories_the_people_are_lifted(tmp_path):
    categories = [{"id": 1, "name": "racket", "keypoints": ["tip", "grip"]}, {"id": 2, "keypoints": NAMES}]
    labels = [{"image_id": 1, "category_id": n, "keypoints": values} for n, values in ((1, [5] * 6), (2, FLAT[0]))]
    [photo] = load(tmp_path, {"images": [{"id": 1, "file_name": "a"}], "annotations": labels, "categories": categories})
    assert_places(photo, WALK[:1])
    assert photo.notes[0].endswith("not used: racket.")
