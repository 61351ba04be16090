"""Rules about what became of each field: dropped, cut short, transposed or retyped."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from course_lib.doctor import survey
from course_lib.doctor.changed_values import changed_values
from course_lib.doctor.evidence import Evidence
from course_lib.doctor.leaves import (
    LABEL_NAMES,
    MISSING,
    Path,
    as_array,
    columns,
    kind,
    leaves,
    name_of,
    with_field,
)
from course_lib.doctor.report import Finding, Severity, finding
from course_lib.doctor.runs import Run, leaf_bytes, run
from course_lib.doctor.tracing import Trace, namesake, own_mask

# Collators use these up or make them afresh.
_CONSUMED = ("special_tokens_mask", "offset_mapping", "word_ids", "length", "attention_mask")
_SIGNAL_STEPS = 100


def changed_samples(samples: list[Any], result: Run) -> Iterator[Finding]:
    before, after = columns(samples, True), columns(result.given, True)
    for path, column in before.items():
        now = after.get(path, [MISSING] * len(column))
        if any(leaf_bytes(old) != leaf_bytes(new) for old, new in zip(column, now)):
            message = (
                "The collate function changes or removes it in the samples that it is given. A "
                "Dataset that keeps its samples will hand out the changed ones in the next epoch."
            )
            fix = "Build new objects: `a + b`, not `a += b`; `sample[key]`, not `sample.pop(key)`."
            # Hugging Face's own examples pop labels, from data sets that make a new dict each time.
            severity: Severity = "note" if now[0] is MISSING else "warning"
            yield finding(severity, "mutates", path, message, fix)


def field_faults(evidence: Evidence) -> Iterator[Finding]:
    for path, column in evidence.fields.items():
        if trace := evidence.traces.get(path):
            yield from _arrangement_faults(evidence, trace)
            yield from _dtype_faults(evidence, trace)
            if trace.altered:
                yield from changed_values(evidence, path, column, trace.out)
        elif (twin := namesake(path, evidence.outputs)) is not None and (
            twin not in {trace.target for trace in evidence.traces.values()}
        ):
            yield from changed_values(evidence, path, column, evidence.outputs[twin])
        elif not any(output[: len(path)] == path for output in evidence.outputs if name_of(path)):
            yield from _dropped(evidence, path, column)


def _arrangement_faults(evidence: Evidence, trace: Trace) -> Iterator[Finding]:
    path, first = trace.source, evidence.fields[trace.source][0]
    if trace.arrangement == "transposed":
        message = (
            f"Each sample holds a list of {len(first)}, so the batch holds a list of {len(first)} "
            f"with {len(trace.order)} values in each: one for each position, not for each sample."
        )
        fix = "Return a tensor from `__getitem__`, or collate with `course_lib.PadCollator`."
        if as_array(first) is None:
            fix = "Keep this field in your own collate function, or undo it with `zip(*field)`."
        # A tuple, or a list of tensors, is usually meant as several fields.
        is_record = isinstance(first, tuple) or (kind(first[0]) == "a tensor" and first[0].ndim)
        yield finding("note" if is_record else "warning", "transposed", path, message, fix)
    if trace.arrangement == "time-first":
        message = (
            "It has time first and the batch second. That is a fault if the model expects [B, T]."
        )
        yield finding("note", "time-first", path, message, "Pass `batch_first=True` when you pad.")
    if trace.arrangement == "rows" and trace.out.ndim in (2, 3) and trace.out.shape[1] == 1:
        if trace.out.ndim == 3 and trace.out.dtype.kind == "i" and trace.out.shape[2] > 1:
            is_tokenized = name_of(path).endswith(("ids", "mask", "labels"))
            yield survey.extra_axis("warning" if is_tokenized else "note", path)
        elif trace.out.ndim == 2 and (
            name_of(path) in (*LABEL_NAMES, "target", "y") or path == (1,)
        ):
            message = "It is [B, 1]. Against predictions of shape [B], that broadcasts to [B, B]."
            yield finding("note", "extra-axis", path, message, "Give both the same shape.")
    is_cut = trace.is_sequence and trace.lengths.max() > trace.out.shape[1]
    if is_cut and not _lost_only_padding(evidence, trace):
        yield from _truncated(evidence, trace)


def _lost_only_padding(evidence: Evidence, trace: Trace) -> bool:
    if not (mask := own_mask(evidence.traces, trace)):
        return False
    return sum(map(np.count_nonzero, mask.rows)) == np.count_nonzero(mask.out)


def _truncated(evidence: Evidence, trace: Trace) -> Iterator[Finding]:
    longest, width = trace.order[trace.lengths.argmax()], trace.out.shape[1]
    for row, index in zip(trace.out, trace.order) if name_of(trace.source) in LABEL_NAMES else ():
        if (row == -100).all() and (trace.rows[index] != -100).any():
            message = f"Cut to {width} steps, all its labels are -100, so it teaches nothing."
            fix = "Shorten the prompt and keep the answer, or filter out such samples."
            yield finding("warning", "all-ignored", trace.source, message, fix, index)
    message = f"It has {trace.lengths.max()} steps, and only {width} reach the batch."
    alone = run(evidence.collate, [evidence.samples[longest]])
    kept = as_array(leaves(alone.batch, True).get(trace.target))
    if kept is not None and kept.size > trace.out[0].size:
        message += " Alone it keeps more, so what is cut depends on its batch mates."
        fix = "Pad to the longest sample. `zip` stops at the shortest."
        # A long signal is often cropped to the shortest on purpose.
        is_crop = trace.out.dtype.kind == "f" and width >= _SIGNAL_STEPS
        severity: Severity = "note" if is_crop else "warning"
        yield finding(severity, "truncated", trace.source, message, fix, longest)
    else:
        fix = "If that is your length limit, all is well, but see that the end token survives."
        yield finding("note", "truncated", trace.source, message, fix, longest)


def _dtype_faults(evidence: Evidence, trace: Trace) -> Iterator[Finding]:
    path, value = trace.source, evidence.outputs[trace.target]
    if not isinstance(value, torch.Tensor):
        return
    if value.dtype == torch.float64:
        dtypes = {getattr(output, "dtype", None) for output in evidence.outputs.values()}
        message = "It is float64, as Python and NumPy floats become. Models are usually float32."
        fix = "Make it float32 in `__getitem__`: `torch.tensor(value, dtype=torch.float32)`."
        yield finding(
            "warning" if torch.float32 in dtypes else "note", "float64", path, message, fix
        )
    were_ints = all(row.dtype.kind in "iu" for row in trace.rows if row.size)
    if (
        value.is_floating_point()
        and were_ints
        and trace.is_sequence
        and "mask" not in name_of(path)
    ):
        message = "It went in as ints and came out as floats. An embedding would refuse those."
        is_ids = name_of(path).endswith(("ids", "tokens"))
        fix = "Give the padded tensor a dtype: `torch.zeros` makes floats."
        yield finding("warning" if is_ids else "note", "became-float", path, message, fix)


def _dropped(evidence: Evidence, path: Path, column: list[Any]) -> Iterator[Finding]:
    if not path or all(value is None or value is MISSING for value in column):
        return
    # A field that is turned into something else is used, though it cannot be traced.
    if not evidence.is_batch_of([with_field(s, path, MISSING) for s in evidence.samples]):
        return
    is_optional = any(value is MISSING or value is None for value in column)
    if name_of(path) in _CONSUMED and not is_optional:
        return
    if not isinstance(evidence.samples[0], Mapping):
        message = "It has no effect on the batch."
        yield finding("note", "dropped", path, message, "Return it if you need it.")
        return
    # A collator that picks its fields means to drop the rest. One that takes any field does not.
    probed = run(evidence.collate, [with_field(s, ("probe",), 1) for s in evidence.samples])
    is_silent = ("probe",) in leaves(probed.batch, True) or name_of(path) in LABEL_NAMES
    if is_optional and is_silent:
        why = "It is not in the batch: the collator takes the list of fields from the first sample."
        kinds = [f"is {kind(value)}" for value in column]
        yield survey.differs("warning", "dropped", path, kinds, why, "Give it to every sample.")
        return
    given = next(value for value in column if value is not MISSING and value is not None)
    message = f"It is {kind(given)} in the samples, and was left out of the batch."
    fix = "If you need it, collate it yourself, or use `PadCollator`, which keeps every field."
    yield finding("warning" if is_silent else "note", "dropped", path, message, fix)
