"""An .npz of matching 2D and 3D joints."""

from dataclasses import dataclass
from os import PathLike

import numpy as np

from ..core import Camera, Skeleton, get_skeleton
from ..core.foreign_skeletons import skeleton_from_names
from ..core.keypoints import seen_pixels


@dataclass(frozen=True)
class JointPairs:
    skeleton: Skeleton
    camera: Camera
    pixels: np.ndarray  # (N, J, 2), NaN where missing
    points: np.ndarray  # (N, J, 3)
    fps: float | None


def read_training_npz(path: str | PathLike[str]) -> JointPairs:
    with open(path, "rb") as file:
        try:
            return _read(dict(np.lib.npyio.NpzFile(file, allow_pickle=False)))
        except Exception as error:  # a damaged archive fails in any way at all
            raise ValueError(f"{path}: {error}") from error


def _read(arrays: dict[str, np.ndarray]) -> JointPairs:
    if missing := [key for key in ("keypoints_2d", "keypoints_3d", "image_size") if key not in arrays]:
        raise ValueError(f"It lacks the arrays {', '.join(missing)}. It has: {', '.join(arrays)}.")
    if "joint_names" in arrays:
        parents = arrays.get("joint_parents", np.empty(0, int)).tolist()
        links = [(joint, parent) for joint, parent in enumerate(parents) if parent >= 0]
        skeleton = skeleton_from_names(arrays["joint_names"].astype(str).tolist(), links)
    elif "skeleton" in arrays:
        skeleton = get_skeleton(arrays["skeleton"].astype(str).item())
    else:
        raise ValueError("The joint count does not tell the order. Add skeleton='coco17' (or another), or joint_names.")

    flagged, points = arrays["keypoints_2d"].astype(np.float32), arrays["keypoints_3d"].astype(np.float32)
    if points.shape[1:] != (len(skeleton), 3) or flagged.shape not in (points.shape, (*points.shape[:2], 2)):
        raise ValueError(
            f"{skeleton.name} needs keypoints_2d (N, {len(skeleton)}, 2 or 3) "
            f"and keypoints_3d (N, {len(skeleton)}, 3); got {flagged.shape} and {points.shape}."
        )
    intrinsics = arrays["intrinsics"].squeeze() if "intrinsics" in arrays else None
    camera = Camera.for_image(arrays["image_size"].squeeze().tolist(), intrinsics)
    return JointPairs(skeleton, camera, seen_pixels(flagged), points, arrays["fps"].item() if "fps" in arrays else None)
