"""A folder of grades as it is on disk now: the class's answers, and the marks that they have."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from course_lib.common.files import keep_a_copy
from course_lib.grading.marks import marking, marks_file
from course_lib.grading.marks.given import Mark, marks_given
from course_lib.grading.marks.marking import Marking, Question
from course_lib.grading.marks.marks_file import MarkLine, MarksFile

Content = tuple[float | None, str]  # a mark's points and comment
NO_MARK: Content = (None, "")


def content_of(mark: Mark | None) -> Content:
    return (mark.line.points, mark.line.comment) if mark else NO_MARK


class GradesFolder:
    """Raises ValueError or OSError, with the cause, if it cannot be marked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.marking = Marking()
        self._marks: dict[tuple[str, str, str], Mark] = {}
        self._bytes_read: tuple[bytes, bytes] | None = None
        self._is_copied = False
        self.refresh()

    def refresh(self) -> None:
        """Grading, a spreadsheet or another window may have written since."""
        now = self._bytes(marking.FILE), self._bytes(marks_file.FILE)
        if now == self._bytes_read:
            return
        is_same_grading = self._bytes_read and self._bytes_read[0] == now[0]
        graded = self.marking if is_same_grading else _load(self.path)
        self._marks = marks_given(MarksFile(self.path).lines, graded, graded).marks
        self.marking, self._bytes_read = graded, now

    def _bytes(self, name: str) -> bytes:
        path = self.path / name
        return path.read_bytes() if path.exists() else b""

    def mark(self, question: Question, student: str) -> Mark | None:
        return self._marks.get((student, question.lesson, question.id))

    def comments(self, question: Question, most: int) -> list[Content]:
        """The commonest, in the order of the file, so that they keep their places."""
        marks = filter(None, (self.mark(question, student) for student in question.answers))
        in_order = sorted(marks, key=lambda mark: mark.line.index or 0)
        uses = Counter(content_of(mark) for mark in in_order if mark.line.comment)
        newest_first = list(reversed(uses))
        commonest = sorted(newest_first, key=lambda content: -uses[content])[:most]
        return [content for content in uses if content in commonest]

    def write(self, question: Question, students: Sequence[str], content: Content) -> None:
        """On each student's own line. NO_MARK empties it."""
        file, (points, comment) = MarksFile(self.path), content
        own = self._own_lines(question, file.all_lines)
        for student in students:
            lines = [line for line in own[student] if not line.is_blank]
            if not lines and content != NO_MARK:
                new = MarkLine(student, question.lesson, question.id, None, "")
                lines = own[student][:1] or [new]
            work = "" if content == NO_MARK else question.answers[student].work
            for line in lines:
                file.put(replace(line, points=points, comment=comment, work=work))
        # This raises before anything is written that grading would refuse.
        marks = marks_given(file.lines, self.marking, self.marking).marks
        lost = [s for s in students if (s, question.lesson, question.id) not in marks]
        if lost and content != NO_MARK:
            raise ValueError(f"{marks_file.FILE} cannot tell {lost[0]!r} from another student.")
        if not self._is_copied and file.path.exists():
            keep_a_copy(file.path)
        self._is_copied = True
        file.save()
        self._marks = marks
        self._bytes_read = self._bytes_read and (self._bytes_read[0], file.as_bytes())

    def _own_lines(
        self, question: Question, lines: Sequence[MarkLine]
    ) -> dict[str, list[MarkLine]]:
        own = defaultdict(list)
        for line in lines:
            with contextlib.suppress(ValueError):  # A blank line may name nobody.
                marks = marks_given([line], self.marking, self.marking).marks
                for (student, lesson, name), mark in marks.items():
                    if (lesson, name) == (question.lesson, question.id) and not mark.is_groups:
                        own[student].append(line)
        return own


def _load(path: Path) -> Marking:
    if found := marking.load(path):
        if not any(question.answers for question in found.questions):
            raise ValueError(f"There are no answers to mark in {path}. Its report.html says why.")
        return found
    if (path / marking.FILE).exists():
        raise ValueError(f"{path / marking.FILE} is damaged. Grade again, which rewrites it.")
    if (path / "grades.csv").is_file():
        raise ValueError(
            f"{path} was graded by an older workbook, which kept no answers for marking. Run "
            "the same `workbook grade` command again."
        )
    raise ValueError(
        f"{path} is not a folder of grades. Name the one that `workbook grade` got as --out."
    )
