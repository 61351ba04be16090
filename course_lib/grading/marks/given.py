"""Finds the answer that each line of marks.csv is for, and whether that has changed since."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from course_lib.grading.directory import nearest
from course_lib.grading.marks.marking import Marking, Question
from course_lib.grading.marks.marks_file import MarkLine
from course_lib.grading.text import as_cell, listed


@dataclass(frozen=True)
class Mark:
    line: MarkLine
    is_stale: bool  # It was given for other work, or out of other points.
    is_groups: bool  # Its line names a group, and so is shared.


Marks = dict[tuple[str, str, str], Mark]  # by student, lesson and id


@dataclass
class Given:
    marks: Marks = field(default_factory=dict)
    homeless: list[tuple[str, MarkLine]] = field(default_factory=list)  # The student has no row.
    seen: dict[str, list[str]] = field(default_factory=dict)  # for `Marking.seen`


def marks_given(lines: Sequence[MarkLine], now: Marking, before: Marking | None) -> Given:
    """`before` is what the instructor had in front of them. Raises ValueError for a bad line."""
    given, before = Given(), before or now
    own: Marks = {}
    shared: Marks = {}
    for line in lines:
        try:
            question, students = _question(line, now), _students(line, now, before)
            is_groups = bool(now.group_called(line.student))
            key, marked = _key(line, now), _work_marked(line, before)
            for student in students:
                if answer := question.answers.get(student):
                    work = marked or answer.work
                    given.seen[key] = [as_cell(line.points), line.work, work]
                    mark = Mark(line, answer.work not in (work, line.work), is_groups)
                    _put(mark, question, student, shared if is_groups else own)
                else:
                    given.homeless.append((student, line))
        except ValueError as error:
            raise ValueError(f"{line.where}: {error}") from None
    given.marks = shared | {place: _over(shared.get(place), mark) for place, mark in own.items()}
    return given


def _put(mark: Mark, question: Question, student: str, marks: Marks) -> None:
    line = mark.line
    if not mark.is_stale and (line.points or 0) > question.points + 1e-9:
        raise ValueError(f"{question.id} is out of {question.points:g}, not {line.points:g}.")
    other = marks.setdefault((student, question.lesson, question.id), mark)
    if _content(other.line) != _content(line):
        raise ValueError(
            f"{other.line.where} already marks {question.id} for {student}. Keep only one."
        )


def _over(groups: Mark | None, own: Mark) -> Mark:
    """A comment for one member leaves them the group's points."""
    if not groups or own.line.points is not None:
        return own
    line = replace(own.line, points=groups.line.points)
    return groups if groups.is_stale else replace(own, line=line)


def _content(line: MarkLine) -> tuple[float | None, str]:
    return line.points, line.comment


def _key(line: MarkLine, marking: Marking) -> str:
    """The same, however the line spells its names."""
    question = _question(line, marking)
    owner = marking.group_called(line.student) or _students(line, marking)[0]
    return json.dumps([owner, question.lesson, question.id])


def _work_marked(line: MarkLine, before: Marking) -> str:
    """A mark that was typed is for the work of the last grading, and not of the one to come."""
    seen = None
    with contextlib.suppress(ValueError):
        seen = before.seen.get(_key(line, before))
    points, work_cell, work = seen or (None, "", "")
    if line.work and line.work != work_cell:
        return line.work
    if points == as_cell(line.points):
        return work
    with contextlib.suppress(ValueError, KeyError):  # It is new to the class.
        return _question(line, before).answers[_students(line, before)[0]].work
    return ""


def _students(line: MarkLine, marking: Marking, before: Marking | None = None) -> list[str]:
    if found := marking.students_called(line.student):
        return found
    if before and before.students_called(line.student):
        raise ValueError(
            f"{line.student!r} was in the class last time, and is not now. Pass the same --roster "
            "and --groups as then, or take the line out."
        )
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
