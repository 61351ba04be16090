"""What can be graded: a built-in lesson or an instructor's own assignment, with its checks."""

import re
import runpy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from course_lib.checking.authors import AUTHORS_MARK, authors_place, file_and_line
from course_lib.checking.exercise import Exercise
from course_lib.checking.rehearsal import advice_on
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
)
from course_lib.course.saved_notebooks import prompts_in, read_notebook, retired_cells
from course_lib.exercises import lessons
from course_lib.hunts import hunts
from course_lib.hunts.hunt import Hunt

CASES_FORMAT = 1
_HIDDEN_FIELDS = ("cases", "run", "expected", "verify")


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
    prompts: dict[str, str] = field(default_factory=dict)  # by the id of an exercise or a question
    source_file: str = "<worked>"
    source_lines: dict[str, list[int]] = field(default_factory=dict)  # of each line in `worked`

    def exercises(self) -> list[Exercise]:
        if self.checks_file is None and self.name in hunts():
            return [hunts()[self.name].exercise]
        if self.checks_file is None:
            return list(lessons()[number_of(self.name)].exercises)
        if not self.worked:  # as a student has it
            return handout_exercises(Path(self.checks_file))
        return list(map(self.with_reference, defined_in(Path(self.checks_file))))

    def names_after(self, cell_id: str) -> dict[str, Any]:
        """What a worked cell defines, once it has run with what it needs of those above it."""
        from course_lib.course.worked_code import WorkedCode  # A learner's script needs no IPython.

        return WorkedCode(self.worked, self.source_file, self.source_lines).names_after(cell_id)

    def worked_answer(self, exercise: Exercise) -> Any:
        cell_id = f"answer-{exercise.id}"
        names = self.names_after(cell_id)
        if exercise.name not in names:
            place = file_and_line(self.source_file, min(self.source_lines.get(cell_id, [0])))
            raise ValueError(
                f"{place}: the cell for {exercise.id!r} does not define `{exercise.name}`. If the "
                'answer has another name, give the Exercise that, as in `name="MyDataset"`.'
            )
        return names[exercise.name]

    def with_reference(self, exercise: Exercise) -> Exercise:
        """The worked answer says what is right, where the check itself does not."""
        if exercise.expected or exercise.verify or exercise.hidden:
            return exercise
        answer = self.worked_answer(exercise)
        return replace(exercise, expected=lambda **inputs: exercise.use(answer, inputs))

    def hidden_checks(self) -> dict[str, Exercise]:
        """Each is the visible exercise with other cases. A hidden value needs none."""
        own = defined_in(Path(self.checks_file)) if self.checks_file else self.exercises()
        given: dict[str, Any] = {e.id: {} for e in own if e.hidden and e.is_value and self.worked}
        for path in self.hidden_files:
            given |= hidden_cases(Path(path))
        return {e.id: self.with_reference(e.with_hidden(given[e.id])) for e in own if e.id in given}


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
            prompts=prompts_in(read_notebook(lesson_file(NOTEBOOKS, number))["cells"]),
        )
        for number in lessons()
    ]


def names_in(path: Path) -> dict[str, Any]:
    """Runs a checks file or a hidden file."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path.resolve()}.")
    try:
        return runpy.run_path(str(path), {AUTHORS_MARK: True})
    except Exception as error:
        place = authors_place(error) or file_and_line(path, getattr(error, "lineno", None))
        raise ValueError(f"{place}: {summary(error)}{advice_on(error)}") from None


def _place_of(exercise_id: object, path: Path) -> str:
    """The last line that has the id in quotes."""
    quoted = re.compile(f"[\"']{re.escape(str(exercise_id))}[\"']")
    lines = path.read_text(encoding="utf-8", errors="replace").split("\n")
    found = [number for number, line in enumerate(lines, 1) if quoted.search(line)]
    return file_and_line(path, max(found, default=None))


def defined_in(path: Path) -> list[Exercise]:
    found = [value for value in names_in(path).values() if isinstance(value, Exercise)]
    ids = [item.id for item in found]
    if not found:
        raise ValueError(
            f"{path.name} defines no Exercise. An assignment needs at least one, with a name, as "
            'in `ROW_SUMS = Exercise(id="row-sums", cases=cases)`.'
        )
    if twice := [name for name in ids if ids.count(name) > 1]:
        raise ValueError(f"{path.name} defines {twice[0]!r} twice.")
    return [replace(item, _defined_at=_place_of(item.id, path)) for item in found]


def hidden_cases(path: Path) -> dict[str, dict[str, Any]]:
    """By exercise id, the fields in which its hidden check differs from the visible one."""
    given = names_in(path).get("HIDDEN_CASES")
    if not isinstance(given, dict):
        raise ValueError(
            f"{path.name} must define HIDDEN_CASES, a dict of exercise id to function."
        )
    checks = {}
    for name, value in given.items():
        fields = value if isinstance(value, dict) else {"cases": value}
        if not fields or not all(key in _HIDDEN_FIELDS and callable(fields[key]) for key in fields):
            raise ValueError(
                f"{_place_of(name, path)}: HIDDEN_CASES must give {name!r} a function that yields "
                f"cases, or a dict of functions with keys among {', '.join(_HIDDEN_FIELDS)}."
            )
        checks[name] = fields | {"_defined_at": _place_of(name, path)}
    return checks


def cases_file(checks_file: Path) -> Path:
    return checks_file.with_suffix(".pt")


def handout_data(checks_file: Path) -> list[str]:
    """The names of the data files that came with a handout."""
    names = _stored(checks_file).get("data", [])
    if lacking := [name for name in names if not (checks_file.parent / name).is_file()]:
        raise FileNotFoundError(f"{lacking[0]} must be beside {checks_file.name}.")
    return names


def handout_questions(checks_file: Path) -> list[str]:
    """The ids of a handout's questions that are marked by hand."""
    return _stored(checks_file).get("questions", [])


def _stored(checks_file: Path) -> dict[str, Any]:
    if not cases_file(checks_file).is_file():
        return {}
    stored = torch.load(cases_file(checks_file), weights_only=True)
    if stored["format"] > CASES_FORMAT:
        raise ValueError("This handout was made by a newer workbook. Update yours.")
    return stored


def handout_exercises(checks_file: Path) -> list[Exercise]:
    """A handout has no worked answers, only what they gave for the cases of one seed."""
    exercises = defined_in(checks_file)
    if all(item.expected or item.verify or item.hidden for item in exercises):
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
