"""Reads a source file in jupytext's percent format, and makes both notebooks from it.

An answer's cell starts with `# %% exercise="its-id"`. In it, the lines from `# BEGIN ANSWER` to
`# END ANSWER` are replaced for the learner, and a check cell is added below. A question that is
marked by hand starts with `# %% [markdown] written="its-id" points=4` or `# %% plot="its-id" ...`.
"""

import difflib
import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jupytext
from nbformat import from_dict, v4

from course_lib.checking.authors import file_and_line
from course_lib.checking.exercise import Exercise, is_id
from course_lib.course.hand_questions import KINDS, HandQuestion
from course_lib.course.saved_notebooks import (
    IGNORE_OUTPUT,
    INSTALLED_CELL,
    id_for,
    installed_cell,
    notebook_metadata,
)

_ANSWER = re.compile(r"^( *)# BEGIN ANSWER\n(.*?)\n *# END ANSWER$", re.MULTILINE | re.DOTALL)
_CELL_START = re.compile(r"\s*#\s*%%(\s|$)")
_BLANK = re.compile(r"^( *)# BLANK: ?(.*)\n?", re.MULTILINE)
_WRITTEN = re.compile(r"(.*?)^BEGIN ANSWER\n(.*)\nEND ANSWER\s*", re.MULTILINE | re.DOTALL)


class SourceError(ValueError):
    """A fault in a source file, which its author can mend."""


def refuse(faults: Iterable[str]) -> None:
    """Raises all of them as one error, if there are any."""
    found = list(dict.fromkeys(filter(None, faults)))
    if len(found) > 1:
        found.insert(0, f"There are {len(found)} things to mend.")
    if found:
        raise SourceError("\n\n".join(found))


def _lines(path: Path) -> list[str]:
    # Editors on Windows add a byte-order mark, and others leave spaces after a marker.
    try:
        return [line.rstrip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except UnicodeDecodeError:
        raise SourceError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def _cells(path: Path) -> Any:
    """Each has a `place`: the file's name, and the line that starts it."""
    lines = _lines(path)
    cells = jupytext.reads("\n".join(lines), fmt="py:percent").cells
    starts = [number for number, line in enumerate(lines, 1) if _CELL_START.match(line)]
    for cell in reversed(cells):  # The first may have no such line.
        cell.place = file_and_line(path, starts.pop() if starts else 1)
    return cells


def line_numbers(path: Path, cells: Mapping[str, str]) -> dict[str, list[int]]:
    """For each line of the solved code cells that come from the source, its number there."""
    lines, numbers, last = _lines(path), {}, 0
    for cell_id, source in cells.items():
        if cell_id in (INSTALLED_CELL, "load-checks") or cell_id.startswith("check-"):
            continue
        own = []
        for line in source.split("\n"):
            if line and line in lines[last:]:  # A magic is a comment in the source.
                last = lines.index(line, last) + 1
            own.append(last)
        numbers[cell_id] = own
    return numbers


def answer_lines(blank: str, solved: str) -> list[int]:
    """The numbers, from 1, of a solved cell's lines that the learner has to write."""
    matcher = difflib.SequenceMatcher(None, blank.split("\n"), solved.split("\n"), autojunk=False)
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    return [index + 1 for *_, start, end in changes for index in range(start, end)]


def questions_from(path: Path) -> list[HandQuestion]:
    return [question for cell in _cells(path) if (question := _question(cell))]


def _question(cell: Any) -> HandQuestion | None:
    if not (kind := next((kind for kind in KINDS if kind in cell.metadata), None)):
        return None
    name, points = cell.metadata[kind], cell.metadata.get("points")
    has_points = type(points) in (int, float) and 0 <= points < math.inf
    is_text = cell.cell_type == "markdown"
    if not is_id(name) or len(name) > 55 or not has_points or is_text != (kind == "written"):
        start = "# %% [markdown]" if kind == "written" else "# %%"
        raise SourceError(
            f'{cell.place}: the cell {name!r} must start like `{start} {kind}="its-id" points=4`.'
        )
    if kind == "plot":
        model, blank = (
            _answer_cell(cell, name, with_answers, "# Your code goes here.")
            for with_answers in (True, False)
        )
        return HandQuestion(name, kind, points, "", model, blank)
    found = _WRITTEN.fullmatch(cell.source)
    if not found or cell.source.count("BEGIN ANSWER") + cell.source.count("END ANSWER") != 2:
        raise SourceError(
            f"{cell.place}: the cell for {name!r} must hold the question, and then end with a "
            "model answer between the lines `# BEGIN ANSWER` and `# END ANSWER`."
        )
    prompt, model = (part.strip() for part in found.groups())
    return HandQuestion(name, kind, points, prompt, model, "*Your answer goes here.*")


def notebooks_from(path: Path, exercises: Mapping[str, Exercise]) -> tuple[Any, Any]:
    """The learner's notebook and the unexecuted solutions."""
    cells = _cells(path)
    refuse(_faults(path, cells, exercises))
    blank = _notebook(path, cells, exercises, with_answers=False)
    solved = _notebook(path, cells, exercises, with_answers=True)
    edition = hashlib.sha256(repr([(c.id, c.source) for c in blank.cells]).encode()).hexdigest()
    for notebook in (blank, solved):
        notebook.metadata.workbook.edition = edition[:12]
    return blank, solved


def _faults(path: Path, cells: Any, exercises: Mapping[str, Exercise]) -> Iterator[str]:
    seen = set()
    for cell in cells:
        try:
            name = _checked_id(cell, exercises)
        except SourceError as error:
            yield str(error)
            continue
        if name in seen or (name in exercises and "exercise" not in cell.metadata):
            yield f"{cell.place}: the id {name!r} is used twice."
        if name:
            seen.add(name)
    answered = [cell.metadata.get("exercise") for cell in cells]
    for name in exercises:
        if name not in answered:
            start = f'# %% exercise="{name}"'
            yield f"{path.name}: {name!r} has no answer cell. Start one with `{start}`."


def _checked_id(cell: Any, exercises: Mapping[str, Exercise]) -> str:
    """Of the cell's exercise or question, or "" for a plain cell. Raises if the cell is faulty."""
    if "exercise" in cell.metadata:
        name = cell.metadata["exercise"]
        if not is_id(name) or name not in exercises:
            raise SourceError(
                f"{cell.place}: no exercise {name!r} is defined for it. A lesson lists its own in "
                "`LESSON`, and an assignment defines them in its checks file."
            )
        _answer_cell(cell, name, with_answers=False)
        return name
    if question := _question(cell):
        return question.id
    if re.search("BEGIN ANSWER|END ANSWER", cell.source):
        raise SourceError(
            f'{cell.place}: an answer is outside a `# %% exercise="..."` cell, and its cell is no '
            '`written="..."` or `plot="..."` question either.'
        )
    return ""


def _notebook(path: Path, cells: Any, exercises: Mapping[str, Exercise], with_answers: bool) -> Any:
    made = []
    seen: Counter[str] = Counter()
    for cell in cells:
        if exercise_id := cell.metadata.get("exercise"):
            source = _answer_cell(cell, exercise_id, with_answers)
            call = f'check("{exercise_id}", {exercises[exercise_id].name})'
            made.append(v4.new_code_cell(source, id=f"answer-{exercise_id}"))
            made.append(
                v4.new_code_cell(
                    call, id=f"check-{exercise_id}", metadata={"tags": [IGNORE_OUTPUT]}
                )
            )
            continue
        if question := _question(cell):
            new_cell = v4.new_code_cell if question.kind == "plot" else v4.new_markdown_cell
            source = question.model_answer if with_answers else question.blank
            if prompt := question.prompt:
                seen[prompt] += 1
                made.append(v4.new_markdown_cell(prompt, id=id_for(prompt, seen[prompt])))
            made.append(v4.new_markdown_cell(question.opening, id=f"question-{question.id}"))
            made.append(new_cell(source, id=f"answer-{question.id}"))
            continue
        seen[cell.source] += 1
        name = id_for(cell.source, seen[cell.source])
        tags = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        new_cell = v4.new_code_cell if cell.cell_type == "code" else v4.new_markdown_cell
        made.append(new_cell(cell.source, id=name, metadata=tags))
    first_code = next((i for i, cell in enumerate(made) if cell.cell_type == "code"), len(made))
    made.insert(first_code, from_dict(installed_cell()))
    return v4.new_notebook(cells=made, metadata=notebook_metadata(path.stem))


def _answer_cell(cell: Any, exercise_id: str, with_answers: bool, stub: str = "") -> str:
    def replacement(block: re.Match[str]) -> str:
        indent, body = block.groups()
        if with_answers:
            return _BLANK.sub("", body).strip("\n")
        blanks = [spaces + line for spaces, line in _BLANK.findall(body)]
        if not blanks and not indent and not stub:
            raise SourceError(
                f"{cell.place}: the answer to {exercise_id!r} is outside a function, so it needs "
                "a line such as `# BLANK: name = ...` for the learner to start from."
            )
        line = stub if stub and not indent else "raise NotImplementedError  # your answer goes here"
        return "\n".join(blanks or [indent + line])

    source = cell.source
    result, blocks = _ANSWER.subn(replacement, source)
    if not blocks or not blocks == source.count("BEGIN ANSWER") == source.count("END ANSWER"):
        raise SourceError(
            f"{cell.place}: the cell for {exercise_id!r} needs `# BEGIN ANSWER` and `# END ANSWER` "
            "lines, in pairs."
        )
    return result
