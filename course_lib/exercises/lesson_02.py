"""Lesson 02: the DataLoader."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, cycle, islice, pairwise
from numbers import Integral
from random import Random
from string import ascii_lowercase
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import BatchSampler, DataLoader, TensorDataset

from course_lib.checking.cases import floats
from course_lib.checking.compare import first_difference
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.render import brief, kind_of, table
from course_lib.common.words import summary

Order = list[int]

# batch-indices


def _cut_cases(rng: Random) -> Iterator[Inputs]:
    orders = [([2, 0, 1], 2), ([3, 0, 2, 1], 2), ([4, 1], 3), ([1, 2, 0], 3), ([0], 1), ([], 2)]
    orders += [([2, 0, 1], 1), ([5, 5, 0, 5, 5, 0, 5], 3)]  # a sampler may repeat an index
    orders.append(([2, 1, 0], 2))  # what is left over is only a 0
    for size, batch_size in [(11, 4), (rng.randint(13, 30), rng.randint(2, 6)), (601, 300)]:
        orders.append((rng.sample(range(2 * size), size), batch_size))
    for order, batch_size in orders:
        for drop_last in (False, True):
            yield {"order": order, "batch_size": batch_size, "drop_last": drop_last}


def _cut(order: Order, batch_size: int, drop_last: bool) -> list[Order]:
    return list(BatchSampler(order, batch_size, drop_last))


def _verify_lists(trial: Trial) -> None:
    named = [("the result", trial.got), *(("each batch", batch) for batch in trial.got)]
    for name, value in named:
        if not isinstance(value, list):
            headline = f"{name} should be a list, but yours is {kind_of(value)}."
            raise Wrong("type", headline, "The indices are right. `list(...)` will convert it.")


BATCH_INDICES = Exercise(
    id="batch-indices",
    cases=_cut_cases,
    expected=_cut,
    verify=_verify_lists,
    forbids=("torch.utils.data.sampler.BatchSampler", "torch.utils.data.dataloader"),
    mistakes=[
        Mistake(
            "short-batch-lost",
            "You drop the short last batch even when drop_last is False. Those samples would never "
            "be seen.",
            gives=lambda order, batch_size, drop_last: _cut(order, batch_size, True),
        ),
        Mistake(
            "drop-last-ignored",
            "drop_last is True, but the short last batch is still there.",
            gives=lambda order, batch_size, drop_last: _cut(order, batch_size, False),
        ),
        Mistake(
            "full-batch-dropped",
            "The last batch is missing, and it was full. Only a short one is ever dropped, and "
            "only when drop_last is True.",
            when=lambda t: (
                t.got == t.expected[:-1] and len(t.expected[-1]) == t.inputs["batch_size"]
            ),
        ),
        Mistake(
            "empty-batch",
            "One of your batches is empty, and a collate function cannot make anything of it. When "
            "nothing is left over, there is no short batch to add.",
            when=lambda t: t.got == [*t.expected, []],
        ),
        Mistake(
            "order-ignored",
            "Your batches count upwards, which would undo any shuffle. Hand out the items of "
            "`order` as they come: do not sort them, or use their positions.",
            when=lambda t: (
                (flat := [index for batch in t.got for index in batch])
                in (sorted(t.inputs["order"]), list(range(len(t.inputs["order"]))))
                and flat != t.inputs["order"]
            ),
        ),
        Mistake(
            "overlapping",
            "Your batches hold more indices than `order` does. Each of its items belongs in one "
            "batch, so batches do not overlap, and a short one is not filled up.",
            when=lambda t: sum(map(len, t.got)) > len(t.inputs["order"]),
        ),
    ],
    hints=(
        "With a batch size of 3, at which positions in `order` do the batches start?",
        "Take a slice at each start. A slice that runs past the end is simply shorter, and only "
        "such a batch is ever dropped.",
        "`range(0, len(order), batch_size)` gives the starts, and "
        "`order[start : start + batch_size]` a batch.",
    ),
)


# epoch-order

# Two fair shuffles of this many indices resemble each other less than once in 10**15 tries.
_LARGE = 100
_EPOCHS = 8  # enough that no index stays in its place through all of them by chance


def _order_cases(rng: Random) -> Iterator[Inputs]:
    for size in (5, 1, 2):
        yield {"size": size, "seed": 1, "epoch": 2}
    for seed, epoch in [(0, 0), (1, 0), (0, 3), (rng.randint(2, 999), rng.randint(1, 9))]:
        yield {"size": _LARGE, "seed": seed, "epoch": epoch}


def _global_states() -> dict[str, Any]:
    _, keys, *position = np.random.get_state()
    return {
        "torch": torch.get_rng_state().tolist(),
        "NumPy": (list(keys), position),
        "random": random.getstate(),
    }


def _permutation(answer: Any, size: int, seed: int, epoch: int) -> Order:
    order = answer(size, seed, epoch)
    if not isinstance(order, list) or not all(isinstance(index, Integral) for index in order):
        advice = "`.tolist()` turns a tensor or an array into a list of ints."
        if order is None:
            advice = "Is a `return` missing? A `shuffle` method works in place, and gives None."
        headline = f"the result should be a list of ints, but yours is {kind_of(order)}."
        raise Wrong("type", headline, advice)
    if sorted(order) != list(range(size)):
        missing = sorted(set(range(size)) - set(order))
        fault = f"lacks {missing[0]}" if missing else f"has {len(order)} indices"
        raise Wrong(
            "not-a-permutation",
            f"the result should hold each index from 0 to {size - 1} exactly once.",
            f"Yours {fault}. An epoch visits every sample once, so take the whole range and change "
            "only its order.",
            table({"your order": [brief(order)]}),
        )
    return list(order)


def _further_order(answer: Any, size: int, seed: int, epoch: int) -> Order:
    """The verdict shows the case's inputs, so a fault in any other call has to name that call."""
    call = f"in a further call, epoch_order({size}, {seed}, {epoch}),"
    try:
        return _permutation(answer, size, seed, epoch)
    except Wrong as wrong:
        wrong.headline = f"{call} {wrong.headline}"
        raise
    except Exception as error:
        headline = f"{call} your answer raised {type(error).__name__}."
        advice = "Try that call by itself."
        raise Wrong("raised", headline, advice, f"  {summary(error)}") from error


def _shuffles(answer: Any, size: int, seed: int, epoch: int) -> dict[str, Any]:
    before = _global_states()
    first = _permutation(answer, size, seed, epoch)
    if size < _LARGE:
        return {}  # Short orders agree by chance, so they are not compared.
    order = partial(_further_order, answer, size)
    disturbed = [name for name, state in _global_states().items() if state != before[name]]
    epochs = {f"epoch {later}": order(seed, later) for later in range(epoch + 1, epoch + _EPOCHS)}
    seeds = {f"seed {other}": order(other, epoch) for other in (seed + 1, seed + 2)}
    # The rest of a program draws random numbers too.
    random.random(), np.random.random(), torch.rand(1)
    return {
        "first": first,
        "again": order(seed, epoch),
        "epoch": {f"epoch {epoch}": first, **epochs},
        "seed": {f"seed {seed}": first, **seeds},
        "disturbed": disturbed,
    }


def _resemble(one: Order, other: Order) -> bool:
    """A quarter of the neighbours are still neighbours, or the halves have hardly mixed."""
    neighbours = {*pairwise(one), *pairwise(one[::-1])}.intersection(pairwise(other))
    half = len(one) // 2
    return len(neighbours) >= half / 2 or len(set(one[:half]) & set(other[:half])) >= 0.9 * half


_UNCHANGED_ADVICE = {
    "epoch": "The model would meet the same batches again. Let every epoch give the generator a "
    "different seed, even when `seed` is 0.",
    "seed": "Runs with different seeds would see the same batches. Let `seed` change the "
    "generator's seed, even in epoch 0. torch's shuffle uses only the lowest 32 bits of it.",
}


def _verify_shuffles(trial: Trial) -> None:
    if not trial.got:
        return
    first, again = trial.got["first"], trial.got["again"]
    if first != again:
        raise Wrong(
            "not-repeatable",
            "the same arguments gave two different orders.",
            "Something other than `seed` and `epoch` decides your order. Make a generator inside "
            "the function, seed it, and pass it to whatever shuffles.",
            table({"first call": [brief(first)], "later call": [brief(again)]}),
        )
    if _resemble(first, sorted(first)):
        raise Wrong(
            "not-shuffled",
            "much of the original order is still there.",
            "Samples that are stored together would still share a batch. Every index must be free "
            "to land anywhere.",
            table({"your order": [brief(first)]}),
        )
    for argument, advice in _UNCHANGED_ADVICE.items():
        for (name, order), (other_name, other) in combinations(trial.got[argument].items(), 2):
            if _resemble(order, other):
                likeness = "the same order" if order == other else "much the same batches"
                headline = f"{name} and {other_name} give {likeness}."
                evidence = table({name: [brief(order)], other_name: [brief(other)]})
                raise Wrong(f"{argument}-ignored", headline, advice, evidence)
    for position, indices in enumerate(zip(*trial.got["epoch"].values())):
        if set(indices) == {position}:
            raise Wrong(
                "never-moves",
                f"index {position} stays at position {position} for {_EPOCHS} epochs in a row.",
                "Every index must be free to land anywhere, the first and the last too.",
                table({name: [brief(order)] for name, order in trial.got["epoch"].items()}),
            )
    if disturbed := trial.got["disturbed"]:
        raise Wrong(
            "global-generator",
            f"the orders are right, but you changed the global generator of {disturbed[0]}.",
            "Everything that draws from it, such as a random transform, now follows your seed. "
            "Make a generator of your own, and seed that.",
        )


EPOCH_ORDER = Exercise(
    id="epoch-order",
    cases=_order_cases,
    run=_shuffles,
    parameters=("size", "seed", "epoch"),
    verify=_verify_shuffles,
    hints=(
        "A generator's stream is fixed by one number. What must that number depend on here?",
        "Make a new generator in every call, so that nothing is remembered or shared. Seed it with "
        "a number that changes whenever `seed` or `epoch` does.",
        "`torch.Generator().manual_seed(...)` makes one, `torch.randperm(size, generator=...)` "
        "uses it, and `.tolist()` gives ints.",
    ),
)


# small-loader

_FIRST, _SECOND, _LENGTH = "first epoch", "second epoch", "len(loader)"
_FETCHES, _EARLY_LENGTH = "fetch count at each batch", "len(loader) before any loop"
_AFTER_BREAK = "second epoch, if the first stops after one batch"


class _Letters:
    """A Dataset that counts its fetches."""

    def __init__(self, letters: str) -> None:
        self.letters, self.fetches = letters, 0

    def __len__(self) -> int:
        return len(self.letters)

    def __getitem__(self, index: int) -> str:
        if isinstance(index, list | tuple | slice):
            headline = f"you asked for dataset[{brief(index)}]."
            advice = "A Dataset promises only one sample for one index. Fetch each in turn."
            raise Wrong("fetched-together", headline, advice)
        self.fetches += 1
        return self.letters[index]


class _Sampler:
    """Gives its next order on each pass, as a shuffling sampler would, and counts the passes."""

    def __init__(self, orders: list[Order]) -> None:
        self.orders, self.size, self.passes = cycle(orders), len(orders[0]), 0

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[int]:
        self.passes += 1
        yield from next(self.orders)


def _join(samples: Any) -> str:
    if not isinstance(samples, list | tuple):
        headline = f"collate_fn takes a list of samples, but you gave it {kind_of(samples)}."
        advice = "Fetch all the samples of a batch into a list, then call collate_fn once."
        raise Wrong("collate-input", headline, advice)
    return "".join(map(str, samples))


def _loader_cases(rng: Random) -> Iterator[Inputs]:
    def case(size: int, orders: list[Order], batch_size: int, drop_last: bool) -> Inputs:
        letters = {"dataset": ascii_lowercase[:size], "sampler_passes": orders}
        return {**letters, "batch_size": batch_size, "drop_last": drop_last}

    for drop_last in (False, True):
        yield case(3, [[2, 0, 1], [1, 2, 0], [0, 2, 1]], 2, drop_last)
        yield case(4, [[3, 0, 2, 1], [1, 3, 0, 2]], 2, drop_last)
        yield case(2, [[1, 0], [0, 1]], 3, drop_last)
        yield case(2, [[1, 0], [0, 1]], 1, drop_last)
        yield case(9, [[8, 3, 3, 5], [0, 7, 2, 7]], 3, drop_last)
        yield case(14, [rng.sample(range(14), 14) for _ in range(3)], rng.randint(3, 6), drop_last)


def _two_epochs(
    make: Any, dataset: str, sampler_passes: list[Order], batch_size: int, drop_last: bool
) -> dict[str, Any]:
    letters = _Letters(dataset)
    given: list[tuple[Any, str]] = []

    def join(samples: Any) -> str:
        given.append((samples, _join(samples)))
        return given[-1][1]

    def build(source: _Letters, sampler: _Sampler) -> Any:
        return make(source, batch_size, sampler, drop_last, join)

    sampler = _Sampler(sampler_passes)
    loader = build(letters, sampler)
    limit = 2 * len(dataset)  # in case it never stops
    first = [(batch, letters.fetches) for batch in islice(loader, limit)]
    if any(_join(samples) != batch for samples, batch in given):
        headline = "you changed a list after giving it to collate_fn."
        advice = "A collate function may return that very list. Start a new one for each batch."
        raise Wrong("list-reused", headline, advice)
    if sampler.passes > 1:
        raise Wrong(
            "sampler-reread",
            f"by the end of the first epoch, you have started the sampler {sampler.passes} times.",
            "Every loop over it starts a new order, so go through it exactly once in __iter__. "
            "`len(self.sampler)` gives its length without a loop.",
        )
    second = list(islice(loader, limit))
    fetched, length = letters.fetches, len(loader)
    if letters.fetches > fetched:
        advice = "Work the number of batches out from the sampler's length, without fetching."
        raise Wrong("length-fetches", "len(loader) fetches samples.", advice)
    # Each further use gets a loader of its own, so that one cannot disturb another.
    unused, interrupted = (build(_Letters(dataset), _Sampler(sampler_passes)) for _ in range(2))
    next(iter(interrupted), None)
    return {
        _FIRST: [batch for batch, _ in first],
        _SECOND: second,
        _LENGTH: length,
        _FETCHES: [fetches for _, fetches in first],
        _EARLY_LENGTH: len(unused),
        _AFTER_BREAK: list(islice(interrupted, limit)),
    }


def _real_loader(dataset: Any, batch_size: int, sampler: Any, drop_last: bool, join: Any) -> Any:
    return DataLoader(dataset, batch_size, sampler=sampler, drop_last=drop_last, collate_fn=join)


def _first_wrong(trial: Trial) -> str:
    """The part of the result that the verdict's headline is about."""
    difference = first_difference(trial.expected, trial.got)
    return difference.path[0] if difference else ""


SMALL_LOADER = Exercise(
    id="small-loader",
    name="SmallLoader",
    cases=_loader_cases,
    run=_two_epochs,
    parameters=("dataset", "batch_size", "sampler", "drop_last", "collate_fn"),
    expected=partial(_two_epochs, _real_loader),
    forbids=("torch.utils.data.dataloader",),
    mistakes=[
        Mistake(
            "sampler-indexed",
            "A sampler can be looped over, but not indexed or sliced. `list(self.sampler)` gives "
            "one epoch's order, which can.",
            raises="'_Sampler' object is not subscriptable",
        ),
        Mistake(
            "not-an-iterator",
            "`__iter__` has to give an iterator. `yield` each batch as you make it, instead of "
            "returning them.",
            raises=r"iter\(\) returned non-iterator",
        ),
        Mistake(
            "not-collated",
            "Your batch is a list. It should be what collate_fn makes of the whole list of "
            "samples, which in this check is one string.",
            when=lambda t: isinstance(t.got[_FIRST][0], list),
        ),
        Mistake(
            "not-fetched",
            "You collate the indices themselves. Look each one up in the dataset first.",
            when=lambda t: t.got[_FIRST][0].isdigit(),
        ),
        Mistake(
            "sampler-ignored",
            "Your samples come in the dataset's order, from its start. The sampler decides which "
            "indices are used, and in what order.",
            when=lambda t: "".join(t.got[_FIRST]) == t.inputs["dataset"] != t.expected[_FIRST][0],
        ),
        Mistake(
            "last-batch",
            "Look at the end of the epoch. A short last batch is kept unless drop_last is True. A "
            "full one is always kept, and an empty one never.",
            when=lambda t: (
                _first_wrong(t) == _FIRST
                and (
                    t.got[_FIRST][:-1] == t.expected[_FIRST]
                    or t.got[_FIRST] == t.expected[_FIRST][:-1]
                )
            ),
        ),
        Mistake(
            "used-up",
            "Your second epoch is empty, so training would stop without a word. An iterator can be "
            "used only once: start a new one in every call of __iter__.",
            when=lambda t: _first_wrong(t) == _SECOND and not t.got[_SECOND],
        ),
        Mistake(
            "order-frozen",
            "Your second epoch repeats the first. A sampler may give a new order on each pass, so "
            "go through it in __iter__, and do not keep the result.",
            when=lambda t: _first_wrong(t) == _SECOND and t.got[_SECOND] == t.got[_FIRST],
        ),
        Mistake(
            "resumed",
            "Whole epochs are right, but a loop may be left early, as `break` does. The next loop "
            "must start afresh, so nothing of the old one may be kept.",
            when=lambda t: [k for k in t.expected if t.got[k] != t.expected[k]] == [_AFTER_BREAK],
        ),
        Mistake(
            "wrong-length",
            "The length counts batches. Start from the length of the sampler, which may differ "
            "from the dataset's, and count a short last batch only if it is kept.",
            when=lambda t: _first_wrong(t) in (_LENGTH, _EARLY_LENGTH),
        ),
        Mistake(
            "not-lazy",
            "The batches are right, but the fetches are not. Fetch a sample each time the sampler "
            "names it, and only when its batch is asked for: a large data set would fill the "
            "memory.",
            when=lambda t: _first_wrong(t) == _FETCHES and t.got[_FIRST] == t.expected[_FIRST],
        ),
    ],
    hints=(
        "Look at the trace in section 1. What happens between one `batch:` line and the next?",
        "Group the sampler's indices. For each group, fetch its samples into a list, collate the "
        "list and yield the result. Do all of it inside `__iter__`.",
        "`BatchSampler(self.sampler, self.batch_size, self.drop_last)` gives the groups, and its "
        "`len` is their number.",
    ),
)


# epoch-average


def _average_cases(rng: Random) -> Iterator[Inputs]:
    scores: list[tuple[list[float], int]]
    scores = [([1, 3, 8], 2), ([1, 2, 6, 7, 10], 3), ([2, 4, 9, 6], 2), ([3, 6], 1), ([5, 2], 4)]
    scores.append(([rng.randint(-40, 40) / 4 for _ in range(13)] + [30], rng.randint(3, 6)))
    for drop_last in (False, True):
        for values, batch_size in scores:
            if not drop_last or len(values) >= batch_size:
                yield {"scores": values, "batch_size": batch_size, "drop_last": drop_last}
    yield {"scores": [0, 0, 1], "batch_size": 2, "drop_last": False}  # a batch whose mean is 0
    yield {"scores": [1, 3, 2, 2, 8], "batch_size": 2, "drop_last": False}  # two equal means
    yield {"scores": [1, 3, 50, 8], "batch_size": 2, "drop_last": False, "sampler": [3, 0, 1]}


def _run_average(
    answer: Any, scores: list[float], batch_size: int, drop_last: bool, sampler: Order | None = None
) -> Any:
    def batch_mean(inputs: Tensor, targets: Tensor) -> Tensor:
        return inputs.mean() - targets.mean()

    # Both have a second axis, so only the first one counts the samples.
    offsets = torch.arange(1.0, len(scores) + 1)[:, None]
    dataset = TensorDataset((floats(scores)[:, None] + offsets).repeat(1, 7), offsets.repeat(1, 5))
    return answer(DataLoader(dataset, batch_size, sampler=sampler, drop_last=drop_last), batch_mean)


def _from_batches(average: Callable[..., float]) -> Callable[..., float]:
    """`average` takes the scores in their batches, the batch size and the dataset's length."""

    def gives(
        scores: list[float], batch_size: int, drop_last: bool, sampler: Order | None = None
    ) -> float:
        groups = BatchSampler(sampler or range(len(scores)), batch_size, drop_last)
        batches = [[scores[index] for index in group] for group in groups]
        return average(batches, batch_size, len(scores))

    return gives


def _mean_of_kept(
    scores: list[float], batch_size: int, drop_last: bool, sampler: Order | None = None
) -> float:
    drawn = [scores[index] for index in sampler] if sampler else scores
    kept = drawn[: len(drawn) - len(drawn) % batch_size] if drop_last else drawn
    return sum(kept) / len(kept)


def _sum_of_means(batches: list[list[float]]) -> float:
    return sum(sum(batch) / len(batch) for batch in batches)


EPOCH_AVERAGE = Exercise(
    id="epoch-average",
    cases=_average_cases,
    run=_run_average,
    parameters=("loader", "batch_mean"),
    expected=_mean_of_kept,
    mistakes=[
        Mistake(
            "mean-of-means",
            "Every batch has the same weight in your average, so the samples of a short one count "
            "for too much. Weight each by its own size, len(targets). loader.batch_size is too "
            "large for the last batch, and len(batch) counts the two fields.",
            gives=_from_batches(lambda batches, size, n: _sum_of_means(batches) / len(batches)),
        ),
        Mistake(
            "full-size-assumed",
            "You multiply every mean by the full batch size, but the last batch is shorter. Ask "
            "each batch for its own length.",
            gives=_from_batches(lambda batches, size, n: _sum_of_means(batches) * size / n),
        ),
        Mistake(
            "means-not-weighted",
            "You add up batch means and divide by the number of samples, so you divide twice. Turn "
            "each mean back into a total first.",
            gives=_from_batches(lambda batches, size, n: _sum_of_means(batches) / n),
        ),
        Mistake(
            "divided-by-batches",
            "Your total is right, but len(loader) counts batches. Divide by the number of samples.",
            gives=_from_batches(lambda batches, size, n: sum(map(sum, batches)) / len(batches)),
        ),
        Mistake(
            "dropped-samples-counted",
            "You divide by the length of the dataset, but with drop_last some of it never arrives. "
            "Count the samples as you see them.",
            gives=_from_batches(lambda batches, size, n: sum(map(sum, batches)) / n),
        ),
    ],
    hints=(
        "A batch of 2 has a mean of 2, and a batch of 1 a mean of 8. What do the three scores add "
        "up to?",
        "A mean times its batch's size is that batch's total. Keep a running total and a running "
        "count, and divide once at the end.",
        "`len(targets)` is the size of this batch, and `.item()` turns a mean into a Python float.",
    ),
)


LESSON = Lesson(
    exercises=[BATCH_INDICES, EPOCH_ORDER, SMALL_LOADER, EPOCH_AVERAGE],
    predictions={
        "loader-at-rest": Question(
            "We build a loader over these five samples, with a batch size of 2. How many samples "
            "has it fetched before the loop starts?",
            {
                "All five": "That would need the whole data set in memory. It fetches as it goes.",
                "The first two": "Workers do fetch ahead, but only once a loop has started, and "
                "this loader has no workers.",
                "None of them": "Building a loader only stores options. The loop does the work.",
            },
            right="None of them",
        ),
        "seed-then-layer": Question(
            "We call `torch.manual_seed(0)` and go through a shuffled loader. Then we do it again, "
            "but create an `nn.Linear` just after seeding. Is the order the same?",
            {
                "No, the layer changes it": "Its random weights use up numbers from the global "
                "generator, so the shuffle gets later ones.",
                "Yes, the seed is the same": "The seed fixes the stream, but not who takes which "
                "numbers from it. The layer now takes the first ones.",
                "Yes, the loader was built first": "The order is drawn in each epoch, not when the "
                "loader is built.",
            },
            right="No, the layer changes it",
        ),
        "reads-in-workers": Question(
            "Two workers load one epoch of these 16 samples. What is the Dataset's `reads` "
            "afterwards, here in the notebook?",
            {
                "16": "There were 16 reads, but none of them happened in this process.",
                "0": "Each worker counted on its own copy. Ours was never read.",
                "8": "Each worker's copy reaches 8, but only batches are sent back.",
            },
            right="0",
        ),
    },
    quiz=[
        Question(
            "A loader has 100 samples, `batch_size=32` and `drop_last=True`. What is its `len`?",
            {
                "100": "That is the length of the Dataset. A loader counts batches.",
                "96": "That many samples arrive, but a loader counts batches.",
                "4": "That would include the last batch of 4 samples, which is dropped.",
                "3": "There are three full batches, and the 4 samples left over are dropped.",
            },
            right="3",
        ),
        Question(
            "You call `torch.manual_seed(0)` at the top of every epoch, and then loop over a "
            "loader with `shuffle=True`. What do you get?",
            {
                "The same order in every epoch": "Each epoch restarts the stream, so it draws the "
                "same shuffle. Seed once, or let the seed depend on the epoch.",
                "A new order each epoch, the same in every run": "That is what seeding once, "
                "before the first epoch, gives.",
                "The samples in their stored order": "They are still shuffled, only always in the "
                "same way. 0 is a seed like any other.",
            },
            right="The same order in every epoch",
        ),
        Question(
            "A model's held-out loss changes when you change only the held-out batch size. "
            "Which of these could explain it?",
            {
                "The held-out set is not shuffled": "A true mean does not depend on the order.",
                "The batch means are averaged equally": "Then a short last batch counts for too "
                "much, and its size depends on the batch size. `drop_last=True` could do it too.",
                "The loader has more than one worker": "Workers change who makes the batches, not "
                "which samples are in them.",
            },
            right="The batch means are averaged equally",
        ),
        Question(
            "A notebook with `num_workers=2` runs on Linux. On a Mac its workers exit at once. "
            "What is the likely cause?",
            {
                "The Mac has too few cores for two workers": "Too many workers earn a warning and "
                "may be slow, but they run.",
                "Workers need a CUDA device to send batches to": "Workers fetch and collate on the "
                "CPU. They need no GPU.",
                "The Dataset's class was defined in a cell": "A spawned worker is sent only the "
                "name of the class, and cannot find it. A forked one already has it.",
            },
            right="The Dataset's class was defined in a cell",
        ),
    ],
)
