"""What can be graded: a built-in lesson or an instructor's own assignment, with its checks."""

import runpy
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from course_lib.checking.exercise import Exercise
from course_lib.checking.stored_results import with_stored_results
from course_lib.common.words import summary
from course_lib.course.hand_questions import HandQuestion
from course_lib.course.hunt_notebook import hunt_cells
from course_lib.course.lesson_files import (
    NOTEBOOKS,
    ROOT,
    code_cells,
    lesson_file,
    number_of,
    run_with_imports,
)
from course_lib.course.saved_notebooks import retired_cells
from course_lib.exercises import lessons
from course_lib.hunts import hunts
from course_lib.hunts.hunt import Hunt

CASES_FORMAT = 1


@dataclass(frozen=True)
class Assignment:
    """Plain data, so that it can be sent to the process that runs the checks."""

    name: str
    template: dict[str, str]  # the handout's code cells, by id
    worked: dict[str, str] = field(default_factory=dict)  # the same, with the answers
    checks_file: str | None = None
    hidden_files: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)  # code cells of earlier handouts
    questions: list[HandQuestion] = field(default_factory=list)
    prose: dict[str, str] = field(default_factory=dict)  # the handout's other cells, by id

    def exercises(self) -> list[Exercise]:
        if self.checks_file is None and self.name in hunts():
            return [hunts()[self.name].exercise]
        if self.checks_file is None:
            return list(lessons()[number_of(self.name)].exercises)
        if not self.worked:  # as a student has it
            return handout_exercises(Path(self.checks_file))
        return [
            item if item.expected or item.verify else replace(item, expected=self._reference(item))
            for item in defined_in(Path(self.checks_file))
        ]

    def worked_answer(self, exercise: Exercise) -> Any:
        source = self.worked[f"answer-{exercise.id}"]
        namespace = run_with_imports(source, self.worked.values(), f"<worked {exercise.id}>")
        if exercise.name not in namespace:
            raise ValueError(f"The cell for {exercise.id!r} does not define `{exercise.name}`.")
        return namespace[exercise.name]

    def _reference(self, exercise: Exercise) -> Callable[..., Any]:
        answer = self.worked_answer(exercise)
        return lambda **inputs: exercise.use(answer, inputs)

    def hidden_checks(self) -> dict[str, Exercise]:
        """Each is the visible exercise with other cases."""
        cases: dict[str, Any] = {}
        for path in self.hidden_files:
            cases |= hidden_cases(Path(path))
        return {e.id: replace(e, cases=cases[e.id]) for e in self.exercises() if e.id in cases}


def built_in() -> list[Assignment]:
    """The lessons, then the bug hunts."""
    return [*_lessons(), *map(_hunt, hunts().values())]


def _hunt(hunt: Hunt) -> Assignment:
    cells = [cell for cell in hunt_cells(hunt) if cell["cell_type"] == "code"]
    return Assignment(hunt.id, {cell["id"]: cell["source"] for cell in cells})


def _lessons() -> list[Assignment]:
    return [
        Assignment(
            lesson_file(NOTEBOOKS, number).stem,
            code_cells(NOTEBOOKS, number),
            retired=[c["source"] for c in retired_cells(ROOT, number) if c["cell_type"] == "code"],
        )
        for number in lessons()
    ]


def _run_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path.resolve()}.")
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        place = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise ValueError(f"{place}: {summary(error)}") from None


def defined_in(path: Path) -> list[Exercise]:
    found = [value for value in _run_file(path).values() if isinstance(value, Exercise)]
    ids = [item.id for item in found]
    if not found:
        raise ValueError(f"{path.name} defines no Exercise.")
    if twice := [name for name in ids if ids.count(name) > 1]:
        raise ValueError(f"{path.name} defines {twice[0]!r} twice.")
    return found


def hidden_cases(path: Path) -> dict[str, Any]:
    cases = _run_file(path).get("HIDDEN_CASES")
    if not isinstance(cases, dict) or not all(map(callable, cases.values())):
        raise ValueError(
            f"{path.name} must define HIDDEN_CASES, a dict of exercise id to function."
        )
    return cases


def cases_file(checks_file: Path) -> Path:
    return checks_file.with_suffix(".pt")


def handout_data(checks_file: Path) -> list[str]:
    """The names of the data files that came with a handout."""
    stored = _stored(checks_file) if cases_file(checks_file).is_file() else {}
    names = stored.get("data", [])
    if lacking := [name for name in names if not (checks_file.parent / name).is_file()]:
        raise FileNotFoundError(f"{lacking[0]} must be beside {checks_file.name}.")
    return names


def _stored(checks_file: Path) -> dict[str, Any]:
    stored = torch.load(cases_file(checks_file), weights_only=True)
    if stored["format"] > CASES_FORMAT:
        raise ValueError("This handout was made by a newer workbook. Update yours.")
    return stored


def handout_exercises(checks_file: Path) -> list[Exercise]:
    """A handout has no worked answers, only what they gave for the cases of one seed."""
    exercises = defined_in(checks_file)
    if all(item.expected or item.verify for item in exercises):
        return exercises
    if not cases_file(checks_file).is_file():
        raise FileNotFoundError(
            f"{cases_file(checks_file).name} must be beside {checks_file.name}."
        )
    results = _stored(checks_file)["cases"]
    return [
        with_stored_results(item, results[item.id]) if item.id in results else item
        for item in exercises
    ]
