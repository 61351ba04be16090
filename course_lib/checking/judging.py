"""Tries an answer on every case, and turns the first failure into a verdict."""

import gc
import math
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from course_lib.checking.attempt import Attempt, Case, attempts, cases_of
from course_lib.checking.authors import authors_place
from course_lib.checking.diagnosis.inquiry import Findings, look_into
from course_lib.checking.errors import check_signature, stub_in, unwritten_function
from course_lib.checking.exercise import Exercise, Mistake, Wrong
from course_lib.checking.guard import TOO_LARGE, Endless, LoopLimits
from course_lib.checking.known_mistakes import known_mistake
from course_lib.checking.nested import LARGE, holds_more_than
from course_lib.checking.verdict import CHECKER_FAULT, NOT_JUDGED, RepairableVerdict, Verdict
from course_lib.checking.wording import failure_message
from course_lib.common.randomness import own_randomness
from course_lib.common.torch_settings import torch_defaults
from course_lib.common.words import count, summary


@dataclass(frozen=True)
class Effort:
    """How far a failure is looked into, and how long a loop is waited for."""

    runs_again: bool
    seconds: float = 0  # from the failure to the end of the search for its line
    loop_seconds: float = math.inf


# A grade must not depend on the clock, and a class cannot wait for searches.
FOR_A_GRADE = Effort(runs_again=True)
FOR_A_LEARNER = Effort(runs_again=True, seconds=0.75, loop_seconds=3)
FOR_THE_STATUS = Effort(runs_again=False)


def judge_exercise(
    exercise: Exercise, answer: Any, seed: int = 0, effort: Effort = FOR_A_GRADE
) -> Verdict:
    """Never raises, short of an interrupt."""
    try:
        with own_randomness(seed), torch_defaults(), warnings.catch_warnings(action="ignore"):
            verdict = _judge(exercise, answer, seed, effort)
        if verdict.mistake == TOO_LARGE:
            gc.collect()  # The traceback's frames hold the result, and each other.
        return verdict
    except Exception as error:
        return Verdict(exercise.id, "not attempted", _broken(exercise, error), CHECKER_FAULT)


def _broken(exercise: Exercise, error: Exception) -> str:
    if place := authors_place(error) or exercise._defined_at:
        return (
            f"? {exercise.id}: the assignment's check broke, which says nothing about your "
            f"answer.\n\n  {place}: {summary(error)}\n\nPlease tell your instructor."
        )
    return (
        f"? {exercise.id}: the check itself broke. That is our fault, and says nothing about "
        f"your answer.\n\n  {summary(error)}\n\nPlease report it, with your answer attached."
    )


def _judge(exercise: Exercise, answer: Any, seed: int, effort: Effort) -> Verdict:
    if answer is Ellipsis or _is_blank_form(answer):
        return _not_attempted(exercise, "`...`")
    if exercise.hidden:
        return _without_cases(exercise, answer)
    cases = cases_of(exercise, seed)
    if not cases or not (exercise.expected or exercise.verify):
        raise ValueError("the exercise cannot fail: it needs cases, and `expected` or `verify`")
    misfit = _misfit(exercise, answer, exercise.parameters_for(cases[0].inputs))
    if misfit is not None:
        return misfit

    tried: list[Attempt] = []
    results = attempts(exercise, answer, cases, LoopLimits(loop_seconds=effort.loop_seconds))
    for result in results:
        if not tried and (stub := unwritten_function(result.trial.error)):
            return _unfinished(exercise, answer, stub)
        tried.append(result)
        if result.wrong:
            return _diagnosed(exercise, answer, tried, results, cases, effort)
    how_many = f" all {count(len(cases), 'case')}" if len(cases) > 1 else ""
    return Verdict(exercise.id, "passed", f"✓ {exercise.id}: passed{how_many}.")


def _misfit(exercise: Exercise, answer: Any, parameters: Sequence[str] | None) -> Verdict | None:
    """The failure of an answer that cannot be called as the check would call it."""
    try:
        if not exercise.is_value:
            check_signature(answer, exercise.name, parameters)
    except Wrong as wrong:
        message = failure_message(exercise.id, wrong, {}, "", Findings())
        return Verdict(exercise.id, "failed", message, wrong.mistake)
    return None


def _without_cases(exercise: Exercise, answer: Any) -> Verdict:
    misfit = _misfit(exercise, answer, exercise.parameters)
    if misfit is not None:
        return misfit
    if stub := stub_in(answer):
        return _unfinished(exercise, answer, stub)
    message = (
        f"? {exercise.id}: it is judged at grading, on hidden cases.\n"
        "This check cannot tell whether your answer is right, so test it yourself."
    )
    return Verdict(exercise.id, "not attempted", message, NOT_JUDGED)


def _is_blank_form(answer: Any) -> bool:
    """A dict to fill in, with every `...` still in place."""
    return isinstance(answer, dict) and bool(answer) and all(v is ... for v in answer.values())


def _not_attempted(exercise: Exercise, placeholder: str) -> Verdict:
    message = (
        f"○ {exercise.id}: not attempted yet.\n"
        f"Replace {placeholder} with your answer, run its cell, then run this one again."
    )
    return Verdict(exercise.id, "not attempted", message)


def _unfinished(exercise: Exercise, answer: Any, stub: str) -> Verdict:
    own = getattr(answer, "__qualname__", exercise.name)
    if stub == own:
        return _not_attempted(exercise, "`raise NotImplementedError`")
    if stub.startswith(f"{own}."):
        return _not_attempted(exercise, f"`raise NotImplementedError` in `{stub}`")
    message = (
        f"○ {exercise.id}: your answer calls `{stub}`, which is not written yet.\n"
        f"Finish `{stub}` and run its cell, then run this one again."
    )
    return Verdict(exercise.id, "not attempted", message)


def _diagnosed(
    exercise: Exercise,
    answer: Any,
    tried: list[Attempt],
    rest: Iterator[Attempt],
    cases: Sequence[Case],
    effort: Effort,
) -> Verdict:
    search_until = time.perf_counter() + effort.seconds
    failure = tried[-1]
    wrong = failure.wrong
    assert wrong
    mistake = None
    if failure.open_to_diagnosis and not holds_more_than(failure.trial.got, LARGE):
        every = _with_the_rest(tried, rest, search_until if effort.seconds else math.inf)
        mistake = known_mistake(exercise, failure, every)
    is_wanted = effort.runs_again and exercise.diagnose
    may_run = is_wanted and wrong.mistake not in ("borrowed", TOO_LARGE)
    found = look_into(exercise, answer, tried, cases, search_until if may_run else None)
    advice = mistake.advice if mistake else wrong.advice
    if mistake and mistake.gives:  # It holds on every case, and says it best.
        found.steps, found.clue = [], found.clue and replace(found.clue, words="")
    elif _is_better_than_advice(found, failure, mistake):
        advice = wrong.advice if found.raised_at else ""
    wrong = Wrong(
        mistake.name if mistake else wrong.mistake, wrong.headline, advice, wrong.evidence
    )
    message = failure_message(exercise.id, wrong, failure.trial.inputs, failure.printed, found)
    if found.repair:
        return RepairableVerdict(exercise.id, "failed", message, wrong.mistake, found.repair.change)
    return Verdict(exercise.id, "failed", message, wrong.mistake)


def _is_better_than_advice(found: Findings, failure: Attempt, mistake: Mistake | None) -> bool:
    """What was seen to happen outranks advice that rests on one result, or on one error."""
    if found.is_slip:
        return True
    if mistake:
        return bool(mistake.raises and found.repair and failure.wrong and failure.wrong.advice)
    return bool(found.clue and failure.difference)


def _with_the_rest(tried: list[Attempt], rest: Iterator[Attempt], until: float) -> list[Attempt]:
    every = list(tried)
    if tried[-1].difference and not tried[-1].case.on_second_device:
        for later in rest:
            if isinstance(later.trial.error, Endless) or holds_more_than(later.trial.got, LARGE):
                break
            every.append(later)
            if time.perf_counter() > until:
                break
    return every
