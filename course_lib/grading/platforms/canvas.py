"""Canvas: the bulk download's file names, the gradebook export, and what its import accepts."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from course_lib.grading.names import personal_part
from course_lib.grading.options import RosterOptions
from course_lib.grading.platforms.common import Export, Label, Person, Student, quoted
from course_lib.grading.platforms.sheet import Sheet
from course_lib.grading.text import number, shown

# A file has its attachment's id and its name. A link or a text entry has neither.
_END = r"_(?:(?P<upload>\d{3,18})_(?P<rest>.*\..*)|(?P<entry>(?:link|text)\.html))"
_ANONYMOUS = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[^_]+)" + _END)
_NAMED = re.compile(r"(?P<name>.*?)(?P<late>_LATE|_late)?_(?P<id>\d+)" + _END)

_LOGINS = ("SIS User ID", "SIS Login ID", "Integration ID")
_STUDENT_COLUMNS = ("Student", "LastName", "FirstName", "ID", *_LOGINS, "Root Account", "Section")
# With grading periods a total is named like "Current Score (2026)", which is no assignment.
_TOTAL = re.compile(r"(Current|Final|Override) (Score|Grade|Points) \(\d+\)$", re.IGNORECASE)

# In the export of a group set, under People.
GROUP_COLUMN, MEMBER_COLUMN = "group_name", "canvas_user_id"


def label_of(name: str) -> Label | None:
    """A group's file has the group's name, and the id of one of its members."""
    if found := _ANONYMOUS.fullmatch(name):
        who = f"anon_{found['id']}"
    elif found := _NAMED.fullmatch(name):
        who = found["name"]
        if who and not personal_part(who):  # hw_6_2026_ana.ipynb
            return None
    else:
        return None
    return Label(
        Student(who, "canvas", found["id"]),
        rest=found["rest"] or found["entry"],
        upload=int(found["upload"] or 0),
        is_late=bool(found["late"]),
    )


def return_name(label: Label, suffix: str) -> str:
    """The upload goes by the first two numbers in a name, or by the two parts after "anon"."""
    student = label.student
    letters = re.sub("[^A-Za-z]", "", student.name)
    name = letters if letters not in ("", "anon", "LATE") else "student"
    start = student.name if student.name == f"anon_{student.id}" else f"{name}_{student.id}"
    return f"{start}_{label.upload}_feedback{suffix}"


class CanvasExport(Export):
    kind = "a Canvas export"
    platform = "canvas"

    def is_closed_to(self, person: Person) -> bool:
        return super().is_closed_to(person) or self.old_score(person).upper() == "N/A"

    def filled(self, scores: Mapping[Person, float | str], comments: Mapping[Person, str]) -> bytes:
        """Only the students who have a score, and only this assignment.

        The import offers every cell that differs from the live gradebook as a change, a blank
        included. It reads UTF-8 alone, with commas or semicolons.
        """
        sheet = self.sheet
        places = [sheet.column(self.header, name) for name in _STUDENT_COLUMNS]
        columns = [*(place for place in places if place is not None), self.column]
        opening = [i for i in range(self.header, self.people[0].line) if any(sheet.lines[i])]
        lines = [[sheet.cell(line, column) for column in columns] for line in opening]
        for person in filter(scores.__contains__, self.people):
            cells = [sheet.cell(person.line, column) for column in columns[:-1]]
            lines.append([*cells, self.as_text(scores[person])])
        text = io.StringIO()
        csv.writer(text, delimiter=";" if sheet.delimiter == ";" else ",").writerows(lines)
        return text.getvalue().encode("utf-8", "replace")


def read_export(sheet: Sheet, options: RosterOptions) -> Export | None:
    for names in (["Student"], ["LastName", "FirstName"]):
        if (header := sheet.header_with(*names, "ID")) is not None:
            break
    else:
        return None
    titles = sheet.lines[header]
    assignments = [i for i, title in enumerate(titles) if re.search(r"\(\d+\)$", title)]
    points_line = sheet.header_with("Points Possible")
    is_certain = points_line is not None or sheet.column(header, "Section") is not None
    if not assignments or not is_certain or not (people := _people(sheet, header, names)):
        return None

    def above_students(column: int) -> list[str]:
        """The maximum, and perhaps a line with no digit that says how grades are posted."""
        return [sheet.cell(line, column) for line in range(header + 1, people[0].line)]

    choices = [
        i
        for i in assignments
        if not _TOTAL.search(titles[i]) and "(read only)" not in above_students(i)
    ]
    column = _chosen(sheet.name, titles, choices, options.column)
    if points_line is not None:
        return CanvasExport(sheet, header, people, column, sheet.cell(points_line, column))
    maxima = [text for text in above_students(column) if re.search(r"\d", text)]
    return CanvasExport(sheet, header, people, column, "".join(maxima[-1:]))


def _people(sheet: Sheet, header: int, name_columns: Sequence[str]) -> list[Person]:
    names = [sheet.column(header, name) for name in name_columns]
    id_column, *logins = (sheet.column(header, name) for name in ("ID", *_LOGINS))
    ids = {
        line: text for line in sheet.lines_below(header) if (text := sheet.cell(line, id_column))
    }
    if all(number(text) is None for text in ids.values()):
        return []
    people = []
    for line, user_id in ids.items():
        if not user_id.isdigit():
            raise ValueError(
                f"{sheet.name}, line {line + 1}: {shown(user_id)!r} is not a Canvas ID. A "
                "spreadsheet may have changed it. Use the export as Canvas gave it."
            )
        name = ", ".join(sheet.cell(line, column) for column in names)
        known_as = (user_id, *(sheet.cell(line, column) for column in logins))
        people.append(Person(line, Student(name, "canvas", user_id), known_as))
    return people


def _chosen(file: str, titles: list[str], choices: list[int], wanted: str | None) -> int:
    fitting = choices
    if wanted:
        name = re.escape(wanted.strip())
        # The whole title, then part of one. HW1 is no part of HW10.
        whole = [i for i in choices if re.fullmatch(rf"{name}\s*(\(\d+\))?", titles[i], re.I)]
        part = rf"(?!(?<=\d)\d){name}(?!(?<=\d)\d)"
        fitting = whole or [i for i in choices if re.search(part, titles[i], re.I)]
    if len(fitting) == 1:
        return fitting[0]
    if not choices:
        raise ValueError(f"{file} has no assignment's column. Publish it, and export again.")
    names = quoted([titles[i] for i in fitting or choices])
    raise ValueError(f"Name the column of {file} to fill in with --column: {names}.")
