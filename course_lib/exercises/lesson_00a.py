"""Lesson 00a: the warm-up, on what the lessons take for granted."""

from collections.abc import Iterator
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.checking.cases import floats, ints, random_floats, random_rows
from course_lib.checking.compare import same
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial

# Rows and columns. A square hides a wrong axis from torch, and a size of 1 tempts `squeeze`.
_SHAPES = ((2, 3), (3, 3), (4, 2), (1, 3), (3, 1), (1, 1), (5, 7))


# label-scores


def _score_cases(rng: Random) -> Iterator[Inputs]:
    yield {"scores": floats([[1, 2, 3], [4, 5, 6]]), "labels": ints([1, 0])}
    yield {"scores": floats([[1, 2, 3], [4, 5, 6], [7, 8, 9]]), "labels": ints([2, 0, 2])}
    yield {"scores": floats([[0, -1], [-2, 0], [0, 0]]), "labels": ints([0, 0, 1])}
    for rows, classes in _SHAPES:
        labels = ints([rng.randrange(classes) for _ in range(rows)])
        yield {"scores": random_floats(rng, rows, classes), "labels": labels}


def _label_scores(scores: Tensor, labels: Tensor) -> Tensor:
    return floats([row[label] for row, label in zip(scores.tolist(), labels.tolist())])


LABEL_SCORES = Exercise(
    id="label-scores",
    cases=_score_cases,
    expected=_label_scores,
    mistakes=[
        Mistake(
            "every-row",
            "You take every label's column from every row, which is [B, B]. To read rows and "
            "labels in pairs, the rows need an index tensor too, in place of `:`.",
            gives=lambda scores, labels: scores[:, labels],
        ),
        Mistake(
            "labels-as-rows",
            "A single index picks rows, so your labels were read as row numbers. They belong on "
            "the second axis.",
            gives=lambda scores, labels: scores[labels],
        ),
        Mistake(
            "axes-swapped",
            "You use the labels as row numbers and count along the columns. The row comes first.",
            gives=lambda scores, labels: scores[labels, torch.arange(len(labels))],
        ),
        Mistake(
            "highest-score",
            "That is each row's highest score. The true class may have got a lower one.",
            gives=lambda scores, labels: scores.amax(dim=1),
        ),
    ],
    hints=(
        "In the example, at which (row, column) is each of the two results?",
        "Two index tensors are read in pairs. The labels are the columns, and the rows are 0, 1, "
        "2 and so on.",
        "`scores[rows, columns]`, where `torch.arange(len(labels))` gives the rows.",
    ),
)


# row-shares


def _share_cases(rng: Random) -> Iterator[Inputs]:
    yield {"amounts": floats([[1, 3], [2, 8]])}
    yield {"amounts": floats([[1, 1, 2], [0, 8, 2]])}
    yield {"amounts": floats([[0.125, 0.375, 0]])}
    for shape in _SHAPES:
        yield {"amounts": random_floats(rng, *shape).abs()}


ROW_SHARES = Exercise(
    id="row-shares",
    cases=_share_cases,
    expected=lambda amounts: floats([[x / sum(row) for x in row] for row in amounts.tolist()]),
    mistakes=[
        Mistake(
            "totals-across",
            "Your totals have shape [B], so they line up with the last axis and divide columns, "
            "not rows. Keep them as a column, [B, 1].",
            gives=lambda amounts: amounts / amounts.sum(dim=1),
        ),
        Mistake(
            "column-totals",
            "Your columns add up to 1, and not your rows. `dim` names the axis that goes away, "
            "and a row's total does away with axis 1.",
            gives=lambda amounts: amounts / amounts.sum(dim=0),
        ),
        Mistake(
            "grand-total",
            "You divide by the total of the whole batch. With no `dim`, `sum` adds up everything.",
            gives=lambda amounts: amounts / amounts.sum(),
        ),
        Mistake(
            "total-raised",
            "A row whose total is below 1 is divided by 1, as `clamp(min=1)` would have it. That "
            "suits counts, but amounts may be small. No total is 0 here, so divide by it as it is.",
            gives=lambda amounts: amounts / amounts.sum(dim=1, keepdim=True).clamp(min=1),
        ),
    ],
    hints=(
        "What shape must the totals have, so that each is repeated along its own row?",
        "Sum away the axis of the columns, and keep the totals as a column, `[B, 1]`. Then divide.",
        "`amounts.sum(dim=1, keepdim=True)`, or `[:, None]` after a plain sum over `dim=1`.",
    ),
)


# kept-ids


def _kept_cases(rng: Random) -> Iterator[Inputs]:
    def both_dtypes(ids: list[list[int]], mask: list[list[int]]) -> Iterator[Inputs]:
        yield {"ids": ints(ids), "mask": ints(mask)}
        yield {"ids": ints(ids), "mask": ints(mask).bool()}

    yield from both_dtypes([[5, 9, 9], [7, 2, 4]], [[1, 0, 0], [1, 1, 1]])
    yield from both_dtypes([[5, 0, 0], [7, 0, 4]], [[1, 0, 0], [1, 1, 1]])
    yield from both_dtypes([[3, 3, 1], [-1, -100, 8]], [[0, 1, 1], [1, 1, 0]])
    yield from both_dtypes([[6, 2]], [[0, 1]])
    yield from both_dtypes([[6, 2]], [[0, 0]])
    mask = [[rng.randrange(2) for _ in range(5)] for _ in range(4)]
    yield from both_dtypes(random_rows(rng, [5] * 4), mask)


def _kept(ids: Tensor, mask: Tensor) -> Tensor:
    cells = zip(ids.flatten().tolist(), mask.flatten().tolist())
    return ints([token for token, is_kept in cells if is_kept])


KEPT_IDS = Exercise(
    id="kept-ids",
    cases=_kept_cases,
    expected=_kept,
    mistakes=[
        Mistake(
            "mask-as-positions",
            "This mask holds ints, so torch read it as row numbers: row 1 for each 1, and row 0 "
            "for each 0. Make it bool first.",
            gives=lambda ids, mask: ids[mask],
        ),
        Mistake(
            "zeroed",
            "You set the unwanted ids to 0, but they are still there. Indexing leaves them out.",
            gives=lambda ids, mask: ids * mask,
        ),
        Mistake(
            "real-zero-lost",
            "You leave out every id that is 0, but the mask says that one of them is real.",
            gives=lambda ids, mask: _kept(ids, mask.bool() & (ids != 0)),
        ),
        Mistake(
            "inverted",
            "Those are the ids that the mask turns off. Keep the ones where it is True or 1.",
            gives=lambda ids, mask: _kept(ids, mask == 0),
        ),
        Mistake(
            "taken-from-the-start",
            "You take as many ids as the mask has on, but from the start of each row. A mask may "
            "be off anywhere, so go by its places and not by its count.",
            gives=lambda ids, mask: _kept(ids, torch.arange(ids.shape[1]) < mask.sum(1)[:, None]),
        ),
    ],
    hints=(
        "What does torch take an index of ones and zeros to mean?",
        "Only an index of dtype bool keeps the values under a True. Convert the mask, which does "
        "no harm if it is bool already.",
        "`mask.bool()` converts it, and goes between the brackets of `ids[...]`.",
    ),
)


# hide-token


def _hide_cases(rng: Random) -> Iterator[Inputs]:
    def case(ids: list[int], position: int, hidden_id: int, **others: Any) -> Inputs:
        sample = {"ids": ints(ids), **others}
        return {"sample": sample, "position": position, "hidden_id": hidden_id}

    yield case([5, 8, 6], 1, 4, label=1)
    yield case([7, 2, 7], 0, 4, label=0)
    yield case([9], 0, 0)
    (ids,) = random_rows(rng, [6])
    yield case(ids, rng.randrange(6), rng.randrange(5), name="late", tags=ints([0] * 6))


def _hidden(sample: dict[str, Any], position: int, hidden_id: int) -> dict[str, Any]:
    ids = sample["ids"].tolist()
    ids[position] = hidden_id
    return {**sample, "ids": ints(ids)}


def _hidden_by_value(sample: dict[str, Any], position: int, hidden_id: int) -> dict[str, Any]:
    ids = sample["ids"]
    return {**sample, "ids": ids.masked_fill(ids == ids[position], hidden_id)}


HIDE_TOKEN = Exercise(
    id="hide-token",
    cases=_hide_cases,
    expected=_hidden,
    mistakes=[
        Mistake(
            "other-keys-lost",
            "Your dict holds the ids alone. Start from a copy of the sample, so that its other "
            "keys come along.",
            when=lambda t: set(t.got) == {"ids"} != set(t.expected),
        ),
        Mistake(
            "nothing-hidden",
            "Your ids are the same as the sample's. If you changed a copy, put that copy in the "
            "dict that you return.",
            gives=lambda sample, position, hidden_id: sample,
        ),
        Mistake(
            "hidden-everywhere",
            "The id at `position` comes more than once, and you hide it everywhere. Pick the "
            "place by its index, and not by the id that it holds.",
            gives=_hidden_by_value,
        ),
    ],
    hints=(
        "Two objects of the caller's could get changed here. Which two?",
        "Copy the tensor, and write into the copy. Then put it in a new dict. A copy of the dict "
        "alone still holds the caller's tensor.",
        '`sample["ids"].clone()` copies the tensor. `{**sample, "ids": ids}` is a new dict with '
        "one value replaced.",
    ),
)


# sentence-vectors


def _vector_cases(rng: Random) -> Iterator[Inputs]:
    def case(table: Tensor, ids: list[list[int]]) -> Inputs:
        return {"embed": nn.Embedding.from_pretrained(table), "ids": ints(ids)}

    yield case(floats([[3, 0], [3, 6], [6, 0]]), [[1, 1, 2], [2, 0, 0]])
    for rows, length in _SHAPES:
        ids = [[rng.randrange(9) for _ in range(length)] for _ in range(rows)]
        yield case(random_floats(rng, 9, 3), ids)
    yield case(random_floats(rng, 4, 1), [[3, 0], [1, 2]])


def _mean_vectors(embed: nn.Embedding, ids: Tensor) -> Tensor:
    means = []
    for row in ids.tolist():
        columns = zip(*(embed.weight[i].tolist() for i in row))
        means.append([sum(column) / len(row) for column in columns])
    return floats(means)


def _skips_id_zero(trial: Trial) -> bool:
    embed, ids = trial.inputs["embed"], trial.inputs["ids"]
    return same(torch.stack([embed(row[row != 0]).mean(dim=0) for row in ids]), trial.got, 1e-4)


SENTENCE_VECTORS = Exercise(
    id="sentence-vectors",
    cases=_vector_cases,
    expected=_mean_vectors,
    mistakes=[
        Mistake(
            "not-averaged",
            "That is one vector for each token, [B, T, D]. They still have to be averaged.",
            gives=lambda embed, ids: embed(ids),
        ),
        Mistake(
            "across-samples",
            "You average over axis 0, which mixes the sentences with each other. In [B, T, D] "
            "the tokens lie along axis 1.",
            gives=lambda embed, ids: embed(ids).mean(dim=0),
        ),
        Mistake(
            "within-vectors",
            "You average over the last axis, which shrinks each token's vector to one number. In "
            "[B, T, D] the tokens lie along axis 1.",
            gives=lambda embed, ids: embed(ids).mean(dim=2),
        ),
        Mistake(
            "divided-by-rows",
            "You divide each sum by the number of rows, B, which is what `len(ids)` gives. A mean "
            "of T tokens is divided by T, which is `ids.shape[1]`.",
            gives=lambda embed, ids: embed(ids).sum(dim=1) / len(ids),
        ),
        Mistake(
            "zero-skipped",
            "That is the mean of the tokens whose id is not 0. These rows have no padding, so 0 "
            "is a token like any other, and you need no mask.",
            when=_skips_id_zero,
        ),
    ],
    hints=(
        "What shape does `embed(ids)` have, and which of its axes is missing from the result?",
        "Look all the ids up in one call, and then average away the axis of the tokens.",
        "`embed(ids)` is `[B, T, D]`, and `.mean(dim=...)` removes the axis that you name.",
    ),
)


# nested-shapes


def _nested_cases(rng: Random) -> Iterator[Inputs]:
    zeros = torch.zeros
    yield {"value": {"x": zeros(2, 3), "y": zeros(2)}}
    yield {"value": {"more": [zeros(1), {"x": zeros(3)}]}}
    yield {"value": [zeros(2), 7, None]}
    yield {"value": {"name": "cat", "x": zeros(1)}}
    yield {"value": zeros(1, 2)}
    falsy: dict[str, Any] = {"note": None, "label": 0, "tags": []}
    yield {"value": [falsy, [], {}, "", [2, 0], zeros(()), zeros(0, 4)]}
    deep: Any = zeros(rng.randint(1, 4), rng.randint(1, 4))
    for key in rng.sample("abcdef", 4):
        deep = [rng.random(), {key: deep}]
    yield {"value": deep}


def _shapes(value: Any, levels: float = float("inf"), keeps_leaves: bool = True) -> Any:
    if isinstance(value, Tensor):
        return list(value.shape)
    if isinstance(value, dict) and levels:
        return {key: _shapes(item, levels - 1, keeps_leaves) for key, item in value.items()}
    if isinstance(value, list) and levels:
        return [_shapes(item, levels - 1, keeps_leaves) for item in value]
    return value if keeps_leaves else None


NESTED_SHAPES = Exercise(
    id="nested-shapes",
    cases=_nested_cases,
    expected=_shapes,
    mistakes=[
        Mistake(
            "one-level",
            "You open the outer container, but not the ones inside it. Call your own function on "
            "each item, whatever it is.",
            gives=lambda value: _shapes(value, levels=1),
        ),
        Mistake(
            "leaves-lost",
            "Leaves that are not tensors come back as None, which is what a function gives when "
            "it ends with no `return`. Give them back as they are.",
            gives=lambda value: _shapes(value, keeps_leaves=False),
        ),
        Mistake(
            "no-leaf-reached",
            "The calls never reach a leaf. Each call must be on an item of the container, and a "
            "string must count as a leaf, since its items are strings again.",
            raises="RecursionError",
        ),
    ],
    hints=(
        "If you already had the result for each item of a list, how would you make the list's?",
        "There are four cases: a dict, a list, a tensor, and anything else. The first two call "
        "the function on each item, and collect the results in a new dict or list.",
        "`isinstance(value, dict)` tells the first case, and `{key: nested_shapes(item) for key, "
        "item in value.items()}` is its result.",
    ),
)


LESSON = Lesson(
    exercises=[LABEL_SCORES, ROW_SHARES, KEPT_IDS, HIDE_TOKEN, SENTENCE_VECTORS, NESTED_SHAPES],
    predictions={
        "warm-up-indexing": Question(
            "`grid` has shape `[3, 4]`. What are the shapes of `grid[:, 0]` and `grid[:, :1]`?",
            {
                "`[3]` and `[3]`": "They hold the same numbers, but a slice keeps its axis. See "
                "section 1.",
                "`[4]` and `[1, 4]`": "That is the first row. After the comma, an index picks "
                "columns. See section 1.",
                "`[3]` and `[3, 1]`": "An int removes its axis, and a slice keeps it.",
            },
            right="`[3]` and `[3, 1]`",
        ),
        "warm-up-broadcasting": Question(
            "You subtract a tensor of shape `[3]` from one of shape `[3, 1]`. What comes out?",
            {
                "Shape `[3, 1]`": "The shapes line up at the right, so the 3 meets the 1. See "
                "section 2.",
                "Shape `[3, 3]`": "Each is repeated to fit the other, which gives every pair.",
                "An error": "An axis of size 1 fits any size, so nothing raises. See section 2.",
            },
            right="Shape `[3, 3]`",
        ),
        "warm-up-int-mask": Question(
            "`prices` is `tensor([10, 20, 30])` and `mask` is `tensor([1, 1, 0])`. What does "
            "`prices[mask]` hold?",
            {
                "`[20, 20, 10]`": "Ints in an index are positions, even if all are 0 or 1.",
                "`[10, 20]`": "It would with a mask of True and False. See section 3.",
                "`[10, 20, 0]`": "That is `prices * mask`. See section 3.",
            },
            right="`[20, 20, 10]`",
        ),
        "warm-up-view": Question(
            "`stored` is a matrix of zeros, and `row = stored[0]`. Which of `row += 1` and "
            "`row = row + 1` would change `stored`?",
            {
                "Neither": "`stored[0]` is not a copy. See section 4.",
                "Only `row += 1`": "It writes into the memory that `row` shares with `stored`.",
                "Both": "`row + 1` is a new tensor, and `=` only moves the name. See section 4.",
            },
            right="Only `row += 1`",
        ),
        "warm-up-embedding": Question(
            "`nn.Embedding(4000, 8)` is called on ids of shape `[2, 4]`. What shape comes out?",
            {
                "`[2, 8]`": "It does not join a row's tokens. Each gets a vector. See section 5.",
                "`[2, 4, 4000]`": "4,000 is how many vectors the table holds. See section 5.",
                "`[2, 4, 8]`": "Each id is swapped for its own vector of 8 numbers.",
            },
            right="`[2, 4, 8]`",
        ),
        "warm-up-recursion": Question(
            "A function counts leaves. If its argument can be looped over, it calls itself on "
            'each item and adds the results. Otherwise it gives 1. What does `[1, "cat"]` give?',
            {
                "A `RecursionError`": 'The only item of `"c"` is `"c"`, so the calls never end.',
                "2": "A string can be looped over, so it is not taken for a leaf. See section 6.",
                "4": "Each letter is a string too, and can be looped over. See section 6.",
            },
            right="A `RecursionError`",
        ),
        "warm-up-loader": Question(
            "Two samples are the Python lists `[1, 2, 3]` and `[4, 5, 6]`. What does a plain "
            "`DataLoader` make of them, as one batch?",
            {
                "A tensor of shape `[2, 3]`": "It would if the samples were tensors. Lessons 01 "
                "to 04 lead up to this.",
                "A list of three tensors of 2": "It takes a list for three separate fields, and "
                "batches each of them.",
                "A list of two tensors of 3": "It groups by position, and not by sample. Lessons "
                "01 to 04 lead up to this.",
            },
            right="A list of three tensors of 2",
        ),
        "warm-up-padding": Question(
            "A model averages the vectors of a row of tokens, and the vector for padding is all "
            "zeros. A row of 2 tokens is padded to 4. What happens to its average?",
            {
                "Nothing": "The zeros add nothing to the sum, but they are counted. Lessons 05 "
                "and 06 are about this.",
                "It becomes `nan`": "Nothing is divided by zero. Lessons 05 and 06 are about this.",
                "It is halved": "The same sum is divided by 4 instead of 2.",
            },
            right="It is halved",
        ),
    },
    quiz=[
        Question(
            "`x` is `[B, T]`, and `weights` is `[B]`. `x * weights` ran on your test batch, and "
            "raises on the next one. Why did it run?",
            {
                "The test batch was square": "With `B` equal to `T` the shapes fit, and the "
                "weights scaled the columns. You need `weights[:, None]`.",
                "The weights were floats": "Broadcasting looks only at shapes.",
                "The test batch had no padding": "Broadcasting does not look at the values.",
            },
            right="The test batch was square",
        ),
        Question(
            "`mask` holds int64 ones and zeros. Which of these is True just where it is 0?",
            {
                "`(~mask).bool()`": "`~` turns 1 into -2 and 0 into -1, and both count as True.",
                "`(-mask).bool()`": "-1 counts as True and 0 as False, so nothing is flipped.",
                "`~mask.bool()`": "It is made bool first, and then flipped. `mask == 0` does too.",
            },
            right="`~mask.bool()`",
        ),
        Question(
            'After `new = sample.copy()`, which line changes the list in `sample["ids"]`?',
            {
                '`new["ids"] = new["ids"] + [0]`': "`+` makes a new list, and only the new dict "
                "gets it.",
                '`new["ids"] += [0]`': "The copy is shallow, so both dicts hold one list, and "
                "`+=` extends it in place.",
                '`del new["ids"]`': "That removes a key from the new dict, and no more.",
            },
            right='`new["ids"] += [0]`',
        ),
        Question(
            "`nn.Embedding(4000, 8)` raises `IndexError: index out of range in self`. What do you "
            "look at first?",
            {
                "The smallest and the largest id": "Each must be from 0 to 3,999, padding "
                "included.",
                "The length of the longest row": "The table takes ids of any shape.",
                "The dtype of the ids": "Floats raise too, but a `RuntimeError` that names the "
                "type.",
            },
            right="The smallest and the largest id",
        ),
    ],
)
