"""What a student is told, as a web page, as a notebook, or as a few lines."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from course_lib.course.saved_notebooks import KERNEL, Cell, new_cell
from course_lib.grading.intake.rows import GRADED, NEEDS_REVIEW, Row
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.marks.marking import MISSING, Marking
from course_lib.grading.marks.scores import earned, outcome_of
from course_lib.grading.output.templating import render
from course_lib.grading.platforms.common import EXCUSED
from course_lib.grading.text import as_cell

_WITHOUT_A_COST = "This cost nothing, unless an answer needed it."


@dataclass(frozen=True)
class Entry:
    """One exercise or question."""

    id: str
    points: str  # "2 / 3", or "" while that is not sure
    status: str
    verdict: str
    comment: str
    text: str
    pictures: list[tuple[str, str]]  # each one's media type, and its bytes in base64


@dataclass(frozen=True)
class Part:
    """One row of the gradebook."""

    heading: str
    source: str
    notes: list[str]
    entries: list[Entry]
    mishaps: list[str]


class Feedback:
    """Made of the student's own answers and verdicts alone: no model answer, no private doubt."""

    def __init__(
        self, rows: Sequence[Row], marking: Marking, pictures: Mapping[str, bytes]
    ) -> None:
        self._questions = {(q.lesson, q.id): q for q in marking.questions}
        self._pictures = pictures
        self.rows: dict[Submission, list[Row]] = defaultdict(list)
        for row in rows:
            self.rows[row.submission].append(row)

    def parts(self, student: Submission) -> list[Part]:
        parts = [self._part(row) for row in self.rows[student]]
        counted = [row for row in self.rows[student] if row.is_counted and row.score != EXCUSED]
        if len(counted) > 1 and all(row.handout and row.status != NEEDS_REVIEW for row in counted):
            total = sum(float(row.score or 0) for row in counted)
            most = sum(row.max_score or 0 for row in counted)
            parts.insert(0, Part(f"Total: {as_cell(total)} of {as_cell(most)}", "", [], [], []))
        return parts

    def _part(self, row: Row) -> Part:
        out_of = f" of {as_cell(row.max_score)}" if row.max_score else ""
        result = f"{as_cell(row.score)}{out_of}" if row.status == GRADED else row.status
        seed = "" if row.seed is None else f" · judged with seed {row.seed}"
        return Part(
            f"{row.lesson or 'A file that could not be graded'}: {result}",
            row.file + seed,
            [*row.open_doubts, *row.notes],
            list(self._entries(row)),
            outcome_of(row).mishaps,
        )

    def _entries(self, row: Row) -> Iterator[Entry]:
        if not row.handout:
            return
        points = earned(row)
        for item in row.handout.items:
            answer = self._questions[row.lesson, item.id].answers[row.student]
            mark = row.marks.get(item.id)
            if answer.status == MISSING and not mark:
                continue
            figure = ""
            if row.is_sure_of(item.id, answer.status):
                figure = f"{as_cell(points[item.id])} / {as_cell(item.points)}"
                figure += " extra credit" if item.id in row.handout.extra_credit else ""
                figure += ", marked by hand" if mark and mark.points is not None else ""
            pictures = [
                (f"image/{name.partition('.')[2]}", base64.b64encode(self._pictures[name]).decode())
                for name in answer.pictures
            ]
            comment = mark.comment if mark else ""
            yield Entry(
                item.id, figure, answer.status, answer.verdict, comment, answer.text, pictures
            )


def as_page(name: str, parts: Sequence[Part]) -> str:
    return render("feedback.html", name=name, parts=parts, without_a_cost=_WITHOUT_A_COST)


def as_lines(parts: Sequence[Part]) -> list[str]:
    lines = []
    for part in parts:
        lines += [part.heading, *(f"Note: {note}." for note in part.notes)]
        for entry in part.entries:
            words = entry.comment or entry.verdict.partition("\n")[0].partition(": ")[2]
            is_plain_pass = entry.status == "passed" and not entry.comment
            told = [entry.points, "" if is_plain_pass else words]
            lines.append(f"{entry.id}: {'. '.join(filter(None, told))}")
    return lines


def as_notebook(name: str, parts: Sequence[Part]) -> str:
    """Of Markdown cells alone, in which anything that a person wrote is fenced off as text."""
    texts: list[tuple[str, list[tuple[str, str]]]] = [(f"# Feedback\n\n{_fenced(name)}", [])]
    for part in parts:
        facts = "\n".join([part.source, *(f"Note: {note}." for note in part.notes)])
        texts.append((f"## `{part.heading}`" + (f"\n\n{_fenced(facts)}" if facts else ""), []))
        for entry in part.entries:
            blocks = [f"### {entry.id}" + (f": {entry.points}" if entry.points else "")]
            titled = {"Comment": entry.comment, "Check": entry.verdict, "Your answer": entry.text}
            blocks += [f"**{title}**\n\n{_fenced(text)}" for title, text in titled.items() if text]
            texts.append(("\n\n".join(blocks), entry.pictures))
        if part.mishaps:
            mishaps = _fenced("\n".join(part.mishaps))
            texts.append((f"### Code that did not run\n\n{_WITHOUT_A_COST}\n\n{mishaps}", []))
    cells = [_cell(number, *text) for number, text in enumerate(texts)]
    metadata = {"kernelspec": KERNEL}  # Without one, JupyterLab asks which kernel to use.
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text.strip(chr(10))}\n{fence}"


def _cell(number: int, source: str, pictures: Sequence[tuple[str, str]]) -> Cell:
    attached = {f"picture-{n}": {kind: data} for n, (kind, data) in enumerate(pictures, 1)}
    source += "".join(f"\n\n![Your picture](attachment:{name})" for name in attached)
    cell = new_cell("markdown", f"feedback-{number}", source)
    return cell | {"attachments": attached} if attached else cell
