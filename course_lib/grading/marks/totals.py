"""Each student's total, on the roster's scale. Only a sure one is given."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from course_lib.grading.intake.roster import Roster
from course_lib.grading.intake.rows import IS_EXCUSED, MISSING, NEEDS_REVIEW, Row
from course_lib.grading.intake.scope import Scope
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.platforms.common import EXCUSED, Person
from course_lib.grading.text import as_cell, number


@dataclass
class Totals:
    scores: dict[Person, float | str] = field(default_factory=dict)
    # The names of the students to whom each remark applies.
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    known: dict[str, list[str]] = field(default_factory=dict)  # for `Earlier.scores`


def totals_for(
    roster: Roster, scope: Scope, rows: Sequence[Row], known: Mapping[str, list[str]]
) -> Totals:
    by_student: dict[Submission, list[Row]] = defaultdict(list)
    for row in rows:
        if row.is_counted:
            by_student[row.submission].append(row)
    totals = Totals(known=dict(known))
    for submission, own in by_student.items():
        score, remark = _total(submission.person, own, roster, scope.of(submission))
        if submission.person and score is not None:
            _put(totals, submission.name, submission.person, score, roster)
        if remark:
            totals.remarks[remark].append(submission.name)
    return totals


def _put(totals: Totals, name: str, person: Person, score: float | str, roster: Roster) -> None:
    """Unless ours is as it was, and the instructor has changed it on the platform since."""
    old, new = as_cell(number(roster.export.old_score(person))), as_cell(score)
    known = totals.known.get(key := " ".join(person.student.identity), [])
    if old and old not in known and new in known[-1:]:
        title = "Changed on the platform, so left as it is there; empty its cell to take ours"
        totals.remarks[title].append(f"{name} ({old}, and not {new})")
        return
    if old not in ("", new):
        title = "In place of another score that the roster had"
        totals.remarks[title].append(f"{name} ({old} becomes {new})")
    totals.scores[person] = score
    totals.known[key] = [*sorted({*known, old} - {"", new}), new]


def _total(
    person: Person | None, rows: Sequence[Row], roster: Roster, scope: Scope
) -> tuple[float | str | None, str]:
    export, statuses = roster.export, {row.status for row in rows}
    if not person:
        return None, "Not in roster.csv, as they match no one line of the roster"
    if waiting := [row for row in rows if row.status == NEEDS_REVIEW]:
        is_doubted = any(row.is_doubted for row in waiting)
        return None, "No score in roster.csv until reviewed" if is_doubted else ""
    if statuses == {MISSING}:
        return None, ""
    if export.is_closed_to(person):
        return None, "No score in roster.csv, as the roster has them excused or not assigned"

    excused = [row for row in rows if row.status == IS_EXCUSED]
    # A row that is no lesson stands for all those that have no row.
    present = {row.handout for row in rows}
    unlisted = sum(lesson.max_score for lesson in scope.lessons if lesson not in present)
    waived = sum(row.max_score or 0 for row in excused)
    waived += unlisted if any(not row.handout for row in excused) else 0
    if scope.max_score - waived < 1e-9:
        if export.takes_excused:
            return EXCUSED, ""
        return None, f"Excused, which {export.kind} cannot say, so do it by hand"

    points = sum(row.score for row in rows if isinstance(row.score, int | float))
    if points > sum(lesson.best_score for lesson in scope.lessons) + 1e-6:
        return None, "No score in roster.csv, as their rows add up to more than was set"
    maximum = roster.maximum or scope.max_score
    score = round(points * maximum / (scope.max_score - waived), 2)
    if roster.maximum and score > maximum and not export.takes_more_than_maximum:
        return maximum, f"Extra credit cut to {maximum:g}, as {export.kind} takes no more"
    return score, ""
