"""What `release` tries answers with: all of an exercise's checks, in a process that may be lost."""

import multiprocessing
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from course_lib.checking.diagnosis.forked import CAN_FORK, result_by
from course_lib.checking.exercise import Exercise
from course_lib.checking.judging import FOR_THE_STATUS, judge_exercise
from course_lib.course.assignments import Assignment

Result = TypeVar("Result")


@dataclass(frozen=True)
class Grading:
    """How one exercise is graded: by its visible check, its hidden check, or both."""

    exercise: Exercise
    checks: list[Exercise]

    def passes(self, answer: Any, seed: int = 0) -> bool:
        return all(judge_exercise(check, answer, seed, FOR_THE_STATUS) for check in self.checks)


def gradings(assignment: Assignment) -> list[Grading]:
    hidden = assignment.hidden_checks()
    return [
        Grading(e, [check for check in (e, hidden.get(e.id)) if check and not check.hidden])
        for e in assignment.exercises()
    ]


def in_a_copy(work: Callable[[], Result], seconds: float) -> Result | None:
    """What `work` returns, or None if it raises, crashes or overruns. Windows has no copies."""

    def quietly() -> Result:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (1, 2):
            os.dup2(nowhere, stream)
        multiprocessing.current_process().daemon = False  # or a DataLoader could have no workers
        return work()

    if CAN_FORK:
        return result_by(time.perf_counter() + seconds, quietly)
    try:
        return work()
    except Exception:
        return None
