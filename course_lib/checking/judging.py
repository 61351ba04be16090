"""Tries an answer on every case, and turns the first failure into a verdict."""

import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from course_lib.checking.attempt import Attempt, attempt, attempt_on_device
from course_lib.checking.compare import same
from course_lib.checking.errors import check_signature, is_stub, summary
from course_lib.checking.exercise import Exercise, Inputs, Mistake, Trial, Wrong
from course_lib.checking.guard import Endless, own_randomness, torch_defaults
from course_lib.checking.nested import at, rebuild
from course_lib.checking.render import LINE_WIDTH, count, lines_of, table
from course_lib.checking.verdict import CHECKER_FAULT, Verdict


def judge_exercise(exercise: Exercise, answer: Any, seed: int = 0) -> Verdict:
    """Never raises, short of an interrupt."""
    try:
        with own_randomness(seed), torch_defaults(), warnings.catch_warnings(action="ignore"):
            return _judge(exercise, answer, seed)
    except Exception as error:
        message = (
            f"? {exercise.id}: the check itself broke. That is our fault, and says nothing about "
            f"your answer.\n\n  {summary(error)}\n\nPlease report it, with your answer attached."
        )
        return Verdict(exercise.id, "not attempted", message, CHECKER_FAULT)


def _judge(exercise: Exercise, answer: Any, seed: int) -> Verdict:
    if answer is Ellipsis or _is_blank_form(answer):
        return _not_attempted(exercise, "`...`")
    cases = list(exercise.cases(Random(seed)))
    if not cases or not (exercise.expected or exercise.verify):
        raise ValueError("the exercise cannot fail: it needs cases, and `expected` or `verify`")
    if not exercise.is_value:
        parameters = exercise.parameters
        if parameters is None and exercise.run is None:
            parameters = tuple(cases[0])
        try:
            check_signature(answer, exercise.name, parameters)
        except Wrong as wrong:
            return _failed(exercise, wrong, {})

    trials: list[Trial] = []
    attempts = (attempt(exercise, answer, case) for case in cases)
    for result in attempts:
        if not trials and is_stub(result.trial.error):
            return _not_attempted(exercise, "`raise NotImplementedError`")
        trials.append(result.trial)
        if result.wrong:
            return _diagnosed(exercise, result, result.wrong, trials, attempts)
    for trial in trials if exercise.on_device else ():
        result = attempt_on_device(exercise, answer, trial)
        if result.wrong:
            return _diagnosed(exercise, result, result.wrong, [result.trial], iter(()))
    tried = f" all {count(len(cases), 'case')}" if len(cases) > 1 else ""
    return Verdict(exercise.id, "passed", f"✓ {exercise.id}: passed{tried}.")


def _is_blank_form(answer: Any) -> bool:
    """A dict to fill in, with every `...` still in place."""
    return isinstance(answer, dict) and bool(answer) and all(v is ... for v in answer.values())


def _not_attempted(exercise: Exercise, placeholder: str) -> Verdict:
    message = (
        f"○ {exercise.id}: not attempted yet.\n"
        f"Replace {placeholder} with your answer, run its cell, then run this one again."
    )
    return Verdict(exercise.id, "not attempted", message)


def _diagnosed(
    exercise: Exercise, first: Attempt, wrong: Wrong, trials: list[Trial], rest: Iterator[Attempt]
) -> Verdict:
    if first.open_to_diagnosis:
        # How the answer does on the remaining cases tells look-alike mistakes apart.
        for later in rest if first.difference else ():
            if isinstance(later.trial.error, Endless):
                break
            trials.append(later.trial)
        for mistake in exercise.mistakes:
            if _explains(mistake, first, trials, exercise.tolerance):
                wrong = Wrong(mistake.name, wrong.headline, mistake.advice, wrong.evidence)
                break
    return _failed(exercise, wrong, first.trial.inputs, first.printed)


def _explains(mistake: Mistake, first: Attempt, trials: Sequence[Trial], tolerance: float) -> bool:
    error = first.trial.error
    if mistake.raises:
        return error is not None and bool(re.search(mistake.raises, summary(error)))
    if first.difference is None:
        return False
    if mistake.when:
        try:
            return bool(mistake.when(first.trial))
        except Exception:  # A wrong result can be of any type or shape.
            return False
    # Where a result has named parts, a second mistake in another part must not hide this one.
    part = first.difference.path[:1] if isinstance(first.trial.expected, tuple | dict) else ()
    for trial in trials:
        try:
            assert mistake.gives
            typical = at(mistake.gives(**rebuild(trial.inputs)), part)
            agrees = trial.error is not None or same(typical, at(trial.got, part), tolerance)
        except Exception:  # The mistake has no result for this case, so it is no evidence.
            agrees = trial is not first.trial
        if not agrees:
            return False
    return True


def _failed(exercise: Exercise, wrong: Wrong, inputs: Inputs, printed: str = "") -> Verdict:
    shown = table({name: lines_of(value) for name, value in inputs.items()}, " = ")
    lines = [line[:200] for line in printed.splitlines()]
    prints = table({"you printed": lines[:12] + ["..."] * (len(lines) > 12)})
    advice = textwrap.fill(wrong.advice, LINE_WIDTH, break_on_hyphens=False, break_long_words=False)
    closing = f'{advice}\nhint("{exercise.id}") for more'.strip()
    blocks = [f"✗ {exercise.id}: {wrong.headline}", shown, wrong.evidence, prints, closing]
    return Verdict(exercise.id, "failed", "\n\n".join(filter(None, blocks)), wrong.mistake)
