"""`workbook check`."""

import json

import pytest

from course_lib.authoring.release import read_assignment
from course_lib.cli import main
from course_lib.course.lesson_files import ROOT
from tests.grading.helpers import WRONG_MEAN, grade, notebook, of_cells, write


def checked(capsys, file, code):
    capsys.readouterr()
    assert main(["check", str(file)]) == code
    return "".join(capsys.readouterr())


def test_it_gives_the_graders_score_and_writes_nothing(tmp_path, capsys):
    work = notebook(
        answer_masked_mean=WRONG_MEAN,
        check_masked_mean="print('passed')",
        after=["raise ValueError('\\x1b[2J')"],
    )
    folder = write(tmp_path / "in", {"mine.ipynb": work})
    before = (folder / "mine.ipynb").read_bytes()
    said = checked(capsys, folder / "mine.ipynb", 1)
    assert "✗ masked-mean" in said and said.count("✓") == 6 and "6 of 7 points" in said
    assert "ValueError:  [2J" in said
    assert grade(folder, tmp_path / "out")["mine"]["score"] == "6"
    assert [path.read_bytes() for path in folder.iterdir()] == [before]


@pytest.mark.parametrize("name", [0, "00_start_here.ipynb"])
def test_a_lessons_number_or_name_will_do(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write(tmp_path, {"my-workbook/00_start_here.ipynb": notebook("00")}))
    assert "1 of 1 points" in checked(capsys, name, 0)


def test_a_module_is_used_if_it_is_there_and_named_if_it_is_not(tmp_path, capsys):
    answer = "from helpers import up\ndef count_batches(n, size):\n    return up(n / size)"
    write(tmp_path, {"a.ipynb": notebook("00", answer_count_batches=answer)})
    said = checked(capsys, tmp_path / "a.ipynb", 1)
    assert "`up` did not run here: ModuleNotFoundError" in said and "set aside for review" in said
    write(
        tmp_path, {"helpers.py": b"from more import up", "more.py": b"from math import ceil as up"}
    )
    assert "helpers.py, more.py. Hand that in" in checked(capsys, tmp_path / "a.ipynb", 0)


@pytest.mark.parametrize("cold", ["", "1"])
def test_a_kernel_that_cannot_start_gives_its_cause(cold, tmp_path, monkeypatch, capsys):
    write(tmp_path, {"a.ipynb": notebook(), "torch.py": b"raise SystemExit('no room for torch')"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("WORKBOOK_COLD_KERNELS", cold)
    said = checked(capsys, tmp_path / "a.ipynb", 1)
    assert "0 of 7 points so far" in said and "no room for torch" in said


def test_an_instructors_handout_is_checked_with_the_files_beside_it(tmp_path, capsys):
    source = ROOT / "examples" / "pairs" / "pairs.py"
    main(["release", str(source), "--out", str(tmp_path)])
    work = json.loads((tmp_path / "pairs.ipynb").read_bytes())
    (cell,) = (cell for cell in work["cells"] if cell["id"] == "answer-pair-collate")
    cell["source"] = read_assignment(source).worked[cell["id"]]
    said = checked(capsys, write(tmp_path, {"pairs.ipynb": work}) / "pairs.ipynb", 1)
    assert "pairs: 3 of 5 points" in said and "○ wasted-share" in said
    assert "Hand that in" not in said
    (tmp_path / "pairs_checks.pt").unlink()
    assert "pairs_checks.pt must be beside" in checked(capsys, tmp_path / "pairs.ipynb", 2)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ipynb", b'{"cells": [', "damaged"),
        ("a.py", b"print(1)", "not one notebook"),
        ("a.ipynb", of_cells("print(1)"), "matches no one lesson"),
    ],
)
def test_what_could_not_be_graded_is_said_in_a_line(name, content, cause, tmp_path, capsys):
    said = checked(capsys, write(tmp_path, {name: content}) / name, 2)
    assert cause in said and len(said.splitlines()) == 1
