"""The class's answers, question by question, as the last grading left them for marking by hand."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from course_lib.common.files import write_whole
from course_lib.grading.directory import Directory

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
class Marking(Directory):
    questions: list[Question] = field(default_factory=list)
    # For each line of marks.csv: its points and `work` when last read, and the work it was for.
    seen: dict[str, list[str]] = field(default_factory=dict)
    command: str = ""  # that graded it


def save(out: Path, marking: Marking, pictures: Mapping[str, bytes] | None = None) -> None:
    for name, picture in (pictures or {}).items():
        if not (out / PICTURES / name).exists():
            write_whole(out / PICTURES / name, picture)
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
