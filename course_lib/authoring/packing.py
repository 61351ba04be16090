"""The files that students get of an instructor's assignment."""

import io
import pickle
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import nbformat
import torch

from course_lib.authoring.reading import assignment_notebooks
from course_lib.authoring.source import refuse
from course_lib.checking.exercise import Exercise, Inputs
from course_lib.checking.rehearsal import use_run
from course_lib.checking.stored_results import results_to_store
from course_lib.course.assignments import CASES_FORMAT, Assignment, cases_file, defined_in

_PLAIN = "which can hold only tensors, numbers, strings, lists, tuples and dicts"


def handout_files(assignment: Assignment, data: Collection[str]) -> dict[str, bytes]:
    assert assignment.checks_file
    checks = Path(assignment.checks_file)
    notebook, _ = assignment_notebooks(Path(assignment.source_file))
    files = {
        f"{assignment.name}.ipynb": (nbformat.writes(notebook) + "\n").encode(),
        checks.name: checks.read_bytes(),
    }
    # Those that the worked answer judges. Students get its results, and none of its code.
    lent = [e for e in defined_in(checks) if not (e.expected or e.verify or e.hidden)]
    cases = {e.id: results_to_store(assignment.with_reference(e)) for e in lent}
    refuse(next(_storage_faults(exercise, cases[exercise.id]), "") for exercise in lent)
    questions = [question.id for question in assignment.questions]
    if cases or data or questions:
        files[cases_file(checks).name] = _saved(
            {"format": CASES_FORMAT, "cases": cases, "data": list(data), "questions": questions}
        )
    return files


def _saved(value: Any) -> bytes:
    stored = io.BytesIO()
    torch.save(value, stored)
    return stored.getvalue()


def _can_be_stored(value: Any) -> bool:
    try:
        torch.load(io.BytesIO(_saved(value)), weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError, RuntimeError):
        return False
    return True


def _storage_faults(exercise: Exercise, pairs: list[tuple[Inputs, Any]]) -> Iterator[str]:
    opening = f"{exercise._defined_at}: {exercise.id!r}"
    for inputs, result in pairs:
        for name, value in inputs.items():
            if not _can_be_stored(value):
                yield (
                    f"{opening} has its cases stored in the handout, {_PLAIN}. Its input `{name}` "
                    f"({type(value).__name__}) is or holds something else. Give the case plain "
                    "values, and build that from them in `run(answer, **case)`."
                )
        if not _can_be_stored(result):
            yield (
                f"{opening} has its results stored in the handout, {_PLAIN}. Its result "
                f"({type(result).__name__}) is or holds something else. "
                + use_run(exercise, inputs, result)
            )
