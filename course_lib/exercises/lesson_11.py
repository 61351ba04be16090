"""Lesson 11: less padding."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from random import Random
from typing import Any

import torch
from torch import Tensor

from course_lib.checking.cases import (
    crowded_rows,
    floats,
    ints,
    length_patterns,
    random_floats,
    random_rows,
)
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial

IGNORE = -100
Plan = list[list[int]]


def _cut(order: list[int], size: int) -> Plan:
    return [order[start : start + size] for start in range(0, len(order), size)]


def _joined(lists: Any) -> list[Any]:
    return [item for items in lists for item in items]


def _lengths(rng: Random, count: int) -> list[int]:
    return [rng.randint(1, 9) for _ in range(count)]


def _order(rng: Random, count: int) -> list[int]:
    return rng.sample(range(count), count)


def _cells(sizes: list[int]) -> int:
    return len(sizes) * max(sizes)


def _loses_samples(trial: Trial) -> bool:
    """Whether some samples are missing, and the rest are there once each and in order."""
    got, expected = _joined(trial.got), _joined(trial.expected)
    return len(got) < len(expected) and got == [index for index in expected if index in got]


def _many_ties(rng: Random) -> list[int]:
    """Enough to show an unstable sort: torch's and NumPy's keep the order of up to 16 items."""
    return rng.sample([2, 3, 4] * 12, 36)


# padding-share


def _share_cases(rng: Random) -> Iterator[Inputs]:
    yield {"lengths": [1, 3, 2, 2], "batches": [[0, 1], [2, 3]]}
    yield {"lengths": [4], "batches": [[0]]}
    yield {"lengths": [1, 9, 2, 8, 3], "batches": [[2, 0, 4], [1, 3]]}
    yield {"lengths": [5, 9, 2], "batches": [[2, 0]]}
    yield {"lengths": [5, 2], "batches": [[1, 0, 1], [0]]}
    yield {"lengths": [5, 2, 3], "batches": [[0, 1], [2], [0, 1]]}
    for count, size in (7, 3), (14, 4):
        yield {"lengths": _lengths(rng, count), "batches": _cut(_order(rng, count), size)}


def _share(lengths: list[int], batches: Plan, width: Callable[[list[int]], int] = max) -> float:
    padding = cells = 0
    for batch in batches:
        longest = width([lengths[index] for index in batch])
        for index in batch:
            padding += longest - lengths[index]
            cells += longest
    return padding / cells


PADDING_SHARE = Exercise(
    id="padding-share",
    cases=_share_cases,
    expected=_share,
    mistakes=[
        Mistake(
            "real-share",
            "That is the share of real tokens. The padding is the rest.",
            gives=lambda lengths, batches: 1 - _share(lengths, batches),
        ),
        Mistake(
            "mean-of-shares",
            "You average each batch's share, but a wide batch costs more than a narrow one. Add "
            "up the padded sizes of all the batches, and divide once.",
            gives=lambda lengths, batches: (
                sum(_share(lengths, [batch]) for batch in batches) / len(batches)
            ),
        ),
        Mistake(
            "one-width",
            "You pad everything to the longest sample of all. Each batch has a width of its own.",
            gives=lambda lengths, batches: _share(lengths, batches, lambda sizes: max(lengths)),
        ),
        Mistake(
            "divided-by-real",
            "You divide the padding by the real tokens. Divide by all tokens, padding included.",
            gives=lambda lengths, batches: 1 / (1 - _share(lengths, batches)) - 1,
        ),
        Mistake(
            "unused-samples",
            "You add up every length, but these batches do not use each sample exactly once. "
            "Count the samples that are in them.",
            gives=lambda lengths, batches: (
                1 - sum(lengths) / sum(_cells([lengths[i] for i in batch]) for batch in batches)
            ),
        ),
    ],
    hints=(
        "A batch has lengths 1 and 3. How many tokens has it after padding? How many are real?",
        "Keep two totals over all batches: real tokens, and padded size. Divide only at the end.",
        "A batch's padded size is `len(batch) * max(lengths[i] for i in batch)`.",
    ),
)


# pooled-batches


def _pool_cases(rng: Random) -> Iterator[Inputs]:
    def case(order: list[int], lengths: list[int], batch_size: int, pool_size: int) -> Inputs:
        return {
            "order": order,
            "lengths": lengths,
            "batch_size": batch_size,
            "pool_size": pool_size,
        }

    yield case([4, 0, 1, 2, 3], [9, 1, 8, 5, 2], 2, 4)
    yield case([0], [3], 2, 4)
    yield case([1, 3, 0, 2], [4, 4, 7, 4], 2, 4)
    yield case([5, 1, 4, 0, 2, 3], [3, 6, 1, 5, 2, 4], 2, 3)  # a pool ends in a short batch
    yield case([3, 1], [9, 5, 9, 2], 1, 8)
    yield case([2, 0, 1], [4, 6, 3], 3, 2)  # a pool smaller than a batch
    for count, batch_size, pool_size in (11, 3, 6), (14, 2, 8):
        yield case(_order(rng, count), _lengths(rng, count), batch_size, pool_size)
    yield case(_order(rng, 36), _many_ties(rng), 6, 36)


def _pooled(
    order: list[int], lengths: list[int], batch_size: int, pool_size: int, sign: int = -1
) -> Plan:
    batches = []
    for pool in _cut(order, pool_size):
        ranked = sorted((sign * lengths[index], place, index) for place, index in enumerate(pool))
        batches += _cut([index for _, _, index in ranked], batch_size)
    return batches


def _as_lengths(plan: Plan, lengths: list[int]) -> Plan:
    return [[lengths[index] for index in batch] for batch in plan]


POOLED_BATCHES = Exercise(
    id="pooled-batches",
    cases=_pool_cases,
    expected=_pooled,
    forbids=("course_lib.batching.sampler",),
    mistakes=[
        Mistake(
            "one-pool",
            "You sort the whole order at once, which undoes the shuffle. Sort inside each pool.",
            gives=lambda order, lengths, batch_size, pool_size: _pooled(
                order, lengths, batch_size, len(order)
            ),
        ),
        Mistake(
            "shortest-first",
            "Your pools run from short to long. Here the longest come first.",
            gives=partial(_pooled, sign=1),
        ),
        Mistake(
            "lengths-returned",
            "Those are the lengths. A batch holds indices: sort the indices, by their lengths.",
            gives=lambda **case: _as_lengths(_pooled(**case), case["lengths"]),
        ),
        Mistake(
            "batch-spans-pools",
            "A batch runs from the end of one pool into the next, so it mixes the shortest "
            "samples with the longest. Cut each pool by itself.",
            gives=lambda **case: _cut(_joined(_pooled(**case)), case["batch_size"]),
        ),
        Mistake(
            "ties-reordered",
            "Samples of equal length have changed places. They should keep their shuffled order, "
            "which takes a stable sort by length alone, with no flip afterwards. Python's sort is "
            "stable. torch's and NumPy's are so only if you ask.",
            when=lambda t: (
                sorted(_joined(t.got)) == sorted(t.inputs["order"])
                and _as_lengths(t.got, t.inputs["lengths"])
                == _as_lengths(t.expected, t.inputs["lengths"])
            ),
        ),
        Mistake(
            "samples-lost",
            "Some samples are in no batch. Every index of `order` belongs in one, however short "
            "its pool or its batch.",
            when=_loses_samples,
        ),
    ],
    hints=(
        "You cut a list into pieces twice. What is cut each time, and what happens in between?",
        "For each slice of `order`, sort its indices by their lengths, and then slice that into "
        "batches. Python's sort leaves equal items in their order.",
        "`range(0, len(order), pool_size)` gives the starts, and `sorted(pool, key=...)` sorts.",
    ),
)


# restore-order


def _restore_cases(rng: Random) -> Iterator[Inputs]:
    yield {"outputs": [ints([20, 0]), ints([10])], "batches": [[2, 0], [1]]}
    yield {"outputs": [floats([[0.5, 1.5]])], "batches": [[0]]}
    yield {"outputs": [floats([[7.5]]), floats([[2.5], [4.5]])], "batches": [[1], [2, 0]]}
    yield {"outputs": [torch.tensor([True, False, False])], "batches": [[1, 2, 0]]}
    yield {"outputs": [floats([0.5]).double(), floats([-1]).double()], "batches": [[1], [0]]}
    yield {"outputs": [ints([2**24 + 1, -100])], "batches": [[1, 0]]}  # too much for a float32
    for count, size, shape in (6, 3, [2]), (7, 3, []), (5, 2, [2, 3]):
        batches = _cut(_order(rng, count), size)
        outputs = [random_floats(rng, len(batch), *shape) for batch in batches]
        yield {"outputs": outputs, "batches": batches}


def _restored(outputs: list[Tensor], batches: Plan) -> Tensor:
    row_of = dict(zip(_joined(batches), _joined(outputs)))
    return torch.stack([row_of[index] for index in range(len(row_of))])


RESTORE_ORDER = Exercise(
    id="restore-order",
    cases=_restore_cases,
    expected=_restored,
    on_device=("outputs",),
    mistakes=[
        Mistake(
            "not-restored",
            "The rows are joined, but still in the order of the batches.",
            gives=lambda outputs, batches: torch.cat(outputs),
        ),
        Mistake(
            "permuted-again",
            "Indexing with the batches' order applies it a second time. That order says where each "
            "row must go, not where to fetch it from: you need its inverse.",
            gives=lambda outputs, batches: torch.cat(outputs)[_joined(batches)],
        ),
        Mistake(
            "stacked",
            "stack adds an axis and wants equal sizes, which single rows have and whole batches do "
            "not. Batches already have an axis for samples, and are joined along it with cat.",
            raises="stack expects each tensor to be equal size",
        ),
    ],
    hints=(
        "The first row of the outputs belongs to sample 2. Is 2 where it comes from, or goes to?",
        "Join the outputs, and flatten the batches into one order. Then either write each row to "
        "its place, or find for each sample where it stands in that order.",
        "`result[order] = joined` does the first, and `joined[order.argsort()]` the second.",
    ),
)


# token-batches


def _budget_cases(rng: Random) -> Iterator[Inputs]:
    def case(lengths: list[int], max_tokens: int, order: list[int] | None = None) -> Inputs:
        order = list(range(len(lengths))) if order is None else order
        return {"order": order, "lengths": lengths, "max_tokens": max_tokens}

    yield case([2, 2, 5, 1], 10)
    yield case([3], 8)
    yield case([5, 1, 1, 1, 1, 1], 10)  # the longest of one batch must not linger into the next
    yield case([1, 4, 1, 1], 9)
    yield case([9, 2, 9, 1, 1], 4)
    yield case([1, 1, 4, 1, 1], 8)
    yield case([4, 1, 7, 2], 6, [3, 1, 0])
    yield case([9], 4)
    yield case([2, 9, 9], 4)  # over the budget twice running, and at the very end
    yield case([4, 1, 4], 4)
    for count in 8, 14:
        yield case(_lengths(rng, count), rng.randint(12, 24), _order(rng, count))


def _budgeted(
    order: list[int], lengths: list[int], max_tokens: int, cost: Callable[[list[int]], int] = _cells
) -> Plan:
    batches, start = [], 0
    while start < len(order):
        stop = start + 1
        while (
            stop < len(order) and cost([lengths[i] for i in order[start : stop + 1]]) <= max_tokens
        ):
            stop += 1
        batches.append(order[start:stop])
        start = stop
    return batches


def _never_narrowing(order: list[int], lengths: list[int], max_tokens: int) -> Plan:
    widths = dict(zip(order, accumulate((lengths[index] for index in order), max)))
    return _budgeted(order, [widths.get(index, 0) for index in range(len(lengths))], max_tokens)


TOKEN_BATCHES = Exercise(
    id="token-batches",
    cases=_budget_cases,
    expected=_budgeted,
    forbids=("course_lib.batching.sampler",),
    mistakes=[
        Mistake(
            "empty-batch",
            "One batch is empty, and a collator would fail on it. Close a batch only if it has "
            "something in it.",
            when=lambda t: [] in t.got and [batch for batch in t.got if batch] == t.expected,
        ),
        Mistake(
            "samples-lost",
            "Some samples are in no batch. Every index of `order` belongs in one, including a "
            "sample that did not fit and those of the last batch.",
            when=_loses_samples,
        ),
        Mistake(
            "padding-not-counted",
            "You add up the lengths, but memory holds the padding too. A batch costs its rows "
            "times its longest length.",
            gives=partial(_budgeted, cost=sum),
        ),
        Mistake(
            "newest-as-longest",
            "You take the newest sample for the longest, which holds only in a sorted order.",
            gives=partial(_budgeted, cost=lambda sizes: len(sizes) * sizes[-1]),
        ),
        Mistake(
            "newcomer-not-measured",
            "You use the width that the batch had before. A long new sample widens every row.",
            gives=partial(_budgeted, cost=lambda sizes: len(sizes) * max(sizes[:-1])),
        ),
        Mistake(
            "exact-fit-refused",
            "A batch whose padded size is exactly max_tokens is within the budget.",
            gives=partial(_budgeted, cost=lambda sizes: _cells(sizes) + 1),
        ),
        Mistake(
            "over-budget",
            "A batch of yours is over the budget. Its size is its rows times its longest length, "
            "and every sample counts in both, from the one that opens a new batch to the newest.",
            when=lambda t: (
                _joined(t.got) == t.inputs["order"]
                and any(
                    len(batch) > 1
                    and _cells([t.inputs["lengths"][i] for i in batch]) > t.inputs["max_tokens"]
                    for batch in t.got
                )
            ),
        ),
        Mistake(
            "closed-early",
            "You close a batch that still has room, because the longest length of one batch "
            "lingers into the next.",
            gives=_never_narrowing,
        ),
    ],
    hints=(
        "A batch has lengths 2 and 2, and a 5 comes along. What would its padded size be?",
        "Work out the cost with the new sample in the batch, before you add it. The first sample "
        "of a batch always goes in.",
        "With `grown = [*batch, index]`, it costs `len(grown) * max(lengths[i] for i in grown)`.",
    ),
)


# first-fit


def _fit_cases(rng: Random) -> Iterator[Inputs]:
    yield {"lengths": [2, 5, 4, 3], "width": 7}
    yield {"lengths": [4], "width": 4}
    yield {"lengths": [3, 1, 3, 3], "width": 6}
    yield {"lengths": [7, 4, 4, 1], "width": 9}  # the first row with room is not the tightest
    yield {"lengths": [6, 5, 1], "width": 10}  # nor the emptiest
    yield {"lengths": [2, 2, 2, 2], "width": 7}
    for count in 8, 14:
        yield {"lengths": _lengths(rng, count), "width": rng.randint(9, 14)}
    yield {"lengths": _many_ties(rng), "width": 19}


def _fitted(
    lengths: list[int],
    width: int,
    rank: Callable[[int], int] = lambda length: -length,
    tried: Callable[[Plan], Plan] = list,
) -> Plan:
    rows: Plan = []
    for _, index in sorted((rank(length), index) for index, length in enumerate(lengths)):
        for row in tried(rows):
            if sum(lengths[i] for i in [*row, index]) <= width:
                row.append(index)
                break
        else:
            rows.append([index])
    return rows


FIRST_FIT = Exercise(
    id="first-fit",
    cases=_fit_cases,
    expected=_fitted,
    forbids=("course_lib.batching.language",),
    mistakes=[
        Mistake(
            "not-sorted",
            "You take the samples as they come. Start with the longest, so that the short ones "
            "are left to fill the gaps.",
            gives=partial(_fitted, rank=lambda length: 0),
        ),
        Mistake(
            "shortest-first",
            "You start with the shortest, and have none left to fill the gaps beside long ones.",
            gives=partial(_fitted, rank=lambda length: length),
        ),
        Mistake(
            "last-row-only",
            "You try only the newest row. An earlier one may still have room.",
            gives=partial(_fitted, tried=lambda rows: rows[-1:]),
        ),
        Mistake(
            "exact-fit-refused",
            "A row may hold exactly `width` tokens.",
            gives=lambda lengths, width: _fitted(lengths, width - 1),
        ),
        Mistake(
            "lengths-returned",
            "Those are the lengths. Return the indices, so that the samples can be found again.",
            gives=lambda lengths, width: _as_lengths(_fitted(lengths, width), lengths),
        ),
        Mistake(
            "placed-twice",
            "A sample is placed more than once. Each belongs only in the first row with room.",
            when=lambda t: (
                len(_joined(t.got)) > len(t.inputs["lengths"])
                and set(_joined(t.got)) == set(_joined(t.expected))
            ),
        ),
    ],
    hints=(
        "What must you know about each row, to tell whether the next sample fits?",
        "Sort the indices, longest first. For each, go through the rows from the first, and stop "
        "at one with room. If there is none, open a row.",
        "`sorted(range(len(lengths)), key=lambda i: -lengths[i])` is the order. The `else` of a "
        "`for` loop runs when there was no `break`.",
    ),
)


# packed-row


def _row_cases(rng: Random) -> Iterator[Inputs]:
    yield {"samples": [[5, 6, 7], [8, 9]]}
    yield {"samples": [[2, 0, 2], [0, 3, 3], [2, 0, 2]]}  # no id marks a boundary
    yield {"samples": [[1, 1, 0], [1], [0, 1]]}
    yield from ({"samples": rows} for rows in crowded_rows())
    for lengths in length_patterns(rng):
        yield {"samples": random_rows(rng, lengths)}


def _packed(
    samples: Plan, labelled: Callable[[list[int]], list[int]] = lambda ids: [IGNORE, *ids[1:]]
) -> dict[str, Tensor]:
    fields: dict[str, list[int]] = {"input_ids": [], "position_ids": [], "labels": []}
    for sample in samples:
        fields["input_ids"] += sample
        fields["position_ids"] += range(len(sample))
        fields["labels"] += labelled(sample)
    return {key: ints([values]) for key, values in fields.items()}


PACKED_ROW = Exercise(
    id="packed-row",
    cases=_row_cases,
    expected=_packed,
    forbids=("course_lib.batching.language", "transformers.data.data_collator"),
    mistakes=[
        Mistake(
            "no-batch-axis",
            "A model wants a batch, even if it has only one row: [1, T].",
            when=lambda t: any(value.ndim == 1 for value in t.got.values()),
        ),
        Mistake(
            "positions-run-on",
            "Your positions count along the whole row. Each sample must start again from 0, as "
            "it would alone.",
            gives=lambda samples: {"position_ids": _packed([_joined(samples)])["position_ids"]},
        ),
        Mistake(
            "border-labelled",
            "A sample's first token has a label, so the end of the sample before it would be "
            "trained to predict it.",
            when=lambda t: (
                t.got["position_ids"].equal(t.expected["position_ids"])
                and t.got["labels"][:, 1:].equal(t.expected["input_ids"][:, 1:])
            ),
        ),
        Mistake(
            "last-token-unlabelled",
            "You took the label off each sample's last token, which is usually its EOS. Labels "
            "are unshifted, so the one that crosses the boundary is the next sample's first.",
            gives=partial(_packed, labelled=lambda ids: [*ids[:-1], IGNORE]),
        ),
        Mistake(
            "shifted",
            "You shifted the labels. The model shifts them again, and would learn to skip a token.",
            gives=partial(_packed, labelled=lambda ids: [*ids[1:], IGNORE]),
        ),
    ],
    hints=(
        "What would the three fields be for one sample alone?",
        "Make the three lists for each sample, and join them. A sample's first token is wherever "
        "the position is 0.",
        "`range(len(sample))` gives its positions, and `torch.tensor([values])` has shape [1, T].",
    ),
)


# block-mask


def _block_cases(rng: Random) -> Iterator[Inputs]:
    def case(*rows: list[int]) -> Inputs:
        return {"position_ids": ints([_joined(map(range, lengths)) for lengths in rows])}

    yield case([2, 1])
    yield case([1])
    yield case([3], [1, 2])
    yield case([1, 1, 1], [2, 1], [1, 2])
    yield case([2, 3, 1], [1, 1, 4])
    lengths = rng.sample(range(1, 6), 4)
    yield case(lengths, lengths[::-1], [sum(lengths)])


def _blocks(
    position_ids: Tensor,
    sees: Callable[[bool, int, int], bool] = lambda together, q, k: together and k <= q,
) -> Tensor:
    masks = []
    for row in position_ids.tolist():
        starts = [step - position for step, position in enumerate(row)]
        steps = range(len(row))
        masks.append([[sees(starts[q] == starts[k], q, k) for k in steps] for q in steps])
    return torch.tensor(masks)


def _by_positions(position_ids: Tensor) -> Tensor:
    return position_ids[:, :, None] >= position_ids[:, None, :]


BLOCK_MASK = Exercise(
    id="block-mask",
    cases=_block_cases,
    expected=_blocks,
    on_device=("position_ids",),
    forbids=("course_lib.batching.language", "transformers.masking_utils"),
    mistakes=[
        Mistake(
            "only-causal",
            "That is the plain causal mask: a sample can read all the samples before it.",
            gives=partial(_blocks, sees=lambda together, q, k: k <= q),
        ),
        Mistake(
            "sees-the-future",
            "The samples are apart, but a token can see the ones after it. That is right for "
            "BERT. A causal model would read the token that it must predict.",
            gives=partial(_blocks, sees=lambda together, q, k: together),
        ),
        Mistake(
            "looks-forward",
            "Your queries and keys have changed places. Row q says what token q may look at.",
            gives=partial(_blocks, sees=lambda together, q, k: together and k >= q),
        ),
        Mistake(
            "blind-to-itself",
            "A token may look at itself. Otherwise a sample's first token has nothing to see.",
            gives=partial(_blocks, sees=lambda together, q, k: together and k < q),
        ),
        Mistake(
            "first-row-for-all",
            "Every row has the first row's mask. Each row has boundaries of its own.",
            gives=lambda position_ids: _blocks(position_ids[:1].expand_as(position_ids)),
        ),
        *(
            Mistake(
                "positions-compared",
                "You compare positions, but every sample has a position 0. First work out which "
                "sample each token belongs to.",
                gives=gives,
            )
            for gives in (_by_positions, lambda position_ids: _by_positions(position_ids).tril())
        ),
    ],
    hints=(
        "Positions are [0, 1, 2, 0, 1]. How could you turn them into [1, 1, 1, 2, 2]?",
        "Count the zeros so far, and each token has its sample's number. Compare those numbers as "
        "a column and as a row. Then keep the lower triangle.",
        "`(position_ids == 0).cumsum(dim=1)`, then `[:, :, None]` against `[:, None, :]`, then "
        "`.tril()`.",
    ),
)


LESSON = Lesson(
    exercises=[
        PADDING_SHARE,
        POOLED_BATCHES,
        RESTORE_ORDER,
        TOKEN_BATCHES,
        FIRST_FIT,
        PACKED_ROW,
        BLOCK_MASK,
    ],
    predictions={
        "padding-and-batch-size": Question(
            "We shuffle these sentences into batches of 32. How much of an epoch is padding?",
            {
                "About a tenth": "It would be if the lengths were all close to one another.",
                "About a third": "Batches of 4 already waste more than that.",
                "About two thirds": "The longest of 32 sentences is about three times as long as "
                "the average one.",
            },
            right="About two thirds",
        ),
        "packing-needs": Question(
            "What does a packed row need, to give the same logits as its samples alone?",
            {
                "Positions that restart": "They put each token in its right place, but it can "
                "still read the samples before it.",
                "A block mask": "That keeps the samples apart, but GPT-2 has a different vector "
                "for position 40 than for position 0.",
                "Both": "One says where a token is, and the other what it may read.",
                "Neither, given EOS": "EOS is a token like any other. Attention goes past it.",
            },
            right="Both",
        ),
    },
    quiz=[
        Question(
            "You raise the batch size from 8 to 128, with shuffled batches. What happens to the "
            "share of padding?",
            {
                "It rises": "Each batch is as wide as its longest sample, and more samples make a "
                "long one likelier.",
                "It stays": "The samples are the same, but each batch holds more of them.",
                "It falls": "There are fewer batches, but each is wider.",
            },
            right="It rises",
        ),
        Question(
            "Why sort within pools for training, and not the whole data set?",
            {
                "Pools leave less padding": "They leave a little more.",
                "A full sort takes too long": "Sorting a million lengths takes about a second.",
                "Pools vary the batches": "After a full sort, a sample is batched with much the "
                "same others in every epoch.",
            },
            right="Pools vary the batches",
        ),
        Question(
            "A batch has lengths 10, 10 and 100. How much of a token budget does it take?",
            {
                "120": "Those are the real tokens, but the padding takes memory too.",
                "300": "It has three rows, each as wide as the longest.",
                "100": "That is one row of the three.",
            },
            right="300",
        ),
        Question(
            "You switch to `DataCollatorWithFlattening`, and the loss falls as usual. Are the "
            "samples kept apart?",
            {
                "Yes, the collator makes a block mask": "It makes no mask at all, only positions.",
                "Only a test of the logits can say": "It depends on the model and its settings. "
                "Compare a packed row with its samples alone.",
                "Yes, or the loss would not fall": "A model learns well enough with its samples "
                "leaking into one another.",
            },
            right="Only a test of the logits can say",
        ),
    ],
)
