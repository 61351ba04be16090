"""Finds checks that pass too much, by trying small changes of the worked answers against them."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from course_lib.authoring.mutants import Mutant, mutants
from course_lib.authoring.source import answer_lines
from course_lib.authoring.trials import Grading, gradings, in_a_copy
from course_lib.checking.authors import file_and_line
from course_lib.checking.diagnosis.forked import CAN_FORK
from course_lib.checking.diagnosis.search import UNSAFE_TO_EDIT
from course_lib.checking.rehearsal import SEEDS
from course_lib.common.words import count
from course_lib.course.assignments import Assignment

SECONDS = 20.0  # for all the changes to one assignment
_LEAST_PATIENCE = 2.0  # seconds, before one changed answer is taken to be stuck


def lenient_checks(assignment: Assignment) -> Iterator[str]:
    """What to tell the author."""
    if not CAN_FORK:
        yield "Small changes of the worked answers were not tried: that needs Linux or macOS."
        return
    deadline = time.perf_counter() + SECONDS
    queues, patience, notes = [], {}, []
    for grading in gradings(assignment):
        name = grading.exercise.id
        source = assignment.worked[f"answer-{name}"]
        started = time.perf_counter()
        if not (changes := _changes(assignment, name)):
            continue
        if any(UNSAFE_TO_EDIT.search(change.source) for change in changes):
            notes.append(f"No change of {name} was tried: it may write files or start processes.")
        elif not in_a_copy(partial(_seeds_passed, assignment, grading, source), deadline - started):
            notes.append(f"No change of {name} was tried: time ran out, or its check did not run.")
        else:
            patience[name] = max(_LEAST_PATIENCE, 5 * (time.perf_counter() - started))
            queues.append([(grading, change) for change in changes])

    # In turns, so that a time limit does not fall on the last exercise alone.
    waiting = [pair for turn in itertools.zip_longest(*queues) for pair in turn if pair]
    tried, passing = 0, []
    for grading, change in waiting:
        seconds = min(patience[grading.exercise.id], deadline - time.perf_counter())
        passed = in_a_copy(partial(_seeds_passed, assignment, grading, change.source), seconds)
        if passed is None and time.perf_counter() >= deadline:
            break
        tried += 1
        if passed:
            line = assignment.source_lines[f"answer-{grading.exercise.id}"][change.line - 1]
            remark = "" if passed == len(SEEDS) else "  (only with some draws of the cases)"
            passing.append((line, f"{grading.exercise.id}: {change.description}{remark}"))
    if untried := len(waiting) - tried:
        notes.append(f"The limit of {SECONDS:g} s left {count(untried, 'change')} untried.")
    yield from _summary(assignment, tried, sorted(set(passing)))
    yield from notes


def _changes(assignment: Assignment, exercise_id: str) -> list[Mutant]:
    """Of the lines that students write."""
    cell_id = f"answer-{exercise_id}"
    lines = answer_lines(assignment.template[cell_id], assignment.worked[cell_id])
    try:
        found = [mutant for mutant in mutants(assignment.worked[cell_id]) if mutant.line in lines]
    except SyntaxError:  # The cell holds a magic.
        return []
    return list({mutant.source: mutant for mutant in found}.values())


def _seeds_passed(assignment: Assignment, grading: Grading, source: str) -> int:
    cell_id = f"answer-{grading.exercise.id}"
    changed = replace(assignment, worked=assignment.worked | {cell_id: source})
    answer = changed.worked_answer(grading.exercise)
    return sum(grading.passes(answer, seed) for seed in SEEDS)


def _summary(assignment: Assignment, tried: int, passing: list[tuple[int, str]]) -> Iterator[str]:
    if not tried:
        return
    opening = f"Tried {count(tried, 'small change')} of the worked answers in {assignment.name}."
    if not passing:
        yield f"{opening} None passes."
        return
    yield f"{opening} These still pass. Add a case for each that is not a right answer too:"
    for line, text in passing:
        yield f"  {file_and_line(assignment.source_file, line)}, {text}"
