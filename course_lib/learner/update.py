"""`workbook update`: carries a learner's work into the current version of each lesson."""

import copy
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from course_lib._lesson_files import NOTEBOOKS, ROOT, Outline, outlines
from course_lib._workspace import new_folder_for_earlier_work, refuse_earlier_work
from course_lib.course.saved_notebooks import (
    FORMAT,
    Cell,
    notebook_bytes,
    read_notebook,
    retired_cells,
    source_of,
)
from course_lib.display.output import WIDGET_VIEW


@dataclass
class Carried:
    """The new notebook, and what of the learner's is in it."""

    cells: list[Cell] = field(default_factory=list)
    answers: int = 0
    own: int = 0
    outdated: int = 0  # of their own: edits of a cell that the lesson has since replaced


def is_outdated(notebook: dict[str, Any], lesson: Outline) -> bool:
    """Raises ValueError for a file that is not this lesson as we know it."""
    mine = notebook["metadata"].get("workbook")
    mine = mine if isinstance(mine, dict) else {}
    if mine.get("format", FORMAT) != FORMAT:
        raise ValueError("it was made by a newer workbook")
    if mine.get("lesson", Path(lesson.file).stem) != Path(lesson.file).stem:
        raise ValueError(f"it holds another lesson, {mine['lesson']}")
    return mine.get("edition") != lesson.edition


def outdated_lessons(folder: Path) -> Iterator[Outline]:
    for lesson in outlines():
        try:
            if is_outdated(read_notebook(folder / lesson.file), lesson):
                yield lesson
        except (OSError, ValueError):
            continue


def update(folder: Path) -> Iterator[tuple[bool, str]]:
    """Whether each step went well, and what to say of it. One bad file does not stop the rest."""
    refuse_earlier_work(folder)
    kept = None
    for lesson in outlines():
        if not (path := folder / lesson.file).exists():
            continue
        try:
            old = read_notebook(path)
            if not is_outdated(old, lesson):
                continue
            current = read_notebook(NOTEBOOKS / lesson.file)
            carried = carry(old["cells"], current["cells"], retired_cells(ROOT, lesson.number))
            metadata = old["metadata"] | {"workbook": current["metadata"]["workbook"]}
            metadata.pop("widgets", None)
            kept = kept or new_folder_for_earlier_work(folder, f"{date.today()}_update")
            _replace(path, current | {"cells": carried.cells, "metadata": metadata}, kept)
        except (OSError, ValueError) as error:
            yield False, f"✗ {lesson.file} is left as it is: {error}"
        else:
            yield True, f"✓ {lesson.file}{_in_words(carried)}"
    if kept:
        yield True, f"\nThe old files are kept in {kept}"
        yield True, "Only what was saved has been carried over."
        yield True, "If a lesson is open, reload it from disk and restart its kernel."


def _replace(path: Path, notebook: dict[str, Any], kept: Path) -> None:
    """At every moment the learner's work is whole, under its own name."""
    partial = kept / f"{path.name}.partial"
    try:
        partial.write_bytes(notebook_bytes(notebook))
        (kept / path.name).write_bytes(path.read_bytes())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _in_words(carried: Carried) -> str:
    if not (carried.answers or carried.own):
        return ""
    words = f": with your answers ({carried.answers}) and your own or edited cells ({carried.own})."
    if carried.outdated:
        words += (
            f"\n    You had edited {carried.outdated} that the lesson has since changed. Yours now "
            "stands below the new one, so see whether you still want it."
        )
    return words


def carry(old: Sequence[Cell], current: Sequence[Cell], retired: Sequence[Cell]) -> Carried:
    """The current lesson, with the learner's cells in the places of, or beside, those it had."""
    given = {_text(cell) for cell in [*current, *retired]}
    retired_ids = {cell["id"] for cell in retired}
    places = _places(old, current, retired)
    carried = Carried(copy.deepcopy(list(current)))
    before: dict[int, list[Cell]] = {place: [] for place in range(len(current) + 1)}
    next_place = 0
    for number, cell in enumerate(old):
        is_given = _text(cell) in given
        if (place := places.get(number)) is not None:
            next_place = place + 1
            if not is_given or _text(cell) == _text(current[place]):
                carried.cells[place] = _kept(cell, current[place]["id"])
            if not is_given and current[place]["id"].startswith("answer-"):
                carried.answers += 1
            elif not is_given:
                carried.own += 1
            continue
        is_retired = cell.get("id") in retired_ids or _text(cell) in set(map(_text, retired))
        if is_retired:
            # Whatever followed it goes below the cells that have taken its place.
            later = (places[n] for n in range(number, len(old)) if n in places)
            next_place = next(later, len(current))
        if not (is_retired and is_given):
            before[next_place].append(_kept(cell, secrets.token_hex(4)))
            carried.own += bool(source_of(cell).strip())
            carried.outdated += is_retired
    lesson = [[*before[place], cell] for place, cell in enumerate(carried.cells)]
    carried.cells = [cell for cells in lesson for cell in cells] + before[len(current)]
    return carried


def _text(cell: Cell) -> tuple[str, str]:
    lines = (line.rstrip() for line in source_of(cell).strip().splitlines())
    return cell["cell_type"], "\n".join(lines)


def _places(
    old: Sequence[Cell], current: Sequence[Cell], retired: Sequence[Cell]
) -> dict[int, int]:
    """Which of the old cells is which of the current ones. Editors may lose or change ids."""
    from course_lib.course.statements import statements  # IPython is slow to import.

    def bound_by(cell: Cell) -> set[str]:
        found = statements(source_of(cell)) if cell["cell_type"] == "code" else ()
        return {name for statement in found for name in statement.binds}

    calls = [
        call
        for cell in current
        for s in statements(source_of(cell))
        if cell["id"].startswith("check-")
        for call in s.checks
    ]
    answer_names = {f"answer-{exercise_id}": name for exercise_id, name in calls}
    earlier_ids = {_text(cell): cell["id"] for cell in retired}
    places: dict[int, int] = {}
    for is_same in (
        lambda mine, theirs: mine.get("id") == theirs["id"],
        lambda mine, theirs: _text(mine) == _text(theirs),
        lambda mine, theirs: earlier_ids.get(_text(mine)) == theirs["id"],
        lambda mine, theirs: (
            theirs["id"] in answer_names and answer_names[theirs["id"]] in bound_by(mine)
        ),
    ):
        for place, theirs in enumerate(current):
            if place not in places.values():
                free = (
                    n for n, mine in enumerate(old) if n not in places and is_same(mine, theirs)
                )
                if (number := next(free, None)) is not None:
                    places[number] = place
    return places


def _kept(cell: Cell, cell_id: str) -> Cell:
    """Without its widgets, which have no kernel now. Each has a plain form beside it."""
    cell = copy.deepcopy(cell) | {"id": cell_id}
    for output in cell.get("outputs", []):
        output.get("data", {}).pop(WIDGET_VIEW, None)
    return cell
