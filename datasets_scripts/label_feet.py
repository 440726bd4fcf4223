"""Add model-labelled toes and heels to an image dataset on the `body` skeleton, which makes it `body_feet`.

MediaPipe labels a foot where its own knee and ankle agree with the dataset's. Version 0.10.14 holds its weights, but
needs Python 3.12 or older, so this script stands alone: pip install mediapipe==0.10.14 pyarrow
"""

import argparse
import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageOps

SIDE = 256
LEAST_EXTENT = 70  # pixels; a smaller person's feet are a guess
SHOULDERS, HIPS, KNEES, ANKLES = [5, 6], [11, 12], [13, 14], [15, 16]
# MediaPipe's, left then right.
OWN_KNEES, OWN_ANKLES, OWN_HEELS, OWN_TOES = [25, 26], [27, 28], [29, 30], [31, 32]
# (33, 2) fractions of a square crop, or None if it shows nobody.
Detector = Callable[[Image.Image], np.ndarray | None]


def find_feet(image: Image.Image, joints: np.ndarray, detect: Detector) -> np.ndarray:
    """(4, 3) pixels and flags of both big toes and then both heels, for a person's (J, 3) labels."""
    feet, xy, is_labelled = np.zeros((2, 2, 3)), joints[:, :2], joints[:, 2] > 0
    if not (is_labelled[SHOULDERS + HIPS].all() and is_labelled[ANKLES].any()):
        return feet.reshape(4, 3)
    extent = np.linalg.norm(np.ptp(xy[is_labelled], axis=0))
    pelvis = xy[HIPS].mean(0)
    # The crop stands the person upright, as the detector expects.
    x, y = pelvis - xy[SHOULDERS].mean(0)
    span = 2.9 * np.linalg.norm(xy[is_labelled] - pelvis, axis=1).max()
    axes = span * np.array([[y, x], [-x, y]]) / max(np.hypot(x, y), 1e-6)
    to_image = np.column_stack([axes / SIDE, pelvis - axes.sum(1) / 2]).ravel().tolist()
    crop = image.transform((SIDE, SIDE), Image.Transform.AFFINE, to_image, Image.Resampling.BILINEAR)
    if extent >= LEAST_EXTENT and (fractions := detect(crop)) is not None:
        points = (fractions - 0.5) @ axes.T + pelvis
        ankle_gaps, knee_gaps = points[OWN_ANKLES] - xy[ANKLES], points[OWN_KNEES] - xy[KNEES]
        agrees = is_labelled[KNEES] & (np.hypot(*knee_gaps.T) < 0.06 * extent)
        agrees &= is_labelled[ANKLES] & (np.hypot(*ankle_gaps.T) < 0.035 * extent)
        feet[:, agrees] = np.insert(points[[OWN_TOES, OWN_HEELS]] - ankle_gaps / 2, 2, 1, axis=-1)[:, agrees]
    return feet.reshape(4, 3)


def with_feet(row: dict[str, Any], detect: Detector) -> dict[str, Any]:
    if json.loads(row["skeleton"]) != "body":
        raise SystemExit("The dataset must be on the body skeleton. Prepare it with --lifter dcgct-body.")
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(row["image"]["bytes"]))).convert("RGB")
    for person in row["annotations"]:
        person["keypoints"] += find_feet(image, np.reshape(person["keypoints"], (-1, 3)), detect).ravel().tolist()
        if person["keypoints_3d"]:
            person["keypoints_3d"] += [np.nan] * 12
    return row | {"skeleton": json.dumps("body_feet")}


def load_detector() -> Detector:
    import mediapipe

    model = mediapipe.solutions.pose.Pose(static_image_mode=True, min_detection_confidence=0.3)

    def detect(crop: Image.Image) -> np.ndarray | None:
        found = model.process(np.asarray(crop)).pose_landmarks
        return np.array([(point.x, point.y) for point in found.landmark]) if found else None

    return detect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a prepared folder; only its train split is labelled and copied")
    parser.add_argument("--output-dir", type=Path, required=True)
    args = parser.parse_args()
    if args.output_dir.exists():
        raise SystemExit(f"{args.output_dir} exists already. Name a new folder.")

    source, detect = pq.ParquetFile(args.dataset / "train.parquet"), load_detector()
    with tempfile.TemporaryDirectory(dir=args.output_dir.parent) as scratch:
        (staged := Path(scratch, "dataset")).mkdir()
        with pq.ParquetWriter(staged / "train.parquet", source.schema_arrow) as writer:
            for group in source.iter_batches(100):
                rows = [with_feet(row, detect) for row in group.to_pylist()]
                writer.write_table(pa.Table.from_pylist(rows, source.schema_arrow))
        staged.rename(args.output_dir)


if __name__ == "__main__":
    main()
