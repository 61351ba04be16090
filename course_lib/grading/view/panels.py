"""The view's HTML. Whatever comes from a file goes through `line` or `block`, and stays text."""

import base64
import re
from html import escape
from pathlib import Path

from course_lib.common.words import count
from course_lib.display import output
from course_lib.display.output import BLUE, GREEN, GREY, ORANGE, RED
from course_lib.grading.marks.marking import MISSING, PICTURES, UNMARKED, Question
from course_lib.grading.text import as_cell, shown
from course_lib.grading.view import order
from course_lib.grading.view.grades_folder import Content, GradesFolder
from course_lib.grading.view.sitting import Sitting

MOST_LETTERS, MOST_PICTURE_BYTES = 50_000, 10 * 2**20
_PICTURE_TYPES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg"}
# Control codes, and the marks that turn the direction of all the text after them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"passed": GREEN, "failed": RED, UNMARKED: BLUE}
_STATUSES = {UNMARKED: "No check judges this", MISSING: "No answer"}
STYLE = """<style>
.workbook-marking .widget-html-content {line-height:1.45; contain:inline-size; min-width:0}
.workbook-marking .block {white-space:pre-wrap; overflow-wrap:anywhere; overflow:auto}
.workbook-marking .prose {unicode-bidi:plaintext}
.workbook-marking .code {font-family:var(--jp-code-font-family,monospace); tab-size:4}
.workbook-marking .quiet {color:var(--jp-ui-font-color2)}
.workbook-marking summary {cursor:pointer; font-weight:bold}
.workbook-marking img {max-width:100%; max-height:42vh; background:white; display:block}
.workbook-marking .comment {text-align:left; flex:none; width:auto}
.workbook-marking select {min-width:0}
</style>"""


def label(text: str, most: int = 80) -> str:
    """One short line of plain text, for a button or a list. Neither of those is typeset."""
    text = _visible(" ".join(text.split()))
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _visible(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"<U+{ord(found[0]):04X}>", shown(text))


def line(text: str, most: int = 400) -> str:
    return f"<bdi>{escape(label(text, most))}</bdi>"


def block(text: str, kind: str = "prose", height: str = "50vh") -> str:
    kept = escape(_visible(text[:MOST_LETTERS].replace("\r\n", "\n")))
    html = f'<div class="block {kind}" style="max-height:{height}">{kept}</div>'
    if len(text) > MOST_LETTERS:
        html += _quiet(f"{len(text) - MOST_LETTERS:,} more characters are not shown.")
    return html


def _quiet(text: str) -> str:
    return f'<div class="quiet">{line(text)}</div>'


def message(text: str, colour: str) -> str:
    return output.panel(line(text, 600), colour)


def _kind(question: Question) -> str:
    return "prose" if question.kind == "written" else "code"


def question_label(folder: GradesFolder, question: Question) -> str:
    left = len(order.waiting(folder, question))
    state = f"{left} to mark" if left else "✓"
    return f"{label(question.lesson, 24)} · {label(question.id, 40)} · {state}"


def comment_label(content: Content) -> str:
    points, comment = content
    return label(comment if points is None else f"{as_cell(points)} · {comment}", 200)


def progress(sitting: Sitting) -> str:
    folder, question = sitting.folder, sitting.question
    left, everyone = len(order.waiting(folder, question)), len(question.answers)
    elsewhere = sum(len(order.waiting(folder, other)) for other in sitting.questions) - left
    return (
        f'<progress max="{everyone}" value="{everyone - left}"></progress> '
        f"Answer {sitting.place + 1} of {len(sitting.groups)}, from {count(everyone, 'student')}. "
        f"<b>{left} to mark here</b>, {elsewhere} in other questions."
    )


def prompt(question: Question) -> str:
    is_written, model = question.kind == "written", question.model_answer
    parts = [
        ("Question", _unwrapped(question.prompt), "prose"),
        ("Model answer", _unwrapped(model) if is_written else model, _kind(question)),
    ]
    start = "<details open>" if is_written else "<details>"  # Code and pictures need the room.
    folds = [
        f'<div style="flex:1;min-width:0">{start}<summary>{title}</summary>'
        f"{block(text, kind, '25vh')}</details></div>"
        for title, text, kind in parts
        if text
    ]
    return f'<div style="display:flex;gap:16px">{"".join(folds)}</div>'


def _unwrapped(markdown: str) -> str:
    """The instructor's paragraphs, without their title and the line breaks of the source file."""
    text = re.sub(r"\A#+ .*\n\s*", "", markdown)
    return text if "```" in text else re.sub(r"(?<=\S)\n(?=[^\W\d]|[`(])", " ", text)


def answer(sitting: Sitting) -> str:
    shown_answer, others = sitting.answer, len(sitting.group) - 1
    alike = f" and {count(others, 'other')} alike" if others else ""
    parts = [f'<div class="block"><b>{line(sitting.student, 80)}</b>{alike}</div>']
    if shown_answer.remark:
        parts.append(_quiet(shown_answer.remark))
    parts += [_picture(sitting.folder.path / PICTURES, name) for name in shown_answer.pictures]
    if shown_answer.text:
        parts.append(block(shown_answer.text, _kind(sitting.question)))
    elif not shown_answer.pictures:
        parts.append(_quiet("There is nothing to show."))
    return output.panel('<div style="height:6px"></div>'.join(parts), GREY)


def _picture(folder: Path, name: str) -> str:
    path = folder / name
    if path.name != name or not path.is_file():
        return _quiet("A picture is missing from records/. Grade again, which writes it.")
    if path.stat().st_size > MOST_PICTURE_BYTES:
        return _quiet(f"{path} is too large to show.")
    data = path.read_bytes()
    for start, kind in _PICTURE_TYPES.items():
        if data.startswith(start):
            source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
            return f'<img alt="The student\'s picture" src="{source}">'
    return _quiet("A picture is not shown, as it is neither PNG nor JPEG.")


def verdict(sitting: Sitting) -> str:
    shown_answer, mark, panels = sitting.answer, sitting.mark, []

    def add(title: str, text: str, colour: str, kind: str = "prose") -> None:
        panels.append(output.panel(f"<b>{line(title)}</b>{block(text, kind, '30vh')}", colour))

    if shown_answer.doubt and not order.has_points(mark):
        add("Flagged. Points settle this", shown_answer.doubt, ORANGE)
    if shown_answer.row_doubt:
        add("The row is flagged. Settle that in grades.csv", shown_answer.row_doubt, ORANGE)
    if mark:
        points, most = as_cell(mark.line.points), as_cell(sitting.question.points)
        title = f"Marked {points} of {most}" if points else "A comment, with no points"
        if mark.is_groups:
            title += f", with all of {mark.line.student}"
        if mark.is_stale:
            title = "The work or its points changed after this mark. Keep, change or clear it"
            add(title, comment_label((mark.line.points, mark.line.comment)).strip(" ·"), ORANGE)
        else:
            add(title, mark.line.comment, BLUE)
    status = shown_answer.status
    if status != UNMARKED or not mark:
        title = _STATUSES.get(status, status.capitalize())
        add(title, shown_answer.verdict, _COLOURS.get(status, GREY), "code")
    return "".join(panels)


def footer(command: str) -> str:
    said = _quiet("Each mark is saved in marks.csv at once. To bring them into the grades, run:")
    return said + block(command or "workbook grade, as before", "code")
