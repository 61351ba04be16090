"""Tries small changes of the lessons' worked answers against their checks.

`python -m tests.mutants 06` lists those that still pass and are not declared equivalent.
"""

import sys

from course_lib.authoring.mutants import mutants
from course_lib.checking.judging import FOR_THE_STATUS, judge_exercise
from course_lib.course.lesson_files import run_answer, worked_source
from course_lib.exercises import lesson_of, lessons
from tests.answers import EQUIVALENT


def survivors(exercise):
    """The number of mutants tried, and the descriptions of those that pass."""
    lesson, tried, passing = lesson_of(exercise), 0, set()
    for mutant in mutants(worked_source(lesson, exercise.id)):
        try:
            answer = run_answer(lesson, mutant.source, f"<mutant {exercise.id}>")[exercise.name]
        except Exception:
            continue  # The learner would see this in the answer's own cell.
        tried += 1
        verdict = judge_exercise(exercise, answer, effort=FOR_THE_STATUS)
        assert verdict.mistake != "checker-fault", f"{mutant.description}\n{verdict}"
        if verdict.passed:
            passing.add(mutant.description)
    return tried, passing


if __name__ == "__main__":
    for number in sys.argv[1:] or lessons():
        for exercise in lessons()[number].exercises:
            tried, passing = survivors(exercise)
            passing -= EQUIVALENT.get(exercise.id, set())
            print(f"{exercise.id}: {tried} mutants, {len(passing)} pass undeclared")
            for description in sorted(passing):
                print(f"    {description!r}")
