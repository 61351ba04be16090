"""The class's answers, question by question, as the last grading left them for marking by hand."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from course_lib.common.files import write_whole
from course_lib.grading.names import spellings

FORMAT = 1
FILE, PICTURES = "records/marking.json", "records/pictures"
UNMARKED, MISSING = "unmarked", "missing"


@dataclass
class Answer:
    student: str
    work: str  # a digest of what is marked, and out of how many points
    text: str = ""  # code, or prose
    pictures: list[str] = field(default_factory=list)  # PNG and JPEG files in PICTURES
    remark: str = ""  # on where the text was found, or what could not be shown
    status: str = MISSING  # a verdict's, or UNMARKED where no check judges it
    verdict: str = ""
    doubt: str = ""  # about this answer's verdict, which a mark settles
    row_doubt: str = ""  # about the whole row, which is settled in grades.csv
    likeness: str = ""  # answers that share this are the same but for names, comments and spacing


@dataclass
class Question:
    lesson: str
    id: str
    kind: str  # "code", "written" or "plot"
    points: float
    prompt: str = ""
    model_answer: str = ""
    answers: dict[str, Answer] = field(default_factory=dict)  # by student


@dataclass
class Marking:
    questions: list[Question] = field(default_factory=list)
    other_names: dict[str, list[str]] = field(default_factory=dict)  # of each student
    groups: dict[str, list[str]] = field(default_factory=dict)
    # For each line of marks.csv: its points and `work` when last read, and the work it was for.
    seen: dict[str, list[str]] = field(default_factory=dict)
    command: str = ""  # that graded it

    def students_called(self, name: str) -> list[str]:
        """Raises ValueError if that could be several, unless they are a group."""
        if name in self.other_names:
            return [name]
        if name in self.groups:
            return self.groups[name]
        found = sorted({s for key in _keys(name) for s in self._by_spelling.get(key, ())})
        if len(found) > 1:
            raise ValueError(f"{name!r} could be {' or '.join(map(repr, found[:5]))}.")
        return found

    @cached_property
    def _by_spelling(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for student, names in self.other_names.items():
            for name in (student, *names):
                for key in _keys(name):
                    found[key].add(student)
        return found


def _keys(name: str) -> set[str]:
    """A spreadsheet drops the zeros of 007."""
    return spellings(name.lstrip("0") if name.isdigit() else name)


def save(out: Path, marking: Marking) -> None:
    write_whole(out / FILE, json.dumps({"format": FORMAT, **asdict(marking)}))


def load(out: Path) -> Marking | None:
    """None if it is missing or damaged: grading writes it again."""
    try:
        stored = json.loads((out / FILE).read_bytes())
        if stored.pop("format") <= FORMAT:
            for question in stored["questions"]:
                answers = question["answers"].items()
                question["answers"] = {student: Answer(**fields) for student, fields in answers}
            return Marking(**stored | {"questions": [Question(**q) for q in stored["questions"]]})
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    raise ValueError(f"{out} was written by a newer workbook. Update yours.")
