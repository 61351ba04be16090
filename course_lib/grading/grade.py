"""`workbook grade`, from start to finish."""

import contextlib
import os
import secrets
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from tqdm import tqdm

from course_lib._assignments import Assignment, built_in, hidden_cases
from course_lib.display.output import print_safely
from course_lib.grading import pages, records
from course_lib.grading.confinement import readable_paths
from course_lib.grading.gradebook import Edits, write_gradebook
from course_lib.grading.intake import find_files
from course_lib.grading.kernels import Kernel, Launcher
from course_lib.grading.plan import Handout, plan
from course_lib.grading.roster import Roster
from course_lib.grading.rows import GRADED, MISSING, NEEDS_REVIEW, Row, gather
from course_lib.grading.running import Run, nbval_session
from course_lib.grading.text import write_whole


@dataclass(frozen=True)
class Options:
    path: Path
    out: Path
    timeout: float
    time_limit: float
    memory: int
    jobs: int | None
    seed: int | None
    hidden: Sequence[Path]
    roster: Path | None
    column: str | None
    gradescope: bool


def grade(options: Options, own: Sequence[Assignment]) -> None:
    started, out = time.monotonic(), options.out
    if out.resolve() == options.path.resolve():
        raise ValueError("--out must not be the folder of the submissions itself.")
    if options.roster and options.roster.resolve() == (out / "roster.csv").resolve():
        raise ValueError(f"{options.roster} would be overwritten. Keep your export somewhere else.")
    # What can be wrong with the instructor's own files is found before any waiting.
    roster = Roster(options.roster, options.column) if options.roster else None
    Edits(out / "grades.csv")
    handouts = _handouts(own, options.hidden)
    with tempfile.TemporaryDirectory() as work:
        rows = gather(find_files(options.path, out), handouts, Path(work), options.gradescope)
        if not rows and not options.gradescope:
            raise ValueError(f"There are no submissions in {options.path}.")
        remarks = _run_all([row for row in rows if row.code], options)
    if roster:
        missing, unmatched = roster.match(rows)
        rows += missing
        remarks += _naming(
            "No submission from", [f"{r.student.name} ({r.lesson})" for r in missing]
        )
        remarks += _naming("Matched no one line of the roster", unmatched)
    edits = Edits(out / "grades.csv")  # Again: the instructor may have been typing meanwhile.
    edits.apply(rows)
    if roster:
        filled, left = roster.filled()
        write_whole(out / "roster.csv", filled)
        remarks += _naming("Left as they were in roster.csv, until reviewed", left)
    feedback = pages.write_feedback(out, rows)
    write_gradebook(out, rows, edits, feedback)
    pages.write_report(out, rows, feedback, remarks)
    if options.gradescope:
        pages.write_gradescope(out, rows, time.monotonic() - started)
    _summarise(rows, remarks, out)


def _handouts(own: Sequence[Assignment], hidden_files: Sequence[Path]) -> list[Handout]:
    names = {assignment.name for assignment in own}
    assignments = [*own, *(lesson for lesson in built_in() if lesson.name not in names)]
    exercises = {assignment.name: assignment.exercises() for assignment in assignments}
    for path in hidden_files:
        ids = set(hidden_cases(path))
        if unknown := ids - {item.id for items in exercises.values() for item in items}:
            raise ValueError(f"{path.name}: there is no exercise {unknown.pop()!r}.")
        assignments = [
            replace(a, hidden_files=[*a.hidden_files, str(path.resolve())])
            if ids & {item.id for item in exercises[a.name]}
            else a
            for a in assignments
        ]
    return [Handout(assignment, exercises[assignment.name]) for assignment in assignments]


def _run_all(rows: Sequence[Row], options: Options) -> list[str]:
    """Grades the rows that have no record yet, scores all, and returns any warnings."""
    due, warnings = [], []
    for row in rows:
        row.record = records.record_path(options.out, row, [options.timeout, options.memory])
        stored = records.load(row.record)
        if not stored or not stored[0].is_final or options.seed not in (None, stored[1]):
            due.append(row)
    print_safely(
        f"{len(rows)} notebooks found: {len(due)} to grade, {len(rows) - len(due)} unchanged."
    )
    if due:
        assignments = [h.assignment for h in dict.fromkeys(row.handout for row in due) if h]
        with contextlib.closing(Launcher(assignments, options.memory)) as launcher:
            warnings = _exposures(launcher, assignments, options)
            for warning in warnings:
                print(f"Warning: {warning}", file=sys.stderr, flush=True)
            _run_due(due, launcher, options)
    for row in rows:
        _score(row)
    return warnings


def _exposures(
    launcher: Launcher, assignments: Sequence[Assignment], options: Options
) -> list[str]:
    """Asks a kernel with no student's code in it what it could not be kept from."""
    with tempfile.TemporaryDirectory(prefix="wb", ignore_cleanup_errors=True) as folder:
        try:
            kernel = Kernel(launcher, Path(folder).resolve(), assignments[0].name, 0)
        except RuntimeError as error:
            raise OSError(f"Nothing can be graded, because {error}") from None
        kernel.stop()
    exposed = kernel.unprotected
    private = [options.path, options.out, options.roster, tempfile.gettempdir()]
    private += [path for a in assignments for path in (a.checks_file, *a.hidden_files)]
    for path in (Path(path).resolve() for path in private if path and "your files" not in exposed):
        if any(path.is_relative_to(readable) for readable in readable_paths()):
            exposed.append(f"reading {path}")
    return (
        [f"On this system, students' code is not kept from {' or '.join(exposed)}."]
        if exposed
        else []
    )


def _run_due(rows: Sequence[Row], launcher: Launcher, options: Options) -> None:
    session = nbval_session(options.timeout)

    def run(row: Row) -> None:
        assert row.handout and row.record
        seed = secrets.randbelow(10**9) if options.seed is None else options.seed
        steps = plan(row.cells(), row.handout)
        outcome = Run(session, launcher, row.handout, steps, seed).outcome(options.time_limit)
        if not launcher.is_closed:  # Kernels that were stopped by Ctrl-C did not crash.
            records.save(row.record, outcome, seed)

    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    fit = psutil.virtual_memory().available // (options.memory * 2**20)
    with ThreadPoolExecutor(options.jobs or max(1, min(cores, fit))) as pool:
        try:
            futures = as_completed([pool.submit(run, row) for row in rows])
            for future in tqdm(futures, "Grading", len(rows), unit="notebook"):
                future.result()
        except BaseException:
            launcher.is_closed = True
            pool.shutdown(cancel_futures=True)
            raise


def _score(row: Row) -> None:
    stored = records.load(row.record) if row.record else None
    assert stored
    outcome, row.seed = stored
    points = sum(exercise.points for exercise, verdict in records.verdicts(row) if verdict.passed)
    if outcome.doubt:
        row.notes.append(f"{outcome.doubt}; points so far: {points:g}")
    else:
        row.status, row.auto_score = GRADED, round(points, 6)


def _naming(title: str, names: Sequence[str]) -> list[str]:
    return [f"{title}: {'; '.join(names)}."] if names else []


def _summarise(rows: Sequence[Row], remarks: Sequence[str], out: Path) -> None:
    counts = Counter(row.status for row in rows)
    lines = [
        f"{counts[GRADED]} graded, {counts[NEEDS_REVIEW]} to review, {counts[MISSING]} missing."
    ]
    lines += [f"  {r.student.name}: {'; '.join(r.notes)}" for r in rows if r.status == NEEDS_REVIEW]
    lines += [*remarks, f"See {out / 'report.html'} and {out / 'grades.csv'}."]
    for line in lines:
        print_safely(line.replace("\n", " "))
