"""VideoPose3D's two .npz files of detections, both in COCO's order."""

from pathlib import Path

import numpy as np

from ...core import get_skeleton
from ..pickled_npz import read_pickled
from .joints import with_confidences
from .rows import read_image_size
from .sequence import KeypointSequence, stack_people


def read_custom(path: Path) -> list[KeypointSequence]:
    metadata = read_pickled(path, "metadata")
    if "video_metadata" not in metadata:
        raise ValueError("it is a whole dataset, not a custom file; datasets_scripts/prepare_h36m.py reads Human3.6M")
    sequences = []
    for video, actions in read_pickled(path, "positions_2d").items():
        keypoints, size = with_confidences(actions["custom"][0]), metadata["video_metadata"][video]
        frames = np.arange(len(keypoints))
        sequences.append(
            KeypointSequence(
                str(video),
                keypoints,
                frames,
                get_skeleton("coco17"),
                read_image_size(size["w"], size["h"]),
                True,
                0 * frames,
            )
        )
    return sequences


def read_detections(path: Path) -> list[KeypointSequence]:
    """Detectron's joint scores are not probabilities, so every joint counts as seen."""
    by_frame, size = [classes[1] for classes in read_pickled(path, "keypoints")], read_pickled(path, "metadata")
    keypoints = stack_people([with_confidences(person[:2].T) for people in by_frame for person in people])
    frames = np.repeat(np.arange(len(by_frame)), [len(people) for people in by_frame])
    return [
        KeypointSequence(
            path.name, keypoints, frames, get_skeleton("coco17"), read_image_size(size["w"], size["h"]), True
        )
    ]
