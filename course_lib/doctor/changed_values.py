"""Why a field's values in the batch are not those of the samples."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from course_lib.doctor import survey
from course_lib.doctor.evidence import Evidence
from course_lib.doctor.joined import is_joined, joined_faults, wrong_edge_offsets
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
    elif out.dtype.kind == "f" and flat.dtype.kind in "iu" and flat.size and _rounds(flat, out):
        message = f"Its whole numbers are too large for {out.dtype}, and have been rounded."
        fix = "Keep ids as int64. `torch.Tensor(...)` makes floats, and `torch.tensor` does not."
        is_id = name_of(path).endswith(("id", "ids"))
        yield finding("error" if is_id else "note", "rounded", path, message, fix)
    elif is_joined(rows, flat, out):
        yield from joined_faults(evidence, path, rows, out)
    elif name_of(path) in LABEL_NAMES and (flat == -100).any() and _unmasks(rows, out):
        message = "The collator has overwritten your labels: positions that you set to -100 count."
        fix = "Use a collator that keeps them: `CausalLMCollator` or `DataCollatorForSeq2Seq`."
        yield finding("warning", "labels-overwritten", path, message, fix)
    elif name_of(path) in LABEL_NAMES and (ignored := _newly_ignored(rows, out)) is not None:
        ends = {row[-1] for row in rows}
        if len(ends) == 1 and set(ignored) == ends and len(ignored) >= len(rows):
            yield pad_is_eos(ends.pop())
    elif misplaced := _misplaced(evidence, path, column, out):
        yield misplaced
    elif edges := wrong_edge_offsets(evidence, path, rows, out):
        yield edges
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


def _rounds(flat: np.ndarray, out: np.ndarray) -> bool:
    rounded = flat.astype(out.dtype)
    return bool((rounded.astype(np.float64) != flat).any() and np.isin(rounded, out).all())


def _overflows(flat: np.ndarray, out: np.ndarray) -> bool:
    wrapped = flat.astype(out.dtype)
    return bool((wrapped != flat).any() and np.isin(wrapped, out).all())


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
