"""Makes a handout with no answers in it, from built-in lessons or an instructor's own source."""

import io
import pickle
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import nbformat
import torch

from course_lib._assignments import CASES_FORMAT, Assignment, cases_file, defined_in, hidden_cases
from course_lib._lesson_files import NOTEBOOKS, find_lesson
from course_lib.authoring.source import INSTALLED_CELL, SourceError, notebooks_from
from course_lib.checking.guard import own_randomness
from course_lib.checking.judging import judge_exercise
from course_lib.checking.nested import rebuild


def _beside(source: Path, role: str) -> Path:
    return source.resolve().with_name(f"{source.stem}_{role}.py")


def _notebooks(source: Path) -> tuple[Any, Any]:
    if not source.is_file():
        raise SourceError(f"There is no assignment source {source}.")
    checks = _beside(source, "checks")
    notebooks = notebooks_from(source, {item.id: item for item in defined_in(checks)})
    load = f'from course_lib import check, hint, load_checks\n\nload_checks("{checks.name}")'
    for notebook in notebooks:
        place = [cell.id for cell in notebook.cells].index(INSTALLED_CELL) + 1
        notebook.cells.insert(place, nbformat.v4.new_code_cell(load, id="load-checks"))
    return notebooks


def read_assignment(source: Path) -> Assignment:
    """From NAME.py, with NAME_checks.py and perhaps NAME_hidden.py beside it."""
    template, worked = (
        {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}
        for notebook in _notebooks(source)
    )
    hidden = _beside(source, "hidden")
    hidden_files = [str(hidden)] if hidden.is_file() else []
    assignment = Assignment(
        source.stem, template, worked, str(_beside(source, "checks")), hidden_files
    )
    exercises = assignment.exercises()
    for path in hidden_files:
        if unknown := set(hidden_cases(Path(path))) - {item.id for item in exercises}:
            raise SourceError(f"{hidden.name}: there is no exercise {unknown.pop()!r}.")
    for exercise in [*exercises, *assignment.hidden_checks().values()]:
        for seed in range(3):
            verdict = judge_exercise(exercise, assignment.worked_answer(exercise), seed)
            if not verdict.passed:
                raise SourceError(
                    f"{source.name}: a worked answer does not pass. Its cell may use the "
                    f"notebook's imports, and no other name from outside.\n\n{verdict}"
                )
    return assignment


def _recorded_cases(assignment: Assignment) -> bytes | None:
    assert assignment.checks_file
    cases = {}
    for written, exercise in zip(defined_in(Path(assignment.checks_file)), assignment.exercises()):
        if exercise.expected and not written.expected:
            with own_randomness(0):
                made = exercise.cases(Random(0))
                cases[exercise.id] = [(c, rebuild(exercise.expected(**rebuild(c)))) for c in made]
    if not cases:
        return None
    stored = io.BytesIO()
    try:
        torch.save({"format": CASES_FORMAT, "cases": cases}, stored)
        torch.load(io.BytesIO(stored.getvalue()), weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError):
        raise SourceError(
            f"{assignment.name}: cases and results are stored in the handout, so they may hold "
            "only tensors, numbers, strings, lists, tuples and dicts. Build other objects in `run`."
        ) from None
    return stored.getvalue()


def handout_files(choice: str) -> dict[str, bytes]:
    """For a lesson's number, or the path of an assignment's source."""
    if not choice.endswith(".py"):
        lesson = NOTEBOOKS / find_lesson(choice).file
        return {lesson.name: lesson.read_bytes()}
    source, checks = Path(choice), _beside(Path(choice), "checks")
    recorded = _recorded_cases(read_assignment(source))
    files = {f"{source.stem}.ipynb": (nbformat.writes(_notebooks(source)[0]) + "\n").encode()}
    files[checks.name] = checks.read_bytes()
    return files | ({cases_file(checks).name: recorded} if recorded else {})


def release(choices: Sequence[str], folder: Path) -> list[str]:
    files = {name: data for choice in choices for name, data in handout_files(choice).items()}
    # Anything already there could be a learner's work, or the instructor's answers.
    if folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. A handout goes into a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return list(files)
