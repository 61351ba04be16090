"""Which answers are marked together, in what order, and which of them need a person."""

from collections.abc import Hashable, Iterable

from course_lib.grading.marks.given import Mark
from course_lib.grading.marks.marking import MISSING, UNMARKED, Answer, Question
from course_lib.grading.view.grades_folder import GradesFolder, content_of

_STATUSES = (UNMARKED, "failed", "not attempted", "passed", MISSING)


def has_points(mark: Mark | None) -> bool:
    return mark is not None and mark.line.points is not None and not mark.is_stale


def needs_a_person(folder: GradesFolder, question: Question, student: str) -> bool:
    """A doubt about the whole row does not count, as no mark can settle it."""
    answer, mark = question.answers[student], folder.mark(question, student)
    if mark and mark.is_stale:
        return True
    is_unjudged = answer.status == UNMARKED or bool(answer.doubt)
    return is_unjudged and question.points > 0 and not has_points(mark)


def is_flagged(answer: Answer, mark: Mark | None) -> bool:
    has_open_doubt = answer.doubt and not has_points(mark)
    return bool(has_open_doubt or answer.row_doubt or (mark and mark.is_stale))


def waiting(folder: GradesFolder, question: Question) -> list[str]:
    return [student for student in question.answers if needs_a_person(folder, question, student)]


def alike(folder: GradesFolder, question: Question, students: Iterable[str]) -> list[list[str]]:
    """A group has one mark and the same flags, so what is shown of one member is true of all."""
    groups: dict[Hashable, list[str]] = {}
    for student in students:
        answer, mark = question.answers[student], folder.mark(question, student)
        flags = answer.doubt, answer.row_doubt, bool(mark and mark.is_stale)
        likeness = (answer.likeness, answer.status, flags, content_of(mark))
        groups.setdefault(likeness if answer.likeness else student, []).append(student)
    return list(groups.values())


def groups_in_order(folder: GradesFolder, question: Question) -> list[list[str]]:
    def place(group: list[str]) -> tuple[bool, bool, int, int]:
        answer, mark = question.answers[group[0]], folder.mark(question, group[0])
        status = _STATUSES.index(answer.status) if answer.status in _STATUSES else 1
        is_waiting = needs_a_person(folder, question, group[0])
        return not is_flagged(answer, mark), not is_waiting, status, -len(group)

    return sorted(alike(folder, question, sorted(question.answers, key=str.casefold)), key=place)
