"""One row of the gradebook for each student and lesson, from the files that were found."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from course_lib.grading.intake import Found
from course_lib.grading.notebooks import Cell
from course_lib.grading.plan import Handout, has_work, recognise
from course_lib.grading.students import Sender, Student, are_versions, copy_number, senders, stem

GRADED, NEEDS_REVIEW, MISSING = "graded", "needs review", "missing"


@dataclass(eq=False)
class Row:
    student: Student
    handout: Handout | None = None
    file: str = ""
    status: str = NEEDS_REVIEW
    notes: list[str] = field(default_factory=list)
    code: Path | None = None  # where the notebook's cells wait, to keep the grader's memory flat
    record: Path | None = None
    seed: int | None = None
    auto_score: float | None = None
    override: float | None = None

    @property
    def lesson(self) -> str:
        return self.handout.name if self.handout else ""

    @property
    def score(self) -> float | None:
        return self.auto_score if self.override is None else self.override

    @property
    def max_score(self) -> float | None:
        return sum(item.points for item in self.handout.exercises) if self.handout else None

    @property
    def id(self) -> str:
        """Survives a spreadsheet, which would turn a name such as 007 into 7."""
        student = self.student
        who = [student.platform, student.id] if student.id else [student.name]
        identity = json.dumps([who, self.lesson or self.file])
        return "r" + hashlib.sha256(identity.encode()).hexdigest()[:10]

    def cells(self) -> list[Cell]:
        assert self.code
        return [Cell(*cell) for cell in json.loads(self.code.read_bytes())]


@dataclass(frozen=True)
class _File:
    found: Found
    code: Path
    lessons: dict[Handout, bool]  # and whether the student has written anything in it

    @property
    def shown(self) -> str:
        return "/".join(self.found.parts)

    @property
    def is_notebook(self) -> bool:
        return bool(self.lessons or self.found.problem)


def gather(
    found: Iterable[Found], handouts: Sequence[Handout], work: Path, one_student: bool
) -> list[Row]:
    files = [
        _set_aside(item, handouts, work / f"{number}.json") for number, item in enumerate(found)
    ]
    who = senders([file.found.parts for file in files], [file.is_notebook for file in files])
    by_student: dict[Student, list[tuple[Sender, _File]]] = defaultdict(list)
    for sender, file in zip(
        [Sender(Student("student"))] * len(files) if one_student else who, files
    ):
        if sender:
            by_student[sender.student].append((sender, file))
    rows = [row for student, own in by_student.items() for row in _rows(student, own, one_student)]
    return sorted(rows, key=lambda row: (row.student.name.casefold(), row.lesson, row.file))


def _set_aside(found: Found, handouts: Sequence[Handout], code: Path) -> _File:
    if found.cells is None:
        return _File(found, code, {})
    try:
        lessons = {
            handout: has_work(found.cells, handout) for handout in recognise(found.cells, handouts)
        }
        problem = "" if lessons else "it matches no one lesson; for your own, pass --assignment"
    except (RecursionError, MemoryError):
        lessons, problem = {}, "its code is nested too deeply to read"
    code.write_text(json.dumps(found.cells), encoding="utf-8")
    return _File(replace(found, cells=None, problem=problem), code, lessons)


def _rows(student: Student, files: list[tuple[Sender, _File]], one_student: bool) -> list[Row]:
    rows = [
        Row(student, None, f.shown, notes=[f.found.problem]) for _, f in files if f.found.problem
    ]
    for handout in dict.fromkeys(handout for _, file in files for handout in file.lessons):
        attempts = [(sender, file) for sender, file in files if handout in file.lessons]
        worked = [file.found.parts for _, file in attempts if file.lessons[handout]]
        if (
            student.platform
            or one_student
            or all(are_versions(worked[0][-1], p[-1]) for p in worked)
        ):
            rows.append(_latest(student, handout, attempts))
            continue
        # A folder of unrelated names may be a section or a lesson, and not one person's.
        for attempt in attempts:
            name = "/".join([student.name, stem(attempt[1].found.parts[-1])])
            if any(row.student.name == name and row.handout == handout for row in rows):
                name = attempt[1].shown
            rows.append(_latest(Student(name), handout, [attempt]))
            rows[-1].notes.append(
                f"one of {len(attempts)} differently named notebooks in its folder"
            )
    if not rows:
        names = [file.shown for _, file in files if file.found.parts[-1]]
        note = "no notebook was handed in" + ("" if names else ": the folder is empty")
        rows.append(Row(student, None, "; ".join(names[:5]), notes=[note]))
    return rows


def _latest(student: Student, handout: Handout, attempts: list[tuple[Sender, _File]]) -> Row:
    def recency(attempt: tuple[Sender, _File]) -> tuple[object, ...]:
        sender, file = attempt
        found = file.found
        # Files that were unpacked or copied together differ by moments, which mean nothing.
        newest = max(other.found.modified for _, other in attempts)
        modified = newest if newest - found.modified < 3 else found.modified
        return (
            file.lessons[handout],
            sender.when,
            modified,
            copy_number(found.parts[-1]),
            found.parts,
        )

    *others, (sender, file) = sorted(attempts, key=recency)
    notes = ["handed in late"] * sender.is_late
    if others:
        passed_over = ", ".join(other.shown for _, other in others[-5:])
        notes.append(
            f"the latest of {len(attempts)} attempts that has work in it was graded, not "
            f"{passed_over}"
        )
    return Row(student, handout, file.shown, notes=notes, code=file.code)
