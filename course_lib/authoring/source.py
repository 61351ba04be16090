"""Reads a source file in jupytext's percent format, and makes both notebooks from it.

An answer's cell starts with `# %% exercise="its-id"`. In it, the lines from `# BEGIN ANSWER` to
`# END ANSWER` are replaced for the learner, and a check cell is added below. A question that is
marked by hand starts with `# %% [markdown] written="its-id" points=4` or `# %% plot="its-id" ...`.
"""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jupytext
from nbformat import from_dict, v4

from course_lib.checking.exercise import Exercise, is_id
from course_lib.course.hand_questions import KINDS, HandQuestion
from course_lib.course.saved_notebooks import IGNORE_OUTPUT, installed_cell, notebook_metadata

_ANSWER = re.compile(r"^( *)# BEGIN ANSWER\n(.*?)\n *# END ANSWER$", re.MULTILINE | re.DOTALL)
_BLANK = re.compile(r"^( *)# BLANK: ?(.*)\n?", re.MULTILINE)
_WRITTEN = re.compile(r"(.*?)^BEGIN ANSWER\n(.*)\nEND ANSWER\s*", re.MULTILINE | re.DOTALL)


class SourceError(ValueError):
    """A fault in a source file, which its author can mend."""


def _cells(path: Path) -> Any:
    # Editors on Windows add a byte-order mark, and others leave spaces after a marker.
    text = "\n".join(line.rstrip() for line in path.read_text(encoding="utf-8-sig").splitlines())
    return jupytext.reads(text, fmt="py:percent").cells


def questions_from(path: Path) -> list[HandQuestion]:
    return [question for cell in _cells(path) if (question := _question(path, cell))]


def _question(path: Path, cell: Any) -> HandQuestion | None:
    if not (kind := next((kind for kind in KINDS if kind in cell.metadata), None)):
        return None
    name, points = cell.metadata[kind], cell.metadata.get("points")
    has_points = type(points) in (int, float) and 0 <= points < math.inf
    is_text = cell.cell_type == "markdown"
    if not is_id(name) or len(name) > 55 or not has_points or is_text != (kind == "written"):
        start = "# %% [markdown]" if kind == "written" else "# %%"
        raise SourceError(
            f'{path.name}: the cell {name!r} must start like `{start} {kind}="its-id" points=4`.'
        )
    if kind == "plot":
        model, blank = (
            _answer_cell(path, name, cell.source, with_answers, "# Your code goes here.")
            for with_answers in (True, False)
        )
        return HandQuestion(name, kind, points, "", model, blank)
    found = _WRITTEN.fullmatch(cell.source)
    if not found or cell.source.count("BEGIN ANSWER") + cell.source.count("END ANSWER") != 2:
        raise SourceError(
            f"{path.name}: the cell for {name!r} holds the question, and then ends with a model "
            "answer between the lines `# BEGIN ANSWER` and `# END ANSWER`."
        )
    prompt, model = (part.strip() for part in found.groups())
    return HandQuestion(name, kind, points, prompt, model, "*Your answer goes here.*")


def notebooks_from(path: Path, exercises: Mapping[str, Exercise]) -> tuple[Any, Any]:
    """The learner's notebook and the unexecuted solutions."""
    cells = _cells(path)
    ids = Counter([*exercises, *(q.id for cell in cells if (q := _question(path, cell)))])
    if twice := [name for name, number in ids.items() if number > 1]:
        raise SourceError(f"{path.name}: the id {twice[0]!r} is used twice.")
    used = Counter(cell.metadata["exercise"] for cell in cells if "exercise" in cell.metadata)
    for exercise_id in sorted({*used, *exercises}):
        if exercise_id not in exercises:
            raise SourceError(
                f"{path.name}: no exercise {exercise_id!r} is defined for it. A lesson lists its "
                "own in `LESSON`, and an assignment defines them in its checks file."
            )
        if used[exercise_id] != 1:
            raise SourceError(f"{path.name}: {exercise_id!r} has {used[exercise_id]} answer cells.")
    blank = _notebook(path, cells, exercises, with_answers=False)
    solved = _notebook(path, cells, exercises, with_answers=True)
    edition = hashlib.sha256(repr([(c.id, c.source) for c in blank.cells]).encode()).hexdigest()
    for notebook in (blank, solved):
        notebook.metadata.workbook.edition = edition[:12]
    return blank, solved


def _notebook(path: Path, cells: Any, exercises: Mapping[str, Exercise], with_answers: bool) -> Any:
    made = []
    seen: Counter[str] = Counter()
    for cell in cells:
        if exercise_id := cell.metadata.get("exercise"):
            source = _answer_cell(path, exercise_id, cell.source, with_answers)
            call = f'check("{exercise_id}", {exercises[exercise_id].name})'
            made.append(v4.new_code_cell(source, id=f"answer-{exercise_id}"))
            made.append(
                v4.new_code_cell(
                    call, id=f"check-{exercise_id}", metadata={"tags": [IGNORE_OUTPUT]}
                )
            )
            continue
        if question := _question(path, cell):
            new_cell = v4.new_code_cell if question.kind == "plot" else v4.new_markdown_cell
            source = question.model_answer if with_answers else question.blank
            made.append(v4.new_markdown_cell(question.opening, id=f"question-{question.id}"))
            made.append(new_cell(source, id=f"answer-{question.id}"))
            continue
        if re.search("BEGIN ANSWER|END ANSWER", cell.source):
            raise SourceError(
                f'{path.name}: an answer is outside a `# %% exercise="..."` cell, and its cell is '
                'no `written="..."` or `plot="..."` question either.'
            )
        # Named by content, so that adding a cell does not rename those below it.
        seen[cell.source] += 1
        name = hashlib.sha256(f"{seen[cell.source]} {cell.source}".encode()).hexdigest()[:8]
        tags = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        new_cell = v4.new_code_cell if cell.cell_type == "code" else v4.new_markdown_cell
        made.append(new_cell(cell.source, id=name, metadata=tags))
    first_code = next((i for i, cell in enumerate(made) if cell.cell_type == "code"), len(made))
    made.insert(first_code, from_dict(installed_cell()))
    return v4.new_notebook(cells=made, metadata=notebook_metadata(path.stem))


def _answer_cell(
    path: Path, exercise_id: str, source: str, with_answers: bool, stub: str = ""
) -> str:
    def replacement(block: re.Match[str]) -> str:
        indent, body = block.groups()
        if with_answers:
            return _BLANK.sub("", body).strip("\n")
        blanks = [spaces + line for spaces, line in _BLANK.findall(body)]
        if not blanks and not indent and not stub:
            raise SourceError(
                f"{path.name}: the answer to {exercise_id!r} is outside a function, so it needs "
                "a line such as `# BLANK: name = ...` for the learner to start from."
            )
        line = stub if stub and not indent else "raise NotImplementedError  # your answer goes here"
        return "\n".join(blanks or [indent + line])

    result, blocks = _ANSWER.subn(replacement, source)
    if not blocks or not blocks == source.count("BEGIN ANSWER") == source.count("END ANSWER"):
        raise SourceError(
            f"{path.name}: the cell for {exercise_id!r} needs `# BEGIN ANSWER` and `# END ANSWER` "
            "lines, in pairs."
        )
    return result
