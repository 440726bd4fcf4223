"""Batches as a pure function of (seed, step), so that a resumed run sees what an unbroken one would."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch.utils.data import Dataset

BatchBuilder = Callable[[np.ndarray, np.random.Generator], dict[str, Any]]


class StepBatches(Dataset):
    """Item `step` is this process's share of that step's batch. Every epoch visits each sample once."""

    def __init__(self, build: BatchBuilder, size: int, batch_size: int, seed: int, rank: int = 0, world_size: int = 1):
        if batch_size % world_size:
            raise ValueError(f"batch_size ({batch_size}) must be a multiple of the {world_size} processes.")
        self.build, self.size, self.batch_size, self.seed = build, size, batch_size, seed
        self.rank, self.share = rank, batch_size // world_size
        self._epoch, self._order = -1, np.empty(0, int)

    def __getitem__(self, step: int) -> dict[str, Any]:
        first = step * self.batch_size + self.rank * self.share
        indices = np.array([self._sample_at(position) for position in range(first, first + self.share)])
        return self.build(indices, np.random.default_rng([self.seed, 1, step, self.rank]))

    def _sample_at(self, position: int) -> int:
        epoch, offset = divmod(position, self.size)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, np.random.default_rng([self.seed, 0, epoch]).permutation(self.size)
        return self._order[offset]
