"""Which of a notebook's statements to run, and where among them the grader's checks go."""

from dataclasses import dataclass

from course_lib.course.statements import Statement, needed_for
from course_lib.grading.intake.contents import all_statements
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.notebooks import Notebook


@dataclass(frozen=True)
class Check:
    exercise_id: str
    name: str


Step = Statement | Check


def plan(notebook: Notebook, handout: Handout) -> list[Step]:
    """The student's own statements, those of the handout that they need, and the checks.

    Each answer is judged where the student's own check stood, which is what they saw at home, and
    again at the end, for those who ran their cells out of order.
    """
    answers = {e.name for e in handout.exercises}
    found: list[Statement] = []
    own: list[Statement] = []
    written: set[str] = set()
    for statement in all_statements(notebook):
        if not handout.is_given(statement) and not statement.is_for_reader:
            own.append(statement)
            written |= statement.binds & answers
        elif statement.binds & written:
            continue  # An untouched stub must not overwrite an answer that was written above it.
        found.append(statement)
    # The handout's imports come first, in case the set-up cell was deleted or moved.
    found = [s for s in handout.given if s.is_import and not s.binds & answers] + found
    # Demonstrations take most of a lesson's time, and run only if the student's code uses them.
    needed = needed_for(found, own, answers | {name for s in found for _, name in s.checks})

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
