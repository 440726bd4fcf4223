"""Loss normalisers that make several processes equal one."""

from torch import Tensor, distributed


def shared_counts(counts: Tensor, training: bool) -> Tensor:
    """What each process divides its sums by, so that the mean of their losses is the whole batch's loss."""
    if not (training and distributed.is_available() and distributed.is_initialized()):
        return counts.clamp(min=1)
    total = counts.detach().float().clone()
    distributed.all_reduce(total)
    return total.clamp(min=1) / distributed.get_world_size()
