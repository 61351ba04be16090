"""What every platform is asked for: whose a file is, who is in the class, and where scores go."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar

from course_lib.grading.platforms.sheet import Sheet
from course_lib.grading.text import number, shown

EXCUSED = "EX"


@dataclass(frozen=True)
class Student:
    name: str
    platform: str = ""
    id: str = ""

    @property
    def identity(self) -> tuple[str, ...]:
        """Row ids are made from this, and are stored, so its form cannot change."""
        return (self.platform, self.id) if self.id else (self.name,)


@dataclass(frozen=True)
class Label:
    """What a platform wrote into a name. `rest` is the file's name as its student gave it."""

    student: Student
    rest: str = ""
    attempt: int = 0  # the time of the attempt, as digits
    upload: int = 0  # orders files by upload, within an attempt
    is_late: bool = False
    is_receipt: bool = False


@dataclass(frozen=True)
class Person:
    """One line of a roster."""

    line: int
    student: Student
    logins: tuple[str, ...] = ()  # and whatever else a folder may be named after
    groups: tuple[str, ...] = ()
    has_handed_in: bool = False  # says the platform
    note: str = ""
    doubt: str = ""
    handed_in_at: datetime | None = None
    is_late: bool = False  # by the platform's own due time
    due: datetime | None = None  # theirs, where the platform lists it
    is_extended: bool = False


@dataclass
class Export:
    """A roster, with the column that scores go into. `remarks` say what could not be read."""

    kind: ClassVar[str] = "a class list"
    platform: ClassVar[str] = ""
    takes_excused: ClassVar[bool] = True
    takes_more_than_maximum: ClassVar[bool] = True

    sheet: Sheet
    header: int
    people: Sequence[Person]
    column: int
    maximum_text: str = ""
    has_groups: bool = False
    comment_column: int | None = None
    remarks: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        maximum = number(self.maximum_text)
        if self.maximum_text and (maximum is None or maximum < 0):
            raise ValueError(
                f"The maximum score in {self.sheet.name}, {shown(self.maximum_text)!r}, is not a "
                "number, or is below 0."
            )
        lines: dict[str, int] = {}
        for person in self.people:
            first = lines.setdefault(person.student.id, person.line)
            if person.student.id and first != person.line:
                raise ValueError(
                    f"{self.sheet.name}: lines {first + 1} and {person.line + 1} have the same id, "
                    f"{person.student.id}."
                )

    @property
    def maximum(self) -> float | None:
        return number(self.maximum_text) or None

    @property
    def title(self) -> str:
        return shown(self.sheet.cell(self.header, self.column))

    def old_score(self, person: Person) -> str:
        return self.sheet.cell(person.line, self.column)

    def is_closed_to(self, person: Person) -> bool:
        """Whether the platform says that this student is to have no score."""
        return self.old_score(person).upper() == EXCUSED

    def as_text(self, score: float | str) -> str:
        if isinstance(score, str):
            return score
        has_comma = "," in self.maximum_text or (
            self.sheet.delimiter == ";" and "." not in self.maximum_text
        )
        return f"{score:.10g}".replace(".", "," if has_comma else ".")

    def old_comment(self, person: Person) -> str:
        return self.sheet.cell(person.line, self.comment_column)

    def filled(self, scores: Mapping[Person, float | str], comments: Mapping[Person, str]) -> bytes:
        sheet = copy.deepcopy(self.sheet)
        for person, score in scores.items():
            sheet.set_cell(person.line, self.column, self.as_text(score))
        if self.comment_column is not None:
            for person, comment in comments.items():
                sheet.set_cell(person.line, self.comment_column, comment)
        return sheet.as_bytes()


def quoted(names: Sequence[str]) -> str:
    return ", ".join(repr(shown(name)[:60]) for name in names[:30])
