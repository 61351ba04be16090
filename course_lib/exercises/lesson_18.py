"""Lesson 18: mixtures, long documents and resuming."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from random import Random
from typing import Any

import torch
from torch import Tensor

from course_lib.checking.cases import crowded_rows, ints, length_patterns, padded, random_rows
from course_lib.checking.compare import same
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.render import brief, kind_of, table
from course_lib.common.words import count

Rows = list[list[int]]


def _iterator(result: Any) -> Iterator[Any]:
    if not isinstance(result, Iterable):
        headline = f"your answer should yield batches, but it returns {kind_of(result)}."
        raise Wrong("not-a-stream", headline, "Hand the batches out one at a time, with `yield`.")
    return iter(result)


def _shown(rows: dict[str, Any]) -> str:
    return table({name: [brief(value)] for name, value in rows.items()})


# mixture-weights


def _mixture_cases(rng: Random) -> Iterator[Inputs]:
    yield {"sources": [0, 0, 1], "shares": [0.25, 0.75]}
    yield {"sources": [1, 0, 1, 1], "shares": [0.4, 0.6]}
    yield {"sources": [0, 0], "shares": [1.0]}
    yield {"sources": [2, 0, 1, 2, 1, 2], "shares": [0.5, 0.0, 0.5]}
    sources = [
        source for source, size in enumerate(rng.sample(range(1, 8), 4)) for _ in range(size)
    ]
    rng.shuffle(sources)
    yield {"sources": sources, "shares": rng.sample([0.1, 0.2, 0.3, 0.4], 4)}


def _chances(sources: list[int], shares: list[float]) -> list[float]:
    return [shares[source] / sources.count(source) for source in sources]


def _is_proportional(trial: Trial, weights: list[float]) -> bool:
    def scaled(values: list[float]) -> list[float]:
        return [value / sum(values) for value in values]

    return same(scaled(weights), scaled(trial.got), 1e-4)


MIXTURE_WEIGHTS = Exercise(
    id="mixture-weights",
    cases=_mixture_cases,
    expected=_chances,
    mistakes=[
        Mistake(
            "one-for-each-set",
            "That is one weight for each set. The sampler draws indices into the weights, so it "
            "would only ever pick the first few samples. It needs one for each sample.",
            when=lambda t: len(t.got) == len(t.inputs["shares"]) != len(t.inputs["sources"]),
        ),
        Mistake(
            "not-chances",
            "The proportions are right, and a sampler would accept them. But the exercise asks for "
            "chances, which add up to 1.",
            when=lambda t: _is_proportional(t, t.expected) and abs(sum(t.got) - 1) > 1e-3,
        ),
        Mistake(
            "size-ignored",
            "Each sample's weight follows its set's share alone, so a large set is drawn more than "
            "its share. The samples of a set have to divide that share among them.",
            when=lambda t: (
                _is_proportional(t, [t.inputs["shares"][s] for s in t.inputs["sources"]])
                and not _is_proportional(t, t.expected)
            ),
        ),
        Mistake(
            "shares-ignored",
            "With these weights every set is drawn equally often, whatever `shares` says.",
            when=lambda t: (
                _is_proportional(t, _chances(t.inputs["sources"], [1.0] * len(t.inputs["shares"])))
                and not _is_proportional(t, t.expected)
            ),
        ),
        Mistake(
            "grouped-by-set",
            "The weights come set by set, but the samples may be in any order. Weight `i` has to "
            "belong to sample `i`.",
            gives=lambda sources, shares: _chances(sorted(sources), shares),
        ),
    ],
    hints=(
        "A set should get 60% of the draws, and has three samples. What is the chance of each?",
        "Count the samples of each set once. A sample's chance is its set's share, divided by its "
        "set's size.",
        "`Counter(sources)[s]` is the size of set `s`.",
    ),
)


# overflow-windows


def _window_cases(rng: Random) -> Iterator[Inputs]:
    sizes = [(8, 4, 1), (7, 4, 1), (4, 4, 1), (3, 4, 1), (1, 4, 2), (2, 4, 2), (5, 4, 3), (6, 3, 0)]
    sizes += [(7, 3, 0), (3, 1, 0), (rng.randint(14, 20), 7, rng.randint(2, 5))]
    for length, width, overlap in sizes:
        yield {"ids": random_rows(rng, [length])[0], "width": width, "overlap": overlap}
    yield {"ids": [0] * 7, "width": 3, "overlap": 1}


def _windows(ids: list[int], width: int, overlap: int) -> Rows:
    starts = range(0, max(len(ids) - overlap, 1), width - overlap)
    return [ids[start : start + width] for start in starts]


def _windows_by_step(ids: list[int], width: int, step: int) -> Rows:
    return [ids[start : start + width] for start in range(0, len(ids), step)]


OVERFLOW_WINDOWS = Exercise(
    id="overflow-windows",
    cases=_window_cases,
    expected=_windows,
    mistakes=[
        Mistake(
            "past-the-end",
            "A window had already reached the end, and you made another. It holds nothing new, so "
            "those tokens would only count once more. Stop at the first to reach the end.",
            gives=lambda ids, width, overlap: _windows_by_step(ids, width, width - overlap),
        ),
        Mistake(
            "end-dropped",
            "You keep only full windows, so the end of a document is lost, and all of a short one. "
            "The last window may be short.",
            gives=lambda ids, width, overlap: [
                window for window in _windows(ids, width, overlap) if len(window) == width
            ],
        ),
        Mistake(
            "short-end-dropped",
            "After the first window you keep only full ones, so the end of a document is lost. Go "
            "on until a window reaches the end, even if it is short.",
            gives=lambda ids, width, overlap: [
                window
                for window in _windows(ids, width, overlap)
                if len(window) == min(width, len(ids))
            ],
        ),
        Mistake(
            "no-overlap",
            "Each window starts where the one before ended, so a phrase on the border is whole in "
            "neither. The next start is `overlap` tokens before that end.",
            gives=lambda ids, width, overlap: _windows(ids, width, 0),
        ),
        Mistake(
            "overlap-as-step",
            "Your second window starts `overlap` tokens after the first one's start. It should "
            "start that many before the first one's end, so the step is `width - overlap`.",
            when=lambda t: (
                t.got[1] == t.inputs["ids"][t.inputs["overlap"] :][: t.inputs["width"]]
                and t.got[1] != t.expected[1]
            ),
        ),
        Mistake(
            "short-document-lost",
            "This document is no longer than the overlap, and got no window. There is always a "
            "first window.",
            when=lambda t: t.got == [] and len(t.inputs["ids"]) <= t.inputs["overlap"],
        ),
    ],
    hints=(
        "With a width of 4 and an overlap of 1, where do the windows start? And how can you tell "
        "that a window is the last?",
        "Each start is `width - overlap` after the one before. Always take the first window, and "
        "take another for as long as the latest one ends before the end of `ids`.",
        "`ids[start : start + width]` comes back short at the end. Loop with "
        "`while start + width < len(ids)`.",
    ),
)


# window-columns

_MAPPING = "overflow_to_sample_mapping"


def _encode(texts: Sequence[str]) -> dict[str, list[Any]]:
    """Two words to a window. It spares a check the seconds that importing transformers takes."""
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        headline = f"you gave `encode` {brief(texts)}, but it takes a list of texts."
        advice = "`columns` is a dict of columns, and `columns['text']` holds the whole chunk's."
        raise Wrong("not-a-list-of-texts", headline, advice)
    encoded: dict[str, list[Any]] = {"input_ids": [], "attention_mask": [], _MAPPING: []}
    for row, text in enumerate(texts):
        for window in _windows([ord(word) for word in text.split()], 2, 0):
            encoded["input_ids"].append([2, *window, 3])
            encoded["attention_mask"].append([1] * (len(window) + 2))
            encoded[_MAPPING].append(row)
    return encoded


def _column_cases(rng: Random) -> Iterator[Inputs]:
    yield {"columns": {"text": ["a b c", "d"], "label": [7, 4]}}
    yield {"columns": {"text_id": [1000, 1001, 1002], "text": ["a", "b c d e f", "g h i"]}}
    yield {"columns": {"text": ["a b c"]}}
    texts = ["a b c", "", "a b c"]
    yield {"columns": {"text": texts, "x": [[1, 2], [], [3]], "title": ["x", None, "x"]}}
    texts = [" ".join(rng.choices("abcdefgh", k=words)) for words in rng.sample(range(1, 8), 4)]
    yield {"columns": {"text": texts, f"label_{rng.randrange(9)}": rng.sample(range(9, 99), 4)}}


def _window_columns(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    encoded = _encode(columns["text"])
    others = [name for name in columns if name != "text"]
    carried = {name: [columns[name][row] for row in encoded[_MAPPING]] for name in others}
    return {"input_ids": encoded["input_ids"], **carried}


def _any_column_is(trial: Trial, wrong_column: Any) -> bool:
    """Whether a column that should be carried over equals `wrong_column(the given one)`."""
    return any(
        trial.got[name] == wrong_column(column) != trial.expected[name]
        for name, column in trial.inputs["columns"].items()
        if name != "text"
    )


WINDOW_COLUMNS = Exercise(
    id="window-columns",
    cases=_column_cases,
    parameters=("columns", "encode"),
    run=lambda answer, columns: answer(columns, _encode),
    expected=_window_columns,
    mistakes=[
        Mistake(
            "not-repeated",
            "A column still has one value for each text, while `input_ids` has one for each "
            "window. `map` would raise ArrowInvalid. Repeat a row's value for each of its windows.",
            when=lambda t: _any_column_is(t, lambda column: column),
        ),
        Mistake(
            "mapping-as-value",
            "That column holds the mapping itself, which is only each row's position in this "
            "chunk. Use it to look the value up in the given column.",
            when=lambda t: _any_column_is(
                t, lambda _: _encode(t.inputs["columns"]["text"])[_MAPPING]
            ),
        ),
        Mistake(
            "list-of-samples",
            "That is a list of samples. A batched function returns what it is given: one dict, "
            "with a list for each column.",
            when=lambda t: isinstance(t.got, list) and isinstance(t.got[0], dict),
        ),
        Mistake(
            "columns-lost",
            "Every given column except `text` has to be carried over, whatever its name. Go "
            "through `columns.items()`.",
            when=lambda t: "input_ids" in t.got and t.expected.keys() - t.got.keys(),
        ),
    ],
    hints=(
        "The mapping is `[0, 0, 1]` and the labels are `[7, 4]`. How do you get `[7, 7, 4]`?",
        "Encode the whole text column in one call. Item `w` of the mapping is the row that window "
        "`w` came from, so look that row up in each of the other columns.",
        '`[column[row] for row in encoded["overflow_to_sample_mapping"]]`, for each name and '
        "column in `columns.items()`.",
    ),
)


# fixed-draws


class _Noisy:
    """Each item is its index, two draws from the global generator, and that one's seed."""

    def __init__(self, size: int) -> None:
        self.size = size

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not 0 <= index < self.size:
            raise IndexError(f"the dataset has no item {index}")
        draws = torch.randint(10**6, (2,)).tolist()
        return {"index": index, "draws": draws, "seed": torch.initial_seed()}


def _read_fixed(answer: Any, size: int, seed: int) -> dict[str, Any]:
    def read(wrapper: Any, indices: Iterable[int]) -> dict[int, Any]:
        items = {}
        for index in indices:
            before = torch.get_rng_state()
            item = items[index] = wrapper[index]
            if not (isinstance(item, dict) and "draws" in item and same(index, item.get("index"))):
                headline = f"item {index} should be the dataset's item {index}, not {brief(item)}."
                raise Wrong("other-item", headline, "Return `self.dataset[index]`, as it comes.")
            states.append((before, torch.get_rng_state()))
        return items

    states: list[tuple[Tensor, Tensor]] = []
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(73_519)
        wrapper = answer(_Noisy(size), seed)
        first = read(wrapper, range(size))
        if len(wrapper) != size:
            headline = f"the wrapper has length {len(wrapper)}, but its dataset has {size}."
            raise Wrong("other-length", headline, "Keep `__len__` as it was given.")
        second = read(wrapper, range(size))
        torch.default_generator.manual_seed(73_520)
        backwards = read(answer(_Noisy(size), seed), reversed(range(size)))
        by_pair = {(seed, index): item for index, item in first.items()}
        # A seed that is shifted far to the left loses its high bits, and only 64 shows that.
        for other, indices in (seed + 1, range(size)), (seed + 64, [0]):
            items = read(answer(_Noisy(size), other), indices)
            by_pair |= {(other, index): item for index, item in items.items()}
    reads = {"first": first, "second": second, "backwards": backwards}
    draws = {name: [items[i]["draws"] for i in range(size)] for name, items in reads.items()}
    is_restored = all(before.equal(after) for before, after in states)
    return {**draws, "by pair": by_pair, "restored": is_restored}


def _require_own_draws(by_pair: dict[tuple[int, int], dict[str, Any]]) -> None:
    """Each key is a seed and an index."""
    draws = {pair: str(item["draws"]) for pair, item in by_pair.items()}
    twins = [(one, other) for one, other in combinations(draws, 2) if draws[one] == draws[other]]
    if not twins:
        return
    # Pairs that differ in one number say most about the cause.
    one, other = min(twins, key=lambda twin: (twin[0][0] != twin[1][0], twin[0][1] != twin[1][1]))
    names = [f"seed {seed}, index {index}" for seed, index in (one, other)]
    numbers = [by_pair[pair].get("seed", 0) for pair in (one, other)]
    evidence = _shown({name: by_pair[pair]["draws"] for name, pair in zip(names, (one, other))})
    if numbers[0] != numbers[1] and (numbers[0] - numbers[1]) % 2**32 == 0:
        raise Wrong(
            "high-bits-lost",
            f"the generator is seeded with {numbers[0]} and with {numbers[1]}, and draws the same.",
            "The CPU's generator uses only the low 32 bits of a seed, and those are equal here. "
            "Make a smaller number from `seed` and `index`.",
            evidence,
        )
    if one[0] == other[0]:
        raise Wrong(
            "same-for-every-sample",
            "different samples get the same draws.",
            "Such sentences would be masked at the same places. Let `index` change the seed.",
            evidence,
        )
    if one[1] == other[1]:
        raise Wrong(
            "seed-ignored",
            "a sample keeps its draws when `seed` changes.",
            "Each `seed` has to give other draws, at every index.",
            evidence,
        )
    raise Wrong(
        "draws-shared",
        f"{names[0]} gets the same draws as {names[1]}.",
        "Another seed should bring new draws, and not hand the old ones to other samples, as "
        "`seed + index` does. Leave room for every index between one seed and the next.",
        evidence,
    )


def _verify_fixed(trial: Trial) -> None:
    got, first = trial.got, trial.got["first"]
    repeats = {
        "second": ("when the items are read a second time", "second time"),
        "backwards": ("in a new wrapper, read backwards after other draws", "new wrapper"),
    }
    for name, (when, label) in repeats.items():
        if got[name] != first:
            raise Wrong(
                "redrawn",
                f"the draws change {when}.",
                "At the moment of the read, the global generator's state must come from `seed` and "
                "`index` alone. The dataset does not use any other generator that you make, and a "
                "seeding inside `fork_rng` is undone as soon as that block ends.",
                _shown({"draws, by index": first, label: got[name]}),
            )
    _require_own_draws(got["by pair"])
    if not got["restored"]:
        raise Wrong(
            "generator-changed",
            "reading an item changes the state of torch's global generator.",
            "Training's shuffle and dropout would restart from your seed after each evaluation. "
            "Both the seeding and the read belong inside `with torch.random.fork_rng(devices=[])`.",
        )


FIXED_DRAWS = Exercise(
    id="fixed-draws",
    name="FixedDraws",
    cases=lambda rng: [{"size": 3, "seed": 0}, {"size": 2, "seed": rng.randint(1, 99)}],
    parameters=("dataset", "seed"),
    run=_read_fixed,
    verify=_verify_fixed,
    hints=(
        "What must the generator's state depend on just before the read? And what must it be "
        "afterwards?",
        "Save the state, seed the generator with a number made from `seed` and `index`, read the "
        "item, and restore the state.",
        "Inside `with torch.random.fork_rng(devices=[]):`, call "
        "`torch.default_generator.manual_seed(...)` and then read `self.dataset[index]`. "
        "`seed * len(dataset) + index` is another number for every pair.",
    ),
)


# remaining-batches


def _resume_cases(rng: Random) -> Iterator[Inputs]:
    def run_of(*batch_counts: int) -> list[Rows]:
        return [
            random_rows(rng, [rng.randint(1, 2) for _ in range(batches)], low=0)
            for batches in batch_counts
        ]

    for steps_done in 1, 4, 0, 3, 6:
        yield {"by_epoch": run_of(3, 3), "steps_done": steps_done}
    for steps_done in 3, 5, 6, 8, 9:
        yield {"by_epoch": run_of(2, 4, 3), "steps_done": steps_done}
    yield {"by_epoch": [[[0], [0], [1]], [[0], [1]]], "steps_done": 1}  # equal batches
    yield {"by_epoch": run_of(rng.randint(4, 6)), "steps_done": rng.randint(1, 3)}


def _joined(by_epoch: Iterable[Rows]) -> Rows:
    return [batch for batches in by_epoch for batch in batches]


def _run_resumed(answer: Any, by_epoch: list[Rows], steps_done: int) -> list[Any]:
    def batches_for(epoch: int) -> Rows:
        if not 0 <= epoch < len(by_epoch):
            headline = f"you asked for epoch {epoch}, in a run of {count(len(by_epoch), 'epoch')}."
            raise Wrong("no-such-epoch", headline, "The epochs go from 0 to `epochs - 1`.")
        return [list(batch) for batch in by_epoch[epoch]]

    batches = _iterator(answer(batches_for, len(by_epoch), steps_done))
    return list(islice(batches, 2 * len(_joined(by_epoch))))


def _place(by_epoch: list[Rows], steps_done: int) -> tuple[int, int]:
    """The epoch of the next step, and how many of its batches are done."""
    for epoch, batches in enumerate(by_epoch):
        if steps_done < len(batches):
            return epoch, steps_done
        steps_done -= len(batches)
    return len(by_epoch), 0


def _skipped_in_every_epoch(by_epoch: list[Rows], steps_done: int) -> Rows:
    epoch, done = _place(by_epoch, steps_done)
    return _joined(batches[done:] for batches in by_epoch[epoch:])


def _with_equal_epochs(by_epoch: list[Rows], steps_done: int) -> Rows:
    epoch, done = divmod(steps_done, len(by_epoch[0]))
    return _joined(by_epoch[epoch : epoch + 1])[done:] + _joined(by_epoch[epoch + 1 :])


_SKIP_ONCE = "You skip batches at the start of the later epochs too. Those were never trained on."

REMAINING_BATCHES = Exercise(
    id="remaining-batches",
    cases=_resume_cases,
    parameters=("batches_for", "epochs", "steps_done"),
    run=_run_resumed,
    expected=lambda by_epoch, steps_done: _joined(by_epoch)[steps_done:],
    mistakes=[
        Mistake(
            "epoch-restarted",
            "You start the interrupted epoch from its top, so the batches that it had done are "
            "trained on twice.",
            gives=lambda by_epoch, steps_done: _joined(by_epoch[_place(by_epoch, steps_done)[0] :]),
        ),
        Mistake(
            "skipped-in-every-epoch",
            f"{_SKIP_ONCE} Only the interrupted epoch starts partway.",
            gives=_skipped_in_every_epoch,
        ),
        Mistake(
            "counted-within-the-epoch",
            f"{_SKIP_ONCE} `steps_done` counts from the start of the run, across all its epochs.",
            gives=lambda by_epoch, steps_done: _joined(rows[steps_done:] for rows in by_epoch),
        ),
        Mistake(
            "equal-epochs",
            "That would be right if every epoch had as many batches as the first. Here they "
            "differ, so count through them.",
            gives=_with_equal_epochs,
        ),
        Mistake(
            "one-more-skipped",
            "One batch too many is skipped. Steps count from 0, so after `steps_done` steps the "
            "next one is number `steps_done`.",
            gives=lambda by_epoch, steps_done: _joined(by_epoch)[steps_done + 1 :],
        ),
        Mistake(
            "first-order-again",
            "Every epoch has the batches of epoch 0. Give `batches_for` each epoch's own number.",
            gives=lambda by_epoch, steps_done: (by_epoch[0] * len(by_epoch))[steps_done:],
        ),
    ],
    hints=(
        "Write down all the batches of an unbroken run in one line. Which of them are left?",
        "Go through every batch of every epoch, with one count that never starts again. Yield a "
        "batch only if at least `steps_done` came before it.",
        "Two `for` loops and a counter will do. So will `islice(all_batches, steps_done, None)`.",
    ),
)


# bucket-stream


def _bucket_cases(rng: Random) -> Iterator[Inputs]:
    for lengths, widths, batch_size in [
        ([1, 3, 1, 1], [2, 4], 2),
        ([3, 1], [2, 4], 2),  # The buckets are first used in falling order.
        ([2, 3, 1, 4], [2, 4, 8], 2),  # Rows as long as a width, and nothing left over.
        ([1, 1, 1, 1, 1], [2, 4], 2),
        ([3, 1], [2, 4], 1),
        ([], [2], 2),
        ([rng.randint(1, 7) for _ in range(14)], [1, 3, 7], 3),
    ]:
        yield {"rows": random_rows(rng, lengths), "widths": widths, "batch_size": batch_size}
    yield {"rows": [[0], [0], [0], [0, 0], [0]], "widths": [1, 2], "batch_size": 3}


def _width_for(length: int, widths: list[int]) -> int:
    return next(width for width in widths if length <= width)


def _bucketed(rows: Rows, widths: list[int], batch_size: int) -> list[tuple[Rows, int]]:
    """Each batch, and how many rows have to be read before it is known."""
    waiting: dict[int, Rows] = {}
    batches = []
    for read, row in enumerate(rows, 1):
        width = _width_for(len(row), widths)
        waiting.setdefault(width, []).append(row)
        if len(waiting[width]) == batch_size:
            batches.append((waiting.pop(width), read))
    return batches + [(waiting[width], len(rows)) for width in sorted(waiting)]


def _buckets(rows: Rows, widths: list[int], batch_size: int) -> list[Rows]:
    return [batch for batch, _ in _bucketed(rows, widths, batch_size)]


def _run_buckets(answer: Any, rows: Rows, widths: list[int], batch_size: int) -> list[Any]:
    def stream() -> Iterator[list[int]]:
        for row in rows:
            read.append(row)
            yield row

    read: Rows = []
    batches, as_yielded, read_by_then = [], [], []
    for batch in islice(_iterator(answer(stream(), widths, batch_size)), len(rows) + len(widths)):
        batches.append(batch)
        as_yielded.append(list(batch) if isinstance(batch, list) else batch)
        read_by_then.append(len(read))
    if not same(as_yielded, batches):
        raise Wrong(
            "batch-changed",
            "a batch changed after you had yielded it.",
            "Whoever took the batch holds that very list. Either start the bucket afresh with a "
            "new list, or yield a copy of it.",
            _shown({"when yielded": as_yielded, "at the end": batches}),
        )
    if same(_buckets(rows, widths, batch_size), batches):
        for number, (_, needed) in enumerate(_bucketed(rows, widths, batch_size)):
            if (taken := read_by_then[number]) > needed:
                raise Wrong(
                    "reads-ahead",
                    f"batch {number} was full after {count(needed, 'row')}, but you read {taken} "
                    "before you yielded it.",
                    "A stream may not fit in memory, and may never end. Yield a bucket as soon as "
                    "it is full.",
                )
    return batches


BUCKET_STREAM = Exercise(
    id="bucket-stream",
    cases=_bucket_cases,
    parameters=("rows", "widths", "batch_size"),
    run=_run_buckets,
    expected=_buckets,
    mistakes=[
        Mistake(
            "leftovers-lost",
            "The rows that are still waiting when the stream ends never come out. After the loop, "
            "yield each bucket that holds any.",
            gives=lambda rows, widths, batch_size: [
                batch for batch in _buckets(rows, widths, batch_size) if len(batch) == batch_size
            ],
        ),
        Mistake(
            "exact-fit-missed",
            "A row that is exactly as long as one of the widths went into the next bucket. A row "
            "fits a width that equals its length.",
            gives=lambda rows, widths, batch_size: _buckets(
                rows, [width - 1 for width in widths], batch_size
            ),
        ),
        Mistake(
            "empty-batch",
            "One of your batches is empty, and a collate function would fail on it. At the end, "
            "yield only the buckets that hold rows.",
            when=lambda t: [] in t.got,
        ),
        Mistake(
            "leftovers-out-of-order",
            "The batches are right, but those that are left at the end should come smallest width "
            "first.",
            when=lambda t: (
                sorted(t.got) == sorted(t.expected)
                and all(
                    one == other or len(one) < t.inputs["batch_size"]
                    for one, other in zip(t.expected, t.got)
                )
            ),
        ),
        Mistake(
            "needs-a-list",
            "A stream has no length and no indices. All that you can do is take its next row.",
            raises="'generator'.*(has no len|not subscriptable)",
        ),
    ],
    hints=(
        "What do you have to remember between one row and the next? And what is still there when "
        "the stream ends?",
        "Keep a list for each width. Add each row to its list, and if that makes it full, yield it "
        "and put a new empty list in its place. After the loop, yield those that are not empty.",
        "`{width: [] for width in widths}` makes the buckets. A row's is "
        "`min(width for width in widths if len(row) <= width)`.",
    ),
)


# fixed-shape


def _shape_cases(rng: Random) -> Iterator[Inputs]:
    yield {"rows": [[5], [7, 6, 4]], "widths": [2, 4, 8], "batch_size": 3}
    yield {"rows": [[5, 0], [0]], "widths": [2, 4], "batch_size": 2}
    yield {"rows": [[2**24 + 1]], "widths": [3], "batch_size": 4}  # too large for float32
    for lengths in length_patterns(rng):
        rows, batch_size = random_rows(rng, lengths), len(lengths) + rng.randint(0, 2)
        yield {"rows": rows, "widths": [1, 3, 7, 14], "batch_size": batch_size}
    for rows in crowded_rows():
        yield {"rows": rows, "widths": [2, 3, 5], "batch_size": 8}


def _fixed_shape(rows: Rows, widths: list[int], batch_size: int) -> tuple[Tensor, Tensor]:
    width = _width_for(max(map(len, rows)), widths)
    rows = rows + [[]] * (batch_size - len(rows))
    mask = padded([[True] * len(row) for row in rows], False, width)
    return ints(padded(rows, 0, width)), torch.tensor(mask)


def _masked_by_id(rows: Rows, widths: list[int], batch_size: int) -> tuple[Tensor, Tensor]:
    ids, _ = _fixed_shape(rows, widths, batch_size)
    return ids, ids != 0


FIXED_SHAPE = Exercise(
    id="fixed-shape",
    cases=_shape_cases,
    expected=_fixed_shape,
    parts=("ids", "mask"),
    mistakes=[
        Mistake(
            "rows-not-filled",
            "A short batch keeps its own number of rows, which is one more shape to compile. Add "
            "filler rows up to `batch_size`.",
            gives=lambda rows, widths, batch_size: _fixed_shape(rows, widths, len(rows)),
        ),
        Mistake(
            "padded-to-the-longest",
            "The batch is as wide as its longest row, so there are as many shapes as lengths. "
            "Round up to one of `widths`.",
            gives=lambda rows, widths, batch_size: _fixed_shape(
                rows, [max(map(len, rows))], batch_size
            ),
        ),
        Mistake(
            "always-the-widest",
            "Every batch gets the last width. That is one shape, but mostly padding. Take the "
            "smallest width that fits.",
            gives=lambda rows, widths, batch_size: _fixed_shape(rows, widths[-1:], batch_size),
        ),
        Mistake(
            "exact-fit-missed",
            "The longest row is exactly as long as one of the widths, and you took the next. A row "
            "fits a width that equals its length.",
            gives=lambda rows, widths, batch_size: _fixed_shape(
                rows, [width for width in widths if width > max(map(len, rows))], batch_size
            ),
        ),
        Mistake(
            "mask-from-ids",
            "Your mask is False wherever the id is 0, but a real token may be 0. Make it from the "
            "rows' lengths.",
            gives=_masked_by_id,
        ),
        Mistake(
            "filler-counted",
            "The mask is True in a filler row, so it would count in the loss as a sample.",
            when=lambda t: (
                t.got[1].shape == t.expected[1].shape
                and t.got[1][: len(t.inputs["rows"])].equal(t.expected[1][: len(t.inputs["rows"])])
                and t.got[1][len(t.inputs["rows"]) :].any()
            ),
        ),
    ],
    hints=(
        "You know the result's shape before you have copied any row. What could you start from?",
        "Find the width from the longest row. Make `ids` all 0 and `mask` all False at the full "
        "shape, and then write each row into its place. The filler rows need no work.",
        "`torch.zeros(batch_size, width, dtype=...)`, and then "
        "`ids[index, : len(row)] = torch.tensor(row)`.",
    ),
)


LESSON = Lesson(
    exercises=[
        MIXTURE_WEIGHTS,
        OVERFLOW_WINDOWS,
        WINDOW_COLUMNS,
        FIXED_DRAWS,
        REMAINING_BATCHES,
        BUCKET_STREAM,
        FIXED_SHAPE,
    ],
    predictions={
        "three-weights": Question(
            "The sampler gets three weights, and the dataset has 4,307 samples. What comes out?",
            {
                "The three sets, in those shares": "Nobody has told the sampler which sample "
                "belongs to which set.",
                "An error about the lengths": "The sampler is never shown the dataset, so it has "
                "nothing to compare.",
                "Three samples, over and over": "It draws indices into the weights: 0, 1 and 2.",
            },
            right="Three samples, over and over",
        ),
        "share-of-tokens": Question(
            "A quarter of the draws are paragraphs. What share of the tokens do they bring?",
            {
                "About a quarter": "That would need all three sets to have the same mean length.",
                "About half": "More: a paragraph is about nine times as long as a sentence.",
                "About three quarters": "A paragraph is about nine times as long as a sentence, "
                "and the sampler counts each as one.",
            },
            right="About three quarters",
        ),
        "tokenizer-stride": Question(
            "The text counts from one to ten, and the first window holds one to five. With "
            "`stride=1`, where does the second window start?",
            {
                "At two": "That is what a stride means in a convolution, but not here.",
                "At five": "The tokenizer's stride is the number of tokens that two windows share.",
                "At six": "That is `stride=0`, the default, with no overlap.",
            },
            right="At five",
        ),
        "sampler-position": Question(
            "A loader has two workers, and the loop has taken 20 batches. How many has the sampler "
            "handed out?",
            {
                "20": "That holds with no workers, when a batch is made only once it is asked for.",
                "24": "Each worker is kept two batches ahead of the loop.",
                "All 50": "The loader asks for one more only when the loop takes one.",
            },
            right="24",
        ),
        "reading-in-a-worker": Question(
            "A forked worker reads each string of a large list once, and keeps none. What happens "
            "to the memory that is its alone?",
            {
                "It stays level": "It would if reading wrote nothing. But Python counts the "
                "references to each string, inside the string.",
                "It grows to a copy of the list": "Each read changes the string's reference count, "
                "and so its page is copied.",
                "It grows without end": "A page is copied only once, so it stops at one copy.",
            },
            right="It grows to a copy of the list",
        ),
    },
    quiz=[
        Question(
            "You mix 1,000,000 rows with 1,000 rows, half and half, with `interleave_datasets` and "
            "its default strategy. About how many rows do you get?",
            {
                "2,000": "It stops when the small set runs out, with about 1,000 from each.",
                "1,001,000": "That is each row once, which cannot be half and half.",
                "2,000,000": 'That is `"all_exhausted"`, which repeats the small set 1,000 times.',
            },
            right="2,000",
        ),
        Question(
            "Inside `map(batched=True)`, you store `overflow_to_sample_mapping` as each window's "
            "document number. It works on 500 documents. And on 5,000?",
            {
                "It still works": "500 documents are one chunk. The mapping starts at 0 in each.",
                "It raises ArrowInvalid": "The column has one item for each window, so it fits.",
                "Most numbers are wrong": "Each chunk of 1,000 counts from 0 again.",
            },
            right="Most numbers are wrong",
        ),
        Question(
            "You call `torch.manual_seed(0)` before each evaluation. What else changes?",
            {
                "Nothing else": "Training draws from the same global generator afterwards.",
                "Training repeats its shuffle": "Each epoch starts from the state that the "
                "evaluation left, which is always the same.",
                "The weights are reset": "A seed affects only the numbers that are drawn after it.",
            },
            right="Training repeats its shuffle",
        ),
        Question(
            "You resume halfway through an epoch, and skip half the batches of a new shuffle. How "
            "much of the data does that epoch miss?",
            {
                "None": "That needs the same order as before the stop.",
                "About a quarter": "Half was not yet seen, and half of that falls in the part that "
                "you skip.",
                "About half": "That is the worst case, if you saw the very same half again.",
            },
            right="About a quarter",
        ),
        Question(
            "With `dynamic=False` and the default limit, your batches have 40 different widths. "
            "What does `torch.compile` do?",
            {
                "It compiles 40 times": "It stops at its limit of 8.",
                "It pads them to one width": "It never changes your tensors.",
                "It compiles 8, and runs the rest uncompiled": "It warns once and goes on, so the "
                "run works, but gains little.",
            },
            right="It compiles 8, and runs the rest uncompiled",
        ),
    ],
)
