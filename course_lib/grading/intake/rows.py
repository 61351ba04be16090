"""A row of the gradebook, which each stage of grading adds to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from course_lib.grading.intake.files import File
from course_lib.grading.intake.handouts import Handout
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


@dataclass(eq=False)
class Row:
    submission: Submission
    handout: Handout | None = None
    file: str = ""
    files: Sequence[File] = ()  # all that it rests on, the graded one first
    is_counted: bool = True
    ceiling: float = math.inf  # the most that the instructor may type
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    # Doubts that name other people or the instructor's own marks, and so stay out of feedback.
    private_doubts: list[str] = field(default_factory=list)
    task: Task | None = None
    rivals: dict[Task, bool] = field(default_factory=dict)  # and whether each is the earlier
    ids: list[str] = field(default_factory=list)  # its own, then any that it may have had before
    record: Path | None = None
    seed: int | None = None
    points: float | None = None  # what the checks gave, sure or not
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
    def is_doubted(self) -> bool:
        return bool(self.doubts or self.private_doubts)

    @property
    def auto_score(self) -> float | None:
        return None if self.is_doubted else self.points

    @property
    def score(self) -> float | str | None:
        return self.auto_score if self.typed is None else self.typed

    @property
    def status(self) -> str:
        if self.score is not None:
            return IS_EXCUSED if self.score == EXCUSED else GRADED
        return NEEDS_REVIEW if self.is_doubted else MISSING

    @property
    def note(self) -> str:
        parts = [*self.private_doubts, *self.doubts]
        if parts and self.points is not None:
            parts.append(f"points so far: {self.points:g}")
        return "; ".join([*parts, *self.notes])

    @property
    def work(self) -> str:
        """Changes when the work that a typed score was for does. Empty if that was not kept."""
        stamps = {file.stamp for file in self.files}
        return "" if stamps == {""} else digest([sorted(stamps - {""}), self.max_score])
