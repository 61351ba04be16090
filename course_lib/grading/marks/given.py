"""Finds the answer that each line of marks.csv is for, and whether that has changed since."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from course_lib.grading.directory import nearest
from course_lib.grading.marks.marking import Answer, Marking, Question
from course_lib.grading.marks.marks_file import MarkLine
from course_lib.grading.text import as_cell, listed


@dataclass(frozen=True)
class Mark:
    line: MarkLine
    is_stale: bool  # It was given for other work, or out of other points.
    is_groups: bool  # Its line names a group, and so is shared.


@dataclass
class Given:
    marks: dict[tuple[str, str, str], Mark] = field(default_factory=dict)  # student, lesson, id
    homeless: list[tuple[str, MarkLine]] = field(default_factory=list)  # The student has no row.
    seen: dict[str, list[str]] = field(default_factory=dict)  # for `Marking.seen`


def marks_given(lines: Sequence[MarkLine], now: Marking, before: Marking | None) -> Given:
    """`before` is what the instructor had in front of them. Raises ValueError for a bad line."""
    given = Given()
    for line in lines:
        try:
            question, students = _question(line, now), _students(line, now)
            for student in students:
                if answer := question.answers.get(student):
                    _take(line, question, answer, given, now, before or now)
                else:
                    given.homeless.append((student, line))
        except ValueError as error:
            raise ValueError(f"{line.where}: {error}") from None
    return given


def _take(
    line: MarkLine, question: Question, answer: Answer, given: Given, now: Marking, before: Marking
) -> None:
    key = json.dumps([line.student, question.lesson, question.id])
    cells = [as_cell(line.points), line.work]
    work = _work_marked(line, before.seen.get(key), before) or answer.work
    given.seen[key] = [*cells, work]
    is_groups = bool(now.group_called(line.student))
    mark = Mark(line, answer.work not in (work, line.work), is_groups)
    if not mark.is_stale and (line.points or 0) > question.points + 1e-9:
        raise ValueError(f"{question.id} is out of {question.points:g}, not {line.points:g}.")
    place = answer.student, question.lesson, question.id
    other = given.marks.setdefault(place, mark)
    if other.is_groups and not is_groups:
        given.marks[place] = mark
    elif other.is_groups == is_groups and _content(other.line) != _content(line):
        raise ValueError(
            f"{other.line.where} already marks {question.id} for {answer.student}. Keep only one."
        )


def _content(line: MarkLine) -> tuple[float | None, str]:
    return line.points, line.comment


def _work_marked(line: MarkLine, seen: list[str] | None, before: Marking) -> str:
    """A mark that was typed is for the work of the last grading, and not of the one to come."""
    points, work_cell, work = seen or (None, "", "")
    if line.work and line.work != work_cell:
        return line.work
    if points == as_cell(line.points):
        return work
    with contextlib.suppress(ValueError, KeyError):  # It is new to the class.
        return _question(line, before).answers[_students(line, before)[0]].work
    return ""


def _students(line: MarkLine, marking: Marking) -> list[str]:
    if found := marking.students_called(line.student):
        return found
    raise ValueError(marking.refusal(line.student, "in grades.csv"))


def _question(line: MarkLine, marking: Marking) -> Question:
    name = line.exercise.casefold().replace("_", "-")
    named = [question for question in marking.questions if question.id == name]
    if not named:
        advice = nearest(name, [question.id for question in marking.questions])
        raise ValueError(f"there is no exercise {line.exercise!r} in this homework.{advice}")
    lesson = line.lesson.casefold().removesuffix(".ipynb")
    found = [q for q in named if not lesson or _is_lesson(lesson, q.lesson.casefold())]
    if len(found) != 1:
        lessons = listed([question.lesson for question in named], separator=" or ")
        raise ValueError(f"the lesson of {name} is {lessons}, not {line.lesson!r}.")
    return found[0]


def _is_lesson(given: str, name: str) -> bool:
    """By its name, or by its number with or without the 0."""
    return given == name or given.zfill(2) == name.partition("_")[0]
