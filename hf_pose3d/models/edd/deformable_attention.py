"""Multi-scale deformable attention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..kernels import Linear, constant, runs_eagerly_on_cpu
from .configuration_edd import EDDConfig
from .linear import EDDZeroLinear
from .outputs import EDDFeatures

_SAMPLES_PER_CHUNK = 1 << 17  # keeps a chunk's indices and weights in a CPU's cache


def deformable_attention(
    values: Tensor, shapes: list[tuple[int, int]], x: Tensor, y: Tensor, weights: Tensor
) -> Tensor:
    """Weighted sums of bilinear samples, with zeros outside each level.

    A sample is four weighted rows of a table, so the whole operation is one `embedding_bag`, and the samples are
    never held in memory.

    Args:
        values: (batch, tokens, heads, size), the levels flattened one after another.
        shapes: Each level's (height, width).
        x: (batch, queries, heads, levels x points), in cells from the level's left edge.
        y: Likewise, from its top edge.
        weights: As `x`.

    Returns:
        (batch, queries, heads x size), in float32 at least.
    """
    batch, _, heads, size = values.shape
    values = values.to(x.dtype)
    # A border of zeros lets samples be clamped instead of masked.
    levels = zip(values.split([height * width for height, width in shapes], 1), shapes, strict=True)
    bordered = [F.pad(level.unflatten(1, shape), (0, 0, 0, 0, 1, 2, 1, 2)).flatten(1, 2) for level, shape in levels]
    table = torch.cat(bordered, 1)

    def per_sample(per_level: list[int]) -> Tensor:
        return constant(per_level, x.device, torch.int32)[:, None].expand(-1, x.shape[-1] // len(shapes)).flatten()

    heights, widths = per_sample([shape[0] for shape in shapes]), per_sample([shape[1] for shape in shapes])
    level_starts = per_sample([sum(level.shape[1] for level in bordered[:index]) for index in range(len(shapes))])
    image_starts = torch.arange(batch, dtype=torch.int32, device=x.device).view(-1, 1, 1, 1) * table.shape[1]
    first_rows = (image_starts + level_starts) * heads + torch.arange(heads, dtype=torch.int32, device=x.device)[
        :, None
    ]
    row_step, max_x, max_y = (widths + 3) * heads, (widths + 1).to(x.dtype), (heights + 1).to(x.dtype)

    def attend(x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
        # Half a cell back to the centres, one forward over the border. A NaN must not become an index.
        x, y = (x + 0.5).clamp(min=0).minimum(max_x), (y + 0.5).clamp(min=0).minimum(max_y)
        left, top = x.detach().nan_to_num().int(), y.detach().nan_to_num().int()
        upper_rows = first_rows + top * row_step + left * heads
        lower_rows = upper_rows + row_step
        lower = weights * (y - top)
        upper, rightwards = weights - lower, x - left
        upper_right, lower_right = upper * rightwards, lower * rightwards
        rows = torch.cat([upper_rows, upper_rows + heads, lower_rows, lower_rows + heads], -1)
        shares = torch.cat([upper - upper_right, upper_right, lower - lower_right, lower_right], -1)
        if torch.compiler.is_exporting():  # ONNX has no such operator, and would loop over the bags
            return (shares[..., None, :] @ F.embedding(rows, table.view(-1, size))).flatten(2)
        sums = F.embedding_bag(
            rows.flatten(0, 2), table.view(-1, size), per_sample_weights=shares.flatten(0, 2), mode="sum"
        )
        return sums.view(batch, -1, heads * size)

    # Under autograd each chunk would build a gradient the size of the table.
    if table.requires_grad or not runs_eagerly_on_cpu(x):
        return attend(x, y, weights)
    step = max(1, _SAMPLES_PER_CHUNK // (batch * heads * x.shape[-1]))
    return torch.cat(list(map(attend, x.split(step, 1), y.split(step, 1), weights.split(step, 1), strict=True)), 1)


class EDDDeformableAttention(nn.Module):
    """Attention to a few points per head and level.

    Ordinarily the points lie round one reference, with offsets in cells. With `num_joints`, the reference is a pose:
    there is one point at each joint, with offsets in units of half the pose's box.
    """

    def __init__(self, config: EDDConfig, num_levels: int, num_joints: int | None = None) -> None:
        super().__init__()
        heads, points = config.num_attention_heads, num_joints or config.num_points
        self.is_pose_anchored = num_joints is not None
        self.layout = (heads, num_levels, points)
        spokes = 0.0 if self.is_pose_anchored else _spokes(*self.layout)
        self.offsets = EDDZeroLinear(config.hidden_size, 2 * math.prod(self.layout), spokes)
        self.weights = EDDZeroLinear(config.hidden_size, math.prod(self.layout))
        self.values = Linear(config.hidden_size, config.hidden_size)
        self.output = Linear(config.hidden_size, config.hidden_size)

    def forward(self, queries: Tensor, references: Tensor, features: EDDFeatures) -> Tensor:
        """(B, Q, hidden_size) queries, with (B, Q, 1 or joints, 2) references as fractions of the image."""
        values = self.values(features.tokens)
        if features.valid is not None:
            values = values * features.valid[..., None]
        heads, _, points = self.layout
        # (2, B, Q, 1, levels x points): x apart from y, and the last axis long, so that the arithmetic vectorises.
        cells = features.level_sizes.permute(2, 0, 1)[:, :, None, :, None]
        anchors = (references.permute(3, 0, 1, 2)[..., None, :] * cells).expand(-1, -1, -1, -1, points)
        offsets = self.offsets(queries).float().unflatten(-1, (2, heads, -1)).movedim(2, 0)
        if self.is_pose_anchored:
            half_box = (anchors.amax(-1, keepdim=True) - anchors.amin(-1, keepdim=True)).detach() / 2
            offsets = offsets * half_box.clamp(min=1e-4).expand_as(anchors).flatten(-2)[..., None, :]
        x, y = offsets + anchors.flatten(-2)[..., None, :]
        weights = self.weights(queries).float().unflatten(-1, (heads, -1)).softmax(-1)
        attended = deformable_attention(values.unflatten(-1, (heads, -1)), features.shapes, x, y, weights)
        return self.output(attended.to(values.dtype))


def _spokes(heads: int, levels: int, points: int) -> list[float]:
    """First offsets: each head looks one way, at 1, 2, ... cells."""
    directions = [(math.cos(math.tau * head / heads), math.sin(math.tau * head / heads)) for head in range(heads)]
    return [
        direction[axis] / max(map(abs, direction)) * (point + 1)
        for axis in range(2)
        for direction in directions
        for _ in range(levels)
        for point in range(points)
    ]
