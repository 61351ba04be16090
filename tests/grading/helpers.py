import csv
import io
import json
import zipfile

from course_lib._lesson_files import NOTEBOOKS, SOLUTIONS, lesson_file
from course_lib.cli import main

WRONG_MEAN = "def masked_mean(x, mask):\n    return x.mean(1)"


def code(source):
    return {"cell_type": "code", "source": source, "metadata": {}, "outputs": []}


def notebook(lesson="06", solved=True, before=(), after=(), **replaced):
    """`replaced` maps cell ids, with underscores, to new sources. `{}` stands for the old one."""
    stored = json.loads(lesson_file(SOLUTIONS if solved else NOTEBOOKS, lesson).read_bytes())
    for cell in stored["cells"]:
        if cell["cell_type"] == "code":
            cell["outputs"] = []
        if (source := replaced.pop(cell["id"].replace("-", "_"), None)) is not None:
            cell["source"] = source.replace("{}", "".join(cell["source"]))
    assert not replaced
    set_up = [i for i, cell in enumerate(stored["cells"]) if cell["cell_type"] == "code"][1]
    stored["cells"][set_up + 1 : set_up + 1] = map(code, before)
    stored["cells"] += map(code, after)
    return stored


def of_cells(*sources):
    return {"cells": list(map(code, sources)), "nbformat": 4, "nbformat_minor": 0, "metadata": {}}


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name, (2026, 1, 1, 0, 0, 0)), as_bytes(content), 8)
    return data.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def grade(path, out, *options):
    assert main(["grade", str(path), "--out", str(out), *map(str, options)]) == 0
    return {row["student"]: row for row in table(out / "grades.csv")}
