"""Any other class list. Nothing is known of its layout, so the instructor names its columns."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from course_lib.grading.options import RosterOptions
from course_lib.grading.platforms.common import EXCUSED, Export, Person, Student, quoted
from course_lib.grading.platforms.sheet import Sheet
from course_lib.grading.text import number, shown

# Headers that say for themselves that they name a student. The first one found is shown.
_STUDENT_COLUMNS = (
    *("Name", "Full name", "Student name", "Student", "Login", "Username", "Email", "E-mail"),
    *("Email address", "ID", "Student ID", "Student no", "Student number"),
)
_FIRST_NAME, _LAST_NAME = ("First name", "Given name"), ("Last name", "Surname", "Family name")
_PLACEHOLDERS = ("", "-", "N/A", EXCUSED, "NEEDS GRADING", "NEEDS MARKING", "IN PROGRESS")


def read_export(sheet: Sheet, options: RosterOptions) -> Export | None:
    if not options.column:
        return None
    if (header := sheet.header_with(options.column, *options.student_columns)) is None:
        return None
    column = sheet.column(header, options.column)
    named = (sheet.column(header, name) for name in options.student_columns or _STUDENT_COLUMNS)
    naming = [place for place in named if place is not None and place != column]
    halves = [sheet.column(header, *titles) for titles in (_FIRST_NAME, _LAST_NAME)]
    if None in halves:
        halves = []
    naming = [place for place in naming if place not in halves]
    if column is None or not (naming or halves):
        return None
    titles = [title.casefold() for title in sheet.lines[header]]
    if titles.count(titles[column]) > 1:
        raise ValueError(f"{sheet.name} has two columns named {options.column!r}. Rename one.")
    names = {}
    for line in sheet.lines_below(header):
        whole = " ".join(sheet.cell(line, place) for place in halves).strip()
        own = list(filter(None, [whole, *(sheet.cell(line, place) for place in naming)]))
        # A formula is a total, below the class.
        if own and not sheet.cell(line, column).startswith("="):
            # Columns that were named one after the other may be the halves of a name.
            pairs = map(" ".join, pairwise(own)) if options.student_columns else ()
            names[line] = [*own, *pairs]
    namesakes = Counter(own[0] for own in names.values())
    people = []
    for line, own in names.items():
        old = sheet.cell(line, column)
        if old.upper() not in _PLACEHOLDERS and number(old) is None:
            raise ValueError(
                f"{sheet.name}, line {line + 1}: the column {options.column!r} holds "
                f"{shown(old)!r}, which is no score and would be overwritten. Empty it, or "
                "name another."
            )
        name = own[0]
        if namesakes[name] > 1:
            name += f" ({own[1] if own[1:] else f'line {line + 1}'})"
        people.append(Person(line, Student(name), tuple(own)))
    return Export(sheet, header, people, column) if people else None


def refusal(sheets: Sequence[Sheet], options: RosterOptions) -> str:
    lines = [line for sheet in sheets for line in sheet.lines[:5]]
    titles = max(lines, key=lambda line: len(list(filter(None, line))), default=[])
    found = f" Its columns seem to be {quoted(titles)}." if any(titles) else ""
    return (
        f"{options.path.name} is neither a Canvas gradebook export nor a Moodle grading worksheet, "
        "for certain. Name its column of scores with --column, each column that says who a student "
        f"is with --student-column, and the maximum with --out-of.{found}"
    )
