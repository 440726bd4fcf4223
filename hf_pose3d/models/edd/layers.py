"""The post-norm transformer layers of the encoder and both decoders."""

from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_layers import GradientCheckpointingLayer

from ..kernels import Linear
from .configuration_edd import EDDConfig
from .deformable_attention import EDDDeformableAttention
from .outputs import EDDFeatures


class EDDSelfAttention(nn.Module):
    def __init__(self, config: EDDConfig) -> None:
        super().__init__()
        self.config, self.num_heads = config, config.num_attention_heads
        self.query_key = Linear(config.hidden_size, 2 * config.hidden_size)
        self.value = Linear(config.hidden_size, config.hidden_size)
        self.output = Linear(config.hidden_size, config.hidden_size)
        self.dropout = nn.Dropout(config.dropout)
        self.norm = nn.LayerNorm(config.hidden_size)

    def forward(
        self,
        hidden: Tensor,
        position: Tensor | float,
        valid: Tensor | None = None,
        attentions: list[Tensor] | None = None,
    ) -> Tensor:
        """Attention along the axis before the channels.

        `valid` says which of its items may be looked at. The weights are added to `attentions`, if that is given.
        """
        parts = (*self.query_key(hidden + position).chunk(2, -1), self.value(hidden))
        query, key, value = (part.unflatten(-1, (self.num_heads, -1)).transpose(-2, -3) for part in parts)
        bias = None if valid is None else -1e4 * (~valid[..., None, None, :]).to(query.dtype)
        # For so few queries, a CPU's fused kernel is slower than two products.
        if attentions is None and not query.is_cpu and self.config._attn_implementation == "sdpa":
            attended = F.scaled_dot_product_attention(query, key, value, bias)
        else:
            logits = query * query.shape[-1] ** -0.5 @ key.transpose(-1, -2)
            weights = (logits if bias is None else logits + bias).softmax(-1)
            attended = weights @ value
            if attentions is not None:
                attentions.append(weights)
        attended = attended.transpose(-2, -3).flatten(-2)
        return self.norm(hidden + self.dropout(self.output(attended)))


class EDDDeformableLayer(GradientCheckpointingLayer):
    """Deformable attention, then a feed-forward block. A decoder layer is `EDDSelfAttention` followed by this."""

    def __init__(self, config: EDDConfig, num_levels: int, num_joints: int | None = None) -> None:
        super().__init__()
        self.attention = EDDDeformableAttention(config, num_levels, num_joints)
        self.attention_norm = nn.LayerNorm(config.hidden_size)
        self.fc1 = Linear(config.hidden_size, config.intermediate_size)
        self.fc2 = Linear(config.intermediate_size, config.hidden_size)
        self.output_norm = nn.LayerNorm(config.hidden_size)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, hidden: Tensor, position: Tensor | float, references: Tensor, features: EDDFeatures) -> Tensor:
        hidden = self.attention_norm(hidden + self.dropout(self.attention(hidden + position, references, features)))
        return self.output_norm(hidden + self.dropout(self.fc2(self.dropout(F.relu(self.fc1(hidden))))))
