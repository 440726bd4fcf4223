from contextlib import suppress

import pytest

from hf_pose3d import Camera
from hf_pose3d.core.camera import Calibration
from hf_pose3d.formats.calibration import read_calibration

OPENCV = """%YAML:1.0
---
image_width: 1080
image_height: 1920
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 1.4025e+03, 0., 5.4825e+02, 0.,
       1400., 9.4175e+02, 0., 0., 1. ]
distortion_coefficients: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ -4.e-02, 0.11, 2e-4, 0., 0. ]
"""
BY_HAND = """imageSize: [1080, 1920]
K: [[1402.5, 0, 548.25], [0, 1400, 941.75], [0, 0, 1]]
distCoeffs: [[-0.04, 0.11, 0.0002, 0, 0]]
"""
TABLE = """[{0}]
name = "{1}"
size = [ 1080.0, 1920.0]
matrix = [ [ {2}, 0.0, 548.25], [ 0.0, 1400.0, 941.75], [ 0.0, 0.0, 1.0]]
distortions = [ -0.04, 0.11, 0.0002, 0.0]
fisheye = false
"""
POSE2SIM = TABLE.format("cam_0", "side", 900.0) + TABLE.format("cam_1", "front", 1402.5) + "[metadata]\nerror = 0.0\n"
EXPECTED = Calibration((1402.5, 1400, 548.25, 941.75), (1080, 1920), (-0.04, 0.11, 0.0002))


def read(folder, name, text):
    (folder / name.partition(":")[0]).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return read_calibration(folder / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yml", OPENCV),
        ("a.yml", "# left\n" + OPENCV),
        ("a.yaml", BY_HAND),
        ("a.TOML:front", POSE2SIM),
        ("a.toml", TABLE.format("a", "b", 1402.5)),
    ],
)
def test_each_layout_gives_the_same_camera(tmp_path, name, text):
    assert read(tmp_path, name, text) == EXPECTED


@pytest.mark.parametrize("line", ["fisheye_model: 1", "distortion_model: equidistant"])
def test_a_fisheye_is_known(tmp_path, line):
    assert read(tmp_path, "a.yml", OPENCV + line).fisheye


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.toml", POSE2SIM, "has the cameras side, front. Choose one"),
        ("a.toml:back", POSE2SIM, "has the cameras side, front"),
        ("a.yml", BY_HAND.replace("distCoeffs", "radial_distortion"), "not radialdistortion"),
        ("a.yml", "K: [[900, 0, 0], [0, 900, 0], [500, 400, 1]]", "matrix is not"),
        ("a.yml", OPENCV + "distortion_model: omni", "omni"),
        ("a.yml", "M1: 5", "no camera_matrix"),
    ],
)
def test_nothing_is_guessed(tmp_path, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, name, text)


def test_a_calibration_fits_a_resized_copy_and_no_other_shape():
    half = Camera.for_image((540, 960), EXPECTED)
    assert (half.intrinsics.tolist(), half.distortion) == ([701.25, 700, 274.125, 470.875], EXPECTED.distortion)
    with pytest.raises(ValueError, match="is for 1080x1920 images"):
        Camera.for_image((1920, 1080), EXPECTED)
    with pytest.raises(ValueError, match="far from that of a 540x960"):
        Camera.for_image((540, 960), Calibration(EXPECTED.intrinsics))


def test_random_edits_give_a_camera_or_a_message(tmp_path, rng, attempts=100):
    pieces = ["", "[", "]", "{", ": ", "\n", "nan", "1e999", "-", "&a ", "*a", "[[", "=", '"', "0"]
    for name, text in [("a.yml", OPENCV), ("a.yml", BY_HAND), ("a.toml:front", POSE2SIM)] * attempts:
        place = rng.integers(len(text))
        with suppress(ValueError):
            calibration = read(tmp_path, name, text[:place] + rng.choice(pieces) + text[place + rng.integers(8) :])
            assert Camera.for_image((1080, 1920), calibration).fx > 0
