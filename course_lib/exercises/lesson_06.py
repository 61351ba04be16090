"""Lesson 06: `pad_sequence`, lengths and masks."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.checking.cases import (
    crowded_rows,
    floats,
    ints,
    length_patterns,
    padded,
    random_floats,
    random_rows,
)
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question

Samples = list[tuple[Tensor, int]]
Flags = list[bool]


def _flags(lengths: list[int], width: int, side: str = "right") -> Tensor:
    return torch.tensor(padded([[True] * n for n in lengths], False, width, side))


def _masks(rng: Random) -> Iterator[Tensor]:
    """Padded on the right, on the left, and further than the longest row needs."""
    for lengths in length_patterns(rng):
        yield _flags(lengths, max(lengths))
    yield _flags([1, 3], 3, "left")
    yield _flags([2, 1, 3], 5)
    yield _flags(rng.sample(range(1, 6), 4), 7, "left")
    yield torch.tensor([[False, True, True, False], [True, False, False, False]])


# pad-collate


def _collate_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: list[list[int]], pad_id: int) -> Inputs:
        labels = rng.sample(range(len(rows) + 1), len(rows))
        return {"samples": [(ints(r), y) for r, y in zip(rows, labels)], "pad_id": pad_id}

    yield case([[5], [7, 2, 4]], 0)
    yield case([[5], [7, 0, 4]], 0)
    yield case([[6, 1], [8, 9, 1]], 1)
    yield case([[5], [7, 0, 4]], 9)
    yield case([[5], [1, -1, -100]], 9)  # real ids that look like padding
    for lengths in length_patterns(rng):
        yield case(random_rows(rng, lengths), rng.choice([1, 3, -1]))
    repeated = case([[4, 2], [0, 9, 0]], 0)
    yield {**repeated, "samples": repeated["samples"] + repeated["samples"][:1]}
    yield {"samples": [(ints([4]), -100), (ints([4]), 300)], "pad_id": 0}
    for rows in crowded_rows():
        yield from (case(rows, pad_id) for pad_id in (0, 9))
    yield case([[2**24 + 1], [3, 4]], 2)  # the first id that float32 cannot hold
    yield case(random_rows(rng, [2, 600]), 0)


def _collated(samples: Samples, pad_id: int, side: str = "right") -> tuple[Tensor, Tensor, Tensor]:
    rows = [ids.tolist() for ids, _ in samples]
    lengths, labels = [len(row) for row in rows], [label for _, label in samples]
    return ints(padded(rows, pad_id, side=side)), ints(lengths), ints(labels)


def _lengths_by(measure: Callable[[list[int], int], int]) -> Callable[..., Any]:
    def gives(samples: Samples, pad_id: int) -> Any:
        batch, _, labels = _collated(samples, pad_id)
        return batch, ints([measure(row, pad_id) for row in batch.tolist()]), labels

    return gives


PAD_COLLATE = Exercise(
    id="pad-collate",
    cases=_collate_cases,
    expected=_collated,
    parts=("padded", "lengths", "labels"),
    forbids=("course_lib.batching.padding", "course_lib.batching.collator"),
    mistakes=[
        Mistake(
            "time-first",
            "Your rows are time steps and your columns are samples: [T, B]. That is what "
            "pad_sequence gives unless you ask it to put the batch first.",
            gives=lambda samples, pad_id: (_collated(samples, pad_id)[0].T,),
        ),
        Mistake(
            "pad-id-ignored",
            "You padded with 0, whatever pad_id says. In many vocabularies 0 is a real token.",
            gives=lambda samples, pad_id: _collated(samples, 0),
        ),
        Mistake(
            "padded-left",
            "The padding is on the left. Here it belongs after the tokens.",
            gives=partial(_collated, side="left"),
        ),
        Mistake(
            "lengths-after-padding",
            "Every length is the width of the batch, so you measured after padding.",
            gives=_lengths_by(lambda row, pad_id: len(row)),
        ),
        Mistake(
            "lengths-from-values",
            "A real token happens to equal pad_id, and you took it for padding. Can you know each "
            "length before you pad?",
            when=lambda t: (
                t.got[0].equal(t.expected[0])
                and (t.got[1] < t.expected[1]).any()
                and any(t.inputs["pad_id"] in ids for ids, _ in t.inputs["samples"])
            ),
        ),
        Mistake(
            "sorted",
            "You sorted the samples by length. Keep their order: whoever reads the predictions "
            "expects row i to be sample i.",
            gives=lambda samples, pad_id: _collated(
                sorted(samples, key=lambda sample: -len(sample[0])), pad_id
            ),
        ),
        Mistake(
            "parts-swapped",
            "Your second result holds the labels. The order is padded, lengths, labels.",
            gives=lambda samples, pad_id: [_collated(samples, pad_id)[i] for i in (0, 2, 1)],
        ),
    ],
    hints=(
        "What does padding destroy that you must write down first?",
        "Split the pairs into sequences and labels, and measure each sequence. Then pad. Lengths "
        "and labels each become a tensor.",
        "`zip(*samples)` splits the pairs. `pad_sequence` needs both `batch_first=` and "
        "`padding_value=`.",
    ),
)


# length-mask


def _length_cases(rng: Random) -> Iterator[Inputs]:
    for lengths in length_patterns(rng):
        yield {"lengths": ints(lengths), "max_len": max(lengths)}
    yield {"lengths": ints([2, 1]), "max_len": 4}
    yield {"lengths": ints([2, 0, 3]), "max_len": 3}
    yield {"lengths": ints([rng.randint(1, 5)]), "max_len": 8}
    yield {"lengths": ints([2, 258]), "max_len": 260}


LENGTH_MASK = Exercise(
    id="length-mask",
    cases=_length_cases,
    expected=lambda lengths, max_len: _flags(lengths.tolist(), max_len),
    on_device=("lengths",),
    forbids=("course_lib.batching.masks.length_mask", "course_lib.batching.padding"),
    mistakes=[
        Mistake(
            "inverted",
            "Your mask is inverted: True at the padding. Here True means a real token.",
            gives=lambda lengths, max_len: ~_flags(lengths.tolist(), max_len),
        ),
        Mistake(
            "one-too-many",
            "Each row lets one pad token through. Positions count from 0, so a row of length 3 "
            "ends at position 2.",
            gives=lambda lengths, max_len: _flags([min(n + 1, max_len) for n in lengths], max_len),
        ),
        Mistake(
            "one-too-few",
            "Each row hides its last real token. A row of length 3 has three True values.",
            gives=lambda lengths, max_len: _flags([max(n - 1, 0) for n in lengths], max_len),
        ),
        Mistake(
            "max-len-ignored",
            "Your mask is as wide as the longest row. A batch can be padded further than that, so "
            "the width has to come from max_len.",
            gives=lambda lengths, max_len: _flags(lengths.tolist(), int(max(lengths))),
        ),
        Mistake(
            "not-bool",
            "A mask of numbers cannot be flipped with ~ or given to masked_fill, and as an index "
            "it picks rows 0 and 1. A comparison already gives bool: keep it so.",
            when=lambda t: t.got.dtype != torch.bool and t.got.shape == t.expected.shape,
        ),
    ],
    hints=(
        "Take position 2 in a row of length 3. How do you know that it is real? And position 3?",
        "Compare a row of positions `[T]` with a column of lengths `[B, 1]`. Broadcasting makes "
        "every pair.",
        "`torch.arange(max_len, device=...)` gives the positions, and `lengths[:, None]` the "
        "column.",
    ),
)


# masked-mean


def _mean_cases(rng: Random) -> Iterator[Inputs]:
    yield {"x": floats([[[2, 4], [6, 8], [9, 9]]]), "mask": _flags([2], 3)}
    for mask in _masks(rng):
        yield {"x": random_floats(rng, *mask.shape, 2), "mask": mask}
    yield {"x": floats([[[0, 0], [3, 6], [0, 0]]]), "mask": _flags([2], 3)}  # a real zero vector
    yield {"x": floats([[[1, -100], [-1, 4], [7, 7]]]), "mask": _flags([2], 3)}  # like padding
    yield {"x": random_floats(rng, 2, 3, 1), "mask": _flags([3, 2], 3)}
    yield {"x": random_floats(rng, 3, 3, 3), "mask": _flags([2, 3, 1], 3)}
    yield {"x": floats([[[1, 2], [3e38, -3e38]]]), "mask": _flags([1], 2)}


def _means(
    x: Tensor,
    mask: Tensor,
    adds: Callable[[Flags], Flags] = list,
    divisor: Callable[[Flags], int] = sum,
) -> Tensor:
    means = []
    for row, real in zip(x.tolist(), mask.tolist()):
        steps = [step for step, added in zip(row, adds(real)) if added]
        means.append([sum(step[d] for step in steps) / divisor(real) for d in range(x.shape[2])])
    return floats(means)


def _everything(real: Flags) -> Flags:
    return [True] * len(real)


MASKED_MEAN = Exercise(
    id="masked-mean",
    cases=_mean_cases,
    expected=_means,
    on_device=("x", "mask"),
    forbids=("course_lib.batching.masks.masked_mean",),
    mistakes=[
        Mistake(
            "mask-ignored",
            "That is the plain mean over every step, padding included.",
            gives=partial(_means, adds=_everything, divisor=len),
        ),
        Mistake(
            "divided-by-width",
            "The padding is out of your sum, but still in your count: you divide by T. Short rows "
            "shrink towards zero. Divide each row by its own number of real tokens.",
            gives=partial(_means, divisor=len),
        ),
        Mistake(
            "padding-in-sum",
            "You divide by the right count, but the padding is still in your sum. Padding is not "
            "zero once it has been through a layer.",
            gives=partial(_means, adds=_everything),
        ),
        Mistake(
            "right-padding-assumed",
            "You average the first steps of each row, but here the padding comes first. Use the "
            "mask itself, not only its count.",
            gives=partial(_means, adds=lambda real: sorted(real, reverse=True)),
        ),
        Mistake(
            "divided-by-batch-count",
            "You divide every row by the real tokens of the whole batch. Count along the time axis "
            "only, so that each row has its own divisor.",
            gives=lambda x, mask: _means(x, mask, divisor=lambda real: int(mask.sum())),
        ),
        Mistake(
            "inverted",
            "You add up the padding and leave out the real tokens. True means real here, while "
            "masked_fill fills where it is given True.",
            gives=partial(_means, adds=lambda real: [not flag for flag in real]),
        ),
        Mistake(
            "counts-across",
            "Your counts have shape [B], so they line up with the D axis and divide columns, not "
            "rows. Keep them as a column, [B, 1], for instance with keepdim=True.",
            gives=lambda x, mask: _means(x, mask, divisor=lambda real: 1) / mask.sum(1),
        ),
        Mistake(
            "not-divided",
            "That is the sum of the real steps. A mean still has to divide by their number.",
            gives=partial(_means, divisor=lambda real: 1),
        ),
    ],
    hints=(
        "A mean is a sum divided by a count. Padding can get into each of them: how?",
        "Set the padded steps to zero and sum over time. The count for a row is the number of True "
        "values in its mask.",
        "`mask[:, :, None]` is `[B, T, 1]`, which broadcasts against `x`. Summing each over "
        "`dim=1` gives `[B, D]` and `[B, 1]`.",
    ),
)


# masked-loss


def _loss_cases(rng: Random) -> Iterator[Inputs]:
    def case(mask: Tensor, classes: int) -> Inputs:
        logits = random_floats(rng, *mask.shape, classes)
        targets = ints([[rng.randrange(classes) for _ in row] for row in mask.tolist()])
        return {"logits": logits, "targets": targets, "mask": mask}

    logits = floats([[[2, 0], [0, 3], [0, 4]], [[1, 2], [0, 3], [1, 1]]])
    yield {"logits": logits, "targets": ints([[0, 0, 0], [1, 0, 1]]), "mask": _flags([1, 3], 3)}
    for mask in _masks(rng):
        yield case(mask, 5)
    yield case(_flags([2, 3, 1], 3), 3)  # with C equal to T, a wrong class axis raises nothing
    confident = floats([[[200, -200], [0, 1]]])
    yield {"logits": confident, "targets": ints([[1, 0]]), "mask": _flags([1], 2)}


def _token_losses(logits: Tensor, targets: Tensor, counted: Tensor) -> list[list[Tensor]]:
    """Minus the log of the probability of each target that counts, row by row."""
    return [
        [scores.logsumexp(0) - scores[y] for scores, y, counts in zip(row, ys, flags) if counts]
        for row, ys, flags in zip(logits, targets.tolist(), counted.tolist())
    ]


def _loss(logits: Tensor, targets: Tensor, mask: Tensor, divisor: int | None = None) -> Tensor:
    losses = [loss for row in _token_losses(logits, targets, mask) for loss in row]
    return sum(losses, torch.zeros(())) / (divisor or len(losses))


def _mean_of_row_means(logits: Tensor, targets: Tensor, mask: Tensor) -> Any:
    return sum(sum(row) / len(row) for row in _token_losses(logits, targets, mask)) / len(mask)


MASKED_LOSS = Exercise(
    id="masked-loss",
    cases=_loss_cases,
    expected=_loss,
    gradients=("logits",),
    on_device=("logits", "targets", "mask"),
    forbids=("course_lib.batching.masks.masked_loss",),
    mistakes=[
        Mistake(
            "mask-ignored",
            "That is the loss over every position, so the model would be trained to predict "
            "padding. If you multiply by the mask, do so before anything has been averaged.",
            gives=lambda logits, targets, mask: _loss(logits, targets, torch.ones_like(mask)),
        ),
        Mistake(
            "divided-by-cells",
            "You zero the padding's losses and then average over all B * T positions, so the loss "
            "falls whenever a batch has more padding. Divide by the number of real tokens.",
            gives=lambda logits, targets, mask: _loss(logits, targets, mask, mask.numel()),
        ),
        Mistake(
            "mean-of-means",
            "You average within each row and then across rows, so a token in a short row weighs "
            "more. Here every real token of the batch counts the same.",
            gives=_mean_of_row_means,
        ),
        Mistake(
            "not-averaged",
            "That is the total over the real tokens. It still has to be divided by their number.",
            gives=partial(_loss, divisor=1),
        ),
        Mistake(
            "inverted",
            "That is the loss on the padding alone. True in this mask means a real token.",
            gives=lambda logits, targets, mask: _loss(logits, targets, ~mask),
        ),
        Mistake(
            "class-zero-ignored",
            "You skip targets that are 0, but 0 is a real class. Only the mask says what is "
            "padding.",
            when=lambda t: any(
                t.got.isclose(_loss(t.inputs["logits"], t.inputs["targets"], counted))
                for counted in (
                    t.inputs["targets"] != 0,
                    t.inputs["targets"] * t.inputs["mask"] != 0,
                )
            ),
        ),
        Mistake(
            "softmax-twice",
            "You passed probabilities to cross_entropy. It wants logits, and applies the softmax "
            "itself.",
            gives=lambda logits, targets, mask: _loss(logits.softmax(-1), targets, mask),
        ),
        Mistake(
            "plain-number",
            "A plain number has no gradient. Return the tensor, and leave `.item()` for logging.",
            when=lambda t: isinstance(t.got, float),
        ),
        Mistake(
            "overflow",
            "With a confident prediction, exp overflows or a probability rounds to 0. Let "
            "cross_entropy or log_softmax do that step: they stay finite.",
            when=lambda t: not t.got.isfinite() and t.inputs["logits"].max() > 100,
        ),
        Mistake(
            "class-axis",
            "The logits and the targets do not line up. cross_entropy looks for the classes on "
            "axis 1, so give it [N, C] and [N], for the same N tokens.",
            raises="Expected target size|Expected input batch_size",
        ),
    ],
    hints=(
        "If you could throw the padded positions away, what would be left to do?",
        "Indexing `[B, T, C]` with a `[B, T]` mask keeps the real positions as `[N, C]`. Or put "
        "-100 in a copy of the targets.",
        "`F.cross_entropy` takes `[N, C]` and `[N]`, and averages. Try `logits[mask].shape`.",
    ),
)


# last-state


def _state_cases(rng: Random) -> Iterator[Inputs]:
    def case(lengths: list[int], width: int, size: int) -> Inputs:
        numbers = random_rows(rng, [len(lengths) * width * size], 1, 99)[0]
        return {"outputs": floats(numbers).view(-1, width, size), "lengths": ints(lengths)}

    yield case([2, 3], 4, 2)
    for lengths in length_patterns(rng):
        yield case(lengths, max(lengths), 2)
    yield case([3, 1], 3, 1)
    yield case([2, 3, 1], 3, 3)
    yield {"outputs": floats([[[1, 2], [0, 0], [5, 6]]]), "lengths": ints([2])}
    yield {"outputs": floats([[[1, 2], [-1, -100.5], [5, 6]]]), "lengths": ints([2])}


def _steps(
    outputs: Tensor, lengths: Tensor, pick: Callable[[int], int] = lambda n: n - 1
) -> Tensor:
    return floats([row[pick(n)] for row, n in zip(outputs.tolist(), lengths.tolist())])


LAST_STATE = Exercise(
    id="last-state",
    cases=_state_cases,
    expected=_steps,
    on_device=("outputs", "lengths"),
    mistakes=[
        Mistake(
            "last-column",
            "You take the last column for every row. For a short row, that is the state after "
            "reading padding.",
            gives=partial(_steps, pick=lambda n: -1),
        ),
        Mistake(
            "one-too-far",
            "You are one step too far, in the padding. A row of length 3 ends at position 2.",
            gives=partial(_steps, pick=lambda n: n),
        ),
        Mistake(
            "every-pair",
            "You got every row at every row's length: [B, B, D]. A `:` on the batch axis keeps all "
            "rows for each position. Pair row i with position i by indexing both axes.",
            when=lambda t: list(t.got.shape) == [len(t.expected), *t.expected.shape],
        ),
        Mistake(
            "longest-for-all",
            "You take the same step in every row, the last one of the longest. Each row has its "
            "own.",
            gives=lambda outputs, lengths: _steps(outputs, lengths, lambda n: max(lengths) - 1),
        ),
    ],
    hints=(
        "In a row of length 3, at which position is the last real step?",
        "You need a different position in each row. Indexing with two tensors of length `B` pairs "
        "them up: the first row index with the first position, and so on.",
        "`outputs[rows, positions]`, where `rows` comes from `torch.arange`.",
    ),
)


# masked-attention


def _attention_cases(rng: Random) -> Iterator[Inputs]:
    yield {"scores": floats([[[1, 1, 2], [0, 2, 1], [3, 1, 1]]]), "mask": _flags([2], 3)}
    for mask in _masks(rng):
        yield {"scores": random_floats(rng, *mask.shape, mask.shape[1]), "mask": mask}
    # One extreme at a time, with the padding last, so that a diagnosis can tell what did the harm.
    for scores in ([0, 1, 500], [0, 1, 1e30], [500, 501, 0], [-1e5, -2e5, 0]):
        yield {"scores": floats([[scores] * 3]), "mask": _flags([2], 3)}


def _softmax(scores: list[float]) -> list[float]:
    powers = [math.exp(score - max(scores)) for score in scores]
    return [power / sum(powers) for power in powers]


def _weights(scores: Tensor, mask: Tensor, hidden_score: float = -math.inf) -> Tensor:
    return floats(
        [
            [
                _softmax([s if is_real else hidden_score for s, is_real in zip(row, real)])
                for row in rows
            ]
            for rows, real in zip(scores.tolist(), mask.tolist())
        ]
    )


def _unmasked_weights(scores: Tensor, mask: Tensor) -> Tensor:
    return _weights(scores, torch.ones_like(mask))


def _real_queries(weights: Tensor, mask: Tensor) -> Tensor:
    return floats(
        [row for rows, real in zip(weights.tolist(), mask) for row, r in zip(rows, real) if r]
    )


MASKED_ATTENTION = Exercise(
    id="masked-attention",
    cases=_attention_cases,
    expected=_weights,
    on_device=("scores", "mask"),
    mistakes=[
        Mistake(
            "penalty-too-small",
            "With scores this far apart, the padding gets weight. No fixed amount is enough for "
            "every score, whether you subtract it or fill it in. Replace the padded scores with "
            "-inf.",
            when=lambda t: t.inputs["scores"].abs().max() > 100 and (t.got[..., -1] > 0).all(),
        ),
        Mistake(
            "mask-ignored",
            "That is the plain softmax, so the padding gets its share of the attention.",
            gives=_unmasked_weights,
        ),
        Mistake(
            "scores-zeroed",
            "You set the padding's scores to 0, but exp(0) is 1: it still gets weight. Which score "
            "has an exp of 0?",
            gives=partial(_weights, hidden_score=0),
        ),
        Mistake(
            "masked-after-softmax",
            "You zero the padding after the softmax. It has already taken its share, so your rows "
            "no longer add up to 1. Hide it before.",
            gives=lambda scores, mask: _unmasked_weights(scores, mask) * mask[:, None],
        ),
        Mistake(
            "inverted",
            "All the attention goes to the padding. masked_fill fills where it is given True, and "
            "this mask is True at the real tokens.",
            when=lambda t: t.got.allclose(_weights(t.inputs["scores"], ~t.inputs["mask"])),
        ),
        Mistake(
            "queries-masked",
            "You hide the padded rows, the queries. It is the padded columns, the keys, that must "
            "get no weight: the mask has to lie along the last axis, as [B, 1, T].",
            when=lambda t: (
                not t.got.allclose(_unmasked_weights(**t.inputs))
                and _real_queries(t.got, t.inputs["mask"]).allclose(
                    _real_queries(_unmasked_weights(**t.inputs), t.inputs["mask"])
                )
            ),
        ),
        Mistake(
            "padded-queries-differ",
            "The real queries are right. Treat a padded query like any other: a row with every key "
            "hidden has no valid softmax, and its nan would spread through the next layer.",
            when=lambda t: (
                _real_queries(t.got, t.inputs["mask"]).allclose(
                    _real_queries(t.expected, t.inputs["mask"])
                )
                and t.inputs["scores"].abs().max() < 100
            ),
        ),
        Mistake(
            "padding-outweighs",
            "Ordinary scores work, but a large one at the padding spoils the real weights. Replace "
            "the padded scores with -inf before anything else is worked out from them.",
            when=lambda t: t.inputs["scores"][..., -1].max() > 100,
        ),
    ],
    hints=(
        "Softmax takes `exp` of each score. What must a score be to end up with weight 0?",
        "Replace the scores in the padded columns before the softmax. The same columns are hidden "
        "from every query, so the mask needs the shape `[B, 1, T]`.",
        "`scores.masked_fill(where, -torch.inf)` fills where `where` is True. Then "
        "`softmax(dim=-1)`.",
    ),
)


# packed-lstm


def _lstm_cases(rng: Random) -> Iterator[Inputs]:
    def two_way(size: int, hidden_size: int) -> nn.LSTM:
        lstm = nn.LSTM(size, hidden_size, batch_first=True, bidirectional=True)
        for weight in lstm.requires_grad_(False).parameters():
            # Positive and moderate, so that a step of padding always leaves a mark on the state.
            weight.copy_(0.25 + random_floats(rng, *weight.shape, scale=0.25).abs())
        return lstm

    lstm = two_way(2, 1)
    for lengths, width in [([1, 3], 3), ([3], 3), ([2, 2], 2), ([2, 3, 1], 3), ([3, 1], 5)]:
        x = random_floats(rng, len(lengths), width, 2, scale=1).abs()
        yield {"lstm": lstm, "x": x, "lengths": ints(lengths)}
    # The outputs are wider than x, and the order that sorts these rows does not also unsort them.
    x = random_floats(rng, 3, 4, 1, scale=1)
    yield {"lstm": two_way(1, 2), "x": x, "lengths": ints([2, 1, 3])}
    lengths = rng.sample(range(1, 7), 5)
    yield {"lstm": lstm, "x": random_floats(rng, 5, 6, 2, scale=1), "lengths": ints(lengths)}


def _each_row_alone(lstm: nn.LSTM, x: Tensor, lengths: Tensor, width: int | None = None) -> Tensor:
    rows = [lstm(row[:n])[0].tolist() for row, n in zip(x, lengths.tolist())]
    return floats(padded(rows, [0.0] * (2 * lstm.hidden_size), width or x.shape[1]))


PACKED_LSTM = Exercise(
    id="packed-lstm",
    cases=_lstm_cases,
    expected=_each_row_alone,
    on_device=("lstm", "x", "lengths"),
    tolerance=2e-3,  # cuDNN's LSTM differs from the CPU's in the fourth decimal
    mistakes=[
        Mistake(
            "not-packed",
            "The LSTM read the padding: that is its output on the padded batch as it stands.",
            gives=lambda lstm, x, lengths: lstm(x)[0],
        ),
        Mistake(
            "masked-afterwards",
            "You zero the outputs at the padding, but the backward direction starts there. It has "
            "read the padding before it reaches a real token.",
            gives=lambda lstm, x, lengths: (
                lstm(x)[0] * _flags(lengths.tolist(), x.shape[1])[..., None]
            ),
        ),
        Mistake(
            "width-lost",
            "Unpacking pads only to the longest row, so your result no longer lines up with x or "
            "its mask. Tell it the total length.",
            gives=lambda lstm, x, lengths: _each_row_alone(lstm, x, lengths, int(max(lengths))),
        ),
        Mistake(
            "still-packed",
            "That is still a PackedSequence. Unpack it into a padded tensor.",
            when=lambda t: isinstance(t.got, nn.utils.rnn.PackedSequence),
        ),
        Mistake(
            "pair-returned",
            "Both the LSTM and pad_packed_sequence return a pair. Only its first item is the "
            "outputs.",
            when=lambda t: isinstance(t.got, tuple),
        ),
        Mistake(
            "needs-sorting",
            "Packing expects the longest row first, unless you tell it that they are not sorted.",
            raises="must be sorted",
        ),
        Mistake(
            "lengths-on-gpu",
            "Packing is the one place where lengths must be on the CPU, wherever x is.",
            raises="1D CPU int64",
        ),
        Mistake(
            "packed-time-first",
            "Packing takes the first axis for time unless you say that the batch comes first.",
            raises=r"len\(lengths\)|start out of range|exceeds dimension",
        ),
    ],
    hints=(
        "There are three steps, and the LSTM is the middle one. What goes in, and what comes out?",
        "Pack, run, unpack. Both packing functions must be told that the batch comes first. The "
        "rows are not sorted, the lengths may be on a GPU, and `x` may be wider than its longest "
        "row.",
        "`pack_padded_sequence` takes `lengths.cpu()` and `enforce_sorted=False`. "
        "`pad_packed_sequence` takes `total_length=`, and returns a pair.",
    ),
)


LESSON = Lesson(
    exercises=[
        PAD_COLLATE,
        LENGTH_MASK,
        MASKED_MEAN,
        MASKED_LOSS,
        LAST_STATE,
        MASKED_ATTENTION,
        PACKED_LSTM,
    ],
    predictions={
        "pad-sequence-shape": Question(
            "There are 3 rows, of lengths 2, 5 and 4. What shape is `pad_sequence(rows)`?",
            {
                "`[3, 5]`": "That is what most people expect, and what `batch_first=True` gives.",
                "`[5, 3]`": "Time comes first by default, as it does for torch's recurrent layers.",
                "`[3, 2]`": "That would cut every row to the shortest. Padding never drops a "
                "token.",
            },
            right="`[5, 3]`",
        ),
        "mask-polarity": Question(
            "Our mask is True at real tokens. What happens if we hand it, as it is, to "
            "`nn.MultiheadAttention` as `key_padding_mask`?",
            {
                "The padding is ignored": "It would be with `~mask`. This argument is True at "
                "padding.",
                "It raises an error": "The shape and the dtype are right, so torch sees no fault.",
                "The real tokens are ignored": "This argument marks what to ignore, so the model "
                "attends to the padding alone. Nothing raises.",
            },
            right="The real tokens are ignored",
        ),
    },
    quiz=[
        Question(
            "Why build a mask from the lengths, and not as `padded != pad_id`?",
            {
                "It is faster": "Both are one comparison. The difference is in what they get "
                "right.",
                "A real token can equal the pad id": "GPT-2 is usually padded with its end-of-text "
                "token, and 0 is a real tag in most tag sets. Lengths record what you added.",
                "`!=` does not give bool": "It does. Its mask is just wrong wherever the pad id "
                "is real.",
            },
            right="A real token can equal the pad id",
        ),
        Question(
            "The embedding of the pad token is all zeros. Is `x.mean(dim=1)` safe now?",
            {
                "Yes, zeros add nothing": "They add nothing to the sum, but they are in the count.",
                "No, padding is still counted": "The sum is divided by `T`, so the same sentence "
                "shrinks in a wider batch.",
                "Only with left padding": "A mean does not care where the padding is, only how "
                "much.",
            },
            right="No, padding is still counted",
        ),
        Question(
            "A bidirectional LSTM reads a right-padded batch. Is masking its outputs enough?",
            {
                "Yes": "It is for the forward direction, which meets the padding last.",
                "No, pack the batch": "The backward direction starts in the padding, and carries "
                "it into every real position.",
                "No, pad on the left": "Then it is the forward direction that starts in the "
                "padding.",
            },
            right="No, pack the batch",
        ),
        Question(
            "Which test finds a forgotten mask most reliably?",
            {
                "See whether the loss falls": "It fell without the mask too, only more slowly.",
                "Check the output's shape": "Every bug in this lesson gives the right shape.",
                "Run a sample alone, then beside a longer one": "If the two outputs differ, "
                "padding has leaked in. It needs no training and no labels.",
            },
            right="Run a sample alone, then beside a longer one",
        ),
    ],
)
