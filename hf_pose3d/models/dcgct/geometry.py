"""The geometry on either side of the network, which the processor and the exported graph share.

Pixels are (N, T, J, 2) windows or (N, J, 2) frames, with NaN for a missing joint.
"""

from typing import Any

import torch
from torch import Tensor

from ...core import Skeleton
from ...core.camera import look_at


def face_person(pixels: Tensor, intrinsics: Tensor, favour_middle_frame: bool) -> tuple[Tensor, Tensor]:
    """The windows as seen by cameras that face their mean ray, and the (N, 3, 3) rotations into those."""
    _, frames, joints, _ = pixels.shape
    # The coordinates go before the points, since arithmetic is slow along a short last axis.
    plane = (pixels.flatten(1, 2).mT.contiguous() - intrinsics[:, 2:, None]) / intrinsics[:, :2, None]
    seen = (plane[:, :1] + plane[:, 1:]).isfinite()
    rays = torch.cat([plane, torch.ones_like(plane[:, :1])], 1)
    weighted = torch.where(seen, rays, 0)
    if favour_middle_frame:
        distances = (torch.arange(frames) - frames // 2).abs() + 0.5
        weighted = weighted * (((frames // 2 + 1) / distances) ** 3).repeat_interleave(joints)
    direction = weighted.sum(-1)
    # A window in which nobody is seen looks straight ahead.
    rotation = look_at(torch.cat([direction[:, :2], direction[:, 2:].clamp(min=1)], 1))
    x, y, z = (rotation @ rays).unbind(1)
    z = z.clamp(min=0.05)
    return torch.stack([x / z, y / z], -1).unflatten(1, (frames, joints)), rotation


def fill_from_neighbours(points: Tensor, skeleton: Skeleton) -> Tensor:
    """Each missing joint takes the place of a seen one: below it in the tree if there is one, else above it."""
    if not torch.compiler.is_exporting() and points.sum().isfinite():
        return points
    joints = list(points.unbind(-2))
    upwards = [(child, parent) for parent, child in reversed(skeleton.bones)]
    for donor, joint in upwards + skeleton.bones:
        joints[joint] = torch.where(joints[joint].isnan(), joints[donor], joints[joint])
    return torch.stack(joints, -2)


def centre_pose(pose: Any, skeleton: Skeleton) -> Any:
    """A predicted root joint is set to 0 and the others left alone, as in the authors' evaluation.

    `pose` is an array or a tensor.
    """
    if len(skeleton.origin_joints) > 1:
        return pose - skeleton.origin(pose)
    centred = pose.clone() if isinstance(pose, Tensor) else pose.copy()
    centred[..., skeleton.origin_joints[0], :] = 0
    return centred
