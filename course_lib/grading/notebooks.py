"""Reads the code out of a submitted notebook, however it was saved."""

import json
import re
from typing import Any, NamedTuple

from course_lib.grading.text import BOM, decode


class Unreadable(ValueError):
    """The message is the cause, for the gradebook's note."""


class Cell(NamedTuple):
    id: str
    source: str


def looks_like_notebook(start: bytes) -> bool:
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return text.startswith(b"{") and bool(re.search(rb'"(cells|worksheets|nbformat)"', text))


def read_cells(data: bytes) -> list[Cell]:
    """Not with nbformat, which refuses or repairs many files that Jupyter itself opens."""
    text = decode(data)[0].lstrip(BOM).rstrip("\0\x1a \r\n")
    if not text.strip():
        raise Unreadable("the file is empty")
    if text.lstrip().startswith("<"):
        raise Unreadable("it is a web page saved under a notebook's name")
    try:
        notebook = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        if "\n<<<<<<< " in text:
            raise Unreadable("it holds unresolved merge conflicts") from None
        raise Unreadable(f"it is damaged or cut short ({error})") from None
    try:
        sheets = notebook.get("worksheets") or [notebook]  # formats 3 and 4
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        return [_cell(cell) for cell in cells if cell.get("cell_type") == "code"]
    except (AttributeError, KeyError, TypeError):
        raise Unreadable("it is JSON, but not a notebook") from None


def _cell(cell: dict[str, Any]) -> Cell:
    source = cell.get("source", cell.get("input")) or ""
    if not isinstance(source, str):
        # Format 2 stores lines without their ends.
        has_ends = len(source) < 2 or any(line.endswith(("\n", "\r")) for line in source)
        source = ("" if has_ends else "\n").join(source)
    source = re.sub(r"\r\n?", "\n", source).encode("utf-8", "replace").decode()
    return Cell(str(cell.get("id", "")), source)
