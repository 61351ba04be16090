"""One sitting of marking: where the marker is, and what a save or a move does."""

import re
from pathlib import Path

from course_lib.common.words import count
from course_lib.grading.marks.given import Mark
from course_lib.grading.marks.marking import MISSING, Answer, Question
from course_lib.grading.text import as_cell, listed, number, shown
from course_lib.grading.view import order
from course_lib.grading.view.grades_folder import NO_MARK, Content, GradesFolder, content_of


class Sitting:
    """What cannot be done raises ValueError, with words for the marker."""

    question: Question
    student: str  # whose answer is shown
    shown_mark: Content  # what the marker was told that the group has

    def __init__(self, path: Path) -> None:
        self.folder = GradesFolder(path)
        self._take_questions()
        self.open(self._next_waiting(self.questions) or self.questions[0])

    def _take_questions(self) -> None:
        self.questions = [q for q in self.folder.marking.questions if q.answers]
        # Each question's order is settled at first sight, so that saving never shifts it.
        self._orders: dict[tuple[str, str], list[list[str]]] = {}

    @property
    def groups(self) -> list[list[str]]:
        key = _key(self.question)
        if key not in self._orders:
            self._orders[key] = order.groups_in_order(self.folder, self.question)
        return self._orders[key]

    @property
    def place(self) -> int:
        return next(place for place, group in enumerate(self.groups) if self.student in group)

    @property
    def group(self) -> list[str]:
        return self.groups[self.place]

    @property
    def answer(self) -> Answer:
        return self.question.answers[self.student]

    @property
    def mark(self) -> Mark | None:
        return self.folder.mark(self.question, self.student)

    def open(self, question: Question) -> None:
        self.question = question
        waiting = set(order.waiting(self.folder, question))
        first = self.groups[0][0]
        if not order.is_flagged(question.answers[first], self.folder.mark(question, first)):
            first = next((s for group in self.groups for s in group if s in waiting), first)
        self.go_to(first)

    def go_to(self, student: str) -> None:
        self.student = student
        place = self.place
        self.groups[place : place + 1] = order.alike(self.folder, self.question, self.group)
        self.shown_mark = content_of(self.mark)

    def step(self, by: int) -> None:
        if 0 <= self.place + by < len(self.groups):
            self.go_to(self.groups[self.place + by][0])

    def move_on(self) -> None:
        """After the last answer that was handed in, to whatever still needs a person."""
        waiting, answers = order.waiting(self.folder, self.question), self.question.answers
        rest = [group[0] for group in self.groups[self.place + 1 :]]
        if any(answers[student].status != MISSING or student in waiting for student in rest):
            return self.step(1)
        here = self.questions.index(self.question) + 1
        if question := self._next_waiting(self.questions[here:] + self.questions[:here]):
            self.open(question)

    def _next_waiting(self, questions: list[Question]) -> Question | None:
        return next((q for q in questions if order.waiting(self.folder, q)), None)

    def leave_out(self) -> None:
        """The student comes next, alone, and the rest of the group stay in view."""
        place, student = self.place, self.student
        if rest := [member for member in self.group if member != student]:
            self.student = rest[min(self.group.index(student), len(rest) - 1)]
            self.groups[place : place + 1] = [rest, [student]]

    def mark_alone(self) -> None:
        """The student stays in view, and the rest of the group come next."""
        place = self.place
        if rest := [member for member in self.group if member != self.student]:
            self.groups[place : place + 1] = [[self.student], rest]

    def refresh(self) -> None:
        """Reads the files again, and raises if what is in view has changed in them."""
        self.folder.refresh()
        if [q for q in self.folder.marking.questions if q.answers] != self.questions:
            self._start_again()
            raise ValueError("The class was graded again, so this is reloaded. Check the answer.")
        now = {s: content_of(self.folder.mark(self.question, s)) for s in self.group}
        if changed := [student for student in now if now[student] != self.shown_mark]:
            self.go_to(next((student for student in now if student not in changed), self.student))
            outcome = "Saving will replace it" if self.student in changed else "It is kept apart"
            raise ValueError(
                f"The mark of {listed(changed, 3)} was just changed in marks.csv. {outcome}."
            )

    def _start_again(self) -> None:
        key, student = _key(self.question), self.student
        self._take_questions()
        self.open(next((q for q in self.questions if _key(q) == key), self.questions[0]))
        if student in self.question.answers:
            self.go_to(student)

    def save(self, typed_points: str, typed_comment: str) -> str:
        """For the group in view. Returns what to tell the marker."""
        content = points, _ = self._points(typed_points), _cleaned(typed_comment)
        is_stale = bool(self.mark and self.mark.is_stale)
        if content == self.shown_mark and not is_stale:
            return ""
        if content == NO_MARK:
            raise ValueError("Type points or a comment. To remove the mark, press Clear mark.")
        self.folder.write(self.question, self.group, content)
        self.shown_mark = content_of(self.mark)
        if points is not None:
            return f"Saved {as_cell(points)} of {as_cell(self.question.points)} for {self._who}."
        if order.needs_a_person(self.folder, self.question, self.student):
            return f"Saved a comment for {self._who}. The points are still to give."
        return f"Saved a comment for {self._who}. The automatic points stand."

    def _points(self, typed: str) -> float | None:
        points, most = number(typed), self.question.points
        if typed.strip() and (points is None or not 0 <= points <= most + 1e-9):
            raise ValueError(f"Points are a number from 0 to {as_cell(most)}, not {typed[:20]!r}.")
        return None if points is None else abs(points)  # -0 is 0

    def clear(self) -> str:
        who, marks = self._who, [self.folder.mark(self.question, s) for s in self.group]
        if any(mark and not mark.is_groups for mark in marks):
            self.folder.write(self.question, self.group, NO_MARK)
        left = [mark for s in self.group if (mark := self.folder.mark(self.question, s))]
        self.go_to(self.student)
        if left:
            return (
                f"No mark of their own is left for {who}. {left[0].line.where} marks all of "
                f"{left[0].line.student}, and can be removed only there."
            )
        return f"Cleared the mark of {who}."

    @property
    def _who(self) -> str:
        others = len(self.group) - 1
        return f"{self.student} and {count(others, 'other')}" if others else self.student


def _key(question: Question) -> tuple[str, str]:
    return question.lesson, question.id


def _cleaned(comment: str) -> str:
    """Pasted text may hold control codes, which would spoil the file."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", " ", shown(comment)).strip()
