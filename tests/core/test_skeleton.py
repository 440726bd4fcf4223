import json

import numpy as np
import pytest
from helpers import BODY, STANDING

from hf_pose3d import Skeleton, get_skeleton
from hf_pose3d.core import SKELETONS, skeleton_to_config
from hf_pose3d.core.foreign_skeletons import skeleton_from_names


def source_indices(source, target):
    return get_skeleton(source).convert(np.arange(len(get_skeleton(source)))[:, None], get_skeleton(target))[:, 0]


@pytest.mark.parametrize("name", SKELETONS)
def test_named_skeletons_are_symmetric_trees(name):
    skeleton = get_skeleton(name)
    assert name in ("body", "body_feet") or name.rstrip("b").endswith(str(len(skeleton)))
    mirror = skeleton.mirror_order
    assert {(mirror[parent], mirror[child]) for parent, child in skeleton.bones} == set(skeleton.bones)
    assert get_skeleton(json.loads(json.dumps(skeleton.to_dict()))) is skeleton


def test_orders_agree_with_the_published_tables():
    assert get_skeleton("h36m17").parents == (-1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15)
    assert source_indices("mupots17", "mpi15").tolist() == [1, 0, 14, 5, 6, 7, 11, 12, 13, 2, 3, 4, 8, 9, 10]
    assert source_indices("coco17", "mpi15")[3:].tolist() == [5, 7, 9, 11, 13, 15, 6, 8, 10, 12, 14, 16]
    assert source_indices("halpe26", "h36m17")[8:].tolist() == [18, 0, 17, 5, 7, 9, 6, 8, 10]
    assert source_indices("body25", "coco17").tolist() == [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11]
    assert source_indices("openpose18", "coco17").tolist() == [
        0,
        15,
        14,
        17,
        16,
        5,
        2,
        6,
        3,
        7,
        4,
        11,
        8,
        12,
        9,
        13,
        10,
    ]
    assert source_indices("mediapipe33", "coco17").tolist() == [0, 2, 5, 7, 8, *range(11, 17), *range(23, 29)]


def test_joints_that_coco_lacks_are_derived_only_when_asked():
    coco = get_skeleton("coco17")
    assert np.isnan(coco.convert(STANDING[:17], BODY)[17:]).all()
    np.testing.assert_allclose(coco.convert(STANDING[:17], BODY, derive=True), STANDING, atol=0.03)


def test_a_custom_skeleton_finds_its_mirror_pairs_and_survives_json():
    bird = Skeleton.from_tree({"body": None, "left_wing": "body", "tail": "body", "right_wing": "body"})
    assert bird.mirror_order == [0, 3, 2, 1]
    assert get_skeleton(json.loads(json.dumps(skeleton_to_config(bird)))) == bird


@pytest.mark.parametrize(
    ("names", "parents"), [("aa", (-1, 0)), ("ab", (-1, -1)), ("abc", (-1, 2, 1)), ("ab", (-1,)), ("ab", (-1, 5))]
)
def test_anything_but_a_tree_is_refused(names, parents):
    with pytest.raises(ValueError, match="skeleton"):
        Skeleton(tuple(names), parents)


def test_other_names_count_on_a_person_only():
    limbs = ["LSHOULDER", "rshoulder", "kneeLeft", "pose_right_knee"]
    person = skeleton_from_names([*limbs, "Hip", "Nose", "Head", "LEFT_FOOT_INDEX", "REAR", "RFoot", "LFoot", "LAnkle"])
    assert " ".join(person.joint_names) == (
        "left_shoulder right_shoulder left_knee right_knee pelvis nose head_top left_big_toe right_ear right_ankle "
        "left_foot left_ankle"
    )
    assert skeleton_from_names(["root", "front", "rear"]).joint_names == ("root", "front", "rear")
