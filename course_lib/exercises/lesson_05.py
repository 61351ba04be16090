"""Lesson 05: your own pad collate."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor

from course_lib.checking.cases import (
    crowded_rows,
    ints,
    length_patterns,
    padded,
    random_floats,
    random_rows,
)
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.render import kind_of

Rows = list[list[int]]
Sentences = list[tuple[list[int], int]]
Pictures = list[tuple[Tensor, int]]

_READY_MADE = (
    "torch.nn.utils.rnn.pad_sequence",
    "course_lib.batching.padding",
    "course_lib.batching.collator.PadCollator",
    "course_lib.checking.cases.padded",
)
_BIG_ID = 2**24 + 1  # the first id that float32 cannot hold
_LIKE_FILLER = (0, 1, -1, -100)  # real data that an answer might take for its own padding
_PAD_ID_IGNORED = "You padded with 0, whatever pad_id says. In many vocabularies 0 is a real token."


# pad-lists


def _list_cases(rng: Random) -> Iterator[Inputs]:
    yield {"rows": [[5], [7, 2, 4]], "pad_id": 0}
    yield {"rows": [[1, 2], [3, 4, 5], [1], [3, 4, 9]], "pad_id": 0}
    yield {"rows": [[0, 6], [9, 0, 9]], "pad_id": 9}
    yield {"rows": [[4, 0, 0], [0]], "pad_id": 0}
    yield {"rows": [[2, 4, 6], [9, 8], [3]], "pad_id": 0}  # the greatest row is not the longest
    for lengths in [*length_patterns(rng), [0, 2], [2, 0, 1], [0, 1, 0], [3, 0]]:
        yield {"rows": random_rows(rng, lengths), "pad_id": rng.choice([1, 3, -1, -100])}
    yield {"rows": [[5], [*_LIKE_FILLER]], "pad_id": 9}
    twice = [8, -100]
    yield {"rows": [twice, [3, 0, 5], twice], "pad_id": -1}
    for rows in crowded_rows():
        yield from ({"rows": rows, "pad_id": pad_id} for pad_id in (0, 9))
    yield {"rows": [[_BIG_ID], [], [3, 4]], "pad_id": 2}
    yield {"rows": [[2**40 + 1, 3], [4]], "pad_id": _BIG_ID}
    yield {"rows": random_rows(rng, [2, 600]), "pad_id": 0}


def _cut_to(rows: Rows, pad_id: int, width: int) -> Tensor:
    return ints(padded([row[:width] for row in rows], pad_id, width))


PAD_LISTS = Exercise(
    id="pad-lists",
    cases=_list_cases,
    expected=lambda rows, pad_id: ints(padded(rows, pad_id)),
    forbids=_READY_MADE,
    mistakes=[
        Mistake(
            "pad-id-ignored", _PAD_ID_IGNORED, gives=lambda rows, pad_id: ints(padded(rows, 0))
        ),
        Mistake(
            "padded-left",
            "The padding is on the left. Here it belongs after the tokens.",
            gives=lambda rows, pad_id: ints(padded(rows, pad_id, side="left")),
        ),
        Mistake(
            "width-of-first",
            "You took the width from the first row, and cut the others to fit. The longest row "
            "can be anywhere.",
            gives=lambda rows, pad_id: _cut_to(rows, pad_id, len(rows[0])),
        ),
        Mistake(
            "width-of-greatest",
            "max(rows) compares the values in the rows, not their lengths. Ask for the greatest "
            "length.",
            gives=lambda rows, pad_id: _cut_to(rows, pad_id, len(max(rows))),
        ),
        Mistake(
            "cut-to-shortest",
            "Every row is cut to the shortest, which loses tokens. min does that, and so does "
            "zip, which stops when its shortest input ends.",
            when=lambda t: t.got.equal(t.expected[:, : min(map(len, t.inputs["rows"]))]),
        ),
        Mistake(
            "empty-row-dropped",
            "An empty row has gone missing, so the rows no longer line up with their labels. It "
            "should become a row of nothing but padding.",
            gives=lambda rows, pad_id: ints(padded([row for row in rows if row], pad_id)),
        ),
        Mistake(
            "sorted",
            "You sorted the rows by length. Keep their order, or they will part from their labels.",
            gives=lambda rows, pad_id: ints(padded(sorted(rows, key=len, reverse=True), pad_id)),
        ),
        Mistake(
            "empty-list-is-float",
            "torch.tensor([]) has no values to guess a dtype from, so it is float32, and joining "
            "it to ints makes them all floats. Give it a dtype.",
            when=lambda t: t.got.is_floating_point() and [] in t.inputs["rows"],
        ),
        Mistake(
            "through-floats",
            "The ids were float32 along the way, which rounds whole numbers above 16,777,216. "
            "Make the tensor int64 from the start.",
            when=lambda t: t.got.dtype == torch.int64 and t.got.float().equal(t.expected.float()),
        ),
        Mistake(
            "rows-still-ragged",
            "The rows still differ in length, so print their lengths. Each needs the width minus "
            "its own length in padding. The width is the greatest length, which len(max(rows)) "
            "is not.",
            raises="expected sequence of length|stack expects each tensor",
        ),
    ],
    hints=(
        "How wide is the result, and how many ids is each row short of that?",
        "Find the greatest length. Make a new list from each row and as much padding as it lacks. "
        "Lists of one length can become a tensor together.",
        "`[pad_id] * n` is the padding, `+` joins two lists into a new one, and `torch.tensor` "
        "takes a list of lists.",
    ),
)


# truncating-collate


def _truncating_cases(rng: Random) -> Iterator[Inputs]:
    def case(rows: Rows, pad_id: int, max_length: int) -> Inputs:
        labels = rng.sample(range(len(rows) + 1), len(rows))
        return {"samples": list(zip(rows, labels)), "pad_id": pad_id, "max_length": max_length}

    yield case([[5], [7, 2, 4, 6]], 0, 3)
    yield case([[6, 1], [1, 9, 0]], 1, 8)
    yield case([[4, 2]], 3, 1)
    yield case([[5], [*_LIKE_FILLER]], 9, 4)
    yield {"samples": [([4, 2], -100), ([6], 300), ([4, 2], -100)], "pad_id": 0, "max_length": 2}
    for lengths, max_length in [
        ([2, 3, 1], 16),  # far below the limit
        ([8, 2], 12),  # a multiple of 8 already
        ([1, 9], 16),
        ([3, 11], 8),
        ([13, 10, 2], 10),
        ([16, 16], 16),
        ([5, 17], 40),
        ([8] * 8, 9),
        (rng.sample(range(1, 40), 5), rng.randint(17, 23)),
        ([2, 600], 550),
    ]:
        yield case(random_rows(rng, lengths), rng.choice([1, 3, -1]), max_length)
    for rows in crowded_rows():
        yield from (case(rows, pad_id, 2) for pad_id in (0, 9))
    yield case([[_BIG_ID], [3, 4]], 2, 4)


def _rounded_up(width: int) -> int:
    while width % 8:
        width += 1
    return width


def _truncated(
    samples: Sentences, pad_id: int, max_length: int, width: Callable[[int], int] = _rounded_up
) -> tuple[Tensor, Tensor, Tensor]:
    rows = [ids[:max_length] for ids, _ in samples]
    lengths, labels = [len(row) for row in rows], [label for _, label in samples]
    return _cut_to(rows, pad_id, width(max(lengths))), ints(lengths), ints(labels)


def _width_from(choose: Callable[[int, int], int]) -> Callable[..., Any]:
    """`choose` is given the greatest length before cutting, and `max_length`."""

    def gives(samples: Sentences, pad_id: int, max_length: int) -> Any:
        width = choose(max(len(ids) for ids, _ in samples), max_length)
        return _truncated(samples, pad_id, max_length, lambda _: width)

    return gives


def _lengths_by(measure: Callable[[list[int], list[int], int], int]) -> Callable[..., Any]:
    """`measure` is given a sample's ids, its padded row and `pad_id`."""

    def gives(samples: Sentences, pad_id: int, max_length: int) -> Any:
        rows = _truncated(samples, pad_id, max_length)[0].tolist()
        return None, ints([measure(ids, row, pad_id) for (ids, _), row in zip(samples, rows)])

    return gives


TRUNCATING_COLLATE = Exercise(
    id="truncating-collate",
    cases=_truncating_cases,
    expected=_truncated,
    parts=("padded", "lengths", "labels"),
    forbids=_READY_MADE,
    mistakes=[
        Mistake(
            "not-rounded",
            "The batch is as wide as its longest row. Round that width up to a multiple of 8.",
            gives=partial(_truncated, width=lambda longest: longest),
        ),
        Mistake(
            "rounded-too-far",
            "A width that is already a multiple of 8 needs no more padding, but you add another 8.",
            gives=partial(_truncated, width=lambda longest: _rounded_up(longest + 1)),
        ),
        Mistake(
            "rounded-down",
            "You round the width down, which loses tokens. // always rounds down.",
            gives=partial(_truncated, width=lambda longest: longest // 8 * 8),
        ),
        Mistake(
            "padded-to-limit",
            "Your width comes from max_length, so a batch of short rows pays for the longest "
            "allowed. Start from the longest row of this batch.",
            gives=_width_from(lambda longest, limit: _rounded_up(limit)),
        ),
        Mistake(
            "width-before-cutting",
            "You chose the width before cutting the rows, so the limit saves no space.",
            gives=_width_from(lambda longest, limit: _rounded_up(longest)),
        ),
        Mistake(
            "cut-after-rounding",
            "You hold the width to max_length after rounding, so it is no longer a multiple of 8. "
            "The limit is on the tokens. The padding may go past it.",
            gives=_width_from(lambda longest, limit: min(_rounded_up(longest), limit)),
        ),
        Mistake(
            "not-cut",
            "A row has kept more than max_length ids. Cut each row first, even if the rounded "
            "width would have room for more.",
            when=lambda t: any(
                row[: len(ids)] == ids and len(ids) > t.inputs["max_length"]
                for row, (ids, _) in zip(t.got[0].tolist(), t.inputs["samples"])
            ),
        ),
        Mistake(
            "kept-the-end",
            "You kept the last ids of a long row. Here it is the first ones that stay.",
            gives=lambda samples, pad_id, max_length: _truncated(
                [(ids[-max_length:], label) for ids, label in samples], pad_id, max_length
            ),
        ),
        Mistake(
            "pad-id-ignored",
            _PAD_ID_IGNORED,
            gives=lambda samples, pad_id, max_length: _truncated(samples, 0, max_length),
        ),
        Mistake(
            "lengths-before-cutting",
            "You measured before cutting, so a length claims tokens that are not in the batch.",
            gives=_lengths_by(lambda ids, row, pad_id: len(ids)),
        ),
        Mistake(
            "lengths-after-padding",
            "Every length is the width of the batch, so you measured after padding.",
            gives=_lengths_by(lambda ids, row, pad_id: len(row)),
        ),
        Mistake(
            "lengths-from-values",
            "A real token happens to equal pad_id, and you took it for padding. Measure each row "
            "before you pad it.",
            gives=_lengths_by(lambda ids, row, pad_id: len(row) - row.count(pad_id)),
        ),
    ],
    hints=(
        "There are four steps: pad, measure, cut and round. Which needs the result of which?",
        "Cut each row, measure the cut rows, round the greatest length up, and pad to that. Build "
        "new lists as you go. A longest row of 8 needs a width of 8, not 16.",
        "`ids[:max_length]` cuts a copy, and does no harm to a short row. `math.ceil(n / 8) * 8` "
        "rounds up.",
    ),
)


# tagging-batch

_FIELDS = ("input_ids", "input_mask", "segment_ids", "predict_mask", "tag_ids")
_MASKS = ("input_mask", "predict_mask")
Tagged = list[tuple[list[int], ...]]


def _tagging_cases(rng: Random) -> Iterator[Inputs]:
    def sample(ids: list[int]) -> tuple[list[int], ...]:
        first_text = rng.randint(1, len(ids))
        segments = [int(position >= first_text) for position in range(len(ids))]
        starts, tags = [rng.randint(0, 1) for _ in ids], [rng.randrange(7) for _ in ids]
        return ids, [1] * len(ids), segments, starts, tags

    short = ([7], [1], [0], [1], [3])
    longer = ([5, 6, 8], [1, 1, 1], [0, 1, 1], [1, 0, 1], [0, 2, 4])
    yield {"samples": [short, longer], "pad_id": 9}
    yield {"samples": [short, longer, short], "pad_id": 6}
    yield {"samples": [sample([4]), sample([0, 5])], "pad_id": 9}
    yield {"samples": [sample([4, 0, 0]), sample([_BIG_ID])], "pad_id": 0}
    like_filler = ([*_LIKE_FILLER], [1] * 4, [0, 0, 1, 1], [1, 1, 1, 0], [*_LIKE_FILLER])
    yield {"samples": [short, like_filler], "pad_id": 9}
    for rows in crowded_rows():
        yield {"samples": list(map(sample, rows)), "pad_id": 9}
    for lengths in [*length_patterns(rng), [3, 5, 1, 2, 4]]:
        yield {
            "samples": list(map(sample, random_rows(rng, lengths))),
            "pad_id": rng.choice([1, 3]),
        }


def _pad_tagged(answer: Any, samples: Tagged, pad_id: int) -> dict[str, Any]:
    if not hasattr(answer, "pad"):
        advice = "Keep `pad` indented inside the class, under @classmethod."
        raise Wrong("no-pad", "the check calls TaggingBatch.pad, but yours has no `pad`.", advice)
    batch = answer.pad(samples, pad_id)
    if not all(hasattr(batch, name) for name in _FIELDS):
        headline = f"pad should return a TaggingBatch, but yours returns {kind_of(batch)}."
        advice = "Inside a classmethod, `cls` is the class: return cls(...) with the five tensors."
        raise Wrong("not-a-batch", headline, advice)
    return {name: getattr(batch, name) for name in _FIELDS}


def _tagged(samples: Tagged, pad_id: int, **other_fillers: int) -> dict[str, Tensor]:
    fillers = {"input_ids": pad_id, "tag_ids": -100, **other_fillers}
    batch = {}
    for position, name in enumerate(_FIELDS):
        values = ints(padded([sample[position] for sample in samples], fillers.get(name, 0)))
        batch[name] = values.bool() if name in _MASKS else values
    return batch


def _filled_wrongly(*names: str) -> Callable[[Trial], bool]:
    """The first field to differ is one of `names`, and it differs only at the padding."""

    def applies(trial: Trial) -> bool:
        got, expected, real = trial.got, trial.expected, trial.expected["input_mask"]
        name = next(name for name in _FIELDS if not got[name].equal(expected[name]))
        alike = all(got[field].dtype == expected[field].dtype for field in _FIELDS)
        return alike and name in names and got[name][real].equal(expected[name][real])

    return applies


def _fields_swapped(trial: Trial) -> bool:
    """Two or more fields hold another's values. One alone may have been worked out from it."""
    expected = [trial.expected[name].tolist() for name in _FIELDS]
    got = [trial.got[name].tolist() for name in _FIELDS]
    return sum(field != own and field in expected for field, own in zip(got, expected)) >= 2


TAGGING_BATCH = Exercise(
    id="tagging-batch",
    name="TaggingBatch",
    cases=_tagging_cases,
    run=_pad_tagged,
    expected=_tagged,
    forbids=_READY_MADE,
    mistakes=[
        Mistake(
            "not-a-classmethod",
            "The check calls TaggingBatch.pad(samples, pad_id), on the class itself. That needs "
            "@classmethod above the method, and `cls` as its first parameter.",
            raises=r"\w\.pad\(\) (missing 1 required|takes 2) positional",
        ),
        Mistake(
            "mask-not-bool",
            "Both masks must be bool. masked_fill refuses any other dtype, and as an index an "
            "int64 mask picks rows 0 and 1.",
            when=lambda t: any(
                t.got[name].dtype != torch.bool and t.got[name].shape == t.expected[name].shape
                for name in _MASKS
            ),
        ),
        Mistake(
            "pad-id-ignored", _PAD_ID_IGNORED, gives=lambda samples, pad_id: _tagged(samples, 0)
        ),
        Mistake(
            "wrong-filler",
            "The real values are right, but the padding is not. Masks and segment ids are padded "
            "with 0, and pad_id belongs in input_ids alone.",
            when=_filled_wrongly("segment_ids", *_MASKS),
        ),
        Mistake(
            "padding-is-a-tag",
            "The real tags are right, but the padding is not. Tags are padded with -100, which is "
            "the only value that the loss skips.",
            when=_filled_wrongly("tag_ids"),
        ),
        Mistake(
            "mask-from-values",
            "A real token happens to equal pad_id, and your mask hides it. Each sample brings its "
            "own input mask: pad that.",
            gives=lambda samples, pad_id: {
                "input_mask": _tagged(samples, pad_id)["input_ids"] != pad_id
            },
        ),
        Mistake(
            "fields-mixed-up",
            "This field holds the values of another. Unpack the samples and fill the batch in the "
            f"same order: {', '.join(_FIELDS)}.",
            when=_fields_swapped,
        ),
    ],
    hints=(
        "What is the same for all five fields, and which two things differ?",
        "Split the samples into five groups of rows. Write a small function that pads one group "
        "with a given value, and use it five times. Then convert the two masks.",
        "`zip(*samples)` gives the five groups, `.bool()` converts a mask, and `cls(...)` builds "
        "the batch.",
    ),
)


# canvas-collate


def _canvas_cases(rng: Random) -> Iterator[Inputs]:
    def case(images: Sequence[Tensor]) -> Inputs:
        return {"samples": list(zip(images, rng.sample(range(10), len(images))))}

    for channels, sizes in [
        (1, [(1, 1), (2, 3)]),
        (1, [(3, 1), (1, 2)]),  # the tallest is not the widest
        (1, [(2, 3)]),
        (3, [(2, 2), (2, 2)]),
        (3, [(1, 4), (3, 2), (2, 1)]),
        (2, [(rng.randint(1, 6), rng.randint(1, 6)) for _ in range(5)]),
    ]:
        yield case([random_floats(rng, channels, *size) for size in sizes])
    yield case([torch.tensor([rows], dtype=torch.uint8) for rows in ([[255, 0]], [[7], [0]])])
    yield case([ints([[_LIKE_FILLER]]), ints([[[_BIG_ID], [5]]])])
    yield case([random_floats(rng, 1, side, side) for side in (28, 50)])


def _on_canvas(samples: Pictures, share_before: float = 0) -> tuple[Tensor, Tensor, Tensor]:
    """`share_before` is how much of the padding goes above and to the left."""
    sizes = [list(image.shape[1:]) for image, _ in samples]
    height, width = (max(size[axis] for size in sizes) for axis in (0, 1))

    def filled(items: list[Any], size: int, filler: Any) -> list[Any]:
        before = int((size - len(items)) * share_before)
        return [filler] * before + items + [filler] * (size - len(items) - before)

    def placed(channel: list[list[float]]) -> list[Any]:
        return filled([filled(row, width, 0) for row in channel], height, [0] * width)

    images = [[placed(channel) for channel in image.tolist()] for image, _ in samples]
    labels = [label for _, label in samples]
    return torch.tensor(images, dtype=samples[0][0].dtype), ints(sizes), ints(labels)


CANVAS_COLLATE = Exercise(
    id="canvas-collate",
    cases=_canvas_cases,
    expected=_on_canvas,
    parts=("images", "sizes", "labels"),
    forbids=_READY_MADE,
    mistakes=[
        Mistake(
            "centred",
            "You put each image in the middle. At the top left, its pixels keep their "
            "coordinates, and its size alone says where it ends.",
            gives=partial(_on_canvas, share_before=0.5),
        ),
        Mistake(
            "bottom-right",
            "The padding is above and to the left. It belongs below and to the right.",
            gives=partial(_on_canvas, share_before=1),
        ),
        Mistake(
            "square-canvas",
            "Your canvas is square. Find the greatest height and the greatest width separately.",
            when=lambda t: (
                t.got[0].shape[2:] == (max(t.expected[0].shape[2:]),) * 2 != t.expected[0].shape[2:]
            ),
        ),
        Mistake(
            "image-does-not-fit",
            "Two shapes differ that must be equal, so print both. An image is [C, H, W], and so is "
            "its place. The tallest need not be the widest, so each maximum is found by itself. If "
            "you use F.pad, it takes the width first.",
            raises="expanded size of the tensor|stack expects each tensor",
        ),
        Mistake(
            "dtype-lost",
            "The pixels have become float32. torch.zeros makes that unless you say otherwise, and "
            "copying into a tensor converts to its dtype. Keep the dtype of the images.",
            gives=lambda samples: (_on_canvas(samples)[0].float(),),
        ),
        Mistake(
            "width-first",
            "Your sizes are width, height. Tensors put the height first.",
            gives=lambda samples: (None, _on_canvas(samples)[1].flip(1)),
        ),
        Mistake(
            "sizes-after-padding",
            "Every size is that of the canvas, so you measured after padding.",
            gives=lambda samples: (None, ints([x.shape[1:] for x in _on_canvas(samples)[0]])),
        ),
    ],
    hints=(
        "One image is 3 high and 1 wide, and another is 1 high and 2 wide. What holds them both?",
        "Note every height and width, and take the greatest of each. Make one tensor of zeros for "
        "the whole batch, and copy each image into a slice of it.",
        "`torch.zeros(B, C, H, W, dtype=image.dtype)` is the canvas, and "
        "`canvas[i, :, :height, :width] = image` copies one in.",
    ),
)


LESSON = Lesson(
    exercises=[PAD_LISTS, TRUNCATING_COLLATE, TAGGING_BATCH, CANVAS_COLLATE],
    predictions={
        "ragged-lists": Question(
            "What does a `DataLoader` with `batch_size=4` do with these rows?",
            {
                "It pads them with zeros": "It never pads. It cannot know which value is safe to "
                "use as padding.",
                "It raises an error": "It compares the lengths first, and refuses lists that "
                "differ.",
                "It cuts them to the shortest": "A bare `zip(*rows)` would, which is why the "
                "loader compares the lengths first.",
            },
            right="It raises an error",
        ),
        "padding-twice": Question(
            "We collate the same four samples again, as the next epoch would. What are the "
            "lengths now?",
            {
                "`[2, 3, 1, 3]`": "They should be. But look at what `+=` does to a list.",
                "`[3, 3, 3, 3]`": "The first call padded the samples themselves, so the padding "
                "now counts as tokens.",
                "`[4, 3, 5, 3]`": "The rows did grow, but only once, to the width of the batch.",
            },
            right="`[3, 3, 3, 3]`",
        ),
    },
    quiz=[
        Question(
            'A loader fails with "stack expects each tensor to be equal size". What went wrong?',
            {
                "A field's shape differs between samples": "Pad that field in a collate function, "
                "or resize it in the Dataset.",
                "The last batch is shorter than the others": "Batches are never stacked with each "
                "other, so a short one is fine.",
                "The Dataset returns lists, not tensors": 'Ragged lists fail too, but with "each '
                'element in list of batch should be of equal size".',
            },
            right="A field's shape differs between samples",
        ),
        Question(
            "Of 10,000 sentences, one has 500 tokens and the rest have 20. With padding per "
            "batch, how many batches of an epoch are 500 wide?",
            {
                "All of them": "That is the price of padding beforehand.",
                "None of them": "Padding never shortens a row. That would take a limit.",
                "One of them": "Only the batch that holds the long sentence pays for it.",
            },
            right="One of them",
        ),
        Question(
            "The longest row has 30 tokens. You cut at 20, then pad to a multiple of 8. How wide "
            "is the batch?",
            {
                "16": "That rounds down, and would lose 4 more tokens.",
                "20": "That is the longest row after cutting. It has still to be rounded.",
                "24": "Cut to 20, then round up. For a width that never passes the limit, choose "
                "a limit that divides by 8.",
                "32": "That rounds the length from before the cut.",
            },
            right="24",
        ),
        Question(
            "Why pad tag ids with -100, and not with 0?",
            {
                "A tensor of tags may not hold 0": "It may, and about half of ours were 0.",
                "0 is a real tag": "A loss would count the padding as words tagged `O`. It skips "
                "-100.",
                "-100 makes the batch narrower": "The width is the same whatever fills it.",
            },
            right="0 is a real tag",
        ),
    ],
)
