import json

import numpy as np
import pytest
from helpers import clip_of, poses_of, random_people, walking
from PIL import Image

from hf_pose3d import Poses
from hf_pose3d.core.errors import PoseWarning
from hf_pose3d.core.poses import COLUMNS
from hf_pose3d.formats.atomic import atomic_output
from hf_pose3d.saving import _WRITERS, save_poses


@pytest.mark.parametrize("name", ["out.npz", "out.json", "out.csv", "OUT.NPZ"])
@pytest.mark.parametrize("counts", [(2, 0, 1), (0,)])
def test_results_load_back_exactly(tmp_path, rng, name, counts):
    poses = Poses.concatenate([poses_of(random_people(count, rng), f'"é{count}".jpg') for count in counts])
    poses.save(tmp_path / name)
    loaded = Poses.load(tmp_path / name)
    assert (loaded.sources, loaded.skeleton.name) == (poses.sources, "body")
    for column in COLUMNS:
        np.testing.assert_array_equal(getattr(loaded, column), getattr(poses, column), strict=True)


def test_plain_numpy_and_json_read_the_same_keys(tmp_path, rng):
    poses = poses_of(random_people(2, rng))
    for name in ("out.npz", "out.json"):
        poses.save(tmp_path / name)
    arrays, content = dict(np.load(tmp_path / "out.npz")), json.loads((tmp_path / "out.json").read_text())
    assert set(arrays) == set(content) >= {*COLUMNS, "joint_names", "format_version"}
    np.testing.assert_allclose(content["root"], arrays["root"])


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "pickled.npz", format_version=np.array([{}]))
    np.savez(tmp_path / "newer.npz", format_version=99)
    (tmp_path / "other.json").write_text("{}")
    (tmp_path / "text.npz").write_text("text")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"{path.name} cannot be read as hf_pose3d poses"):
            Poses.load(path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.json").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_output(path) as staged:
        staged.write_text("half")
        raise OSError("disk full")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_picture_shows_the_person_on_the_photo_and_beside_it(tmp_path, rng):
    Image.new("RGB", (640, 640), "black").save(photo := tmp_path / "photo.png")
    poses = poses_of(random_people(1, rng), str(photo), (640, 640))
    poses.save(tmp_path / "out.png")
    red, green, _ = np.asarray(Image.open(tmp_path / "out.png"), int).transpose(2, 0, 1)
    x, y = poses.keypoints_2d[0, poses.skeleton.index("left_knee")].astype(int)
    assert red[y, x] > 200 and red[0, 0] == 0
    assert (red - green > 100)[:, 640:].sum() > 500
    with pytest.raises(FileExistsError, match="not an earlier result"):
        poses.save(photo)


@pytest.mark.parametrize("suffix", _WRITERS)
def test_only_an_earlier_result_is_replaced_unasked(tmp_path, suffix):
    poses, path = clip_of(walking(1 if suffix == ".png" else 3)), tmp_path / f"out{suffix}"
    path.write_text("the user's own")
    with pytest.raises(FileExistsError, match="overwrite"):
        poses.save(path)
    assert path.read_text() == "the user's own"
    poses.save(path, overwrite=True)
    assert save_poses(poses, path) == [path]


def test_derived_names_are_checked_and_stale_ones_reported(tmp_path):
    one, two = clip_of(walking(3)), clip_of(walking(3), walking(3, (1, 0.6, 5)))
    one.save(path := tmp_path / "out.bvh")
    (tmp_path / "out_1.bvh").write_text("HIERARCHY\nROOT Hips\n")
    with pytest.raises(FileExistsError, match=r"out_1\.bvh"):
        two.save(path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.bvh", "out_1.bvh"]
    with pytest.warns(PoseWarning, match=r"earlier result.*: out\.bvh"):
        assert [file.name for file in save_poses(two, path, overwrite=True)] == ["out_0.bvh", "out_1.bvh"]


def test_only_frames_with_people_are_drawn(tmp_path):
    points = walking(102)
    points[:100] = np.nan
    assert [file.name for file in save_poses(clip_of(points), tmp_path / "out.png")] == ["out_100.png", "out_101.png"]
