"""One stored result for each notebook, so that a rerun grades only what has changed."""

import hashlib
import inspect
import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from course_lib import checking, exercises
from course_lib.checking.exercise import Exercise
from course_lib.checking.verdict import Verdict
from course_lib.grading.plan import Handout
from course_lib.grading.rows import Row
from course_lib.grading.running import Outcome
from course_lib.grading.text import write_whole

FORMAT = 1


@cache
def _checks_digest(handout: Handout) -> str:
    """Of everything that decides a verdict, besides the student's code."""
    assignment = handout.assignment
    packages = [Path(inspect.getfile(checking)).parent, Path(__file__).parent]
    lesson = Path(inspect.getfile(exercises)).with_name(f"lesson_{assignment.name[:2]}.py")
    files = [path for package in packages for path in sorted(package.glob("*.py"))]
    files += map(Path, [assignment.checks_file or lesson, *assignment.hidden_files])
    facts = [assignment.name, assignment.template, assignment.worked, version("torch")]
    return _digest([facts, [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def record_path(out: Path, row: Row, limits: Sequence[float]) -> Path:
    assert row.handout
    sources = [cell.source for cell in row.cells()]
    return (
        out / "records" / f"{_digest([row.id, sources, _checks_digest(row.handout), limits])}.json"
    )


def save(path: Path, outcome: Outcome, seed: int) -> None:
    write_whole(path, json.dumps({"format": FORMAT, "seed": seed, **asdict(outcome)}, indent=1))


def load(path: Path) -> tuple[Outcome, int] | None:
    """None for a record that is missing, damaged or from a later version: it is graded again."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            return None
        verdicts = {name: Verdict(**fields) for name, fields in stored["verdicts"].items()}
        outcome = Outcome(verdicts, stored["mishaps"], stored["doubt"], stored["is_final"])
        return outcome, stored["seed"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def outcome_of(row: Row) -> Outcome:
    stored = load(row.record) if row.record else None
    return stored[0] if stored else Outcome()


def verdicts(row: Row) -> list[tuple[Exercise, Verdict]]:
    found = outcome_of(row).verdicts
    return [
        (e, found[e.id]) for e in (row.handout.exercises if row.handout else ()) if e.id in found
    ]
