"""Reads an instructor's assignment from its files, and reports every fault that it finds there."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat

from course_lib.authoring.source import (
    SourceError,
    line_numbers,
    notebooks_from,
    questions_from,
    refuse,
)
from course_lib.checking.exercise import Exercise
from course_lib.checking.rehearsal import advice_on, fault_of
from course_lib.course.assignments import Assignment, defined_in, hidden_cases
from course_lib.course.saved_notebooks import INSTALLED_CELL, prompts_in
from course_lib.exercises import not_found


def _beside(source: Path, role: str) -> Path:
    return source.resolve().with_name(f"{source.stem}_{role}.py")


def assignment_notebooks(source: Path) -> tuple[Any, Any]:
    """The students' notebook, and the same with the answers."""
    if not source.is_file():
        raise SourceError(f"There is no assignment source {source}.")
    checks = _beside(source, "checks")
    if not checks.is_file():
        raise SourceError(
            f"There is no file {checks}. An assignment needs it, with at least one Exercise: "
            "written and plot questions alone are not enough."
        )
    notebooks = notebooks_from(source, {item.id: item for item in defined_in(checks)})
    load = f'from course_lib import check, hint, load_checks\n\nload_checks("{checks.name}")'
    for notebook in notebooks:
        place = [cell.id for cell in notebook.cells].index(INSTALLED_CELL) + 1
        notebook.cells.insert(place, nbformat.v4.new_code_cell(load, id="load-checks"))
    return notebooks


def read_assignment(source: Path) -> Assignment:
    """From NAME.py, with NAME_checks.py and perhaps NAME_hidden.py beside it."""
    notebooks = assignment_notebooks(source)
    template, worked = (
        {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}
        for notebook in notebooks
    )
    checks, hidden = _beside(source, "checks"), _beside(source, "hidden")
    assignment = Assignment(
        source.stem,
        template,
        worked,
        str(checks),
        [str(hidden)] if hidden.is_file() else [],
        questions=questions_from(source),
        prose={cell.id: cell.source for cell in notebooks[0].cells if cell.id not in template},
        prompts=prompts_in(notebooks[0].cells),
        source_file=str(source.resolve()),
        source_lines=line_numbers(source, worked),
    )
    refuse(_faults(assignment, defined_in(checks), hidden))
    return assignment


def _faults(assignment: Assignment, written: list[Exercise], hidden_file: Path) -> Iterator[str]:
    ids = [exercise.id for exercise in written]
    hidden = {}
    try:
        hidden = hidden_cases(hidden_file) if hidden_file.is_file() else {}
    except ValueError as error:
        yield str(error)
    else:
        for exercise in written:
            if exercise.hidden and not exercise.is_value and exercise.id not in hidden:
                yield (
                    f"{exercise._defined_at}: {exercise.id!r} is hidden, so it needs cases in "
                    f'{hidden_file.name}, as in `HIDDEN_CASES = {{"{exercise.id}": cases}}`.'
                )
    for name in hidden:
        if name not in ids:
            cause = not_found("exercise", name, ids)
            yield f"{hidden[name]['_defined_at']}: {cause}"
    for exercise in written:
        try:
            yield _fault_in(assignment, exercise, hidden.get(exercise.id))
        except ValueError as error:
            yield f"{error}{advice_on(error.__cause__)}"


def _fault_in(assignment: Assignment, exercise: Exercise, hidden: dict[str, Any] | None) -> str:
    worked = assignment.worked_answer(exercise)
    checks = [] if exercise.hidden else [exercise]
    if hidden or (exercise.hidden and exercise.is_value):
        checks.append(exercise.with_hidden(hidden or {}))
    for check in checks:
        ready = assignment.with_reference(check)
        if fault := fault_of(ready, worked, is_own_reference=ready is not check):
            return fault
    return ""
