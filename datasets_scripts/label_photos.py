"""Turn a folder of photos without labels into an image dataset, model-labelled by a photo model.

A person is kept where the model finds the same pose in the photo's mirror image. Doubtful people are boxes to ignore.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageOps

from hf_pose3d.core import Poses
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data.preparing import prepare_dataset
from hf_pose3d.data.schemas import IMAGES
from hf_pose3d.formats.images import list_photos, read_image
from hf_pose3d.inference import EDDEstimator
from hf_pose3d.inference.loading import DEFAULT_PHOTO_MODEL
from hf_pose3d.models.edd.people import AREA_PER_BOX
from hf_pose3d.models.edd.targets import oks_sigmas

DOUBTFUL, SURE = 0.13, 0.5  # scores
LEAST_AGREEMENT = 0.75  # the OKS of a pose and its mirror image's
IN_VIEW = 0.4  # a joint's confidence
MARGIN = 0.1  # of the joints' longer extent, for the flesh round them


def annotate(poses: Poses, mirrored: Poses) -> list[dict[str, Any]]:
    """The people of a photo, given those of its mirror image. Each pose that is kept is the mean of the two."""
    camera, order = poses.camera, poses.skeleton.mirror_order
    twins = (mirrored.keypoints_3d + mirrored.root[:, None])[:, order] * (-1, 1, 1)
    twin_pixels, variances = camera.project(twins), np.square(2 * np.array(oks_sigmas(poses.skeleton)))
    people = []
    for row, (pixels, confidences) in enumerate(zip(poses.keypoints_2d, poses.keypoint_scores, strict=True)):
        is_shown = confidences >= min(IN_VIEW, confidences.max() / 2)
        extent = np.ptp(pixels[is_shown], axis=0)
        margin = MARGIN * extent.max() + 1
        box = [*(pixels[is_shown].min(0) - margin), *(extent + 2 * margin)]
        person = {"bbox": box, "area": AREA_PER_BOX * box[2] * box[3], "iscrowd": 0}
        gaps = np.square(twin_pixels - pixels).sum(-1) / (2 * person["area"] * variances)
        agreements = np.exp(-gaps)[:, is_shown].mean(1)
        flagged, points = np.zeros((len(pixels), 3)), None
        if poses.scores[row] > SURE and agreements.max(initial=0) > LEAST_AGREEMENT:
            mean = (poses.keypoints_3d[row] + poses.root[row] + twins[agreements.argmax()]) / 2
            flagged[confidences > IN_VIEW] = np.insert(camera.project(mean), 2, 1, axis=1)[confidences > IN_VIEW]
            points = mean.ravel().tolist()
        people.append(person | {"keypoints": flagged.ravel().tolist(), "keypoints_3d": points})
    return people


def make_rows(folder: Path, estimate: EDDEstimator) -> Iterator[dict[str, Any]]:
    for path in list_photos(folder):
        photo = read_image(path)
        poses = estimate(photo, threshold=DOUBTFUL)
        intrinsics = poses.camera.intrinsics.tolist()
        mirrored = estimate(ImageOps.mirror(photo), threshold=DOUBTFUL, intrinsics=intrinsics)
        row = {"name": path.name, "image": {"path": str(path)}, "annotations": annotate(poses, mirrored)}
        yield row | {"image_size": photo.size, "intrinsics": intrinsics}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder")
    parser.add_argument("--model", default=DEFAULT_PHOTO_MODEL)
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    estimate = EDDEstimator.from_pretrained(args.model)
    prepare_dataset(args.output_dir, IMAGES, estimate.skeleton, {"train": make_rows(args.photos, estimate)})


if __name__ == "__main__":
    with user_errors():
        main()
