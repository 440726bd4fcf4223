import itertools

import numpy as np
import pybvh
import pytest

from hf_pose3d.formats.bvh import read_bvh

ARM = """HIERARCHY
ROOT shoulder
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT elbow
  {
    OFFSET 2 0 0
    CHANNELS 3 %srotation %srotation %srotation
    JOINT wrist
    {
      OFFSET 1 0.5 0
      CHANNELS 3 Zrotation Xrotation Yrotation
      End Site
      {
        OFFSET 1 0 0
      }
    }
  }
}
MOTION
Frames: 1
Frame Time: 0.04
"""
BY_HAND = ARM % ("Z", "X", "Y") + "10 0 0 90 0 0 90 0 0 0 0 0\n"


@pytest.mark.parametrize(
    "save",
    [str.encode, lambda text: text.encode("utf-8-sig"), lambda text: text.replace("\n", "\r\n\r\n").lower().encode()],
)
def test_two_quarter_turns_by_hand(tmp_path, save):
    (path := tmp_path / "arm.bvh").write_bytes(save(BY_HAND))
    motion = read_bvh(path)
    assert (motion.joint_names, motion.fps) == (["shoulder", "elbow", "wrist"], 25)
    np.testing.assert_allclose(motion.positions[0], [[10, 0, 0], [10, 2, 0], [9, 1.5, 0]], atol=1e-12)


@pytest.mark.parametrize("order", list(itertools.permutations("XYZ")), ids="".join)
def test_every_rotation_order_agrees_with_pybvh(tmp_path, rng, order):
    (path := tmp_path / "arm.bvh").write_text(ARM % order + " ".join(map(str, rng.uniform(-170, 170, 12))) + "\n")
    np.testing.assert_allclose(read_bvh(path).positions, pybvh.read_bvh_file(path, "+y").joint_positions(), atol=1e-3)


def test_a_file_cut_anywhere_is_refused_by_name(tmp_path):
    path = tmp_path / "cut.bvh"
    for length in range(0, len(BY_HAND) - 2, 7):
        path.write_text(BY_HAND[:length])
        with pytest.raises(ValueError, match=r"cut\.bvh is not a readable BVH"):
            read_bvh(path)
