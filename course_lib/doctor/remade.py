"""Follows fields that a collator tokenizes, resizes or shifts, by what it makes of each alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from course_lib.doctor.evidence import Evidence
from course_lib.doctor.leaves import Path, as_array, batch_leaves, name_of
from course_lib.doctor.runs import leaf_bytes, run
from course_lib.doctor.tracing import Trace, own_mask, trace_fields

_BOOKKEEPING = ("mask", "len", "size", "position", "offset", "index", "num_")


def remade_traces(evidence: Evidence) -> dict[Path, Trace]:
    """For the batch's fields that are not plain copies of a sample's."""
    size = len(evidence.samples)
    sure = {path: trace for path, trace in evidence.traces.items() if not _is_doubtful(trace)}
    if size < 2 or sure.keys() >= evidence.fields.keys():
        return {}
    taken = {trace.target for trace in sure.values()}
    outputs = {
        path: value
        for path, value in evidence.outputs.items()
        if path not in taken and _could_be_data(path, value, size)
    }
    for seed in range(1, 5) if outputs else ():
        # What is random would match what it gives alone only by chance.
        again = batch_leaves(run(evidence.collate, evidence.samples, seed).batch)
        outputs = {p: v for p, v in outputs.items() if leaf_bytes(v) == leaf_bytes(again.get(p))}
    if not outputs:
        return {}
    fields = {path: evidence.alone[path] for path in outputs if path in evidence.alone}
    found = {
        path: trace
        for path, trace in trace_fields(fields, outputs).items()
        if path == trace.target and not _is_doubtful(trace) and len(trace.order) == size
    }
    return found if found.keys() - {("attention_mask",)} else {}


def of_known_length(found: dict[Path, Trace]) -> dict[Path, Trace]:
    """A collator may pad a lone sample too, and then only an attention mask tells how far."""
    mask = found.get(("attention_mask",))
    if mask and any(row.ndim != 1 or np.count_nonzero(np.diff(row)) > 1 for row in mask.rows):
        found = {path: t for path, t in found.items() if t is not mask}  # It has holes.

    def is_known(trace: Trace) -> bool:
        if not trace.is_sequence:
            return False
        if own_mask(found, trace):
            return True
        ends = [row.flat[end] for row in trace.rows if row.size for end in (0, -1)]
        return trace.filler is not None and trace.filler not in ends

    return {path: trace for path, trace in found.items() if is_known(trace)}


def with_traces(evidence: Evidence, found: dict[Path, Trace]) -> Evidence:
    kept = {path: t for path, t in evidence.traces.items() if t.target not in found}
    # In a tuple, one position may be one field in the samples and another in the batch.
    traces = kept | {(*path, "") if path in kept else path: t for path, t in found.items()}
    largest_first = sorted(traces.items(), key=lambda item: item[1].weight, reverse=True)
    return replace(evidence, traces=dict(largest_first))


def _is_doubtful(trace: Trace) -> bool:
    """Some values differ, or a sample fills two rows. Either may be a likeness by chance."""
    return trace.altered or len(set(trace.order)) < len(trace.order) <= len(trace.rows)


def _could_be_data(path: Path, value: Any, size: int) -> bool:
    name, array = name_of(path), as_array(value)
    if name == "attention_mask":
        return True  # It tells which cells a sample is padded with even when alone.
    if any(word in name for word in _BOOKKEEPING):
        return False
    if array is None:
        return isinstance(value, list) and len(value) == size
    # Without a name, one int a row may be lengths, and zeros and ones may be a mask.
    could_mark = array.ndim < 2 or np.isin(array, (0, 1)).all()
    return size in array.shape[:2] and bool(name or not could_mark)
