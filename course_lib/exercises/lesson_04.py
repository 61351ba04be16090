"""Lesson 04: the list-transpose pitfall."""

from collections.abc import Iterator
from itertools import cycle
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import default_collate

from course_lib.checking.cases import floats, random_floats
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial

Label = list[float]
Samples = list[tuple[Tensor, Label]]

_GUESSED_DTYPE = (
    "These labels hold only ints, so torch guessed int64. The next ones may hold a float, and the "
    "loss wants floats every time. Ask for the dtype."
)
_DOUBLE = (
    "Python's floats have 64 bits, and both NumPy and default_collate keep them so. Models work in "
    "float32, and an Apple GPU has no float64 at all. Ask for the dtype."
)
_RESHAPED = (
    "The shape is right, but the numbers are still in column order, so each row mixes several "
    "samples. reshape and view cut the same sequence into new rows. They cannot swap two axes."
)


def _label_sets(rng: Random) -> Iterator[list[Label]]:
    yield [[1, 2.5, 3], [4, 5.0, 6]]
    yield [[0, 1, 0], [1, 0, 0]]  # no float anywhere
    yield [[0, 1.0, 0, 0]]
    yield [[0.5], [2], [-3]]
    yield [[0.25]]
    yield [[0, 1.0, 0], [0, 0, 1.0], [0, 1.0, 0]]  # square, so a transpose keeps the shape
    yield [[0, 1, 0], [0.1, 0.7, 0.2]]  # the first label says nothing of the rest
    yield [[-100, 0, 3751.5], [1, -1, 0.001]]
    yield [[0, 1.0, 0, 0]] * 6
    for size, width in ((4, 4), (7, 5)):
        yield random_floats(rng, size, width).tolist()


def _sample_sets(rng: Random) -> Iterator[Samples]:
    shapes = cycle([(1, 2), (2, 2), (1, 2, 3), (3, 1, 2), (2, 3, 2, 2)])
    for labels, shape in zip(_label_sets(rng), shapes):
        yield [(random_floats(rng, *shape), label) for label in labels]
    yield [(torch.tensor([[n, 255]], dtype=torch.uint8), [n, 0.5, 1]) for n in (3, 0)]


# label-dataset


def _dataset_cases(rng: Random) -> Iterator[Inputs]:
    for samples in _sample_sets(rng):
        yield {"images": [x for x, _ in samples], "labels": [y for _, y in samples]}


def _contents(dataset: Any, size: int) -> dict[str, Any]:
    return {"len(dataset)": len(dataset), **{f"dataset[{i}]": dataset[i] for i in range(size)}}


def _mended(images: list[Tensor], labels: list[Label]) -> dict[str, Any]:
    return _contents([(x, floats(y)) for x, y in zip(images, labels)], len(images))


def _labels_given(trial: Trial) -> list[Any]:
    return [trial.got[f"dataset[{i}]"][1] for i in range(len(trial.inputs["labels"]))]


LABEL_DATASET = Exercise(
    id="label-dataset",
    name="LabelDataset",
    cases=_dataset_cases,
    parameters=("images", "labels"),
    run=lambda answer, images, labels: _contents(answer(images, labels), len(images)),
    expected=_mended,
    mistakes=[
        Mistake(
            "still-a-sequence",
            "The loader transposes every list and tuple, whatever is in it. The whole label has "
            "to be one tensor.",
            when=lambda t: isinstance(_labels_given(t)[0], list | tuple),
        ),
        Mistake(
            "class-index",
            "You reduced the label to one number. A label may hold several scores, so keep them "
            "all.",
            when=lambda t: (
                len(t.inputs["labels"][0]) > 1 and torch.tensor(_labels_given(t)).ndim == 1
            ),
        ),
        Mistake(
            "dtype-guessed",
            _GUESSED_DTYPE,
            when=lambda t: all(
                got.dtype == torch.tensor(label).dtype == torch.int64
                for got, label in zip(_labels_given(t), t.inputs["labels"])
            ),
        ),
        Mistake("float64", _DOUBLE, when=lambda t: _labels_given(t)[0].dtype == torch.float64),
        Mistake(
            "every-label",
            "Each item carries the labels of the whole data set. Pick out the one at this index.",
            when=lambda t: _labels_given(t)[0].equal(floats(t.inputs["labels"])),
        ),
    ],
    hints=(
        "Which kind of value does the loader stack whole, instead of taking it apart?",
        "Look up the image and the label at this index, and make the label a tensor. Choose its "
        "dtype yourself, since a label may hold only ints.",
        "`torch.tensor(..., dtype=torch.float32)`.",
    ),
)


# label-collate


def _collated(samples: Samples) -> tuple[Tensor, Tensor]:
    images = torch.tensor([image.tolist() for image, _ in samples], dtype=samples[0][0].dtype)
    return images, floats([label for _, label in samples])


def _reshaped(labels: Tensor) -> Tensor:
    return labels.T.reshape(labels.shape)


LABEL_COLLATE = Exercise(
    id="label-collate",
    cases=lambda rng: ({"samples": samples} for samples in _sample_sets(rng)),
    expected=_collated,
    parts=("images", "labels"),
    mistakes=[
        Mistake(
            "still-transposed",
            "That is the pitfall itself: one tensor for each position in the label. "
            "default_collate does this to lists, so make the labels a tensor yourself.",
            gives=lambda samples: (None, default_collate([label for _, label in samples])),
        ),
        Mistake(
            "labels-transposed",
            "Your labels are [C, B]: each sample runs down a column. With B equal to C nothing "
            "would raise, and each image would get the wrong label. Row i must be sample i.",
            gives=lambda samples: (None, _collated(samples)[1].T),
        ),
        Mistake(
            "reshaped", _RESHAPED, gives=lambda samples: (None, _reshaped(_collated(samples)[1]))
        ),
        Mistake(
            "tensor-of-tensors",
            "torch.tensor reads lists of numbers, and cannot join a list of tensors. torch.stack "
            "does that, along a new first axis.",
            raises="only one element tensors can be converted",
        ),
        Mistake(
            "stack-of-lists",
            "torch.stack joins tensors, and each label is still a list. torch.tensor reads a list "
            "of lists.",
            raises="expected Tensor as element .* but got list",
        ),
        Mistake(
            "images-joined",
            "You joined the images along an axis that they already had, as torch.cat does. A "
            "batch needs a new axis in front.",
            gives=lambda samples: (torch.cat([image for image, _ in samples]),),
        ),
        Mistake(
            "images-converted",
            "You changed the dtype of the images. Only the labels are to be float32: a later step "
            "may rely on uint8 to know that the pixels run up to 255.",
            gives=lambda samples: (_collated(samples)[0].float(),),
        ),
        Mistake(
            "dtype-guessed",
            _GUESSED_DTYPE,
            gives=lambda samples: (None, torch.tensor([label for _, label in samples])),
        ),
        Mistake("float64", _DOUBLE, when=lambda t: t.got[1].dtype == torch.float64),
        Mistake(
            "fractions-lost",
            "The labels were ints at some point, which cut off their fractions. A label may hold "
            "a score such as 0.7.",
            when=lambda t: (
                t.got[1].equal(t.expected[1].trunc()) and not t.got[1].equal(t.expected[1])
            ),
        ),
    ],
    hints=(
        "One transpose is wanted, from a list of pairs to a pair of lists. Which one is not?",
        "Split the samples into images and labels. The images are tensors, which need a new axis "
        "in front. The labels are already a table with one row for each sample.",
        "`zip(*samples)` splits them. Then use `torch.stack` for the images, and `torch.tensor` "
        "with `dtype=` for the labels.",
    ),
)


# recover-labels


def _label_of(batch: Any, sample: int) -> Any:
    if isinstance(batch, Tensor):
        return batch[sample].item()
    return [_label_of(part, sample) for part in batch]


def _recovered(batch: Any) -> Tensor:
    first = batch
    while isinstance(first, list):
        first = first[0]
    return floats([_label_of(batch, sample) for sample in range(len(first))])


_DTYPE_KEPT = Mistake(
    "dtype-kept",
    "Every number is in its place, but the dtype is still the one that default_collate chose: "
    "int64 for Python's ints and float64 for its floats. Convert the result.",
    when=lambda t: t.got.dtype in (torch.int64, torch.float64) and t.got.float().equal(t.expected),
)

RECOVER_LABELS = Exercise(
    id="recover-labels",
    cases=lambda rng: ({"columns": default_collate(labels)} for labels in _label_sets(rng)),
    expected=lambda columns: _recovered(columns),
    mistakes=[
        Mistake(
            "still-transposed",
            "You made each tensor a row, which gives [C, B]. Each holds one number from every "
            "sample, so it has to become a column.",
            when=lambda t: t.got.shape != t.expected.shape and t.got.float().equal(t.expected.T),
        ),
        Mistake("reshaped", _RESHAPED, gives=lambda columns: _reshaped(_recovered(columns))),
        Mistake(
            "square-left-alone",
            "You transpose only when the shape looks wrong. With B equal to C it looks right, and "
            "the labels are transposed all the same.",
            when=lambda t: len(t.got) == t.got.shape[1] and t.got.equal(t.expected.T),
        ),
        Mistake(
            "joined",
            "You laid the tensors end to end, as torch.cat does. They belong side by side, along "
            "a new axis.",
            when=lambda t: t.expected.shape[0] > 1 and t.got.float().equal(t.expected.T.flatten()),
        ),
        _DTYPE_KEPT,
    ],
    hints=(
        "Where in `columns` are the numbers of sample 0?",
        "Each tensor is one column of the result. Stack them along a new second axis, or stack "
        "them as rows and swap the two axes. Then see to the dtype.",
        "`torch.stack` takes `dim=`, the place of the new axis. `.float()` gives float32.",
    ),
)


# recover-nested


def _nested_cases(rng: Random) -> Iterator[Inputs]:
    label_sets: list[list[Any]] = [
        [[[1, 2, 3], [4, 5, 6]], [[7, 8, 9], [10, 11, 12]]],
        [[[0, 0.5]], [[2, 1.5]], [[4, 2.5]]],
        [[1, 2.5, 3], [4, 5.0, 6]],
    ]
    shapes = [(1, 2, 1), (3, 3, 3), (3, 2, 4), (2, 3, 1, 4), (2, 2, 2, 2, 2), (2, 1, 2, 1, 3, 1, 2)]
    for labels in label_sets + [random_floats(rng, *shape).tolist() for shape in shapes]:
        yield {"batch": default_collate(labels)}


def _batch_last(batch: Any) -> Tensor:
    return _recovered(batch).movedim(0, -1)


RECOVER_NESTED = Exercise(
    id="recover-nested",
    cases=_nested_cases,
    expected=_recovered,
    mistakes=[
        Mistake(
            "batch-last",
            "You stacked the lists as they stand, which leaves the batch axis last. It has to "
            "come first.",
            gives=_batch_last,
        ),
        Mistake(
            "axes-reversed",
            "The batch axis is in front, but the label's own axes have changed places. Move the "
            "batch axis alone, and keep the others in their order.",
            when=lambda t: (
                t.got.float().equal(t.expected.transpose(1, 2))
                and not t.got.float().equal(t.expected)
            ),
        ),
        Mistake(
            "reshaped",
            _RESHAPED,
            gives=lambda batch: _batch_last(batch).reshape(_recovered(batch).shape),
        ),
        Mistake(
            "depth-assumed",
            "That line met a list where it needs a tensor, or the other way round. The lists can "
            "have any depth: ask of each item whether it is a tensor yet, and if not, treat it as "
            "a smaller batch.",
            raises="but got list|tuple of Tensors, not Tensor|'list' object has no attr",
        ),
        _DTYPE_KEPT,
    ],
    hints=(
        "Suppose that each item of the list had already been recovered, as `[B, ...]`. How would "
        "you put them together?",
        "Let the function call itself. A tensor is done, but for its dtype. For a list, recover "
        "each item, and stack the results along a new axis just after the batch axis.",
        "`isinstance(batch, torch.Tensor)` ends the recursion, and `torch.stack(..., dim=1)` does "
        "the rest.",
    ),
)


LESSON = Lesson(
    exercises=[LABEL_DATASET, LABEL_COLLATE, RECOVER_LABELS, RECOVER_NESTED],
    predictions={
        "list-label-batch": Question(
            "Each label is `[0, 1.0, 0, 0]`, and the batch has 6 samples. What is `clip_labels`?",
            {
                "One tensor of shape `[6, 4]`": "That is what nearly everyone expects. It would "
                "be, if each label were a tensor.",
                "A list of 6 tensors of 4": "That would be one item for each sample. The loader "
                "groups by position in the list instead.",
                "A list of 4 tensors of 6": "Each position in the list is collated by itself, "
                "across all 6 samples.",
            },
            right="A list of 4 tensors of 6",
        ),
        "square-label-batch": Question(
            "The labels are lists of 10, and the batch size is 10. What does the loss make of "
            "`torch.stack(labels).float()`?",
            {
                "It runs, on the wrong labels": "The targets are still `[C, B]`, but that is now "
                "the same shape as `[B, C]`.",
                "It runs, on the right labels": "The shape is right, but row 0 still holds the "
                "first number of every label.",
                "It raises, as it did before": "It raised because the shapes differed. A square "
                "has the same shape either way round.",
            },
            right="It runs, on the wrong labels",
        ),
    },
    quiz=[
        Question(
            "A sample's label is the box `(x, y, width, height)`, a tuple of floats. In a default "
            "batch of 8, what is `labels[0]`?",
            {
                "The box of the first sample": "It would be if the box were a tensor. A tuple is "
                "transposed just as a list is.",
                "The `x` of all 8 samples": "The tuple is read as four fields, and `x` is the "
                "first.",
                "The `x` of the first sample": "That is `labels[0][0]`. `labels[0]` is a tensor "
                "of 8.",
            },
            right="The `x` of all 8 samples",
        ),
        Question(
            "Why does `default_collate` transpose lists at all?",
            {
                "It takes each item for a separate field": "The same rule splits `(image, label)` "
                "pairs into images and labels.",
                "Recurrent layers want the time axis first": "They do by default, but "
                "`default_collate` knows nothing of time. It puts the batch first in a tensor.",
                "The list mixes ints with floats": "That only explains the mixed dtypes. A list "
                "of floats is transposed too.",
            },
            right="It takes each item for a separate field",
        ),
        Question(
            "`torch.stack(labels).reshape(B, C)` stops the shape error. Is the batch mended?",
            {
                "Yes, at any batch size": "The shape is, but the numbers are still in column "
                "order.",
                "Only when `B` equals `C`": "Then the reshape does nothing, and the labels stay "
                "transposed.",
                "No, the rows mix samples": "`reshape` keeps the order of the numbers. Stack with "
                "`dim=1` instead.",
            },
            right="No, the rows mix samples",
        ),
        Question(
            "Your batch size and label length are both 16. Which test finds transposed labels?",
            {
                "Assert that their shape is `[16, 16]`": "A transposed square passes that.",
                "Compare each row with its sample": "This looks at where the numbers went, so it "
                "works when the shape cannot tell.",
                "See that accuracy is better than guessing": "It was with the bug too, because "
                "the diagonal survives.",
            },
            right="Compare each row with its sample",
        ),
    ],
)
