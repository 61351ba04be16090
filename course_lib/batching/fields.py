"""Samples as columns, and how a column that needs no padding becomes part of a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from course_lib.batching.rows import as_tensor, join, require_alike

Field = str | int  # a key, or a position in a tuple
LABEL_NAMES = ("labels", "label", "label_ids")


class in_field:
    """Within this block, an error about a sample also names the field."""

    def __init__(self, field: Field) -> None:
        self.field = field

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind is ValueError:
            raise ValueError(f"In field {self.field!r}, {error}") from None


def columns(samples: Sequence[Any]) -> dict[Field, list[Any]]:
    """Dicts by key, named tuples by name, other tuples by position. A bare sequence is field 0."""
    if isinstance(samples, Mapping):
        raise ValueError("A collator takes a list of samples, but this is one dict of columns.")
    if len(samples) == 0:
        raise ValueError("The batch is empty: there are no samples to collate.")
    first = samples[0]
    if first is None or len(set(map(type, samples))) > 1:
        require_alike(samples, lambda sample: f"is {_layout(sample)}")
    if isinstance(first, Mapping):
        # A BatchEncoding looks up each key in Python; the dict inside it is much quicker.
        dicts = samples if type(first) is dict else [getattr(s, "data", s) for s in samples]
        try:
            if len(set(map(len, dicts))) == 1:
                return {key: [sample[key] for sample in dicts] for key in first}
        except KeyError:
            pass
        for key in dict.fromkeys(key for sample in samples for key in sample):
            with in_field(key):
                require_alike(
                    [key in s for s in samples], lambda has: "has it" if has else "lacks it"
                )
    if not is_record(samples):
        return {0: list(samples)}
    if len(set(map(len, samples))) > 1:
        require_alike(samples, lambda sample: f"has {len(sample)} fields")
    return dict(zip(getattr(first, "_fields", range(len(first))), map(list, zip(*samples))))


def is_record(samples: Sequence[Any]) -> bool:
    """A tuple holds fields. So does a list such as `[ids, label]`, but not a list of steps."""
    first = samples[0]
    if isinstance(first, list):
        return len({_layout(item) for item in first}) > 1
    return isinstance(first, tuple)


def _layout(value: Any) -> str:
    if value is None:
        return "None"
    if isinstance(value, Mapping):
        return "a dict"
    if isinstance(value, str | bytes):
        return "a string"
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
        return "a sequence"
    if isinstance(value, int | float | np.generic | np.ndarray | torch.Tensor):
        return "a number"
    return f"a {type(value).__name__}"


def stack(column: Sequence[Any]) -> Any:
    """Numbers and arrays of one shape gain a batch axis in front. Strings stay a list."""
    kinds = set(map(type, column))
    if kinds == {int}:
        return torch.from_numpy(np.array(column, dtype=np.int64))
    require_alike(column, lambda item: f"is {_layout(item)}")
    if isinstance(column[0], Mapping):
        nested = {}
        for key, inner in columns(column).items():
            with in_field(key):
                nested[key] = stack(inner)
        return nested
    if holds_text(column):
        is_text = [not len(item) or holds_text([item]) for item in column]
        require_alike(is_text, lambda text: "holds text" if text else "holds numbers")
        return list(column)
    tensors = [as_tensor(item, index) for index, item in enumerate(column)]
    advice = " If it is a sequence, give this field a pad value."
    require_alike(tensors, lambda tensor: f"has shape {list(tensor.shape)}", advice)
    return join([tensor[None] for tensor in tensors], [1] * len(tensors))


def first_step(column: Sequence[Any]) -> Any:
    """The first item of the first row that has one, or None."""
    return next((row[0] for row in column if _layout(row) == "a sequence" and len(row)), None)


def holds_text(column: Sequence[Any]) -> bool:
    return isinstance(column[0], str | bytes) or isinstance(first_step(column), str | bytes)


def is_sequence(column: Sequence[Any]) -> bool:
    """Of numbers or vectors. More axes than that make an image, whose first axis is not time."""
    is_flat = _layout(column[0]) == "a sequence" and getattr(column[0], "ndim", 1) <= 2
    return is_flat and not holds_text(column)
