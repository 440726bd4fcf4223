"""Turn MPI-INF-3DHP's annotations into a keypoint-sequence dataset. Intrinsics are fitted to the annotations."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from hf_pose3d.core import get_skeleton
from hf_pose3d.core.camera import fit_intrinsics
from hf_pose3d.core.errors import import_extra, user_errors
from hf_pose3d.data.preparing import expecting_layout, prepare_dataset
from hf_pose3d.data.schemas import SEQUENCES

KEYS = ("annot2", "annot3", "univ_annot3")
JOINTS_OF_28 = [7, 5, 14, 15, 16, 9, 10, 11, 23, 24, 25, 18, 19, 20, 4, 3, 6]
USUAL_CAMERAS = [0, 1, 2, 4, 5, 6, 7, 8]
# The frames of Seq1 and Seq2 that have video.
LENGTHS = {
    "S1": (6416, 12430),
    "S2": (6502, 6081),
    "S3": (12488, 12283),
    "S4": (6171, 6675),
    "S5": (12820, 12312),
    "S6": (6188, 6145),
    "S7": (6239, 6320),
    "S8": (6468, 6054),
}
SCENES = {"TS1": "GS", "TS2": "GS", "TS3": "noGS", "TS4": "noGS", "TS5": "Outdoor", "TS6": "Outdoor"}


def clip(pixels: np.ndarray, points: np.ndarray, universal: np.ndarray, valid: np.ndarray) -> dict[str, Any]:
    return {
        "protocol": "3dhp",
        "image_size": [2048, 2048],
        "intrinsics": fit_intrinsics(points[valid], pixels[valid]),
        "valid": valid,
        "keypoints_2d": pixels.astype(np.float32).ravel(),
        "keypoints_3d": (points / 1000).astype(np.float32).ravel(),
        "keypoints_3d_universal": (universal / 1000).astype(np.float32).ravel(),
    }


def train_rows(folder: Path) -> Iterator[dict[str, Any]]:
    paths = sorted(folder.glob("S[1-8]/Seq[12]/annot.mat"))
    if not paths:
        raise FileNotFoundError(f"{folder} has no S1/Seq1/annot.mat or the like.")
    for path in paths:
        subject, sequence = path.parts[-3:-1]
        length = LENGTHS[subject][int(sequence[-1]) - 1]
        with expecting_layout(path, "MPI-INF-3DHP training annotations"):
            content = loadmat(path, variable_names=[*KEYS, "cameras"])
            for index, camera in enumerate(content["cameras"].ravel().tolist()):
                if camera in USUAL_CAMERAS:
                    flat = [content[key].ravel()[index][:length] for key in KEYS]
                    pixels, points, universal = (array.reshape(len(array), 28, -1)[:, JOINTS_OF_28] for array in flat)
                    details = {
                        "name": f"{subject}/{sequence}/{camera}",
                        "group": subject,
                        "fps": 50 if length > 12000 else 25,
                    }
                    yield clip(pixels, points, universal, np.ones(len(pixels), bool)) | details


def test_rows(folder: Path) -> Iterator[dict[str, Any]]:
    h5py = import_extra("h5py", "h5")
    paths = sorted(folder.glob("TS[1-6]/annot_data.mat"))
    if not paths:
        raise FileNotFoundError(f"{folder} has no TS1/annot_data.mat or the like.")
    for path in paths:
        name = path.parent.name
        with expecting_layout(path, "MPI-INF-3DHP test annotations (MATLAB v7.3)"), h5py.File(path) as content:
            pixels, points, universal = (content[key][:, 0] for key in KEYS)
            row = clip(pixels, points, universal, content["valid_frame"][:, 0] > 0)
        size = {"image_size": [1920, 1080]} if SCENES[name] == "Outdoor" else {}
        # The files give no frame rate. It only marks the frames as consecutive.
        yield row | size | {"name": name, "group": SCENES[name], "fps": 25}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, help="the folder that holds S1 to S8")
    parser.add_argument("--test", type=Path, help="the folder that holds TS1 to TS6")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    splits = {"train": args.train and train_rows(args.train), "test": args.test and test_rows(args.test)}
    if not any(splits.values()):
        parser.error("give --train, --test or both")
    prepare_dataset(
        args.output_dir, SEQUENCES, get_skeleton("mupots17"), {k: rows for k, rows in splits.items() if rows}
    )


if __name__ == "__main__":
    with user_errors():
        main()
