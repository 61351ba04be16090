"""Finds a student's answer to a written or a plot question, wherever below it they put that."""

from collections.abc import Sequence
from typing import NamedTuple

from course_lib.course.hand_questions import HandQuestion
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.pages import PageCell

MAX_PICTURES = 12


class Written(NamedTuple):
    text: str = ""
    pictures: Sequence[str] = ()  # in base64
    remark: str = ""


def written_answers(page: Sequence[PageCell] | None, handout: Handout) -> dict[str, Written]:
    """By the question's id. `page` is None if the notebook's text was not kept."""
    if page is None:
        lost = Written(remark="Its text was not kept. Grade this student's notebook again.")
        return {question.id: lost for question in handout.questions}
    sections, rest = _sections(page, handout)
    return {q.id: _answer(q, sections.get(q.id), rest) for q in handout.questions}


def _plain(source: str) -> str:
    return " ".join(source.split())


def _sections(
    page: Sequence[PageCell], handout: Handout
) -> tuple[dict[str, list[PageCell]], list[PageCell]]:
    """The cells from each question down to the handout's next, and the student's other cells."""
    given = handout.assignment.template | handout.assignment.prose
    given_sources = set(map(_plain, given.values()))
    sections: dict[str, list[PageCell]] = {}
    rest: list[PageCell] = []
    current, blank = rest, ""
    for cell in page:
        source = _plain(cell.source)
        if question := next((q for q in handout.questions if _is_part_of(cell, q)), None):
            current, blank = sections.setdefault(question.id, []), _plain(question.blank)
        elif cell.id in given or (source in given_sources and source not in ("", blank)):
            current, blank = rest, ""
            if cell.is_code or source in given_sources:
                continue
        current.append(cell)
    return sections, rest


def _is_part_of(cell: PageCell, question: HandQuestion) -> bool:
    has_id = cell.id in (f"question-{question.id}", f"answer-{question.id}")
    return has_id or (not cell.is_code and question.label in cell.source)


def _answer(
    question: HandQuestion, section: Sequence[PageCell] | None, rest: Sequence[PageCell]
) -> Written:
    cells, remarks = section or [], []
    is_plot = question.kind == "plot"
    elsewhere = [
        cell
        for cell in rest
        if cell.pictures
        or cell.unshown
        or (not is_plot and not cell.is_code and cell.source.strip())
    ]
    has_picture = any(cell.pictures or cell.unshown for cell in cells)
    if section is None:
        remarks.append("The question's cells are gone.")
    if not has_picture and (is_plot or not _text(cells, question)):
        remarks.append("No picture was saved here." if is_plot else "Nothing was written here.")
        if elsewhere:
            remarks.append("What is shown includes what stands elsewhere in the notebook.")
            cells = [*cells, *elsewhere]
    pictures = [picture for cell in cells for picture in cell.pictures]
    if sum(cell.unshown for cell in cells) or len(pictures) > MAX_PICTURES:
        remarks.append(
            f"Not every picture is shown: only the first {MAX_PICTURES} that are PNG or JPEG. The "
            "notebook itself has the rest."
        )
    return Written(_text(cells, question), pictures[:MAX_PICTURES], " ".join(remarks))


def _text(cells: Sequence[PageCell], question: HandQuestion) -> str:
    """Without the question and the placeholder. Code that was given to start from stays."""
    given = question.opening.split("\n") + ([question.blank] if question.kind == "written" else [])
    given_lines = set(map(_plain, given)) - {""}
    texts = []
    for cell in cells:
        if _plain(cell.source) != _plain(question.blank):
            lines = [line for line in cell.source.split("\n") if _plain(line) not in given_lines]
            texts.append("\n".join(lines).strip("\n").rstrip())
    return "\n\n".join(filter(None, texts))
