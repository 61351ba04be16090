"""marks.csv, which is the instructor's. Only the marking view writes it, and only at their word."""

import re
from dataclasses import dataclass
from pathlib import Path

from course_lib.common.files import write_whole
from course_lib.grading.platforms.sheet import Sheet, readings
from course_lib.grading.text import (
    BOM,
    as_cell,
    as_no_formula,
    is_readable,
    number,
    shown,
    without_formula_guard,
)

FILE = "marks.csv"
COLUMNS = ("student", "lesson", "exercise", "points", "comment")
WORK = "work"  # The marking view adds this column, to say which work it was showing.
_NEEDED = ("student", "exercise", "points")


@dataclass(frozen=True)
class MarkLine:
    student: str
    lesson: str
    exercise: str
    points: float | None  # None for a comment alone
    comment: str
    work: str = ""
    index: int | None = None  # in the file, from 0

    @property
    def is_blank(self) -> bool:
        return self.points is None and not self.comment

    @property
    def where(self) -> str:
        return f"{FILE}, line {(self.index or 0) + 1}"


class MarksFile:
    """Whatever `put` does not replace keeps its bytes, the instructor's own columns too."""

    def __init__(self, out: Path) -> None:
        self.path = out / FILE
        self._sheet, self._header = _table(self.path)
        self._places = {name: self._sheet.column(self._header, name) for name in (*COLUMNS, WORK)}

    @property
    def lines(self) -> list[MarkLine]:
        """Those that give points or a comment. Raises ValueError for one that makes no sense."""
        return [line for line in self.all_lines if not line.is_blank]

    @property
    def all_lines(self) -> list[MarkLine]:
        """With those that wait for a mark, or whose mark was cleared."""
        return list(map(self._line, self._sheet.lines_below(self._header)))

    def _line(self, index: int) -> MarkLine:
        sheet, where = self._sheet, f"{FILE}, line {index + 1}"
        cells = {name: sheet.cell(index, place) for name, place in self._places.items()}
        if not all(map(is_readable, cells.values())):
            raise ValueError(f"{where} is not UTF-8 text. Save the file as CSV UTF-8.")
        beyond = sheet.lines[index][len(sheet.lines[self._header]) :]
        is_split_number = beyond and cells["comment"].isdigit()
        if any(beyond) or is_split_number or not re.fullmatch(r"(?i)(w[0-9a-f]+)?", cells[WORK]):
            raise ValueError(
                f"{where}: its cells have slipped out of their columns. Put quotes around a cell "
                f'that holds a "{sheet.delimiter}".'
            )
        points = number(cells["points"])
        if cells["points"] and (points is None or points < 0):
            raise ValueError(
                f"{where}: the points {cells['points']!r} are not a number, 0 or more."
            )
        student, lesson, exercise, _, comment = (
            without_formula_guard(shown(cells[name])) for name in COLUMNS
        )
        comment = re.sub(r"\r\n?", "\n", comment)
        return MarkLine(student, lesson, exercise, points, comment, cells[WORK].lower(), index)

    def put(self, line: MarkLine) -> None:
        """In place of the line at its index, or else at the end. `save` writes the file."""
        sheet = self._sheet
        index = sheet.add_line() if line.index is None else line.index
        points = as_cell(line.points).replace(".", "," if sheet.delimiter == ";" else ".")
        texts = (line.student, line.lesson, line.exercise, points, line.comment, line.work)
        for (name, place), text in zip(self._places.items(), texts):
            if place is None:
                place = self._places[name] = max(map(len, sheet.lines[self._header :]))
                sheet.set_cell(self._header, place, name)
            sheet.set_cell(index, place, as_no_formula(text))

    def as_bytes(self) -> bytes:
        return self._sheet.as_bytes()

    def save(self) -> None:
        write_whole(self.path.resolve(), self.as_bytes())  # A link to a shared file stays one.


def _table(path: Path) -> tuple[Sheet, int]:
    sheets = readings(path, "utf-8", option="") if path.exists() else []
    for sheet in sheets:
        if (header := sheet.header_with(*_NEEDED)) is not None:
            titles = [title.casefold() for title in sheet.lines[header]]
            if twice := [name for name in (*COLUMNS, WORK) if titles.count(name) > 1]:
                raise ValueError(f"{FILE} has two columns named {twice[0]}. Rename yours.")
            # A misspelt title would lose every comment in silence.
            if "comment" not in titles and set(filter(None, titles)) - {*COLUMNS, WORK}:
                break
            return sheet, header
    if any(any(line) for sheet in sheets for line in sheet.lines):
        raise ValueError(f"{FILE} needs a line with the titles {','.join(COLUMNS)}.")
    return Sheet(FILE, ",".join((*COLUMNS, WORK)) + "\r\n", ",", "utf-8", BOM.encode()), 0
