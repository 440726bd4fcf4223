"""The figures on the bundled checkpoints' cards."""

import argparse
from pathlib import Path

import h5py
import numpy as np
import transformers

from hf_pose3d import get_skeleton
from hf_pose3d.checkpoints import resolve_checkpoint
from hf_pose3d.evaluation.joint_errors import mpjpe, pa_mpjpe
from hf_pose3d.evaluation.keypoint_ap import keypoint_ap
from hf_pose3d.formats.coco import read_coco
from hf_pose3d.formats.images import list_photos

OUTDOOR_INTRINSICS = (1684, 1672, 940, 560)


def measure_lifter(model: str, files: list[Path]) -> None:
    """True 2D in; the 12 limb joints, centred on the hips' midpoint, with no rescaling."""
    lift, skeleton = transformers.pipeline("pose-lifting", resolve_checkpoint(model)), get_skeleton("mupots17")
    captures = [h5py.File(file) for file in files]
    pixels, truth = (
        np.concatenate([capture[key][:][capture["valid_frame"][:, 0] > 0, 0] for capture in captures])
        for key in ("annot2", "annot3")
    )
    is_limb = np.isin(skeleton.joint_names, get_skeleton("coco17").joint_names)
    is_leg = np.isin(skeleton.part_names, ["knee", "ankle"])

    def centred(points: np.ndarray) -> np.ndarray:
        hips = points[:, [skeleton.index("left_hip"), skeleton.index("right_hip")]]
        return (points - hips.mean(1, keepdims=True))[:, is_limb]

    for name, hidden, intrinsics in (
        ("all joints, true intrinsics", is_leg & False, OUTDOOR_INTRINSICS),
        ("all joints, assumed intrinsics", is_leg & False, None),
        ("limb joints only, true intrinsics", ~is_limb, OUTDOOR_INTRINSICS),
        ("knees and ankles hidden, true intrinsics", is_leg, OUTDOOR_INTRINSICS),
    ):
        poses = lift(
            np.where(hidden[:, None], np.nan, pixels), skeleton=skeleton, image_size=(1920, 1080), intrinsics=intrinsics
        )
        pair = centred(poses.to_skeleton(skeleton).keypoints_3d), centred(truth / 1000)
        distance_error = 100 * np.median(np.abs(1000 * poses.root[:, 2] / truth[:, skeleton.root, 2] - 1))
        print(f"{name}: MPJPE {mpjpe(*pair):.1f}, PA-MPJPE {pa_mpjpe(*pair):.1f}, root depth {distance_error:.1f} %")


def measure_photos(model: str, annotations: Path, empty_photos: Path | None) -> None:
    estimate = transformers.pipeline("pose-estimation-3d", resolve_checkpoint(model))
    skeleton, images = read_coco(annotations)
    results = [estimate(image.path, threshold=0) for image in images]
    false_scores = (
        [estimate(photo, threshold=0).scores.max() for photo in list_photos(empty_photos)] if empty_photos else []
    )
    for threshold in (0, 0.3, estimate.image_processor.threshold):
        kept = (poses[poses.scores > threshold] for poses in results)
        metrics = keypoint_ap((poses, image.annotations, skeleton) for poses, image in zip(kept, images, strict=True))
        print(f"threshold {threshold}: " + ", ".join(f"{name} {value:.1f}" for name, value in metrics.items()))
        if false_scores:
            count = sum(score > threshold for score in false_scores)
            print(f"  someone found in {count} of {len(false_scores)} photos of nobody")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mpi-inf-3dhp", type=Path, nargs="+", help="annot_data.mat of test sequences 5 and 6")
    parser.add_argument("--coco", type=Path, help="a person_keypoints.json")
    parser.add_argument("--empty-photos", type=Path, help="with --coco, a folder of photos with nobody in them")
    parser.add_argument("--model", help="by default the bundled one")
    args = parser.parse_args()
    if args.mpi_inf_3dhp:
        measure_lifter(args.model or "dcgct-body", args.mpi_inf_3dhp)
    if args.coco:
        measure_photos(args.model or "edd-small", args.coco, args.empty_photos)
