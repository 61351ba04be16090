"""Runs a cell of an assignment's source, with what it needs of the cells above and nothing else.

The grader picks from a student's notebook in the same way, so the two see the same names.
"""

import ast
import contextlib
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from course_lib.checking.authors import AUTHORS_MARK, authors_place, file_and_line
from course_lib.checking.verdict import Verdict
from course_lib.common.words import summary
from course_lib.course.statements import ANY_NAME, Statement, needed_for, statements

# An assignment's exercises are not loaded here, and its worked answers are taken to pass.
_STAND_INS = {
    "check": lambda exercise_id, answer: Verdict(exercise_id, "passed", ""),
    "yours_or_worked": lambda exercise_id, answer: answer,
}


def _new_namespace() -> dict[str, Any]:
    # As __main__, so that what it defines reaches spawned workers as a cell's would.
    return {"__name__": "__main__", AUTHORS_MARK: True, **_STAND_INS}


class WorkedCodeError(ValueError):
    """Its text starts with the file and the line. `__cause__` is what was raised there."""


@dataclass(frozen=True)
class WorkedCode:
    cells: Mapping[str, str]  # by id, in the notebook's order
    file: str
    lines: Mapping[str, Sequence[int]]  # for each line of a cell, its number in the file

    def names_after(self, cell_id: str) -> dict[str, Any]:
        ids = list(self.cells)
        above = [pair for other in ids[: ids.index(cell_id)] for pair in self._numbered(other)]
        own = list(self._numbered(cell_id))
        imports = [pair for other in ids for pair in self._numbered(other) if pair[0].is_import]
        found = [*imports, *above, *own]
        needed = needed_for([s for s, _ in found], [s for s, _ in own], {ANY_NAME})
        return self._run([pair for pair in found if pair[0] in needed], _new_namespace())

    def cell_by_cell(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Runs all of the author's cells, and yields each one's id with the names so far."""
        names = _new_namespace() | {"display": print}
        for cell_id in self.lines:
            yield cell_id, self._run(list(self._numbered(cell_id)), names)

    def _numbered(self, cell_id: str) -> Iterator[tuple[Statement, Sequence[int]]]:
        """Each statement that can run outside a notebook, with the file's lines from its first."""
        cell, position = self.cells[cell_id], 0
        for statement in statements(cell):
            start = cell.find(statement.source, position)
            if start >= 0:
                position = start + len(statement.source)
            else:  # It was rewritten, as an import of several names is.
                start = max(cell.find(min(statement.binds, default=""), position), position)
            if not statement.is_for_reader and "get_ipython" not in statement.uses:
                yield statement, self.lines.get(cell_id, [])[cell.count("\n", 0, start) :]

    def _run(
        self, numbered: Sequence[tuple[Statement, Sequence[int]]], names: dict[str, Any]
    ) -> dict[str, Any]:
        for statement, lines in numbered:
            try:
                with contextlib.redirect_stdout(io.StringIO()):
                    exec(self._compiled(statement.source, lines), names)
            except (Exception, SystemExit) as error:
                place = authors_place(error) or file_and_line(self.file, next(iter(lines), None))
                raise WorkedCodeError(f"{place}: {summary(error)}") from error
            if statement.source.startswith("from course_lib import "):
                for name, stand_in in _STAND_INS.items():
                    if statement.binds & {name, ANY_NAME}:
                        names[name] = stand_in
        return names

    def _compiled(self, source: str, lines: Sequence[int]) -> Any:
        """Blank lines stand for the markers, so that an error has its line in the author's file."""
        padded: list[str] = []
        for index, text in enumerate(source.split("\n")):
            if index < len(lines):
                padded += [""] * (lines[index] - 1 - len(padded))
            padded.append(text)
        return compile(
            ast.parse("\n".join(padded), self.file), self.file, "exec", dont_inherit=True
        )
