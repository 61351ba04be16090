"""Writes grades.csv and exercises.csv, and keeps what the instructor has typed into the first."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from course_lib.grading import records
from course_lib.grading.rows import GRADED, Row
from course_lib.grading.text import BOM, csv_text, decode, delimiter_of, number, write_whole

COLUMNS = ("row_id", "student", "lesson", "status", "score", "max_score", "file", "note")
COLUMNS += ("auto_score", "overridden", "seed", "feedback", "format")  # type: ignore[assignment]
FORMAT = 1


class Edits:
    """Scores and columns that the instructor changed or added since the last run."""

    def __init__(self, path: Path) -> None:
        self.scores: dict[str, float] = {}
        self.lines: dict[str, dict[str, str]] = {}
        self.columns: list[str] = []
        if path.exists():
            self._read(path)

    def _read(self, path: Path) -> None:
        text = decode(path.read_bytes())[0].lstrip(BOM)
        try:
            table = list(csv.reader(io.StringIO(text, newline=None), delimiter=delimiter_of(text)))
        except csv.Error:
            table = []
        headers = [[name.strip().lower() for name in line] for line in table]
        start = next(
            (i for i, h in enumerate(headers) if {"row_id", "score", "auto_score"} <= set(h)), None
        )
        if start is None:
            raise ValueError(
                f"{path} lacks the columns row_id, score and auto_score, so scores that you typed "
                "there would be lost. Put them back, or move the file away."
            )
        header = [
            low if low in COLUMNS else name for name, low in zip(table[start], headers[start])
        ]
        self.columns = [name for name in header if name.strip() and name not in COLUMNS]
        for place, values in enumerate(table[start + 1 :], start + 2):
            line = dict.fromkeys(COLUMNS, "") | {k: v.strip() for k, v in zip(header, values)}
            if not line["row_id"] and not line["student"]:
                continue
            if line["file"] and (number(line["format"]) or 0) > FORMAT:
                raise ValueError(f"{path} was written by a newer workbook. Update yours.")
            row_id, score = line["row_id"] or f"added{place}", number(line["score"])
            if score is None and line["score"]:
                raise ValueError(
                    f"{path}, line {place}: the score {line['score']!r} is not a number."
                )
            self.lines[row_id] = line | {"row_id": row_id}
            if score is not None and (line["overridden"] or score != number(line["auto_score"])):
                self.scores[row_id] = score

    def apply(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.id in self.scores:
                row.override, row.status = self.scores[row.id], GRADED
                row.notes.append("the instructor set this score")

    def orphans(self, rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
        """Edited lines whose submission has gone."""
        present = {row.id for row in rows}
        for row_id, line in self.lines.items():
            is_edited = row_id in self.scores or any(line.get(name) for name in self.columns)
            if is_edited and row_id not in present:
                note = "kept for what the instructor typed; it is not among these submissions"
                yield line | {"note": note, "score": number(line["score"])}


def write_gradebook(out: Path, rows: Sequence[Row], edits: Edits, pages: dict[Row, str]) -> None:
    def line(row: Row) -> dict[str, Any]:
        own = (row.id, row.student.name, row.lesson, row.status, row.score, row.max_score, row.file)
        rest = (
            row.auto_score,
            "yes" * (row.override is not None),
            row.seed,
            pages.get(row),
            FORMAT,
        )
        return edits.lines.get(row.id, {}) | dict(zip(COLUMNS, (*own, "; ".join(row.notes), *rest)))

    header = [*COLUMNS, *edits.columns]
    lines = [*map(line, rows), *edits.orphans(rows)]
    text = csv_text(header, ([item.get(name) for name in header] for item in lines))
    # Excel reads UTF-8 only after a byte-order mark.
    write_whole(out / "grades.csv", text if text.isascii() else BOM + text)
    header = ["student", "lesson", "exercise", "status", "points", "mistake"]
    write_whole(
        out / "exercises.csv",
        csv_text(header, (line for row in rows for line in _exercise_lines(row))),
    )


def _exercise_lines(row: Row) -> Iterator[tuple[Any, ...]]:
    for exercise, verdict in records.verdicts(row):
        is_certain = verdict.passed or row.auto_score is not None
        points = exercise.points * verdict.passed if is_certain else None
        yield row.student.name, row.lesson, exercise.id, verdict.status, points, verdict.mistake
