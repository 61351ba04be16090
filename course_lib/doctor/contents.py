"""Rules about what became of each field: lost, cut short, transposed or reordered."""

from collections.abc import Iterator, Mapping
from typing import Any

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
from course_lib.doctor.runs import Run, fingerprint, leaf_bytes, run
from course_lib.doctor.tracing import Trace, equal, namesake

# Collators use these up or make them afresh.
_CONSUMED = ("special_tokens_mask", "offset_mapping", "word_ids", "length", "attention_mask")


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


def row_faults(evidence: Evidence) -> Iterator[Finding]:
    samples = evidence.samples
    if len(samples) > 2 and len(set(map(fingerprint, samples))) == 1:
        columns_and_all = [*evidence.fields.values(), samples]
        if any(kind(c[0]) in _MUTABLE and all(v is c[0] for v in c) for c in columns_and_all):
            message = "Every sample is the same object, so each has overwritten the one before."
            fix = "Make a new dict or array in each call of `__getitem__`."
            yield finding("warning", "shared-sample", (), message, fix)
    if not evidence.traces:
        return
    anchor, *others = evidence.traces.values()
    misaligned = [trace for trace in others if not _in_step(trace, anchor)]
    for trace in misaligned:
        message = (
            f"Its rows come from samples {trace.order[:8]}, but those of {_shown(anchor.source)} "
            f"from {anchor.order[:8]}. The rows no longer belong together."
        )
        fix = "Sort or filter the list of samples once, and take every field from the result."
        yield finding("error", "misaligned", trace.source, message, fix)
    lost = [index for index in range(len(samples)) if index not in anchor.order]
    if lost and len(anchor.order) >= len(samples):
        message = f"Its rows come from samples {anchor.order[:8]}: some have overwritten others."
        fix = "Give each row its own storage. `[row] * n` is one row n times."
        yield finding("error", "overwritten", anchor.source, message, fix, lost[0])
    elif lost:
        message = f"{len(samples)} samples went in, but the batch has {len(anchor.order)} rows."
        fix = "If you mean to filter, do it in the Dataset, so that batches keep their size."
        yield finding("warning", "lost-rows", (), message, fix, lost[0])
    elif not misaligned and anchor.order != sorted(anchor.order):
        message = "The rows are not in the order of the samples. The fields agree with each other."
        yield finding("note", "reordered", (), message, "Carry an id if you must match them up.")


_MUTABLE = ("a dict", "a tensor", "a NumPy array", "a list")


def _in_step(trace: Trace, anchor: Trace) -> bool:
    pairs = zip(trace.order, anchor.order)
    if len(trace.order) != len(anchor.order):
        return max(len(trace.order), len(anchor.order)) > len(anchor.rows)  # several views of each
    return all(mine == its or equal(anchor.rows[mine], anchor.rows[its]) for mine, its in pairs)


def _shown(path: Path) -> str:
    return f"field {path[0] if len(path) == 1 else path!r}"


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
            yield survey.extra_axis("warning" if name_of(path) else "note", path)
        elif trace.out.ndim == 2 and (
            name_of(path) in (*LABEL_NAMES, "target", "y") or path == (1,)
        ):
            message = "It is [B, 1]. Against predictions of shape [B], that broadcasts to [B, B]."
            yield finding("note", "extra-axis", path, message, "Give both the same shape.")
    if trace.is_sequence and trace.lengths.max() > trace.out.shape[1]:
        yield _truncated(evidence, trace)


def _truncated(evidence: Evidence, trace: Trace) -> Finding:
    longest, width = trace.order[trace.lengths.argmax()], trace.out.shape[1]
    message = f"It has {trace.lengths.max()} steps, and only {width} reach the batch."
    alone = run(evidence.collate, [evidence.samples[longest]])
    kept = as_array(leaves(alone.batch, True).get(trace.target))
    if kept is not None and kept.size > trace.out[0].size:
        message += " Alone it keeps more, so what is cut depends on its batch mates."
        fix = "Pad to the longest sample. `zip` stops at the shortest."
        return finding("warning", "truncated", trace.source, message, fix, longest)
    fix = "If that is your length limit, all is well, but see that the end token survives."
    return finding("note", "truncated", trace.source, message, fix, longest)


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
        message = "It went in as ints and came out as floats, which an embedding will refuse."
        is_ids = name_of(path).endswith(("ids", "tokens"))
        fix = "Give the padded tensor a dtype: `torch.zeros` makes floats."
        yield finding("warning" if is_ids else "note", "became-float", path, message, fix)


def _dropped(evidence: Evidence, path: Path, column: list[Any]) -> Iterator[Finding]:
    if not path or all(value is None or value is MISSING for value in column):
        return
    if any(value is MISSING or value is None for value in column):
        why = "It is not in the batch: the collator takes the list of fields from the first sample."
        kinds = [f"is {kind(value)}" for value in column]
        yield survey.differs("warning", "dropped", path, kinds, why, "Give it to every sample.")
        return
    # A field that is turned into something else is used, though it cannot be traced.
    without = run(evidence.collate, [with_field(s, path, MISSING) for s in evidence.samples])
    if without.error or fingerprint(without.batch) != fingerprint(evidence.batch):
        return
    if name_of(path) in _CONSUMED or not isinstance(evidence.samples[0], Mapping):
        if name_of(path) not in _CONSUMED:
            yield finding(
                "note",
                "dropped",
                path,
                "It has no effect on the batch.",
                "Return it if you need it.",
            )
        return
    # A collator that picks its fields means to drop the rest. One that takes any field does not.
    probed = run(evidence.collate, [with_field(s, ("probe",), 1) for s in evidence.samples])
    is_silent = ("probe",) in leaves(probed.batch, True) or name_of(path) in LABEL_NAMES
    message = f"It is {kind(column[0])} in the samples, and was left out of the batch."
    fix = "If you need it, collate it yourself, or use `PadCollator`, which keeps every field."
    yield finding("warning" if is_silent else "note", "dropped", path, message, fix)
