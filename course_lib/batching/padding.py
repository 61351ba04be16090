"""Ragged rows in, one rectangle out."""

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from course_lib.batching.masks import Side, check_side
from course_lib.batching.rows import as_tensor, join

_NUMPY_HAS = {torch.int64, torch.int32, torch.float32, torch.float64, torch.uint8, torch.bool}


class Padded(NamedTuple):
    values: torch.Tensor  # [B, T, ...]
    lengths: torch.Tensor  # int64 [B]
    mask: torch.Tensor  # bool [B, T], true at real steps


def pad(
    sequences: Iterable[Any],
    value: float = 0,
    *,
    side: Side = "right",
    multiple_of: int | None = None,
    max_length: int | None = None,
) -> Padded:
    """Pad lists, arrays or tensors of shape [T_i, ...] along their first axis.

    Rows are cut to their first `max_length` steps, and then the width is rounded up to
    `multiple_of`. Tensors keep their device and gradients. The dtype widens as far as it must to
    hold every row and `value`.
    """
    check_side(side)
    check_sizes(multiple_of=multiple_of, max_length=max_length)
    values, lengths, real = pad_rows(list(sequences), value, side, multiple_of, max_length)
    arrays = np.array(lengths, dtype=np.int64), real()
    return Padded(values, *(torch.from_numpy(array).to(values.device) for array in arrays))


def check_sizes(**sizes: int | None) -> None:
    for name, number in sizes.items():
        if number is not None and not (isinstance(number, int | np.integer) and number > 0):
            raise ValueError(f"{name} must be a positive int or None, not {number!r}.")


def _real_steps(lengths: Sequence[int], width: int, side: Side) -> np.ndarray:
    """Bool [B, width]. NumPy does this several times faster than torch at the size of a batch."""
    steps = np.arange(width, dtype=np.int32)
    return (steps if side == "right" else width - 1 - steps) < np.array(lengths, np.int32)[:, None]


def pad_rows(
    rows: Sequence[Any], value: float, side: Side, multiple_of: int | None, max_length: int | None
) -> tuple[torch.Tensor, list[int], Callable[[], np.ndarray]]:
    """The values and lengths of `pad`, and a way to get the mask, which most fields never need."""
    if not isinstance(value, int | float | np.number):
        raise ValueError(f"The pad value must be a number, not {value!r}.")
    lengths = _lengths(rows)
    if max_length is not None and max(lengths) > max_length:
        rows = [row[:max_length] for row in rows]
        lengths = [min(length, max_length) for length in lengths]
    width = max(lengths)
    width += -width % (multiple_of or 1)
    values = _fill_from_ints(rows, lengths, width, value, side)
    if values is not None:
        return values, lengths, lambda: _real_steps(lengths, width, side)
    if set(map(type, rows)) != {torch.Tensor}:
        rows = [as_tensor(row, index) for index, row in enumerate(rows)]
    real = _real_steps(lengths, width, side)
    return _fill_from_flat(join(rows, lengths), real, value), lengths, lambda: real


def _lengths(rows: Sequence[Any]) -> list[int]:
    if not rows:
        raise ValueError("The batch is empty: there is nothing to pad.")
    if set(map(type, rows)) <= {list, tuple}:
        return list(map(len, rows))
    lengths = []
    for index, row in enumerate(rows):
        if shape := getattr(row, "shape", None):  # much quicker than len() of a tensor
            lengths.append(shape[0])
        elif isinstance(row, list | tuple | range):
            lengths.append(len(row))
        else:
            raise ValueError(f"sample {index} is {row!r:.60}, not a sequence of numbers.")
    return lengths


@lru_cache(maxsize=4096)
def _int64_writer(length: int) -> Any:
    return struct.Struct(f"{length}q").pack_into


def _fill_from_ints(
    rows: Sequence[Any], lengths: list[int], width: int, value: float, side: Side
) -> torch.Tensor | None:
    """Lists of Python ints, written straight into the batch. None if they are anything else.

    `struct` is as fast as `np.fromiter`, and refuses a float where that would truncate it.
    """
    longest = rows[lengths.index(max(lengths))]
    if not isinstance(longest, list | tuple) or (longest and type(longest[0]) is not int):
        return None
    if not float(value).is_integer():
        return None
    values = np.full((len(rows), width), value, dtype=np.int64)
    memory, end = values.data, 0
    try:
        for row, length in zip(rows, lengths):
            start, end = end, end + 8 * width
            _int64_writer(length)(memory, start if side == "right" else end - 8 * length, *row)
    except (struct.error, TypeError):
        return None
    return torch.from_numpy(values)


def _fill_from_flat(flat: torch.Tensor, real: np.ndarray, value: float) -> torch.Tensor:
    """A mask lists its true cells row by row, which is the order of the joined rows."""
    flat = flat.to(_dtype_holding(value, flat.dtype))
    shape = (*real.shape, *flat.shape[1:])
    if flat.is_cpu and not flat.requires_grad and flat.dtype in _NUMPY_HAS:
        steps = flat.numpy()
        array = np.full(shape, value, dtype=steps.dtype)
        array[real] = steps
        return torch.from_numpy(array)
    values = flat.new_full(shape, value)
    values[torch.from_numpy(real).to(flat.device)] = flat
    return values


def _dtype_holding(value: float, dtype: torch.dtype) -> torch.dtype:
    if dtype.is_floating_point or dtype.is_complex or value in (0, 1):
        return dtype
    if not float(value).is_integer():
        return torch.get_default_dtype()
    fits = dtype != torch.bool and torch.iinfo(dtype).min <= value <= torch.iinfo(dtype).max
    return dtype if fits else torch.int64
