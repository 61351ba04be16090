"""One collator for samples whose fields need padding, stacking or keeping."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch

from course_lib.batching.fields import (
    LABEL_NAMES,
    Field,
    columns,
    in_field,
    is_record,
    is_sequence,
    stack,
)
from course_lib.batching.masks import IGNORE_INDEX, Side, check_side
from course_lib.batching.padding import check_sizes, pad_rows

Source = bool | Field | tuple[Field, ...]
_COMPANIONS = {"attention_mask": 0, "token_type_ids": 0, "special_tokens_mask": 1}


@dataclass(frozen=True)
class PadCollator:
    """Collates dicts, tuples or named tuples into a batch of the same kind.

    pad_values: a pad value for each field to pad, by key or position. Other fields are stacked,
                and strings are kept as a list. One number instead pads every sequence with it,
                except that `attention_mask` gets 0, and `labels` get -100 or, as floats, stack.
    lengths, mask: add those of a padded field; True means the first. A dict gains the keys
                "lengths" and "mask", and a tuple grows at its end. Given a tuple of fields, the
                keys are "<field>_lengths" and "<field>_mask".
    The other options are those of `pad`.
    """

    pad_values: float | Mapping[Any, float] = 0
    _: KW_ONLY
    side: Side = "right"
    multiple_of: int | None = None
    max_length: int | None = None
    lengths: Source = False
    mask: Source = False

    def __post_init__(self) -> None:
        check_side(self.side)
        check_sizes(multiple_of=self.multiple_of, max_length=self.max_length)

    @staticmethod
    def for_tokenizer(tokenizer: Any, multiple_of: int | None = None) -> "PadCollator":
        """Stands in for Hugging Face's padding, token-classification and seq2seq collators."""
        values = {**_COMPANIONS, "token_type_ids": tokenizer.pad_token_type_id}
        return _TokenizerCollator(
            {**values, "input_ids": pad_token_id(tokenizer), "labels": IGNORE_INDEX},
            side=tokenizer.padding_side,
            multiple_of=multiple_of,
            adds_attention_mask="attention_mask" in tokenizer.model_input_names,
        )

    def __call__(self, samples: Sequence[Any]) -> Any:
        fields = columns(samples)
        batch, lengths, masks = self._collate(fields, self._values_for(fields))
        for key, field in _sources("lengths", self.lengths, lengths):
            _add(batch, key, torch.tensor(lengths[field], device=batch[field].device))
        for key, field in _sources("mask", self.mask, lengths):
            _add(batch, key, torch.from_numpy(masks[field]()).to(batch[field].device))
        first = samples[0]
        if isinstance(first, Mapping):
            return batch
        if len(batch) == len(fields) and hasattr(first, "_fields"):
            return type(first)(**batch)
        return tuple(batch.values()) if len(batch) > 1 or is_record(samples) else batch[0]

    def _values_for(self, fields: dict[Field, list[Any]]) -> Mapping[Any, float]:
        if not isinstance(self.pad_values, Mapping):
            special: dict[Any, float] = {**_COMPANIONS, **dict.fromkeys(LABEL_NAMES, IGNORE_INDEX)}
            return {
                field: special.get(field, self.pad_values)
                for field, column in fields.items()
                if (_is_token_labels if field in LABEL_NAMES else is_sequence)(column)
            }
        for field in self.pad_values:
            if field not in fields:
                raise ValueError(f"{field!r} has a pad value, but the fields are {list(fields)}.")
        return self.pad_values

    def _collate(
        self, fields: dict[Field, list[Any]], values: Mapping[Any, float]
    ) -> tuple[dict[Any, Any], dict[Field, list[int]], dict[Field, Any]]:
        batch, lengths, masks = {}, {}, {}
        for field, column in fields.items():
            with in_field(field):
                if field in values:
                    batch[field], lengths[field], masks[field] = pad_rows(
                        column, values[field], self.side, self.multiple_of, self.max_length
                    )
                else:
                    batch[field] = stack(column)
        return batch, lengths, masks


@dataclass(frozen=True, kw_only=True)
class _TokenizerCollator(PadCollator):
    adds_attention_mask: bool

    def __call__(self, samples: Sequence[Any]) -> dict[str, Any]:
        fields = token_columns(samples)
        values = dict(self.pad_values)  # type: ignore[arg-type]
        if "labels" in fields and not _is_token_labels(fields["labels"]):
            del values["labels"]
        batch, lengths, masks = self._collate(fields, values)
        for field in _COMPANIONS:
            if field in lengths:
                require_same_lengths(field, lengths[field], lengths["input_ids"])
        if self.adds_attention_mask and "attention_mask" not in batch:
            mask = torch.from_numpy(masks["input_ids"]())
            batch["attention_mask"] = mask.to(batch["input_ids"].device, torch.int64)
        return batch


def pad_token_id(tokenizer: Any) -> int:
    if tokenizer.pad_token_id is None:
        raise ValueError(
            "The tokenizer has no pad token to pad 'input_ids' with. Give it one, for example "
            "`tokenizer.pad_token = tokenizer.eos_token`."
        )
    return tokenizer.pad_token_id


def token_columns(samples: Sequence[Any]) -> dict[Field, list[Any]]:
    """The columns of tokenized samples, labels under "labels", less any that is all None."""
    fields = {
        field: column
        for field, column in columns(samples).items()
        if column[0] is not None or any(item is not None for item in column)
    }
    if "input_ids" not in fields:
        raise ValueError(f"The samples have no field 'input_ids', only {list(fields)}.")
    if len(names := [name for name in LABEL_NAMES if name in fields]) > 1:
        raise ValueError(f"The fields {names} would all become 'labels'. Keep one of them.")
    return {"labels" if field in LABEL_NAMES else field: column for field, column in fields.items()}


def require_same_lengths(field: str, lengths: list[int], of_ids: list[int]) -> None:
    if lengths != of_ids:
        index = next(i for i, (own, ids) in enumerate(zip(lengths, of_ids)) if own != ids)
        raise ValueError(
            f"In field {field!r}, sample {index} has {lengths[index]} items, but its 'input_ids' "
            f"has {of_ids[index]}."
        )


def _is_token_labels(column: list[Any]) -> bool:
    """Sequences of ints. One float anywhere, as in `[0, 1.0, 0]`, makes them a vector of scores."""
    if not is_sequence(column):
        return False
    try:
        if isinstance(column[0], list):
            return type(sum(map(sum, column))) is int or not _has_floats(column)
        return not _has_floats(column)
    except (TypeError, ValueError, RuntimeError):
        return True  # Padding will name the sample that is at fault.


def _has_floats(column: list[Any]) -> bool:
    return any(torch.as_tensor(row).is_floating_point() for row in column if len(row))


def _sources(suffix: str, source: Source, padded: Mapping[Field, Any]) -> list[tuple[str, Field]]:
    if source is False:
        return []
    if isinstance(source, tuple):
        pairs = [(f"{field}_{suffix}", field) for field in source]
    else:
        pairs = [(suffix, next(iter(padded), "any field") if source is True else source)]
    for _, field in pairs:
        if field not in padded:
            raise ValueError(
                f"Cannot add the {suffix} of {field!r}: only {list(padded)} are padded."
            )
    return pairs


def _add(batch: dict[Any, Any], key: str, value: torch.Tensor) -> None:
    if key in batch:
        raise ValueError(f"Cannot add the field {key!r}: the samples already have one.")
    batch[key] = value
