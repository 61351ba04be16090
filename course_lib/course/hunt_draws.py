"""The [hunts] table of a homework file: each student draws their own bug hunts, by their id."""

import hashlib
import json
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from course_lib.common.words import count
from course_lib.course.hunt_notebook import find_hunt, hunt_notebook
from course_lib.course.lesson_files import DRAW, find_lesson
from course_lib.course.saved_notebooks import installed_cell, new_cell, notebook_metadata
from course_lib.course.settings import Settings
from course_lib.exercises import not_found
from course_lib.hunts import hunts, pipelines

DRAW_NOTEBOOK = f"{DRAW}.ipynb"
MAX_COUNT, MAX_ID = 10, 100
_KEYS = ("count", "points", "topics", "up_to", "student_id", "seed")
# A comment, since some editors drop a notebook's metadata.
_DRAWN_FOR = "# Drawn for {}. Keep this line: the grader reads it."
_DRAWN_FOR_PATTERN = re.compile(rf'^# Drawn for "([^"\n]{{1,{MAX_ID}}})"', re.MULTILINE)
_OPENING = """\
# Draw your bug hunts

This homework has {hunts}, which you draw for yourself. Put **{student_id}** between the quotes
after `student=`, and run both cells. The grader draws again with it, so a hunt that was drawn for
anything else does not count.

You get a notebook for each hunt. Repair its pipeline, and hand it in. Keep this one."""


@dataclass(frozen=True)
class Draw:
    seed: str
    count: int
    pool: Sequence[str]  # the ids of the hunts to draw from
    points: float = 1  # for each
    student_id: str = ""  # what students are asked for

    def hunts_for(self, student: str) -> list[str]:
        def by_lot(hunt: str) -> bytes:
            return hashlib.sha256(
                json.dumps([self.seed, plain_id(student), hunt]).encode()
            ).digest()

        return sorted(self.pool, key=by_lot)[: self.count]

    @property
    def account(self) -> str:
        last = max(hunts()[name].lesson for name in self.pool)
        return (
            f"Each student draws {self.count} of {len(self.pool)} bug hunts, which use the lessons "
            f"up to {last}. They are asked for {self.student_id}, so the roster must have that."
        )


def plain_id(student: str) -> str:
    """The same as a login and as an e-mail address, and whatever a spreadsheet did to its zeros."""
    login = unicodedata.normalize("NFKC", student).partition("@")[0]
    text = " ".join(login.replace('"', " ").casefold().split())
    return text.lstrip("0") or text


def read_draw(table: Any, lessons: Sequence[str]) -> Draw:
    """`lessons` are the names of what else is set."""
    settings = Settings("hunts", table, _KEYS)
    number = settings.number("count", 1, 1, MAX_COUNT)
    if not isinstance(number, int):
        raise settings.refusal("count", "a whole number")
    topics = table.get("topics", list(pipelines()))
    if not isinstance(topics, list) or not all(isinstance(topic, str) for topic in topics):
        raise settings.refusal("topics", 'a list like ["text", "series"]')
    if unknown := [topic for topic in topics if topic not in pipelines()]:
        raise ValueError(f"[hunts]: {not_found('topic', unknown[0], pipelines())}")
    last = find_lesson(str(table["up_to"])).number if "up_to" in table else "99"
    # Two faults would be twice the work, for the same points.
    pool = [
        hunt.id
        for hunt in hunts().values()
        if hunt.topic in topics and hunt.lesson <= last and len(hunt.faults) == 1
        if hunt.id not in lessons
    ]
    if len(pool) <= number:
        raise ValueError(
            f"[hunts]: topics and up_to leave {count(len(pool), 'hunt')}, which is too few to draw "
            f"{number} from. Allow more topics or a later lesson."
        )
    return Draw(
        settings.text("seed", " ".join(sorted(lessons))),
        number,
        sorted(pool),
        settings.number("points", 1, 0.01, 1000),
        settings.text("student_id", "the e-mail address or login that the course knows you by"),
    )


def draw_notebook(draw: Draw) -> dict[str, Any]:
    """It names the pool, so that a student with a later workbook draws the same."""
    pool = textwrap.fill(json.dumps(draw.pool)[1:-1], 88, break_on_hyphens=False)
    call = (
        "from course_lib import draw_hunts\n\n"
        'draw_hunts(\n    student="",\n    # Leave the rest as it is.\n'
        f"    seed={draw.seed!r},\n    count={draw.count},\n"
        f"    pool=[\n{textwrap.indent(pool, ' ' * 8)},\n    ],\n)"
    )
    opening = _OPENING.format(hunts=count(draw.count, "bug hunt"), student_id=draw.student_id)
    cells = [new_cell("markdown", "how", opening), installed_cell(), new_cell("code", "draw", call)]
    metadata = notebook_metadata(DRAW)
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def drawn_notebook(hunt_id: str, student: str) -> dict[str, Any]:
    notebook = hunt_notebook(find_hunt(hunt_id), is_for_marks=True)
    line = _DRAWN_FOR.format(f'"{plain_id(student)}"')
    notebook["cells"].insert(1, new_cell("code", "drawn-for", line))
    return notebook


def drawn_for(code: str) -> str:
    """The id that a notebook says that it was drawn for, or ""."""
    found = _DRAWN_FOR_PATTERN.search(code)
    return plain_id(found[1]) if found else ""
