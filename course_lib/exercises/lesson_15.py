"""Lesson 15: feeding the GPU."""

import io
import pickle
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from random import Random
from types import FunctionType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from course_lib.checking.cases import floats, ints, length_patterns, padded, random_rows
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Wrong
from course_lib.checking.nested import tensors_in
from course_lib.checking.render import kind_of

Batches = list[list[int]]


def _with_peak_memory(call: Callable[[], Any]) -> tuple[Any, int]:
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    try:
        return call(), tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()


# time-split

QUEUEING = 0.25


class _Simulation:
    """A loader and a GPU that share a pretend clock, so that every timing is exact."""

    def __init__(self, start_up: float, loading: list[float], computing: list[float]) -> None:
        self.start_up, self.loading, self.computing = start_up, loading, computing
        self.now = self.gpu_free_at = 1000.0
        self.batches = [ints([number, 0]) for number in range(len(loading))]
        self.events: list[str] = []
        self.clock_was_read = False

    def __len__(self) -> int:
        return len(self.loading)

    def __iter__(self) -> Iterator[Tensor]:
        self.now += self.start_up
        return map(self._load, range(len(self)))

    def _load(self, number: int) -> Tensor:
        self.events.append(f"fetch {number}")
        self.now += self.loading[number]
        return self.batches[number]

    def step(self, batch: Any) -> None:
        if not isinstance(batch, Tensor) or batch.shape != (2,):
            headline = f"`step` was given {kind_of(batch)}, which is not a batch of the loader."
            raise Wrong("not-a-batch", headline, "Pass each batch on just as it came.")
        number = int(batch[0])
        self.events.append(f"step {number}")
        self.gpu_free_at = max(self.now, self.gpu_free_at) + self.computing[number]
        self.now += QUEUEING

    def synchronize(self) -> None:
        self.now = max(self.now, self.gpu_free_at)

    def clock(self) -> float:
        self.clock_was_read = True
        return self.now


def _timing_cases(rng: Random) -> Iterator[Inputs]:
    yield {"start_up": 0.0, "loading": [3.0, 5.0], "computing": [1.0, 2.0]}
    yield {"start_up": 7.0, "loading": [1.0], "computing": [4.0]}
    yield {"start_up": 0.125, "loading": [0.0, 0.0625, 0.0], "computing": [0.5, 0.5, 0.3125]}
    loading, computing = ([float(rng.randint(1, 9)) for _ in range(6)] for _ in range(2))
    yield {"start_up": 2.0, "loading": loading, "computing": computing}


def _run_timing(answer: Any, **seconds: Any) -> Any:
    machine = _Simulation(**seconds)
    result = answer(machine, machine.step, machine.synchronize, machine.clock)
    if machine.events != [f"{act} {n}" for n in range(len(machine)) for act in ("fetch", "step")]:
        raise Wrong(
            "not-one-epoch",
            "your loop does not fetch a batch, step on it, and then fetch the next.",
            "Time the loop as training runs it: one pass over the whole loader, with one step "
            "after each fetch. Workers load during the steps, so another order gives other waits.",
            f"  yours did: {', '.join(machine.events[:8]) or 'nothing'}",
        )
    if not machine.clock_was_read:
        advice = "Read the time from the `clock` that you are given: the check's is a pretend one."
        raise Wrong("real-clock", "your answer never calls `clock()`.", advice)
    return result


TIME_SPLIT = Exercise(
    id="time-split",
    cases=_timing_cases,
    parameters=("loader", "step", "synchronize", "clock"),
    run=_run_timing,
    expected=lambda start_up, loading, computing: (start_up + sum(loading), sum(computing)),
    parts=("waiting", "working"),
    mistakes=[
        Mistake(
            "not-synchronized",
            "You timed only how long `step` takes to queue its work. Call `synchronize()` after "
            "the step, and before you read the clock.",
            when=lambda t: t.got[1] == QUEUEING * len(t.inputs["loading"]),
        ),
        Mistake(
            "swapped",
            "Those are the right totals in the other order. Waiting comes first.",
            when=lambda t: tuple(t.got) == t.expected[::-1],
        ),
        Mistake(
            "start-up-missed",
            "The loader's start-up is missing. `iter(loader)` is what starts the workers, so read "
            "the clock before it.",
            gives=lambda start_up, loading, computing: (sum(loading), sum(computing)),
        ),
        Mistake(
            "fetch-not-timed",
            "Your waiting takes in no fetch. A `for` line fetches the batch itself, so a wait runs "
            "from the end of one step to the top of the loop's body.",
            when=lambda t: t.got[0] == 0 and t.got[1] == t.expected[1],
        ),
        Mistake(
            "never-restarted",
            "The working time is right, but the waiting is too long. Each wait starts where the "
            "last step ended, and takes in no steps and no earlier batches.",
            when=lambda t: t.got[0] > t.expected[0] and t.got[1] == t.expected[1],
        ),
    ],
    hints=(
        "Which line of a training loop waits for the loader? And is the GPU done when `step` "
        "returns?",
        "Read the clock before the loop, at the top of its body, and once the GPU has finished. "
        "That last time is also the start of the next wait.",
        "The body is: `clock()`, `step(batch)`, `synchronize()`, `clock()`, and two `+=`.",
    ),
)


# batch-from-flat

MANY_ROWS = 100


def _flat_cases(rng: Random) -> Iterator[Inputs]:
    def case(tokens: Any, starts: list[int], lengths: list[int], pad_id: int) -> Inputs:
        flat = torch.as_tensor(tokens, dtype=torch.int32)
        return {"tokens": flat, "starts": ints(starts), "lengths": ints(lengths), "pad_id": pad_id}

    yield case([5, 6, 7, 8, 9], [0, 1], [1, 3], 0)
    yield case([5, 6, 7, 8, 9], [4, 1], [1, 3], 0)  # a short row at the very end
    yield case([5, 1, 7, 0], [0, 3, 0], [3, 1, 3], 1)
    yield case([1, 0, 5, 1], [0, 1], [1, 3], 2)
    for lengths in length_patterns(rng):
        starts = [rng.randint(0, 20 - length) for length in lengths]
        yield case(random_rows(rng, [20])[0], starts, lengths, rng.choice([2, -100]))
    lengths = [rng.randint(1, 50) for _ in range(MANY_ROWS - 1)] + [60]
    starts = [0, *rng.sample(range(49_000), MANY_ROWS - 2), 50_000 - 60]  # from end to end
    yield case(torch.arange(50_000), starts, lengths, 0)


def _from_flat(tokens: Tensor, starts: Tensor, lengths: Tensor, pad_id: int) -> Any:
    rows = [tokens[s : s + n].tolist() for s, n in zip(starts.tolist(), lengths.tolist())]
    mask = padded([[True] * len(row) for row in rows], False)
    return ints(padded(rows, pad_id)), torch.tensor(mask)


class _Work(TorchFunctionMode):
    """Counts lines of Python, which a call to torch now also takes, and notes copies of `store`."""

    def __init__(self, store: Tensor) -> None:
        super().__init__()
        self.size, self.address = store.numel(), store.untyped_storage().data_ptr()
        self.lines, self.copied = 0, False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and result.numel() >= self.size:
            self.copied |= result.untyped_storage().data_ptr() != self.address
        return result

    def _count(self, frame: Any, event: str, arg: Any) -> Any:
        if event == "line":
            self.lines += 1
        return self._count

    def lines_run_by(self, call: Callable[[], Any]) -> int:
        self.lines, tracer = 0, sys.gettrace()
        with self:
            sys.settrace(self._count)
            try:
                call()
            finally:
                sys.settrace(tracer)
        return self.lines


def _run_flat(answer: Any, tokens: Tensor, starts: Tensor, lengths: Tensor, pad_id: int) -> Any:
    result = answer(tokens, starts, lengths, pad_id)
    if len(lengths) == MANY_ROWS:
        work = _Work(tokens)
        on_three = partial(answer, tokens, starts[:3], ints([1, 3, 2]), pad_id)
        small = work.lines_run_by(on_three)
        # The smaller of two counts, in case the garbage collector ran some Python of its own.
        on_all = partial(answer, tokens, starts, lengths, pad_id)
        large = min(work.lines_run_by(on_all) for _ in range(2))
        if large > small + 40:
            raise Wrong(
                "loops",
                f"3 short rows take {small} steps of Python, and {MANY_ROWS} longer ones {large}.",
                "The results are right, but something runs once per row or per position. Work out "
                "where every element comes from, as one [B, T] tensor, and index with that. "
                "Python's own `max` and `sum` loop over a tensor too: use `lengths.max()`.",
            )
        # A copy as an array or a list is not a tensor, and shows only in the memory used.
        if work.copied or all(_with_peak_memory(on_three)[1] > tokens.nbytes / 2 for _ in range(2)):
            headline = "your answer makes a copy of all of `tokens`."
            advice = "That may be gigabytes, for every batch. Index first, and convert afterwards."
            raise Wrong("copies-everything", headline, advice)
    return result


BATCH_FROM_FLAT = Exercise(
    id="batch-from-flat",
    cases=_flat_cases,
    parameters=("tokens", "starts", "lengths", "pad_id"),
    run=_run_flat,
    expected=_from_flat,
    parts=("ids", "mask"),
    mistakes=[
        Mistake(
            "past-the-end",
            "One of your positions lies beyond the end of its tensor. Print them. Those of the "
            "padding count too, and have to point somewhere harmless, such as position 0.",
            raises=r"index \d+ is out of bounds|index out of range in self|access index \d+",
        ),
        Mistake(
            "still-int32",
            "`tokens` is int32 to save space, and indexing keeps that dtype. Convert the batch.",
            when=lambda t: t.got[0].dtype == torch.int32,
        ),
        Mistake(
            "pad-id-ignored",
            "You padded with 0, whatever pad_id says. Multiplying by the mask does that.",
            gives=lambda tokens, starts, lengths, pad_id: _from_flat(tokens, starts, lengths, 0),
        ),
        Mistake(
            "padding-not-filled",
            "The real tokens are right, but the padding is not. All of it must be pad_id.",
            when=lambda t: (
                t.got[0][t.expected[1]].equal(t.expected[0][t.expected[1]])
                and not t.got[0].equal(t.expected[0])
            ),
        ),
    ],
    hints=(
        "Element `(b, t)` of the batch comes from which position of `tokens`?",
        "A column of starts plus a row of steps gives every position, as `[B, T]`. Indexing with a "
        "tensor gives a result of that tensor's shape. Mind where the padding's positions point.",
        "`starts[:, None] + torch.arange(T)` gives the positions. `masked_fill` can mend them "
        "before you index, and the padding afterwards.",
    ),
)


# mapped-rows

LARGE_FILE = 250_000
LONG_ROW = 2_500

_DIRECTLY = "the Dataset itself"
_NEW_COPY = "a copy, pickled before any row was read"
_USED_COPY = "a copy, pickled after these rows were read"
_AFTERWARDS = "the Dataset itself, after it was read and pickled"


def _mapped_cases(rng: Random) -> Iterator[Inputs]:
    def case(tokens: Any, lengths: list[int], indices: list[int], read_from: str) -> Inputs:
        offsets = list(accumulate(lengths, initial=0))
        named = {"tokens": np.array(tokens, np.int32), "offsets": offsets, "indices": indices}
        return {**named, "read_from": read_from}

    for read_from in _DIRECTLY, _NEW_COPY, _USED_COPY, _AFTERWARDS:
        yield case(random_rows(rng, [6])[0], [2, 1, 3], [0, 1, 2], read_from)
    yield case([0, 70_000], [2], [0], _DIRECTLY)
    yield case([1, 0, 1], [1, 0, 2], [2, 1, 0, 2], _DIRECTLY)
    lengths = [LONG_ROW] * (LARGE_FILE // LONG_ROW)
    for read_from in _DIRECTLY, _USED_COPY:
        yield case(np.arange(LARGE_FILE), lengths, rng.sample(range(len(lengths)), 2), read_from)


class _Allocations(TorchFunctionMode):
    """Notes the largest tensor that has memory of its own, which tracemalloc does not see."""

    largest = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        # Memory that is borrowed, from an array or a mapped file, cannot be resized.
        if isinstance(result, Tensor) and result.untyped_storage().resizable():
            self.largest = max(self.largest, result.untyped_storage().nbytes())
        return result


def _sent_to_worker(dataset: Any) -> tuple[Any, int]:
    """A copy by pickle, and its size. Classes and functions stay here, since cells define them."""
    code: list[Any] = []

    class Sender(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            if not isinstance(item, type | FunctionType):
                return None
            code.append(item)
            return len(code) - 1

    class Receiver(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return code[number]

    sent = io.BytesIO()
    Sender(sent).dump(dataset)
    return Receiver(io.BytesIO(sent.getvalue())).load(), sent.tell()


def _read_rows(dataset: Any, indices: list[int], read_from: str, is_large: bool) -> Inputs:
    if read_from in (_USED_COPY, _AFTERWARDS):
        for index in indices:
            dataset[index]
    if read_from != _DIRECTLY:
        copy, sent = _sent_to_worker(dataset)
        if is_large and sent > 3 * LONG_ROW:  # room for the offsets, but not for one row
            raise Wrong(
                "pickles-everything",
                f"once rows have been read, your pickled Dataset holds tokens: {sent:,} bytes.",
                "Pickle writes out the contents of a mapped array, and of any row that is kept, so "
                "each spawned worker would hold them. Leave them out of what is pickled, and open "
                "the map again on first use.",
            )
        dataset = dataset if read_from == _AFTERWARDS else copy
    return {"len": len(dataset), "rows": [dataset[index] for index in indices]}


def _run_mapped(
    answer: Any, tokens: np.ndarray, offsets: list[int], indices: list[int], read_from: str
) -> Inputs:
    def use() -> Inputs:
        return _read_rows(answer(path, offsets), indices, read_from, len(tokens) == LARGE_FILE)

    # Windows cannot delete a file that is still mapped, as it is while an error holds the answer.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "tokens.npy")
        np.save(path, tokens)
        if len(tokens) < LARGE_FILE:
            return use()
        with _Allocations() as allocations:
            seen, peak = _with_peak_memory(use)
    # A slice of a tensor keeps all of it alive.
    kept = [row.untyped_storage().nbytes() for row in tensors_in(seen)]
    if max(peak, allocations.largest, *kept) > tokens.nbytes / 2:
        headline = f"reading two rows of a {tokens.nbytes:,}-byte file loaded all of it."
        advice = "Map the file, and convert only the slice that is asked for."
        raise Wrong("loads-everything", headline, advice)
    return seen


def _mapped(tokens: np.ndarray, offsets: list[int], indices: list[int], read_from: str) -> Inputs:
    rows = [ints(tokens[offsets[index] : offsets[index + 1]].tolist()) for index in indices]
    return {"len": len(offsets) - 1, "rows": rows}


MAPPED_ROWS = Exercise(
    id="mapped-rows",
    name="MappedRows",
    cases=_mapped_cases,
    parameters=("path", "offsets"),
    run=_run_mapped,
    expected=_mapped,
    mistakes=[
        Mistake(
            "still-int32",
            "The file is int32 to save space, and a slice keeps that dtype. Convert the row.",
            when=lambda t: t.got["rows"][0].dtype == torch.int32,
        ),
        Mistake(
            "header-read",
            "Those numbers are the header that a .npy file begins with. np.memmap reads it as "
            'tokens. `np.load(path, mmap_mode="r")` steps over it.',
            when=lambda t: t.got["rows"][0][0] == int.from_bytes(b"\x93NUM", "little"),
        ),
        Mistake(
            "never-reopened",
            "What you index is None here. If that is the map, a new Dataset starts without it and "
            "a copy arrives without it, so `__getitem__` has to open the file when it finds none.",
            raises="'NoneType' object is not subscriptable",
        ),
    ],
    hints=(
        "What does a worker need in order to map the file for itself?",
        "Open the map in `__getitem__` if it is not open yet. Somebody may read a row before the "
        "workers start, so also keep the map out of what is pickled.",
        '`np.load(path, mmap_mode="r")` maps. `__getstate__` returns the dict of attributes to '
        "pickle: a copy of `vars(self)`, with None for the map.",
    ),
)


# pinned-batch


class _PretendPinning(TorchFunctionMode):
    """Pinning needs a GPU. This makes the copy that it would, and remembers which it made."""

    def __init__(self) -> None:
        super().__init__()
        self.pinned: list[Tensor] = []

    def holds(self, tensor: Tensor) -> bool:
        memory = tensor.untyped_storage().data_ptr()  # A view of a pinned tensor is pinned.
        return any(memory == other.untyped_storage().data_ptr() for other in self.pinned)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "is_pinned":
            return self.holds(args[0])
        if name == "pin_memory" or kwargs.pop("pin_memory", False):
            self.pinned.append(args[0].clone() if name == "pin_memory" else func(*args, **kwargs))
            return self.pinned[-1]
        return func(*args, **kwargs)


def _pin_cases(rng: Random) -> Iterator[Inputs]:
    for labels in (ints([1, 0]), ints([0]), None):
        size = 2 if labels is None else len(labels)
        ids = ints(random_rows(rng, [3] * size))
        yield {"ids": ids, "mask": ids > 30, "labels": labels, "texts": ["Yes.", "No."][:size]}
    yield {"ids": ints([[0]]), "mask": ints([[1]]), "labels": floats([0.5]), "texts": [""]}


def _run_pinning(answer: Any, **fields: Any) -> Inputs:
    with _PretendPinning() as pinning:
        batch = answer(**fields).pin_memory()
    if not isinstance(answer, type) or not isinstance(batch, answer):
        headline = f"`pin_memory` should return a PinnedBatch, but it returns {kind_of(batch)}."
        advice = "The loader yields whatever this method returns, in place of the batch."
        raise Wrong("not-a-batch", headline, advice)
    seen = {name: getattr(batch, name) for name in fields}
    for name, value in seen.items():
        if not all(map(pinning.holds, tensors_in(value))):
            advice = "`tensor.pin_memory()` returns a pinned copy, and leaves the tensor as it "
            advice += "was. Keep that copy, for every tensor."
            raise Wrong("not-pinned", f"`{name}` is not pinned.", advice)
    return seen


PINNED_BATCH = Exercise(
    id="pinned-batch",
    name="PinnedBatch",
    cases=_pin_cases,
    parameters=("ids", "mask", "labels", "texts"),
    run=_run_pinning,
    expected=lambda **fields: fields,
    mistakes=[
        Mistake(
            "pins-a-non-tensor",
            "Only a tensor can be pinned. Pass on the texts, and labels that are None, unchanged.",
            raises="'(list|str|NoneType)' object has no attribute 'pin_memory'",
        ),
        Mistake(
            "truth-of-a-tensor",
            "`if tensor` asks about its values. Ask whether it `is None`.",
            raises="Boolean value of Tensor",
        ),
    ],
    hints=(
        "Does `tensor.pin_memory()` change the tensor, or make another?",
        "Build a batch from pinned copies of the tensors. The other fields go in as they are.",
        "`PinnedBatch(self.ids.pin_memory(), ...)`, with an `is None` test for the labels.",
    ),
)


# largest-first


def _order_cases(rng: Random) -> Iterator[Inputs]:
    yield {"batches": [[0, 1], [2, 3], [4, 5]], "lengths": [2, 2, 3, 3, 9, 1]}
    yield {"batches": [[0, 1], [2, 3]], "lengths": [6, 6, 1, 9]}  # not the most tokens
    yield {"batches": [[0], [1, 2, 3]], "lengths": [9, 4, 4, 4]}  # not the longest row
    yield {"batches": [[2], [0], [1]], "lengths": [5, 5, 1]}  # a tie
    yield {"batches": [[0], [3, 4], [1, 2], [5]], "lengths": [1, 3, 3, 1, 3, 6]}  # and three alike
    yield {"batches": [[1, 0]], "lengths": [3, 2]}
    yield {"batches": [[1], [0], [1]], "lengths": [2, 4]}  # the same batch twice
    yield {"batches": [[0, 1, 2], [3]], "lengths": [2, 2, 2, 7]}
    order = rng.sample(range(12), 12)
    batches = [order[start : start + 3] for start in range(0, 12, 3)]
    yield {"batches": batches, "lengths": rng.sample(range(1, 40), 12)}
    # Enough ties to show an unstable sort: torch's and NumPy's keep the order of up to 16 items.
    yield {"batches": [[index] for index in range(36)], "lengths": [2, 2, 4, 4, 4, 3] * 6}


def _run_order(answer: Any, batches: Batches, lengths: list[int]) -> Any:
    before = list(batches)
    result = answer(batches, lengths)
    if result is batches and batches == before == _largest_first(before, lengths):
        headline = "the order is right, but you return `batches` itself, and not a new list."
        raise Wrong("same-list", headline, "A change to one would change the other. Make a copy.")
    return result


def _cells(lengths: list[int]) -> int:
    return len(lengths) * max(lengths)


def _largest_first(
    batches: Batches, lengths: list[int], size: Callable[[list[int]], int] = _cells
) -> Batches:
    first, largest = 0, 0
    for place, batch in enumerate(batches):
        if (found := size([lengths[index] for index in batch])) > largest:
            first, largest = place, found
    return [batches[first]] + [batch for place, batch in enumerate(batches) if place != first]


LARGEST_FIRST = Exercise(
    id="largest-first",
    cases=_order_cases,
    expected=_largest_first,
    run=_run_order,
    parameters=("batches", "lengths"),
    mistakes=[
        Mistake(
            "real-tokens",
            "You chose the batch with the most real tokens. Padding takes memory too: count rows "
            "times the longest row.",
            gives=partial(_largest_first, size=sum),
        ),
        Mistake(
            "longest-row",
            "You chose the batch with the longest row, but batches can have different numbers of "
            "rows.",
            gives=partial(_largest_first, size=max),
        ),
        Mistake(
            "rest-reordered",
            "The right batch is first, but the others have moved. Keep their order: it is the "
            "shuffle.",
            when=lambda t: t.got[0] == t.expected[0] and sorted(t.got) == sorted(t.expected),
        ),
        Mistake(
            "left-in-place",
            "The largest batch is first, and still in its old place too, so it would be trained "
            "on twice.",
            when=lambda t: t.got == [t.expected[0], *t.inputs["batches"]],
        ),
    ],
    hints=(
        "What shape will a batch have once it is padded?",
        "Work out rows times longest row for each batch, and find the position of the largest. "
        "Then build a new list from three pieces.",
        "`sizes.index(max(sizes))` gives the earliest such position. Slices give what comes before "
        "and after it.",
    ),
)


LESSON = Lesson(
    exercises=[TIME_SPLIT, BATCH_FROM_FLAT, MAPPED_ROWS, PINNED_BATCH, LARGEST_FIRST],
    predictions={
        "faster-gpu": Question(
            "A step takes half as long as making its batch, and the loop waits for each step with "
            "`loss.item()`. You buy a GPU that is twice as fast. How much of the epoch does it "
            "save?",
            {
                "About a half": "That is if the GPU were busy all the time. It is busy for a "
                "third of it.",
                "About a third": "A third is all of the GPU's share. Even a GPU that took no time "
                "would save no more.",
                "About a sixth": "The steps are a third of the epoch, and you halve only those.",
            },
            right="About a sixth",
        ),
        "pickled-map": Question(
            "The array is mapped, and none of it has been read. How large is its pickle?",
            {
                "As large as the file": "Pickle treats it as any other array, and writes out "
                "every number.",
                "As large as the path": "That would be handy, but NumPy does not do it. The "
                "tables of `datasets` do.",
                "It cannot be pickled": "An open file cannot, but a mapped array can. That is "
                "why nobody notices.",
            },
            right="As large as the file",
        ),
    },
    quiz=[
        Question(
            "Your loop waits for data 2% of the time. What will eight more workers gain?",
            {
                "About eight times the speed": "Workers speed up only the loading, which is "
                "already hidden.",
                "At most 2% of the time": "They can remove the wait and nothing else. Look at the "
                "step, and at its padding.",
                "About 2% for each worker": "There is only 2% to be had in all.",
            },
            right="At most 2% of the time",
        ),
        Question(
            "On a GPU, your timer says that the forward pass takes no time and `loss.item()` takes "
            "most of the step. Why?",
            {
                "`.item()` waits for queued work": "The forward pass only queued its work. The "
                "first line that needs a result pays for all of it.",
                "Copying one number is slow": "One number takes microseconds. The time goes on "
                "waiting for it to be computed.",
                "The loss is not in pinned memory": "Pinning is for the batch on its way in, and "
                "would not shorten this wait.",
            },
            right="`.item()` waits for queued work",
        ),
        Question(
            "Your collator returns a plain dataclass of tensors, and you set `pin_memory=True`. "
            "What happens on CUDA?",
            {
                "Every tensor field is pinned": "The loader looks inside mappings and sequences, "
                "but not inside a dataclass.",
                "The loader raises a TypeError": "It passes on what it does not know, without a "
                "word.",
                "The batch arrives unpinned": "Give the class a `pin_memory` method, and test "
                "with `is_pinned()`.",
            },
            right="The batch arrives unpinned",
        ),
        Question(
            "Text training runs out of memory at step 3,000, and at another step with another "
            "seed. Memory was not creeping up. What is the likely cause?",
            {
                "Too many workers": "Workers use the computer's memory, and about as much at "
                "every step.",
                "One very long sample": "Its whole batch is padded to its length. The seed "
                "decides when it comes.",
                "Losses kept in a list": "That is a real leak, but it makes memory creep up.",
            },
            right="One very long sample",
        ),
    ],
)
