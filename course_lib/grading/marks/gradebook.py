"""Reads grades.csv back, after an instructor and a spreadsheet have had it."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from course_lib.grading.platforms.common import EXCUSED
from course_lib.grading.text import DELIMITERS, digest, number, read_table, shown

FORMAT = 2
COLUMNS = (
    *("row_id", "student", "lesson", "status", "score", "max_score", "file", "note"),
    *("auto_score", "overridden", "seed", "feedback", "format", "line_check"),
)
# Grading rewrites these. `line_check` holds a digest of each, which shows if it was typed over.
WATCHED = ("student", "lesson", "status", "max_score", "file", "note", "auto_score", "feedback")
_NEEDED = ("row_id", "score", "auto_score")
_WORK_DIGITS, _CELL_DIGITS = 8, 4
_UNKNOWN_WORK = "0" * _WORK_DIGITS


def kept(column: str) -> str:
    """The column that takes what was typed where it cannot stay."""
    return f"{column} (kept)"


def line_check(work: str, cells: Mapping[str, str]) -> str:
    return (
        "c"
        + (work[:_WORK_DIGITS] or _UNKNOWN_WORK)
        + "".join(_cell_digest(cells[name]) for name in WATCHED)
    )


def _cell_digest(text: str) -> str:
    """The same for all that a spreadsheet may make of a cell by itself."""
    plain = "".join(text.split()).lstrip("'").casefold()
    return digest(shown(plain) if number(plain) is None else number(plain))[:_CELL_DIGITS]


@dataclass(eq=False)
class Line:
    book: "Gradebook"
    place: int = 0
    cells: list[str] = field(default_factory=list)

    def __getitem__(self, column: str) -> str:
        place = self.book.places.get(column)
        return "" if place is None else "".join(self.cells[place : place + 1]).strip()

    def __setitem__(self, column: str, text: str) -> None:
        place = self.book.place_for(column)
        self.cells += [""] * (place + 1 - len(self.cells))
        self.cells[place] = text

    def keep(self, column: str) -> None:
        earlier, text = self[kept(column)], self.cells[self.book.places[column]]
        if text.strip() not in earlier.split(" | "):
            self[kept(column)] = f"{earlier} | {text}" if earlier else text

    @property
    def typed_score(self) -> float | str | None:
        if self["score"].upper() in (EXCUSED, "EXCUSED"):
            return EXCUSED
        score = number(self["score"])
        if self["overridden"]:
            return score
        written = self._digests.get("auto_score", "")
        if written and _cell_digest(self["auto_score"]) != written:  # That was changed as well.
            return None if _cell_digest(self["score"]) == written else score
        return None if score == number(self["auto_score"]) else score

    @property
    def check(self) -> str:
        """The digits of `line_check`. Format 1 has none."""
        check = self["line_check"].lower()
        size = _WORK_DIGITS + _CELL_DIGITS * len(WATCHED)
        return check[1:] if re.fullmatch(f"c[0-9a-f]{{{size}}}", check) else ""

    @property
    def work(self) -> str:
        """The start of the digest of the work that the line was written for, if that is known."""
        return self.check[:_WORK_DIGITS].removeprefix(_UNKNOWN_WORK)

    @property
    def _digests(self) -> dict[str, str]:
        return dict(zip(WATCHED, re.findall("." * _CELL_DIGITS, self.check[_WORK_DIGITS:])))

    def typed_over(self) -> list[str]:
        """Those of our own columns that no longer hold what was written, if that can be told."""
        pairs = self._digests.items()
        return [name for name, was in pairs if self[name] and _cell_digest(self[name]) != was]


class Gradebook:
    """Every cell stays where it is, since a formula may point at it."""

    def __init__(self, path: Path, encoding: str = "utf-8") -> None:
        self.path = path
        self.above: list[list[str]] = []  # lines over the header
        self.header: list[str] = []
        self.places: dict[str, int] = {}
        self.lines: list[Line] = []
        if path.exists() and path.stat().st_size:
            self._read(read_table(path, encoding, "--grades-encoding")[0])

    def place_for(self, column: str) -> int:
        if column not in self.places:
            self.places[column] = len(self.header)
            self.header.append(column)
        return self.places[column]

    def own_cells(self) -> list[dict[str, str]]:
        return [{name: line[name] for name in COLUMNS} for line in self.lines if line["row_id"]]

    @property
    def unreadable_lines(self) -> list[int]:
        """Of the file as it is written."""
        lines = [*self.above, self.header, *(line.cells for line in self.lines)]
        return [
            n for n, cells in enumerate(lines, 1) if re.search("[\ud800-\udfff]", "".join(cells))
        ]

    def _read(self, text: str) -> None:
        start, table = self._table(text)
        width = max(map(len, table[start:]))
        # A line like sep=; is for Excel, and would no longer be true.
        self.above = [cells for cells in table[:start] if not "".join(cells).startswith("sep=")]
        self.header = table[start] + [""] * (width - len(table[start]))
        self._find_columns()
        self.lines = [Line(self, n, cells) for n, cells in enumerate(table[start + 1 :], start + 2)]
        while self.lines and not any(self.lines[-1].cells):
            self.lines.pop()
        for line in self.lines:
            if line["row_id"].lower().startswith("r"):
                self._check_line(line)

    def _table(self, text: str) -> tuple[int, list[list[str]]]:
        """The right delimiter is the one that shows the header."""
        for delimiter in DELIMITERS:
            lines = io.StringIO(text, newline="")
            reader = csv.reader(lines, delimiter=delimiter, strict=True)
            table: list[list[str]] = []
            start = None
            try:
                for cells in reader:
                    if start is None and set(_NEEDED) <= {cell.strip().lower() for cell in cells}:
                        start = len(table)
                    table.append(cells)
            except csv.Error as error:
                if start is not None:
                    raise ValueError(
                        f"{self.path}, line {len(table) + 1}: a quote is out of place ({error})."
                    ) from None
            if start is not None:
                return start, table
        titles = re.findall(r"\w+", text[:2000].lower())
        lacking = [name for name in _NEEDED if name not in titles] or _NEEDED
        raise ValueError(
            f"{self.path} has no column {' or '.join(lacking)}, so scores that you typed there "
            "could be lost. Put that back, or move the file away."
        )

    def _find_columns(self) -> None:
        """`Score` is the instructor's own column, unless there is no `score`."""
        titles = [title.strip() for title in self.header]
        for name in (*_NEEDED, "overridden"):
            if titles.count(name) > 1:
                raise ValueError(f"{self.path} has two columns named {name}. Rename yours.")
        folded = [title.lower() for title in titles]
        for name in (*COLUMNS, *map(kept, COLUMNS)):
            if name in titles:
                self.places[name] = titles.index(name)
            elif name in folded and (name in _NEEDED or "row_id" not in titles):
                self.places[name] = folded.index(name)
                self.header[self.places[name]] = name

    def _check_line(self, line: Line) -> None:
        where, version = f"{self.path}, line {line.place}", number(line["format"])
        if line["format"] and (version is None or version > 1000):  # as a seed is
            raise ValueError(
                f"{where}: its cells have slipped out of their columns. Put quotes around a cell "
                "that holds a comma."
            )
        if (version or 0) > FORMAT:
            raise ValueError(f"{self.path} was written by a newer workbook. Update yours.")
        if line["score"] and line.typed_score != EXCUSED and number(line["score"]) is None:
            raise ValueError(f"{where}: the score {shown(line['score'])!r} is not a number, or EX.")
