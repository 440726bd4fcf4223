from pathlib import Path

import numpy as np
import pytest
from helpers import BODY, write_coco, write_joint_pairs

from hf_pose3d.core.foreign_skeletons import normalise_joint_name, skeleton_from_names
from hf_pose3d.data import open_images, open_sequences
from hf_pose3d.data.schemas import skeleton_of


def edit_person(key, change):
    return lambda content: content["annotations"][2].update(
        {key: change(np.array(content["annotations"][2][key])).tolist()}
    )


def unlabel(content, people=slice(None)):
    for person in content["annotations"][people]:
        del person["keypoints"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content["images"][3].update(file_name="gone.jpg"), r"gone\.jpg, which is not in"),
        (lambda content: content["images"][3].update(width=960), r"3\.png is \(96, 64\) pixels"),
        (lambda content: content.pop("annotations"), "lacks the key 'annotations'"),
        (unlabel, "No joint is labelled"),
        (edit_person("keypoints", lambda values: values[:-3]), r"Annotation 2 of 1\.png .* has 60 keypoint values"),
        (
            edit_person("keypoints", lambda values: values / 100),
            r"Person 2 of 1\.png has 2D joints that look normalised",
        ),
        (edit_person("keypoints_3d", lambda values: values * 1000), r"Person 2 of 1\.png spans .* not millimetres"),
        (
            edit_person("keypoints_3d", lambda values: values.reshape(-1, 3) * (1, -1, 1)),
            r"Person 2 of 1\.png: .* project",
        ),
    ],
)
def test_bad_images_are_named(tmp_path, change, message):
    with pytest.raises((ValueError, OSError), match=message):
        open_images(write_coco(tmp_path, with_3d=True, change=change))


def test_boxes_crowds_other_classes_and_a_bom_are_ordinary(tmp_path):
    def change(content):
        unlabel(content, slice(2))
        content["annotations"][3]["iscrowd"] = 1
        content["categories"].append({"id": 2, "name": "car"})
        content["annotations"].append({"image_id": 0, "category_id": 2, "bbox": [0, 0, 5, 5]})

    path = Path(write_coco(tmp_path, change=change))
    path.write_text(path.read_text(), encoding="utf-8-sig")
    splits = open_images(path, validation_fraction=0.25)
    assert (len(splits["train"]), len(splits["validation"])) == (8, 2)
    assert not set(splits["train"]["name"]) & set(splits["validation"]["name"])
    assert len(splits["train"][0]["annotations"]) == 1 and skeleton_of(splits["train"][0]) is BODY


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"keypoints_3d": lambda points: points * 100}, r"row \d+, spans .* not millimetres or centimetres"),
        ({"keypoints_3d": lambda points: points[:, :16]}, r"coco17 needs keypoints_2d \(N, 17"),
        ({"keypoints_3d": lambda points: points[:, ::-1]}, r"row 0 and 59 more: .* project"),
        ({"keypoints_3d": lambda points: points * np.nan}, "No joint is labelled"),
        ({"intrinsics": lambda _: (1500, 1500, 320, 240)}, "project"),
        ({"skeleton": lambda _: None}, "does not tell the order"),
        ({"image_size": lambda _: None}, "lacks the arrays image_size"),
        ({"skeleton": lambda _: np.array([{}])}, "pickle"),
    ],
)
def test_bad_joint_pairs_are_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=rf"pairs\.npz.*{message}"):
        open_sequences(write_joint_pairs(tmp_path / "pairs.npz", **changes))


def test_root_relative_joints_are_accepted(tmp_path):
    path = write_joint_pairs(tmp_path / "pairs.npz", keypoints_3d=lambda p: p - p[:, 11:13].mean(1, keepdims=True))
    assert [split["name"][0] for split in open_sequences(path, 0.1).values()] == ["pairs[0:54]", "pairs[54:60]"]


@pytest.mark.parametrize("name", ["LBigToe", "Left Big Toe", "big-toe.L", "L_BIG_TOE", "leftBigToe", " left_big_toe"])
def test_other_tools_spellings(name):
    assert normalise_joint_name(name) == "left_big_toe"


def test_links_with_a_loop_and_a_gap_become_a_tree():
    skeleton = skeleton_from_names(["Nose", "LShoulder", "RShoulder", "LElbow", "Ball"], [(0, 1), (0, 2), (1, 2)])
    assert (skeleton.parents, skeleton.mirror_pairs) == ((-1, 0, 0, 1, 0), ((1, 2),))
