"""The loss counts no padding, and has something to count in every row."""

import numpy as np

from course_lib.batching.roles import IGNORE_INDEX, Role
from course_lib.common.words import count
from course_lib.doctor.conventions.case import IGNORED_PIXEL, Case, have_one_length
from course_lib.doctor.fields import Path, name_of
from course_lib.doctor.observe.cells import Output
from course_lib.doctor.relations import marks
from course_lib.doctor.report import Checked, Results, Unchecked, finding
from course_lib.doctor.runs import are_equal

_USE_IGNORE = "Pad labels with -100, which the loss skips, or mask the loss."


def labels(case: Case) -> Results:
    for output in case.having(Role.LABELS, Role.TARGETS):
        loss_mask = case.beside(output, Role.LOSS_MASK)
        if output.array.ndim > 1 and output.array.dtype.kind in "iu":
            yield from _padding_in_loss(case, output, loss_mask)
            if output.array.ndim == 2:
                yield from _nothing_to_learn(case, output, loss_mask)
    for mask in case.having(Role.LOSS_MASK):
        alike = (data for data in case.data if data.array.shape == mask.array.shape)
        ids = case.beside(mask, Role.IDS) or next(alike, None)
        if ids is not None and mask.array.ndim == 2 and mask.array.min() >= 0:
            yield from _loss_mask(case, mask, ids)


def _counted_padding(case: Case, output: Output, counted: np.ndarray) -> np.ndarray:
    """Labels that line up with the ids have their padding, and others have their own."""
    ids = case.beside(output, Role.IDS)
    tokens = case.token_labels(output)
    has_own_length = output.copies and not tokens and not (ids and have_one_length(output, ids))
    data = output if ids is None or has_own_length else ids
    padding = output.padding if data is output else ~case.real(data)
    wrong = marks.errors(counted, data) if data.copies else None
    is_end_token = (
        wrong is not None and not wrong[1].any() and np.array_equal(padding, data.padding)
    )
    return np.zeros_like(padding) if is_end_token else counted & padding


def _padding_in_loss(case: Case, output: Output, loss_mask: Output | None) -> Results:
    marks_of_the_loss = [
        *case.having(Role.LOSS_MASK, Role.OTHER_MASK, Role.LENGTHS, Role.ATTENTION_MASK)
    ]
    if loss_mask is not None or any(_is_about_labels(mark.path) for mark in marks_of_the_loss):
        return
    counted, is_labels = output.array != IGNORE_INDEX, case.role_of(output.path) is Role.LABELS
    wrong = output.array[_counted_padding(case, output, counted)]
    if not wrong.size:
        early = output.earlier_filler
        inputs = [ids.array[~case.real(ids)] for ids in case.ids]
        pads = {case.token("pad"), *(cells[0] for cells in inputs if cells.size)}
        if is_labels and early is not None and early in pads and not are_classes(case, output):
            message = (
                f"The samples' labels are already padded with {early}, which counts in the loss."
            )
            fix = "Tokenize the targets without padding, or replace the pad id in them by -100."
            yield finding("warning", "padding-in-loss", output.path, message, fix)
        elif output.copies or case.beside(output, Role.IDS):
            yield Checked(output.path, "No padding counts in the loss.")
        return
    filler = wrong[0]
    message = (
        f"Its padding is {filler}, not -100, so unless it is told otherwise, the loss "
        f"counts {count(wrong.size, 'padded cell')}."
    )
    is_class = (output.array == filler).sum() > wrong.size and not case.token_labels(output)
    if is_class:
        message += f" {filler} is also a real label."
    # Hugging Face's models take `labels` and never mask the loss. Other code may.
    is_fault = (
        filler >= 0
        and (filler, output.array.ndim) != (IGNORED_PIXEL, 3)
        and (is_labels or (is_class and not case.has_a_mark))
    )
    fix = _USE_IGNORE if is_fault else f"Mask the loss, or give it `ignore_index={filler}`."
    yield finding("warning" if is_fault else "note", "padding-in-loss", output.path, message, fix)


def _is_about_labels(path: Path) -> bool:
    return any(word in name_of(path) for word in ("label", "tag", "target", "predict"))


def are_classes(case: Case, labels: Output) -> bool:
    """There are far fewer classes than tokens."""
    return any(4 * max(labels.array.max(), 4) < ids.array.max() for ids in case.ids)


def _nothing_to_learn(case: Case, output: Output, loss_mask: Output | None) -> Results:
    counted = output.array != IGNORE_INDEX
    if loss_mask is not None:
        counted &= loss_mask.array != 0
    empty, seen = np.flatnonzero(~counted.any(1)), case.seen
    if not empty.size:
        return
    draws = (seen.again(seen.samples, seed).get(output.path) for seed in range(1, 9))
    if seen.is_thorough and not all(are_equal(draw, output.value) for draw in draws):
        return  # Random masking may leave a row with nothing to predict.
    fix = "See whether truncation has cut off the part to predict, or its marker was not found."
    if len(empty) == len(counted):
        message = "Every label is ignored, so the loss is nan and nothing is learnt."
        yield finding("warning", "all-ignored", output.path, message, fix)
    elif (ids := case.beside(output, Role.IDS)) is not None or not output.copies or case.ids:
        rows = ids if ids is not None and ids.copies else output
        sample = rows.order[empty[0]] if rows.copies and not rows.is_joined else None
        message = (
            f"In {len(empty)} of {len(counted)} rows every label is ignored, so they teach nothing."
        )
        yield finding("warning", "all-ignored", output.path, message, fix, sample)


def _loss_mask(case: Case, mask: Output, ids: Output) -> Results:
    counted = mask.array != 0
    wrong = marks.errors(counted, ids) if ids.copies else None
    exposed = (counted & ~case.real(ids)).sum()
    if exposed and (wrong is None or wrong[1].any() or not ids.padding.any()):
        message = f"It counts {count(exposed, 'padded cell')} in the loss."
        yield finding("warning", "padding-in-loss", mask.path, message, marks.FROM_LENGTHS)
    elif not counted.any(1).all() and mask.path not in case.seen.random:
        message = f"It is 0 throughout row {(~counted.any(1)).argmax()}, which teaches nothing."
        yield finding(
            "warning", "all-ignored", mask.path, message, "See whether the reply was cut off."
        )
    else:
        yield Checked(mask.path, "Counts no padding in the loss.")
        yield Unchecked(mask.path, "Whether the loss uses it: that is in your training step.")
