"""Rules about padding: is it where the other fields say, and can it be found again?"""

from collections.abc import Iterator

import numpy as np

from course_lib.doctor.evidence import Evidence
from course_lib.doctor.label_rules import (
    labels_left_behind,
    labels_out_of_step,
    made_labels,
    target_faults,
)
from course_lib.doctor.leaves import Path, name_of
from course_lib.doctor.marker_rules import (
    is_target,
    length_faults,
    lengths_in,
    mask_faults,
    masks_in,
    offset_faults,
    real_cells,
)
from course_lib.doctor.report import Finding, Severity, finding
from course_lib.doctor.tracing import Trace

_SPAN_NAMES = ("start_positions", "end_positions")


def padding_faults(evidence: Evidence) -> Iterator[Finding]:
    sequences = [trace for trace in evidence.traces.values() if trace.is_sequence]
    data = [trace for trace in sequences if "mask" not in name_of(trace.source)]
    yield from _out_of_line(sequences)
    yield from labels_out_of_step(evidence, data)
    yield from labels_left_behind(evidence)
    masks, lengths = masks_in(evidence), lengths_in(evidence)
    is_marked = bool(masks or lengths) or any(map(_counts_items, evidence.outputs))
    for path, mask in masks.items():
        yield from mask_faults(evidence, path, mask, data)
    for path, claimed in lengths.items():
        yield from length_faults(evidence, path, claimed, data)
    for trace in data:
        if is_target(trace.source):
            yield from target_faults(evidence, trace, [*masks, *lengths])
        elif trace.filler is not None:
            yield from _input_faults(evidence, trace, is_marked)
    yield from offset_faults(evidence)
    yield from made_labels(evidence, [*masks])


def padding_cells(traces: dict[Path, Trace]) -> tuple[int, int]:
    """Padded cells and all cells, of the largest sequence field."""
    for trace in traces.values():
        if trace.is_sequence and (trace.filler is not None or trace.out.ndim == 2):
            real = real_cells(traces, trace, trace.sides[0])
            return int((~real).sum()), real.size
    return 0, 0


def _out_of_line(sequences: list[Trace]) -> Iterator[Finding]:
    for number, trace in enumerate(sequences):
        for other in sequences[:number]:
            is_ragged = len(set(trace.lengths)) > 1
            if not (is_ragged and np.array_equal(trace.lengths, other.lengths)):
                continue
            if trace.out.shape[1] != other.out.shape[1]:
                how = f"is {trace.out.shape[1]} wide, and that one {other.out.shape[1]}"
            elif not set(trace.sides) & set(other.sides):
                how = f"is padded on the {trace.sides[0]}, and that one on the {other.sides[0]}"
            else:
                break
            name = other.source[-1]
            message = f"In each sample it lines up with {name!r}, but in the batch it {how}."
            fix = "Pad and truncate all per-token fields to one width, on one side."
            yield finding("error", "out-of-line", trace.source, message, fix)
            break


def _counts_items(path: Path) -> bool:
    """As `num_boxes` does, or lengths that are given as shares of the width."""
    return name_of(path).startswith(("num_", "n_")) or name_of(path).endswith(("lens", "lengths"))


def _input_faults(evidence: Evidence, trace: Trace, is_marked: bool) -> Iterator[Finding]:
    path, is_ids = trace.source, name_of(trace.source).endswith("input_ids")
    if is_ids and trace.filler < 0:
        message = f"It is padded with {trace.filler}, which no embedding can look up."
        yield finding("error", "bad-filler", path, message, "Pad ids with the tokenizer's pad id.")
    if not is_marked and trace.filler != -100 and name_of(path) != "token_type_ids":
        message = f"It is padded with {trace.filler}, but the batch has neither a mask nor lengths."
        is_ambiguous = trace.out.dtype.kind == "i" and trace.filler in trace.out[trace.real()]
        if is_ambiguous:
            message += (
                f" {trace.filler} is also a real value, so the padding cannot be found again."
            )
        severity: Severity = "warning" if is_ids or is_ambiguous else "note"
        fix = "Return a mask or the lengths with it, and use them in the model."
        yield finding(severity, "unmarked-padding", path, message, fix)
    spans = [path for path in evidence.outputs if name_of(path) in _SPAN_NAMES]
    for span in spans if is_ids and trace.sides == ("left",) else ():
        if span in evidence.traces:
            message = (
                "It counts from the first token, but padding on the left has moved the tokens."
            )
            fix = "Pad on the right, or add to it the number of pads in its row."
            yield finding("error", "span-not-shifted", span, message, fix)
    if (
        is_ids
        and trace.sides == ("right",)
        and not (spans or any(map(is_target, evidence.outputs)))
    ):
        message = (
            "Short rows end in padding. That is a fault if a decoder is to generate from them."
        )
        fix = 'For `generate`, set `tokenizer.padding_side = "left"`.'
        yield finding("note", "right-padding", path, message, fix)
