"""Batches as a pure function of (seed, step): the same after a resume, and however many processes share them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

EVERYTHING = slice(None)


class Samples(Dataset, ABC):
    """Training samples from several datasets. An item is only its index: the work is done a batch at a time."""

    sizes: list[int]

    @abstractmethod
    def build(self, indices: np.ndarray, rng: np.random.Generator, share: slice = EVERYTHING) -> dict[str, Any]:
        """The model's inputs for `indices[share]`, augmented as they would be in the whole batch."""

    def collate(self, indices: Sequence[int]) -> dict[str, Any]:
        """A collator for `transformers.Trainer` or a `DataLoader`, seeded by torch's generator."""
        return self.build(np.array(indices), np.random.default_rng(int(torch.randint(2**62, ()))))

    def __len__(self) -> int:
        return sum(self.sizes)

    def __getitem__(self, index: int) -> int:
        return range(len(self))[index]


class StepBatches(Dataset):
    """Item `step` is a list of this process's parts of that step's batch.

    Without `weights`, an epoch visits each sample once. With them, each dataset fills that share of an epoch, and
    goes through all of its samples before it repeats one.
    """

    def __init__(
        self, samples: Samples, batch_size: int, seed: int, shares: Sequence[slice], weights: Sequence[float] = ()
    ) -> None:
        self.samples, self.batch_size, self.seed, self.shares = samples, batch_size, seed, shares
        self.quotas = [max(1, round(len(samples) * weight / sum(weights))) for weight in weights] or samples.sizes
        self._epoch, self._order = -1, np.empty(0, int)

    def __getitem__(self, step: int) -> list[dict[str, Any]]:
        indices = np.array([self._sample_at(step * self.batch_size + n) for n in range(self.batch_size)])
        return [
            self.samples.build(indices, np.random.default_rng([self.seed, 1, step]), share) for share in self.shares
        ]

    def _sample_at(self, position: int) -> int:
        epoch, offset = divmod(position, sum(self.quotas))
        if epoch != self._epoch:
            visits = np.concatenate([self._visits(dataset, epoch) for dataset in range(len(self.quotas))])
            self._epoch, self._order = epoch, np.random.default_rng([self.seed, 2, epoch]).permutation(visits)
        return self._order[offset]

    def _visits(self, dataset: int, epoch: int) -> np.ndarray:
        size, quota = self.samples.sizes[dataset], self.quotas[dataset]
        first_round, offset = divmod(epoch * quota, size)
        rounds = range(first_round, first_round + (offset + quota - 1) // size + 1)
        order = np.concatenate([np.random.default_rng([self.seed, 3, dataset, n]).permutation(size) for n in rounds])
        return sum(self.samples.sizes[:dataset]) + order[offset : offset + quota]


def batch_shares(batch_size: int, rank: int, processes: int, accumulation_steps: int) -> list[slice]:
    """The parts of a batch that one process takes, one after another."""
    size, rest = divmod(batch_size, processes * accumulation_steps)
    if rest:
        raise ValueError(
            f"batch_size ({batch_size}) is the total per step, so it must be a multiple of the processes ({processes}) "
            f"times gradient_accumulation_steps ({accumulation_steps})."
        )
    return [slice(start, start + size) for start in range(rank * size, batch_size, processes * size)]
