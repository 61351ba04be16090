"""Tries an author's worked answer against their own check, and says how to mend a failure."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import torch

from course_lib.checking.attempt import Attempt, attempts, cases_of
from course_lib.checking.authors import authors_place
from course_lib.checking.errors import check_signature
from course_lib.checking.exercise import Exercise, Wrong
from course_lib.checking.guard import MAX_LINES, Endless, LoopLimits
from course_lib.checking.render import kind_of
from course_lib.common.randomness import own_randomness
from course_lib.common.torch_settings import torch_defaults
from course_lib.common.words import summary

SEEDS = range(3)
USE_VERIFY = (
    "Give the exercise a `verify` that tests what is true of every right result, and no "
    "`expected`. Import `Wrong` from course_lib:\n"
    "    def verify(trial):  # trial.inputs is the case, and trial.got the result\n"
    "        if ...:\n"
    '            raise Wrong("a-short-name", "what is wrong with it.")'
)
_COMPARABLE = (torch.Tensor, np.ndarray, Number, str, bytes, list, tuple, dict, set, type(None))


def advice_on(error: BaseException | None) -> str:
    """For an error in an author's code, where its own words do not say what to do."""
    if isinstance(error, NameError):
        return "\nA worked answer can use what the cells above it define. Checks import their own."
    if isinstance(error, FileNotFoundError):
        return (
            '\nList a data file in a homework file, as in `data = ["table.csv"]`, and pass that '
            "with --homework. Open it by the same path."
        )
    if isinstance(error, ModuleNotFoundError):
        return "\nA module of your own must be in the homework file's `data`. Students get it too."
    return ""


def fault_of(exercise: Exercise, worked: Any, is_own_reference: bool) -> str:
    """Why the worked answer does not pass, starting with a file and a line. "" if it does."""
    try:
        for seed in SEEDS:
            with own_randomness(seed), torch_defaults(), warnings.catch_warnings(action="ignore"):
                if fault := _fault(exercise, worked, seed, is_own_reference):
                    return fault
    except Exception as error:
        return _raised(exercise, error)
    return ""


def _fault(exercise: Exercise, worked: Any, seed: int, is_own_reference: bool) -> str:
    opening = f"{exercise._defined_at}: {exercise.id!r}"
    cases = cases_of(exercise, seed)
    if not cases:
        return f"{opening} has no cases."
    if not exercise.is_value:
        try:
            check_signature(worked, exercise.name, exercise.parameters_for(cases[0].inputs))
        except Wrong as wrong:
            if wrong.mistake == "not-callable":
                return f"{opening} needs `is_value=True`: its worked answer is {kind_of(worked)}."
            return (
                f"{opening} does not fit its worked answer: {wrong.headline} The keys of each of "
                "its `cases` are the answer's parameters, in order, unless it has a `run`."
            )
    if is_own_reference:  # As the reference it runs unwatched, so an endless loop must show first.
        unjudged = replace(exercise, expected=None, gradients=(), on_device=())
        for trial in (each.trial for each in attempts(unjudged, worked, cases, LoopLimits())):
            if isinstance(trial.error, Endless | Wrong | SystemExit):
                return _raised(exercise, trial.error)
    failure = next((a for a in attempts(exercise, worked, cases, LoopLimits()) if a.wrong), None)
    if not failure:
        return ""
    if failure.trial.error is not None and not isinstance(failure.trial.error, Wrong):
        return _raised(exercise, failure.trial.error)
    return f"{opening} {_failed(exercise, failure, is_own_reference)}"


def _raised(exercise: Exercise, error: BaseException) -> str:
    place = authors_place(error) or exercise._defined_at
    if isinstance(error, Endless):
        return (
            f"{place}: the worked answer to {exercise.id!r} runs over {MAX_LINES:,} lines on one "
            "case. End its loop, or make the case smaller."
        )
    return f"{place}: in checking {exercise.id!r}, {summary(error)}{advice_on(error)}"


def _failed(exercise: Exercise, failure: Attempt, is_own_reference: bool) -> str:
    assert failure.wrong
    difference = failure.difference
    if difference and not isinstance(difference.expected, _COMPARABLE):
        return f"gives {kind_of(difference.expected)}, which cannot be compared. " + use_run(
            exercise, failure.trial.inputs, difference.expected
        )
    if difference and is_own_reference:
        return (
            "has a worked answer that gave two different results for one case, so no student "
            f"could match it. Does it draw random numbers? {USE_VERIFY}\n"
            "If it uses a random constant of the notebook, draw that from a generator of its own, "
            "such as `torch.Generator().manual_seed(0)`."
        )
    told = f"fails its own worked answer: {failure.wrong.headline}\n{failure.wrong.evidence}"
    if difference:
        told += "\nIf the answer is random, test it with `verify`, and leave `expected` out."
    return told.replace("\n\n", "\n").strip()


def use_run(exercise: Exercise, inputs: Any, result: Any) -> str:
    """Advice for an answer whose result is an object."""
    names = ", ".join(inputs)
    made = "answer" if exercise.is_value else f"answer({names})"
    if isinstance(result, np.ndarray | np.generic):
        used = "made.tolist()"
    elif isinstance(result, Iterator) or hasattr(result, "__iter__"):
        used = "list(made)"
    elif hasattr(result, "__getitem__") and hasattr(result, "__len__"):
        used = "[made[index] for index in range(len(made))]"
    else:
        used = "...  # what its methods return, or its attributes"
    return (
        "Pass `run=run`, a function that uses it and returns tensors, numbers, strings, lists or "
        f"dicts:\n    def run({', '.join(['answer', *inputs])}):\n"
        f"        made = {made}\n        return {used}"
    )
