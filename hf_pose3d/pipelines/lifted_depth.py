"""A second opinion on EDD's depths, from lifting its 2D joints. The two err differently, so their mean is better."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from ..checkpoints import checkpoint_path
from ..core import Poses, get_skeleton
from ..core.camera import NEAREST_DEPTH
from ..models.dcgct import DCGCTModel

LIFTED_SKELETON = get_skeleton("body")


@cache
def _lifter() -> DCGCTModel:
    """On the CPU whatever the device, since it only ever gets one image's people."""
    return DCGCTModel.from_pretrained(checkpoint_path("dcgct-body"), dtype=torch.float32)


@torch.inference_mode()
def with_lifted_depth(poses: Poses, share: float) -> Poses:
    """One image's poses, each joint moved along its ray `share` of the way to the lifter's depth for it."""
    if not (share and len(poses)):
        return poses
    camera, processor = poses.camera, _lifter().default_processor()
    # Inferred joints go in too: a limit on the confidence would make depths jump in a video.
    arguments = poses.keypoints_2d, poses.skeleton, camera.image_size, camera.intrinsics
    outputs = _lifter()(**processor(*arguments, return_tensors="pt"), flip_average=True)
    lifted = processor.post_process_pose_estimation(outputs, *arguments)
    own, other = (each.keypoints_3d[..., 2] + each.root[:, 2:] for each in (poses, lifted))
    points = camera.back_project(poses.keypoints_2d, np.maximum(own + share * (other - own), NEAREST_DEPTH))
    root = poses.skeleton.origin(points)
    return replace(poses, keypoints_3d=points - root, root=root[:, 0])
