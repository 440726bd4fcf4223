"""From keypoints to one token per joint."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..kernels import PreciseLinear, full_precision
from .configuration_dcgct import DCGCTConfig

_MOTION_GAIN = 3  # a joint moves little within a window, compared with the pose's spread


class DCGCTEmbeddings(nn.Module):
    """Eqs. 5 and 15."""

    def __init__(self, config: DCGCTConfig, num_joints: int) -> None:
        super().__init__()
        self.config = config
        channels = 2 + config.camera_rays + config.use_joint_mask
        self.joint = PreciseLinear(channels, config.hidden_size)
        self.position = nn.Parameter(torch.zeros(num_joints, config.hidden_size))
        if config.num_frames > 1:
            history_channels = channels if config.frame_rate is None else 3
            self.sequence = PreciseLinear(history_channels * config.num_frames, config.sequence_embedding_size)
            self.fusion = PreciseLinear(config.sequence_embedding_size + config.hidden_size, config.hidden_size)

    @torch.no_grad()
    def ignore_other_frames(self) -> None:
        """Make the video embedding equal the single-frame one, so that training starts where that model ended."""
        self.fusion.weight.zero_()[:, -self.config.hidden_size :].fill_diagonal_(1)
        self.fusion.bias.zero_()

    def forward(self, keypoints: Tensor, seen: Tensor) -> Tensor:
        """(batch, frames, joints, 2) keypoints, and (..., 1) flags that are 1 for a seen joint."""
        middle = self.config.num_frames // 2
        with full_precision(keypoints):
            if self.config.frame_rate is not None:
                pose, motion = self._pose_and_motion(keypoints.transpose(1, 2), seen.transpose(1, 2))
                return self._fused(F.gelu(self.sequence(motion)), pose)
            features = self._channels(keypoints, seen)
            if self.config.num_frames > 1:
                return self._fused(self.sequence(features.transpose(1, 2).flatten(2)), features[:, middle])
            return self.joint(features[:, middle]) + self.position

    def _fused(self, history: Tensor, pose: Tensor) -> Tensor:
        return self.fusion(torch.cat([history, self.joint(pose)], -1)) + self.position

    def _channels(self, keypoints: Tensor, seen: Tensor) -> Tensor:
        channels = [keypoints]
        if self.config.camera_rays:
            spread = _spread(keypoints, seen)
            # The spread tells how strong the perspective is. It is about 0.12 for someone 4 m away.
            channels = [keypoints / spread, (spread.clamp(max=1) * 4).expand_as(seen)]
        if self.config.use_joint_mask:
            channels.append(1 - seen)
        return torch.cat(channels, -1)

    def _pose_and_motion(self, tracks: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """The middle frame's channels and each joint's flattened history, from (batch, joints, frames, 2) tracks."""
        frames = torch.arange(self.config.num_frames, device=tracks.device)
        # A gap takes a mean in which the nearest sightings weigh by far the most.
        nearness = (frames[:, None] - frames).abs().clamp(min=0.5).to(tracks.dtype) ** -3
        sums = (torch.cat([tracks, seen], -1).transpose(-1, -2) @ nearness).transpose(-1, -2)
        tracks = torch.where(seen > 0, tracks, sums[..., :2] / sums[..., 2:].clamp(min=1e-6))
        known = seen.amax(2, keepdim=True)
        # Each frame is centred on its own, so a camera that pans or shakes changes nothing.
        tracks = (tracks - tracks.sum(1, keepdim=True) / known.sum(1, keepdim=True).clamp(min=1)) * known
        pose = tracks[:, :, self.config.num_frames // 2, None]
        motion = (tracks - pose) * (_MOTION_GAIN / _spread(pose, known))
        return self._channels(pose, known)[:, :, 0], torch.cat([motion, seen - known], -1).flatten(2)


def _spread(keypoints: Tensor, seen: Tensor) -> Tensor:
    count = seen.sum((1, 2), keepdim=True).clamp(min=1)
    return (keypoints.square().sum((1, 2, 3), keepdim=True) / count).sqrt().clamp(min=1e-4)
