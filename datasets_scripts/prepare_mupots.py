"""Turn the official MuPoTS-3D release into an image dataset. Intrinsics are fitted to the annotations."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from hf_pose3d.core.camera import fit_intrinsics
from hf_pose3d.core.errors import user_errors
from hf_pose3d.data.preparing import expecting_layout, prepare_dataset
from hf_pose3d.data.schemas import IMAGES
from hf_pose3d.data.sources import image_rows
from hf_pose3d.evaluation.mupots import SKELETON
from hf_pose3d.formats.annotations import AnnotatedImage


def read_person(cell: np.ndarray) -> dict[str, np.ndarray]:
    fields = cell[0, 0]
    return {
        "keypoints": np.insert(fields["annot2"].reshape(2, 17).T.astype(float), 2, 2, axis=1),
        "keypoints_3d": fields["annot3"].reshape(3, 17).T / 1000,
        "keypoints_3d_universal": fields["univ_annot3"].reshape(3, 17).T / 1000,
    }


def sequence_rows(folder: Path) -> Iterator[dict[str, Any]]:
    with expecting_layout(folder / "annot.mat", "MuPoTS-3D annotations"):
        cells = loadmat(folder / "annot.mat")["annotations"]
        frames = [[read_person(cell) for cell in row if cell[0, 0]["isValidFrame"].item()] for row in cells]
        points, flagged = (
            np.array([p[key] for frame in frames for p in frame]) for key in ("keypoints_3d", "keypoints")
        )
        intrinsics = fit_intrinsics(points, flagged[..., :2]).tolist()
    images = [
        AnnotatedImage(folder / f"img_{n:06d}.jpg", None, intrinsics, people)
        for n, people in enumerate(frames)
        if people
    ]
    for row in image_rows(images, SKELETON):
        yield row | {"name": f"{folder.name}/{row['name']}", "group": folder.name, "protocol": "mupots"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds TS1 to TS20")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    sequences = [path for number in range(1, 21) if (path := args.folder / f"TS{number}").is_dir()]
    if not sequences:
        raise FileNotFoundError(f"{args.folder} holds none of the folders TS1 to TS20.")
    prepare_dataset(
        args.output_dir, IMAGES, SKELETON, {"test": (row for path in sequences for row in sequence_rows(path))}
    )


if __name__ == "__main__":
    with user_errors():
        main()
