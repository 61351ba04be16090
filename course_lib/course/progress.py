"""Which exercises have passed, kept in the learner's folder.

Each pass is a small file of its own, put in place whole. So kernels need no lock, and a damaged
file costs one mark.
"""

import json
import os
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from course_lib.common.files import write_whole
from course_lib.course.lesson_files import HUNT_ID, WARM_UP, Outline, is_ours, outlines

FORMAT = 1
STORE = ".workbook-progress"
MAX_BYTES = 4096


class _FromLaterVersion(ValueError):
    pass


@dataclass(frozen=True)
class Progress:
    passed: dict[str, datetime]  # when each first did
    unreadable: list[str]
    solved_hunts: list[str] = field(default_factory=list)
    hunt_files: dict[str, str] = field(default_factory=dict)  # those in the folder, by id

    @property
    def hunts(self) -> list[str]:
        """All that the learner has had."""
        return sorted({*self.solved_hunts, *self.hunt_files})

    def left_in(self, lesson: Outline) -> list[str]:
        return [name for name in lesson.exercise_ids if name not in self.passed]

    def next_lesson(self) -> Outline | None:
        """The one last worked on, or else the first after it that is not finished."""
        lessons = outlines()
        latest = max(self.passed, key=self.passed.__getitem__, default=None)
        start = next((i for i, lesson in enumerate(lessons) if latest in lesson.exercise_ids), 0)
        for lesson in lessons[start:] + lessons[:start]:
            is_passed_over = lesson.number == WARM_UP and latest not in lesson.exercise_ids
            if self.left_in(lesson) and not is_passed_over:
                return lesson
        return None


def lessons_in(folder: Path) -> int:
    """How many of the learner's own copies it holds."""
    if is_ours(folder):
        return 0
    return sum(os.path.exists(folder / lesson.file) for lesson in outlines())


def is_learners_folder(folder: Path) -> bool:
    has_hunts = bool(_hunts_among(folder, "ipynb"))
    return lessons_in(folder) > 0 or has_hunts or os.path.exists(folder / STORE)


def _hunts_among(folder: Path, suffix: str) -> dict[str, str]:
    """The name of a file for each hunt's id: of several copies, the one that was written first."""
    names = sorted((path.name for path in folder.glob(f"hunt-*.{suffix}")), key=len, reverse=True)
    return {found[0]: name for name in names if (found := re.match(HUNT_ID, name))}


def record_file(folder: Path, exercise_id: str) -> Path:
    return folder / STORE / f"{exercise_id}.json"


def _passed_at(path: Path) -> datetime:
    """Raises OSError or ValueError unless the file is sound."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ValueError("it is not a small plain file")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise _FromLaterVersion
        return datetime.fromisoformat(stored["passed"]).astimezone(UTC)
    except (KeyError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(error) from None


def read_progress(folder: Path) -> Progress:
    passed, unreadable = {}, []
    hunts = sorted(_hunts_among(folder / STORE, "json"))
    for exercise_id in [*(name for lesson in outlines() for name in lesson.exercise_ids), *hunts]:
        if os.path.lexists(path := record_file(folder, exercise_id)):
            try:
                passed[exercise_id] = _passed_at(path)
            except (OSError, ValueError):
                unreadable.append(exercise_id)
    solved = [name for name in hunts if passed.pop(name, None)]
    return Progress(passed, unreadable, solved, _hunts_among(folder, "ipynb"))


def _needs_writing(path: Path) -> bool:
    try:
        _passed_at(path)
    except (OSError, ValueError) as error:
        return not isinstance(error, _FromLaterVersion)
    return False


def record_pass(folder: Path, exercise_id: str) -> None:
    """Raises OSError if it cannot. A sound record, or a later version's, is left as it is."""
    if not _needs_writing(path := record_file(folder, exercise_id)):
        return
    record = {"format": FORMAT, "passed": datetime.now(UTC).isoformat()}
    path.parent.mkdir(exist_ok=True)  # Raises if the learner's folder itself is gone.
    try:
        write_whole(path, json.dumps(record) + "\n")
    except OSError:
        # Windows will not replace a file that another kernel has just written and has open.
        if _needs_writing(path):
            raise
