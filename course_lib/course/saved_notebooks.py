"""A lesson as a file: the learner's copy, and the cells that earlier versions of it had."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

FORMAT = 1
RETIRED_FORMAT = 1
Cell = dict[str, Any]
IGNORE_OUTPUT = "nbval-ignore-output"
INSTALLED_CELL = "is-installed"
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_IS_INSTALLED = """\
# Run this first: it checks that the workbook is installed.
from importlib.util import find_spec

if not getattr(find_spec("course_lib"), "origin", None):
    raise ModuleNotFoundError(
        "This kernel does not have the Batching Workbook (course_lib).\\n"
        "On your own machine: run `python3 start.py` in its folder, and use its .venv.\\n"
        "On Colab or a hub: run `%pip install` with its folder, wheel or git+URL, "
        "then restart the kernel."
    )"""


def new_cell(kind: str, name: str, source: str, tags: Sequence[str] = ()) -> Cell:
    cell: Cell = {"cell_type": kind, "id": name, "source": source}
    cell["metadata"] = {"tags": list(tags)} if tags else {}
    if kind == "code":
        cell |= {"execution_count": None, "outputs": []}
    return cell


def id_for(source: str, occurrence: int = 1) -> str:
    """A plain cell is named by its content, so that adding one does not rename those below it."""
    return hashlib.sha256(f"{occurrence} {source}".encode()).hexdigest()[:8]


def installed_cell() -> Cell:
    folded = {"jupyter": {"source_hidden": True}}
    return new_cell("code", INSTALLED_CELL, _IS_INSTALLED) | {"metadata": folded}


def notebook_metadata(lesson: str) -> dict[str, Any]:
    return {
        "kernelspec": dict(KERNEL),
        "language_info": {"name": "python"},
        "workbook": {"format": FORMAT, "lesson": lesson},
    }


def source_of(cell: Cell) -> str:
    return "".join(cell["source"])


def prompts_in(cells: Sequence[Cell]) -> dict[str, str]:
    """By the id of each exercise and question, the text that stands above its cells."""
    prompts, above = {}, ""
    for cell in cells:
        kind, _, name = cell["id"].partition("-")
        if kind == "answer":
            prompts[name] = above
        elif cell["cell_type"] == "markdown" and kind != "question":
            above = source_of(cell)
    return prompts


def read_notebook(path: Path) -> dict[str, Any]:
    """Raises OSError or ValueError unless it is one."""
    try:
        notebook = json.loads(path.read_bytes())
        notebook["metadata"] = {**notebook.get("metadata", {})}
        for cell in notebook["cells"]:
            texts = cell["cell_type"], source_of(cell), cell.get("id", "")
            outputs = [output.get("data", {}) for output in cell.get("outputs", [])]
            if not all(isinstance(text, str) for text in texts):
                raise TypeError("a cell's type or id is not text")
            if not all(isinstance(data, dict) for data in outputs):
                raise TypeError("an output holds no data")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError("it is damaged, or is not a notebook") from None
    return notebook


def notebook_bytes(notebook: dict[str, Any]) -> bytes:
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
    return text.encode("utf-8", "backslashreplace")  # Half an emoji becomes its JSON escape.


def _retired_file(root: Path, number: str) -> Path:
    return root / "solutions" / "source" / "retired" / f"{number}.json"


def retired_cells(root: Path, number: str) -> list[Cell]:
    """Those that a learner's older copy may still hold, and that are not the learner's work."""
    path = _retired_file(root, number)
    return json.loads(path.read_bytes())["cells"] if path.is_file() else []


def retire(root: Path, number: str, old: Sequence[Cell], new: Sequence[Cell]) -> None:
    def plain(cells: Sequence[Cell]) -> list[Cell]:
        return [{"id": c["id"], "cell_type": c["cell_type"], "source": source_of(c)} for c in cells]

    known, current = retired_cells(root, number), plain(new)
    cells = known + [cell for cell in plain(old) if cell not in known]
    cells = [cell for cell in cells if cell not in current]
    if cells != known:
        path = _retired_file(root, number)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(notebook_bytes({"format": RETIRED_FORMAT, "cells": cells}))
