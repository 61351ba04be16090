"""Finds checks that would wrong a student, though the worked answer passes them."""

import ast
import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from multiprocessing.process import BaseProcess
from unittest import mock

from course_lib.authoring.trials import Grading, gradings, in_a_copy
from course_lib.checking.authors import file_and_line
from course_lib.checking.judging import FOR_THE_STATUS, judge_exercise
from course_lib.checking.other_draws import OtherDraws
from course_lib.checking.rehearsal import USE_VERIFY, advice_on
from course_lib.checking.verdict import CHECKER_FAULT
from course_lib.course.assignments import Assignment
from course_lib.course.worked_code import WorkedCode, WorkedCodeError

NOTEBOOK_SECONDS, _EXERCISE_SECONDS = 15.0, 10.0
_MOST_DRAWS, _DRAW_SECONDS = 30, 1.0  # for one exercise


def unfair_checks(assignment: Assignment) -> Iterator[str]:
    """What to tell the author."""
    every = gradings(assignment)
    for grading in every:
        if _raises_in_a_class(assignment.template[f"answer-{grading.exercise.id}"]):
            yield (
                f"Warning: the handout's cell for {grading.exercise.id!r} raises as soon as it is "
                "run, since its answer is whole methods. Put the markers inside each method, or "
                "start the answer with the line `# BLANK: pass`."
            )
        if in_a_copy(partial(_starts_processes, assignment, grading), _EXERCISE_SECONDS):
            yield (
                f"Warning: {grading.exercise._defined_at}: checking {grading.exercise.id!r} starts "
                "worker processes, which cannot run under the grader on Linux. Every student would "
                "need review. Use `num_workers=0`, and give the answer a worker's id and the "
                "number of workers as inputs."
            )
        if in_a_copy(partial(_needs_the_same_draws, assignment, grading), _EXERCISE_SECONDS):
            advice = USE_VERIFY
            if not any(check.expected for check in grading.checks):
                advice = "Its `verify` must allow for chance: draw more often, or allow more."
            yield (
                f"Warning: {grading.exercise._defined_at}: the worked answer to "
                f"{grading.exercise.id!r} fails if it draws other random numbers. So would a right "
                f"answer that draws them in another way or order. {advice}"
            )
        if broken := in_a_copy(partial(_breaks_on_none, grading), _EXERCISE_SECONDS):
            yield (
                f"Warning: {broken}\nThat is what the check for {grading.exercise.id!r} does with "
                "a result of None, so such work would need review. Have `verify` test the result's "
                "type first, and raise `Wrong`."
            )
    found = in_a_copy(lambda: list(_from_the_top(assignment, every)), NOTEBOOK_SECONDS)
    if found is None:
        yield (
            f"{assignment.name} was not run to its end: it crashed, or took over "
            f"{NOTEBOOK_SECONDS:g} s. Run it yourself."
        )
    else:
        yield from found


def _raises_in_a_class(cell: str) -> bool:
    with contextlib.suppress(SyntaxError):  # It has a magic.
        classes = [node for node in ast.parse(cell).body if isinstance(node, ast.ClassDef)]
        return any(isinstance(node, ast.Raise) for found in classes for node in found.body)
    return False


def _starts_processes(assignment: Assignment, grading: Grading) -> bool:
    answer = assignment.worked_answer(grading.exercise)
    with mock.patch.object(BaseProcess, "start", side_effect=PermissionError) as start:
        grading.passes(answer)
    return start.called


def _needs_the_same_draws(assignment: Assignment, grading: Grading) -> bool:
    answer = assignment.worked_answer(grading.exercise)
    until = time.perf_counter() + _DRAW_SECONDS
    for steps in range(1, _MOST_DRAWS + 1):
        draws = OtherDraws(assignment.source_file, steps)
        checks = [draws.for_the_answer_in(check) for check in grading.checks]
        passes = replace(grading, checks=checks).passes(answer, seed=steps)
        if not passes or not draws.has_drawn or time.perf_counter() > until:
            return draws.has_drawn and not passes
    return False


def _breaks_on_none(grading: Grading) -> str:
    """The place and the error, if a forgotten `return` would be taken for the check's fault."""
    answer = None if grading.exercise.is_value else lambda *inputs, **named: None
    for check in grading.checks:
        verdict = judge_exercise(check, answer, effort=FOR_THE_STATUS)
        if verdict.mistake == CHECKER_FAULT:
            return verdict.message.split("\n\n")[1].strip()
    return ""


def _from_the_top(assignment: Assignment, every: list[Grading]) -> Iterator[str]:
    """Runs the notebook as a student does. The grader runs only what an answer is seen to need."""
    os.environ["MPLBACKEND"] = "agg"
    by_cell = {f"answer-{grading.exercise.id}": grading for grading in every}
    code = WorkedCode(assignment.worked, assignment.source_file, assignment.source_lines)
    try:
        for cell_id, names in code.cell_by_cell():
            grading = by_cell.get(cell_id)
            if grading and not grading.passes(names[grading.exercise.name]):
                place = file_and_line(assignment.source_file, assignment.source_lines[cell_id][0])
                yield (
                    f"Warning: {place}: the worked answer to {grading.exercise.id!r} fails once "
                    "every cell above it has run. One of them changes something that it uses, in a "
                    "way that the grader does not see. Assign such a change, as in `x = f(x)`, and "
                    "draw random constants from a generator of their own."
                )
    except WorkedCodeError as error:
        yield f"Warning: the notebook stops at {error}{advice_on(error.__cause__)}"
