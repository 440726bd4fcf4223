import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import BODY, STANDING, run_script
from scipy.spatial.transform import Rotation

from hf_pose3d import get_skeleton

FEET = get_skeleton("body_feet")
UPRIGHT = STANDING * (1, -1, -1)
BALL = np.array([0, -0.04, 0.12])
TURN = Rotation.from_euler("y", 90, degrees=True)
# The trunk; then collar bone to wrist; then hip to ball. {0} is Left, {1} is l.
RIGS = {
    "daz": "abdomen neck head, {1}Collar {1}Shldr {1}ForeArm {1}Hand, {1}Thigh {1}Shin {1}Foot",
    "mixamo": "m:Spine m:Neck m:Head, m:{0}Shoulder m:{0}Arm m:{0}ForeArm m:{0}Hand, "
    "m:{0}UpLeg m:{0}Leg m:{0}Foot m:{0}ToeBase",
    "unreal": "spine_01 neck_01 head, clavicle_{1} upperarm_{1} lowerarm_{1} hand_{1}, "
    "thigh_{1} calf_{1} foot_{1} ball_{1}",
    "xsens": "Chest Neck Head, {0}Collar {0}Shoulder {0}Elbow {0}Wrist, {0}Hip {0}Knee {0}Ankle {0}Toe",
    "smpl": "Spine1 Neck Head, {1}_Collar {1}_Shoulder {1}_Elbow {1}_Wrist, {1}_Hip {1}_Knee {1}_Ankle {1}_Foot",
    "vrm": "J_C_Spine J_C_Neck J_C_Head, J_{1}_Shoulder J_{1}_UpperArm J_{1}_LowerArm J_{1}_Hand, "
    "J_{1}_UpperLeg J_{1}_LowerLeg J_{1}_Foot J_{1}_ToeBase",
}


def write_rig(path, rig="daz", units_per_metre=100, world=None, own_axes=False):
    """The standing person, then the same after a quarter turn to their left.

    With `own_axes`, each bone has axes of its own, so that the rest pose is a tangle.
    """
    world, rng = world or Rotation.identity(), np.random.default_rng(0)
    chains = [(RIGS[rig].split(",")[0], UPRIGHT[[BODY.index(name) for name in ("spine", "neck", "neck")]])]
    for side in ("left", "right"):
        _, arm, leg = RIGS[rig].format(side.title(), side[0]).split(",")
        parts = "shoulder shoulder elbow wrist hip knee ankle ankle"
        places = UPRIGHT[[BODY.index(f"{side}_{part}") for part in parts.split()]]
        places[0, 0] /= 2
        places[-1] += BALL
        chains += [(arm, places[:4]), (leg, places[4:])]

    lines, angles = ["HIERARCHY", "ROOT hip", "{", "OFFSET 0 0 0", "CHANNELS 3 Xrotation Yrotation Zrotation"], []
    for bones, places in chains:
        parent, offsets = Rotation.identity(), world.apply(np.diff([np.zeros(3), *places], axis=0) * units_per_metre)
        for bone, offset in zip(bones.split(), offsets, strict=False):
            own = Rotation.create_group("O")[rng.integers(24)] if own_axes else parent
            lines += [f"JOINT {bone}", "{", "OFFSET {} {} {}".format(*parent.inv().apply(offset)), lines[4]]
            angles += (parent.inv() * own).as_euler("XYZ", True, suppress_warnings=True).tolist()
            parent = own
        lines += ["End Site", "{", "OFFSET {} {} {}".format(*parent.inv().apply(offsets[-1]))]
        lines += ["}"] * (len(bones.split()) + 1)
    roots = [0, 0, 0], (world * TURN * world.inv()).as_euler("XYZ", True, suppress_warnings=True)
    frames = [" ".join(map(str, [*root, *angles])) for root in roots]
    path.write_text("\n".join([*lines, "}", "MOTION", "Frames: 2", "Frame Time: 0.02", *frames]))


def prepare(folder, *options):
    run_script("datasets_scripts/prepare_bvh.py", "--train", folder, "--output-dir", folder / "out", *options)
    return pq.read_table(folder / "out" / "train.parquet").to_pylist()


def assert_standing_then_turned(clip, square_to_shin=False):
    still, turned = np.reshape(clip["keypoints_3d"], (2, len(FEET), 3))
    np.testing.assert_allclose(still[5:20], UPRIGHT[5:20], atol=1e-6)
    np.testing.assert_allclose(turned, TURN.apply(still), atol=1e-5)
    np.testing.assert_allclose(still[0] - still[FEET.index("neck")], (0, 0.045, 0.11), atol=1e-5)
    knee, ankle, toe, heel = (still[FEET.index(f"left_{part}")] for part in ("knee", "ankle", "big_toe", "heel"))
    expected = np.array([(0, -0.06, 0.18), (0, -0.06, -0.05)]) * np.linalg.norm(knee - ankle) / 0.41
    if square_to_shin:
        expected = Rotation.align_vectors(knee - ankle, (0, 1, 0))[0].apply(expected)
    np.testing.assert_allclose([toe - ankle, heel - ankle], expected, atol=1e-3)


def test_every_rig_gives_the_same_joints_in_metres(tmp_path):
    for rig in RIGS:
        write_rig(tmp_path / f"{rig}.BVH", rig)
    clips = prepare(tmp_path, "--skeleton", "body_feet")
    assert [(clip["name"], clip["fps"]) for clip in clips] == [(rig, 50) for rig in sorted(RIGS)]
    for clip in clips:
        assert_standing_then_turned(clip)


def test_bones_may_have_axes_of_their_own(tmp_path):
    write_rig(tmp_path / "a.bvh", "unreal", own_axes=True)
    assert_standing_then_turned(*prepare(tmp_path, "--skeleton", "body_feet"), square_to_shin=True)


def test_z_up_is_refused_until_it_is_stated(tmp_path):
    write_rig(tmp_path / "a.bvh", "mixamo", world=Rotation.from_euler("x", 90, degrees=True))
    with pytest.raises(SystemExit, match="--up z"):
        prepare(tmp_path)
    assert_standing_then_turned(*prepare(tmp_path, "--up", "z", "--skeleton", "body_feet"))


def test_the_default_skeleton_has_feet(tmp_path):
    write_rig(tmp_path / "a.bvh")
    assert prepare(tmp_path)[0]["skeleton"] == '"body_feet"'


def test_a_wrong_unit_or_an_unknown_rig_leaves_no_dataset(tmp_path):
    write_rig(path := tmp_path / "millimetres.bvh", units_per_metre=1000)
    with pytest.raises(SystemExit, match="--metres-per-unit"):
        prepare(tmp_path)
    path.write_text(path.read_text().replace("lShin", "bone7"))
    with pytest.raises(SystemExit, match="no chain of bones for left_hip, left_knee, left_ankle"):
        prepare(tmp_path)
    assert list(tmp_path.iterdir()) == [path]
