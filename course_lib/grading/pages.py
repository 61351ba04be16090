"""Feedback for each student, the class report, and Gradescope's results."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from course_lib.grading import records
from course_lib.grading.plan import Handout
from course_lib.grading.rows import MISSING, NEEDS_REVIEW, Row
from course_lib.grading.students import Student
from course_lib.grading.text import write_whole

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("course_lib.grading"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = "{:.10g}".format


def write_feedback(out: Path, rows: Sequence[Row]) -> dict[Row, str]:
    """Returns each row's page, relative to `out`."""
    by_student: dict[Student, list[Row]] = defaultdict(list)
    for row in rows:
        if row.status != MISSING:
            by_student[row.student].append(row)
    pages: dict[Row, str] = {}
    taken: Counter[str] = Counter()
    for student, own in by_student.items():
        name = re.sub(r"[^\w-]+", "_", student.name).strip("_-")[:50] or "student"
        taken[name.casefold()] += 1
        # Windows keeps some names for devices, whatever follows a dot, and ignores case.
        is_free = taken[name.casefold()] == 1 and not re.fullmatch(
            r"(?i)con|prn|aux|nul|(com|lpt)\d", name
        )
        page = f"feedback/{name if is_free else f'{name}_{own[0].id}'}.html"
        parts = [(row, records.verdicts(row), records.outcome_of(row).mishaps) for row in own]
        write_whole(
            out / page,
            _TEMPLATES.get_template("feedback.html").render(student=student, parts=parts),
        )
        pages |= dict.fromkeys(own, page)
    return pages


def _lesson_summary(handout: Handout, rows: Sequence[Row]) -> dict[str, Any]:
    statuses: dict[str, Counter[str]] = {exercise.id: Counter() for exercise in handout.exercises}
    mistakes: Counter[tuple[str, str]] = Counter()
    meanings = {(e.id, m.name): m.advice for e in handout.exercises for m in e.mistakes}
    for row in rows:
        for exercise, verdict in records.verdicts(row):
            statuses[exercise.id][verdict.status] += 1
            if verdict.status == "failed" and verdict.mistake:
                mistakes[exercise.id, verdict.mistake] += 1
                example = "For example, " + verdict.message.splitlines()[0].partition(": ")[2]
                meanings.setdefault((exercise.id, verdict.mistake), example)
    return {
        "name": handout.name,
        "count": len(rows),
        "mean": round(sum(row.score or 0 for row in rows) / len(rows), 1),
        "max_score": rows[0].max_score,
        "statuses": statuses,
        "mistakes": [(*key, number, meanings[key]) for key, number in mistakes.most_common(10)],
    }


def write_report(
    out: Path, rows: Sequence[Row], pages: dict[Row, str], remarks: Sequence[str]
) -> None:
    scored: dict[Handout, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.lesson):
        if row.handout and row.auto_score is not None:
            scored[row.handout].append(row)
    page = _TEMPLATES.get_template("report.html").render(
        rows=rows,
        pages=pages,
        remarks=remarks,
        counts=Counter(row.status for row in rows),
        flagged=[row for row in rows if row.status == NEEDS_REVIEW],
        lessons=[_lesson_summary(handout, own) for handout, own in scored.items()],
    )
    write_whole(out / "report.html", page)


def write_gradescope(out: Path, rows: Sequence[Row], seconds: float) -> None:
    notes = [f"{row.file}: {note}" for row in rows for note in row.notes]
    results: dict[str, Any] = {"execution_time": round(seconds), "visibility": "visible"}
    graded = [row for row in rows if row.auto_score is not None]
    # Gradescope shows a result with no score as an error, which is the flag that it deserves.
    if graded and not any(row.handout and row.auto_score is None for row in rows):
        results["score"] = sum(row.auto_score or 0 for row in graded)
        verdicts = [pair for row in graded for pair in records.verdicts(row)]
        results["tests"] = [
            {
                "name": exercise.id,
                "number": str(place),
                "score": exercise.points * verdict.passed,
                "max_score": exercise.points,
                "status": "passed" if verdict.passed else "failed",
                "output": verdict.message,
                "output_format": "text",
                "visibility": "visible",
            }
            for place, (exercise, verdict) in enumerate(verdicts, 1)
        ]
    else:
        notes.insert(0, "This submission needs review, and has no score yet.")
    results |= {"output": "\n".join(notes), "output_format": "text"}
    write_whole(out / "results.json", json.dumps(results, indent=1))
