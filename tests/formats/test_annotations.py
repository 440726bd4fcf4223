import json
import warnings
from contextlib import suppress

import numpy as np
import pytest
import yaml
from helpers import STANDING
from PIL import Image

from hf_pose3d import Camera, get_skeleton
from hf_pose3d.data import open_images
from hf_pose3d.data.schemas import skeleton_of

COCO = get_skeleton("coco17")
SIZE = (200, 100)
# Two people side by side, with the first one's left ear unlabelled.
PEOPLE = np.array([Camera.for_image(SIZE).project(STANDING[:17] + np.array([x, 0, 5])) for x in (-1, 1)])
FLAGGED = np.insert(PEOPLE, 2, 2, axis=2)
FLAGGED[0, 3] = 0
BOXES = np.hstack([PEOPLE.min(1) - 2, np.ptp(PEOPLE, axis=1) + 4])


def put(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        Image.new("RGB", SIZE).save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8-sig")
    return path


def assert_both_people(split):
    row = split[0]
    assert skeleton_of(row) == COCO and row["image_size"] == list(SIZE)
    np.testing.assert_allclose(
        [person["keypoints"] for person in row["annotations"]], FLAGGED.reshape(2, -1), atol=1e-3
    )
    np.testing.assert_allclose([person["bbox"] for person in row["annotations"]], BOXES, atol=1e-3)


def coco(name, *other_categories):
    return {
        "categories": [{"id": 1, "name": "person", "keypoints": COCO.joint_names}, *other_categories],
        "images": [{"id": 0, "file_name": name, "width": SIZE[0], "height": SIZE[1]}],
        "annotations": [
            {"image_id": 0, "category_id": 1, "keypoints": joints.ravel().tolist(), "bbox": [str(v) for v in box]}
            for joints, box in zip(FLAGGED, BOXES, strict=True)
        ],
    }


@pytest.mark.parametrize(
    ("file", "images"),
    [
        ("annotations/person_keypoints_{}.json", "images/{}"),  # CVAT
        ("annotations/person_keypoints_{}2017.json", "{}2017"),  # COCO
        ("{}/_annotations.coco.json", "{}"),  # Roboflow
    ],
)
def test_an_exports_folder_gives_its_own_splits(tmp_path, file, images):
    for subset in ("Train", "valid"):
        put(tmp_path / images.format(subset) / "day 1" / f"{subset}.jpg")
        put(tmp_path / file.format(subset), coco(f"day 1\\{subset}.jpg", {"id": 0, "name": "placeholder"}))
    splits = open_images(tmp_path, validation_fraction=0.9)
    assert {name: split["name"][0] for name, split in splits.items()} == {
        "train": "Train.jpg",
        "validation": "valid.jpg",
    }
    assert_both_people(splits["validation"])
    assert_both_people(open_images(tmp_path / file.format("Train"))["train"])


def test_images_of_missing_folders_are_not_taken_for_one_another(tmp_path):
    content = coco("first/1.jpg")
    content["images"].append(content["images"][0] | {"id": 1, "file_name": "second/1.jpg"})
    put(tmp_path / "1.jpg")
    with pytest.raises(FileNotFoundError, match=r"second/1\.jpg, which is not in"):
        open_images(put(tmp_path / "a.json", content))


def with_second_skeleton(folder, name, joints, links=()):
    content = coco("a.jpg", {"id": 7, "name": name, "keypoints": joints, "skeleton": links})
    content["annotations"].append({"image_id": 0, "category_id": 7, "keypoints": [9, 9, 2] * len(joints)})
    put(folder / "a.jpg")
    return put(folder / "a.json", content)


def test_of_several_skeletons_the_person_is_taken(tmp_path):
    with pytest.warns(UserWarning, match="using person, and leaving out skis"):
        assert_both_people(open_images(with_second_skeleton(tmp_path, "skis", ["left_tip", "right_tip"]))["train"])


def test_two_human_skeletons_need_a_choice_and_links_may_skip_numbers(tmp_path):
    joints = ["left_hip", "right_hip", "left knee", "right_knee", "pedal"]
    path = with_second_skeleton(tmp_path, "cyclist", joints, [[1, 2], [1, 4], [2, 5], [4, 6]])
    with pytest.raises(ValueError, match=r"person, cyclist have different joints.*a\.json:person"):
        open_images(path)
    [row] = open_images(f"{path}:cyclist")["train"]
    assert (len(row["annotations"]), skeleton_of(row).parents) == (1, (-1, 0, 0, 1, 2))


def yolo(folder, width=3, joints=FLAGGED, **config):
    centred = np.hstack([BOXES[:, :2] + BOXES[:, 2:] / 2, BOXES[:, 2:]]) / (SIZE * 2)
    rows = np.hstack([np.zeros((2, 1)), centred, (joints / (*SIZE, 1))[..., :width].reshape(2, -1)])
    for split in ("train", "val"):
        put(folder / "images" / split / "a.1.JPG")
        put(folder / "labels" / split / "a.1.txt", "\r\n\r\n".join(" ".join(map(str, row)) for row in rows))
    put(folder / "images" / "train" / "nobody.png")
    usual = {"train": "images/train", "val": "images/val", "kpt_shape": [17, width], "names": {0: "person"}}
    return put(folder / "data.yaml", yaml.safe_dump(usual | {"flip_idx": COCO.mirror_order} | config))


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"width": 2},
        {"path": "/content/gone", "train": "../images/train", "val": ["C:\\gone\\images\\val"]},
        {"train": "train.txt", "names": ["player"]},
        {"flip_idx": None, "kpt_names": {0: [name.replace("_", " ").title() for name in COCO.joint_names]}},
    ],
)
def test_a_yolo_dataset(tmp_path, config):
    put(tmp_path / "train.txt", "data/images/train/a.1.JPG\n./images/train/nobody.png\n")
    splits = open_images(yolo(tmp_path, **config))
    assert [[len(people) for people in split["annotations"]] for split in splits.values()] == [[2, 0], [2]]
    assert_both_people(splits["train"])


def test_yolo_never_validates_on_its_training_images(tmp_path):
    assert list(open_images(yolo(tmp_path, val="images/train").parent)) == ["train"]


def test_unnamed_yolo_joints_are_cocos_only_if_they_lie_so(tmp_path):
    with pytest.warns(UserWarning, match="read as those"):
        assert_both_people(open_images(yolo(tmp_path, flip_idx=list(range(17))))["train"])
    for order in (COCO.mirror_order, np.arange(17)[::-1]):
        with pytest.raises(ValueError, match="does not name its 17 joints"):
            open_images(yolo(tmp_path, joints=FLAGGED[:, order], flip_idx=None))


def test_yolos_other_classes_are_left_out_and_bad_lines_are_named(tmp_path):
    path, labels = yolo(tmp_path, names=["person", "dog"]), tmp_path / "labels" / "train" / "a.1.txt"
    text = labels.read_text(encoding="utf-8-sig")
    put(labels, text + "\n1" + " 0.5" * 55)
    with pytest.warns(UserWarning, match="leaving out dog"):
        assert_both_people(open_images(path)["train"])
    for line, cause in (("0" + " 0.5" * 56, "56 finite numbers, not 57"), ("0" + " 50" * 55, "fractions")):
        put(labels, f"{text}\n{line}")
        with pytest.raises(ValueError, match=rf"line 4 of .*a\.1\.txt.*{cause}"):
            open_images(path)


def label_studio(link="parent", boxes=BOXES):
    results, common = [], {"original_width": SIZE[0], "original_height": SIZE[1]}
    for person, (box, joints) in enumerate(zip(boxes / (SIZE * 2) * 100, FLAGGED / (*SIZE, 1) * 100, strict=True)):
        value = dict(zip(("x", "y", "width", "height"), box, strict=True)) | {"rectanglelabels": ["Person"]}
        results.append(common | {"id": f"box{person}", "type": "rectanglelabels", "value": value})
        for name, (x, y, flag) in sorted(zip(COCO.joint_names, joints.tolist(), strict=True)):
            value = {"x": x, "y": y, "width": 0.4, "keypointlabels": [name.title()]}
            point = common | {"id": f"{name}{person}", "type": "keypointlabels", "value": value}
            results += [point | ({"parentID": f"box{person}"} if link == "parent" else {})] * bool(flag)
            results += [{"type": "relation", "from_id": point["id"], "to_id": f"box{person}"}] * (link == "relation")
    return [
        {
            "data": {"img": "/data/upload/1/0a1b2c3d-my%20photo.jpg"},
            "annotations": [{"result": []}, {"result": results}],
        },
        {"data": {"img": "skipped.jpg"}, "annotations": [{"result": [], "was_cancelled": True}]},
        {"data": {"img": "not_yet.jpg"}, "annotations": []},
    ]


@pytest.mark.parametrize("link", ["parent", "relation", "position"])
def test_label_studios_points_join_their_boxes(tmp_path, link):
    put(tmp_path / "images" / "my photo.jpg")
    train = open_images(put(tmp_path / "project.json", label_studio(link)))["train"]
    assert len(train) == 1
    assert_both_people(train)


MERGED = coco("a.jpg", {"id": 2, "name": "Person"}) | {"info": {"contributor": "Label Studio"}}
MERGED["annotations"][1:] = [{"image_id": 0, "category_id": 2}] * 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", label_studio("position", np.array([[0, 0, *SIZE]] * 2)), "does not say whose the points"),
        ("a.json", [{"img": "a.jpg", "kp-1": []}], "rather than JSON-MIN"),
        ("a.json", MERGED, "merged the people"),
        ("annotations.xml", "<annotations/>", "export as COCO Keypoints"),
        ("data.yaml", "train: images", "no kpt_shape"),
    ],
)
def test_what_cannot_be_read_safely_says_what_to_do(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        open_images(put(tmp_path / name, content))


def mutate(value, rng):
    """With one part, at any depth, dropped or replaced."""
    if not isinstance(value, dict | list | tuple) or not value or rng.random() < 0.15:
        odd = [None, "", "x", -1, 0, 1e300, 10**30, np.nan, [], {}, [[1]], [None], {"a": 1}, True]
        return odd[rng.integers(len(odd))]
    copy = dict(value) if isinstance(value, dict) else list(value)
    key = (list(copy) if isinstance(copy, dict) else range(len(copy)))[rng.integers(len(copy))]
    copy[key] = mutate(copy[key], rng)
    if rng.random() < 0.1:
        del copy[key]
    return copy


def test_random_mistakes_give_a_dataset_or_a_message(tmp_path, rng, attempts=60):
    put(tmp_path / "my photo.jpg")
    config = yaml.safe_load(yolo(tmp_path, kpt_names={0: list(COCO.joint_names)}).read_bytes())
    for name, content in (("a.json", coco("my photo.jpg")), ("a.json", label_studio()[:1]), ("data.yaml", config)):
        for _ in range(attempts):
            with suppress(ValueError, FileNotFoundError), warnings.catch_warnings(action="ignore"):
                assert len(open_images(put(tmp_path / name, json.dumps(mutate(content, rng))))["train"])
