"""`workbook check`: one notebook through the grader, for its author to read. Nothing is stored."""

import contextlib
import re
import tempfile
from collections.abc import Collection
from pathlib import Path

from course_lib.checking.verdict import NOT_JUDGED
from course_lib.course.assignments import Assignment, handout_data, handout_questions
from course_lib.course.homework import beside_data
from course_lib.display.output import print_safely
from course_lib.grading.intake.contents import Catalogue, checks_files
from course_lib.grading.intake.files import MAX_CODE, File, find_files
from course_lib.grading.intake.handouts import Handout, load_handouts
from course_lib.grading.intake.rows import Task
from course_lib.grading.intake.store import Store
from course_lib.grading.marks.scores import doubts
from course_lib.grading.options import Limits
from course_lib.grading.run.records import Outcome
from course_lib.grading.run.runner import Runner
from course_lib.grading.text import digest


def preview(path: Path) -> bool:
    """Prints each verdict and the score. Returns whether all passed that can be judged here."""
    with tempfile.TemporaryDirectory() as scratch:
        store, folder = Store(Path(scratch)), path.resolve().parent
        file = _notebook(path, store)
        checks = [folder / name for name in dict.fromkeys(checks_files(store.notebook(file.stamp)))]
        data = {name: folder / name for item in checks for name in handout_data(item)}
        with beside_data(data):
            own = [
                Assignment(f.stem.removesuffix("_checks"), {}, checks_file=str(f)) for f in checks
            ]
            handouts = [Handout(item, item.exercises()) for item in own] or load_handouts()
        contents = Catalogue(handouts, store).of(file)
        if not contents.lessons:
            raise ValueError(
                f"{path.name} matches no one lesson, so it would be set aside for review."
            )
        given = {Path(name).stem for name in data} | {item.stem for item in checks}
        modules = _modules(folder, contents.imports - given, store)
        tasks = [Task(h, contents.code, tuple(modules.items()), (), file) for h in contents.lessons]

        print_safely(f"Running {path.name}, as it was last saved, in a fresh kernel.")
        outcomes: dict[Task, Outcome] = {}
        with contextlib.closing(Runner(contents.lessons, store, Limits(), data)) as runner:
            runner.run_all(dict.fromkeys(tasks), outcomes.__setitem__, jobs=1, is_quiet=True)
    for task, outcome in outcomes.items():
        print_safely(_report(task.handout, outcome))
    if modules:
        print_safely(f"That was with your {', '.join(modules)}. Hand that in with the notebook.")
    verdicts = [verdict for outcome in outcomes.values() for verdict in outcome.verdicts.values()]
    is_final = all(outcome.is_final for outcome in outcomes.values())
    return is_final and all(v.passed or v.mistake == NOT_JUDGED for v in verdicts)


def _notebook(path: Path, store: Store) -> File:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name one notebook in it.")
    found = [file for file in find_files(path, store) if file.is_notebook]
    if len(found) != 1:
        raise ValueError(f"{path.name} cannot be graded: it is not one notebook with code in it.")
    if found[0].kind == "unreadable":
        raise ValueError(f"{path.name} cannot be graded: {found[0].remark}.")
    return found[0]


def _modules(folder: Path, names: Collection[str], store: Store) -> dict[str, str]:
    """The stamps of the learner's modules that are among `names`, or that those mention."""
    found: dict[str, str] = {}
    pending = sorted(names)
    for name in pending:
        package = (
            sorted((folder / name).glob("**/*.py"))
            if (folder / name / "__init__.py").exists()
            else []
        )
        for path in [folder / f"{name}.py", *package]:
            shown = path.relative_to(folder).as_posix()
            if shown not in found and path.is_file() and path.stat().st_size <= MAX_CODE:
                source = path.read_bytes()
                store.put(found.setdefault(shown, digest(source)), source)
                pending += map(bytes.decode, re.findall(rb"(?:from|import) +(\w{1,99})", source))
    return found


def _report(handout: Handout, outcome: Outcome) -> str:
    judged = [(e, outcome.verdicts[e.id]) for e in handout.exercises if e.id in outcome.verdicts]
    lines = [""]
    for _, verdict in judged:
        is_brief = verdict.status != "failed" and verdict.mistake in (None, NOT_JUDGED)
        lines.append(verdict.message.partition("\n")[0] if is_brief else f"{verdict.message}\n")
    told = "\n".join(lines)
    if untold := [m for m in outcome.mishaps if m.rpartition("  →  ")[2] not in told]:
        lines += ["", "This code of yours did not run:", *(f"  {m}" for m in untold)]
    points = sum(exercise.points for exercise, verdict in judged if verdict.passed)
    total = sum(exercise.points for exercise in handout.exercises if not exercise.hidden)
    causes = doubts(handout, outcome)
    lines += ["", f"{handout.name}: {points:g} of {total:g} points{' so far' if causes else ''}."]
    if causes:
        lines.append(f"It would be set aside for review, because {'; '.join(causes)}.")
    if hidden := [exercise.id for exercise in handout.exercises if exercise.hidden]:
        lines.append(f"Judged at grading, and not in that figure: {', '.join(hidden)}.")
    if checks_file := handout.assignment.checks_file:
        if questions := handout_questions(Path(checks_file)):
            lines.append(f"Marked by hand, and not in that figure: {', '.join(questions)}.")
        lines.append("Your instructor will use other cases, and may have hidden ones.")
    return "\n".join(lines)
