"""Padding in one epoch of the bundled sentences: shuffled, bucketed and packed."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import BatchSampler, RandomSampler

from course_lib import data
from course_lib.batching.language import PackingCollator
from course_lib.batching.sampler import BucketBatchSampler
from course_lib.display.controls import Explorer, Slider
from course_lib.display.output import View
from course_lib.display.plots import padding_view

SHOWN = 256


class RowSizes(NamedTuple):
    """For each row of an epoch, in order: its real tokens, and its cells."""

    real: np.ndarray
    cells: np.ndarray
    shown: int  # how many rows hold the first SHOWN samples


@cache
def _corpus() -> tuple[Any, list[list[int]], np.ndarray]:
    tokenizer = data.english_tokenizer()
    ids = tokenizer(data.author_sentences().texts)["input_ids"]
    return tokenizer, ids, np.array([len(row) for row in ids])


def _shuffled_plan(batch_size: int) -> list[list[int]]:
    order = RandomSampler(_corpus()[1], generator=torch.Generator().manual_seed(0))
    return list(BatchSampler(order, batch_size, drop_last=False))


def _padded(plan: list[list[int]]) -> RowSizes:
    batches = [_corpus()[2][batch] for batch in plan]
    cells = np.repeat([batch.max() for batch in batches], [len(batch) for batch in batches])
    return RowSizes(np.concatenate(batches), cells, SHOWN)


def shuffled(batch_size: int) -> RowSizes:
    return _padded(_shuffled_plan(batch_size))


def bucketed(batch_size: int, pool_batches: int) -> RowSizes:
    plan = BucketBatchSampler(_corpus()[2], batch_size, pool_batches=pool_batches, world_size=1)
    return _padded(list(plan))


@lru_cache(maxsize=32)
def packed(batch_size: int, width: int) -> RowSizes:
    tokenizer, ids, _ = _corpus()
    collate = PackingCollator(tokenizer, width, block_mask=False)
    batches = [
        collate([{"input_ids": ids[index]} for index in batch])["input_ids"].numpy()
        for batch in _shuffled_plan(batch_size)
    ]
    real = (np.concatenate(batches) != tokenizer.pad_token_id).sum(1)  # No sentence holds [PAD].
    return RowSizes(real, np.full(len(real), width), sum(map(len, batches[: SHOWN // batch_size])))


def draw(batch_size: int, pool_batches: int, width: int) -> View:
    ways = {
        "Shuffled": shuffled(batch_size),
        "Bucketed": bucketed(batch_size, pool_batches),
        "Packed": packed(batch_size, width),
    }
    panels = {}
    for name, (real, cells, shown) in ways.items():
        title = f"{name}:\n{1 - real.sum() / cells.sum():.0%} padding,\n{cells.sum():,} positions"
        panels[title] = real[:shown], cells[:shown]
    return padding_view(panels, f"rows of {SHOWN} sentences")


EXPLORER = Explorer(
    f"One epoch of 3,000 sentences. The figures count all, and the first {SHOWN} are drawn.",
    {
        "batch_size": Slider("sentences a batch", 32, (16, 32, 64, 128, 256)),
        "pool_batches": Slider("batches a pool", 20, (1, 2, 5, 10, 20, 50, 200)),
        "width": Slider("packed width", 256, (192, 256, 512, 1024)),
    },
    draw,
)
