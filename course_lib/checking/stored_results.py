"""Checks without a worked answer: a handout stores what that answer gave for one seed's cases."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any

from course_lib.checking.compare import same
from course_lib.checking.exercise import Exercise, Inputs
from course_lib.checking.nested import copy_of
from course_lib.common.randomness import own_randomness


def results_to_store(exercise: Exercise) -> list[tuple[Inputs, Any]]:
    """Each case with its expected result."""
    assert exercise.expected
    with own_randomness(0):
        cases = exercise.cases(Random(0))
        return [(case, copy_of(exercise.expected(**copy_of(case)))) for case in cases]


def has_unseen_cases(visible: Exercise, checks: Sequence[Exercise]) -> bool:
    """Whether grading by `checks` tries a case that a student does not get at home."""
    with own_randomness(0):
        seen = list(visible.cases(Random(0)))
    for check, seed in itertools.product(checks, range(1, 6)):
        with own_randomness(seed):
            if not all(any(same(old, new) for old in seen) for new in check.cases(Random(seed))):
                return True
    return False


def with_stored_results(exercise: Exercise, pairs: Sequence[tuple[Inputs, Any]]) -> Exercise:
    return replace(
        exercise,
        cases=lambda rng: [case for case, _ in pairs],
        expected=lambda **inputs: next(result for case, result in pairs if same(case, inputs)),
    )
