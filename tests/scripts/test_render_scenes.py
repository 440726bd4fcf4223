import numpy as np
import pytest
from helpers import ROOT, run_script
from PIL import Image
from scipy.ndimage import binary_dilation
from scipy.spatial.transform import Rotation

from hf_pose3d import Camera, get_skeleton
from hf_pose3d.data import open_images

BODY = get_skeleton("body_feet")
IS_FOOT = np.isin(BODY.part_names, ["big_toe", "heel"])
BACKGROUND = (0, 255, 0)


@pytest.fixture(scope="module")
def bodies(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANNY_CACHE_DIR", str(tmp_path_factory.mktemp("anny")))
        patch.syspath_prepend(ROOT / "datasets_scripts")
        from rendering import bodies

        yield bodies


def test_bodies_are_clothed_adults_who_follow_the_capture(bodies, rng):
    from anny.shape_distribution import SimpleShapeDistribution
    from rendering.clothes import Wardrobe
    from torch import tensor

    model = bodies.BodyModel()
    ages = SimpleShapeDistribution(model.model).morphological_age_mapping
    assert ages.anny_to_morphological_age(tensor(bodies.ADULT_AGES)).min() > 18

    turns = dict.fromkeys(bodies.DRIVERS.values(), np.eye(3))
    turns["lForeArm"] = Rotation.from_euler("y", -90, degrees=True).as_matrix()
    for _ in range(10):
        body = model.draw(turns, rng)
        joint = dict(zip(BODY.joint_names, body.joints, strict=True))
        for start, end, direction in (
            ("left_shoulder", "left_elbow", (1, 0, 0)),
            ("left_elbow", "left_wrist", (0, 0, 1)),
            ("right_elbow", "right_wrist", (-1, 0, 0)),
            ("left_heel", "left_big_toe", (0, 0, 1)),
            ("right_hip", "right_ankle", (0, -1, 0)),
        ):
            assert (joint[end] - joint[start]) @ direction > 0.95 * np.linalg.norm(joint[end] - joint[start])
        assert 1.4 < np.ptp(body.vertices[:, 1]) < 2.05

        wardrobe = Wardrobe(model)
        _, _, is_cloth = wardrobe.dress(body, np.zeros((8, 8, 3)), rng)
        pelvis, shoulder = (body.rest_joints[BODY.index(name), 1] for name in ("pelvis", "left_shoulder"))
        heights = body.rest_vertices[:, 1]
        assert is_cloth[(heights > pelvis - 0.2) & (heights < shoulder - 0.05) & ~wardrobe.is_arm].all()


def test_the_labels_lie_on_the_rendered_people(bodies, tmp_path):
    joints = (f"JOINT {name}\n{{\nOFFSET 0 1 0\n}}" for name in set(bodies.DRIVERS.values()) - {"hip"})
    lines = ["HIERARCHY", "ROOT hip", "{", "OFFSET 0 0 0", "CHANNELS 1 Yrotation", *joints, "}"]
    (tmp_path / "t_pose.bvh").write_text("\n".join([*lines, "MOTION", "Frames: 1", "Frame Time: 0.1", "0"]))
    Image.new("RGB", (64, 48), BACKGROUND).save(tmp_path / "empty.png")
    options = "--train", tmp_path, tmp_path, "--train-scenes", 5, "--output-dir", tmp_path / "out"
    run_script("datasets_scripts/render_scenes.py", *options)

    on_someone, near_someone = [], []
    for row in open_images(tmp_path / "out")["train"]:
        camera, picture = Camera.for_image(row["image_size"], row["intrinsics"]), np.asarray(row["image"], int)
        is_someone = np.abs(picture - BACKGROUND).max(-1) > 25
        for person in filter(lambda person: person["keypoints_3d"], row["annotations"]):
            flagged, points = (np.reshape(person[key], (-1, 3)) for key in ("keypoints", "keypoints_3d"))
            is_labelled = flagged[:, 2] > 0
            np.testing.assert_allclose(camera.project(points)[is_labelled], flagged[is_labelled, :2], atol=0.01)
            columns, rows = flagged[is_labelled, :2].astype(int).T
            on_someone += list(is_someone[rows, columns][~IS_FOOT[is_labelled]])
            # A toe or a heel is on the outline, so it may be a pixel or two outside.
            near_someone += list(binary_dilation(is_someone, iterations=2)[rows, columns][IS_FOOT[is_labelled]])
    assert len(on_someone) > 100 and np.mean(on_someone) > 0.93
    assert len(near_someone) > 10 and np.mean(near_someone) > 0.93
