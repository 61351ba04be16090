"""Lesson 08: debugging a batch."""

from collections import UserDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from course_lib.checking.cases import ints, padded, random_floats, random_rows
from course_lib.checking.exercise import Exercise, Inputs, Lesson, Mistake, Question, Trial, Wrong
from course_lib.checking.render import brief, kind_of

Features = list[dict[str, Any]]
Batch = dict[str, Any]


@dataclass(frozen=True)
class _Collator:
    """A collate function that reads well in a verdict."""

    description: str
    function: Callable[[Any], Any]

    def __repr__(self) -> str:
        return f"<{self.description}>"

    def __call__(self, samples: Any) -> Any:
        return self.function(samples)


# odd-samples


def _odd_cases(rng: Random) -> Iterator[Inputs]:
    def x(*shape: int) -> Batch:
        return {"x": random_floats(rng, *shape)}

    def pair(first: Batch, second: Batch) -> Batch:
        return {"x": first["x"], "y": second["x"]}

    y = {"y": ints(1)}
    lists: list[list[Batch | None]] = [
        [x(2), x(2), x(3)],
        [x(3), x(2), x(2)],
        [x(2)],
        [x(2), {"x": ints([4, 2])}, x(2)],
        [x(1) | y, x(1), x(1) | y],
        [x(1), x(1) | y, x(1)],
        [x(1), {"z": x(1)["x"]}, x(1)],
        [x(1) | y, y | x(1), x(1) | y],
        [x(1) | y, x(1) | {"y": ints([1])}, x(1) | y],
        [x(1, 2), x(2, 1), x(1, 3), x(1, 2), x(2)],  # the usual schema need not be a majority
        [x(1), {}, x(1), {"x": x(1)["x"].double()}],
        # The commonest shape and the commonest dtype need not make the commonest schema.
        [x(1), x(1), {"x": ints([1, 2])}, {"x": ints([1, 2, 3])}, {"x": ints([1, 2, 3, 4])}],
        [x(1), {"x": ints([1]).int()}, x(1)],  # another dtype of the same size
        [x(1) | y, x(2) | y, x(1) | y],
        [{}, x(1), {}],
        # The same keys, shapes and dtypes, but paired up differently.
        [pair(x(1), x(2)), pair(x(1), x(2)), pair(x(2), x(1))],
        [pair(x(), {"x": ints(1)}), pair({"x": ints(1)}, x()), pair(x(), {"x": ints(1)})],
        # None comes after every other kind of fault, so that a failure here is about None.
        [x(2), None, x(2)],
        [None, None, x(2), None],
        [None, x(3), x(2), x(2)],
        [x(2), x(3), None, x(2), x(1)],
    ]
    odd = {rng.randint(2, 7), 8, 17}  # a set does not give these in rising order
    for samples in [*lists, [x(3 if index in odd else 2) for index in range(18)]]:
        yield {"samples": samples}


def _form(sample: Batch) -> Any:
    return {key: (value.shape, value.dtype) for key, value in sample.items()}


def _odd(
    samples: list[Batch | None], form: Callable[[Batch], Any] = _form, by_first: bool = False
) -> list[int]:
    forms = [form(sample) for sample in samples if sample is not None]
    usual = forms[0] if by_first else max(forms, key=forms.count)
    return [i for i, sample in enumerate(samples) if sample is None or form(sample) != usual]


ODD_SAMPLES = Exercise(
    id="odd-samples",
    cases=_odd_cases,
    expected=_odd,
    forbids=("course_lib.doctor",),
    mistakes=[
        Mistake(
            "first-is-usual",
            "You measure every sample against the first, as torch does. When the first is the odd "
            "one, that blames all the others. Count the schemas.",
            gives=partial(_odd, by_first=True),
        ),
        Mistake(
            "dtype-ignored",
            "These samples differ only in dtype. That is the fault that stacks without an error, "
            "so the schema has to include it.",
            gives=partial(_odd, form=lambda sample: {k: v.shape for k, v in sample.items()}),
        ),
        Mistake(
            "keys-ignored",
            "These samples differ in their keys, and collate looks fields up by name. The schema "
            "has to include the keys.",
            when=lambda t: t.got == [] and len({frozenset(s) for s in t.inputs["samples"]}) > 1,
        ),
        Mistake(
            "key-order",
            "The same keys in another order are the same schema: collate looks fields up by name. "
            "Sort them, or use a set.",
            gives=partial(_odd, form=lambda sample: list(_form(sample).items())),
        ),
        Mistake(
            "none-mishandled",
            "Lists without None came out right. None is always odd, however many there are. It has "
            "no vote on the usual schema, and it still takes up an index.",
            when=lambda t: None in t.inputs["samples"] and t.got == sorted(t.got),
        ),
        Mistake(
            "none-read",
            "That line met a None. If it is a sample, it has no fields: deal with it before you "
            "take its schema. If not, look for a call that returns nothing, as `.sort()` does.",
            raises="'NoneType' object",
        ),
        Mistake(
            "unhashable",
            "Counter and set need hashable values. Make the schema a tuple or a frozenset.",
            raises="unhashable",
        ),
    ],
    hints=(
        "If sample 0 might be the odd one, how can you tell what is usual?",
        "Turn each dict into a value that can be compared and counted: its (key, shape, dtype) "
        "triples, in no order. Find the commonest, then list the indices that differ.",
        "A `frozenset` of triples can be counted, and `Counter(schemas).most_common()` puts the "
        "commonest first.",
    ),
)


# skip-none


@dataclass(frozen=True)
class _Refuses:
    """A collate function that always raises."""

    error: type[Exception]

    def __repr__(self) -> str:
        return f"<always raises {self.error.__name__}>"

    def __call__(self, samples: Any) -> Any:
        raise self.error("these samples cannot be collated")


def _wrap(samples: Any) -> Batch:
    if not isinstance(samples, list):
        raise TypeError(f"collate takes a list, and was given {kind_of(samples)}")
    if not samples:
        raise IndexError("collate was given an empty list")
    return {"batch": samples[:]}


_WRAPS = _Collator("gives {'batch': samples}, and raises on an empty list", _wrap)
_RAISED = "the error from collate"


def _skip_cases(rng: Random) -> Iterator[Inputs]:
    mixed = [*rng.sample(range(1, 99), 5), None, None]
    lists: list[list[Any]] = [
        [4, None, 7],
        [None, None],
        [None],
        [9, 3, 9],
        [None, None, 5, None],
        [0, None, 2],
        [0, None],
        ["", [], None],
        [],
        [False, "None", None],
        [ints([1, 2]), None, ints([3, 4])],
        [np.array([1, 2]), None],
        [{"x": 1, "y": None}, None],
        rng.sample(mixed, len(mixed)),
    ]
    for samples in lists:
        yield {"samples": samples, "collate": _WRAPS}
    yield {"samples": [2, None, -2], "collate": _Collator("gives sum(samples)", sum)}
    for error in (RuntimeError, IndexError, TypeError, ValueError, KeyError):
        yield {"samples": [4, None], "collate": _Refuses(error)}


def _skipped(samples: list[Any], collate: _Collator | _Refuses) -> Any:
    if isinstance(collate, _Refuses):
        return _RAISED
    kept = [sample for sample in samples if sample is not None]
    return collate(kept) if kept else None


def _run_skip(answer: Any, samples: list[Any], collate: _Collator | _Refuses) -> Any:
    if not isinstance(collate, _Refuses):
        return answer(samples, collate)
    try:
        answer(samples, collate)
    except Exception:  # Raising another error in its place hides nothing.
        return _RAISED
    raise Wrong(
        "error-hidden",
        "collate raised, and your answer hid the error.",
        "Any fault in the data would now skip its whole batch in silence. Test for an empty list, "
        "and catch nothing.",
    )


SKIP_NONE = Exercise(
    id="skip-none",
    cases=_skip_cases,
    expected=_skipped,
    run=_run_skip,
    parameters=("samples", "collate"),
    mistakes=[
        Mistake(
            "empty-batch",
            "collate was given an empty list. It should get every sample that is not None. Return "
            "None if there are none: with small batches, or a folder of broken files, that does "
            "happen.",
            raises="given an empty list",
        ),
        Mistake(
            "not-a-list",
            "A collate function indexes its samples and takes their len, so it needs a list. Call "
            "it once, on a list of all the samples that are kept.",
            raises="collate takes a list",
        ),
        Mistake(
            "none-kept",
            "A None reached collate. Build a new list without them. Removing items from a list "
            "while looping over it is not safe, since the loop skips some.",
            when=lambda t: any(sample is None for sample in t.got["batch"]),
        ),
        Mistake(
            "falsy-dropped",
            "0 is a real sample, but `if sample`, `any` and `filter(None, ...)` take it for "
            "nothing. Ask `is not None`.",
            when=lambda t: 0 in t.inputs["samples"] and (t.got is None or 0 not in t.got["batch"]),
        ),
        Mistake(
            "batch-given-up",
            "Your result is None, though a sample is left. None is only for a batch with no "
            "samples. Otherwise return what collate gives, whatever that is.",
            when=lambda t: t.got is None,
        ),
        Mistake(
            "refilled",
            "collate got more samples than are left. Do not fill the gaps: a repeated sample would "
            "count twice, and a made-up one is not data. Let the batch be smaller.",
            when=lambda t: len(t.got["batch"]) > len(t.expected["batch"]),
        ),
    ],
    hints=(
        "Which samples should go, exactly? And what if that is all of them?",
        "Build a new list without the Nones. Call `collate` only if it has something in it.",
        "`sample is not None` keeps a 0 and works on a tensor, where `if sample` does neither.",
    ),
)


# failing-fields


def _pad_and_convert(features: Features) -> Batch:
    """Like DataCollatorWithPadding, without the seconds that importing it takes."""
    batch = {"input_ids": ints(padded([feature["input_ids"] for feature in features], 0))}
    for key in features[0]:
        column = [feature[key] for feature in features]
        batch[key] = torch.tensor(padded(column, 0) if key in ("input_ids", "mask") else column)
    return batch


_PADS = _Collator("pads input_ids and mask, and calls torch.tensor on each field", _pad_and_convert)


def _wants_both_ends(features: Features) -> Features:
    if ("start" in features[0]) != ("end" in features[0]):
        raise LookupError("a span needs both of its ends")
    return features


_SPANS = _Collator("raises if it has only one of start and end", _wants_both_ends)


def _field_cases(rng: Random) -> Iterator[Inputs]:
    def case(lengths: list[int], **columns: list[Any]) -> Inputs:
        columns["input_ids"] = random_rows(rng, lengths)
        features = [dict(zip(columns, values)) for values in zip(*columns.values())]
        return {"features": features, "collate": _PADS}

    yield case([2, 1], label=[1, 0], text=["a b", "c"])
    yield case([2, 1], label=[1, 0])
    yield case([2, 1], tags=[[0, 1], [2]], label=[1, 0])
    yield case([1, 2], text=["a", "b c"], label=[0, 1], author=["x", "y"])
    yield case([2, 1], mask=[[1, 1], [1]], pair=[[3, 4], [5, 6]])
    yield case([1, 1, 1], weight=[0.5, 1.0, None], row=[0, 1, 2])
    yield case([1, 1, 1], weight=[0.5, None, 1.0])
    yield case([1] * 7, weight=[0.5] * 6 + [None])
    yield case([1, 1], extra=[[1], 2])
    yield case([2], tags=[[0, 1]])
    yield case([1, 2])
    yield case([1, 2], id=["a", "b"], label=["yes", "no"], labels=[[0], [1, 2]])
    first, second = case([1, 1], text=["a", "b"], author=["x", "y"])["features"]
    yield {"features": [first, dict(reversed(second.items()))], "collate": _PADS}
    yield case([2], start=[0], label=[1], end=[1]) | {"collate": _SPANS}
    name = f"note_{rng.randrange(100)}"
    yield case([3, 1], text=[1, 2], **{name: ["a", "b"]})


def _failing(features: Features, collate: _Collator) -> list[str]:
    failing = []
    for key in features[0]:
        try:
            collate([{name: f[name] for name in ("input_ids", key)} for f in features])
        except Exception:
            failing.append(key)
    return failing


FAILING_FIELDS = Exercise(
    id="failing-fields",
    cases=_field_cases,
    expected=_failing,
    forbids=("course_lib.doctor",),
    mistakes=[
        Mistake(
            "first-only",
            "You stop at the first field that fails, as the library's message does. There can be "
            "more.",
            gives=lambda features, collate: _failing(features, collate)[:1],
        ),
        Mistake(
            "one-sample",
            "A ragged field is fine in any one feature, and fails only beside others. Give collate "
            "all the features together.",
            gives=lambda features, collate: _failing(features[:1], collate),
        ),
        Mistake(
            "first-features-only",
            "One bad value is enough to make a field fail, and it can be in any feature. Only "
            "collate can tell, and only if it gets all of them as they are.",
            when=lambda t: t.expected == ["weight"] and t.got == [],
        ),
        Mistake(
            "field-untried",
            "A field that fails is missing. Try every field, whatever its name and place, with "
            "input_ids and nothing else. Give collate all the features together.",
            when=lambda t: isinstance(t.got, list) and set(t.got) < set(t.expected),
        ),
        Mistake(
            "sound-field-blamed",
            "You blame a field that collate can handle. Each trial needs input_ids and just one "
            "other field, and only collate can say whether that fails.",
            when=lambda t: isinstance(t.got, list) and set(t.got) > set(t.expected),
        ),
        Mistake(
            "error-escaped",
            "That error came from collate, and is the very sign that you are looking for. Its type "
            "depends on the field, so catch Exception.",
            raises="too many dimensions|real number|infer dtype|expected sequence|not a sequence"
            "|both of its ends",
        ),
    ],
    hints=(
        "If a batch has only input_ids and one other field, and it fails, which is to blame?",
        "For each other key, build new, smaller features, and see whether `collate` raises on the "
        "whole list of them.",
        '`{"input_ids": f["input_ids"], key: f[key]}` cuts one feature down. Put the call in '
        "`try` and `except Exception`.",
    ),
)


# removed-columns


class _Plain(nn.Module):
    parameter_names = ("input_ids", "labels")

    def forward(self, input_ids: Tensor, labels: Tensor) -> Tensor:
        loss = (input_ids - labels).sum()
        return loss

    def __repr__(self) -> str:
        return "<forward(input_ids, labels)>"


class _Open(nn.Module):
    parameter_names = ("pixels", "mask", "weight")

    def forward(self, pixels: Any, mask: Any = None, *, weight: Any = None, **kwargs: Any) -> Any:
        return pixels

    def __repr__(self) -> str:
        return "<forward(pixels, mask=None, *, weight=None, **kwargs)>"


def _column_cases(rng: Random) -> Iterator[Inputs]:
    yield {"model": _Plain(), "columns": ["input_ids", "text"]}
    yield {"model": _Plain(), "columns": ["label", "input_ids"]}
    yield {"model": _Plain(), "columns": ["label_ids", "labels"]}
    yield {"model": _Open(), "columns": ["pixels", "text"]}
    yield {"model": _Open(), "columns": ["weight", "mask", "weights"]}
    yield {"model": _Plain(), "columns": ["text", "loss", "input", "label_text", "author", "self"]}
    yield {"model": _Plain(), "columns": ["ids", "Label", "labels", "Tensor", "input_ids_2"]}
    yield {"model": _Open(), "columns": ["label"]}
    names = ["pixels", "input_ids", "labels", "attention_mask", "label", f"c{rng.randrange(99)}"]
    yield {"model": _Open(), "columns": rng.sample(names, len(names))}


def _removed(model: _Plain | _Open, columns: list[str]) -> list[str]:
    kept = (*model.parameter_names, "label", "label_ids")
    return [column for column in columns if column not in kept]


REMOVED_COLUMNS = Exercise(
    id="removed-columns",
    cases=_column_cases,
    expected=_removed,
    mistakes=[
        Mistake(
            "kept-returned",
            "Those are the columns that stay. Return the ones that go.",
            gives=lambda model, columns: [c for c in columns if c not in _removed(model, columns)],
        ),
        Mistake(
            "forward-not-read",
            "You remove a column that forward takes. Every parameter of model.forward counts, the "
            "optional and keyword-only ones too. The module's own signature, (*args, **kwargs), "
            "names none of them.",
            when=lambda t: set(t.got) & set(t.inputs["model"].parameter_names),
        ),
        Mistake(
            "label-removed",
            "`label` and `label_ids` stay although forward does not take them, since a collator "
            "renames them to `labels`.",
            when=lambda t: set(t.got) & {"label", "label_ids"},
        ),
        Mistake(
            "kwargs-trusted",
            "This forward would accept any keyword, but Trainer goes by names alone. **kwargs "
            "saves nothing.",
            when=lambda t: isinstance(t.inputs["model"], _Open) and t.got == [],
        ),
    ],
    hints=(
        "What does Trainer look at, to decide that the model has no use for a column?",
        "Collect the names of the parameters of `forward`, add the two label names, and list the "
        "columns that are not among them.",
        "`inspect.signature(model.forward).parameters` is a mapping with those names as keys.",
    ),
)


# validate-collator


@dataclass(frozen=True, repr=False)
class _Suspect(_Collator):
    """`verdict` is the right result, and `moral` is for a validator that gives another."""

    verdict: str
    moral: str


def _sound(samples: Features, pad_id: int = 0, side: str = "right", spare: int = 0) -> Batch:
    ids, labels = ([sample[key] for sample in samples] for key in ("input_ids", "labels"))
    width = max(map(len, ids)) + spare
    return {
        "input_ids": ints(padded(ids, pad_id, width, side)),
        "attention_mask": ints(padded([[1] * len(row) for row in ids], 0, width, side)),
        "labels": ints(padded(labels, -100, width, side)),
    }


def _with(**changes: Callable[[Batch], Any]) -> Callable[[Features], Batch]:
    """A sound collator, but for these fields."""

    def collate(samples: Features) -> Batch:
        batch = _sound(samples)
        return batch | {key: change(batch) for key, change in changes.items()}

    return collate


def _each(change: Callable[[Tensor], Any]) -> Callable[[Features], Batch]:
    return lambda samples: {key: change(value) for key, value in _sound(samples).items()}


def _without(key: str) -> Callable[[Features], Batch]:
    return lambda samples: {name: value for name, value in _sound(samples).items() if name != key}


def _pads_in_place(samples: Features) -> Batch:
    batch = _sound(samples)
    for sample, row in zip(samples, batch["labels"].tolist()):
        sample["labels"][:] = row
    return batch


def _sorts_in_place(samples: Features) -> Batch:
    samples.sort(key=lambda sample: len(sample["input_ids"]))
    return _sound(samples)


def _then(
    change: Callable[[Features], Any], make: Callable[[Features], Any] = _sound
) -> Callable[[Features], Any]:
    """Makes its batch, and then changes the samples."""

    def collate(samples: Features) -> Any:
        batch = make(samples)
        change(samples)
        return batch

    return collate


def _one_cell(key: str, row: int, column: int, **options: Any) -> Callable[[Features], Batch]:
    def collate(samples: Features) -> Batch:
        batch = _sound(samples, **options)
        batch[key][row, column] += 1
        return batch

    return collate


def _zero_labels(batch: Batch) -> Tensor:
    return batch["labels"] * batch["attention_mask"]


def _suspects() -> Iterator[_Suspect]:
    def group(verdict: str, moral: str, collators: dict[str, Any]) -> Iterator[_Suspect]:
        return (_Suspect(name, collate, verdict, moral) for name, collate in collators.items())

    yield from group(
        "ok",
        "A real token may be 0, and may be labelled -100. Only the mask says what is padding.",
        {"pads on the right with 0": _sound, "pads with 1": partial(_sound, pad_id=1)},
    )
    yield from group(
        "padding",
        "Any label but -100 counts in the loss. Look at every position where the mask is 0.",
        {
            "pads labels with 0": _with(labels=_zero_labels),
            "gives the last padded position a label": _one_cell("labels", -1, -1),
            "gives one padded position of the first row a label": _one_cell("labels", 0, 2),
        },
    )
    yield from group(
        "rows",
        "Take the positions where the mask is 1, and compare both the ids and the labels with the "
        "sample's, row by row and value by value.",
        {
            "masks every id that is 0": _with(attention_mask=lambda b: b["input_ids"].ne(0).long()),
            "reverses the order of the samples": lambda samples: _sound(samples[::-1]),
            "alters one id in the last row": _one_cell("input_ids", -1, 0),
            "alters one label in the first row": _one_cell("labels", 0, 0),
            "alters the last id of the longest row": _one_cell("input_ids", 1, -1),
            "alters a real label of -100": _one_cell("labels", 1, 2),
            "turns every label of 0 into -100": _with(
                labels=lambda b: b["labels"].masked_fill(b["labels"] == 0, -100)
            ),
            "reverses each row": _each(lambda value: value.flip(1)),
            "cuts off the last column": _each(lambda value: value[:, :-1]),
            "gives a mask of all ones": _with(attention_mask=lambda b: b["attention_mask"] * 0 + 1),
            "moves the end of one row to the start of the next": lambda samples: _sound(
                [
                    {key: row[:-1] for key, row in samples[0].items()},
                    {key: samples[0][key][-1:] + row for key, row in samples[1].items()},
                    *samples[2:],
                ]
            ),
        },
    )
    yield from group(
        "ok",
        "The side, the width and any other fields are the collator's own choice. Let the mask "
        "pick out the real positions.",
        {
            "pads on the left": partial(_sound, side="left"),
            "pads further than the longest row": partial(_sound, spare=2),
            "adds a list of names": _with(names=lambda b: ["a"] * len(b["labels"])),
            "adds a tensor of lengths": _with(lengths=lambda b: b["attention_mask"].sum(1)),
        },
    )
    yield from group(
        "padding",
        "Padding can be on either side of any row. Look at every position where the mask is 0.",
        {
            "pads on the left, and gives the first position a label": _one_cell(
                "labels", 0, 0, side="left"
            ),
            "pads further, and gives a position of the longest row a label": _one_cell(
                "labels", 1, -1, spare=1
            ),
        },
    )
    yield from group(
        "ok",
        "Hugging Face's BatchEncoding is a Mapping but not a dict. Test for Mapping.",
        {"gives a Mapping that is not a dict": lambda samples: UserDict(_sound(samples))},
    )
    yield from group(
        "changed",
        "Give collate a deep copy, and compare all of it with the original before anything else. "
        "A shallow copy shares its inner lists, so both would change together.",
        {
            "pads the samples' own labels": _pads_in_place,
            "sorts its list": _sorts_in_place,
            "takes the last sample off its list": _then(list.pop),
            "appends to the last sample's ids": _then(lambda s: s[-1]["input_ids"].append(0)),
            "adds a key to a sample": _then(lambda s: s[1].update(length=4)),
        },
    )
    yield from group(
        "fields",
        "Before you use the batch, see that it is a Mapping, and that each of the three keys is "
        "there and holds a tensor.",
        {
            "gives a tuple": lambda samples: tuple(_sound(samples).values()),
            "leaves the labels as lists": _with(labels=lambda b: b["labels"].tolist()),
            "leaves the mask as lists": _with(
                attention_mask=lambda b: b["attention_mask"].tolist()
            ),
            "gives the ids as a NumPy array": _with(input_ids=lambda b: b["input_ids"].numpy()),
            "gives None": lambda samples: None,
            **{f"gives no {k}": _without(k) for k in ("attention_mask", "labels", "input_ids")},
        },
    )
    yield from group(
        "shape",
        "All three tensors need the same shape, with two axes and a row for each sample.",
        {
            "puts time first": _each(lambda value: value.T),
            "drops the last sample": _each(lambda value: value[:-1]),
            "repeats the batch": _each(lambda value: value.repeat(2, 1)),
            "gives [B, 1, T]": _each(lambda value: value[:, None]),
            "gives [B, T, 1]": _each(lambda value: value[..., None]),
            "gives the first column, as [B]": _each(lambda value: value[:, 0]),
            "gives narrower ids": _with(input_ids=lambda b: b["input_ids"][:, :-1]),
            "gives narrower labels": _with(labels=lambda b: b["labels"][:, :-1]),
            "gives a narrower mask": _with(attention_mask=lambda b: b["attention_mask"][:, :-1]),
        },
    )
    yield from group(
        "rows",
        "This one breaks two promises. Name the earlier: finish all the rows before the padding.",
        {
            "pads labels with 0, and alters the last row's ids": _with(
                labels=_zero_labels,
                input_ids=lambda b: torch.cat([b["input_ids"][:-1], b["input_ids"][-1:] + 1]),
            )
        },
    )
    yield from group(
        "changed",
        "This one breaks two promises. Name the earlier, which comes first in the table.",
        {"empties its list, and gives no labels": _then(list.clear, _without("labels"))},
    )


def _validator_cases(rng: Random) -> Iterator[Inputs]:
    # Plain samples first, so that a later false alarm is due to what is new in its case.
    moral = "There is nothing unusual here. Find the test that fails, and print what it compares."
    samples = [
        {"input_ids": [5, 6], "labels": [1, 2]},
        {"input_ids": [7, 8, 9], "labels": [3, 1, 4]},
    ]
    yield {"collate": _Suspect("pads on the right with 0", _sound, "ok", moral), "samples": samples}
    for suspect in _suspects():
        first, second, third = random_rows(rng, [1, 4, 1])
        samples = [
            {"input_ids": [*first, 0], "labels": [1, 0]},
            {"input_ids": second, "labels": [0, 3, -100, 4]},
            {"input_ids": third, "labels": [2]},
        ]
        yield {"collate": suspect, "samples": samples}
    for lengths in ([3], [2, 2]):
        rows = random_rows(rng, lengths)
        samples = [{"input_ids": row, "labels": [1] * len(row)} for row in rows]
        moral = "This batch needs no padding at all, and that breaks no promise."
        yield {"collate": _Suspect("pads when it must", _sound, "ok", moral), "samples": samples}


_VERDICTS = ("changed", "fields", "shape", "rows", "padding", "ok")


def _verify_verdict(trial: Trial) -> None:
    suspect, got = trial.inputs["collate"], trial.got
    if not isinstance(got, str) or got not in _VERDICTS:
        advice = 'Return one string: the name of the first broken promise, or "ok".'
        raise Wrong("not-a-name", f"your validator returned {brief(got)}.", advice)
    if got != suspect.verdict:
        is_sound = suspect.verdict == "ok"
        truth = "keeps every promise" if is_sound else f'should get "{suspect.verdict}"'
        headline = f'this collator {truth}, but your validator says "{got}".'
        if is_sound:
            raise Wrong("false-alarm", headline, suspect.moral)
        # The validator stopped at an earlier test, so the right one may be sound.
        if _VERDICTS.index(got) < _VERDICTS.index(suspect.verdict):
            advice = f'It keeps the promise "{got}". Does your test ask for more than the table?'
            raise Wrong("false-alarm", headline, advice)
        raise Wrong(f"missed-{suspect.verdict}", headline, suspect.moral)


VALIDATE_COLLATOR = Exercise(
    id="validate-collator",
    cases=_validator_cases,
    verify=_verify_verdict,
    forbids=("course_lib.doctor",),
    mistakes=[
        Mistake(
            "trusts-the-batch",
            "A validator has to survive any batch, correct or broken. What does that line take for "
            "granted? Test the promises in order, so that each can rely on those before it.",
            raises="^KeyError|^IndexError|tuple indices|'(tuple|list|NoneType)' object ",
        ),
    ],
    hints=(
        "How would you get sample 1 back out of the batch? And how would you know that `collate` "
        "had changed a sample, if you gave it your only copy?",
        "Collate a deep copy. Then write one `if` for each promise, in order, and return at the "
        "first that fails. A row of the mask picks the real positions from that row of a field.",
        "`copy.deepcopy`, `isinstance(batch, Mapping)`, `torch.is_tensor(batch.get(key))` and "
        "`ids[row][mask[row] == 1].tolist()`.",
    ),
)


LESSON = Lesson(
    exercises=[ODD_SAMPLES, SKIP_NONE, FAILING_FIELDS, REMOVED_COLUMNS, VALIDATE_COLLATOR],
    predictions={
        "stack-error-entry": Question(
            "The message names entry 0 and entry 1. From that alone, which sample is at fault?",
            {
                "Sample 0 of the data set": "That went through in the first batch.",
                "Sample 1 of the data set": "That went through in the first batch, with sample 0.",
                "The message does not say": "It counts within the failing batch, and says only "
                "that two entries differ.",
            },
            right="The message does not say",
        ),
        "skipped-samples-accuracy": Question(
            "This model is right about two times in three. We collect its guesses in a list, and "
            "score them with `zip(guesses, truth)`. What do we get?",
            {
                "About 1% less": "That would be so if the five only counted as wrong. They also "
                "leave gaps.",
                "Far less": "From the first skipped picture on, each guess is compared with "
                "another picture's label.",
                "An error": "The lists differ in length, but `zip` just stops at the shorter.",
            },
            right="Far less",
        ),
        "mixed-dtypes-in-worker": Question(
            "That worked. What does the same loader do with `num_workers=1`?",
            {
                "It raises an error": "In a worker the batch takes the first sample's dtype, and "
                "torch will not put a float in it.",
                "It gives the same batch": "It runs the same function, but that function takes "
                "another path in a worker.",
                "It cuts 37.8 to 37": "`pad_sequence` would. Stacking refuses.",
            },
            right="It raises an error",
        ),
    },
    quiz=[
        Question(
            "A shuffled run dies with a stack error, at another step each time. What first?",
            {
                "Set `batch_size=1`": "The error goes, since one sample always agrees with itself. "
                "The odd sample stays.",
                "Compare every sample's schema": "It needs no loader, and gives the index of "
                "every odd sample at once.",
                "Catch the error and skip the batch": "That throws away good samples, and hides "
                "every later fault too.",
            },
            right="Compare every sample's schema",
        ),
        Question(
            'Your collator works by hand, but in `Trainer` it raises `KeyError: "text"`. Why?',
            {
                "`forward` has no such parameter": "So `Trainer` removed the column before the "
                "collator ran. Pass `remove_unused_columns=False`.",
                "Strings cannot be sent to a worker": "They can, and by default `Trainer` uses no "
                "workers.",
                "`Trainer` has tokenized the text": "It never tokenizes. That is up to you or your "
                "collator.",
            },
            right="`forward` has no such parameter",
        ),
        Question(
            '"Trying to resize storage that is not resizable". What is the likely cause?',
            {
                "Shared memory has run out": "That has messages of its own. This memory was "
                "granted, and is the wrong size.",
                "There are too many workers": "One worker is enough to get it.",
                "The samples differ in shape": "The worker shaped its memory after the first "
                "sample. With `num_workers=0` you see the shapes.",
            },
            right="The samples differ in shape",
        ),
        Question(
            "Which samples test a padding collator best?",
            {
                "Many, all of one length": "Nothing is padded, so the code under test never runs.",
                "Three, of mixed lengths": "Padding, mask and order all come into play, and you "
                "can still read the result.",
                "The longest one, by itself": "A batch of one has no padding and no order.",
            },
            right="Three, of mixed lengths",
        ),
    ],
)
