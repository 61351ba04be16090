"""Finds where each field of the samples ended up in the batch, and in what arrangement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from course_lib.doctor.leaves import LABEL_NAMES, Path, as_array, kind, name_of

Arrangement = Literal["rows", "list", "time-first", "transposed"]
SIDES = ("right", "left")


@dataclass(frozen=True)
class Trace:
    """Row i of `out` holds `rows[order[i]]`, with any padding on one of `sides`."""

    source: Path
    target: Path
    rows: list[np.ndarray]
    out: Any  # an array with the batch first, or a list of arrays
    arrangement: Arrangement
    order: list[int]
    sides: tuple[str, ...]
    altered: bool = False  # a few values differ, as after masking

    @cached_property
    def is_sequence(self) -> bool:
        ranks = {row.ndim for row in self.rows if row.size}
        return self.arrangement != "list" and self.out.ndim > 1 and ranks == {self.out.ndim - 1}

    @property
    def weight(self) -> tuple[bool, int]:
        return _distinctness(self.source, self.rows)

    @cached_property
    def lengths(self) -> np.ndarray:
        """Of the samples, in the order of the batch's rows."""
        return np.array([len(self.rows[index]) for index in self.order])

    def real(self, side: str | None = None) -> np.ndarray:
        """Bool [B, T]."""
        steps = np.arange(self.out.shape[1])
        return (steps if (side or self.sides[0]) == "right" else steps[::-1]) < self.lengths[
            :, None
        ]

    @cached_property
    def filler(self) -> Any:
        """None if nothing was padded along the first axis."""
        padding = self.out[~self.real()] if self.is_sequence else np.empty(0)
        return padding.flat[0].item() if padding.size else None


def own_mask(traces: dict[Path, Trace], trace: Trace) -> Trace | None:
    """The attention mask that came with this field, if each sample has them at one length."""
    mask = traces.get((*trace.source[:-1], "attention_mask"))
    lines_up = mask and mask.is_sequence and np.array_equal(mask.lengths, trace.lengths)
    return mask if lines_up else None


def _distinctness(path: Path, rows: Sequence[np.ndarray | None]) -> tuple[bool, int]:
    """How well a field tells its rows apart."""
    return "mask" not in name_of(path), sum(row.size for row in rows if row is not None)


def equal(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape:
        return False
    if first.dtype.kind != "f" or (first.dtype == second.dtype):
        return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")
    return np.allclose(
        first, second, rtol=2e-3 if second.itemsize < 4 else 1e-6, atol=0, equal_nan=True
    )


def _overlap(row: np.ndarray, out: np.ndarray, side: str) -> Iterator[tuple[Any, Any]]:
    """The slices of a sample and a batch row that should agree. Either end may have been cut."""
    common = [min(sizes) for sizes in zip(row.shape, out.shape)]
    front = tuple(slice(size) for size in common)
    target = front if side == "right" else (slice(len(out) - common[0], None), *front[1:])
    yield front, target
    if len(row) > len(out):
        yield (slice(len(row) - len(out), None), *front[1:]), target


def _holds(out: np.ndarray, row: np.ndarray, side: str, agreement: float = 1.0) -> bool:
    if row.size == 0:
        return out.size == 0 or (out.ndim > 0 and bool((out == out.flat[0]).all()))
    if row.ndim != out.ndim or row.ndim == 0:
        return equal(row.squeeze(), out.squeeze())
    for own, target in _overlap(row, out, side):
        if agreement < 1:
            agrees = row[own].size > 0 and np.mean(row[own] == out[target]) >= agreement
        else:
            agrees = row[own].size > 0 and equal(row[own], out[target])
        if agrees:
            outside = np.ones(out.shape, dtype=bool)
            outside[target] = False
            return len(np.unique(out[outside])) <= 1
    return False


def _search_order(out: Any, rows: list[np.ndarray], side: str) -> list[int] | None:
    longest_first = sorted(range(len(rows)), key=lambda index: -rows[index].size)
    order: list[int] = []
    for batch_row in out:
        unused_first = sorted(longest_first, key=set(order).__contains__)
        found = next((i for i in unused_first if _holds(batch_row, rows[i], side)), None)
        if found is None:
            return None
        order.append(found)
    return order


def _arrangements(value: Any, column: list[Any]) -> Iterator[tuple[Arrangement, Any]]:
    array = as_array(value)
    if not isinstance(value, list | tuple):
        if array is not None and array.ndim:
            yield "rows", array
            if array.ndim > 1:
                yield "time-first", array.swapaxes(0, 1)
        return
    depth, inner = 0, value
    while isinstance(inner, list | tuple) and inner:
        depth, inner = depth + 1, inner[0]
    if array is not None and array.ndim > depth and kind(column[0]) == "a list" and column[0]:
        yield "transposed", np.moveaxis(array, depth, 0)
    parts = [as_array(item) for item in value]
    if parts and all(part is not None for part in parts):
        yield "list", parts


def _trace(
    source: Path, column: list[Any], rows: list[Any], target: Path, value: Any, orders: list[Any]
) -> Trace | None:
    """An order of None asks for a search."""
    for wanted in orders:
        for arrangement, out in _arrangements(value, column):
            for side in SIDES:
                order = _search_order(out, rows, side) if wanted is None else wanted
                if not order or len(order) != len(out):
                    continue
                if arrangement == "time-first" and len(order) != len(rows):
                    continue  # Single steps of one row can match a sample's start by chance.
                sides = tuple(
                    s for s in SIDES if all(_holds(o, rows[i], s) for o, i in zip(out, order))
                )
                if sides:
                    return Trace(source, target, rows, out, arrangement, order, sides)
                if wanted is not None:
                    break
    return None


def holds_field(value: Any, column: list[Any]) -> Trace | None:
    """If this part of a batch is that column, in the order of the samples."""
    rows = [as_array(item) for item in column]
    if any(row is None for row in rows):
        return None
    return _trace((), column, rows, (), value, [list(range(len(rows)))])


def _altered(
    source: Path, rows: list[Any], target: Path, value: Any, order: list[int]
) -> Trace | None:
    out = None if isinstance(value, list | tuple) else as_array(value)
    if out is None or out.ndim != 2 or len(out) != len(order) or name_of(source) != "input_ids":
        return None
    sides = tuple(s for s in SIDES if all(_holds(o, rows[i], s, 0.4) for o, i in zip(out, order)))
    return Trace(source, target, rows, out, "rows", order, sides, altered=True) if sides else None


def _unmasked(
    source: Path, column: list[Any], rows: list[Any], target: Path, outputs: dict[Path, Any]
) -> Trace | None:
    """Masked-LM ids are traced exactly, by putting the labels back in their places."""
    ids, labels = as_array(outputs[target]), as_array(outputs.get(("labels",)))
    if source != ("input_ids",) or ids is None or labels is None or ids.shape != labels.shape:
        return None
    restored = np.where(labels == -100, ids, labels)
    if ids.ndim != 2 or equal(restored, ids):
        return None
    found = _trace(source, column, rows, target, restored, [list(range(len(rows)))])
    return replace(found, out=ids, altered=True) if found and found.arrangement == "rows" else None


def _is_packed(outputs: dict[Path, Any]) -> bool:
    """Positions that start again within a row mean that rows are not samples."""
    positions = as_array(outputs.get(("position_ids",)))
    return positions is not None and positions.ndim == 2 and bool((positions[:, 1:] == 0).any())


def namesake(source: Path, outputs: dict[Path, Any]) -> Path | None:
    """The batch's field of the same name, allowing for Hugging Face's renaming of labels."""
    if name_of(source) in LABEL_NAMES and source not in outputs:
        source = (*source[:-1], "labels")
    return source if source in outputs else None


def _coded(column: Sequence[Any], value: Any) -> tuple[list[Any], Any] | None:
    """Strings as numbers, so that they can be traced like any other field."""
    codes: dict[Any, int] = {}

    def code(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return [code(inner) for inner in item]
        return codes.setdefault(item, len(codes)) if isinstance(item, str | bytes) else None

    rows = [as_array(code(item)) for item in column]
    return None if any(row is None for row in rows) else (rows, code(value))


def trace_fields(fields: dict[Path, list[Any]], outputs: dict[Path, Any]) -> dict[Path, Trace]:
    """The first trace is the anchor: the largest field, whose order the others should share."""
    arrays: dict[Path, list[Any]] = {
        path: [as_array(value) for value in column] for path, column in fields.items()
    }

    traces: dict[Path, Trace] = {}
    for source in sorted(fields, key=lambda path: _distinctness(path, arrays[path]), reverse=True):
        column, rows = fields[source], arrays[source]
        identity = list(range(len(column)))
        orders = [trace.order for trace in list(traces.values())[:1] if trace.order != identity]
        orders.append(identity)
        twin = namesake(source, outputs)
        taken = {trace.target for trace in traces.values()}
        # A position is only a guess, so the other outputs are tried too. A name is not.
        others = [] if twin and name_of(source) else list(outputs)
        for target in dict.fromkeys(([twin] if twin is not None else []) + others):
            if target in taken or (name_of(target) and target != twin and target in fields):
                continue
            value = outputs[target]
            if any(row is None for row in rows):
                found = _trace_text(source, column, target, value, orders)
            else:
                searchable = (target == twin and name_of(source)) or any(
                    row.size > 1 for row in rows
                )
                found = _trace(source, column, rows, target, value, orders)
                if not found or found.arrangement == "time-first":
                    found = _unmasked(source, column, rows, target, outputs) or found
                if not found and searchable and not _is_packed(outputs):
                    found = _trace(source, column, rows, target, value, [None])
                found = found or _altered(source, rows, target, value, orders[0])
            if found:
                traces[source] = found
                break
    return traces


def _trace_text(
    source: Path, column: list[Any], target: Path, value: Any, orders: list[Any]
) -> Trace | None:
    coded = _coded(column, value)
    if coded is None or not isinstance(value, list | tuple):
        return None
    rows, codes = coded
    if found := _trace(source, column, rows, target, codes, orders):
        return found
    if (array := as_array(codes)) is not None and array.ndim == 2:
        found = _trace(source, column, rows, target, array.T, orders)
        return found and replace(found, arrangement="transposed")
    return _trace(source, column, rows, target, codes, [None])
