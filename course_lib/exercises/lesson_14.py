"""Lesson 14: streams, workers and ranks."""

import contextlib
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from random import Random
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DistributedSampler, IterableDataset

from course_lib.checking.cases import ints, random_floats, random_rows
from course_lib.checking.compare import same
from course_lib.checking.errors import explain_error
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.pretend_workers import as_worker
from course_lib.checking.render import brief, kind_of, table
from course_lib.common.words import count

LONG = range(600)


@contextlib.contextmanager
def _during(call: str) -> Iterator[None]:
    """Says which of a case's several calls failed."""
    try:
        yield
    except Exception as error:
        wrong = error if isinstance(error, Wrong) else explain_error(error)
        wrong.headline = f"{call}, {wrong.headline}"
        raise wrong from None


class _Source:
    """A stream that counts the items taken from it."""

    def __init__(self, items: Sequence[Any]) -> None:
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
    if source.taken >= len(LONG):
        raise Wrong(
            "reads-everything",
            f"on a stream of {len(LONG)} items, yours read them all before it gave the first.",
            "A stream may not fit in memory, and may never end, so it can be neither listed nor "
            "counted. Decide about the items as they pass.",
        )


def _shown(rows: dict[str, Any]) -> str:
    return table({name: [brief(value)] for name, value in rows.items()})


def _require_items(yielded: Counter[str], given: Counter[str], evidence: str) -> None:
    if strays := yielded.keys() - given.keys():
        headline = f"you yielded {min(strays)[:60]}, which is not an item of the stream."
        advice = "Yield single items, just as they came, and add no padding."
        raise Wrong("not-an-item", headline, advice, evidence)


# sharded-stream


def _stream_cases(rng: Random) -> Iterator[Inputs]:
    def cases(items: Sequence[Any], num_workers: int) -> Iterator[Inputs]:
        for worker in range(num_workers) or [None]:
            yield {"items": items, "num_workers": num_workers, "worker": worker}

    yield from cases(list("abcde"), 2)
    yield from cases(list("abc"), 0)
    yield from cases(list("ab"), 1)
    yield from cases(list("ab"), 3)
    yield from cases([], 2)
    yield from cases([7, 7, 0, None], 0)
    yield from cases([7, 7, 0, None, 7, 4, 0], 3)
    yield from cases([ints([n, 0]) for n in range(3)], 2)
    yield {"items": random_rows(rng, [rng.randint(9, 14)])[0], "num_workers": 4, "worker": 3}
    yield from cases(LONG, 0)
    yield {"items": LONG, "num_workers": 4, "worker": 1}


def _share(items: Sequence[Any], num_workers: int, worker: int | None) -> list[Any]:
    return list(items[worker :: num_workers or 1])


def _run_stream(answer: Any, items: Sequence[Any], num_workers: int, worker: int | None) -> Any:
    def epoch(length: int = len(items) + 1) -> list[Any]:
        with as_worker(worker or 0, num_workers, stream):
            return list(islice(stream, length))

    source = _Source(items)
    stream = answer(source.read)
    if not isinstance(stream, IterableDataset):
        headline = f"your answer makes {kind_of(stream)}, which is not an IterableDataset."
        advice = "A DataLoader tells the two kinds of Dataset apart by their base class."
        raise Wrong("not-iterable-dataset", headline, advice)
    if items is LONG:
        with as_worker(worker or 0, num_workers, stream):
            _require_lazy(stream, source)
        return epoch()
    first = epoch()
    if not same(_share(items, num_workers, worker), first):
        return first  # That is the fault to report, whatever a later epoch does.
    for is_interrupted in False, True:
        before = "one that stopped after an item" if is_interrupted else "a whole one"
        with _during(f"in an epoch that follows {before}"):
            if is_interrupted:
                epoch(1)
            if not same(first, later := epoch()):
                raise Wrong(
                    "used-up",
                    "the items are not those of the first epoch.",
                    "An iterator runs only once, and so does a count. Every `__iter__` has to "
                    "start afresh, with its own call of `read()` and no position kept on `self`.",
                    _shown({"first epoch": first, "this epoch": later}),
                )
    return first


SHARDED_STREAM = Exercise(
    id="sharded-stream",
    name="ShardedStream",
    cases=_stream_cases,
    parameters=("read",),
    run=_run_stream,
    expected=_share,
    mistakes=[
        Mistake(
            "not-sharded",
            "Every worker yields the whole stream, so an epoch holds each item once per worker. "
            "`get_worker_info()` says which worker this is, but only inside `__iter__`: `__init__` "
            "runs in the main process, where it is None.",
            gives=lambda items, num_workers, worker: list(items),
        ),
        Mistake(
            "same-start",
            "Every worker takes the same items, and the rest are never seen. Each has to start "
            "at its own id.",
            gives=lambda items, num_workers, worker: _share(items, num_workers, 0),
        ),
        Mistake(
            "no-stride",
            "Each worker starts at its own id, but then takes everything. It has to step over the "
            "other workers' items.",
            gives=lambda items, num_workers, worker: _share(items, 1, worker),
        ),
        Mistake(
            "main-process",
            "`get_worker_info()` is None in the main process, which is where `__init__` runs, and "
            "where a loader with num_workers=0 reads the stream. Ask while you iterate, and treat "
            "None as worker 0 of 1.",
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

_ROOMY = 14  # With this size, two seeds give the same order one time in 14 factorial.


def _buffer_cases(rng: Random) -> Iterator[Inputs]:
    for length, size in [(6, 3), (2, 3), (3, 3), (0, 2), (4, 1), (14, 20), (30, 14)]:
        yield {"items": list(range(length)), "size": size, "seed": rng.randrange(100)}
    # Items that are false or equal, that `==` cannot compare, and that cannot be hashed.
    for items in (
        [7, 7, None, 0, 7, None],
        [ints([n, 0]) for n in range(12)],
        [{"ids": [n]} for n in range(5)],
    ):
        yield {"items": items, "size": len(items) // 2, "seed": rng.randrange(100)}
    yield {"items": LONG, "size": 4, "seed": rng.randrange(100)}


def _run_buffer(answer: Any, items: Sequence[Any], size: int, seed: int) -> dict[str, Any]:
    def run(seed: int) -> tuple[list[Any], list[int]]:
        source, order, taken = _Source(items), [], []
        for item in islice(
            _iterator(answer(source.read(), size, Random(seed))), 2 * len(items) + 1
        ):
            order.append(item)
            taken.append(source.taken)
        return order, taken

    order, taken = run(seed)
    with _during("in a second call with the same seed"):
        again = run(seed)[0]
    with _during(f"with the seed {seed + 1} instead"):
        other = run(seed + 1)[0] if size >= _ROOMY else None
    return {"order": order, "taken": taken, "again": again, "other": other}


def _verify_buffer(trial: Trial) -> None:
    items, size, got = trial.inputs["items"], trial.inputs["size"], trial.got
    order = got["order"]
    yours = _shown({"you yielded": order})
    given, yielded = Counter(map(brief, items)), Counter(map(brief, order))
    _require_items(yielded, given, yours)
    if extra := yielded - given:
        advice = "Each item has one place in the buffer, and leaves it when it is yielded."
        raise Wrong(
            "repeated", f"{next(iter(extra))} comes out more than it went in.", advice, yours
        )
    if lost := given - yielded:
        advice = f"Missing: {', '.join(list(lost)[:4])}. Every item has to come out once, whatever "
        advice += "its value, and even if it is still in the buffer when the stream ends."
        raise Wrong("lost", f"{count(lost.total(), 'item')} never came out.", advice, yours)
    for done, taken in enumerate(got["taken"]):
        headline = f"when output {done} was yielded, you held {count(taken - done, 'item')}."
        if taken - done > size + 1:
            advice = "The stream may not fit in memory. Let an item go before you read further."
            raise Wrong("holds-too-many", headline, advice, yours)
        if taken - done < size and taken < len(items):
            advice = f"Until the stream ends, the buffer must hold {size}: one out, one in. If it "
            advice += "is emptied before it is refilled, items mix only within their own block."
            raise Wrong("not-kept-full", headline, advice, yours)
    if list(map(brief, order)) != list(map(brief, got["again"])):
        evidence = _shown({"first time": order, "second time": got["again"]})
        advice = "Draw from `rng` alone, so that a run can be repeated."
        raise Wrong("not-repeatable", "the same `rng` seed gave two orders.", advice, evidence)
    if size >= _ROOMY and same(order, got["other"]):
        advice = "Let `rng` choose every item, including those left when the stream ends."
        raise Wrong("not-shuffled", "another `rng` seed gave the same order.", advice, yours)
    if items is LONG:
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

_OLD_SEED = 73_519  # of the dataset's own generator, and not one that an answer would choose


def _seed_cases(rng: Random) -> Iterator[Inputs]:
    for num_workers in (2, 4):
        yield {"num_workers": num_workers, "epoch_seeds": [rng.getrandbits(62) for _ in range(2)]}


def _draws_after(answer: Any, worker: int, num_workers: int, epoch_seed: int) -> list[int]:
    dataset = SimpleNamespace(rng=np.random.default_rng(_OLD_SEED))
    # A real worker has seeded the global generators by now, and an answer may draw on them.
    random.seed(epoch_seed + worker)
    np.random.seed((epoch_seed + worker) % 2**32)
    torch.default_generator.manual_seed(epoch_seed + worker)
    with as_worker(worker, num_workers, dataset, epoch_seed):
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
    old = np.random.default_rng(_OLD_SEED).integers(10_000, size=4).tolist()
    if all(numbers == old for numbers in first + second):
        raise Wrong(
            "generator-unchanged",
            "the dataset's generator gives what it gave before.",
            "Put a new one in `rng` on the worker's copy of the dataset, with a seed that belongs "
            "to this worker and epoch. Nothing else counts: no global seed reaches it, and the "
            "loader ignores what this function returns.",
            draws,
        )
    if any(len(set(map(tuple, epoch))) < len(epoch) for epoch in (first, second)):
        advice = "The seed has to depend on which worker this is."
        raise Wrong("same-across-workers", "two workers draw the same numbers.", advice, draws)
    if any(numbers in first for numbers in second):
        advice = "The seed has to be new in every epoch, as the one that torch gives a worker is."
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
            "NumPy's older seeding, `np.random.seed` and `RandomState`, takes only 32 bits, and "
            "makes no Generator for the dataset. `np.random.default_rng` takes a seed of any size.",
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
    yield case(ints([0, -1, -100, 1, 2**24 + 1]), 2)  # no value is free to mark a repeat
    yield case(torch.tensor([True, False, False]), 2)
    yield case(random_floats(rng, 3).double(), 2)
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
            "Here no sample was repeated, and you keep nothing. If you cut from the end, mind that "
            "`[:-0]` is empty: count from the front.",
            when=lambda t: len(t.got) == 0 == t.inputs["size"] % len(t.inputs["parts"]),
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
            gives=lambda parts, size: torch.stack(parts, 1).flatten()[:size],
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
    for length, world_size, num_workers in [*sizes, (3, 2, 1), (7, 1, 3), (13, 2, 3), (17, 3, 2)]:
        items = rng.sample(range(length), length) if length > 8 else list(range(length))
        yield {"items": items, "world_size": world_size, "num_workers": num_workers}
    for odd in [None, "a", "", None, "a"], [ints([n, 0]) for n in range(5)]:
        yield {"items": odd, "world_size": 2, "num_workers": 0}
    for num_workers in 0, 2:
        yield {"items": LONG, "world_size": 2, "num_workers": num_workers}


def _run_shares(answer: Any, items: Sequence[Any], world_size: int, num_workers: int) -> Inputs:
    shares: Inputs = {}
    for rank, worker in product(range(world_size), range(num_workers or 1)):
        name = f"rank {rank}, worker {worker}" if num_workers else f"rank {rank}"
        # An error in the very first reader is left as it is, for the known mistakes to explain.
        naming = _during(f"on {name}") if rank or worker else contextlib.nullcontext()
        with naming, as_worker(worker, num_workers):
            source = _Source(items)
            share = _iterator(answer(source.read(), rank, world_size))
            if items is LONG:
                _require_lazy(share, source)
            else:
                shares[name] = list(islice(share, len(items) + 1))
    return shares


def _verify_shares(trial: Trial) -> None:
    items, shares = trial.inputs["items"], trial.got
    if items is LONG:
        return  # It was read only far enough to see that the answer is lazy.
    evidence = _shown(shares)
    given = Counter(map(brief, items))
    seen = Counter(brief(item) for share in shares.values() for item in share)
    _require_items(seen, given, evidence)
    if repeated := seen - given:
        advice = "Each rank needs its own items."
        if trial.inputs["num_workers"]:
            advice += " So does each of its workers: every pair of a rank and a worker needs a "
            advice += "number of its own. Print yours for each pair, and look for two alike."
        headline = f"item {next(iter(repeated))} is yielded more often than the stream holds it."
        raise Wrong("overlap", headline, advice, evidence)
    if len(set(map(len, shares.values()))) > 1:
        advice = "A rank with a batch more would wait for the others in vain. Yield an item only "
        advice += "once you know that there is one for every reader."
        raise Wrong("uneven", "the shards are not all the same size.", advice, evidence)
    if (dropped := len(items) - seen.total()) >= len(shares):
        advice = f"That is enough for one more each. Drop only a last group of under {len(shares)}."
        raise Wrong(
            "drops-too-many", f"your answer drops {count(dropped, 'item')}.", advice, evidence
        )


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
                "Each worker yields every item": "Unless `__iter__` takes only its own shard, "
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
                "All ranks get the same samples": "They still take different shards of one order.",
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
