import runpy

import numpy as np
from helpers import ROOT
from PIL import Image
from scipy.spatial.transform import Rotation

find_feet = runpy.run_path(str(ROOT / "datasets_scripts/label_feet.py"))["find_feet"]
# Our joint, MediaPipe's, and a place on someone upright.
PLACES = [(5, 11, 15, -50), (6, 12, -15, -50), (11, 23, 10, 0), (12, 24, -10, 0), (13, 25, 12, 40), (14, 26, -12, 40)]
PLACES += [(15, 27, 14, 80), (16, 28, -14, 80), (21, 31, 30, 92), (22, 32, -30, 92), (23, 29, 6, 92), (24, 30, -6, 92)]


def detect_dots(crop):
    """Each landmark is a dot whose red is its number."""
    pixels, points = np.asarray(crop), np.zeros((33, 2))
    for _, landmark, _, _ in PLACES:
        points[landmark] = np.argwhere((pixels == (7 * landmark, 255, 0)).all(-1)).mean(0)[::-1] + 0.5
    assert points[11, 1] < points[23, 1] - 30
    return points / 256


def test_a_leaning_persons_foot_is_labelled_only_where_the_ankle_agrees():
    image, truth = Image.new("RGB", (300, 300)), np.zeros((25, 3))
    turn = Rotation.from_euler("z", 2).as_matrix()[:2, :2]
    for joint, landmark, *place in PLACES:
        x, y = (turn @ place + 150).round().astype(int).tolist()
        image.paste((7 * landmark, 255, 0), (x - 3, y - 3, x + 3, y + 3))
        truth[joint] = x, y, 1
    labels = truth[:21].copy()
    labels[16, 0] += 12
    np.testing.assert_allclose(find_feet(image, labels, detect_dots), truth[21:] * [[1], [0], [1], [0]], atol=1)
