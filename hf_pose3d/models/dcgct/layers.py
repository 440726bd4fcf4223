"""DC-GCT's blocks. Features are (batch, joints, channels) throughout."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_layers import GradientCheckpointingLayer

from ..kernels import Linear, full_precision, gelu, linear, runs_eagerly_on_cpu
from .configuration_dcgct import DCGCTConfig
from .graph import NUM_RELATIONS

_FEW_POSES = 8


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """For one pose, most of the time goes on calls, so none is made in inference."""
    return F.dropout(values, rate) if training else values


def drop_path(branch: Tensor, rate: float, training: bool) -> Tensor:
    if not training or rate == 0:
        return branch
    return branch * F.dropout(branch.new_ones(branch.shape[0], 1, 1), rate)


class DCGCTGraphConvolution(nn.Module):
    """Eq. 4: each joint sums its neighbours' features, through one Linear per relation."""

    def __init__(self, in_size: int, out_size: int) -> None:
        super().__init__()
        self.out_size = out_size
        self.linear = Linear(in_size, NUM_RELATIONS * out_size)

    def forward(self, features: Tensor, mixing: Tensor) -> Tensor:
        """`mixing` is the adjacency as (batch, target, source x relation)."""
        batch, joints, in_size = features.shape
        # Mixing joints commutes with the Linear, so it is done on whichever side has fewer channels.
        # For a few poses, that saves less than reordering the weights costs.
        if self.out_size <= in_size or not runs_eagerly_on_cpu(features) or batch <= _FEW_POSES:
            messages = self.linear(features).view(-1, joints * NUM_RELATIONS, self.out_size)
            return torch.bmm(mixing, messages)
        links = mixing[0].view(joints, joints, NUM_RELATIONS)
        gathered = torch.bmm(links.transpose(1, 2).flatten(0, 1).expand(batch, -1, -1), features)
        weight = self.linear.weight.view(NUM_RELATIONS, self.out_size, in_size).transpose(0, 1).flatten(1)
        bias = links.sum(1) @ self.linear.bias.view(NUM_RELATIONS, self.out_size)
        return linear(gathered.view(batch, joints, -1), weight) + bias


class DCGCTGraphBlock(nn.Module):
    def __init__(self, in_size: int, out_size: int, dropout_rate: float) -> None:
        super().__init__()
        self.convolution = DCGCTGraphConvolution(in_size, out_size)
        self.convolution_norm = nn.BatchNorm1d(out_size)
        self.pointwise = Linear(out_size, out_size)
        self.pointwise_norm = nn.BatchNorm1d(out_size)
        self.dropout_rate = dropout_rate

    def forward(self, features: Tensor, mixing: Tensor) -> Tensor:
        rows = self.convolution(features, mixing).flatten(0, 1)
        rows = dropout(self.convolution_norm(rows).relu_(), self.dropout_rate, self.training)
        rows = gelu(dropout(self.pointwise_norm(self.pointwise(rows)), self.dropout_rate, self.training))
        return rows.view(-1, features.shape[1], rows.shape[1])


class DCGCTLocalConstraint(nn.Module):
    """LCM: two graph blocks, out to twice the width and back."""

    def __init__(self, config: DCGCTConfig, size: int, drop_path_rate: float) -> None:
        super().__init__()
        self.drop_path_rate = drop_path_rate
        self.input_norm = nn.LayerNorm(size)
        self.widen = DCGCTGraphBlock(size, 2 * size, config.graph_dropout)
        self.narrow = DCGCTGraphBlock(2 * size, size, config.graph_dropout)
        self.output_norm = nn.LayerNorm(size)

    def forward(self, features: Tensor, mixing: Tensor) -> Tensor:
        branch = self.output_norm(self.narrow(self.widen(self.input_norm(features), mixing), mixing))
        return features + drop_path(branch, self.drop_path_rate, self.training)


class DCGCTGlobalConstraint(nn.Module):
    """GCM: self-attention over the joints."""

    def __init__(self, config: DCGCTConfig, size: int, drop_path_rate: float) -> None:
        super().__init__()
        self.config = config
        self.num_heads = config.num_attention_heads
        self.drop_path_rate = drop_path_rate
        self.norm = nn.LayerNorm(size)
        self.qkv = Linear(size, 3 * size)
        self.projection = Linear(size, size)
        self.dropout_rate = config.dropout

    def forward(self, features: Tensor, attentions: list[Tensor] | None = None) -> Tensor:
        """Adds its (batch, heads, joints, joints) weights to `attentions`."""
        batch, joints, size = features.shape
        packed = self.qkv(self.norm(features)).view(-1, joints, 3 * self.num_heads, size // self.num_heads)
        packed = packed.transpose(1, 2)
        # On so few tokens, a CPU's fused kernel and its bfloat16 products are slow; they only save calls.
        fusing_is_slow = features.is_cpu and (torch.compiler.is_compiling() or batch > _FEW_POSES)
        if fusing_is_slow or attentions is not None or self.config._attn_implementation == "eager":
            with full_precision(features):
                query, key, value = packed.to(torch.promote_types(packed.dtype, torch.float32)).chunk(3, 1)
                weights = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1)
                attended = weights @ value
            if attentions is not None:
                attentions.append(weights)
        else:
            attended = F.scaled_dot_product_attention(*packed.chunk(3, 1))
        attended = attended.transpose(1, 2).to(packed.dtype).reshape(-1, joints, size)
        branch = dropout(self.projection(attended), self.dropout_rate, self.training)
        return features + drop_path(branch, self.drop_path_rate, self.training)


class DCGCTFeedForward(nn.Module):
    """A pre-norm MLP, without the residual: FIM when narrow, the layer's MLP when wide."""

    def __init__(self, config: DCGCTConfig, inner_size: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.hidden_size, eps=1e-6)
        self.fc1 = Linear(config.hidden_size, inner_size)
        self.fc2 = Linear(inner_size, config.hidden_size)
        self.dropout_rate = config.dropout

    def forward(self, features: Tensor) -> Tensor:
        inner = dropout(gelu(self.fc1(self.norm(features))), self.dropout_rate, self.training)
        return dropout(self.fc2(inner), self.dropout_rate, self.training)


class DCGCTLayer(GradientCheckpointingLayer):
    """The double chain (Eqs. 6-14): local then global on some channels, global then local on the others."""

    def __init__(self, config: DCGCTConfig, drop_path_rate: float) -> None:
        super().__init__()
        self.chain_sizes = local_first_size, global_first_size = config.chain_sizes
        self.drop_path_rate = drop_path_rate
        self.has_second_stage = config.chain_length == 2

        def module(kind: type[nn.Module], size: int) -> nn.Module:
            return kind(config, size, drop_path_rate) if size else _NoChain()

        self.first_local = module(DCGCTLocalConstraint, local_first_size)
        self.first_global = module(DCGCTGlobalConstraint, global_first_size)
        if self.has_second_stage:
            self.interaction = DCGCTFeedForward(config, config.hidden_size * 4 // 5) if config.use_interaction else None
            self.second_global = module(DCGCTGlobalConstraint, local_first_size)
            self.second_local = module(DCGCTLocalConstraint, global_first_size)
        self.mlp = DCGCTFeedForward(config, 4 * config.hidden_size)

    def forward(self, features: Tensor, mixing: Tensor, attentions: list[Tensor] | None = None) -> Tensor:
        local_first, global_first = features.split(self.chain_sizes, -1)
        features = torch.cat([self.first_local(local_first, mixing), self.first_global(global_first, attentions)], -1)
        if self.has_second_stage:
            # The authors' code adds the first stage twice where Eqs. 9-10 add it once, and their weights depend on it.
            mixed = features if self.interaction is None else self.interaction(features).add(features, alpha=2)
            local_first, global_first = mixed.split(self.chain_sizes, -1)
            features = features + torch.cat(
                [self.second_global(local_first, attentions), self.second_local(global_first, mixing)], -1
            )
        return features + drop_path(self.mlp(features), self.drop_path_rate, self.training)


class _NoChain(nn.Module):
    """Passes on the zero channels of a chain that an ablation leaves out."""

    def forward(self, features: Tensor, *_: object) -> Tensor:
        return features
