"""Lesson 14: streams, workers and ranks."""

import contextlib
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from random import Random
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DistributedSampler, IterableDataset
from torch.utils.data._utils import worker as torch_worker

from course_lib.checking.cases import ints, random_floats, random_rows
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.render import brief, count, kind_of, table

LONG = list(range(600))


@contextlib.contextmanager
def _as_worker(worker: int, num_workers: int, dataset: Any = None, seed: int = 0) -> Iterator[None]:
    """Sets what `get_worker_info` returns. With 0 workers that is None, as in the main process."""
    info = torch_worker.WorkerInfo(
        id=worker, num_workers=num_workers, seed=seed + worker, dataset=dataset
    )
    before, torch_worker._worker_info = torch_worker._worker_info, info if num_workers else None
    try:
        yield
    finally:
        torch_worker._worker_info = before


class _Source:
    """A stream that counts the items taken from it."""

    def __init__(self, items: list[Any]) -> None:
        self.items, self.taken = items, 0

    def read(self) -> Iterator[Any]:
        for item in self.items:
            self.taken += 1
            yield item


def _iterator(result: Any) -> Iterator[Any]:
    if not isinstance(result, Iterable):
        headline = f"your answer should yield items, but it returns {kind_of(result)}."
        raise Wrong("not-a-stream", headline, "Hand the items out one at a time, with `yield`.")
    return iter(result)


def _require_lazy(stream: Any, source: _Source) -> None:
    next(_iterator(stream), None)
    if source.taken == len(LONG):
        raise Wrong(
            "reads-everything",
            f"on a stream of {len(LONG)} items, yours read them all before it gave the first.",
            "A stream may not fit in memory, and may never end. Do not make a list of it: decide "
            "about the items as they pass.",
        )


def _shown(rows: dict[str, Any]) -> str:
    return table({name: [brief(value)] for name, value in rows.items()})


# sharded-stream


def _stream_cases(rng: Random) -> Iterator[Inputs]:
    yield {"items": list("abcde"), "num_workers": 2}
    yield {"items": list("abc"), "num_workers": 0}
    yield {"items": list("ab"), "num_workers": 1}
    yield {"items": list("ab"), "num_workers": 3}
    yield {"items": [], "num_workers": 2}
    yield {"items": [7, 7, 0, None, 7, 4, 0], "num_workers": 3}
    yield {"items": random_rows(rng, [rng.randint(9, 14)])[0], "num_workers": 4}


def _run_stream(answer: Any, items: list[Any], num_workers: int) -> dict[str, Any]:
    shares = []
    for worker in range(num_workers or 1):
        stream, lazy_source = answer(_Source(items).read), _Source(LONG)
        if not isinstance(stream, IterableDataset):
            headline = f"your answer makes {kind_of(stream)}, which is not an IterableDataset."
            advice = "A DataLoader tells the two kinds of Dataset apart by their base class."
            raise Wrong("not-iterable-dataset", headline, advice)
        long_stream = answer(lazy_source.read)
        with _as_worker(worker, num_workers, stream):
            first, second = (list(islice(stream, len(items) + 1)) for _ in range(2))
        if first != second:
            raise Wrong(
                "used-up",
                "the second epoch differs from the first.",
                "An iterator runs only once. Call `read()` in `__iter__`, and keep no position "
                "on `self`.",
                _shown({"epoch 1": first, "epoch 2": second}),
            )
        with _as_worker(worker, num_workers, long_stream):
            _require_lazy(long_stream, lazy_source)
        shares.append(first)
    return {"shares": shares}


def _shares(mine: Callable[[int, int, int], bool]) -> Callable[..., Any]:
    def gives(items: list[Any], num_workers: int) -> dict[str, Any]:
        workers = num_workers or 1
        return {
            "shares": [
                [item for place, item in enumerate(items) if mine(place, worker, workers)]
                for worker in range(workers)
            ]
        }

    return gives


SHARDED_STREAM = Exercise(
    id="sharded-stream",
    name="ShardedStream",
    cases=_stream_cases,
    parameters=("read",),
    run=_run_stream,
    expected=_shares(lambda place, worker, workers: place % workers == worker),
    mistakes=[
        Mistake(
            "not-sharded",
            "Every worker yields the whole stream, so an epoch holds each item once per worker. "
            "Ask `get_worker_info()` inside `__iter__`: `__init__` runs in the main process, where "
            "it is None.",
            gives=_shares(lambda place, worker, workers: True),
        ),
        Mistake(
            "same-start",
            "Every worker takes the same items, and the rest are never seen. Each has to start "
            "at its own id.",
            gives=_shares(lambda place, worker, workers: place % workers == 0),
        ),
        Mistake(
            "no-stride",
            "Each worker starts at its own id, but then takes everything. It has to step over the "
            "other workers' items.",
            gives=_shares(lambda place, worker, workers: place >= worker),
        ),
        Mistake(
            "main-process",
            "`get_worker_info()` is None in the main process, which is where a loader with "
            "num_workers=0 reads the stream. Treat that as worker 0 of 1.",
            raises="'NoneType' object has no attribute '(id|num_workers)'",
        ),
        Mistake(
            "needs-a-list",
            "A stream has no length and no indices. All that you can do is take its next item.",
            raises="'generator'.*(has no len|not subscriptable)",
        ),
    ],
    hints=(
        "Every worker sees every item go by. What tells it, without asking the others, that this "
        "one is its own?",
        "Count the items as they pass. With `n` workers, position `i` belongs to worker `i % n`. "
        "The main process is worker 0 of 1.",
        "`get_worker_info()` has `.id` and `.num_workers`, or is None. `islice(items, start, None, "
        "step)` takes every `step`-th item.",
    ),
)


# shuffle-buffer


def _buffer_cases(rng: Random) -> Iterator[Inputs]:
    for length, size in [(6, 3), (2, 3), (3, 3), (0, 2), (4, 1), (14, 20), (30, 14)]:
        yield {"items": list(range(length)), "size": size, "seed": rng.randrange(100)}
    yield {"items": [7, 7, None, 0, 7, None], "size": 2, "seed": rng.randrange(100)}
    yield {"items": LONG, "size": 4, "seed": rng.randrange(100)}


def _run_buffer(answer: Any, items: list[Any], size: int, seed: int) -> dict[str, Any]:
    def run(seed: int) -> tuple[list[Any], list[int]]:
        source, order, taken = _Source(items), [], []
        for item in islice(
            _iterator(answer(source.read(), size, Random(seed))), 2 * len(items) + 1
        ):
            order.append(item)
            taken.append(source.taken)
        return order, taken

    order, taken = run(seed)
    return {"order": order, "taken": taken, "again": run(seed)[0], "other": run(seed + 1)[0]}


def _verify_buffer(trial: Trial) -> None:
    items, size, got = trial.inputs["items"], trial.inputs["size"], trial.got
    order = got["order"]
    yours = _shown({"you yielded": order})
    given, yielded = Counter(map(repr, items)), Counter(map(repr, order))
    if extra := yielded - given:
        advice = "Yield the items themselves, and take each out of the buffer as it goes."
        raise Wrong(
            "repeated", f"{next(iter(extra))} comes out more than it went in.", advice, yours
        )
    if lost := given - yielded:
        advice = "Every item that is read needs a place in the buffer, and when the stream ends "
        advice += "the buffer still has to be emptied."
        raise Wrong("lost", f"{count(lost.total(), 'item')} never came out.", advice, yours)
    for done, taken in enumerate(got["taken"]):
        headline = f"when output {done} was yielded, you held {count(taken - done, 'item')}."
        if taken - done > size + 1:
            advice = "The stream may not fit in memory. Let an item go before you read further."
            raise Wrong("holds-too-many", headline, advice, yours)
        if taken - done < size and taken < len(items):
            advice = "Keep the buffer full: one out, one in. If it is emptied before it is "
            advice += "refilled, items mix only within their own block."
            raise Wrong("not-kept-full", headline, advice, yours)
    if order != got["again"]:
        evidence = _shown({"first time": order, "second time": got["again"]})
        advice = "Draw from `rng` alone, so that a run can be repeated."
        raise Wrong("not-repeatable", "the same `rng` seed gave two orders.", advice, evidence)
    if size >= 14 and order == got["other"]:  # By chance, that is one time in 14 factorial.
        advice = "Let `rng` choose every item, including those left when the stream ends."
        raise Wrong("not-shuffled", "another `rng` seed gave the same order.", advice, yours)
    if len(items) == len(LONG):
        _verify_fair_choice(order, got["taken"], size)


def _verify_fair_choice(order: list[int], taken: list[int], size: int) -> None:
    ages: Counter[int] = Counter()
    held: list[int] = []
    for item, before, now in zip(order, [0, *taken], taken):
        held += range(before, now)
        ages[held.index(item) if item in held else -1] += 1
        held = [other for other in held if other != item]
    chosen = [ages[age] for age in range(size)]
    if min(chosen) < len(order) / size / 2.5:  # six standard deviations below a fair share
        raise Wrong(
            "unfair-choice",
            "the items in the buffer do not have the same chance of going next.",
            "Choose afresh for each output, from the whole buffer.",
            _shown({"times chosen, oldest item to newest": chosen}),
        )


SHUFFLE_BUFFER = Exercise(
    id="shuffle-buffer",
    cases=_buffer_cases,
    parameters=("items", "size", "rng"),
    run=_run_buffer,
    verify=_verify_buffer,
    hints=(
        "There are three stages: filling, running full, and the end of the stream. What comes out "
        "in each?",
        "Add each item to a list. Once the list holds `size`, take one out at random and yield it. "
        "After the loop, shuffle what is left and yield that.",
        "`buffer.pop(rng.randrange(len(buffer)))` takes a random item out. `rng.shuffle(buffer)` "
        "shuffles in place.",
    ),
)


# seed-worker


def _seed_cases(rng: Random) -> Iterator[Inputs]:
    for num_workers in (2, 4):
        yield {"num_workers": num_workers, "epoch_seeds": [rng.getrandbits(62) for _ in range(2)]}


def _draws_after(answer: Any, worker: int, num_workers: int, epoch_seed: int) -> list[int]:
    dataset = SimpleNamespace(rng=np.random.default_rng(0))
    # A real worker has seeded the global generators by now, and an answer may draw on them.
    random.seed(epoch_seed + worker)
    np.random.seed((epoch_seed + worker) % 2**32)
    torch.default_generator.manual_seed(epoch_seed + worker)
    with _as_worker(worker, num_workers, dataset, epoch_seed):
        answer(worker)
    if not isinstance(dataset.rng, np.random.Generator):
        headline = f"`dataset.rng` should be a NumPy Generator, but it is {kind_of(dataset.rng)}."
        raise Wrong("not-a-generator", headline, "`np.random.default_rng(seed)` makes one.")
    return dataset.rng.integers(10_000, size=4).tolist()


def _run_seeds(answer: Any, num_workers: int, epoch_seeds: list[int]) -> list[list[list[int]]]:
    return [
        [_draws_after(answer, worker, num_workers, seed) for worker in range(num_workers)]
        for seed in [*epoch_seeds, epoch_seeds[0]]
    ]


def _verify_seeds(trial: Trial) -> None:
    first, second, repeat = trial.got
    draws = _shown({"epoch 1, by worker": first, "epoch 2, by worker": second})
    if first[1] == second[1] == np.random.default_rng(0).integers(10_000, size=4).tolist():
        raise Wrong(
            "generator-unchanged",
            "the dataset's generator gives what it gave before.",
            "It is an object of its own, which no global seed reaches. Put a new one on the "
            "worker's copy of the dataset, with a seed that belongs to this worker and epoch.",
            draws,
        )
    if any(len(set(map(tuple, epoch))) < len(epoch) for epoch in (first, second)):
        advice = "The seed has to depend on which worker this is."
        raise Wrong("same-across-workers", "two workers draw the same numbers.", advice, draws)
    if any(numbers in first for numbers in second):
        advice = "A worker's id is the same in every epoch. torch gives it a seed that is not."
        raise Wrong("same-across-epochs", "epoch 2 draws the numbers of epoch 1.", advice, draws)
    if first != repeat:
        raise Wrong(
            "not-repeatable",
            "the same run, started again from the same seed, draws other numbers.",
            "A generator with no seed, or seeded from the clock, cannot be replayed. Take the seed "
            "that torch has made for the worker.",
            _shown({"first run": first, "second run": repeat}),
        )


SEED_WORKER = Exercise(
    id="seed-worker",
    cases=_seed_cases,
    parameters=("worker_id",),
    run=_run_seeds,
    verify=_verify_seeds,
    mistakes=[
        Mistake(
            "seed-too-large",
            "`np.random.seed` takes only 32 bits, and seeds the global generator, which is not the "
            "one that the dataset uses. Make a new generator instead.",
            raises="Seed must be between",
        )
    ],
    hints=(
        "The function is given only an id. How can it reach this worker's copy of the dataset?",
        "The worker's info holds that copy. It also holds a seed, which differs by worker and by "
        "epoch and follows from the main process's seed.",
        "`get_worker_info()` has `.dataset` and `.seed`. `np.random.default_rng(seed)` makes a "
        "generator.",
    ),
)


# merge-ranks


def _indices(size: int, world_size: int, rank: int) -> list[int]:
    return list(DistributedSampler(range(size), world_size, rank, shuffle=False))  # type: ignore[arg-type]


def _merge_cases(rng: Random) -> Iterator[Inputs]:
    def case(results: Tensor, world_size: int) -> Inputs:
        size = len(results)
        parts = [results[_indices(size, world_size, rank)] for rank in range(world_size)]
        return {"parts": parts, "size": size}

    yield case(ints([30, 10, 50, 20, 40]), 2)
    yield case(ints([30, 10, 40, 20]), 2)  # nothing was repeated
    yield case(ints([3, 1, 2]), 1)
    yield case(ints([1, 0, 0, 1, 1, 0, 1]), 3)  # equal results are not repeated samples
    yield case(ints([8, 5]), 5)
    yield case(ints([4]), 2)
    yield case(random_floats(rng, 5, 2), 3)
    yield case(random_floats(rng, 4, 1), 2)
    yield case(random_floats(rng, 10, 2, 3), 4)


def _merged(parts: list[Tensor], size: int) -> Tensor:
    by_sample = {}
    for rank, part in enumerate(parts):
        for index, row in zip(_indices(size, len(parts), rank), part):
            by_sample[index] = row
    return torch.stack([by_sample[index] for index in range(size)])


MERGE_RANKS = Exercise(
    id="merge-ranks",
    cases=_merge_cases,
    expected=_merged,
    on_device=("parts",),
    mistakes=[
        Mistake(
            "end-to-end",
            "You put the ranks end to end. The samples were dealt out like cards, so collect them "
            "the same way: the first of each rank, then the second of each.",
            gives=lambda parts, size: torch.cat(parts),
        ),
        Mistake(
            "cut-before-ordering",
            "The length is right, but rank 0's samples all come first, and the cut can take real "
            "samples while it leaves repeats. Restore the order, and only then cut.",
            gives=lambda parts, size: torch.cat(parts)[:size],
        ),
        Mistake(
            "repeats-kept",
            "The order is right, but the samples that evened out the ranks are still on the end, "
            "and would be scored twice. Keep only `size` rows.",
            gives=lambda parts, size: _merged(parts, len(parts) * len(parts[0])),
        ),
        Mistake(
            "cut-to-nothing",
            "Here no sample was repeated, and `[:-0]` is empty. Count from the front.",
            when=lambda t: len(t.got) == 0,
        ),
        Mistake(
            "unique-values",
            "You removed equal values. Two samples can have the same result: a repeat is known by "
            "its position.",
            gives=lambda parts, size: torch.cat(parts).unique(dim=0),
        ),
        Mistake(
            "rows-flattened",
            "You flattened each sample's own axes too. Merge only the first two axes.",
            when=lambda t: t.got.ndim == 1 < t.expected.ndim,
        ),
    ],
    hints=(
        "With 3 ranks, which rank holds sample 4, and in which of its rows?",
        "Stand the parts side by side, as columns. Reading that table row by row gives the "
        "dataset's order, with the repeats last.",
        "`torch.stack(parts, dim=1)` makes the table, and `.flatten(0, 1)` reads it row by row.",
    ),
)


# even-share


def _share_cases(rng: Random) -> Iterator[Inputs]:
    sizes = [(4, 2, 0), (5, 2, 0), (8, 2, 2), (7, 2, 2), (3, 1, 0), (3, 2, 2), (0, 2, 1)]
    for length, world_size, num_workers in [*sizes, (13, 2, 3), (17, 3, 2)]:
        items = rng.sample(range(length), length) if length > 8 else list(range(length))
        yield {"items": items, "world_size": world_size, "num_workers": num_workers}


def _run_shares(answer: Any, items: list[int], world_size: int, num_workers: int) -> Inputs:
    shares = {}
    for rank in range(world_size):
        for worker in range(num_workers or 1):
            name = f"rank {rank}" + f", worker {worker}" * bool(num_workers)
            with _as_worker(worker, num_workers):
                share = _iterator(answer(_Source(items).read(), rank, world_size))
                shares[name] = list(islice(share, len(items) + 1))
                source = _Source(LONG)
                _require_lazy(answer(source.read(), rank, world_size), source)
    return shares


def _verify_shares(trial: Trial) -> None:
    items, shares = trial.inputs["items"], trial.got
    evidence = _shown(shares)
    seen = Counter(repr(item) for share in shares.values() for item in share)
    if strays := seen.keys() - map(repr, items):
        headline = f"you yielded {min(strays)[:60]}, which is not an item of the stream."
        raise Wrong("not-an-item", headline, "Yield single items, and add no filler.", evidence)
    if repeated := [item for item, times in seen.items() if times > 1]:
        advice = "Every pair of a rank and a worker needs a number of its own. Adding the two is "
        advice += "not enough: 0 + 1 is the same as 1 + 0."
        advice = advice if trial.inputs["num_workers"] else "Each rank needs its own items."
        raise Wrong("overlap", f"item {repeated[0]} is yielded more than once.", advice, evidence)
    if len(set(map(len, shares.values()))) > 1:
        advice = "A rank with a batch more would wait for the others in vain. Yield an item only "
        advice += "once you know that there is one for every reader."
        raise Wrong("uneven", "the shares are not all the same size.", advice, evidence)
    if (dropped := len(items) - seen.total()) >= len(shares):
        advice = f"That is enough for one more each. Drop only a last group of under {len(shares)}."
        raise Wrong("drops-too-many", f"nobody yields {count(dropped, 'item')}.", advice, evidence)


EVEN_SHARE = Exercise(
    id="even-share",
    cases=_share_cases,
    parameters=("items", "rank", "world_size"),
    run=_run_shares,
    verify=_verify_shares,
    mistakes=[m for m in SHARDED_STREAM.mistakes if m.raises],
    hints=(
        "How many readers are there in all? How can one of them know that the others will each "
        "get an item too?",
        "Number the readers: `rank * num_workers + worker`. Read the stream in groups of one item "
        "for each reader, and take yours only if the group is full.",
        "`list(islice(items, readers))` reads the next group, and is shorter at the end.",
    ),
)


LESSON = Lesson(
    exercises=[SHARDED_STREAM, SHUFFLE_BUFFER, SEED_WORKER, MERGE_RANKS, EVEN_SHARE],
    predictions={
        "stream-with-two-workers": Question(
            "A loader with two workers reads this stream. What does one epoch hold?",
            {
                "Every sentence once": "That needs someone to share the work out, and a stream "
                "has no sampler to do it.",
                "Every sentence twice": "Each worker runs `__iter__` on its own copy, from the "
                "first line to the last.",
                "Half of the sentences": "Nothing is skipped. The workers do not know of each "
                "other.",
            },
            right="Every sentence twice",
        ),
        "which-generator-repeats": Question(
            "Which gives the same numbers in both workers: the global `np.random`, or the stored "
            "generator that nobody reseeds?",
            {
                "Only `np.random`": "It did in old versions of torch, and many articles still say "
                "so. torch now seeds it in each worker.",
                "Both of them": "torch seeds the global generators of NumPy, Python and torch in "
                "each worker.",
                "Only the stored one": "Each worker gets a copy of it, and torch does not know "
                "that it is there.",
            },
            right="Only the stored one",
        ),
    },
    quiz=[
        Question(
            "A stream's epoch becomes four times as long when you set `num_workers=4`. Why?",
            {
                "Each worker yields every item": "Unless `__iter__` takes only its own share, "
                "four workers give four copies.",
                "The workers compete for the disk": "That could slow each batch, but count the "
                "batches first: there are four times as many.",
                "Each worker makes smaller batches": "Every worker makes whole batches of "
                "`batch_size`, apart from its last.",
            },
            right="Each worker yields every item",
        ),
        Question(
            "A file holds a million cats and then a million dogs. What does a shuffle buffer of "
            "1,000 give?",
            {
                "Evenly mixed batches": "The first dog is not read until nearly all the cats have "
                "gone.",
                "Mixed batches from epoch 2": "Each epoch reads the file from the top again.",
                "Cats, and later on dogs": "A buffer mixes only neighbours. Shuffle the file once "
                "when you write it.",
            },
            right="Cats, and later on dogs",
        ),
        Question(
            "You forget `sampler.set_epoch(epoch)` on a `DistributedSampler`. What happens?",
            {
                "All ranks get the same samples": "They still take different shares of one order.",
                "Every epoch has the same batches": "The order comes from the seed and the epoch, "
                "and the epoch stays at 0.",
                "The samples are never shuffled": "They are shuffled, but in the same way each "
                "time.",
            },
            right="Every epoch has the same batches",
        ),
        Question(
            "Four ranks evaluate 10 samples through a `DistributedSampler`. How many predictions "
            "are gathered?",
            {
                "8": "That is with `drop_last=True`, which leaves two samples unscored.",
                "10": "The ranks would have 3, 3, 2 and 2, and the sampler never lets them differ.",
                "12": "Each rank gets 3, so two samples are scored twice.",
                "40": "That is with no sampler, when every rank reads everything.",
            },
            right="12",
        ),
        Question(
            "Training on a stream with two ranks hangs at the very end of an epoch. What do you "
            "count first?",
            {
                "The batches on each rank": "Gradients are averaged at every step, so a rank with "
                "one batch more waits for a partner that has finished.",
                "The items in the shuffle buffer": "The buffer empties when the stream ends. It "
                "waits for nobody.",
                "The seeds of the workers": "Equal seeds repeat random numbers, but stop nothing.",
            },
            right="The batches on each rank",
        ),
    ],
)
