"""Each export comes back, through a reader that is not ours, within a millimetre."""

from dataclasses import replace

import ezc3d
import numpy as np
import pybvh
import pygltflib
import pytest
from helpers import BODY, clip_of, poses_of, random_people, walking
from scipy.spatial.transform import Rotation
from trc import TRCData

from hf_pose3d import Poses
from hf_pose3d.formats import bvh
from hf_pose3d.motion import to_world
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
    assert content["parameters"]["POINT"]["LABELS"]["value"] == list(names)
    x, y, z = content["data"]["points"][:3] / 1000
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


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize(("skeleton", "noise"), [("body", 0), ("body", 0.02), ("coco17", 0), ("h36m17", 0)])
def test_positions_come_back(tmp_path, rng, suffix, skeleton, noise):
    poses = clip_of(walking(25) + rng.normal(0, noise, (25, 21, 3)), fps=29.97).to_skeleton(skeleton)
    poses.save(path := tmp_path / f"out.{suffix}")
    np.testing.assert_allclose(READERS[suffix](path, poses.skeleton.joint_names), to_world(poses), atol=1e-3)


def test_each_track_gets_a_file_with_its_gaps_filled(tmp_path):
    late = walking(20, (1, 0.6, 4))
    late[:5], late[10:13] = np.nan, np.nan
    poses = clip_of(walking(20), late)
    poses.save(tmp_path / "out.bvh")
    assert [len(read_bvh(tmp_path / f"out_{track}.bvh", ["pelvis"])) for track in (0, 1)] == [20, 15]
    poses.save(tmp_path / "out.glb")
    assert len(pygltflib.GLTF2.load(tmp_path / "out.glb").skins) == 2


def test_a_photo_is_one_frame_and_unrelated_photos_are_refused(tmp_path, rng):
    photo = poses_of(random_people(1, rng))
    photo.save(tmp_path / "out.bvh")
    np.testing.assert_allclose(read_bvh(tmp_path / "out.bvh", BODY.joint_names), to_world(photo), atol=1e-3)
    with pytest.raises(ValueError, match="not unrelated ones"):
        Poses.concatenate([photo, photo]).save(tmp_path / "out.bvh")


def test_uneven_timestamps_are_resampled():
    poses = clip_of(walking(60))[[*range(30), *range(30, 60, 3)]]
    [trajectory] = trajectories_of(replace(poses, frame=np.arange(40)))
    np.testing.assert_allclose(np.diff(trajectory.points[:, BODY.root, 0]), 1 / trajectory.fps, atol=1e-3)


def test_a_somersault_with_turns_has_no_twist_and_no_euler_flip():
    points = walking(240, velocity=(0, 0, 0))
    points = (points - points[:, [BODY.root]]) @ Rotation.from_euler("x", np.linspace(0, 13, 240)[:, None]).as_matrix()
    [trajectory] = trajectories_of(clip_of(points + np.array([0, 0, 5])))
    for node in build_rig(trajectory):
        order, angles = continuous_euler(node.rotations)
        assert (Rotation.from_euler(order, angles, degrees=True) * node.rotations.inv()).magnitude().max() < 1e-6
        assert (node.rotations[1:] * node.rotations[:-1].inv()).magnitude().max() < np.radians(8)
        assert np.abs(np.diff(angles, axis=0)).max() < 60
