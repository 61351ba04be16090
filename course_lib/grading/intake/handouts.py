"""The assignments that the grader knows, with the points that the homework gives them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from course_lib.checking.exercise import Exercise
from course_lib.course.assignments import Assignment, built_in, hidden_cases
from course_lib.course.hand_questions import HandQuestion
from course_lib.course.homework import Homework, Item, beside_data
from course_lib.course.statements import Statement, statements
from course_lib.exercises import not_found


@dataclass(frozen=True, eq=False)
class Handout:
    assignment: Assignment
    exercises: Sequence[Exercise]
    extra_credit: Sequence[str] = ()
    questions: Sequence[HandQuestion] = ()

    @property
    def items(self) -> list[Item]:
        return [*self.exercises, *self.questions]

    @property
    def name(self) -> str:
        return self.assignment.name

    @property
    def max_score(self) -> float:
        return sum(item.points for item in self.items if item.id not in self.extra_credit)

    @property
    def best_score(self) -> float:
        return sum(item.points for item in self.items)

    @cached_property
    def given(self) -> list[Statement]:
        return [s for cell in self.assignment.template.values() for s in statements(cell)]

    @cached_property
    def _given_sources(self) -> set[str]:
        earlier = [s for cell in self.assignment.retired for s in statements(cell)]
        return {trimmed_source(statement) for statement in [*self.given, *earlier]}

    def is_given(self, statement: Statement) -> bool:
        return trimmed_source(statement) in self._given_sources


def trimmed_source(statement: Statement) -> str:
    return re.sub(r"[ \t]+$", "", statement.source, flags=re.MULTILINE).strip()


def load_handouts(
    sources: Sequence[Path] = (), hidden: Sequence[Path] = (), homework: Homework | None = None
) -> list[Handout]:
    """The instructor's own assignments first, then the built-in lessons."""
    if homework:
        sources = [*homework.sources, *sources]
    paths = dict.fromkeys(path.resolve() for path in sources)
    hidden = [path.resolve() for path in hidden]
    with beside_data(homework.data if homework else {}):
        own = _read(list(paths))
        names = {assignment.name for assignment in own}
        assignments = [*own, *(lesson for lesson in built_in() if lesson.name not in names)]
        handouts = [Handout(a, a.exercises(), questions=a.questions) for a in assignments]
        for path in hidden:
            handouts = _with_hidden_cases(handouts, path)
    if not homework:
        return handouts
    homework.check_against([e for h in handouts if h.name in homework.names for e in h.items])
    return [_with_points(handout, homework) for handout in handouts]


def _read(sources: Sequence[Path]) -> list[Assignment]:
    if not sources:
        return []
    from course_lib.authoring.release import read_assignment  # Importing jupytext takes a while.

    if len({source.stem for source in sources}) < len(sources):
        raise ValueError("Two of the assignments' sources have the same name. Name only one.")
    return [read_assignment(source) for source in sources]


def _with_hidden_cases(handouts: list[Handout], path: Path) -> list[Handout]:
    ids, known = set(hidden_cases(path)), [e.id for h in handouts for e in h.exercises]
    if unknown := sorted(ids - set(known)):
        raise ValueError(f"{path.name}: {not_found('exercise', unknown[0], known)}")

    def extended(handout: Handout) -> Handout:
        files = [*handout.assignment.hidden_files, str(path)]
        return replace(handout, assignment=replace(handout.assignment, hidden_files=files))

    return [extended(h) if ids & {e.id for e in h.exercises} else h for h in handouts]


def _with_points(handout: Handout, homework: Homework) -> Handout:
    if homework.hunts and handout.name in homework.hunts.pool:
        return replace(
            handout, exercises=[replace(handout.exercises[0], points=homework.hunts.points)]
        )
    if handout.name not in homework.names:
        return handout
    points = homework.points
    return Handout(
        handout.assignment,
        [replace(e, points=points.get(e.id, e.points)) for e in handout.exercises],
        homework.extra_credit,
        [replace(q, points=points.get(q.id, q.points)) for q in handout.questions],
    )
