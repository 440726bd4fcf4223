import pytest
from helpers import poses_of, random_people

from hf_pose3d import Poses
from hf_pose3d.formats.pose_table import to_arrays


@pytest.mark.parametrize(
    ("names", "stored"),
    [
        (["/home/ann/trip/1.jpg"], ["1.jpg"]),
        (["/home/ann/a/1.jpg", "/home/ann/b/1.jpg", ""], ["a/1.jpg", "b/1.jpg", ""]),
        (["https://example.org/photos/1.jpg?key=secret"], ["1.jpg"]),
        (["0", "1"], ["0", "1"]),
    ],
)
def test_a_result_keeps_only_the_folders_that_tell_its_sources_apart(rng, names, stored):
    poses = Poses.concatenate([poses_of(random_people(1, rng), name) for name in names])
    assert to_arrays(poses)["sources"].tolist() == stored
