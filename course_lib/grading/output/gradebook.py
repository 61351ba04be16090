"""Writes grades.csv around what the instructor has typed into it, and the other tables."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from course_lib.common.files import keep_a_copy, write_whole
from course_lib.grading.intake.download import Download
from course_lib.grading.intake.rows import Row
from course_lib.grading.marks.gradebook import COLUMNS, FORMAT, Gradebook, Line, kept, line_check
from course_lib.grading.marks.marking import UNMARKED
from course_lib.grading.marks.scores import earned, verdicts
from course_lib.grading.marks.typed import lines_of
from course_lib.grading.text import BOM, as_cell, listed

_OLD_NOTES = ("the instructor set this score", "on the roster, with no submission")


def replace_keeping(path: Path, data: bytes | None) -> None:
    """The file that was there is copied to earlier/ first. With None, nothing takes its place."""
    if path.exists() and path.read_bytes() != data:
        keep_a_copy(path)
    if data is None:
        path.unlink(missing_ok=True)
    else:
        write_whole(path, data)


def _csv(lines: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue()


def write_gradebook(book: Gradebook, rows: Sequence[Row]) -> list[str]:
    """Returns what the instructor should be told."""
    lines = lines_of(book, rows)
    taken = set(lines.values())
    book.lines = [line for line in book.lines if line in taken or _holds_typing(line)]
    for name in COLUMNS:
        book.place_for(name)
    for line in book.lines:
        if line not in taken and line.check and not line.typed_over():
            line["note"] = "kept for what the instructor typed; it is not among these submissions"
    moved: set[str] = set()
    for row in rows:
        if row not in lines:
            book.lines.append(Line(book))
        moved |= _rewrite(lines.get(row) or book.lines[-1], _cells(row))
    width = len(book.header)
    padded = [line.cells + [""] * (width - len(line.cells)) for line in book.lines]
    text = _csv([*book.above, book.header, *padded])

    remarks = []
    if moved:
        places = ", ".join(f'"{kept(name)}"' for name in sorted(moved))
        remarks.append(f"What stood in columns of grades.csv that grading rewrites is in {places}.")
    if unreadable := book.unreadable_lines:
        remarks.append(
            f"What you typed in grades.csv, line {listed(list(map(str, unreadable)))}, is not "
            "UTF-8. Its bytes are kept as they were. To convert them, grade again with "
            "--grades-encoding NAME, such as cp1252 or gbk."
        )
    # Excel reads UTF-8 only after a byte-order mark, and would then destroy those other bytes.
    mark = "" if unreadable else BOM
    replace_keeping(book.path, (mark + text).encode("utf-8", "surrogateescape"))
    return remarks


def _holds_typing(line: Line) -> bool:
    """Of a line that is no row's any more."""
    ours = {line.book.places.get(name) for name in COLUMNS}
    has_added = any(cell for place, cell in enumerate(line.cells) if place not in ours)
    is_ours = line["row_id"].lower().startswith("r") and line["format"]
    return not is_ours or has_added or line.typed_score is not None or bool(line.typed_over())


def _cells(row: Row) -> dict[str, str]:
    values = {
        "row_id": row.ids[0],
        "student": row.student,
        "lesson": row.lesson,
        "status": row.status,
        "score": row.score,
        "max_score": row.max_score,
        "file": row.file,
        "note": row.note,
        "auto_score": row.auto_score,
        "overridden": "" if row.typed is None else "yes",
        "seed": row.seed,
        "feedback": row.feedback,
        "format": FORMAT,
    }
    cells = {name: as_cell(value) for name, value in values.items()}
    return cells | {"line_check": line_check(row.work, cells)}


def _rewrite(line: Line, cells: dict[str, str]) -> set[str]:
    """Returns the columns from which something had to be moved."""
    typed = line.typed_over()
    if not line.check and line["note"] not in ("", *_OLD_NOTES):  # There is no telling whose it is.
        typed = ["note"]
    moved = {name for name in typed if not _is_ours(line[name], cells[name])}
    for name in sorted(moved):
        line.keep(name)
    for name, text in cells.items():
        line[name] = text
    return moved


def _is_ours(text: str, ours: str) -> bool:
    """Saving in another encoding changes every letter outside ASCII, and nothing else."""
    is_recoded = not ours.isascii() and (
        text.replace("?", "").encode("ascii", "ignore")
        == ours.replace("?", "").encode("ascii", "ignore")
    )
    return text == ours or is_recoded


def write_table(
    path: Path, header: Sequence[str], lines: Iterable[Sequence[Any]], mark: str
) -> None:
    write_whole(path, mark + _csv([header, *(list(map(as_cell, line)) for line in lines)]))


def write_exercises(out: Path, rows: Sequence[Row]) -> None:
    header = ["student", "lesson", "exercise", "status", "points", "mistake"]
    lines = (line for row in rows for line in _exercise_lines(row))
    write_table(out / "exercises.csv", header, lines, mark="")


def _exercise_lines(row: Row) -> Iterator[tuple[Any, ...]]:
    if not row.handout:
        return
    found = {e.id: (verdict.status, verdict.mistake) for e, verdict in verdicts(row)}
    for name, points in earned(row).items():
        if name in row.unmarked or name in row.marks or name in found:
            status, mistake = found.get(
                name, (UNMARKED if name in row.unmarked else "marked", None)
            )
            shown = points if row.is_sure_of(name, status) else None
            yield row.student, row.lesson, name, status, shown, mistake


def write_files(out: Path, download: Download) -> None:
    owners = {file: h.student.name for h in download.hand_ins for file in h.files}
    lines = [(f.shown, owners.get(f), *fate) for f, fate in download.fates.items()]
    lines.sort(key=lambda line: line[0])
    write_table(out / "files.csv", ["file", "handed_in_by", "fate", "why"], lines, BOM)
