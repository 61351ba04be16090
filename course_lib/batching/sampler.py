"""Batches of similar lengths, so that little of each is padding."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch.distributed as dist

from course_lib.batching.padding import check_sizes


@dataclass(eq=False)
class BucketBatchSampler:
    """For `DataLoader(batch_sampler=...)`. Give `batch_size` or `max_tokens`, or both as limits.

    Each epoch shuffles the samples, sorts them within pools of about `pool_batches` batches, cuts
    the batches and shuffles those. `max_tokens` bounds rows times the longest row. Call
    `set_epoch` before each epoch, or the order repeats.

    Under torchrun every rank gets the same number of batches: the largest are split to even them
    out, so no sample is lost or repeated unless there is nothing left to split. `drop_last` drops
    the odd batches instead, and any that is short of a plain `batch_size`.
    """

    lengths: Sequence[int] | np.ndarray
    batch_size: int | None = None
    _: KW_ONLY
    max_tokens: int | None = None
    shuffle: bool = True
    seed: int = 0
    drop_last: bool = False
    pool_batches: int = 50
    rank: int | None = None
    world_size: int | None = None

    def __post_init__(self) -> None:
        if self.batch_size is None and self.max_tokens is None:
            raise ValueError("Give batch_size or max_tokens.")
        limits = ("batch_size", "max_tokens", "pool_batches", "world_size")
        check_sizes(**{name: getattr(self, name) for name in limits})
        sizes = np.asarray(self.lengths)
        if sizes.ndim != 1 or not len(sizes) or sizes.dtype.kind not in "iu" or sizes.min() < 0:
            raise ValueError("lengths must hold one int for each sample, and none below 0.")
        if self.max_tokens and sizes.max() > self.max_tokens:
            raise ValueError(
                f"Sample {sizes.argmax()} has length {sizes.max()}, which is more than "
                f"max_tokens, {self.max_tokens}. Truncate it, or raise the budget."
            )
        self._sizes = sizes.astype(np.int64).clip(min=1)
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self._batches())

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.tolist() for batch in self._batches())

    def _batches(self) -> list[np.ndarray]:
        """Every rank makes the same plan from the same seed, and takes its own share."""
        rng = np.random.default_rng([self.seed, self.epoch])
        count = len(self._sizes)
        order = rng.permutation(count) if self.shuffle else np.arange(count)
        typical = self.batch_size or max(1, int((self.max_tokens or 0) / self._sizes.mean()))
        pool = typical * self.pool_batches
        batches = [b for start in range(0, count, pool) for b in self._cut(order[start:][:pool])]
        rank, world_size = self._place()
        if not self.drop_last:
            _even_out(batches, world_size)
        if self.shuffle:
            batches = [batches[i] for i in rng.permutation(len(batches))]
        return batches[rank : len(batches) - len(batches) % world_size : world_size]

    def _cut(self, pool: np.ndarray) -> Iterator[np.ndarray]:
        if self.drop_last and self.batch_size and not self.max_tokens:
            # Dropped before sorting, or it would be the shortest samples that are never seen.
            pool = pool[: len(pool) - len(pool) % self.batch_size]
        pool = pool[np.argsort(-self._sizes[pool], kind="stable")]
        while len(pool):
            fit = self.max_tokens // self._sizes[pool[0]] if self.max_tokens else len(pool)
            rows = min(fit, self.batch_size or fit)
            yield pool[:rows]
            pool = pool[rows:]

    def _place(self) -> tuple[int, int]:
        if dist.is_available() and dist.is_initialized():
            rank, world_size = dist.get_rank(), dist.get_world_size()
        else:
            rank, world_size = int(os.getenv("RANK", 0)), int(os.getenv("WORLD_SIZE", 1))
        world_size = self.world_size or world_size
        rank = self.rank if self.rank is not None else rank if world_size > 1 else 0
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, not {rank}.")
        return rank, world_size


def _even_out(batches: list[np.ndarray], world_size: int) -> None:
    """A rank with a batch too few would leave the others waiting for its gradients for ever."""
    for spare in range(-len(batches) % world_size):
        largest = max(range(len(batches)), key=lambda i: len(batches[i]))
        if len(batches[largest]) > 1:
            batches[largest : largest + 1] = np.array_split(batches[largest], 2)
        else:
            batches.append(batches[spare])
