"""Ingredients for cases. All come from Python's `Random`, so a seed means the same everywhere."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any

import torch


def ints(values: Any) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int64)


def floats(values: Any) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32)


def random_floats(rng: Random, *shape: int, scale: float = 4.0) -> torch.Tensor:
    """Nonzero multiples of scale / 16, which are short to print and exact in float32."""
    steps = [rng.choice((-1, 1)) * rng.randint(1, 16) for _ in range(math.prod(shape))]
    return floats(steps).reshape(shape) * (scale / 16)


def random_rows(
    rng: Random, lengths: Iterable[int], low: int = 5, high: int = 99
) -> list[list[int]]:
    """Rows of token ids. None repeats while the range lasts, so a misplaced one shows."""
    lengths = list(lengths)
    pool: list[int] = []
    while len(pool) < sum(lengths):
        pool += rng.sample(range(low, high + 1), high + 1 - low)
    return [[pool.pop() for _ in range(length)] for length in lengths]


def crowded_rows() -> Iterator[list[list[int]]]:
    """Every row of up to three zeros and ones, in two batches.

    Random ids never coincide. These look like filler, and like each other, in every position.
    """
    rows = [list(row) for size in (1, 2, 3) for row in itertools.product((0, 1), repeat=size)]
    yield rows[::2]
    yield rows[::-2]


def length_patterns(rng: Random) -> Iterator[list[int]]:
    """The lengths, all at least 1, that padding code gets wrong. Smallest first."""
    yield [1, 3]
    yield [3]  # a batch of one
    yield [1]
    yield [2, 2, 2]  # nothing to pad
    yield [1, 1]
    yield [2, 3, 1]  # as many rows as columns, and the longest in the middle
    yield [5, 4, 2]
    for size in (4, 7):
        yield rng.sample(range(1, 10), size)
    yield [rng.randint(1, 6) for _ in range(9)] + [rng.randint(11, 14), 3]


def padded(
    rows: Sequence[Sequence[Any]], value: Any, width: int | None = None, side: str = "right"
) -> list[list[Any]]:
    """Padding as a plain loop, for writing down expected results and known mistakes."""
    width = max(map(len, rows)) if width is None else width
    result = []
    for row in rows:
        filler = [value] * (width - len(row))
        result.append([*row, *filler] if side == "right" else [*filler, *row])
    return result
