"""Small dense blocks."""

import math
from itertools import pairwise

from torch import nn

from ..kernels import Linear

RARE_LOGIT = math.log(0.01 / 0.99)


class EDDZeroLinear(Linear):
    """Starts as the constant `initial_bias`.

    A class of its own, since `_init_weights` is not called on a parent that owns no parameter itself.
    """

    def __init__(self, in_size: int, out_size: int, initial_bias: float | list[float] = 0.0) -> None:
        super().__init__(in_size, out_size)
        self.initial_bias = initial_bias


def mlp(*sizes: int, starts_at_zero: bool = False) -> nn.Sequential:
    hidden = [part for pair in pairwise(sizes[:-1]) for part in (Linear(*pair), nn.ReLU())]
    return nn.Sequential(*hidden, (EDDZeroLinear if starts_at_zero else Linear)(sizes[-2], sizes[-1]))
