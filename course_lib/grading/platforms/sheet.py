"""A CSV file whose fields are kept as written, quotes and all, which the csv module cannot do."""

import re
from pathlib import Path

from course_lib.grading.text import BOM, DELIMITERS, read_table


class Sheet:
    def __init__(self, name: str, text: str, delimiter: str, encoding: str, mark: bytes) -> None:
        self.name, self.delimiter = name, delimiter
        self._encoding, self._mark = encoding, mark
        self._fields: list[list[str]] = [[]]
        self._ends: list[str] = []
        separator = re.escape(delimiter)
        pattern = rf'( *"(?:[^"]|"")*+" *|[^{separator}\r\n]*)({separator}|\r\n?|\n|\Z)'
        for field, end in re.findall(pattern, text):
            self._fields[-1].append(field)
            if end != delimiter:
                self._ends.append(end)
                self._fields.append([])
        self.lines = [[_unquoted(field) for field in line] for line in self._fields[:-1]]

    def cell(self, line: int, column: int | None) -> str:
        return "" if column is None else "".join(self.lines[line][column : column + 1])

    def column(self, header: int, *names: str) -> int | None:
        """The place of the first of `names` that the line has, in any case."""
        found = [_folded(name) for name in self.lines[header]]
        return next((found.index(n) for n in map(_folded, names) if n in found), None)

    def header_with(self, *names: str) -> int | None:
        wanted = set(map(_folded, names))
        lines = enumerate(self.lines[:50])
        return next((i for i, line in lines if wanted <= set(map(_folded, line))), None)

    def lines_below(self, header: int) -> list[int]:
        return [i for i in range(header + 1, len(self.lines)) if any(self.lines[i])]

    def set_cell(self, line: int, column: int, text: str) -> None:
        fields, cells = self._fields[line], self.lines[line]
        fields += [""] * (column + 1 - len(fields))
        cells += [""] * (column + 1 - len(cells))
        is_quoted = set(text) & {self.delimiter, *'"\r\n'} or fields[column].startswith('"')
        fields[column] = '"{}"'.format(text.replace('"', '""')) if is_quoted else text
        cells[column] = _unquoted(fields[column])  # as it will be read back

    def add_line(self) -> int:
        """Below the last that holds anything. Returns its index."""
        index = next(i for i in reversed(range(len(self.lines))) if any(self.lines[i])) + 1
        end = self._ends[0] or "\r\n"
        self._ends[index - 1] = self._ends[index - 1] or end
        self._fields.insert(index, [""])
        self.lines.insert(index, [""])
        self._ends.insert(index, end)
        return index

    def as_bytes(self) -> bytes:
        """The file's own, but for the cells that were set."""
        lines = (self.delimiter.join(fields) + end for fields, end in zip(self._fields, self._ends))
        return self._mark + "".join(lines).encode(self._encoding, "surrogateescape")


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _unquoted(field: str) -> str:
    field = field.strip()
    is_quoted = len(field) > 1 and field[0] == field[-1] == '"'
    return field[1:-1].replace('""', '"').strip() if is_quoted else field


def readings(path: Path, encoding: str, option: str = "--roster-encoding") -> list[Sheet]:
    """The file split at each delimiter that it holds. The right one is where the headers appear."""
    text, used = read_table(path, encoding, option)
    mark = BOM.encode(used, "ignore")
    with path.open("rb") as file:
        mark = mark if file.read(len(mark)) == mark else b""
    delimiters = [delimiter for delimiter in DELIMITERS if delimiter in text] or [","]
    return [Sheet(path.name, text, delimiter, used, mark) for delimiter in delimiters]
