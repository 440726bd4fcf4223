"""Each export comes back, through a reader that is not ours, within a millimetre."""

from dataclasses import replace

import ezc3d
import numpy as np
import pybvh
import pygltflib
import pytest
from helpers import BODY, clip_of, poses_of, random_people, walking
from posed_bodies import gait, seen_by_camera
from scipy.spatial.transform import Rotation
from trc import TRCData

from hf_pose3d import Poses, Skeleton
from hf_pose3d.formats import bvh
from hf_pose3d.formats.atomic import is_result
from hf_pose3d.motion import smooth, to_world
from hf_pose3d.motion.rig import build_rig, continuous_euler
from hf_pose3d.motion.trajectories import trajectories_of


def read_bvh(path, names):
    if path.read_text().count("Xposition") > 1:  # pybvh refuses bones that stretch
        motion = bvh.read_bvh(path)
        return motion.positions[:, [motion.joint_names.index(name) for name in names]] / 100
    motion = pybvh.read_bvh_file(path, "+y")
    return motion.node_positions()[:, [motion.node_index[name] for name in names]] / 100


def read_trc(path, names):
    (data := TRCData()).load(str(path))
    assert data["Units"] == "mm" and data["DataRate"] == pytest.approx(29.97)
    return np.stack([data[name] for name in names], 1) / 1000


def read_c3d(path, names):
    content = ezc3d.c3d(str(path))
    labels = content["parameters"]["POINT"]["LABELS"]["value"]
    x, y, z = content["data"]["points"][:3, [*map(labels.index, names)]] / 1000
    return np.array([x, z, -y]).T


def read_glb(path, names):
    file = pygltflib.GLTF2.load(path)
    tracks, places = {}, {}
    for channel in file.animations[0].channels:
        accessor = file.accessors[file.animations[0].samplers[channel.sampler].output]
        view = file.bufferViews[accessor.bufferView]
        values = np.frombuffer(file.binary_blob(), "f4", view.byteLength // 4, view.byteOffset)
        tracks[channel.target.node, channel.target.path] = values.reshape(accessor.count, -1).copy()

    def visit(index, place, turn):
        node = file.nodes[index]
        places[node.name] = place + turn.apply(tracks.get((index, "translation"), node.translation))
        for child in node.children:
            visit(child, places[node.name], turn * Rotation.from_quat(tracks[index, "rotation"]))

    visit(file.skins[0].skeleton, 0, Rotation.identity())
    return np.stack([places[name] for name in names], 1)


READERS = {"bvh": read_bvh, "trc": read_trc, "c3d": read_c3d, "glb": read_glb}
# Our joint, its bone in Mixamo's rig, and its marker in Pose2Sim's set-ups.
NAMES = [
    ("left_shoulder", "LeftArm", "LShoulder"),
    ("right_elbow", "RightForeArm", "RElbow"),
    ("left_wrist", "LeftHand", "LWrist"),
    ("right_hip", "RightUpLeg", "RHip"),
    ("left_knee", "LeftLeg", "LKnee"),
    ("right_ankle", "RightFoot", "RAnkle"),
    ("pelvis", "Hips", "Hip"),
    ("neck", "Neck", "Neck"),
    ("head_top", "HeadTop_End", "Head"),
    ("right_big_toe", "RightToe_End", "RBigToe"),
]


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize(("skeleton", "noise"), [("body_feet", 0), ("body", 0.02), ("coco17", 0), ("h36m17", 0)])
def test_positions_come_back(tmp_path, rng, suffix, skeleton, noise):
    poses = seen_by_camera(gait(25) + rng.normal(0, noise, (25, 25, 3)), fps=29.97).to_skeleton(skeleton)
    poses.save(path := tmp_path / f"out.{suffix}")
    joints, bones, markers = zip(*(row for row in NAMES if row[0] in poses.joint_names), strict=True)
    read = READERS[suffix](path, bones if suffix in ("bvh", "glb") else markers)
    np.testing.assert_allclose(read, to_world(poses)[:, [*map(poses.skeleton.index, joints)]], atol=1e-3)
    assert is_result(path)


@pytest.mark.parametrize("suffix", READERS)
def test_an_animal_keeps_its_own_names(tmp_path, suffix):
    names = [f"point_{index}" for index in range(len(BODY))]
    poses = replace(clip_of(walking(25), fps=29.97), skeleton=Skeleton(names, BODY.parents))
    poses.save(path := tmp_path / f"out.{suffix}")
    np.testing.assert_allclose(READERS[suffix](path, names), to_world(poses), atol=1e-3)
    with pytest.raises(ValueError, match="need a person's shoulders"):
        poses.joint_angles()


@pytest.mark.parametrize("skeleton", ["body_feet", "body"])
def test_a_fitted_person_has_a_plain_rig_with_a_t_pose_and_hinges(tmp_path, rng, skeleton):
    poses = smooth(seen_by_camera(gait(40) + rng.normal(0, 0.01, (40, 25, 3))).to_skeleton(skeleton))
    poses[np.r_[:20, 30:40]].save(path := tmp_path / "out.bvh")
    assert path.read_text().count("Xposition") == 1 and "_link" not in path.read_text()
    nodes = {node.name: node for node in build_rig(*trajectories_of(poses))}
    for name, direction, hinge in (("LeftForeArm", (1, 0, 0), 1), ("RightLeg", (0, -1, 0), 0)):
        np.testing.assert_allclose(nodes[name].offset / np.linalg.norm(nodes[name].offset), direction, atol=1e-3)
        assert np.abs(np.delete(nodes[name].rotations.as_rotvec(degrees=True), hinge, axis=1)).max() < 2


def test_animation_bridges_every_gap_and_measurements_only_short_ones(tmp_path):
    poses = seen_by_camera(gait(40), fps=29.97)[np.r_[:5, 11:20, 27:40]]
    for suffix in (*READERS, "mot", "angles.csv"):
        poses.save(tmp_path / f"out.{suffix}")
    assert is_result(tmp_path / "out.mot") and is_result(tmp_path / "out.angles.csv")
    assert np.isfinite(read_bvh(tmp_path / "out.bvh", ["Hips"])).sum() == 3 * 40
    tables = [
        read_c3d(tmp_path / "out.c3d", ["Hip"])[:, 0],
        np.genfromtxt(tmp_path / "out.trc", delimiter="\t", skip_header=6)[:, 2:],
        np.genfromtxt(tmp_path / "out.mot", skip_header=8)[:, 1:],
        np.genfromtxt(tmp_path / "out.angles.csv", delimiter=",", skip_header=1)[:, 2:],
    ]
    for table in tables:
        assert np.isnan(table).mean(1).tolist() == [0] * 20 + [1] * 7 + [0] * 13
    angles = np.genfromtxt(tmp_path / "out.angles.csv", delimiter=",", names=True)[poses.frame]
    for name, values in poses.joint_angles().items():
        np.testing.assert_allclose(angles[name], values, atol=0.01)


def test_each_track_gets_a_file(tmp_path):
    late = walking(20, (1, 0.6, 4))
    late[:5] = np.nan
    poses = clip_of(walking(20), late)
    poses.save(tmp_path / "out.bvh")
    assert [len(read_bvh(tmp_path / f"out_{track}.bvh", ["Hips"])) for track in (0, 1)] == [20, 15]
    poses.save(tmp_path / "out.glb")
    assert len(pygltflib.GLTF2.load(tmp_path / "out.glb").skins) == 2


def test_clock_times_count_from_the_first_and_rounded_ones_are_spaced_evenly(tmp_path):
    poses = clip_of(walking(31))
    for times in (poses.time + 1.7e9, poses.time.round(1)):
        [trajectory] = trajectories_of(smooth(replace(poses, time=times)))
        np.testing.assert_allclose(trajectory.times, poses.time, atol=1e-5)
    for start in (1.7e9, 20_000):
        replace(poses, time=poses.time + start).save(tmp_path / "out.c3d")
        assert len(read_c3d(tmp_path / "out.c3d", ["Hip"])) == 31


def test_a_photo_is_one_frame_and_unrelated_photos_are_refused(tmp_path, rng):
    photo = poses_of(random_people(1, rng))
    photo.save(tmp_path / "out.bvh")
    np.testing.assert_allclose(read_bvh(tmp_path / "out.bvh", ["Hips"])[0], to_world(photo)[:, BODY.root], atol=1e-3)
    with pytest.raises(ValueError, match="not unrelated ones"):
        Poses.concatenate([photo, photo]).save(tmp_path / "out.bvh")


def test_uneven_timestamps_are_resampled():
    poses = clip_of(walking(60))[[*range(30), *range(30, 60, 3)]]
    [trajectory] = trajectories_of(replace(poses, frame=np.arange(40)))
    np.testing.assert_allclose(np.diff(trajectory.points[:, BODY.root, 0]), 1 / trajectory.fps, atol=1e-3)


def test_a_somersault_with_turns_has_no_twist_and_no_euler_flip():
    points = gait(240, fps=120, heading=np.linspace(0, 500, 240))
    points = (points - points[:, [BODY.root]]) @ Rotation.from_euler("x", np.linspace(0, 13, 240)[:, None]).as_matrix()
    [trajectory] = trajectories_of(seen_by_camera(points))
    for node in build_rig(trajectory):
        order, angles = continuous_euler(node.rotations)
        assert (Rotation.from_euler(order, angles, degrees=True) * node.rotations.inv()).magnitude().max() < 1e-6
        assert (node.rotations[1:] * node.rotations[:-1].inv()).magnitude().max() < np.radians(8)
        assert np.abs(np.diff(angles, axis=0)).max() < 60
