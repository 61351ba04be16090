"""Lesson 09: token labels."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from random import Random
from typing import Any

from torch import Tensor

from course_lib.checking.cases import floats, ints, length_patterns
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial

WordIds = list[int | None]
Batches = list[tuple[Tensor, Tensor]]
Span = tuple[str, int, int]

IGNORED = -100


def _word_ids(pieces: list[int], before: int = 1, after: int = 1) -> WordIds:
    """For words with these numbers of pieces, between special tokens or padding."""
    words = [word for word, count in enumerate(pieces) for _ in range(count)]
    return [*[None] * before, *words, *[None] * after]


def _layouts(rng: Random) -> Iterator[tuple[WordIds, int]]:
    """Word ids, and the number of words."""
    yield _word_ids([3, 1, 1]), 3
    yield _word_ids([1, 0, 2]), 3  # a word that vanished
    yield _word_ids([1, 2, 0, 0]), 4  # truncated
    yield _word_ids([0, 2, 1]), 3
    yield _word_ids([2, 1], 0, 0), 2
    yield _word_ids([2], 0, 0), 1  # the token before the first is not the last
    yield _word_ids([1, 2], 1, 3), 2
    yield _word_ids([2, 2], 3, 1), 2
    yield _word_ids([]), 0
    yield _word_ids([rng.randint(1, 4) for _ in range(7)]), 7
    # Above 256, equal ints need not be one object, and a tokenizer's are not.
    yield [None, *map(int, ["299", "299", "300"]), None], 301


def _labels(
    word_ids: WordIds, tags: list[int], later: Callable[[int], int] = lambda tag: IGNORED
) -> list[int]:
    labels = []
    for position, word in enumerate(word_ids):
        if word is None:
            labels.append(IGNORED)
        else:
            labels.append(tags[word] if word_ids.index(word) == position else later(tags[word]))
    return labels


def _renumbered(word_ids: WordIds) -> WordIds:
    seen = sorted({word for word in word_ids if word is not None})
    return [None if word is None else seen.index(word) for word in word_ids]


_NONE_AS_INDEX = Mistake(
    "none-as-index",
    "A special token's word id is None, and it has no tag to look up. Test for None first.",
    raises="indices must be integers.*NoneType",
)


# align-labels


def _align_cases(rng: Random) -> Iterator[Inputs]:
    yield {"word_ids": _word_ids([1, 2, 1]), "tags": [2, 3, 4]}
    yield {"word_ids": _word_ids([1, 2, 1]), "tags": [4, 4, 4]}
    for word_ids, words in _layouts(rng):
        tags = [3, 5, 0, 1] + [rng.randrange(7) for _ in range(words)]
        yield {"word_ids": word_ids, "tags": tags[:words]}


def _by_position(word_ids: WordIds, tags: list[int]) -> list[int]:
    return [IGNORED, *tags, *[IGNORED] * len(word_ids)][: len(word_ids)]


def _unless_repeated(keys: Sequence[Any], labels: list[int], first: Any = None) -> list[int]:
    """The labels, but ignored wherever a key equals the one before it."""
    steps = zip([first, *keys], keys, labels)
    return [IGNORED if key == before else label for before, key, label in steps]


def _on_every_piece(word_ids: WordIds, tags: list[int]) -> list[int]:
    return _labels(word_ids, tags, lambda tag: tag)


ALIGN_LABELS = Exercise(
    id="align-labels",
    cases=_align_cases,
    expected=_labels,
    mistakes=[
        Mistake(
            "every-piece",
            "Later pieces carry the tag too, so a word of three pieces counts three times. Only "
            "the first piece gets it.",
            gives=_on_every_piece,
        ),
        Mistake(
            "last-piece",
            "The tag is on each word's last piece. Compare a token with the one before it, not "
            "the one after.",
            gives=lambda word_ids, tags: _labels(word_ids[::-1], tags)[::-1],
        ),
        Mistake(
            "zero-filler",
            "0 is a real tag, so the model would be trained to give it there. Use -100.",
            gives=lambda **case: [max(label, 0) for label in _labels(**case)],
        ),
        Mistake(
            "word-zero-lost",
            "Word 0 has lost its tag. `if word` is false for 0 as well as for None: ask "
            "`word is None`.",
            gives=lambda word_ids, tags: _labels([word or None for word in word_ids], tags),
        ),
        Mistake(
            "tags-in-turn",
            "You hand out the tags in turn, but a word here has no tokens, and the later tags "
            "slip. The word id is the index of the tag.",
            gives=lambda word_ids, tags: _labels(_renumbered(word_ids), tags),
        ),
        Mistake(
            "by-position",
            "The tags are in a row, whatever the pieces do. After a split word, each is on the "
            "wrong token.",
            gives=_by_position,
        ),
        Mistake(
            "same-tag-merged",
            "Neighbouring words can have the same tag, and each still counts. Compare word ids, "
            "not tags.",
            gives=lambda **case: _unless_repeated(_on_every_piece(**case), _labels(**case)),
        ),
        Mistake(
            "wrapped-round",
            "The first token has none before it. At position 0, `word_ids[i - 1]` is the last one.",
            gives=lambda word_ids, tags: _unless_repeated(
                word_ids, _labels(word_ids, tags), first=word_ids[-1]
            ),
        ),
        Mistake(
            "compared-with-is",
            "Yours is right until the word ids pass 256. That is what `is` does: it asks whether "
            "two ints are one object, which only small ones always are. Compare them with `==`.",
            gives=lambda word_ids, tags: _unless_repeated(
                list(map(id, word_ids)), _on_every_piece(word_ids, tags)
            ),
        ),
        _NONE_AS_INDEX,
    ],
    hints=(
        "Looking only at the word ids, how can you tell a first piece from a later one?",
        "Walk along the word ids, and remember the one before. A token is a first piece if its id "
        "is not None and differs from that one.",
        "Start with `previous = None`. Use `word is None`, since 0 is a word too, and look the tag "
        "up with `tags[word]`.",
    ),
)


# spread-labels


def _spread_cases(rng: Random) -> Iterator[Inputs]:
    def case(word_ids: WordIds, names: list[str], classes: list[str]) -> Inputs:
        return {"word_ids": word_ids, "tags": list(map(classes.index, names)), "classes": classes}

    usual = ["O", "B-place", "I-place"]
    yield case(_word_ids([2, 2]), ["O", "B-place"], usual)
    yield case(_word_ids([3, 2]), ["B-place", "I-place"], usual)
    yield case(_word_ids([2, 2]), ["B-place", "B-place"], usual)
    yield case(_word_ids([2, 2]), ["O", "B-place"], ["I-place", "O", "B-place"])
    mixed = ["B-time", "B-JOB-title", "O", "I-JOB-title", "I-time"]
    yield case(_word_ids([2, 2, 2]), ["B-JOB-title", "I-JOB-title", "B-time"], mixed)
    # Kinds that begin or end like another, whichever comes first, and one that begins with a B.
    for kinds in ["time", "timezone"], ["title", "job-title"], ["Book", "book"]:
        alike = ["O", *(f"{letter}-{kind}" for kind in kinds for letter in "BI")]
        for classes in alike, alike[::-1]:
            yield case(_word_ids([2, 2]), [f"B-{kind}" for kind in kinds], classes)
    for word_ids, words in _layouts(rng):
        names = ["B-time", "B-JOB-title", *rng.choices(mixed, k=words)]
        yield case(word_ids, names[:words], rng.sample(mixed, len(mixed)))


def _spread(word_ids: WordIds, tags: list[int], classes: list[str]) -> list[int]:
    def later(tag: int) -> int:
        name = classes[tag]
        return tag if name == "O" else classes.index("I" + name[1:])

    return _labels(word_ids, tags, later)


def _next_id_assumed(step: Callable[[int, str], int]) -> Mistake:
    return Mistake(
        "next-id-assumed",
        "You take the I- tag to be the next id after its B- tag. That holds for some data sets, "
        "and fails in silence for others. Look it up by name.",
        gives=lambda word_ids, tags, classes: _labels(
            word_ids, tags, lambda tag: tag + step(tag, classes[tag])
        ),
    )


SPREAD_LABELS = Exercise(
    id="spread-labels",
    cases=_spread_cases,
    expected=_spread,
    mistakes=[
        Mistake(
            "begins-again",
            "A later piece repeats the B- tag, which says that a new span begins in the middle of "
            "the word. It needs the I- tag of the same kind.",
            gives=lambda word_ids, tags, classes: _labels(word_ids, tags, lambda tag: tag),
        ),
        Mistake(
            "first-only",
            "Later pieces still have -100. This time they get a label too.",
            gives=lambda word_ids, tags, classes: _labels(word_ids, tags),
        ),
        _next_id_assumed(lambda tag, name: name.startswith("B-")),
        _next_id_assumed(lambda tag, name: tag % 2),
        Mistake(
            "kind-altered",
            "Print the name that you look up. Only a B- tag has an I- tag to find, and the two "
            "differ in the first letter alone. A kind's own name may hold a B or a hyphen.",
            raises="^(ValueError: .*(not in list|too many values to unpack)|KeyError: 'I-)",
        ),
        _NONE_AS_INDEX,
    ],
    hints=(
        "Which later pieces can keep their word's tag, and which cannot?",
        "There are three cases: None, a later piece of a word whose tag's name starts with B-, "
        "and all the rest.",
        '`classes[tag]` is the name, and `classes.index("I-" + name[2:])` the id of its I- tag.',
    ),
)


# word-tags


def _logits(rng: Random, guesses: list[list[int]], classes: int = 5) -> Tensor:
    """Scores of either sign, whose highest is at each guess."""

    def scores(guess: int) -> list[int]:
        *others, best = sorted(rng.sample(range(-9, 5), classes))
        rng.shuffle(others)
        return [*others[:guess], best, *others[guess:]]

    return floats([[scores(guess) for guess in row] for row in guesses])


def _tag_cases(rng: Random) -> Iterator[Inputs]:
    def case(guesses: list[list[int]], mask: list[list[int]], classes: int = 3) -> Inputs:
        return {"logits": _logits(rng, guesses, classes), "predict_mask": ints(mask).bool()}

    yield case([[1, 2, 1, 0], [0, 1, 2, 2]], [[0, 1, 0, 1], [0, 1, 0, 0]])
    yield case([[1, 0, 2]], [[0, 1, 1]])
    yield case([[1, 2], [2, 1], [0, 1]], [[1, 0], [0, 0], [1, 1]])
    yield case([[2]], [[1]])
    yield case([[1, 2]], [[0, 0]])
    yield case([[1], [2], [1]], [[0], [1], [0]])  # no words in the first row, or in the last
    yield {"logits": floats([[[-0.75, -0.5, -2]]]), "predict_mask": ints([[1]]).bool()}
    guesses = [[rng.randrange(5) for _ in range(7)] for _ in range(4)]
    yield case(guesses, [rng.sample([0, 0, 0, 1, 1, 1, 1], 7) for _ in range(4)], 5)


def _best(scores: list[float]) -> int:
    return scores.index(max(scores))


def _read(logits: Tensor, predict_mask: Tensor) -> list[list[int]]:
    return [
        [_best(scores) for scores, counts in zip(row, flags) if counts]
        for row, flags in zip(logits.tolist(), predict_mask.tolist())
    ]


WORD_TAGS = Exercise(
    id="word-tags",
    cases=_tag_cases,
    expected=_read,
    on_device=("logits", "predict_mask"),
    mistakes=[
        Mistake(
            "rows-merged",
            "Indexing the whole batch with the mask runs its rows together. Index one row at a "
            "time, so that each text keeps its own tags.",
            gives=lambda **case: [tag for row in _read(**case) for tag in row],
        ),
        Mistake(
            "every-token",
            "You have an entry for every token. Keep only those where the mask is True, so that "
            "there is one for each word.",
            when=lambda t: (
                not t.inputs["predict_mask"].all()
                and list(map(len, t.got)) == list(map(len, t.inputs["predict_mask"]))
            ),
        ),
        Mistake(
            "first-columns",
            "You read the first positions of each row. First pieces are scattered along it, so "
            "use the mask itself, not its count.",
            gives=lambda logits, predict_mask: _read(
                logits, predict_mask.sort(descending=True).values
            ),
        ),
        Mistake(
            "class-zero-dropped",
            "A guess of class 0 is missing. If you multiply by the mask and drop the zeros, real "
            "zeros go too.",
            gives=lambda logits, predict_mask: [
                [tag for tag in row if tag] for row in _read(logits, predict_mask)
            ],
        ),
        Mistake(
            "still-tensors",
            "These are still tensors. `.tolist()` gives Python ints, from any device.",
            when=lambda t: isinstance(t.got[0][0], Tensor),
        ),
    ],
    hints=(
        "Rows have different numbers of words. Can the result be one tensor?",
        "Take the best class at every token, which gives `[B, T]`. Then go through the rows, and "
        "pick from each with its own row of the mask.",
        "`logits.argmax(dim=-1)`, then `row[keep].tolist()` for each pair from `zip`.",
    ),
)


# word-accuracy


def _accuracy_cases(rng: Random) -> Iterator[Inputs]:
    def batch(guesses: list[list[int]], labels: list[list[int]]) -> tuple[Tensor, Tensor]:
        return _logits(rng, guesses, 3), ints(labels)

    def random_batch(lengths: list[int]) -> tuple[Tensor, Tensor]:
        columns = range(max(lengths))
        labels = [[rng.randrange(3) if t < n else IGNORED for t in columns] for n in lengths]
        return batch([[rng.randrange(3) for _ in columns] for _ in lengths], labels)

    x = IGNORED
    yield {"batches": [batch([[0, 1, 2, 1]], [[x, 1, 1, x]])]}
    yield {"batches": [batch([[0, 0, 1]], [[0, 0, 2]])]}
    yield {"batches": [batch([[1, 2, 1], [2, 0, 0]], [[1, 2, 1], [1, x, x]])]}
    yield {"batches": [batch([[1, 1, 2]], [[1, 1, 2]]), batch([[2, 1]], [[x, 2]])]}
    yield {"batches": [batch([[1, 2]], [[x, x]]), batch([[2, 1]], [[2, 2]])]}
    yield {"batches": [batch([[1]], [[2]])]}
    yield {"batches": [batch([[0], [1]], [[0], [2]]), batch([[0]], [[x]])]}
    yield {"batches": [batch([[1]], [[1]]), batch([[1]], [[x]]), batch([[1]], [[2]])]}
    yield {"batches": [(floats([[[-0.75, -0.5, -2]]]), ints([[1]]))]}
    yield {"batches": [random_batch(lengths) for lengths in length_patterns(rng)]}


def _marks(
    batches: Batches, counts: Callable[[int], bool] = lambda label: label != IGNORED
) -> list[list[list[bool]]]:
    """Whether each guess that counts is right, by batch and row."""
    return [
        [
            [_best(scores) == label for scores, label in zip(row, its_labels) if counts(label)]
            for row, its_labels in zip(logits.tolist(), labels.tolist())
        ]
        for logits, labels in batches
    ]


def _mean(values: list[Any]) -> float:
    return sum(values) / len(values)


def _accuracy(batches: Batches, **options: Any) -> float:
    return _mean([mark for batch in _marks(batches, **options) for row in batch for mark in row])


WORD_ACCURACY = Exercise(
    id="word-accuracy",
    cases=_accuracy_cases,
    expected=_accuracy,
    mistakes=[
        Mistake(
            "ignored-counted",
            "You divide by every position. No guess equals -100, so each ignored one counts as a "
            "mistake, and the score falls as the padding grows.",
            gives=partial(_accuracy, counts=lambda label: True),
        ),
        Mistake(
            "class-zero-skipped",
            "You leave out labels that are 0, and 0 is a real tag. Only -100 is to be skipped.",
            gives=partial(_accuracy, counts=lambda label: label > 0),
        ),
        Mistake(
            "mean-of-batches",
            "You average the batches' accuracies, so a word in a small batch weighs more. Add up "
            "the right guesses and the labels, and divide once.",
            gives=lambda batches: _mean([_accuracy([batch]) for batch in batches]),
        ),
        Mistake(
            "mean-of-rows",
            "You average the rows' accuracies, so a word in a short text weighs more. Here every "
            "word counts the same.",
            gives=lambda batches: _mean(
                [_mean(row) for batch in _marks(batches) for row in batch if row]
            ),
        ),
        Mistake(
            "last-batch-only",
            "That is the accuracy of the last batch alone. Keep your totals outside the loop, and "
            "add to them.",
            gives=lambda batches: _accuracy(batches[-1:]),
        ),
        Mistake(
            "still-a-tensor",
            "That is a tensor. `.item()` makes it a Python number.",
            when=lambda t: isinstance(t.got, Tensor) and t.got.numel() == 1,
        ),
    ],
    hints=(
        "An accuracy is one count divided by another. What belongs in each?",
        "Keep two running totals over the batches: right guesses, and labels that are not -100. "
        "Divide at the end.",
        "`logits.argmax(dim=-1) == labels` and `labels != -100` are both bool `[B, T]`, and "
        "`.sum().item()` counts the True values.",
    ),
)


# tag-spans


def _span_cases(rng: Random) -> Iterator[Inputs]:
    for names in (
        "O B-place I-place O",
        "B-place O",
        "O B-place",
        "B-time I-time I-time",
        "B-place B-place I-place O",
        "O I-time I-time O",
        "I-time O B-time",
        "B-place I-time O",
        "B-time O I-time O",
        "B-JOB-title I-JOB-title I-JOB-place O",
        "B-time B-place O",
        "O O",
        "",
        "I-time",
        "B-place I-time I-time I-place",
        "B-ORG I-ORG B-ID I-ID B-BOOK",  # kinds that begin with the letter of a tag
        "B-job-title I-title I-job-title I-job",  # kinds that are parts of one another
        "B-time I-timezone I-time I-Time",
    ):
        yield {"names": names.split()}
    yield {"names": rng.choices(["O", "B-place", "I-place", "B-time", "I-time"], k=14)}


def _spans(names: list[str]) -> list[Span]:
    spans = []
    for start, name in enumerate(names):
        kind = name[2:]
        continues = name == f"I-{kind}" and start > 0 and names[start - 1][2:] == kind
        if name != "O" and not continues:
            end = start + 1
            while end < len(names) and names[end] == f"I-{kind}":
                end += 1
            spans.append((kind, start, end))
    return spans


def _misses_a_stray(trial: Trial) -> bool:
    """Whether the spans that are missing are just those that an I- tag begins."""
    missing = {span[1] for span in trial.expected} - {span[1] for span in trial.got}
    return bool(missing) and all(trial.inputs["names"][start][0] == "I" for start in missing)


def _runs(names: list[str]) -> list[Span]:
    runs = [(kind, list(run)) for kind, run in groupby(range(len(names)), lambda i: names[i][2:])]
    return [(kind, run[0], run[-1] + 1) for kind, run in runs if kind]


TAG_SPANS = Exercise(
    id="tag-spans",
    cases=_span_cases,
    expected=_spans,
    mistakes=[
        Mistake(
            "end-inclusive",
            "Your end is the span's last word. Make it one past, so that words[start:end] is the "
            "span.",
            gives=lambda names: [(kind, start, end - 1) for kind, start, end in _spans(names)],
        ),
        Mistake(
            "last-span-lost",
            "A span that runs to the last word is missing. If you close a span when the next tag "
            "comes, close the open one after the loop too.",
            gives=lambda names: [span for span in _spans(names) if span[2] < len(names)],
        ),
        Mistake(
            "neighbours-merged",
            "Two spans of one kind can touch. That is what B- is for: it always begins a new one.",
            gives=_runs,
        ),
        Mistake(
            "kind-cut",
            "A kind's own name may hold a hyphen. It is all that follows the first two characters.",
            when=lambda t: t.expected[0][0] == "JOB-title" and t.got[0][0] in ("JOB", "title"),
        ),
        Mistake(
            "stray-inside",
            "An I- tag here does not follow a word of its own kind. It must begin a new span, so "
            "that a model's bad guess is scored as the guess that it is.",
            when=_misses_a_stray,
        ),
    ],
    hints=(
        "At each word there are three things that you might do. What decides between them?",
        "Remember the kind of the word before. An I- tag of that kind lengthens the last span, O "
        "does nothing, and any other tag adds a span of one word.",
        "`name[2:]` is the kind. A tuple cannot be changed, so replace `spans[-1]` with a new one.",
    ),
)


# offset-labels


def _offset_cases(rng: Random) -> Iterator[Inputs]:
    special = (0, 0)

    def case(tokens: list[tuple[int, int]], *spans: tuple[int, int, int]) -> Inputs:
        return {"offsets": [special, *tokens, special], "spans": list(spans)}

    yield case([(0, 1), (1, 2), (2, 3)], (0, 1, 7), (1, 3, 0))
    yield case([(0, 3), (3, 5), (6, 9)], (0, 5, 2), (6, 9, 4))  # pieces, and a space
    yield case([(0, 2), (3, 4), (5, 8)], (3, 4, 1))
    yield case([(0, 1), (1, 2)], (0, 1, 3), (1, 4, 3), (4, 5, 6))  # truncated
    yield case([(0, 3), (3, 4)], (0, 2, 1), (2, 3, 5), (3, 4, 2))  # a token across two spans
    yield case([(0, 2), (2, 2), (2, 3), special, special], (0, 2, 4), (2, 3, 1))
    yield {"offsets": [(0, 1), (1, 2)], "spans": [(0, 1, 5), (1, 2, 6)]}
    yield case([(0, 1)])
    yield case([(2, 4), (5, 6)], (0, 4, 3), (5, 6, 1))  # truncated inside the first span
    yield case([special, (0, 2), (2, 3), (3, 3)], (0, 2, 1), (3, 5, 2))
    edges = [0, *sorted(rng.sample(range(1, 12), 4)), 12]
    spans = [(start, end, rng.randrange(9)) for start, end in pairwise(edges)]
    yield case([(start, start + 1) for start in range(12)], *spans)


def _from_offsets(
    offsets: list[tuple[int, int]],
    spans: list[tuple[int, int, int]],
    matches: Callable[..., bool] = lambda token, span: token[0] == span[0] and token[0] < token[1],
) -> list[int]:
    return [next((span[2] for span in spans if matches(t, span)), IGNORED) for t in offsets]


def _every_token_inside(matches: Callable[..., bool]) -> Mistake:
    return Mistake(
        "every-piece",
        "Every token inside a span has its tag. Only the one at the span's start gets it.",
        gives=partial(_from_offsets, matches=matches),
    )


OFFSET_LABELS = Exercise(
    id="offset-labels",
    cases=_offset_cases,
    expected=_from_offsets,
    mistakes=[
        Mistake(
            "special-labelled",
            "You label a token whose start equals its end. It covers no text, even though a "
            "special token's (0, 0) starts where the first word does. Give it -100.",
            when=lambda t: any(
                start == end and label in [tag for at, _, tag in t.inputs["spans"] if at == start]
                for (start, end), label in zip(t.inputs["offsets"], t.got, strict=True)
            ),
        ),
        Mistake(
            "first-word-lost",
            "You skip every token that starts at 0, and so does the first real one. A special "
            "token is one whose start equals its end.",
            gives=partial(_from_offsets, matches=lambda a, b: 0 < a[0] == b[0]),
        ),
        _every_token_inside(lambda token, span: span[0] <= token[0] < min(token[1], span[1])),
        _every_token_inside(lambda token, span: span[0] <= token[0] < token[1] <= span[1]),
        Mistake(
            "whole-span-only",
            "You ask the token to cover the whole span, so a word of several tokens gets no label. "
            "Compare the starts only.",
            gives=partial(_from_offsets, matches=lambda token, span: token == span[:2]),
        ),
    ],
    hints=(
        "Which of a span's numbers picks out its token? Which other tokens share that number?",
        "Make a table from each span's start to its tag. Look up each token's start in it, unless "
        "the token is empty.",
        "A dict comprehension makes the table, and `.get(start, -100)` reads it.",
    ),
)


LESSON = Lesson(
    exercises=[ALIGN_LABELS, SPREAD_LABELS, WORD_TAGS, WORD_ACCURACY, TAG_SPANS, OFFSET_LABELS],
    predictions={
        "word-tags-by-position": Question(
            "This sample has 11 tokens and 8 labels. What does the collator do?",
            {
                "It raises an error": "It never compares the two lengths.",
                "It fills the end with -100": "To the collator, short labels look like labels "
                "that need padding.",
                "It moves each tag to its word": "It sees only ids, and does not know where a word "
                "begins.",
            },
            right="It fills the end with -100",
        ),
        "accuracy-over-all-cells": Question(
            "The tagger gets about nine words in ten right. What is `correct.float().mean()`?",
            {
                "Well under half": "Most labels are -100, and no guess can equal that.",
                "About nine in ten": "That needs the labels of -100 left out. Only the loss does "
                "so by itself.",
                "Close to 100%": "Padding gives free right answers only when it has a real tag.",
            },
            right="Well under half",
        ),
        "word-ids-of-raw-chinese": Question(
            "We tokenize the same utterance as one string. What do the word ids say now?",
            {
                "The same six words": "The cuts between the words went when we joined them.",
                "It is all one word": "That would be so if only spaces divided words. This "
                "tokenizer also cuts round each Chinese character.",
                "Each character is a word": "The tokenizer has no dictionary of words, so it "
                "takes every Chinese character for one.",
            },
            right="Each character is a word",
        ),
    },
    quiz=[
        Question(
            "The second piece of a word is labelled -100. What is its attention mask?",
            {
                "1": "The model needs to read the whole word. It is only not marked on this piece.",
                "0": "That would hide part of the word. Only padding gets 0.",
                "It makes no difference": "It changes what the first piece can see, and so its "
                "answer.",
            },
            right="1",
        ),
        Question(
            "You tag new text, which has no labels. Which outputs do you read?",
            {
                "Those where `attention_mask` is 1": "They include special tokens and later "
                "pieces, which were never trained.",
                "Those whose token has no `##`": "Punctuation inside a word has none, and nor has "
                "any Chinese character.",
                "Those where a new word id begins": "That is the predict mask, and it needs no "
                "labels.",
            },
            right="Those where a new word id begins",
        ),
        Question(
            "You switch to a model with another tokenizer. What happens to the aligned labels?",
            {
                "They stay, since the words are the same": "The words' tags stay. The labels are "
                "by token, and the tokens have changed.",
                "They must be made again": "Another tokenizer cuts in other places. Keep the "
                "words and their tags, and align afresh.",
                "The collator adjusts them": "It pads them to the new width, and says nothing.",
            },
            right="They must be made again",
        ),
        Question(
            "Nine words in ten are `O`, and your tagger's accuracy is 90%. What do you know?",
            {
                "Very little yet": "Answering `O` every time scores the same. Its span F1 would "
                "be 0.",
                "It finds most spans": "It may find none. Accuracy is mostly about `O` here.",
                "Its labels are aligned": "Shifted labels are mostly `O` as well, so they can "
                "score as much.",
            },
            right="Very little yet",
        ),
    ],
)
