import numpy as np
from helpers import BODY, STANDING, run_script, write_coco
from PIL import Image
from scipy.io import savemat

from hf_pose3d import Camera, get_skeleton
from hf_pose3d.data import open_images

LSPET_ORDER = [("right", "ankle knee hip"), ("left", "hip knee ankle")]
LSPET_ORDER += [("right", "wrist elbow shoulder"), ("left", "shoulder elbow wrist")]


def test_the_lifter_labels_training_images_only(tmp_path):
    file = write_coco(tmp_path / "coco", 3, get_skeleton("coco17"))
    options = "--train", file, "--validation", file, "--lifter", "dcgct-body", "--output-dir", tmp_path / "out"
    run_script("datasets_scripts/prepare_coco.py", *options)
    (tmp_path / "coco").rename(tmp_path / "moved")
    train, validation = (open_images(tmp_path / "out")[split][0] for split in ("train", "validation"))
    [lifted], [plain] = train["annotations"], validation["annotations"]
    assert train["image"].size == (96, 64) and lifted["keypoints"][:51] == plain["keypoints"][:51]
    assert (lifted["keypoints"][53::3], plain["keypoints"][53::3]) == ([1] * 4, [0] * 4)
    assert len(lifted["keypoints_3d"]) == 63 and plain["keypoints_3d"] is None


def test_lspet_has_one_person_and_ignores_the_rest_of_the_photo(tmp_path):
    (tmp_path / "images").mkdir()
    order = [f"{side}_{part}" for side, parts in LSPET_ORDER for part in parts.split()] + ["neck", "head_top"]
    pixels = Camera.for_image((200, 300)).project(STANDING + np.array([0, 0, 4]))
    joints = np.insert(pixels[[BODY.index(name) for name in order]], 2, 1, axis=1)
    savemat(tmp_path / "joints.mat", {"joints": np.stack([joints * (1, 1, 0), joints], -1)})
    Image.new("RGB", (200, 300)).save(tmp_path / "images" / "im00002.jpg")
    run_script("datasets_scripts/prepare_lspet.py", "--root", tmp_path, "--output-dir", tmp_path / "out")

    [row] = open_images(tmp_path / "out")["train"]
    person, *around = row["annotations"]
    np.testing.assert_allclose(np.reshape(person["keypoints"], (-1, 3))[5:17, :2], pixels[5:17], atol=1e-3)
    boxes = np.array([region["bbox"] for region in around if region["iscrowd"]])
    for point, is_ignored in (((5, 150), True), ((195, 150), True), ((100, 5), True), ((100, 150), False)):
        assert ((point >= boxes[:, :2]) & (point <= boxes[:, :2] + boxes[:, 2:])).all(1).any() == is_ignored
