"""Finds a student's answer to a written or a plot question, wherever near it they put that."""

from collections.abc import Sequence
from typing import NamedTuple

from course_lib.course.hand_questions import HandQuestion
from course_lib.course.saved_notebooks import id_for
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.pages import PageCell

MAX_PICTURES = 12


class Written(NamedTuple):
    text: str = ""
    pictures: Sequence[str] = ()  # in base64
    remark: str = ""
    unshown: Sequence[str] = ()  # digests of what belongs to it, and cannot be shown

    @property
    def content(self) -> list[object]:
        """Empty for a blank answer."""
        parts: list[object] = [self.text, self.pictures, self.unshown]
        return parts if any(parts) else []


def written_answers(page: Sequence[PageCell] | None, handout: Handout) -> dict[str, Written]:
    """By the question's id. `page` is None if the notebook's text was not kept."""
    if page is None:
        lost = Written(remark="Its text was not kept. Grade this student's notebook again.")
        return {question.id: lost for question in handout.questions}
    sections, rest = _sections(page, handout)
    # Text below a plot may be the answer to another question, as at the notebook's end.
    for plot in (question for question in handout.questions if question.kind == "plot"):
        cells = sections.get(plot.id, ())
        rest += [c for c in cells if not (c.is_code or c.pictures or _is_part_of(c, plot))]
    return {q.id: _answer(q, sections.get(q.id), rest) for q in handout.questions}


def _plain(source: str) -> str:
    return " ".join(source.split())


def _sections(
    page: Sequence[PageCell], handout: Handout
) -> tuple[dict[str, list[PageCell]], list[PageCell]]:
    """The cells from each question down to the handout's next, and the student's other cells."""
    given = handout.assignment.template | handout.assignment.prose
    blanks = {"", *(_plain(question.blank) for question in handout.questions)}
    given_sources = set(map(_plain, given.values())) - blanks
    sections: dict[str, list[PageCell]] = {}
    rest: list[PageCell] = []
    current = rest
    for cell in page:
        # By its id, a cell is known even if the instructor has reworded it since.
        is_untouched = _plain(cell.source) in given_sources or cell.id == id_for(cell.source)
        found = (q for q in handout.questions if _is_part_of(cell, q, is_untouched))
        if question := next(found, None):
            current = sections.setdefault(question.id, [])
        elif is_untouched or cell.id in given:
            current = rest
            if is_untouched or cell.is_code:
                continue
        current.append(cell)
    return sections, rest


def _is_part_of(cell: PageCell, question: HandQuestion, is_untouched: bool = True) -> bool:
    has_id = cell.id in (f"question-{question.id}", f"answer-{question.id}")
    is_below_prompt = not is_untouched and question.prompt and cell.id == id_for(question.prompt)
    return bool(has_id or is_below_prompt or (not cell.is_code and question.label in cell.source))


def _answer(
    question: HandQuestion, section: Sequence[PageCell] | None, rest: Sequence[PageCell]
) -> Written:
    cells, remarks = section or [], []
    is_plot = question.kind == "plot"
    if section is None:
        remarks.append("The question's cells are gone.")
    if not any(map(_has_picture, cells)) and (is_plot or not _text(cells, question)):
        remarks.append("No picture was saved here." if is_plot else "Nothing was written here.")
        if elsewhere := [c for c in rest if _has_picture(c) or (not is_plot and _is_prose(c))]:
            remarks.append("What is shown includes what stands elsewhere in the notebook.")
            cells = [*cells, *elsewhere]
    pictures = [picture for cell in cells for picture in cell.pictures]
    unshown = [picture for cell in cells for picture in cell.unshown]
    if unshown or len(pictures) > MAX_PICTURES:
        remarks.append(
            f"Not every picture is shown: only the first {MAX_PICTURES} that are PNG or JPEG. The "
            "notebook itself has the rest."
        )
    return Written(_text(cells, question), pictures[:MAX_PICTURES], " ".join(remarks), unshown)


def _has_picture(cell: PageCell) -> bool:
    return bool(cell.pictures or cell.unshown)


def _is_prose(cell: PageCell) -> bool:
    return not cell.is_code and bool(cell.source.strip())


def _text(cells: Sequence[PageCell], question: HandQuestion) -> str:
    """Without the question and the placeholder. Code that was given to start from stays."""
    given = [
        question.prompt,
        question.opening,
        question.blank if question.kind == "written" else "",
    ]
    given_lines = set(map(_plain, "\n".join(given).split("\n"))) - {""}
    texts = []
    for cell in cells:
        if _plain(cell.source) != _plain(question.blank):
            lines = [line for line in cell.source.split("\n") if _plain(line) not in given_lines]
            texts.append("\n".join(lines).strip("\n").rstrip())
    return "\n\n".join(filter(None, texts))
