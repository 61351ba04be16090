"""Rules about whole rows: is each sample in the batch once, with all its fields in one row?"""

from collections.abc import Iterator

import numpy as np

from course_lib.doctor.evidence import Evidence
from course_lib.doctor.leaves import as_array, batch_leaves, kind, name_of, shown
from course_lib.doctor.report import Finding, Severity, finding
from course_lib.doctor.runs import fingerprint, run
from course_lib.doctor.tracing import Trace, equal, namesake

_MUTABLE = ("a dict", "a tensor", "a NumPy array", "a list")
_OWN_STORAGE = "Give each row its own storage. `[row] * n` is one row n times."


def kept_state(evidence: Evidence) -> Finding | None:
    """No other experiment can be trusted on a collator that grows with every call."""
    again = batch_leaves(run(evidence.collate, evidence.samples).batch)
    for path, value in evidence.outputs.items():
        first, second = as_array(value), as_array(again.get(path))
        if first is None or second is None or not (first.ndim and second.ndim):
            continue
        if len(second) - len(first) == len(evidence.samples) and equal(first, second[: len(first)]):
            message = (
                f"Called again on the same samples, it gives {len(second)} rows, after "
                f"{len(first)}. The collator still holds the rows of earlier batches."
            )
            fix = "Start from new lists in each call: not on `self`, and not as a default argument."
            return finding("error", "keeps-state", (), message, fix)
    return None


def row_faults(evidence: Evidence) -> Iterator[Finding]:
    yield from _shared_samples(evidence)
    overwritten = list(_one_row_for_all(evidence))
    yield from overwritten
    if overwritten or not evidence.traces:
        return
    anchor, *others = evidence.traces.values()
    misaligned = [trace for trace in others if not _in_step(trace, anchor)]
    for trace in misaligned:
        message = (
            f"Its rows come from samples {trace.order[:8]}, but those of {shown(anchor.source)} "
            f"from {anchor.order[:8]}. The rows no longer belong together."
        )
        fix = "Sort or filter the list of samples once, and take every field from the result."
        can_undo = all(_has_way_back(evidence, each) for each in (trace, anchor))
        yield finding("note" if can_undo else "error", "misaligned", trace.source, message, fix)
    lost = sorted(set(range(len(evidence.samples))) - set(anchor.order))
    if lost and len(anchor.order) >= len(evidence.samples):
        message = f"Its rows come from samples {anchor.order[:8]}: some have overwritten others."
        yield finding("error", "overwritten", anchor.source, message, _OWN_STORAGE, lost[0])
    elif lost:
        yield _lost_rows(evidence, anchor, lost)
    elif not misaligned and sorted(anchor.order) == list(range(len(anchor.rows))) != anchor.order:
        message = "The rows are not in the order of the samples. The fields agree with each other."
        yield finding("note", "reordered", (), message, "Carry an id if you must match them up.")


def _shared_samples(evidence: Evidence) -> Iterator[Finding]:
    samples = evidence.samples
    if len(samples) > 2 and len(set(map(fingerprint, samples))) == 1:
        columns_and_all = [*evidence.fields.values(), samples]
        if any(kind(c[0]) in _MUTABLE and all(v is c[0] for v in c) for c in columns_and_all):
            message = "Every sample is the same object, so each has overwritten the one before."
            fix = "Make a new dict or array in each call of `__getitem__`."
            yield finding("warning", "shared-sample", (), message, fix)


def _one_row_for_all(evidence: Evidence) -> Iterator[Finding]:
    for path, column in evidence.fields.items():
        trace, target = evidence.traces.get(path), namesake(path, evidence.outputs)
        out = None if target is None else as_array(evidence.outputs[target])
        is_whole = trace and (len(set(trace.order)) == len(column) or trace.target != target)
        if target is None or out is None or is_whole or "mask" in name_of(path):
            continue
        if out.shape[:1] != (len(evidence.samples),) or len(out) < 3 or (out != out[0]).any():
            continue
        alone = evidence.alone.get(target, [])
        last = as_array(column[-1])
        is_last = last is not None and np.array_equal(out[0].ravel()[: last.size], last.ravel())
        if is_last and any(not equal(row, alone[0]) for row in alone):
            message = "Every row is the same, and holds the last sample's values."
            fix = f"{_OWN_STORAGE} Look also for a loop variable that is used after its loop."
            yield finding("error", "overwritten", path, message, fix)


def _in_step(trace: Trace, anchor: Trace) -> bool:
    if len(trace.order) != len(anchor.order):
        return max(len(trace.order), len(anchor.order)) > len(anchor.rows)  # several views of each
    return all(
        mine == its or any(equal(each.rows[mine], each.rows[its]) for each in (anchor, trace))
        for mine, its in zip(trace.order, anchor.order)
    )


def _has_way_back(evidence: Evidence, trace: Trace) -> bool:
    """Fields may each be sorted for packing, if the batch says how to undo that."""
    return trace.order == list(range(len(evidence.samples))) or any(
        np.array_equal(array, order)
        for path, array in evidence.untraced()
        if path not in evidence.fields
        for order in (trace.order, np.argsort(trace.order))
    )


def _lost_rows(evidence: Evidence, anchor: Trace, lost: list[int]) -> Finding:
    message = (
        f"{len(evidence.samples)} samples went in, but the batch has {len(anchor.order)} rows."
    )
    # A filter lets through all that it kept before. A slip loses some again.
    kept = [evidence.samples[index] for index in anchor.order]
    again = batch_leaves(run(evidence.collate, kept * 2).batch).get(anchor.target)
    rows = as_array(again) if anchor.arrangement == "rows" else None
    is_filter = rows is not None and rows.shape[:1] == (2 * len(kept),)
    severity: Severity = "note" if is_filter else "warning"
    fix = "If you mean to filter, do it in the Dataset, so that batches keep their size."
    if not is_filter:
        fix = f"Look for a `return` inside a loop, or a slice that is too short. {fix}"
    return finding(severity, "lost-rows", (), message, fix, lost[0])
