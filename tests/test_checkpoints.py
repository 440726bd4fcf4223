import pytest

import hf_pose3d
from hf_pose3d import DCGCTConfig, get_skeleton


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("dcgct-body", ["DCGCTConfig", "DCGCTModel", "DCGCTProcessor"]),
        ("edd-small", ["EDDConfig", "EDDForPose3D", "EDDModel", "EDDImageProcessor"]),
    ],
)
def test_a_bundled_name_loads_with_each_class(name, classes):
    for owner in (getattr(hf_pose3d, each) for each in classes):
        loaded = owner.from_pretrained(pretrained_model_name_or_path=name)
        assert type(loaded) is owner
        assert "left_ear" in get_skeleton(getattr(loaded, "config", loaded).skeleton).joint_names  # not the default's


def test_a_folder_of_that_name_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DCGCTConfig(skeleton="coco17").save_pretrained("dcgct-body")
    assert DCGCTConfig.from_pretrained("dcgct-body").skeleton == "coco17"
