"""Lesson 10: language-model batches."""

from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor

from course_lib.checking.cases import (
    crowded_rows,
    floats,
    ints,
    length_patterns,
    padded,
    random_floats,
    random_rows,
)
from course_lib.checking.chance import is_unlikely
from course_lib.checking.compare import first_difference, same
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.nested import copy_of
from course_lib.checking.render import brief, lines_of, table
from course_lib.checking.symptoms import describe

IGNORE = -100
WordIds = list[int | None]

# next-token-loss


def _loss_cases(rng: Random) -> Iterator[Inputs]:
    def case(labels: list[list[int]], vocabulary: int) -> Inputs:
        logits = random_floats(rng, len(labels), len(labels[0]), vocabulary)
        return {"logits": logits, "labels": ints(labels)}

    yield {"logits": floats([[[2, 0, 1], [0, 1, 3], [0, 4, 1]]]), "labels": ints([[1, 0, 2]])}
    yield case([[1, 0]], 3)
    yield case([[2, 1, IGNORE, IGNORE], [2, 0, 4, 3]], 5)
    yield case([[IGNORE, IGNORE, 0], [1, 2, 1], [2, IGNORE, IGNORE]], 3)
    yield case(padded(random_rows(rng, [5, 2, 6, 3], 0, 6), IGNORE, side="left"), 7)
    yield {"logits": floats([[[200, -200], [0, 1]]]), "labels": ints([[0, 1]])}


def _row_losses(logits: Tensor, labels: Tensor, ahead: int = 1) -> list[list[Tensor]]:
    return [
        [
            scores.logsumexp(0) - scores[row[t + ahead]]
            for t, scores in enumerate(steps)
            if 0 <= t + ahead < len(row) and row[t + ahead] != IGNORE
        ]
        for steps, row in zip(logits, labels.tolist())
    ]


def _loss(logits: Tensor, labels: Tensor, ahead: int = 1, divisor: int | None = None) -> Tensor:
    losses = [loss for row in _row_losses(logits, labels, ahead) for loss in row]
    return torch.stack(losses).sum() / (divisor or len(losses))


NEXT_TOKEN_LOSS = Exercise(
    id="next-token-loss",
    cases=_loss_cases,
    expected=_loss,
    gradients=("logits",),
    on_device=("logits", "labels"),
    forbids=("transformers.loss",),
    mistakes=[
        Mistake(
            "not-shifted",
            "You score position t against label t, the token that it has just read. A model "
            "trained so learns to copy. Its logits are about the token at t + 1.",
            gives=partial(_loss, ahead=0),
        ),
        Mistake(
            "shifted-backwards",
            "You score each position against the label before it. It is the last logits and the "
            "first label that have no partner.",
            gives=partial(_loss, ahead=-1),
        ),
        Mistake(
            "divided-by-cells",
            "The labels of -100 are out of your sum, but still in your count.",
            gives=lambda logits, labels: _loss(logits, labels, divisor=labels[:, 1:].numel()),
        ),
        Mistake(
            "rows-run-together",
            "You flatten before you shift, so the end of one row is asked for the start of the "
            "next. Shift along the time axis first.",
            gives=lambda logits, labels: _loss(logits.flatten(0, 1)[None], labels.view(1, -1)),
        ),
        Mistake(
            "mean-of-means",
            "You average within each row and then across rows, so a token in a short row weighs "
            "more. Every label of the batch counts the same.",
            gives=lambda logits, labels: torch.stack(
                [torch.stack(row).mean() for row in _row_losses(logits, labels)]
            ).mean(),
        ),
        Mistake(
            "class-axis",
            "cross_entropy looks for the classes on axis 1, and wants a label for each set of "
            "scores. Print the two shapes that you give it. With the batch and time axes merged, "
            "they should be [N, V] and [N].",
            raises="Expected target size|Target \\d+ is out of bounds",
        ),
        Mistake(
            "view-after-slice",
            "A slice along time leaves gaps in memory, which `view` cannot span. `reshape` and "
            "`flatten` can.",
            raises="view size is not compatible",
        ),
    ],
    hints=(
        "Which position has no next label? Which label has no position before it?",
        "Drop the last step of the logits and the first step of the labels. What is left lines "
        "up, and `cross_entropy` skips -100 by itself.",
        "`logits[:, :-1]` and `labels[:, 1:]`. `.flatten(0, 1)` merges the batch and time axes.",
    ),
)


# causal-labels


def _label_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: list[list[int]], pad_id: int, side: str, width: int | None = None) -> Inputs:
        mask = padded([[1] * len(row) for row in rows], 0, width, side)
        return {"input_ids": ints(padded(rows, pad_id, width, side)), "attention_mask": ints(mask)}

    yield case([[2, 7, 3], [2, 3, 9, 3]], 3, "right")
    yield case([[2, 3], [2, 8, 9, 3]], 3, "left")
    yield case([[5, 0, 5], [0, 6]], 0, "right", 5)
    yield case([[1, 1, 0], [0, 1]], 4, "left")
    for rows in crowded_rows():
        yield from (case(rows, 0, side) for side in ("left", "right"))
    for lengths in length_patterns(rng):
        yield case(random_rows(rng, lengths), 1, rng.choice(["left", "right"]))
    yield {
        "input_ids": ints([[2, 7, 3, 3], [3, 3, 2, 3], [3, 2, 3, 3]]),
        "attention_mask": ints([[1, 1, 1, 0], [0, 0, 1, 1], [0, 1, 1, 0]]),
    }


def _labels(
    input_ids: Tensor,
    attention_mask: Tensor,
    skipped: Callable[[list[int]], int | None] = lambda real: real.index(1),
) -> Tensor:
    return ints(
        [
            [token if real[t] and t != skipped(real) else IGNORE for t, token in enumerate(row)]
            for row, real in zip(input_ids.tolist(), attention_mask.tolist())
        ]
    )


def _loses_pad_lookalikes(trial: Trial) -> bool:
    ids = trial.inputs["input_ids"]
    is_pad_id = torch.isin(ids, ids[trial.inputs["attention_mask"] == 0])
    return same(trial.expected.masked_fill(is_pad_id, IGNORE), trial.got)


CAUSAL_LABELS = Exercise(
    id="causal-labels",
    cases=_label_cases,
    expected=_labels,
    forbids=("course_lib.batching.language",),
    mistakes=[
        Mistake(
            "shifted",
            "You shifted the labels. The model shifts them again, and would learn to skip a token.",
            when=lambda t: t.got.shape[1] > 1 and t.got[:, :-1].equal(t.expected[:, 1:]),
        ),
        Mistake(
            "first-token-labelled",
            "The padding is right, but each row's first real token still has a label. After left "
            "padding, it would be predicted from a pad.",
            gives=partial(_labels, skipped=lambda real: None),
        ),
        Mistake(
            "column-zero",
            "You take the label off column 0, but after left padding the first real token is "
            "further along. The mask can tell you where.",
            gives=partial(_labels, skipped=lambda real: 0),
        ),
        Mistake(
            "padding-labelled",
            "Some padding still has a label, so the model would be trained to write padding.",
            when=lambda t: (t.got[t.inputs["attention_mask"] == 0] != IGNORE).any(),
        ),
        Mistake(
            "masked-by-id",
            "A real token has the same id as the padding, and lost its label. If that token is "
            "EOS, the model never learns to stop. Go by the mask alone.",
            when=_loses_pad_lookalikes,
        ),
    ],
    hints=(
        "Keep a running total along a row of the mask. What is it at the first real token?",
        "Make one bool tensor for the padding and one for the first real tokens, both from the "
        "mask. Write -100 where either is True, into a copy of the ids.",
        "`attention_mask.cumsum(dim=1)` is the running total. `masked_fill` returns a copy.",
    ),
)


# answer-feature


def _answer_cases(rng: Random) -> Iterator[Inputs]:
    def case(prompt: list[int], answer: list[int], eos_id: int, max_length: int) -> Inputs:
        return {"prompt": prompt, "answer": answer, "eos_id": eos_id, "max_length": max_length}

    yield case([5, 6], [8], 3, 9)
    yield case([5, 6, 7], [8, 9], 3, 6)
    yield case([5, 6, 7], [8, 9], 3, 5)
    yield case([5, 6, 7], [8, 9], 0, 4)
    yield case([5, 6, 7], [8], 2, 6)  # one token to spare
    yield case([5, 6], [], 2, 2)
    yield case([8, 3, 8], [8, 3], 3, 8)  # the answer, and EOS, also occur in the prompt
    yield case([0, 1], [1, 0], 2, 8)
    yield case([5, 6], [], 2, 9)
    for _ in range(4):
        prompt, answer = random_rows(rng, [rng.randint(1, 9), rng.randint(1, 5)])
        yield case(prompt, answer, rng.randrange(5), len(answer) + rng.randint(2, 9))


def _joined(prompt: list[int], target: list[int]) -> dict[str, list[int]]:
    return {"input_ids": prompt + target, "labels": [IGNORE for _ in prompt] + target}


def _answer(
    prompt: list[int], answer: list[int], eos_id: int, max_length: int, drop: int = 0
) -> dict[str, list[int]]:
    kept = list(prompt)
    while len(kept) + len(answer) + 1 > max_length:
        del kept[drop]
    return _joined(kept, [*answer, eos_id])


ANSWER_FEATURE = Exercise(
    id="answer-feature",
    cases=_answer_cases,
    expected=_answer,
    mistakes=[
        Mistake(
            "no-eos",
            "The row does not end with eos_id, so the model would never learn to end its answer.",
            when=lambda t: t.got["input_ids"] == t.expected["input_ids"][:-1],
        ),
        Mistake(
            "too-long",
            "The row is longer than max_length. The prompt gets the room that is left after the "
            "answer and its EOS.",
            when=lambda t: len(t.got["input_ids"]) > t.inputs["max_length"],
        ),
        Mistake(
            "answer-cut",
            "You cut the end of the row, which is the only part with labels. Cut the prompt.",
            gives=lambda prompt, answer, eos_id, max_length: {
                key: row[:max_length] for key, row in _joined(prompt, [*answer, eos_id]).items()
            },
        ),
        Mistake(
            "prompt-end-cut",
            "You cut the end of the prompt, which is what the answer follows on from. Drop tokens "
            "from its start.",
            gives=partial(_answer, drop=-1),
        ),
        Mistake(
            "cut-though-it-fits",
            "The row fits, and its prompt is cut all the same. Print where your cut falls: if a "
            "slice starts below 0, it counts from the end.",
            when=lambda t: (
                len(t.got["input_ids"]) < len(t.expected["input_ids"]) < t.inputs["max_length"]
                and t.got["input_ids"] == t.expected["input_ids"][-len(t.got["input_ids"]) :]
                and len(t.got["input_ids"]) > len(t.inputs["answer"])
            ),
        ),
        Mistake(
            "prompt-labelled",
            "The prompt has labels, so the model would be trained to write prompts too.",
            when=lambda t: t.got["labels"] == t.expected["input_ids"],
        ),
        Mistake(
            "eos-unlabelled",
            "EOS is in the row, but has no label. It is part of the answer: it says when to stop.",
            when=lambda t: t.got["labels"] == [*t.expected["labels"][:-1], IGNORE],
        ),
        Mistake(
            "shifted",
            "Your labels are one place early. The model shifts them itself, so each label goes "
            "under its own token.",
            when=lambda t: t.got["labels"] == [*t.expected["labels"][1:], IGNORE],
        ),
    ],
    hints=(
        "Which tokens must survive, whatever happens? How much room do they leave?",
        "Join the answer and EOS first. Keep as much of the prompt's end as fits. Only then count "
        "out the -100s.",
        "`prompt[-room:]` is the last `room` items, or all of them if there are fewer.",
    ),
)


# decoder-inputs


def _decoder_cases(rng: Random) -> Iterator[Inputs]:
    yield {"labels": ints([[7, 8, 9, 2], [5, 2, IGNORE, IGNORE]]), "start_id": 1, "pad_id": 0}
    yield {"labels": ints([[0, 4, 3, 2], [3, IGNORE, IGNORE, IGNORE]]), "start_id": 2, "pad_id": 3}
    yield {"labels": ints([[1, 0, 1], [1, IGNORE, IGNORE]]), "start_id": 0, "pad_id": 4}
    for rows in crowded_rows():
        yield {"labels": ints(padded(rows, IGNORE)), "start_id": 1, "pad_id": 9}
    for lengths in length_patterns(rng):
        labels = ints(padded(random_rows(rng, lengths), IGNORE))
        yield {"labels": labels, "start_id": rng.randrange(3), "pad_id": rng.randrange(3)}


def _decoder(labels: Tensor, start_id: int, pad_id: int) -> Tensor:
    rows = [[start_id, *row[:-1]] for row in labels.tolist()]
    return ints([[pad_id if token == IGNORE else token for token in row] for row in rows])


DECODER_INPUTS = Exercise(
    id="decoder-inputs",
    cases=_decoder_cases,
    expected=_decoder,
    on_device=("labels",),
    mistakes=[
        Mistake(
            "ignore-left-in",
            "There is a -100 among your inputs. It means something to the loss only: the "
            "embedding would fail to look it up.",
            gives=lambda labels, start_id, pad_id: _decoder(labels, start_id, IGNORE),
        ),
        Mistake(
            "pad-id-ignored",
            "You put 0 in place of -100, whatever pad_id says.",
            gives=lambda labels, start_id, pad_id: _decoder(labels, start_id, 0),
        ),
        Mistake(
            "not-shifted",
            "Each position reads the very label that it must predict, so the decoder would learn "
            "to copy. Move the row one place to the right.",
            when=lambda t: (
                t.got[0, 1:].equal(t.inputs["labels"][0, 1:])
                and not t.got[0, 1:].equal(t.expected[0, 1:])
            ),
        ),
        Mistake(
            "wrong-start",
            "The shift is right, but column 0 must be start_id. It is the pad id in T5, and "
            "another token in other models.",
            when=lambda t: t.got[:, 1:].equal(t.expected[:, 1:]) and t.got.dtype == torch.int64,
        ),
        Mistake(
            "last-cell-kept",
            "You added a column and dropped none. There must be one input for each label.",
            when=lambda t: t.got[:, :-1].equal(t.expected),
        ),
    ],
    hints=(
        "When the decoder must say label 2, which tokens may it have read? And for label 0?",
        "Drop the last column, put a column of `start_id` in front, and then replace each -100.",
        "`F.pad(x, (1, 0), value=...)` adds a column on the left. `masked_fill` replaces.",
    ),
)


# Both of the next two exercises are random, so they are judged by their properties.

_SAME_EVERY_CALL = (
    "same-every-call",
    "two calls make the same random choices.",
    "Every epoch would see the same masking. Draw afresh in each call, and not from a fixed seed.",
)


def _are_linked(events: Tensor, probability: float) -> bool:
    """Whether neighbours along any axis differ more or less often than independent events do."""
    for axis in range(events.ndim):
        along = events.movedim(axis, 0)
        differ = along[:-1:2] != along[1::2]
        if differ.numel() and is_unlikely(differ, 2 * probability * (1 - probability)):
            return True
    return False


def _repeated(answer: Any, calls: int, **inputs: Any) -> list[Any]:
    results, before = [], copy_of(inputs)
    for _ in range(calls):
        results.append(copy_of(answer(*inputs.values())))
        if not same(before, inputs):  # Later results would be wrong for a misleading reason.
            break
    return results


# corrupt-tokens

_UPPER_END = " Python's randint includes its upper end; torch's does not."
_SECOND_DRAW = (
    " A second draw applies to what the first left over: 10% of the remaining 20% is only 2%."
)


def _corrupt_cases(rng: Random) -> Iterator[Inputs]:
    def case(ids: Tensor, chosen: Tensor, mask_id: int, vocab_size: int, calls: int) -> Inputs:
        named = {"input_ids": ids, "chosen": chosen, "mask_id": mask_id, "vocab_size": vocab_size}
        return {**named, "calls": calls}

    ids = ints([[7, 8, 9], [0, 6, 5]])
    yield case(ids, torch.tensor([[False, True, False], [True, False, True]]), 4, 100, 24)
    yield case(ids, ids < 0, 4, 100, 1)
    many = ints(random_rows(rng, [128] * 32, 5, 999))
    yield case(many, many > 0, 4, 1000, 2)
    yield case(many, many % 4 == 0, 4, 1000, 1)
    # With so few ids, it shows if one of them is never drawn.
    yield case(torch.full((32, 128), 2), many > 0, 1, 5, 1)
    for token in 0, 1:  # Neither is special, as a token or as the mask.
        alike = torch.full((8, 32), token)
        yield case(alike, alike == token, 1 - token, 1000, 1)
    # Only a lone token tells a draw for each from a fixed share of them all.
    yield case(ints([[7]]), torch.tensor([[True]]), 3, 1000, 200)


def _corrupted(case: Inputs, result: Any) -> Tensor:
    """The inputs of one result, once all that is certain about it has been checked."""
    ids, chosen = case["input_ids"], case["chosen"]
    labels = torch.where(chosen, ids, IGNORE)
    difference = first_difference((ids, labels), result)
    if difference is None or difference.kind == "values":
        if same(labels, result[0]) and not (result[1] == IGNORE).any() and not chosen.all():
            raise Wrong("parts-swapped", "your first result holds the labels.", "Swap the two.")
        difference = first_difference((result[0], labels), result)
    if difference:
        wrong = describe(difference, (ids, labels), result, ("inputs", "labels"), 0.0)
        if difference.kind == "values":
            wrong.mistake = "wrong-labels"
            wrong.advice = (
                "Every chosen token is labelled with its original id, whichever of the three "
                "outcomes it has. Every other label is -100."
            )
        raise wrong
    inputs, vocab_size = result[0].cpu(), case["vocab_size"]
    faults = {
        "unchosen-changed": (
            (inputs != ids) & ~chosen,
            "was not chosen",
            "Both kinds of replacement apply only where `chosen` is True.",
        ),
        "outside-vocabulary": (
            (inputs < 0) | (inputs >= vocab_size),
            f"must be from 0 to {vocab_size - 1}",
            "The embedding has no such row." + (_UPPER_END if inputs.max() == vocab_size else ""),
        ),
    }
    for name, (cells, what, advice) in faults.items():
        if cells.any():
            row, column = cells.nonzero()[0].tolist()
            headline = f"inputs[{row}, {column}] {what}, but it became {inputs[row, column]}."
            raise Wrong(name, headline, advice, table({"your inputs": lines_of(inputs)}))
    return inputs


def _verify_corruption(trial: Trial) -> None:
    ids, chosen, mask_id, vocab_size, calls = trial.inputs.values()
    inputs = torch.stack([_corrupted(trial.inputs, result) for result in trial.got])
    after = inputs[:, chosen]
    if after.numel() < 100:
        return
    each_id = 0.1 / vocab_size  # a random id may happen to be the mask, or the original
    masked, kept = after == mask_id, after == ids[chosen]
    fates = (masked, 0.8 + each_id), (~masked & ~kept, 0.1 - 2 * each_id), (kept, 0.1 + each_id)
    is_mixed = masked[0].any() and not masked[0].all()
    if calls == 2 and is_mixed and after[0].equal(after[1]):
        raise Wrong(*_SAME_EVERY_CALL)
    linked = Wrong(
        "not-independent",
        "what happens to one token depends on the others.",
        "Draw a number for every token, [B, T]. Do not share a draw, or take a fixed share.",
    )
    if is_mixed and chosen.all():
        # Independent neighbours differ a third of the time. With a shared draw, they hardly do.
        changes = [masked.view_as(inputs).diff(dim=axis).float().mean().item() for axis in (1, 2)]
        if min(changes) < 0.05:
            raise linked
    if any(is_unlikely(events, probability) for events, probability in fates):
        shares = [events.float().mean().item() for events, _ in fates]
        found = "{:.0%} were masked, {:.0%} random and {:.0%} unchanged.".format(*shares)
        if ids.numel() == 1:
            advice = "That should be 80%, 10% and 10%, even for a token that is alone. A fixed "
            advice += "share of the tokens cannot give that. A draw for each of them does."
            raise Wrong("not-independent", f"in {calls} calls on one token, {found}", advice)
        if vocab_size > 5:
            is_a_tenth_of_the_rest = abs(shares[0] - 0.8) < 0.03 and 0.01 < min(shares) < 0.03
            advice = "That should be 80%, 10% and 10%."
            if is_a_tenth_of_the_rest:
                advice += _SECOND_DRAW
            advice += " One draw for each token, cut in two places, can decide all three."
            raise Wrong("wrong-rates", f"of the chosen tokens, {found}", advice)

    def probability_of(token: int) -> float:
        if_masked = 0.8 if token == mask_id else 0.0
        if_unchanged = 0.1 if token == 2 else 0.0
        return each_id + if_masked + if_unchanged

    if vocab_size == 5 and any(
        is_unlikely(after == token, probability_of(token)) for token in range(vocab_size)
    ):
        raise Wrong(
            "not-uniform",
            f"ids 0 to 4 come out {after.flatten().bincount(minlength=5).tolist()} times.",
            f"Apart from the mask and the original, each should come out about "
            f"{after.numel() * each_id:.0f} times. Draw a random id for every token, from 0 to "
            "vocab_size - 1, and use the mask_id that you are given.",
        )
    if chosen.all() and any(_are_linked(events.view_as(inputs), p) for events, p in fates):
        raise linked
    # About 400 draws from 1,000 ids give over 300 different ones, give or take 7.
    drawn = after[0][~masked[0] & ~kept[0]]
    if len(drawn) > 300 and (different := len(drawn.unique())) < len(drawn) / 2:
        raise Wrong(
            "not-uniform",
            f"among {len(drawn)} random ids, only {different} are different.",
            "Draw a random id for every token, from 0 to vocab_size - 1.",
        )
    # By chance, a token gets the same random id twice one time in 100,000.
    if calls == 2 and (~masked[0] & ~kept[0] & (after[0] == after[1])).sum() > 12:
        name, _, advice = _SAME_EVERY_CALL
        raise Wrong(name, "two calls put the same random ids at the same positions.", advice)


CORRUPT_TOKENS = Exercise(
    id="corrupt-tokens",
    cases=_corrupt_cases,
    verify=_verify_corruption,
    run=_repeated,
    parameters=("input_ids", "chosen", "mask_id", "vocab_size"),
    forbids=("course_lib.batching.language", "transformers.data.data_collator"),
    hints=(
        "You have one random number between 0 and 1. How can it choose among three outcomes?",
        "Draw a number for every token. Below 0.8 means the mask, and from 0.9 up means a random "
        "id, both only where `chosen` is True. Make the labels from the original ids.",
        "`torch.rand(shape)` gives the draws and `torch.randint(vocab_size, shape)` the ids. "
        "`torch.where(condition, a, b)` picks between two tensors.",
    ),
)


# choose-words


def _word_cases(rng: Random) -> Iterator[Inputs]:
    def case(word_ids: WordIds, p: float, calls: int = 1) -> Inputs:
        return {"word_ids": word_ids, "p": p, "calls": calls}

    yield case([None, 0, 1, 1, None], 0.0)
    yield case([None, 0, 1, 1, None], 1.0)
    yield case([7, 7, 9, None, None], 1.0)
    yield case([None, None], 1.0)
    yield case([0, None, 1, 1], 1.0)  # no special token at either end
    yield case([None, 0, 0, 1, 2, 2, 2, None], 0.5, 40)
    # Above 256, equal ints need not be one object, and a tokenizer's are not.
    yield case([word + 100 for word in range(200) for _ in range(rng.randint(2, 4))], 0.15, 8)
    yield case(list(range(3, 203)), 0.8, 8)
    yield case([0], 0.5, 64)  # a fixed share of one word is always, or never


def _chosen_words(word_ids: WordIds, flags: Any) -> list[bool]:
    """Whether each word was chosen, in one result."""
    template = [False] * len(word_ids)
    difference = first_difference(template, flags)
    if difference and difference.kind != "values":
        wrong = describe(difference, template, flags, (), 0.0)
        raise Wrong(
            wrong.mistake, wrong.headline, f"{wrong.advice} Return a list of plain bools.".strip()
        )
    evidence = table({"your result": [brief([bool(flag) for flag in flags])]})
    fates: dict[int, bool] = {}
    for position, (word, flag) in enumerate(zip(word_ids, flags)):
        if word is None and flag:
            advice = "None is not a word. The model relies on its special tokens: spare them."
            raise Wrong("special-chosen", f"token {position} is special.", advice, evidence)
        if word is not None and fates.setdefault(word, bool(flag)) != flag:
            advice = "Draw once for each word, and let all of its pieces look that draw up."
            if word > 256:
                advice += " Word ids this large can be equal by `==` and yet differ by `is`."
            raise Wrong("word-split", f"only part of word {word} is chosen.", advice, evidence)
    return list(fates.values())


def _verify_words(trial: Trial) -> None:
    word_ids, p, calls = trial.inputs.values()
    fates = torch.tensor([_chosen_words(word_ids, flags) for flags in trial.got])  # [calls, words]
    if not fates.numel():
        return
    if p == 1 and 0 in word_ids and not fates[0, 0] and fates[0, 1:].all():
        advice = "Word 0 is a word like any other, so 0 cannot stand for no word. Only a token "
        advice += "whose word `is None` is special."
        raise Wrong("word-zero", "with p = 1.0, word 0 is not chosen.", advice)
    if calls > 1 and fates[0].any() and not fates[0].all() and (fates == fates[0]).all():
        raise Wrong(*_SAME_EVERY_CALL)
    if is_unlikely(fates, p):
        share = fates.float().mean().item()
        advice = "Each word gets one draw, and is chosen if that is below p."
        if fates.shape[1] == 1:
            headline = f"with p = {p}, a word that is alone is chosen in {share:.0%} of the calls."
            advice += " A fixed share of the words is not the same thing."
            raise Wrong("not-independent", headline, advice)
        if 0 < p < share < 0.5:
            advice += " A draw for each piece would give a long word several chances."
        raise Wrong("wrong-rate", f"with p = {p}, you chose {share:.0%} of the words.", advice)
    if _are_linked(fates, p):
        raise Wrong(
            "not-independent",
            "whether one word is chosen depends on the others.",
            "Do not take a fixed share of the words, or share a draw. Give each a draw of its own.",
        )


CHOOSE_WORDS = Exercise(
    id="choose-words",
    cases=_word_cases,
    verify=_verify_words,
    run=_repeated,
    parameters=("word_ids", "p"),
    hints=(
        "A word has three pieces. How many random numbers should decide whether it is chosen?",
        "First decide for each distinct word, and remember the decisions. Then go through the "
        "tokens and look each one up.",
        "A dict over `set(word_ids)` can hold the choices. `torch.rand(()).item() < p` makes one.",
    ),
)


# accumulation-weights


def _weight_cases(rng: Random) -> Iterator[Inputs]:
    def case(*batches: list[list[int]]) -> Inputs:
        return {"label_batches": [ints(padded(rows, IGNORE)) for rows in batches]}

    yield case([[2, 7, 8, 3]], [[IGNORE, IGNORE, 3]])
    yield case([[2, 3]])
    yield case([[1, 1]], [[2, 0, 1]], [[1, 1]])  # two micro-batches alike
    yield case([[IGNORE, 0, 3], [2, 3]], [[2, 5, IGNORE, 6, 3]], [[IGNORE, 3], [7]])
    for count in (2, 5):
        sizes = [rng.sample(range(2, 9), rng.randint(1, 3)) for _ in range(count)]
        yield case(*(random_rows(rng, lengths) for lengths in sizes))


def _used(labels: Tensor, first: int = 1) -> int:
    return sum(label != IGNORE for row in labels.tolist() for label in row[first:])


def _weights(label_batches: list[Tensor], size: Callable[[Tensor], int] = _used) -> list[float]:
    sizes = [size(labels) for labels in label_batches]
    return [count / sum(sizes) for count in sizes]


ACCUMULATION_WEIGHTS = Exercise(
    id="accumulation-weights",
    cases=_weight_cases,
    expected=_weights,
    mistakes=[
        Mistake(
            "equal-weights",
            "That is the usual recipe, which is right only when all micro-batches hold the same "
            "number of labels.",
            gives=partial(_weights, size=lambda labels: 1),
        ),
        Mistake(
            "by-rows",
            "You weight by samples, but the loss is a mean over labels.",
            gives=partial(_weights, size=len),
        ),
        *(
            Mistake(
                "ignored-counted",
                "You count the labels of -100 too. They are no part of the mean.",
                gives=partial(_weights, size=size),
            )
            for size in (torch.numel, lambda labels: labels[:, 1:].numel())
        ),
        Mistake(
            "first-column-counted",
            "You count the labels in column 0. The model shifts those away, so they are not in "
            "its mean.",
            gives=partial(_weights, size=partial(_used, first=0)),
        ),
        Mistake(
            "not-divided",
            "Those are the counts. Each weight is a share of their total.",
            gives=lambda label_batches: [float(_used(labels)) for labels in label_batches],
        ),
    ],
    hints=(
        "One mean is over 3 numbers and another over 1. How do you get the mean of all 4?",
        "Count the labels that each loss averages: not -100, and not in the column that the shift "
        "drops. A weight is that count over the total.",
        "`(labels[:, 1:] != -100).sum().item()` is one count.",
    ),
)


LESSON = Lesson(
    exercises=[
        NEXT_TOKEN_LOSS,
        CAUSAL_LABELS,
        ANSWER_FEATURE,
        DECODER_INPUTS,
        CORRUPT_TOKENS,
        CHOOSE_WORDS,
        ACCUMULATION_WEIGHTS,
    ],
    predictions={
        "who-shifts-labels": Question(
            "We passed `labels=ids`. What are the logits at position 2 scored against?",
            {
                "The label at position 1": "The model has read that token already.",
                "The label at position 2": "That is so for a tagger, and for BERT. Here it would "
                "be the token that the model has just read.",
                "The label at position 3": "The model lines each position up with the next label, "
                "inside its loss.",
            },
            right="The label at position 3",
        ),
        "generate-padding-side": Question(
            "A short prompt is padded on the right, with a correct attention mask. Does it get the "
            "same logits for its next token as it would alone?",
            {
                "Yes, the mask hides the padding": "It stops other positions from looking at the "
                "padding. But the last column is itself a pad, and its logits are the ones used.",
                "No, they come from a pad token": "Generation reads the last column, whatever "
                "the mask says of it.",
                "No, the call raises an error": "At most it logs a warning, and carries on.",
            },
            right="No, they come from a pad token",
        ),
    },
    quiz=[
        Question(
            "A fine-tuned model answers well, and then rambles on. What do you look at first?",
            {
                "Whether EOS has a label": "It may never have been appended, or been truncated "
                "away, or been taken for padding. One printed batch will tell you.",
                "Whether the labels are shifted twice": "That would spoil the answers too.",
                "Whether the prompt has labels": "That spends effort on prompts, but the model "
                "would still learn to stop.",
            },
            right="Whether EOS has a label",
        ),
        Question(
            "You train on answers only. What does the prompt get?",
            {
                "Mask 0 and label -100": "Then the model could not read the question.",
                "Mask 0 and its own ids": "That is both the wrong way round: unread, and scored.",
                "Mask 1 and label -100": "The mask says what is read, and the labels what is "
                "scored.",
            },
            right="Mask 1 and label -100",
        ),
        Question(
            "T5's training loss drops almost to 0, but it translates nothing. What is likely?",
            {
                "The labels were padded with -100": "They should be.",
                "The decoder's inputs were not shifted": "Each position could read its own label. "
                "When generating, there is none to copy.",
                "The decoder starts with the pad token": "For T5, that is the right start token.",
            },
            right="The decoder's inputs were not shifted",
        ),
        Question(
            "In a batch for BERT, which tokens have a label?",
            {
                "Those that became `[MASK]`": "That is only 80% of them.",
                "All the chosen ones": "Even those left unchanged, so that BERT cannot trust any "
                "token that it sees.",
                "All the real ones": "Most could be copied from the input, and would swamp the "
                "loss.",
            },
            right="All the chosen ones",
        ),
        Question(
            "Two micro-batches hold 10 and 90 labels, and you halve each one's loss. How much does "
            "a label in the first count, against one in the second?",
            {
                "Nine times as much": "One has a tenth of a half, and the other a ninetieth.",
                "Exactly as much": "It would with weights of 0.1 and 0.9.",
                "A ninth as much": "It is the other way round: fewer labels share the same half.",
            },
            right="Nine times as much",
        ),
    ],
)
