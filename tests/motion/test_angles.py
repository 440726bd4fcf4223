import numpy as np
import pytest
from posed_bodies import FEET, posed, seen_by_camera

from hf_pose3d.motion.angles import angles_of, opensim_coordinates

RANGES = {"hip_flexion": (-25, 110), "hip_adduction": (-40, 25), "hip_rotation": (-35, 35), "knee_flexion": (-8, 140)}
RANGES |= {"ankle_dorsiflexion": (-40, 30), "elbow_flexion": (13, 145)}


@pytest.mark.parametrize("shoulder", ["shoulder_flexion", "shoulder_abduction"])
def test_known_angles_come_back_whichever_way_the_person_faces(rng, shoulder):
    ranges = RANGES | {shoulder: (-30, 170)}
    known = {f"{side}_{name}": rng.uniform(*ends, 200) for side in ("left", "right") for name, ends in ranges.items()}
    known["pelvis_tilt"] = rng.uniform(-30, 80, 200)
    points = posed(heading=rng.uniform(0, 360, 200), **known)
    for name, values in angles_of(points, FEET).items():
        expected = known.get("pelvis_tilt" if name == "trunk_lean" else name, 0)
        np.testing.assert_allclose(values, expected, atol=0.05, err_msg=name)


def test_signs_by_hand():
    points = posed(left_hip_flexion=90, left_knee_flexion=90, right_hip_adduction=-30, right_ankle_dorsiflexion=20)
    place = dict(zip(FEET.joint_names, points[0], strict=True))
    np.testing.assert_allclose(place["left_ankle"], (0.1, 0.49, 0.42), atol=1e-9)  # as on a chair
    assert place["right_knee"][0] == pytest.approx(-0.31) and place["right_big_toe"][1] > place["right_heel"][1]
    angles = seen_by_camera(points).to_skeleton("coco17").joint_angles()
    assert "left_ankle_dorsiflexion" not in angles
    assert [angles[f"{side}_knee_flexion"][0] for side in ("left", "right")] == pytest.approx([90, 0], abs=0.1)


def test_opensim_coordinates_have_its_signs():
    points = posed(heading=90, pelvis_tilt=10, left_knee_flexion=40, right_shoulder_abduction=30, left_hip_adduction=5)
    expected = {"pelvis_tilt": -10, "pelvis_rotation": 0, "knee_angle_l": 40, "arm_add_r": -30, "hip_adduction_l": 5}
    coordinates = opensim_coordinates(points, FEET)
    assert {name: coordinates[name][0] for name in expected} == pytest.approx(expected, abs=0.05)
