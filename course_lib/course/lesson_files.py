"""Finds the generated notebooks, in a checkout or in the installed package."""

import ast
import json
import linecache
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "_lessons" if (_PACKAGE / "_lessons").is_dir() else _PACKAGE.parent
NOTEBOOKS = ROOT / "notebooks"
SOLUTIONS = ROOT / "solutions"
HUNT_ID = r"hunt-[a-z]+-(?:[0-9a-f]{4}|\d\d)"  # as a pattern, which needs no hunt to be loaded
DRAW = "draw_your_hunts"  # the notebook of a handout in which a student does that
WARM_UP = "00a"  # Nobody is sent there who has not begun it.


def is_ours(folder: Path) -> bool:
    """Whether it holds the generated notebooks, which a build or an update replaces."""
    return folder.resolve() in (NOTEBOOKS, SOLUTIONS)


def number_of(name: str) -> str:
    """A lesson's number, such as "06" or "00a", from the name of its file."""
    return name.partition("_")[0]


@dataclass(frozen=True)
class Outline:
    """What can be known of a lesson without importing torch."""

    number: str
    file: str
    title: str
    exercise_ids: tuple[str, ...]
    edition: str  # changes whenever a cell does


@cache
def outlines() -> list[Outline]:
    found = []
    for path in sorted(NOTEBOOKS.glob("[0-9][0-9]*.ipynb")):
        notebook = json.loads(path.read_bytes())
        cells, edition = notebook["cells"], notebook["metadata"]["workbook"].get("edition", "")
        title = "".join(cells[0]["source"]).partition("\n")[0].lstrip("# ").replace("`", "")
        ids = [c["id"].removeprefix("check-") for c in cells if c["id"].startswith("check-")]
        found.append(Outline(number_of(path.name), path.name, title, tuple(ids), edition))
    return found


def find_lesson(wanted: str) -> Outline:
    """By its number, with or without the 0, or by its file's name."""
    name = Path(wanted).name.removesuffix(".ipynb")
    for lesson in outlines():
        if name.zfill(2) in (lesson.number, Path(lesson.file).stem) and name:
            return lesson
    if hunt := re.match(HUNT_ID, name):
        raise ValueError(f"That is a hunt. `workbook hunt --topic {hunt[0]}` writes a fresh copy.")
    last = outlines()[-1].number
    raise ValueError(f"There is no lesson {wanted!r}. Give a number from 00 to {last}.")


def lesson_file(folder: Path, lesson: str) -> Path:
    found = sorted(folder.glob(f"{lesson}_*.ipynb"))
    if not found:
        raise FileNotFoundError(f"There is no lesson {lesson} in {folder}.")
    return found[0]


@cache
def code_cells(folder: Path, lesson: str) -> dict[str, str]:
    """By cell id."""
    cells = json.loads(lesson_file(folder, lesson).read_bytes())["cells"]
    return {cell["id"]: "".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"}


def worked_source(lesson: str, exercise_id: str) -> str:
    return code_cells(SOLUTIONS, lesson)[f"answer-{exercise_id}"]


def run_answer(lesson: str, source: str, filename: str) -> dict[str, Any]:
    return run_with_imports(source, code_cells(SOLUTIONS, lesson).values(), filename)


def imports_in(cell: str) -> list[ast.Import | ast.ImportFrom]:
    try:
        return [
            node for node in ast.parse(cell).body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
    except SyntaxError:  # An assignment's cell may hold magics.
        return []


def run_with_imports(source: str, cells: Iterable[str], filename: str) -> dict[str, Any]:
    """Runs an answer's cell with those imports of `cells` that it uses, and nothing else."""
    tree = ast.parse(source)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    # As __main__, so that what it defines reaches spawned workers as a cell's would.
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for node in (node for cell in cells for node in imports_in(cell)):
        node.names = [a for a in node.names if (a.asname or a.name).split(".")[0] in used]
        if node.names:
            exec(ast.unparse(node), namespace)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(tree, filename, "exec", dont_inherit=True), namespace)
    return namespace
