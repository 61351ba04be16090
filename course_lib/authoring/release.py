"""Makes a handout with no answers in it, from built-in lessons or an instructor's own source."""

import io
import itertools
import os
import pickle
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import nbformat
import torch

from course_lib.authoring.source import SourceError, notebooks_from, questions_from
from course_lib.checking.judging import judge_exercise
from course_lib.checking.stored_results import results_to_store
from course_lib.course.assignments import (
    CASES_FORMAT,
    Assignment,
    cases_file,
    defined_in,
    hidden_cases,
)
from course_lib.course.homework import Homework, Item, beside_data, homework_text, read_homework
from course_lib.course.hunt_draws import DRAW_NOTEBOOK, draw_notebook
from course_lib.course.hunt_notebook import find_hunt, hunt_notebook
from course_lib.course.lesson_files import NOTEBOOKS, find_lesson
from course_lib.course.saved_notebooks import INSTALLED_CELL, notebook_bytes
from course_lib.exercises import exercises, lesson_of, lessons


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
    notebooks = _notebooks(source)
    template, worked = (
        {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}
        for notebook in notebooks
    )
    hidden = _beside(source, "hidden")
    hidden_files = [str(hidden)] if hidden.is_file() else []
    assignment = Assignment(
        source.stem,
        template,
        worked,
        str(_beside(source, "checks")),
        hidden_files,
        questions=questions_from(source),
        prose={cell.id: cell.source for cell in notebooks[0].cells if cell.id not in template},
    )
    own = assignment.exercises()
    for path in hidden_files:
        if unknown := set(hidden_cases(Path(path))) - {item.id for item in own}:
            raise SourceError(f"{hidden.name}: there is no exercise {unknown.pop()!r}.")
    for exercise in [*own, *assignment.hidden_checks().values()]:
        for seed in range(3):
            verdict = judge_exercise(exercise, assignment.worked_answer(exercise), seed)
            if not verdict.passed:
                raise SourceError(
                    f"{source.name}: a worked answer does not pass. Its cell may use the "
                    "notebook's imports, and no other name from outside. Files that it or its "
                    f"checks read must be in the homework file's `data`.\n\n{verdict}"
                )
    return assignment


def _recorded_cases(assignment: Assignment, data: Collection[str]) -> bytes | None:
    assert assignment.checks_file
    cases = {}
    for written, exercise in zip(defined_in(Path(assignment.checks_file)), assignment.exercises()):
        if exercise.expected and not written.expected:
            cases[exercise.id] = results_to_store(exercise)
    if not cases and not data:
        return None
    stored = io.BytesIO()
    try:
        torch.save({"format": CASES_FORMAT, "cases": cases, "data": list(data)}, stored)
        torch.load(io.BytesIO(stored.getvalue()), weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError):
        raise SourceError(
            f"{assignment.name}: cases and results are stored in the handout, so they may hold "
            "only tensors, numbers, strings, lists, tuples and dicts. Build other objects in `run`."
        ) from None
    return stored.getvalue()


def _is_hunt(choice: str) -> bool:
    return choice.startswith("hunt-") and not choice.endswith(".py")


def _handout(choice: str, data: Collection[str]) -> tuple[dict[str, bytes], Sequence[Item]]:
    """The files and the exercises, for a lesson, a hunt, or the path of an assignment's source."""
    if _is_hunt(choice):
        hunt = find_hunt(choice)
        return {f"{hunt.id}.ipynb": notebook_bytes(hunt_notebook(hunt))}, [hunt.exercise]
    if not choice.endswith(".py"):
        lesson = find_lesson(choice)
        files = {lesson.file: (NOTEBOOKS / lesson.file).read_bytes()}
        return files, lessons()[lesson.number].exercises
    source, checks = Path(choice), _beside(Path(choice), "checks")
    assignment = read_assignment(source)
    files = {f"{source.stem}.ipynb": (nbformat.writes(_notebooks(source)[0]) + "\n").encode()}
    files[checks.name] = checks.read_bytes()
    if recorded := _recorded_cases(assignment, data):
        files[cases_file(checks).name] = recorded
    return files, [*assignment.exercises(), *assignment.questions]


def _homework(choices: Sequence[str], path: Path | None) -> Homework | None:
    if not path and len(choices) == 1 and choices[0].endswith(".toml"):
        return read_homework(Path(choices[0]))
    if bool(path) == bool(choices):
        raise ValueError("Name the lessons or sources to hand out, or else pass --homework FILE.")
    return read_homework(path) if path else None


def release(choices: Sequence[str], folder: Path, homework_file: Path | None = None) -> list[str]:
    """Returns what to tell the instructor."""
    homework = _homework(choices, homework_file)
    choices, data = (homework.lessons, homework.data) if homework else (choices, {})
    with beside_data(data):
        handouts = {choice: _handout(choice, data) for choice in choices}
    files = {name: content for own, _ in handouts.values() for name, content in own.items()}
    everything = [exercise for _, own in handouts.values() for exercise in own]
    if homework:
        homework.check_against(everything)
    if homework and homework.hunts:
        files[DRAW_NOTEBOOK] = notebook_bytes(draw_notebook(homework.hunts))
    if taken := sorted(files.keys() & data.keys()):
        raise ValueError(
            f"The handout has its own {taken[0]}. Take that out of the homework's data."
        )
    files |= {name: path.read_bytes() for name, path in data.items()}
    # Anything already there could be a learner's work, or the instructor's answers.
    if folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. A handout goes into a new or empty folder.")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    told = [f"Wrote to {folder}: {', '.join(files)}"]
    if homework and homework.hunts:
        told.append(homework.hunts.account)
    for exercise in everything:
        if (ours := exercises().get(exercise.id, exercise)) is not exercise:
            told.append(
                f"Warning: lesson {lesson_of(ours)} also has an exercise {exercise.id!r}. Give "
                "yours another id, or a notebook could be taken for that lesson."
            )
    try:
        path = homework.path if homework else _write_homework(list(handouts), everything, folder)
    except OSError as error:
        return [*told, f"Warning: no homework file could be written beside it: {error}"]
    return [*told, f"Keep {path} for yourself, and grade with --homework {path}"]


def _write_homework(choices: Sequence[str], everything: Sequence[Item], handout: Path) -> Path:
    """Beside the handout, so that it is not handed out. One that is there is never changed."""
    handout = handout.resolve()

    def entry(choice: str) -> str:
        if _is_hunt(choice):
            return find_hunt(choice).id
        if not choice.endswith(".py"):
            return find_lesson(choice).number
        source = Path(choice).resolve()
        is_same_drive = source.drive == handout.drive
        return Path(os.path.relpath(source, handout.parent) if is_same_drive else source).as_posix()

    content = homework_text(dict.fromkeys(map(entry, choices)), everything).encode()
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (handout.with_name(f"{handout.name}-homework{ending}.toml") for ending in endings)
    path = next(path for path in paths if not path.exists() or path.read_bytes() == content)
    path.write_bytes(content)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
