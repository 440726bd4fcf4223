"""From what a file says, and the user's options, to keypoints that are ready to lift."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import SKELETONS, Skeleton, get_skeleton
from .sequence import KeypointSequence, with_confidences

MIN_CONFIDENCE = 0.1


def complete(
    own: KeypointSequence, skeleton: Skeleton | None, image_size: Sequence[int] | None, path: object
) -> KeypointSequence:
    keypoints, skeleton, size = own.keypoints, own.skeleton or skeleton, own.image_size or image_size
    if not len(keypoints):
        skeleton = skeleton or get_skeleton("coco17")
        keypoints = np.zeros((0, len(skeleton), 3))
    if skeleton is None or size is None:
        fitting = [name for name, one in SKELETONS.items() if keypoints.shape[1] / len(one) in (1, 2, 3)]
        wanted = [f"its joint order (--skeleton {' or '.join(fitting) or 'NAME'})"] * (skeleton is None)
        wanted += ["the size of its images (--image-size WIDTHxHEIGHT)"] * (size is None)
        raise ValueError(f"{path} does not give {' or '.join(wanted)}.")
    if keypoints.ndim == 2 and keypoints.shape[1] / len(skeleton) in (2, 3):
        keypoints = with_confidences(keypoints.reshape(len(keypoints), len(skeleton), -1))
    if keypoints.shape[1:] != (len(skeleton), 3):
        raise ValueError(
            f"{path} has people of shape {keypoints.shape[1:]}, but {skeleton.name} has {len(skeleton)} joints."
        )
    scale = [*size, 1] if own.is_normalised else 1
    keypoints = np.where(keypoints[..., 2:] >= MIN_CONFIDENCE, keypoints * scale, 0)
    return replace(own, keypoints=keypoints, skeleton=skeleton, image_size=(size[0], size[1]), is_normalised=False)
