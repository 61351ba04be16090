"""Which lesson a notebook is, and which of its statements to run with the grader's checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from course_lib._assignments import Assignment
from course_lib.checking.exercise import Exercise
from course_lib.grading.notebooks import Cell
from course_lib.grading.statements import Statement, statements


@dataclass(frozen=True, eq=False)
class Handout:
    """An assignment as the grader knows it."""

    assignment: Assignment
    exercises: Sequence[Exercise]

    @property
    def name(self) -> str:
        return self.assignment.name

    @cached_property
    def given(self) -> list[Statement]:
        return [s for cell in self.assignment.template.values() for s in statements(cell)]

    @cached_property
    def _given_sources(self) -> set[str]:
        return {_squeezed(statement.source) for statement in self.given}

    def is_given(self, statement: Statement) -> bool:
        return _squeezed(statement.source) in self._given_sources


@dataclass(frozen=True)
class Check:
    exercise_id: str
    name: str


Step = Statement | Check


def _squeezed(source: str) -> str:
    return re.sub(r"[ \t]+$", "", source, flags=re.MULTILINE).strip()


def _all_statements(cells: Sequence[Cell]) -> list[Statement]:
    return [statement for cell in cells for statement in statements(cell.source)]


def recognise(cells: Sequence[Cell], handouts: Sequence[Handout]) -> list[Handout]:
    """By the exercises that it checks or answers. Two lessons pasted together give both."""
    found = _all_statements(cells)
    ids = {exercise_id for s in found for exercise_id, _ in s.checks}
    ids |= {cell.id.partition("-")[2] for cell in cells}
    names = {name for s in found if not s.is_import for name in s.binds}

    def evidence(handout: Handout) -> tuple[int, int]:
        answers = sum(2 * (e.id in ids) + (e.name in names) for e in handout.exercises)
        return answers, sum(map(handout.is_given, found)) if answers else 0

    scores = {handout: evidence(handout) for handout in handouts}
    best, *rest = sorted(handouts, key=scores.__getitem__, reverse=True)
    if not scores[best][0] or (rest and scores[rest[0]] == scores[best]):
        return []
    # An instructor's handout that was not named may check exercises of its own, and define a
    # function that happens to share its name with a lesson's answer.
    known = {e.id for handout in handouts for e in handout.exercises}
    own = {e.id for e in best.exercises}
    if not ids & own and any(i not in known for s in found for i, _ in s.checks):
        return []
    also = [h for h in rest if 2 * len(ids & {e.id for e in h.exercises} - own) > len(h.exercises)]
    return [best, *also]


def has_work(cells: Sequence[Cell], handout: Handout) -> bool:
    return any(not (handout.is_given(s) or s.is_for_reader) for s in _all_statements(cells))


def plan(cells: Sequence[Cell], handout: Handout) -> list[Step]:
    """The student's own statements, those of the handout that they need, and the checks.

    Each answer is judged where the student's own check stood, which is what they saw at home, and
    again at the end, for those who ran their cells out of order.
    """
    found = _all_statements(cells)
    own = [s for s in found if not handout.is_given(s) and not s.is_for_reader]
    written = {name for s in own for name in s.binds}
    answers = {e.name for e in handout.exercises}
    # An untouched stub must not overwrite an answer that was written in another cell.
    found = [s for s in found if not (handout.is_given(s) and s.binds & answers & written)]
    # The handout's imports come first, in case the set-up cell was deleted or moved.
    found = [s for s in handout.given if s.is_import and not s.binds & answers] + found
    needed = _needed(found, own, answers | {name for s in found for _, name in s.checks})

    places: dict[int, list[Check]] = {}
    for exercise in handout.exercises:
        calls = [
            (i, name) for i, s in enumerate(found) for id_, name in s.checks if id_ == exercise.id
        ]
        bindings = [(i, exercise.name) for i, s in enumerate(found) if exercise.name in s.binds]
        for place, name in (calls or bindings)[-1:]:
            places.setdefault(place, []).append(Check(exercise.id, name))
    steps: list[Step] = []
    imported: dict[frozenset[str], str] = {}
    for index, statement in enumerate(found):
        if statement in needed and imported.get(statement.binds) != statement.source:
            steps.append(statement)
            imported = {names: s for names, s in imported.items() if not names & statement.binds}
            imported |= {statement.binds: statement.source} if statement.is_import else {}
        steps += places.get(index, [])
    return steps + [Check(exercise.id, exercise.name) for exercise in handout.exercises]


def _needed(found: list[Statement], own: list[Statement], names: set[str]) -> set[Statement]:
    """Demonstrations take most of a lesson's time, and run only if the student's code uses them."""
    modules = {name for s in found if s.is_import for name in s.binds}
    needed = set(own)
    while True:
        names = names.union(*(statement.uses for statement in needed))
        more = {
            s for s in found if (s.binds | (s.touches - modules)) & names and not s.is_for_reader
        }
        if more <= needed:
            return needed
        needed |= more
