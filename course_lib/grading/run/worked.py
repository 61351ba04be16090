"""Keeps the worked answers, and the checks' own reference code, out of a student's answers.

One way to them stays open: `yours_or_worked`, since a lesson lets one answer build on another's
worked form. It leaves a mark, and the grader then tries that exercise again with its worked answer
withheld. Every other way raises.
"""

import os
import sys
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import course_lib
from course_lib import exercises, hunts
from course_lib.checking.exercise import Exercise
from course_lib.checking.judging import FOR_THE_STATUS
from course_lib.checking.verdict import Verdict
from course_lib.course import lesson_files
from course_lib.course.lesson_files import SOLUTIONS
from course_lib.learner import api

_CLOSED_MODULES = tuple(
    f"course_lib.{name}"
    for names in (
        ("exercises", "learner.api", "course.assignments", "grading"),
        ("hunts", "learner.hunting", "course.hunt_notebook", "course.hunt_draws"),
    )
    for name in names
)


class NotForAnswers(OSError):
    """An OSError, so that a traceback that looks for a check's source does without it."""

    def __init__(self) -> None:
        super().__init__("the worked answers and the checks' own code earn nothing in an answer")


def mark_of(folder: Path, exercise_id: str) -> Path:
    """A file, because the answer may be lent inside a DataLoader's worker."""
    return folder / f".lent-{exercise_id}"


def status_of(exercise_id: str, answer: Any, *, seed: int = 0) -> Verdict:
    """`check` and `judge` in a student's own code, where nobody will read a diagnosis."""
    return api.verdict_on(exercise_id, answer, FOR_THE_STATUS, seed)


def preload() -> None:
    """Before the files are closed."""
    for number in exercises.lessons():
        lesson_files.code_cells(SOLUTIONS, number)
    hunts.hunts()


def guard(folder: Path, withheld: str) -> None:
    _lend_openly(folder, withheld)
    _close_files()
    _close_objects(str(folder))


def _lend_openly(folder: Path, withheld: str) -> None:
    lend, code_cells = api.yours_or_worked, lesson_files.code_cells
    lending: list[str] = []

    def cells_for_lending_only(notebooks: Path, lesson: str) -> dict[str, str]:
        if not lending:
            raise NotForAnswers
        return code_cells(notebooks, lesson)

    def yours_or_worked(exercise_id: str, answer: Any) -> Any:
        if exercise_id == withheld:
            return answer
        if exercise_id not in api.from_assignments and not status_of(exercise_id, answer):
            lending.append(exercise_id)
            try:
                worked = lend(exercise_id, None)
            finally:
                lending.pop()
            mark_of(folder, exercise_id).write_bytes(b"")
            return worked
        return answer

    vars(lesson_files).update(code_cells=cells_for_lending_only)
    vars(course_lib).update(yours_or_worked=yours_or_worked)


def _close_files() -> None:
    folders = [SOLUTIONS, Path(exercises.__file__).parent, Path(hunts.__file__).parent]
    closed = tuple(f"{folder.resolve()}{os.sep}" for folder in folders)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        if os.path.realpath(os.fsdecode(arguments[0])).startswith(closed):
            raise NotForAnswers

    sys.addaudithook(audit)


def _acts_for_its_caller(frame: FrameType) -> bool:
    """As an import does, or `exec`, or a lookup by name."""
    is_lookup = frame.f_globals.get("__name__") in ("inspect", "pkgutil", "pydoc")
    return is_lookup or frame.f_code.co_filename.startswith("<")


def _close_objects(folder: str) -> None:
    """The files of a student's cells and modules are all in the kernel's folder."""

    def refuse_students() -> None:
        frame = sys._getframe(2)
        while frame.f_back and _acts_for_its_caller(frame):
            frame = frame.f_back
        if frame.f_code.co_filename.startswith(folder):
            raise NotForAnswers

    class ClosedModule(ModuleType):
        def __getattribute__(self, name: str) -> Any:
            if not name.startswith("__") or name == "__dict__":
                refuse_students()
            return super().__getattribute__(name)

    def closed_attribute(exercise: Exercise, name: str) -> Any:
        refuse_students()
        return object.__getattribute__(exercise, name)

    for name, module in list(sys.modules.items()):
        if name.startswith(_CLOSED_MODULES):
            module.__class__ = ClosedModule
    Exercise.__getattribute__ = closed_attribute  # type: ignore[method-assign, assignment]
