"""A row of the gradebook, which each stage of grading adds to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from course_lib.grading.intake.files import File
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.lateness import Timing
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.platforms.common import EXCUSED
from course_lib.grading.text import digest

GRADED, NEEDS_REVIEW, MISSING, IS_EXCUSED = "graded", "needs review", "missing", "excused"


@dataclass(frozen=True)
class Task:
    """A notebook to run. Equal tasks are run once, so a group has one result."""

    handout: Handout
    code: str
    modules: tuple[tuple[str, str], ...]  # each one's path and stamp
    owner: tuple[str, ...]
    file: File = field(compare=False)


class Attempt(NamedTuple):
    task: Task
    timing: Timing
    written: Mapping[str, str]  # a digest of each answer that is marked by hand


class HandMark(NamedTuple):
    points: float | None  # None for a comment alone
    comment: str


@dataclass(eq=False)
class Row:
    submission: Submission
    handout: Handout | None = None
    file: str = ""
    files: Sequence[File] = ()  # all that it rests on, the graded one first
    documents: Sequence[File] = ()  # handed in beside it, and may hold an answer to a question
    is_counted: bool = True
    ceiling: float = math.inf  # the most that the instructor may type
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    # Doubts that name other people or the instructor's own marks, and so stay out of feedback.
    private_doubts: list[str] = field(default_factory=list)
    task: Task | None = None
    rivals: dict[Task, bool] = field(default_factory=dict)  # and whether each is the earlier
    attempts: list[Attempt] = field(default_factory=list)  # latest first, where the best counts
    timing: Timing = field(default_factory=Timing)
    ids: list[str] = field(default_factory=list)  # its own, then any that it may have had before
    record: Path | None = None
    seed: int | None = None
    points: float | None = None  # from the checks, the marks and the deadline, sure or not
    run_doubt: str = ""  # about every exercise that has no mark
    exercise_doubts: dict[str, str] = field(default_factory=dict)  # which a mark settles
    marks: dict[str, HandMark] = field(default_factory=dict)
    unmarked: list[str] = field(default_factory=list)  # questions
    typed: float | str | None = None
    feedback: str = ""  # its page, in the output folder

    @property
    def student(self) -> str:
        return self.submission.name

    @property
    def lesson(self) -> str:
        return self.handout.name if self.handout else ""

    @property
    def max_score(self) -> float | None:
        return self.handout.max_score if self.handout else None

    @property
    def tasks(self) -> list[Task]:
        return [*(attempt.task for attempt in self.attempts), *self.rivals]

    @property
    def open_doubts(self) -> list[str]:
        """Those that the student may read."""
        return [*self.doubts, *filter(None, [self.run_doubt]), *self.exercise_doubts.values()]

    @property
    def is_doubted(self) -> bool:
        return bool(self.open_doubts or self.private_doubts)

    @property
    def only_needs_marking(self) -> bool:
        return self.status == NEEDS_REVIEW and not self.is_doubted

    @property
    def auto_score(self) -> float | None:
        return None if self.is_doubted or self.unmarked else self.points

    def is_sure_of(self, item_id: str, status: str) -> bool:
        """Whether the points of one exercise or question are known, given its verdict's status."""
        if item_id in self.marks and self.marks[item_id].points is not None:
            return True
        return status == "passed" or (not self.is_doubted and item_id not in self.unmarked)

    @property
    def score(self) -> float | str | None:
        return self.auto_score if self.typed is None else self.typed

    @property
    def status(self) -> str:
        if self.score is not None:
            return IS_EXCUSED if self.score == EXCUSED else GRADED
        return NEEDS_REVIEW if self.is_doubted or self.unmarked else MISSING

    @property
    def note(self) -> str:
        parts = [*self.private_doubts, *self.open_doubts]
        if self.unmarked:
            parts.append(f"not marked yet: {', '.join(self.unmarked)}")
        if parts and self.points is not None:
            parts.append(f"points so far: {self.points:g}")
        return "; ".join([*parts, *self.notes])

    @property
    def work(self) -> str:
        """Changes when the work that a typed score was for does. Empty if that was not kept."""
        stamps = {file.stamp for file in self.files}
        return "" if stamps == {""} else digest([sorted(stamps - {""}), self.max_score])
