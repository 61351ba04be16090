"""The notebook of a bug hunt. Nothing in it is taken from the fault but its code and symptom."""

from typing import Any

from course_lib.course.saved_notebooks import (
    IGNORE_OUTPUT,
    Cell,
    installed_cell,
    new_cell,
    notebook_metadata,
)
from course_lib.exercises import not_found
from course_lib.hunts import hunts
from course_lib.hunts.hunt import ANSWER, Hunt

_IMPORTS = "from course_lib import check, hint, progress, solution"
_OPENING = """\
# Bug hunt: {title}

Someone else wrote this pipeline, and it has {faults}. Repair it so that it keeps every promise
below. Allow {minutes} minutes.

{statement}

## What it promises

{promises}

## Set-up

There is no fault in these cells."""
_PIPELINE = """\
## The pipeline

Make your repair in this cell, and run it again. Add cells anywhere for your experiments."""
_CHECK = """\
## The check

It tries the promises in order, on data of its own, and names the first that is broken. Any repair
that keeps them all will pass. One that only hides the symptom will not."""
_CLOSING = """\
## If you are stuck

Make the symptom as small as you can: the fewest samples that still show it, and no training. If all
that you have is a bad score, turn each promise into a tiny test of your own. Then follow those
samples through the pipeline, and find the first stage where they are not what the statement says.
"""
_HELP = """
`hint("{id}")` gives an experiment, then the stage, then the line.
`solution("{id}")` shows the repair."""


def find_hunt(wanted: str) -> Hunt:
    """By its id, or by its file's name."""
    if (name := wanted.removesuffix(".ipynb")) not in hunts():
        raise ValueError(not_found("hunt", name, hunts()))
    return hunts()[name]


def hunt_cells(hunt: Hunt, is_for_marks: bool = False) -> list[Cell]:
    pipeline, symptom = hunt.pipeline, hunt.faults[0].symptom
    is_double = len(hunt.faults) == 2
    promises = [f"{n}. {promise.text}" for n, promise in enumerate(pipeline.promises, 1)]
    opening = _OPENING.format(
        title=pipeline.title,
        faults="**two** faults" if is_double else "a fault",
        minutes=45 if is_double else 30,
        statement=pipeline.statement.strip(),
        promises="\n".join(promises),
    )
    # With this tag, Run All and nbval carry on past the error that is the symptom.
    symptom_tags = [IGNORE_OUTPUT] if symptom.figure else [IGNORE_OUTPUT, "raises-exception"]
    return [
        new_cell("markdown", "statement", opening),
        installed_cell(),
        new_cell("code", "imports", _IMPORTS),
        new_cell("code", "set-up", pipeline.set_up.strip()),
        new_cell("markdown", "pipeline", _PIPELINE),
        new_cell("code", f"answer-{hunt.id}", hunt.code),
        new_cell("markdown", "report", f"## The symptom\n\n> {symptom.report}"),
        new_cell("code", "symptom", symptom.cell.strip(), symptom_tags),
        *(
            new_cell(kind, f"guide-{number}", source.strip())
            for number, (kind, source) in enumerate(hunt.guide, 1)
        ),
        new_cell("markdown", "the-check", _CHECK),
        new_cell("code", f"check-{hunt.id}", f'check("{hunt.id}", {ANSWER})', [IGNORE_OUTPUT]),
        new_cell(
            "markdown", "stuck", _CLOSING + ("" if is_for_marks else _HELP.format(id=hunt.id))
        ),
        new_cell("code", "progress", 'progress("hunts")', [IGNORE_OUTPUT]),
    ]


def hunt_notebook(hunt: Hunt, is_for_marks: bool = False) -> dict[str, Any]:
    cells, metadata = hunt_cells(hunt, is_for_marks), notebook_metadata(hunt.id)
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
