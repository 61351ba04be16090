"""Why a field's values in the batch are not those of the samples."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from course_lib.doctor import survey
from course_lib.doctor.evidence import Evidence
from course_lib.doctor.leaves import (
    LABEL_NAMES,
    Path,
    as_array,
    name_of,
    shown,
)
from course_lib.doctor.report import Finding, finding
from course_lib.doctor.tracing import equal, holds_field


def changed_values(
    evidence: Evidence, path: Path, column: list[Any], value: Any
) -> Iterator[Finding]:
    arrays, out = [as_array(item) for item in column], as_array(value)
    rows = [row for row in arrays if row is not None]
    if out is None or not out.ndim or len(rows) < len(column):
        return
    flat = np.concatenate([row.ravel() for row in rows])
    if out.dtype.kind in "iu" and (flat != np.trunc(flat)).any() and _is_cast(rows, out):
        why = "The batch is of ints, so the fractions were cut off."
        fix = "Make every value a float. The first sample's type often decides the dtype."
        types = [f"is {survey.dtype_of(item)}" for item in column]
        if len(set(types)) > 1:
            yield survey.differs("error", "floats-truncated", path, types, why, fix)
        else:
            yield finding("error", "floats-truncated", path, why, "Collate it as floats.")
    elif out.dtype.kind in "iu" and flat.dtype.kind in "iu" and flat.size and _overflows(flat, out):
        message = f"Its values do not fit the batch's dtype, {out.dtype}, and have wrapped round."
        yield finding("error", "overflow", path, message, "Use int64.")
    elif equal(flat, out.ravel()) or _is_joined(rows, out):
        yield from _joined(evidence, path, rows, out)
    elif name_of(path) in LABEL_NAMES and (flat == -100).any() and _unmasks(rows, out):
        message = "The collator has overwritten your labels: positions that you set to -100 count."
        fix = "Use a collator that keeps them: `CausalLMCollator` or `DataCollatorForSeq2Seq`."
        yield finding("warning", "labels-overwritten", path, message, fix)
    elif name_of(path) in LABEL_NAMES and (ignored := _newly_ignored(rows, out)) is not None:
        ends = {row[-1] for row in rows}
        if len(ends) == 1 and set(ignored) == ends and len(ignored) >= len(rows):
            yield pad_is_eos(ends.pop())
    elif misplaced := _misplaced(evidence, path, column, out) or _edges_past_the_nodes(
        evidence, path, out
    ):
        yield misplaced
    else:
        message = "Its values in the batch are not those of the samples."
        fix = "That is right if the collator is meant to shift, scale, mask or augment them."
        is_lost = name_of(path) in LABEL_NAMES and _became_inputs(evidence, rows, out)
        if is_lost:
            message, fix = (
                "Your labels were replaced by the input ids.",
                "Use a collator that keeps them.",
            )
        yield finding("warning" if is_lost else "note", "changed", path, message, fix)


def _misplaced(
    evidence: Evidence, path: Path, column: list[Any], out: np.ndarray
) -> Finding | None:
    """The values are a sample's, but not the ones that belong here."""
    if out.ndim > 1 and len(out) == len(column) > 1:
        undone = holds_field(out.reshape(out.shape[1], len(out), *out.shape[2:]), column)
        if undone and undone.arrangement == "time-first":
            message = (
                "It was padded as [T, B] and then reshaped to [B, T], which mixes the samples."
            )
            fix = "Pass `batch_first=True` when you pad, or use `transpose`."
            return finding("error", "scrambled", path, message, fix)
    # Labels are often made from another field, and masks look alike by chance.
    if out.ndim < 2 or not name_of(path) or name_of(path) in LABEL_NAMES or "mask" in name_of(path):
        return None
    for other, its_column in evidence.fields.items():
        if other != path and other in evidence.outputs and holds_field(out, its_column):
            message = f"In the batch it holds the values of {shown(other)}, and not its own."
            fix = "Look for a line that was copied, or for two names that are swapped."
            return finding("warning", "other-field", path, message, fix)
    return None


def _is_cast(rows: list[np.ndarray], out: np.ndarray) -> bool:
    return (
        out.ndim > 0
        and len(out) == len(rows)
        and all(np.isin(np.trunc(row), batch_row).all() for row, batch_row in zip(rows, out))
    )


def _overflows(flat: np.ndarray, out: np.ndarray) -> bool:
    wrapped = flat.astype(out.dtype)
    return bool((wrapped != flat).any() and np.isin(wrapped, out).all())


def _is_joined(rows: list[np.ndarray], out: np.ndarray) -> bool:
    fit = all(row.ndim == out.ndim == 2 and len(row) == len(out) for row in rows)
    return fit and equal(np.concatenate(rows, axis=1), out)


def _joined(evidence: Evidence, path: Path, rows: list[Any], out: np.ndarray) -> Iterator[Finding]:
    shapes, own = {row.shape for row in rows}, list(rows[0].shape)
    has_boundaries = any(
        word in name_of(output)
        for output in evidence.outputs
        for word in ("position", "offset", "len", "batch", "ptr", "seq_idx")
    )
    if "edge" in name_of(path) and out.dtype.kind == "i" and 2 in out.shape and len(rows) > 1:
        message = "The graphs' edges were joined as they are, so all point into the first graph."
        fix = "Add to each graph's edges the number of nodes before it."
        yield finding("warning", "edges-not-offset", path, message, fix)
    elif (
        len(shapes) == 1
        and out.ndim == len(own) + 1
        and sorted(out.shape) == sorted([len(rows), *own])
    ):
        message = (
            f"Samples of shape {own} were reshaped to {list(out.shape)}, which scrambles them."
        )
        fix = "Move axes with `permute` or `transpose`. `view` and `reshape` only relabel them."
        yield finding("warning", "scrambled", path, message, fix)
    elif len(out) < len(rows) and equal(np.arange(out.size), _positions(evidence)):
        message = "The samples were joined, but their positions do not start again at each one."
        fix = "To keep them apart, count each sample's positions from 0, as `PackingCollator` does."
        yield finding("note", "joined", ("position_ids",), message, fix)
    elif not has_boundaries and len(out) != len(rows):
        message = f"The samples were joined end to end, as {list(out.shape)}, with no batch axis."
        fix = "Use `torch.stack` for a batch axis. If you mean to join them, record the boundaries."
        is_image = len(shapes) == 1 and len(own) == out.ndim == 3
        yield finding("warning" if is_image else "note", "joined", path, message, fix)


def _positions(evidence: Evidence) -> np.ndarray:
    positions = as_array(evidence.outputs.get(("position_ids",)))
    return np.empty(0) if positions is None else positions.ravel()


def _edges_past_the_nodes(evidence: Evidence, path: Path, out: np.ndarray) -> Finding | None:
    nodes = as_array(evidence.outputs.get((*path[:-1], "x")))
    if name_of(path) != "edge_index" or nodes is None or nodes.ndim != 2 or not out.size:
        return None
    if out.max() < len(nodes):
        return None
    message = f"An edge points to node {out.max()}, but the batch has only {len(nodes)} nodes."
    fix = "Add to each graph's edges the number of nodes before it, without its own."
    return finding("error", "edges-not-offset", path, message, fix)


def _label_pairs(rows: list[np.ndarray], out: np.ndarray) -> Iterator[list[tuple[Any, Any]]]:
    """Each sample's labels beside its part of the batch: padded right, padded left or packed."""
    if out.ndim == 2 and all(row.ndim == 1 and 0 < len(row) <= out.shape[1] for row in rows):
        if len(out) == len(rows):
            yield [(row, batch_row[: len(row)]) for row, batch_row in zip(rows, out)]
            yield [(row, batch_row[-len(row) :]) for row, batch_row in zip(rows, out)]
        elif out.size == sum(map(len, rows)):
            yield [(np.concatenate(rows), out.ravel())]


def _unmasks(rows: list[np.ndarray], out: np.ndarray) -> bool:
    """Also true of labels that were shifted, so those are ruled out by counting."""
    return any(
        any(((row == -100) & (new != -100)).any() for row, new in pairs)
        and (out != -100).sum() > sum((row != -100).sum() for row in rows)
        for pairs in _label_pairs(rows, out)
    )


def _newly_ignored(rows: list[np.ndarray], out: np.ndarray) -> list[int] | None:
    """The labels that became -100, if that is all that happened to them."""
    for pairs in _label_pairs(rows, out):
        if all(((row == new) | (new == -100)).all() for row, new in pairs):
            return [label for row, new in pairs for label in row[row != new]]
    return None


def pad_is_eos(token: int) -> Finding:
    message = (
        f"Real tokens with the id {token} have the label -100, as if they were padding. If that is "
        "the end token, the model never learns to stop."
    )
    fix = "Ignore padding by position, as `CausalLMCollator` does, or add a separate pad token."
    return finding("warning", "pad-is-eos", ("labels",), message, fix)


def _became_inputs(evidence: Evidence, rows: list[np.ndarray], out: np.ndarray) -> bool:
    ids = as_array(evidence.outputs.get(("input_ids",)))
    given = [as_array(item) for item in evidence.fields.get(("input_ids",), [])]
    if (
        ids is None
        or ids.shape != out.shape
        or any(a is not None and equal(a, b) for a, b in zip(given, rows))
    ):
        return False
    return bool((out != -100).any() and (out == ids)[out != -100].all())
