"""Reads the code out of a submitted notebook."""

import json
import re
from typing import Any, NamedTuple


class Unreadable(ValueError):
    """The message is the cause, for the gradebook's note."""


class CodeCell(NamedTuple):
    id: str
    source: str


class Notebook(NamedTuple):
    cells: list[CodeCell]
    lesson: str = ""  # what its metadata says that it is
    python: tuple[int, ...] = ()  # the version that it last ran on


def looks_like_notebook(start: bytes) -> bool:
    return bool(re.match(rb'[^\w"]{0,20}\{.*"(cells|worksheets|nbformat)"', start, re.DOTALL))


def stored_cells(data: bytes) -> tuple[Any, list[Any]]:
    """The JSON and its cells. nbformat refuses or repairs many files that Jupyter itself opens."""
    try:
        stored = json.loads(data, strict=False)
    except (ValueError, RecursionError) as error:
        raise Unreadable(_why_not_json(data, error)) from None
    sheets = stored.get("worksheets") or [stored]  # formats 3 and 4
    return stored, [cell for sheet in sheets for cell in sheet["cells"]]


def read_notebook(data: bytes) -> Notebook:
    try:
        stored, cells = stored_cells(data)
        code = [
            CodeCell(str(cell.get("id", "")), cell_source(cell))
            for cell in cells
            if cell.get("cell_type") == "code"
        ]
    except (AttributeError, KeyError, TypeError):
        raise Unreadable("it is JSON, but not a notebook") from None
    version = re.findall(r"\d{1,3}", _metadata(stored, "language_info", "version"))
    return Notebook(code, _metadata(stored, "workbook", "lesson"), tuple(map(int, version[:2])))


def _why_not_json(data: bytes, error: Exception) -> str:
    if not data.strip():
        return "the file is empty"
    if re.match(rb"\W*<(!doctype|html)", data[:100], re.IGNORECASE):
        return "it is a web page saved under a notebook's name"
    if b"\n<<<<<<< " in data:
        return "it holds unresolved merge conflicts"
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text, as a notebook must be; save it as UTF-8, and grade it again"
    return f"it is damaged or cut short ({error})"


def _metadata(stored: Any, section: str, key: str) -> str:
    try:
        value = stored["metadata"][section][key]
    except (KeyError, TypeError):
        return ""
    return value[:100] if isinstance(value, str) else ""


def cell_source(cell: dict[str, Any]) -> str:
    source = cell.get("source", cell.get("input")) or ""
    if not isinstance(source, str):
        # Format 2 stores lines without their ends.
        has_ends = len(source) < 2 or any(line.endswith(("\n", "\r")) for line in source)
        source = ("" if has_ends else "\n").join(source)
    return re.sub(r"\r\n?", "\n", source).encode("utf-8", "replace").decode()
