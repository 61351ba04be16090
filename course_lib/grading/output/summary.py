"""What the instructor is told of a run, in the terminal and at the top of the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from course_lib.common.words import count
from course_lib.display.output import print_safely
from course_lib.grading.intake.download import Download
from course_lib.grading.intake.roster import Roster
from course_lib.grading.intake.rows import GRADED, IS_EXCUSED, MISSING, NEEDS_REVIEW, Row
from course_lib.grading.marks.gradebook import Line
from course_lib.grading.platforms.common import EXCUSED
from course_lib.grading.text import listed, shown

MOST_NAMES = 40


def say(*lines: str) -> None:
    for line in lines:
        print_safely(shown(line).replace("\n", " "))


def name_lists(names_by_title: Mapping[str, Sequence[str]]) -> list[str]:
    pairs = names_by_title.items()
    return [f"{title}: {listed(names, MOST_NAMES, '; ')}." for title, names in pairs if names]


def counts(rows: Sequence[Row]) -> str:
    found = Counter(row.status for row in rows)
    to_mark = sum(row.only_needs_marking for row in rows)
    text = f"{found[GRADED]} graded, " + (f"{to_mark} to mark, " if to_mark else "")
    text += f"{found[NEEDS_REVIEW] - to_mark} to review, {found[MISSING]} missing"
    return text + (f", {found[IS_EXCUSED]} excused." if found[IS_EXCUSED] else ".")


def roster_summary(roster: Roster, download: Download) -> str:
    export, scope = roster.export, download.scope
    read = f"{export.sheet.name} is {export.kind} with {len(export.people)} students."
    if not any(row.submission.person and row.files for row in download.rows):
        read += " No hand-in matches it: is it the export of this very assignment?"
    if not scope.lessons:
        return f"{read} It is not filled in."
    if roster.maximum:
        return f"{read} Scores go in {export.title!r}, scaled to its maximum of {roster.maximum:g}."
    return (
        f"{read} It gives no maximum, so the scores in {export.title!r} are not scaled, and are "
        f"out of {scope.max_score:g}. --out-of N scales them."
    )


def download_summary(download: Download, loose: Sequence[Line]) -> list[str]:
    rows = download.rows
    passed_over = [
        file.shown
        for file, (fate, _) in download.fates.items()
        if fate == "passed over" and file.could_be_work
    ]
    carried = sorted({hand_in.student.name for hand_in in download.carried})
    unset = Counter(row.lesson for row in rows if download.scope.lessons and not row.is_counted)
    remarks = name_lists(
        {
            "No submission from": [
                f"{row.student} ({row.lesson})" if row.lesson else row.student
                for row in rows
                if row.status == MISSING
            ],
            "Not set, and in no total": [f"{name} (from {n})" for name, n in sorted(unset.items())],
            "The score that you typed stands, in place of what the marks give or will give": [
                row.student
                for row in rows
                if row.typed not in (None, EXCUSED)
                and (row.unmarked or (row.marks and row.typed != row.points))
            ],
            "Kept in grades.csv with the score that you typed, but in no total": [
                line["student"] or f"line {line.place}" for line in loose
            ],
        }
    )
    remarks += download.scope.draws.remarks
    if carried:
        remarks.append(
            f"Kept from earlier runs: what {listed(carried)} handed in. To drop a student, delete "
            "their lines from grades.csv."
        )
    if passed_over:
        remarks.append(f"Passed over: {listed(passed_over, 3)}. files.csv says why.")
    return remarks


def summarise(rows: Sequence[Row], account: str, remarks: Sequence[str], out: Path) -> None:
    waiting = [row for row in rows if row.status == NEEDS_REVIEW]
    has_several = len({row.lesson for row in rows} - {""}) > 1
    flagged = [
        f"  {row.student}{f' ({row.lesson})' if has_several and row.lesson else ''}: {row.note}"
        for row in waiting
        if row.is_doubted
    ]
    say(counts(rows), *flagged, *remarks, account)
    if unmarked := sum(len(row.unmarked) for row in waiting):
        say(f"{count(unmarked, 'answer')} to mark, and those students have no total until then.")
        say(f"Run `workbook mark {out}`, and then grade again.")
    say(f"See {out / 'report.html'} and {out / 'grades.csv'}.")
