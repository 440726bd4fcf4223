"""Operations on (B, Q, J, 2) poses, which are fractions of images of (B, 2) `image_sizes`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..kernels import constant
from .outputs import EDDFeatures

_MIN_EXTENT = 4.0  # pixels
_SNAP_STEPS = 7
_SNAP_NOISE_FLOOR = 0.03  # heat below this is no evidence, and leaves a joint where it is


def pose_shape(keypoints: Tensor, image_sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Centred poses of unit extent, and the (B, Q, 1, 1) extent: the joints' RMS distance from their mean in pixels."""
    pixels = keypoints.detach() * image_sizes[:, None, None]
    centred = pixels - pixels.mean(-2, keepdim=True)
    extent = (2 * centred.square().mean((-2, -1), keepdim=True)).sqrt().clamp(min=_MIN_EXTENT)
    return centred / extent, extent


def move(keypoints: Tensor, update: Tensor, unit: Tensor | None) -> Tensor:
    """Add `update` in `unit`s, or without one in logit space (Eqs. 3-4)."""
    if unit is None:
        return (keypoints.logit(1e-5) + update.float()).sigmoid()
    return keypoints + update.float() * unit


class EDDHeatmapSnap(nn.Module):
    """Moves each joint to the centre of the heat in a window round it, whose radius is a share of the pose's extent."""

    def __init__(self, num_joints: int, radius: float) -> None:
        super().__init__()
        self.radius = radius
        self.log_sharpness = nn.Parameter(torch.zeros(num_joints, 1, 1))
        self.log_stiffness = nn.Parameter(torch.zeros(num_joints, 1, 1))

    def forward(self, keypoints: Tensor, heatmaps: Tensor, features: EDDFeatures) -> tuple[Tensor, Tensor]:
        """The moved poses, and the (B, Q, J) heat that they found."""
        batch, joints, height, width = heatmaps.shape
        steps = torch.linspace(-1, 1, _SNAP_STEPS, device=keypoints.device)
        window = torch.cartesian_prod(steps, steps)
        cells = features.level_sizes[:, None, None, 0]
        extent = pose_shape(keypoints, features.image_sizes)[1]
        radius = (self.radius * extent / features.image_sizes[:, None, None]).maximum(1 / cells)

        to_grid = 2 * cells / constant([width, height], cells.device)
        grid = (keypoints * to_grid - 1).transpose(1, 2)[..., None, :] + (radius * to_grid * window)[:, None]
        heat = F.grid_sample(heatmaps.sigmoid().flatten(0, 1)[:, None], grid.flatten(0, 1), align_corners=False)
        heat = heat.view(batch, joints, -1, len(window))
        evidence = 2 * self.log_sharpness.exp() * (heat + _SNAP_NOISE_FLOOR).log()
        shares = (evidence - 3 * self.log_stiffness.exp() * window.square().sum(-1)).softmax(-1)
        shift = torch.stack([(shares * axis).sum(-1) for axis in window.T], -1).transpose(1, 2)
        return keypoints + shift * radius, (shares * heat).sum(-1).transpose(1, 2).detach()


def overlap_with_better(keypoints: Tensor, logits: Tensor, image_sizes: Tensor) -> Tensor:
    """(B, Q, 3) how like each pose is to any with a higher score: closely, loosely, and closely times that score."""
    pixels = keypoints.detach() * image_sizes[:, None, None]
    x, y = (axis[:, :, None] - axis[:, None] for axis in pixels.unbind(-1))
    distances = (x.square() + y.square()) / pose_shape(keypoints, image_sizes)[1].square()
    is_better = logits[:, None] > logits[:, :, None]
    close, loose = (is_better * (1 / (1 + steepness * distances)).mean(-1) for steepness in (40, 4))
    return torch.stack([close, loose, close * logits[:, None].sigmoid()], -1).amax(2)
