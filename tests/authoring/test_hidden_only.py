"""Exercises that are judged at grading only, and the example that has two of them."""

import json
import shutil
import subprocess
import sys

import pytest
import torch

from course_lib import check, judge, load_checks
from course_lib.authoring.packing import handout_files
from course_lib.authoring.reading import read_assignment
from course_lib.cli import main
from course_lib.course.lesson_files import ROOT
from course_lib.display import output
from course_lib.learner.api import CheckNotPassed
from tests.authoring.helpers import answer, exercise, value
from tests.grading.helpers import grade, of_cells, table, write

EXAMPLE = ROOT / "examples" / "windows"


@pytest.fixture
def source(write_source):
    return write_source(
        answer("return n + 1") + value("271828", "g"),
        exercise("hidden=True") + exercise("hidden=True, is_value=True", "g"),
        "def cases(rng):\n    yield {'n': 31415}\n    yield {'n': 0}\nHIDDEN_CASES = {'f': cases}",
    )


def test_at_home_it_neither_passes_nor_fails_a_run(source, monkeypatch):
    files = handout_files(read_assignment(source), [])
    assert set(files) == {"hw.ipynb", "hw_checks.py"}
    assert not any(b"31415" in text or b"271828" in text for text in files.values())

    def untouched(n):
        raise NotImplementedError

    def partly_written(n):
        if n >= 0:
            return n + 1
        raise NotImplementedError

    load_checks(source.with_name("hw_checks.py"))
    monkeypatch.setattr(output, "is_under_nbval", lambda: True)
    for verdict in (check("f", partly_written), check("g", 271828), check("g", 0)):
        assert not verdict.passed and "judged at grading" in verdict.message
    assert judge("f", 3).mistake == "not-callable"
    for name, blank in (("f", untouched), ("g", ...)):
        with pytest.raises(CheckNotPassed, match="not attempted yet"):
            check(name, blank)


def test_grading_judges_it_and_tells_nothing_of_its_cases(source, tmp_path):
    def work(body, number):
        checks = 'load_checks("hw_checks.py")', 'check("f", f)', 'check("g", g)'
        return of_cells(checks[0], f"def f(n):\n    {body}", f"g = {number}", *checks[1:])

    students = {
        "right": work("return sum([n, 1])", "271828\nsum = 0"),
        "loud": work("print(n); raise ValueError(f'got {n}')", 1),
        "lacking": work("import no_such_module", "..."),
    }
    folder = write(tmp_path / "in", {f"{name}.ipynb": made for name, made in students.items()})
    rows = grade(folder, tmp_path / "out", "--assignment", source)
    assert [rows[name]["score"] for name in students] == ["2", "0", ""]
    assert "ModuleNotFoundError" in rows["lacking"]["note"]
    pages = {n: (tmp_path / "out" / rows[n]["feedback"]).read_text("utf-8") for n in students}
    assert pages["loud"].count("does not pass its hidden check") == 2
    assert "31415" not in pages["loud"] and "271828" not in pages["loud"]
    assert "2 cases" not in pages["right"] and "not attempted yet" in pages["lacking"]


@pytest.mark.slow
def test_the_example_from_release_to_grades(tmp_path, capsys, monkeypatch):
    course, handout = shutil.copytree(EXAMPLE, tmp_path / "course"), tmp_path / "handout"
    assert (
        main(["release", "--homework", str(course / "homework.toml"), "--out", str(handout)]) == 0
    )
    said = capsys.readouterr().out
    assert "Warning" not in said and said.count("windows.py, line") <= 2
    monkeypatch.chdir(course)
    assignment = read_assignment(course / "windows.py")
    assert [q.points for q in assignment.questions] == [4, 2]
    assert sum(e.points for e in assignment.exercises()) == 9
    handed_out = b"".join(path.read_bytes() for path in handout.iterdir())
    assert b"Neighbouring" not in handed_out and b"plt.plot" not in handed_out
    stored = torch.load(handout / "windows_checks.pt", weights_only=True)
    assert set(stored["cases"]) == {"sliding-windows", "naive-error"}

    crop = "import random\ndef random_crop(window, size):\n"
    crop += "    return random.choice(list(window.unfold(0, size, 1)))"
    answers = assignment.worked | {"answer-random-crop": crop}
    notebook = json.loads((handout / "windows.ipynb").read_bytes())
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell["source"] = answers[cell["id"]]
    write(handout, {"mine.ipynb": notebook})
    at_home = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", "mine.ipynb"]
    subprocess.run(at_home, cwd=handout, check=True)
    assert main(["check", str(handout / "mine.ipynb")]) == 0
    said = capsys.readouterr().out
    assert "windows: 7 of 7 points" in said and said.count("✓") == 3
    assert "Judged at grading, and not in that figure: split-by-time, batch-count." in said
    assert "Marked by hand, and not in that figure: why-not-shuffle, daily-cycle." in said

    grade(handout / "mine.ipynb", tmp_path / "out", "--homework", course / "homework.toml")
    statuses = [line["status"] for line in table(tmp_path / "out" / "exercises.csv")]
    assert statuses.count("passed") == 5
