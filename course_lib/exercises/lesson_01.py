"""Lesson 01: Dataset."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor

from course_lib.checking.cases import floats, ints, random_rows
from course_lib.checking.compare import same
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.nested import copy_of
from course_lib.checking.render import brief, kind_of, lines_of, table
from course_lib.common.words import count

Items = dict[str, Any]
Encode = Callable[[str], list[int]]
Transform = Callable[[Tensor], Tensor]
TOLERANCE = 1e-4


def _named(items: list[Any]) -> Items:
    """Keyed so that a verdict can say "dataset[1][0] should be..."."""
    return {f"dataset[{index}]": item for index, item in enumerate(items)}


def _pairs(trial: Trial) -> Iterator[tuple[Any, Any]]:
    return zip(trial.expected.values(), trial.got.values())


def _length(dataset: Any) -> int:
    for method in ("__len__", "__getitem__"):
        owner = next((kind for kind in type(dataset).__mro__ if method in vars(kind)), None)
        if owner in (None, torch.utils.data.Dataset):
            raise Wrong(
                "missing-method",
                f"your dataset has no {method} of its own.",
                "Check its spelling, with two underscores on each side, and that it is indented "
                "inside the class.",
            )
    return len(dataset)


def _read(dataset: Any, expected: Items, fetch: Callable[[int], Any] | None = None) -> Items:
    """A copy of every item. If they are right, also tries a second epoch, and past the end."""
    fetch = fetch or (lambda index: dataset[index])
    size = len(expected)
    if (length := _length(dataset)) != size:
        headline = f"len(dataset) should be {size}, but yours is {length}."
        raise Wrong("length", headline, "A loader asks for every index below the length.")
    # Backwards, since a shuffling loader may start anywhere.
    items = [copy_of(fetch(index)) for index in reversed(range(size))][::-1]
    if same(expected, _named(items), TOLERANCE):
        for index, item in enumerate(items):
            _require_unchanged(index, item, fetch(index))
        for index in (size, size + 1, 2 * size + 3):
            _require_index_error(dataset, index, size)
    return _named(items)


def _require_unchanged(index: int, first: Any, second: Any) -> None:
    if not same(first, second, TOLERANCE):
        raise Wrong(
            "changes-when-read",
            f"dataset[{index}] is right the first time, but not the second.",
            "Reading an item changes what the dataset has stored. Indexing does not copy, so make "
            "a new object each time, before anything is changed in place.",
            table({"first read": lines_of(first), "second read": lines_of(second)}),
        )


def _require_index_error(dataset: Any, index: int, size: int) -> None:
    try:
        outcome = f"gives {brief(dataset[index])}"
    except IndexError:
        return
    except Exception as error:
        outcome = f"raises {type(error).__name__}"
    raise Wrong(
        "no-index-error",
        f"with {count(size, 'item')}, dataset[{index}] should raise IndexError.",
        "A `for` loop over a dataset stops at an IndexError, and never looks at the length. "
        "Indexing a list past its end raises one. A slice does not, so there you must raise it.",
        f"  yours {outcome}",
    )


_LABEL_AS_TENSOR = Mistake(
    "label-as-tensor",
    "Leave the label as the plain int that you were given. The loader makes one tensor of a "
    "batch's labels later.",
    when=lambda t: all(same(e[0], g[0], TOLERANCE) and torch.is_tensor(g[1]) for e, g in _pairs(t)),
)
_NOT_A_PAIR = Mistake(
    "not-a-pair",
    "An item is a pair: return both things, with a comma between them.",
    when=lambda t: all(isinstance(got, Tensor | dict) for _, got in _pairs(t)),
)


# text-dataset


def word_lengths(text: str) -> list[int]:
    return [len(word) for word in text.split()]


def character_codes(text: str) -> list[int]:
    return [ord(character) for character in text]


def large_ids(text: str) -> list[int]:
    return [0, 2**24 + 1, 2**31 + len(text), 0]  # too large for float32, and for int32


def _text_cases(rng: Random) -> Iterator[Inputs]:
    def case(texts: list[str], labels: list[int], encode: Encode = word_lengths) -> Inputs:
        return {"texts": texts, "labels": labels, "encode": encode}

    yield case(["a whale", "so it goes"], [7, 4])
    yield case(["ahoy"], [0])
    yield case(["at sea", "", "in port"], [1, 0, 2])
    yield case([" "], [6])
    yield case(["Hi", " a b\n", "Hi", "é"], [3, -1, 5, 3], character_codes)
    yield case([], [])
    words = ["a", "of", "the", "ship", "whale", "letter"]
    texts = [" ".join(rng.choices(words, k=length)) for length in rng.sample(range(1, 9), 5)]
    yield case(texts, rng.sample(range(10), 5))
    yield case(["far"], [2**24 + 1], large_ids)
    yield case(["on " * 600, "and on"], [1, 0])


def _text_items(texts: list[str], labels: list[int], encode: Encode) -> Items:
    return _named([(ints(encode(text)), label) for text, label in zip(texts, labels)])


def _use_texts(answer: Any, texts: list[str], labels: list[int], encode: Encode) -> Items:
    originals, expected = list(texts), _text_items(texts, labels, encode)
    encoded: list[str] = []

    def watched(text: str) -> list[int]:
        if not isinstance(text, str):
            headline = f"`encode` takes one text, but you gave it {kind_of(text)}."
            raise Wrong("not-one-text", headline, "Pick out the text at `index` first.")
        encoded.append(text)
        return encode(text)

    def fetch(index: int) -> Any:
        encoded.clear()
        item = dataset[index]
        if others := [text for text in encoded if text in originals and text != originals[index]]:
            headline = f"reading dataset[{index}] also encodes {brief(others[0])}."
            raise Wrong("encodes-others", headline, "Encode only the text that is asked for.")
        return item

    dataset = answer(texts, labels, watched)
    _length(dataset)
    if early := [text for text in encoded if text in originals]:
        raise Wrong(
            "eager",
            f"your dataset encodes {brief(early[0])} before any item is asked for.",
            "That is the eager way, and this exercise asks for the lazy one. Keep the texts and "
            "the function in __init__, and call it in __getitem__.",
        )
    items = _read(dataset, expected, fetch)
    if same(expected, items):
        answer(["another text"], [9], character_codes)
        if len(dataset) != len(items) or (items and not same(items["dataset[0]"], dataset[0])):
            raise Wrong(
                "shared-state",
                "building a second dataset changes the first.",
                "What is stored on the class, or in a global name, is shared by all its datasets. "
                "Store it on `self`.",
                "  the second was built from ['another text'] and [9]",
            )
    return items


TEXT_DATASET = Exercise(
    id="text-dataset",
    name="TextDataset",
    parameters=("texts", "labels", "encode"),
    cases=_text_cases,
    expected=_text_items,
    run=_use_texts,
    mistakes=[
        _LABEL_AS_TENSOR,
        _NOT_A_PAIR,
        Mistake(
            "self-missing",
            "The arguments of __init__ are gone when it returns. Keep each one on `self`, as in "
            "`self.texts = texts`, and use `self.texts` in the other methods.",
            raises=r"(name|'(?!list'|str'|Tensor'|function')\w+' object has no attribute) "
            "'(texts|labels|encode)'",
        ),
        Mistake(
            "not-encoded",
            "That is still the text. Pass it to `encode`, and make a tensor of the ids.",
            when=lambda t: all(isinstance(got[0], str) for _, got in _pairs(t)),
        ),
        Mistake(
            "swapped",
            "The ids come first, and the label second.",
            when=lambda t: all(same(expected, got[::-1]) for expected, got in _pairs(t)),
        ),
        Mistake(
            "empty-is-float",
            "This text has no tokens. With no values to guess from, torch.tensor([]) is float32, "
            "and token ids must be int64. State the dtype.",
            when=lambda t: (
                all(
                    got[0].is_floating_point() == (len(expected[0]) == 0)
                    for expected, got in _pairs(t)
                )
                and any(got[0].is_floating_point() for _, got in _pairs(t))
            ),
        ),
        Mistake(
            "float-ids",
            "Token ids are int64, and yours are floats. torch.tensor takes a dtype, while "
            "torch.Tensor, with a capital T, always makes floats.",
            when=lambda t: all(got[0].is_floating_point() for _, got in _pairs(t)),
        ),
    ],
    hints=(
        "Which of the three methods runs once, and which runs for every sample? Where must the "
        "encoding go?",
        "`__init__` only keeps its three arguments on `self`. `__getitem__` encodes one text. A "
        "list raises `IndexError` by itself when you index past its end.",
        "`torch.tensor(ids, dtype=torch.int64)` is int64 even when `ids` is empty.",
    ),
)


# end-token-dataset


def _end_cases(rng: Random) -> Iterator[Inputs]:
    yield {"rows": [[5, 8], [7]], "end_id": 2}
    yield {"rows": [[6, 3], [], [3, 9]], "end_id": 3}
    yield {"rows": [[4, 9]] * 2, "end_id": 0}  # one list, twice
    yield {"rows": [[0, 1, -1, -100, 1, 0]], "end_id": 2}
    yield {"rows": random_rows(rng, [3, 1, 6, 4]), "end_id": rng.randint(1, 4)}


def _ended(rows: list[list[int]], end_id: int) -> Items:
    return _named([[*row, end_id] for row in rows])


def _use_rows(answer: Any, rows: list[list[int]], end_id: int) -> Items:
    expected = _ended(rows, end_id)
    return _read(answer(rows, end_id), expected)


def _verify_lists(trial: Trial) -> None:
    for name, item in trial.got.items():
        if not isinstance(item, list):
            headline = f"{name} should be a list, but yours is {kind_of(item)}."
            raise Wrong("type", headline, "The ids are right. `list(...)` will convert it.")


END_TOKEN_DATASET = Exercise(
    id="end-token-dataset",
    name="EndTokenDataset",
    parameters=("rows", "end_id"),
    cases=_end_cases,
    expected=_ended,
    verify=_verify_lists,
    run=_use_rows,
    mistakes=[
        Mistake(
            "append-returned",
            "Every item is None. Is a `return` missing? Or do you return what `.append` or "
            "`.extend` gives? Each changes its list and returns None, and you want a new list.",
            when=lambda t: all(got is None for _, got in _pairs(t)),
        ),
        Mistake(
            "no-end",
            "The rows no longer grow, but they have lost their end token.",
            gives=lambda rows, end_id: _named(rows),
        ),
        Mistake(
            "end-skipped",
            "This row holds end_id already, and came back without one added. The one that it holds "
            "is part of the data, so it still needs another.",
            when=lambda t: any(
                got == expected[:-1] and t.inputs["end_id"] in got for expected, got in _pairs(t)
            ),
        ),
    ],
    hints=(
        "After `ids = self.rows[index]`, how many lists are there: one or two?",
        "`ids` is another name for the stored list, which is also the caller's. Build a new list "
        "that holds the old ids and one more.",
        "On lists, `a + b` makes a new one. `a += b` and `a.append(x)` change `a` itself.",
    ),
)


# image-dataset


def invert(image: Tensor) -> Tensor:
    return 1 - image


def top_row(image: Tensor) -> Tensor:
    return image[:, :1]


def subtract_half_in_place(image: Tensor) -> Tensor:
    return image.sub_(0.5)


def to_float64(image: Tensor) -> Tensor:
    return image.double()


def _image_cases(rng: Random) -> Iterator[Inputs]:
    def case(pixels: Any, transform: Transform | None) -> Inputs:
        images = torch.as_tensor(pixels, dtype=torch.uint8)
        labels = [*rng.sample(range(3, 10), len(images) - 1), 0]
        return {"images": images, "labels": labels, "transform": transform}

    two = [[[0, 51, 255], [102, 0, 204]], [[51, 51, 0], [0, 102, 153]]]
    for transform in (None, invert, top_row, subtract_half_in_place):
        yield case(two, transform)
    yield case([[[0, 1]]], None)  # so dark that it looks scaled already
    yield case([[[51], [255]]], to_float64)
    yield case(ints(rng.sample(range(256), 24)).reshape(3, 4, 2), invert)


def _image_items(
    images: Tensor, labels: list[int], transform: Transform | None, divisor: int = 255
) -> Items:
    scaled = [floats([[[p / divisor for p in row] for row in image]]) for image in images.tolist()]
    return _named([(transform(x) if transform else x, y) for x, y in zip(scaled, labels)])


def _use_images(
    answer: Any, images: Tensor, labels: list[int], transform: Transform | None
) -> Items:
    expected = _image_items(images, labels, transform)
    if transform is None:
        return _read(answer(images, labels, None), expected)
    frozen = Wrong(
        "frozen-transform",
        "your dataset does not call the transform afresh each time an item is read.",
        "A random transform would then give the same picture in every epoch. Call it in "
        "__getitem__, and do not keep what it returns.",
    )
    dataset, shift = None, 0

    def watched(image: Tensor) -> Tensor:
        if dataset is None:
            raise frozen
        ready = torch.zeros(1, *images.shape[1:])
        if kind_of(image) != kind_of(ready):
            headline = f"the transform takes {kind_of(ready)}, but was given {kind_of(image)}."
            advice = "Give it the finished image: scaled, and with the channel axis in front."
            raise Wrong("transform-too-early", headline, advice)
        return transform(image) + shift

    dataset = answer(images, labels, watched)
    items = _read(dataset, expected)
    shift = 1  # Like a random transform, it now gives something else.
    if same(expected, items, TOLERANCE) and same(items["dataset[0]"], dataset[0], TOLERANCE):
        raise frozen
    return items


def _transformed_first(images: Tensor, labels: list[int], transform: Transform | None) -> Items:
    items = _image_items(images, labels, transform, divisor=1)
    return {name: (image / 255, label) for name, (image, label) in items.items()}


IMAGE_DATASET = Exercise(
    id="image-dataset",
    name="ImageDataset",
    parameters=("images", "labels", "transform"),
    cases=_image_cases,
    expected=_image_items,
    run=_use_images,
    mistakes=[
        _LABEL_AS_TENSOR,
        _NOT_A_PAIR,
        Mistake(
            "no-channel",
            "A grey image still has a channel axis, of size 1, and it comes first: [1, H, W].",
            when=lambda t: all(got[0].shape == e[0].shape[1:] for e, got in _pairs(t)),
        ),
        Mistake(
            "not-scaled",
            "Your pixels still run from 0 to 255. Changing the dtype does not scale them.",
            gives=partial(_image_items, divisor=1),
        ),
        Mistake(
            "scaled-too-late",
            "You divide after the transform, which expects pixels from 0 to 1. Divide first.",
            gives=_transformed_first,
        ),
        Mistake(
            "transform-ignored",
            "That is the image before the transform. Call it, and use what it returns.",
            gives=lambda images, labels, transform: _image_items(images, labels, None),
        ),
        Mistake(
            "none-called",
            "`transform` may be None, which means that there is nothing to apply.",
            raises="'NoneType' object is not callable",
        ),
        Mistake(
            "divided-in-place",
            "An operation in place, such as `/=`, tries to write floats back into the uint8 image. "
            "Use `/`, which makes a new tensor.",
            raises="can't be cast to the desired output type",
        ),
    ],
    hints=(
        "If the transform flips a coin, how often should that coin be flipped for one image?",
        "Do everything in `__getitem__`: pick one image, add an axis in front, scale it, and then "
        "transform it if there is a transform.",
        "`image[None]` adds the axis. Dividing uint8 by 255 gives a new float32 tensor, which the "
        "transform is free to change.",
    ),
)


# window-dataset


def _window_cases(rng: Random) -> Iterator[Inputs]:
    sizes = [(7, 3, 2), (7, 3, 3), (6, 3, 3), (5, 2, 1), (4, 3, 2), (3, 3, 1), (2, 5, 1)]
    sizes += [(3, 3, 2), (1, 2, 3)]  # too short by less than a stride
    sizes += [(3, 1, 1), (12, 2, 4), (rng.randint(15, 30), rng.randint(2, 6), rng.randint(2, 5))]
    for length, width, stride in sizes:
        yield {"ids": ints(random_rows(rng, [length])[0]), "width": width, "stride": stride}
    yield {"ids": ints([0, 7, 7, 0, 2**24 + 1, 0]), "width": 2, "stride": 1}  # beyond float32


def _windows(ids: Tensor, width: int, stride: int) -> Items:
    items, start = [], 0
    while start + width < len(ids):
        positions = range(start, start + width)
        items.append((ints([ids[p] for p in positions]), ints([ids[p + 1] for p in positions])))
        start += stride
    return _named(items)


def _use_windows(answer: Any, ids: Tensor, width: int, stride: int) -> Items:
    expected = _windows(ids, width, stride)
    dataset = answer(ids, width, stride)
    if (length := _length(dataset)) != len(expected):
        disputed, too_many = min(length, len(expected)), length > len(expected)
        raise Wrong(
            "too-many-windows" if too_many else "too-few-windows",
            f"len(dataset) should be {len(expected)}, but yours is {length}.",
            f"Window {disputed} starts at position {disputed * stride}, so its last target is at "
            f"position {disputed * stride + width}. The ids end at position {len(ids) - 1}, so it "
            + ("does not fit." if too_many else "fits, but you leave it out."),
        )
    return _read(dataset, expected)


WINDOW_DATASET = Exercise(
    id="window-dataset",
    name="WindowDataset",
    parameters=("ids", "width", "stride"),
    cases=_window_cases,
    expected=_windows,
    run=_use_windows,
    mistakes=[
        _NOT_A_PAIR,
        Mistake(
            "stride-ignored",
            "Your windows start one position apart. `index` counts windows, not positions: window "
            "i starts at i * stride.",
            gives=lambda ids, width, stride: _windows(ids, width, 1),
        ),
        Mistake(
            "targets-not-shifted",
            "Your targets are the inputs themselves, so a model would learn to copy. Each target "
            "is the token one position later.",
            when=lambda t: all(same((e[0], e[0]), got) for e, got in _pairs(t)),
        ),
        Mistake(
            "one-target",
            "You give only the token after the window. Every input has a target, so there are "
            "`width` of them.",
            when=lambda t: all(same(e[1][-1], got[1].squeeze()) for e, got in _pairs(t)),
        ),
        Mistake(
            "negative-length",
            "These ids are too short for any window, and your formula goes below zero. The length "
            "should then be 0.",
            raises=r"__len__\(\) should return >= 0",
        ),
        Mistake(
            "float-length",
            "A length or a position must be an int, and `/` always gives a float.",
            raises="'float' object cannot be interpreted as an integer",
        ),
    ],
    hints=(
        "How many tokens does one window need, inputs and targets together? So where is the last "
        "place that it can start?",
        "Work out all the start positions once. The length is their number, and an item is two "
        "slices, the second one position later than the first.",
        "`range(0, stop, stride)` can hold the starts. It has a `len` that is never negative, and "
        "it raises `IndexError` past its end.",
    ),
)


# standardise-splits


def _split_cases(rng: Random) -> Iterator[Inputs]:
    def rows(number: int, columns: int) -> Tensor:
        return floats([rng.sample(range(-20, 40), number) for _ in range(columns)]).T / 4

    yield {
        "training": floats([[1, 10], [3, 40], [5, 70]]),
        "held_out": floats([[5, 40], [9, 100]]),
    }
    yield {"training": floats([[0.25], [0.5], [1.5]]), "held_out": floats([[0.5], [30]])}
    yield {"training": rows(4, 3), "held_out": rows(1, 3)}
    yield {"training": rows(3, 3), "held_out": rows(3, 3)}
    yield {"training": rows(7, 4), "held_out": rows(5, 4)}


def _scaled(rows: Tensor, by: Tensor, spread: Callable[..., float] = statistics.stdev) -> Tensor:
    columns = [(statistics.fmean(column), spread(column)) for column in by.T.tolist()]
    return floats([[(x - m) / s for x, (m, s) in zip(row, columns)] for row in rows.tolist()])


def _standardised(
    training: Tensor, held_out: Tensor, spread: Callable[..., float] = statistics.stdev
) -> tuple[Tensor, Tensor]:
    return _scaled(training, training, spread), _scaled(held_out, training, spread)


STANDARDISE_SPLITS = Exercise(
    id="standardise-splits",
    cases=_split_cases,
    expected=_standardised,
    parts=("training", "held_out"),
    mistakes=[
        Mistake(
            "own-statistics",
            "You scale the held-out rows by their own mean and deviation. A row's result then "
            "depends on which rows came with it. Use the training statistics for both.",
            gives=lambda training, held_out: [_scaled(x, x) for x in (training, held_out)],
        ),
        Mistake(
            "pooled",
            "Your statistics come from both splits together, so the held-out rows have leaked "
            "into the training data. Measure the training rows only.",
            gives=lambda training, held_out: [
                _scaled(x, torch.cat([training, held_out])) for x in (training, held_out)
            ],
        ),
        Mistake(
            "measured-after-scaling",
            "The held-out rows come back as they were. Did you scale them? If so, you may have "
            "measured the training rows after scaling those, when their mean was already 0 and "
            "their deviation 1.",
            gives=lambda training, held_out: (_scaled(training, training), held_out),
        ),
        Mistake(
            "one-mean-for-all",
            "You use one mean and one deviation for the whole table. Each column has its own "
            "units, so it needs its own: reduce over the rows only.",
            gives=lambda training, held_out: [
                (x - training.mean()) / training.std() for x in (training, held_out)
            ],
        ),
        Mistake(
            "variance",
            "You divide by the variance. The standard deviation is its square root.",
            gives=partial(_standardised, spread=statistics.variance),
        ),
        Mistake(
            "divided-by-n",
            "Your deviation divides by N, as NumPy's does. That is a fair choice at work, but "
            "this exercise asks for torch's default, which divides by N - 1.",
            gives=partial(_standardised, spread=statistics.pstdev),
        ),
        Mistake(
            "shapes-clash",
            "Two shapes do not line up. Both splits need one mean and one deviation for each "
            "column, which is shape [D]. Print the shapes of yours: which axis do you reduce over?",
            raises="must match the size of tensor",
        ),
    ],
    hints=(
        "Next year one new penguin arrives. Which mean do you subtract from its mass?",
        "Measure each column of `training` once, and put both splits through the same subtraction "
        "and division.",
        "`training.mean(dim=0)` and `training.std(dim=0)` are `[D]`, which lines up with the "
        "columns of either split.",
    ),
)


LESSON = Lesson(
    exercises=[TEXT_DATASET, END_TOKEN_DATASET, IMAGE_DATASET, WINDOW_DATASET, STANDARDISE_SPLITS],
    predictions={
        "loop-past-len": Question(
            "`len(squares)` is 4. How many items does `for item in squares` give?",
            {
                "Four": "A `DataLoader` would give four. A `for` loop never asks for the length.",
                "None: it raises an error": "`__getitem__` is all that Python needs in order to "
                "loop.",
                "It never stops": "The loop asks for item 0, 1, 2 and so on until it meets an "
                "`IndexError`, and this class never raises one.",
            },
            right="It never stops",
        ),
        "subset-transform": Question(
            "We split one dataset in two, then set `training_part.dataset.transform`. Which part "
            "gets the transform?",
            {
                "The training part": "That is the intention, but a part holds no data and no "
                "transform of its own.",
                "Both parts": "Each part is a list of indices into the same dataset, and that is "
                "what we changed.",
                "Neither part": "The parts are not copies, so they do see a later change.",
            },
            right="Both parts",
        ),
    },
    quiz=[
        Question(
            "Your dataset crops each image at random. Where should the cropping happen?",
            {
                "In `__init__`, once for each image": "Each image would keep one crop for the "
                "whole of training.",
                "In `__getitem__`, on every call": "Each epoch then sees a new crop, which is "
                "the point of making it random.",
                "In `__getitem__`, keeping the first result": "A kept result is as frozen as one "
                "made in `__init__`. Keep only what comes before the random step.",
            },
            right="In `__getitem__`, on every call",
        ),
        Question(
            "`self.rows` is a float tensor, and `row = self.rows[index]`. Which line leaves the "
            "stored rows as they were?",
            {
                "`row = row - mean`": "`-` makes a new tensor, and the name moves to that one.",
                "`row -= mean`": "This works in place, and `row` is a view of the stored tensor.",
                "`row[:] = row - mean`": "The right side is new, but it is then written into the "
                "view, and so into the stored tensor.",
            },
            right="`row = row - mean`",
        ),
        Question(
            "You cut a book into overlapping windows. How do you hold some out?",
            {
                "Use `random_split` on the windows": "Neighbouring windows share most of their "
                "tokens, so the model trains on nearly all the held-out text.",
                "Hold out every tenth window": "Each one still overlaps the training windows on "
                "either side of it.",
                "Split the book, then cut windows": "No position is then on both sides of the "
                "split.",
            },
            right="Split the book, then cut windows",
        ),
        Question(
            "A trained model is sent 20 new rows. Whose mean and deviation standardise them?",
            {
                "Those of the 20 new rows": "If the 20 are all heavy birds, this makes them look "
                "average.",
                "Those of the training rows": "The model learnt on that scale. Save the two with "
                "its weights.",
                "Those of old and new together": "The scale would move with every arrival, while "
                "the model stayed as it was.",
            },
            right="Those of the training rows",
        ),
    ],
)
