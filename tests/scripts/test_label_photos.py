import runpy

import numpy as np
from helpers import BODY, ROOT, poses_of, random_people, run_script

from hf_pose3d.data import open_images

annotate = runpy.run_path(str(ROOT / "datasets_scripts/label_photos.py"))["annotate"]


def test_only_a_pose_that_the_mirror_image_confirms_is_a_label(rng):
    people = random_people(3, rng)
    twins = people[:, BODY.mirror_order] * (-1, 1, 1)
    twins[0] *= 1.1  # the same pixels, from further away
    twins[1] = people[1] * (-1, 1, 1)  # left and right are confused
    confirmed, confused, faint = annotate(poses_of(people), poses_of(twins[::-1]))
    np.testing.assert_allclose(np.reshape(confirmed["keypoints_3d"], (-1, 3)), 1.05 * people[0], atol=1e-4)
    assert all(confirmed["keypoints"][2::3])
    for person in (confused, faint):
        assert person["keypoints_3d"] is None and not any(person["keypoints"]) and person["area"] > 0


def test_a_folder_of_photos_becomes_a_dataset(tmp_path, photo):
    (tmp_path / "photos").mkdir()
    photo.save(tmp_path / "photos/astronaut.jpg")
    photo.point(lambda _: 128).save(tmp_path / "photos/blank.jpg")
    options = "--model", "edd-small", "--output-dir", tmp_path / "labelled"
    run_script("datasets_scripts/label_photos.py", tmp_path / "photos", *options)
    astronaut, blank = open_images(str(tmp_path / "labelled"))["train"]
    [person] = [person for person in astronaut["annotations"] if person["keypoints_3d"]]
    assert np.abs(np.subtract(person["keypoints"][:2], (224, 127))).max() < 15  # her nose
    assert not blank["annotations"]
