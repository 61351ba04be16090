"""Rules about labels: is there one for each token, and does only what is real count?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from course_lib.doctor import survey
from course_lib.doctor.changed_values import pad_is_eos
from course_lib.doctor.evidence import Evidence
from course_lib.doctor.leaves import LABEL_NAMES, Path, as_array, name_of
from course_lib.doctor.marker_rules import TARGET_WORDS, is_real_plus_end_token, real_cells
from course_lib.doctor.report import Finding, finding
from course_lib.doctor.runs import run
from course_lib.doctor.tracing import Trace

_USE_IGNORE = "Pad labels with -100, which the loss skips, or mask the loss."
_PADDED_WIDTH = 8  # Shorter labels may all be of one length, and end alike, by chance.


def labels_out_of_step(evidence: Evidence, data: list[Trace]) -> Iterator[Finding]:
    yield from survey.out_of_step(evidence.fields, ("attention_mask", "token_type_ids"))
    faults = list(survey.out_of_step(evidence.fields, LABEL_NAMES))
    ids = evidence.traces.get(("input_ids",))
    if not faults or not ids or not ids.is_sequence:
        return
    for trace in data:
        is_label = name_of(trace.source) in LABEL_NAMES
        if is_label and (_are_tags(ids, trace) or _follows_ids(evidence, ids, trace)):
            yield from faults


def _are_classes(labels: Trace, ids: Trace) -> bool:
    """There are far fewer classes than tokens."""
    return bool(4 * max(labels.out.max(), 4) < ids.out.max())


def _are_tags(ids: Trace, labels: Trace) -> bool:
    """Nearly all are as long as their ids, and they are classes, where a target text is not."""
    lengths = [len(row) for row, of_ids in zip(labels.rows, ids.rows) if len(row) == len(of_ids)]
    is_usual = len(lengths) >= 0.8 * len(ids.rows) and len(set(lengths)) >= 3
    return is_usual and _are_classes(labels, ids)


def _follows_ids(evidence: Evidence, ids: Trace, labels: Trace) -> bool:
    """Labels that stretch to whatever width the ids have are meant to be one a token."""
    if ids.out.shape != labels.out.shape:
        return False
    sample = evidence.samples[int(np.argmin([len(row) for row in ids.rows]))]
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


def _marks_the_loss(markers: list[Path]) -> bool:
    return any(w in name_of(p) for p in markers for w in (*TARGET_WORDS, "loss", "predict"))


def _pad_id(evidence: Evidence, otherwise: Any) -> Any:
    return getattr(getattr(evidence.collate, "tokenizer", None), "pad_token_id", otherwise)


def _padded_beforehand(evidence: Evidence, trace: Trace) -> Iterator[Finding]:
    """A target text that the tokenizer padded has no mask of its own to say so."""
    ids, out = evidence.traces.get(("input_ids",)), trace.out
    if name_of(trace.target) != "labels" or not ids or not ids.is_sequence:
        return
    if (
        ids.out.shape == out.shape
        or len(set(trace.lengths)) > 1
        or trace.lengths[0] < _PADDED_WIDTH
    ):
        return
    padding = ids.out[~real_cells(evidence.traces, ids, ids.sides[0])]
    pad_id = _pad_id(evidence, padding.flat[0] if padding.size else None)
    if not _are_classes(trace, ids) and any((row[-2:] == pad_id).all() for row in trace.rows):
        message = f"The samples' labels are already padded with {pad_id}, which counts in the loss."
        fix = "Tokenize the targets without padding, or replace the pad id in them by -100."
        yield finding("warning", "padding-in-loss", trace.source, message, fix)


def target_faults(evidence: Evidence, trace: Trace, markers: list[Path]) -> Iterator[Finding]:
    if trace.out.ndim != 2 or trace.out.dtype.kind != "i" or _marks_the_loss(markers):
        return
    real = real_cells(evidence.traces, trace, trace.sides[0])
    counted = trace.out[~real][trace.out[~real] != -100]
    if not counted.size:
        yield from _padded_beforehand(evidence, trace)
        return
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
    yield finding("warning" if is_fault else "note", "padding-in-loss", trace.source, message, fix)


def made_labels(evidence: Evidence, masks: list[Path]) -> Iterator[Finding]:
    """Labels of a language model, which the collator makes from the ids."""
    ids, labels = evidence.traces.get(("input_ids",)), as_array(evidence.outputs.get(("labels",)))
    if labels is None or labels.ndim != 2 or not labels.size:
        return
    path, counted = ("labels",), labels != -100
    yield from _ignored_rows(evidence, counted)
    if not ids or not ids.is_sequence or labels.shape != ids.out.shape or not counted.any():
        return
    real = real_cells(evidence.traces, ids, ids.sides[0])
    is_copy = (labels == ids.out)[counted & real].all() and not ids.altered
    is_shifted = (labels[:, :-1] == ids.out[:, 1:])[(counted & real)[:, :-1]].all()
    own = next((trace for trace in evidence.traces.values() if trace.target == path), None)
    is_from_ids = (is_copy or ids.altered or is_shifted) and not own
    if (
        is_from_ids
        and not _marks_the_loss(masks)
        and (counted & ~real).any()
        and not is_real_plus_end_token(counted.sum(1), ids)
    ):
        message = f"{(counted & ~real).sum()} padded cells have a label, and count in the loss."
        yield finding("warning", "padding-in-loss", path, message, _USE_IGNORE)
    yield from _labels_after_masking(ids, labels, counted & real)
    is_pad = real & (ids.out == _pad_id(evidence, ids.filler))
    if own and own.is_sequence and own.out.shape == real.shape:
        is_pad &= own.real()  # Labels that came with the samples have padding of their own.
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


def _labels_after_masking(ids: Trace, labels: np.ndarray, counted: np.ndarray) -> Iterator[Finding]:
    targets = labels[counted]
    if ids.altered and targets.size > 3 and (targets == ids.out[counted]).all():
        token = np.bincount(targets.clip(0).astype(int)).argmax()
        if (targets == token).mean() > 0.5 > np.mean(np.concatenate(ids.rows) == token):
            message = f"Most labels are {token}, the token that hides the real one."
            fix = "Take the labels as a `.clone()` of the ids, before you mask those."
            yield finding("error", "labels-masked", ("labels",), message, fix)


def _ignored_rows(evidence: Evidence, counted: np.ndarray) -> Iterator[Finding]:
    empty = np.flatnonzero(~counted.any(1))
    if not empty.size or not all(evidence.is_batch_of(evidence.samples, n) for n in range(1, 9)):
        return  # Random masking may leave a row with nothing to predict.
    fix = "See whether truncation has cut off the part that should be predicted."
    if len(empty) == len(counted):
        message = "Every label is -100, so the loss is nan and nothing is learnt."
        yield finding("warning", "all-ignored", ("labels",), message, fix)
    else:
        message = f"Every label of row {empty[0]} is -100, so that row teaches nothing."
        yield finding("note", "all-ignored", ("labels",), message, fix)


def labels_left_behind(evidence: Evidence) -> Iterator[Finding]:
    """The collator puts a token in front of the ids, and nothing in front of their tags."""
    ids, labels = (evidence.traces.get((name,)) for name in ("input_ids", "labels"))
    given = [as_array(value) for value in evidence.fields.get(("input_ids",), [])]
    if not (ids and labels and given and ids.is_sequence and labels.is_sequence):
        return
    is_as_given = all(map(np.array_equal, labels.rows, evidence.fields.get(("labels",), [None])))
    if not is_as_given or ids.out.shape != labels.out.shape or labels.sides != ("right",):
        return
    if _are_classes(labels, ids) and all(
        old is not None and len(tags) == len(old) and np.array_equal(new[1 : len(old) + 1], old)
        for old, new, tags in zip(given, ids.rows, labels.rows)
    ):
        message = "A token was put in front of the ids, so each tag is now one place too early."
        fix = "Add -100 to the labels wherever you add a token to the ids."
        yield finding("error", "out-of-line", ("labels",), message, fix)
