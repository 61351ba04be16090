"""Finds the generated notebooks, in a checkout or in the installed package."""

import ast
import json
import linecache
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "_lessons" if (_PACKAGE / "_lessons").is_dir() else _PACKAGE.parent
NOTEBOOKS = ROOT / "notebooks"
SOLUTIONS = ROOT / "solutions"


@cache
def _solution_cells(lesson: str) -> dict[str, str]:
    found = sorted(SOLUTIONS.glob(f"{lesson}_*.ipynb"))
    if not found:
        raise FileNotFoundError(f"The solutions for lesson {lesson} are not in {SOLUTIONS}.")
    cells = json.loads(found[0].read_text(encoding="utf-8"))["cells"]
    return {cell["id"]: "".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"}


def worked_source(lesson: str, exercise_id: str) -> str:
    return _solution_cells(lesson)[f"answer-{exercise_id}"]


def run_answer(lesson: str, source: str, filename: str) -> dict[str, Any]:
    """Runs an answer's cell with the lesson's imports that it uses, and nothing else."""
    tree = ast.parse(source)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    # As __main__, so that what it defines reaches spawned workers as a cell's would.
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for cell in _solution_cells(lesson).values():
        for node in ast.parse(cell).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                node.names = [a for a in node.names if (a.asname or a.name).split(".")[0] in used]
                if node.names:
                    exec(ast.unparse(node), namespace)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(tree, filename, "exec", dont_inherit=True), namespace)
    return namespace
