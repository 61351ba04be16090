"""`workbook check`: one notebook through the grader, for its author to read. Nothing is stored."""

import contextlib
import re
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path

from course_lib._assignments import Assignment, built_in
from course_lib.display.output import print_safely
from course_lib.grading.intake import find_files
from course_lib.grading.kernels import Launcher
from course_lib.grading.notebooks import Cell
from course_lib.grading.plan import Handout, plan, recognise
from course_lib.grading.running import Outcome, Run, nbval_session


def preview(path: Path, timeout: float, time_limit: float, memory_mb: int) -> bool:
    """Prints each verdict and the score. Returns whether every exercise passed."""
    cells = _cells(path)
    known = [Handout(item, item.exercises()) for item in _loaded_by(cells, path) or built_in()]
    if not (handouts := recognise(cells, known)):
        raise ValueError(f"{path.name} matches no one lesson, so it would be set aside for review.")
    print_safely(f"Running {path.name}, as it was last saved, in a fresh kernel.")
    session, seed, all_passed = nbval_session(timeout), secrets.randbelow(10**9), True
    with contextlib.closing(Launcher([h.assignment for h in handouts], memory_mb)) as launcher:
        for handout in handouts:
            steps = plan(cells, handout)
            outcome = Run(session, launcher, handout, steps, seed).outcome(time_limit)
            print_safely(_report(handout, outcome))
            passes = sum(verdict.passed for verdict in outcome.verdicts.values())
            all_passed &= passes == len(handout.exercises) and not outcome.doubt
    return all_passed


def _cells(path: Path) -> list[Cell]:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name one notebook in it.")
    found = [f for f in find_files(path, Path(tempfile.gettempdir())) if f.cells or f.problem]
    if len(found) != 1:
        raise ValueError(f"{path.name} cannot be graded: it is not one notebook with code in it.")
    if not found[0].cells:
        raise ValueError(f"{path.name} cannot be graded: {found[0].problem}.")
    return found[0].cells


def _loaded_by(cells: Sequence[Cell], path: Path) -> list[Assignment]:
    """An instructor's handout names its checks, which lie beside it."""
    code = "\n".join(cell.source for cell in cells)
    names = re.findall(r"""^load_checks\(["'](.+?)["']\)""", code, re.MULTILINE)
    files = dict.fromkeys(path.resolve().parent / name for name in names)
    return [Assignment(f.stem.removesuffix("_checks"), {}, checks_file=str(f)) for f in files]


def _report(handout: Handout, outcome: Outcome) -> str:
    judged = [(e, outcome.verdicts[e.id]) for e in handout.exercises if e.id in outcome.verdicts]
    lines = [""]
    for _, verdict in judged:
        is_brief = verdict.status != "failed" and not verdict.mistake
        lines.append(verdict.message.partition("\n")[0] if is_brief else f"{verdict.message}\n")
    told = "\n".join(lines)
    if untold := [m for m in outcome.mishaps if m.rpartition("  →  ")[2] not in told]:
        lines += ["", "This code of yours did not run:", *(f"  {m}" for m in untold)]
    points = sum(exercise.points for exercise, verdict in judged if verdict.passed)
    total = sum(exercise.points for exercise in handout.exercises)
    lines += [
        "",
        f"{handout.name}: {points:g} of {total:g} points{' so far' * bool(outcome.doubt)}.",
    ]
    if outcome.doubt:
        lines.append(f"It would be set aside for review, because {outcome.doubt}.")
    if handout.assignment.checks_file:
        lines.append("Your instructor will use other cases, and may have hidden ones.")
    return "\n".join(lines)
