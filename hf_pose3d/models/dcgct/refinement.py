"""The pose refinement of Cai et al. (2019), which DC-GCT's figures marked with a dagger use."""

import torch
from torch import Tensor, nn

from ...core import Skeleton
from ...core.camera import NEAREST_DEPTH, fit_root
from ..kernels import PreciseLinear, constant

_HIDDEN_SIZE, _DROPOUT = 1024, 0.5


class DCGCTRefinement(nn.Module):
    """Blends each joint's x and y with those of its keypoint, back-projected to the predicted depth."""

    def __init__(self, skeleton: Skeleton) -> None:
        super().__init__()
        self.skeleton = skeleton
        self.fc1 = PreciseLinear(6 * len(skeleton), _HIDDEN_SIZE)
        self.dropout = nn.Dropout(_DROPOUT)
        self.fc2 = PreciseLinear(_HIDDEN_SIZE, 2 * len(skeleton))

    def forward(self, poses: Tensor, rays: Tensor, root_depths: Tensor | None) -> Tensor:
        """From (B, J, 3) poses, their (B, J, 2) rays, and (B,) root depths, which are estimated where not known."""
        origin = self.skeleton.origin_joints
        is_origin = constant([[joint in origin] for joint in range(len(self.skeleton))], poses.device, torch.bool)
        estimates = fit_root(poses.detach(), rays)[:, 2]
        root_depths = (
            estimates if root_depths is None else torch.where(root_depths > NEAREST_DEPTH, root_depths, estimates)
        )
        depths = poses[..., 2:].masked_fill(is_origin, 0) if len(origin) == 1 else poses[..., 2:]
        depths = depths + root_depths[:, None, None]
        projected = torch.cat([rays * depths, depths], -1)
        projected = projected - (projected * is_origin).sum(1, keepdim=True) / len(origin)

        hidden = self.dropout(self.fc1(torch.cat([poses, projected], -1).flatten(1)).relu())
        trust = self.fc2(hidden).float().sigmoid().unflatten(1, (-1, 2))
        return torch.cat([trust * poses[..., :2] + (1 - trust) * projected[..., :2], poses[..., 2:]], -1)

    def asymmetry(self, poses: Tensor) -> Tensor:
        """The mean difference in length between a bone and its mirror image."""
        mirror = self.skeleton.mirror_order
        bones = [(parent, child) for parent, child in self.skeleton.bones if mirror[child] > child]
        if not bones:
            return poses.new_zeros(())
        parents, children = map(list, zip(*bones, strict=True))
        left, right = ((side[:, children] - side[:, parents]).norm(dim=-1) for side in (poses, poses[:, mirror]))
        return (left - right).abs().mean()
