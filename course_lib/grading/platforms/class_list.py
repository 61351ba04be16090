"""Any other class list. Nothing is known of its layout, so the instructor names its columns."""

from collections import Counter
from collections.abc import Sequence

from course_lib.grading.options import RosterOptions
from course_lib.grading.platforms.common import EXCUSED, Export, Person, Student, quoted
from course_lib.grading.platforms.sheet import Sheet
from course_lib.grading.text import number, shown

# Headers that say for themselves that they name a student. The first one found is shown.
_STUDENT_COLUMNS = (
    *("Name", "Full name", "Student name", "Student", "Login", "Username", "Email", "E-mail"),
    *("Email address", "ID", "Student ID", "Student no", "Student number"),
)


def read_export(sheet: Sheet, options: RosterOptions) -> Export | None:
    if not options.column:
        return None
    if (header := sheet.header_with(options.column, *options.student_columns)) is None:
        return None
    column = sheet.column(header, options.column)
    named = (sheet.column(header, name) for name in options.student_columns or _STUDENT_COLUMNS)
    naming = [place for place in named if place is not None and place != column]
    if column is None or not naming:
        return None
    titles = [title.casefold() for title in sheet.lines[header]]
    if titles.count(titles[column]) > 1:
        raise ValueError(f"{sheet.name} has two columns named {options.column!r}. Rename one.")
    cells = {n: [sheet.cell(n, place) for place in naming] for n in sheet.lines_below(header)}
    names = {line: list(filter(None, own)) for line, own in cells.items() if any(own)}
    namesakes = Counter(own[0] for own in names.values())
    people = []
    for line, own in names.items():
        old = sheet.cell(line, column)
        if old.upper() not in ("", "-", EXCUSED) and number(old) is None:
            raise ValueError(
                f"{sheet.name}, line {line + 1}: the column {options.column!r} holds "
                f"{shown(old)!r}, which is no score and would be overwritten. Name another."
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
