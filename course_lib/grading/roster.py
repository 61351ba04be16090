"""Fills scores into a Canvas or Moodle export, and changes nothing else in it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from course_lib.grading.rows import MISSING, Row
from course_lib.grading.students import Student
from course_lib.grading.text import BOM, decode, delimiter_of, number

MAX_BYTES = 20 * 2**20


def _plain(raw: str) -> str:
    raw = raw.lstrip(BOM).strip()
    return raw[1:-1].replace('""', '"').strip() if raw.startswith('"') else raw


def _spellings(text: str) -> set[str]:
    """ "Doe, Jane", "Jane Doe" and doejane have one in common."""
    letters = unicodedata.normalize("NFKD", text.partition("@")[0]).casefold()
    words = re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))
    return {"".join(words[i:] + words[:i]) for i in range(len(words))}


class Roster:
    """Fields are kept as they were written, quotes and all, which the csv module cannot do."""

    def __init__(self, path: Path, column: str | None) -> None:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(
                f"{path.name} is over {MAX_BYTES // 2**20} MB, too large for a roster."
            )
        self._name = path.name
        text, self._encoding = decode(path.read_bytes())
        if text.startswith("PK"):
            raise ValueError(f"{path.name} is a spreadsheet. Export the roster as CSV.")
        self._delimiter = delimiter_of(text)
        self._lines, self._ends = self._split(text)
        self._table = [[_plain(field) for field in line] for line in self._lines]
        self._people = self._find_people()
        self._column, self._maximum = self._find_column(column)

    def _split(self, text: str) -> tuple[list[list[str]], list[str]]:
        sep = re.escape(self._delimiter)
        lines: list[list[str]] = [[]]
        ends = []
        for field, end in re.findall(
            rf'({BOM}? *"(?:[^"]|"")*" *|[^{sep}\r\n]*)({sep}|\r\n?|\n|\Z)', text
        ):
            lines[-1].append(field)
            if end != self._delimiter:
                ends.append(end)
                lines.append([])
        return lines[:-1], ends

    def _find_people(self) -> dict[int, Student]:
        """By line. Headers are translated, so the platform is told by what its ids look like."""
        rows = [(index, line) for index, line in enumerate(self._table) if len(line) > 2]
        moodle = {
            i: (found[1], line[1])
            for i, line in rows
            if (found := re.fullmatch(r"\D+?(\d+)", line[0]))
        }
        start = next(
            (i for i, line in rows if any(re.search(r"\(\d+\)$", f) for f in line[2:])), None
        )
        if start is not None and (not moodle or start < min(moodle)):
            names = [name.upper() for name in self._table[start]]
            at = names.index("ID") if "ID" in names else 1
            people = {
                i: Student(", ".join(line[:at]), "canvas", line[at])
                for i, line in rows
                if i > start and len(line) > at and line[at].isdigit()
            }
        else:
            above = [i for i, _ in rows if i < min(moodle, default=0)]
            start = max(above, key=lambda i: len(set(self._table[i])), default=None)  # not a title
            people = {i: Student(name, "moodle", id_) for i, (id_, name) in moodle.items()}
        if start is None or not people:
            raise ValueError(
                f"{self._name} is neither a Canvas gradebook export, with an ID column and one "
                f"like "
                '"HW (77)", nor a Moodle grading worksheet, with identifiers like "Participant 5".'
            )
        self._start = start
        return people

    def _field(self, line: int, column: int) -> str:
        return "".join(self._table[line][column : column + 1])

    def _find_column(self, wanted: str | None) -> tuple[int, str]:
        """The place of the score, and the text of the maximum if the export gives one."""
        header, first = self._table[self._start], min(self._people)
        is_canvas = self._people[first].platform == "canvas"
        if is_canvas:
            choices = [i for i, name in enumerate(header) if re.search(r"\(\d+\)$", name)]
        else:  # Grade stands just before Maximum grade, which is the same in every line.
            constant = [
                i
                for i in range(3, len(header))
                if len({self._field(n, i) for n in self._people}) == 1
            ]
            maxima = [i for i in constant if number(self._field(first, i))]
            maxima.sort(key=lambda i: not re.search("[.,]", self._field(first, i)))
            choices = [i for i, name in enumerate(header) if name.lower() == "grade"] or [
                i - 1 for i in maxima[:1]
            ]
        if wanted:
            exact = [i for i, name in enumerate(header) if name.casefold() == wanted.casefold()]
            choices = exact or [i for i in choices if wanted.casefold() in header[i].casefold()]
        if len(choices) != 1:
            listed = ", ".join(repr(header[i]) for i in choices or range(len(header)))
            raise ValueError(f"Name the column of {self._name} to fill in with --column: {listed}.")
        places = (
            [(n, choices[0]) for n in range(self._start + 1, first)]
            if is_canvas
            else [(first, choices[0] + 1)]
        )
        given = [text for place in places if (text := self._field(*place))]
        maximum = next((text for text in given if number(text) is not None), "")
        # Canvas also has a line that says how grades are posted, but that holds no digit.
        if not maximum and any(re.search(r"\d", text) or not is_canvas for text in given):
            raise ValueError(f"The maximum score in {self._name}, {given[-1]!r}, is not a number.")
        return choices[0], maximum

    def _line_of(self, student: Student) -> int | None:
        if student.id and student.platform == self._people[min(self._people)].platform:
            return next((n for n, person in self._people.items() if person.id == student.id), None)
        own = _spellings(student.name)
        lines = [
            n
            for n, person in self._people.items()
            if any(
                own & _spellings(text)
                for text in [person.name, *self._table[n][1 : min(self._column, 4)]]
            )
        ]
        return lines[0] if len(lines) == 1 else None

    def match(self, rows: Sequence[Row]) -> tuple[list[Row], list[str]]:
        """Rows for the work that is missing, and the names of students who match no one line."""
        places = {
            student: self._line_of(student) for student in dict.fromkeys(r.student for r in rows)
        }
        self._rows: dict[int, list[Row]] = defaultdict(list)
        for row in rows:
            if (line := places[row.student]) is not None:
                self._rows[line].append(row)
        handouts: list[Any] = list(dict.fromkeys(row.handout for row in rows if row.handout))
        missing = []
        for line, person in self._people.items():
            own = self._rows[line]
            if all(row.handout for row in own):  # An unreadable file might be any lesson.
                student = own[0].student if own else person
                absent = [h for h in handouts or [None] if all(row.handout != h for row in own)]
                own += [
                    Row(student, h, status=MISSING, notes=["on the roster, with no submission"])
                    for h in absent
                ]
                missing += own[len(own) - len(absent) :]
        self._total = sum(sum(e.points for e in handout.exercises) for handout in handouts)
        return missing, [student.name for student, line in places.items() if line is None]

    def filled(self) -> tuple[bytes, list[str]]:
        """The export with each student's total, and the names of those who have no sure one."""
        maximum, left = number(self._maximum), []
        for line, person in self._people.items():
            rows = [row for row in self._rows[line] if row.status != MISSING]
            is_sure = all(row.score is not None for row in rows) and len(
                {r.lesson for r in rows}
            ) == len(rows)
            if rows and is_sure:
                total = sum(row.score or 0 for row in rows)
                self._set(
                    line,
                    round(total * maximum / self._total if maximum and self._total else total, 2),
                )
            elif rows:
                left.append(person.name)
        text = "".join(
            self._delimiter.join(line) + end for line, end in zip(self._lines, self._ends)
        )
        return text.encode(self._encoding), left

    def _set(self, line: int, score: float) -> None:
        has_comma = "," in self._maximum or (self._delimiter == ";" and "." not in self._maximum)
        text = f"{score:g}".replace(".", "," if has_comma else ".")
        fields = self._lines[line]
        fields += [""] * (self._column + 1 - len(fields))
        is_quoted = self._delimiter in text or fields[self._column].startswith('"')
        fields[self._column] = f'"{text}"' if is_quoted else text
