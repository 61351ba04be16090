"""Moodle: the bulk download's folder names, and the offline grading worksheet."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from html import escape, unescape

from course_lib.grading.options import RosterOptions
from course_lib.grading.platforms.common import Export, Label, Person, Student
from course_lib.grading.platforms.sheet import Sheet
from course_lib.grading.text import number, shown

# The id is a participant's, or a group's from another sequence. "Default group" has none.
_FOLDER = re.compile(r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_[^\W_]+_?(?P<rest>.*)")
# "Participant 5", in the language of whoever exported it.
_IDENTIFIER = re.compile(r"(?P<word>\D+?)\s*(?P<id>\d+)")
_TIME = re.compile(r"-|.*\d\d?[:.h]\d\d.*")
# "Tuesday, 2 March 2027, 11:58 PM", in the exporter's time zone, without its commas.
_TIME_LAYOUTS = [
    f"%A {date} %Y {clock}" for date in ("%d %B", "%B %d") for clock in ("%I:%M %p", "%H:%M")
]


def label_of(name: str) -> Label | None:
    if not (found := _FOLDER.fullmatch(name)):
        return None
    who = f"Participant_{found['id']}" if found["name"] == "Participant" else found["name"]
    return Label(Student(who, "moodle", found["id"] or ""), rest=found["rest"])


def return_name(student: Student) -> str:
    """The upload splits a folder's name at its underscores, and looks only at the id.

    For group work, older versions take that for a participant's, and newer ones for a group's.
    """
    name = " ".join(re.findall(r"[^\W_]+", shown(student.name)))[:60] or "Participant"
    return f"{name}_{student.id}_assignsubmission_file/feedback.html"


def as_comment(lines: Sequence[str]) -> str:
    """The column holds HTML. In ASCII, it suits the worksheet whatever its encoding is."""
    text = "".join(f"<p>{escape(line, quote=False)}</p>" for line in "\n".join(lines).splitlines())
    return text.encode("ascii", "xmlcharrefreplace").decode()


def comment_words(comment: str) -> str:
    """The same before and after Moodle's export, which may turn the paragraphs into plain text."""
    text, paragraphs = re.subn("</?p>", "", comment)
    return "".join((unescape(text) if paragraphs else text).split())


class Worksheet(Export):
    """The upload skips a grade that is blank, unchanged, above the maximum, locked or stale."""

    kind = "a Moodle worksheet"
    platform = "moodle"
    takes_excused = False
    takes_more_than_maximum = False


def read_export(sheet: Sheet, options: RosterOptions) -> Export | None:
    worksheet = _in_english(sheet) or _translated(sheet)
    if not worksheet:
        return None
    if options.column and options.column.strip().casefold() not in worksheet.title.casefold():
        if options.student_columns:
            return None
        raise ValueError(
            f"{sheet.name} is a Moodle worksheet, which takes scores only in "
            f"{worksheet.title!r}. Leave out --column."
        )
    return worksheet


def _in_english(sheet: Sheet) -> Worksheet | None:
    if (header := sheet.header_with("Identifier", "Grade")) is None:
        return None
    if sheet.column(header, "Scale") is not None:
        raise ValueError(
            f"{sheet.name} is graded on a scale, so it has no maximum. Set the assignment's grade "
            "type to Point, and export it again."
        )
    identifier, grade, maximum, name, group, status = (
        sheet.column(header, title)
        for title in ("Identifier", "Grade", "Maximum grade", "Full name", "Group", "Status")
    )
    lines = [n for n in sheet.lines_below(header) if re.search(r"\d", sheet.cell(n, identifier))]
    if grade is None or not any(sheet.cell(n, identifier).startswith("Participant") for n in lines):
        return None
    logins = [sheet.column(header, title) for title in ("Email address", "Username", "ID number")]
    times = [sheet.column(header, title) for title in ("Last modified (submission)", "Due date")]
    people = []
    for line in lines:
        person = _person(sheet, line, identifier, name, logins, [group])
        handed_in_at, due = (_time(sheet.cell(line, column)) for column in times)
        person = replace(person, handed_in_at=handed_in_at, due=due)
        people.append(_with_status(person, sheet.cell(line, status)))
    maxima = sorted({sheet.cell(line, maximum) for line in lines})
    if len(set(map(number, maxima))) > 1:
        raise ValueError(f"{sheet.name} gives several maximum grades: {shown('; '.join(maxima))}.")
    comments = sheet.column(header, "Feedback comments")
    return Worksheet(sheet, header, people, grade, maxima[-1], group is not None, comments)


def _time(text: str) -> datetime | None:
    for layout in _TIME_LAYOUTS:
        with contextlib.suppress(ValueError):
            return datetime.strptime(" ".join(text.replace(",", " ").split()), layout)
    return None


def _with_status(person: Person, status: str) -> Person:
    words, says = status.casefold(), f'Moodle says "{shown(status)}"'
    is_late = bool(re.search(r"\blate\b", words))
    person = replace(person, is_late=is_late, is_extended="extension" in words)
    if words.startswith("draft"):
        return replace(person, doubt=says)
    is_unusual = re.search(r"\b(late|overdue|reopened|no submission)\b", words)
    note = says if is_unusual else ""
    return replace(person, has_handed_in=words.startswith("submitted"), note=note)


def _translated(sheet: Sheet) -> Worksheet | None:
    """Known by its whole shape: identifiers, grades, one maximum for all, and then times."""
    lines = [
        i for i, line in enumerate(sheet.lines) if _IDENTIFIER.fullmatch(line[0]) and any(line[3:])
    ]
    above = [i for i in range(lines[0] if lines else 0) if any(sheet.lines[i][3:])]
    if not above:
        return None
    header = above[-1]
    (word, *others) = {re.sub(r"\s*\d+$", "", sheet.cell(line, 0)) for line in lines}
    if others or (word.isascii() and len(word) < 5):  # s1001 is a student number
        return None
    columns = [[sheet.cell(n, i) for n in lines] for i in range(len(sheet.lines[header]))]
    maxima = [
        i
        for i in range(3, len(columns))
        if len(set(columns[i])) == 1
        and number(columns[i][0])
        and all(not cell or number(cell) is not None for cell in columns[i - 1])
        # Two decimals, unless a spreadsheet has saved it since.
        and re.fullmatch(r"\d{1,3}([.,]\d\d?)?|\d+[.,]\d\d", columns[i][0])
        and any(all(map(_TIME.fullmatch, later)) for later in columns[i + 1 : i + 4])
    ]
    if not maxima or maxima not in ([maxima[0]], [maxima[0], maxima[0] + 1]):
        return None
    grade = maxima[-1] - 1  # When everyone has the same grade, that looks like a maximum too.
    between = list(range(2, grade))
    logins = [i for i in between if len(set(columns[i])) == len(lines)]
    # With anonymous marking there is no name, and the status comes second.
    has_names = 2 * len(set(columns[1])) > len(lines) or any("@" in c for c in columns[2])
    people = [_person(sheet, n, 0, 1 if has_names else None, logins, between) for n in lines]
    worksheet = Worksheet(sheet, header, people, grade, columns[grade + 1][0])
    _note_unusual_statuses(worksheet)
    return worksheet


def _note_unusual_statuses(worksheet: Worksheet) -> None:
    sheet = worksheet.sheet
    worksheet.remarks.append(
        f"{sheet.name} is not in English, so drafts and late work cannot be told from its statuses."
    )
    if (status := sheet.column(worksheet.header, "Status", "Statut", "Estado", "Stato")) is None:
        return
    statuses = [sheet.cell(person.line, status) for person in worksheet.people]
    usual = Counter(statuses).most_common(1)[0][0]
    worksheet.people = [
        person if text == usual else replace(person, note=f'Moodle says "{shown(text)}"')
        for person, text in zip(worksheet.people, statuses)
    ]


def _person(
    sheet: Sheet,
    line: int,
    identifier: int | None,
    name: int | None,
    logins: Sequence[int | None],
    groups: Sequence[int | None],
) -> Person:
    text = sheet.cell(line, identifier)
    if not (found := _IDENTIFIER.fullmatch(text)):
        raise ValueError(
            f"{sheet.name}, line {line + 1}: {shown(text)!r} is not an identifier like "
            "'Participant 5'."
        )
    return Person(
        line,
        Student(sheet.cell(line, name) or text, "moodle", found["id"]),
        logins=(text, *(sheet.cell(line, column) for column in logins)),
        groups=tuple(filter(None, (sheet.cell(line, column) for column in groups))),
    )
