"""Rules about padding: do the masks, the lengths and the labels tell the truth about it?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from course_lib.checking.render import count
from course_lib.doctor import survey
from course_lib.doctor.changed_values import pad_is_eos
from course_lib.doctor.evidence import Evidence
from course_lib.doctor.leaves import LABEL_NAMES, Path, as_array, name_of
from course_lib.doctor.report import Finding, Severity, finding
from course_lib.doctor.runs import fingerprint, run
from course_lib.doctor.tracing import Trace

_TARGET_WORDS = ("label", "tag", "target")
_KEEP_MASKS = ("attention_mask", "input_mask", "decoder_attention_mask")
_LENGTH_NAMES = ("lengths", "lens", "seq_lengths", "seq_lens")
_USE_IGNORE = "Pad labels with -100, which the loss skips, or mask the loss."


def padding_faults(evidence: Evidence) -> Iterator[Finding]:
    sequences = [trace for trace in evidence.traces.values() if trace.is_sequence]
    data = [trace for trace in sequences if "mask" not in name_of(trace.source)]
    yield from _out_of_line(sequences)
    yield from _labels_out_of_step(evidence, data)
    masks, lengths = _masks(evidence), _length_fields(evidence)
    for path, mask in masks.items():
        yield from _mask_faults(evidence, path, mask, data)
    for path, claimed in lengths.items():
        yield from _length_faults(path, claimed, data)
    for trace in data:
        if _is_target(trace.source):
            yield from _target_faults(evidence, trace, [*masks, *lengths])
        elif trace.filler is not None:
            yield from _input_faults(evidence, trace, is_marked=bool(masks or lengths))
    yield from _made_labels(evidence)


def padding_cells(traces: dict[Path, Trace]) -> tuple[int, int]:
    """Padded cells and all cells, of the largest sequence field."""
    for trace in traces.values():
        if trace.is_sequence and (trace.filler is not None or trace.out.ndim == 2):
            real = _real(traces, trace, trace.sides[0])
            return int((~real).sum()), real.size
    return 0, 0


def _is_target(path: Path) -> bool:
    return any(word in name_of(path) for word in _TARGET_WORDS) and "mask" not in name_of(path)


def _real(traces: dict[Path, Trace], trace: Trace, side: str) -> np.ndarray:
    """Samples that were padded beforehand say so in their own attention mask."""
    real, own = trace.real(side), traces.get((*trace.source[:-1], "attention_mask"))
    if (
        own
        and own.is_sequence
        and own.out.shape == real.shape
        and (own.lengths == trace.lengths).all()
    ):
        return real & ~(own.real() & (own.out == 0))
    return real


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
                continue
            name = other.source[-1]
            message = f"In the samples it lines up with {name!r}, but in the batch it {how}."
            fix = "Pad and truncate all per-token fields to one width, on one side."
            yield finding("error", "out-of-line", trace.source, message, fix)
            break


def _labels_out_of_step(evidence: Evidence, data: list[Trace]) -> Iterator[Finding]:
    yield from survey.out_of_step(evidence.fields, ("attention_mask", "token_type_ids"))
    ids = evidence.traces.get(("input_ids",))
    for trace in data:
        if ids and ids.is_sequence and name_of(trace.source) in LABEL_NAMES:
            # Labels that stretch to whatever width the ids have are meant to be one a token.
            shortest = evidence.samples[int(np.argmin([len(row) for row in ids.rows]))]
            if ids.out.shape == trace.out.shape and _follows_ids(evidence, trace, shortest):
                yield from survey.out_of_step(evidence.fields, LABEL_NAMES)


def _follows_ids(evidence: Evidence, trace: Trace, sample: Any) -> bool:
    if all(
        np.array_equal(len(a), len(b)) for a, b in zip(trace.rows, evidence.fields["input_ids",])
    ):
        return False
    try:
        longer = {
            key: [*value, *[value[-1]] * 129]
            if key in ("input_ids", "attention_mask", "token_type_ids")
            else value
            for key, value in sample.items()
        }
        before, after = (run(evidence.collate, [s]).batch["labels"].shape for s in (sample, longer))
    except (TypeError, KeyError, AttributeError, IndexError):
        return False
    return before != after


def _untraced(evidence: Evidence) -> Iterator[tuple[Path, np.ndarray]]:
    targets = {trace.target for trace in evidence.traces.values()}
    for path, value in evidence.outputs.items():
        if path not in targets and (array := as_array(value)) is not None:
            yield path, array


def _masks(evidence: Evidence) -> dict[Path, np.ndarray]:
    named = {p: as_array(value) for p, value in evidence.outputs.items() if "mask" in name_of(p)}
    unnamed = {
        path: array
        for path, array in _untraced(evidence)
        if not name_of(path) and array.ndim > 1 and np.isin(array, (0, 1)).all()
    }
    return {path: mask for path, mask in {**named, **unnamed}.items() if mask is not None}


def _length_fields(evidence: Evidence) -> dict[Path, np.ndarray]:
    found = {path: array for path, array in _untraced(evidence) if not name_of(path)}
    for path, value in evidence.outputs.items():
        if (
            any(word in name_of(path) for word in ("len", "size"))
            and (array := as_array(value)) is not None
        ):
            found[path] = array
    return {path: array for path, array in found.items() if array.dtype.kind in "iu" and array.ndim}


def _is_real_plus_end_token(claimed: np.ndarray, trace: Trace) -> bool:
    """An end token that equals the pad id looks like padding, but is in every row."""
    return any(np.array_equal(claimed, trace.lengths + extra) for extra in (1, 2))


def _mask_faults(
    evidence: Evidence, path: Path, mask: np.ndarray, data: list[Trace]
) -> Iterator[Finding]:
    name = name_of(path)
    is_given = path in evidence.fields
    if (is_given and name not in _KEEP_MASKS) or not np.isin(mask, (0, 1)).all():
        return
    fitting = [t for t in data if mask.shape == t.out.shape[:2]]
    if name == "attention_mask":
        fitting = [t for t in fitting if not _is_target(t.source)]
    # A mask belongs to a field that might be one that could not be traced.
    if not fitting or _has_untraced_sequence(evidence, mask):
        return
    claimed = mask.astype(bool)
    truths = [_real(evidence.traces, trace, side) for trace in fitting for side in trace.sides]
    if any(np.array_equal(claimed, real) for real in truths):
        return
    if any(_is_real_plus_end_token(claimed.sum(1), t) and claimed[t.real()].all() for t in fitting):
        return
    real, trace = truths[0], fitting[0]
    if any(np.array_equal(claimed, ~truth) for truth in truths):
        if name in _KEEP_MASKS:
            message = "It is inverted: 1 at the padding and 0 at the real tokens."
            yield finding("error", "mask", path, message, "This mask must be 1 at real tokens.")
        elif "pad" not in name:
            message = (
                "It is true at the padding, as `key_padding_mask` wants and most others do not."
            )
            yield finding("note", "mask", path, message, "Check which meaning the model expects.")
        return
    if "pad" in name or (name not in _KEEP_MASKS and (claimed == real).mean() < 0.5):
        claimed = ~claimed
    hidden, shown = int((real & ~claimed).sum()), int((claimed & ~real).sum())
    is_about_padding = name in (*_KEEP_MASKS, "mask", "masks", "") or "pad" in name or "src" in name
    if is_about_padding:
        message = f"It hides {count(hidden, 'real token')} and shows {count(shown, 'padded cell')}."
        if trace.filler is not None and hidden:
            message += f" The padding is {trace.filler}, so a comparison of ids cannot be trusted."
        fix = "Build the mask from the lengths before padding, on the side that you pad."
        wrong_rows = np.flatnonzero((claimed != real).any(1))
        sample = trace.order[wrong_rows[0]] if len(wrong_rows) == 1 else None
        yield finding("error" if name else "warning", "mask", path, message, fix, sample)


def _has_untraced_sequence(evidence: Evidence, mask: np.ndarray) -> bool:
    return any(
        array.shape[:2] == mask.shape
        and path in evidence.fields
        and "mask" not in name_of(path)
        and not _is_target(path)
        and name_of(path) != ""
        for path, array in _untraced(evidence)
    )


def _length_faults(path: Path, claimed: np.ndarray, data: list[Trace]) -> Iterator[Finding]:
    fitting = [trace for trace in data if claimed.shape == trace.lengths.shape]
    for trace in fitting:
        kept = np.minimum(trace.lengths, trace.out.shape[1])
        if np.array_equal(claimed, kept) or _is_real_plus_end_token(claimed, trace):
            return
    for trace in fitting:
        width = trace.out.shape[1]
        if np.array_equal(claimed, trace.lengths):
            why = "They were measured before truncating."
        elif trace.filler is not None and (claimed == width).all():
            why = "They were measured after padding."
        elif sorted(claimed) == sorted(trace.lengths):
            why = "They are in another order than the rows."
        elif trace.out.ndim == 2 and np.array_equal(
            claimed, (trace.out != (trace.filler or 0)).sum(1)
        ):
            # Samples that were padded beforehand are rightly measured this way.
            if trace.filler is None:
                return
            why = "They were counted from the ids, and a real token equals the pad id."
        elif name_of(path) in _LENGTH_NAMES and trace.filler is not None:
            why = ""
        else:
            continue
        truth = np.minimum(trace.lengths, width)[:8].tolist()
        message = f"The lengths are {claimed[:8].tolist()}, but the rows hold {truth}. {why}"
        fix = "Measure each row after truncating and sorting, and before padding."
        yield finding("error", "lengths", path, message.strip(), fix)
        return


def _target_faults(evidence: Evidence, trace: Trace, markers: list[Path]) -> Iterator[Finding]:
    if trace.out.ndim != 2 or trace.out.dtype.kind != "i":
        return
    real = _real(evidence.traces, trace, trace.sides[0])
    counted = trace.out[~real][trace.out[~real] != -100]
    own_marker = any(w in name_of(p) for p in markers for w in (*_TARGET_WORDS, "loss", "predict"))
    if counted.size and not own_marker:
        filler = counted.flat[0]
        message = (
            f"Its padding is {filler}, not -100, so {counted.size} padded cells count in the loss."
        )
        is_class = filler in trace.out[real]
        # Hugging Face's models take `labels` and never mask the loss. Other code may.
        is_fault = filler >= 0 and (name_of(trace.target) == "labels" or (is_class and not markers))
        if is_class:
            message += f" {filler} is also a real label."
        fix = _USE_IGNORE if is_fault else f"Mask the loss, or give it `ignore_index={filler}`."
        yield finding(
            "warning" if is_fault else "note", "padding-in-loss", trace.source, message, fix
        )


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
    if is_ids and trace.sides == ("right",) and not any(map(_is_target, evidence.outputs)):
        message = (
            "Short rows end in padding. That is a fault if a decoder is to generate from them."
        )
        fix = 'For `generate`, set `tokenizer.padding_side = "left"`.'
        yield finding("note", "right-padding", path, message, fix)


def _made_labels(evidence: Evidence) -> Iterator[Finding]:
    """Labels of a language model, which the collator makes from the ids."""
    ids, labels = evidence.traces.get(("input_ids",)), as_array(evidence.outputs.get(("labels",)))
    if labels is None or labels.ndim != 2:
        return
    path, counted = ("labels",), labels != -100
    if not counted.any():
        others = (run(evidence.collate, evidence.samples, seed).batch for seed in range(1, 9))
        if all(fingerprint(batch) == fingerprint(evidence.batch) for batch in others):
            message = "Every label is -100, so the loss is nan and nothing is learnt."
            fix = "See whether truncation has cut off the part that should be predicted."
            yield finding("warning", "all-ignored", path, message, fix)
    if not ids or not ids.is_sequence or labels.shape != ids.out.shape or not counted.any():
        return
    real = _real(evidence.traces, ids, ids.sides[0])
    is_copy = (labels == ids.out)[counted & real].all() and not ids.altered
    is_shifted = (labels[:, :-1] == ids.out[:, 1:])[(counted & real)[:, :-1]].all()
    was_traced = any(trace.target == path for trace in evidence.traces.values())
    is_from_ids = (is_copy or ids.altered or is_shifted) and not was_traced
    if is_from_ids and (counted & ~real).any() and not _is_real_plus_end_token(counted.sum(1), ids):
        message = f"{(counted & ~real).sum()} padded cells have a label, and count in the loss."
        yield finding("warning", "padding-in-loss", path, message, _USE_IGNORE)
    pad_id = getattr(getattr(evidence.collate, "tokenizer", None), "pad_token_id", ids.filler)
    is_pad = real & (ids.out == pad_id)
    if (
        is_copy
        and is_pad.any()
        and not counted[is_pad].any()
        and counted[real & ~is_pad].mean() > 0.4
    ):
        yield pad_is_eos(ids.out[is_pad][0])
    if is_shifted and not is_copy and (counted & real)[:, :-1].sum() > 3:
        message = "The labels are already shifted by one. Hugging Face's models shift them again."
        yield finding("note", "shifted", path, message, "For those, pass labels equal to the ids.")
