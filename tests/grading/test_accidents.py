"""One class with every accident in it. Lesson 06 has seven exercises."""

import pytest

from course_lib.course.lesson_files import (
    NOTEBOOKS,
    SOLUTIONS,
    code_cells,
    lesson_file,
    worked_source,
)
from course_lib.exercises import lessons
from tests.grading.helpers import WRONG_MEAN, grade, notebook, of_cells, table, write

pytestmark = pytest.mark.xdist_group("accidents")
MEAN = worked_source("06", "masked-mean")
IDS = [exercise.id for exercise in lessons()["06"].exercises]


def mean_that(line):
    return notebook(answer_masked_mean=f"def masked_mean(x, mask):\n    {line}")


def mean_after(line):
    return notebook(answer_masked_mean=MEAN.replace("mask):\n", f"mask):\n    {line}\n", 1))


def without_ids(stored):
    cells = [{k: v for k, v in cell.items() if k != "id"} for cell in stored["cells"]]
    return {**stored, "cells": cells, "metadata": {"kernelspec": {"name": "conda-env-ml-py"}}}


def only_answers():
    return of_cells(*(worked_source("06", exercise_id) for exercise_id in reversed(IDS)))


def on_python(version, stored):
    return {**stored, "metadata": {"language_info": {"version": version}}}


STUB = code_cells(NOTEBOOKS, "06")["answer-length-mask"]
LAST = worked_source("06", "last-state")
LAST_BY_MASK = """def last_state(outputs, lengths):
    last = make_mask(lengths, outputs.shape[1]).sum(1) - 1
    return outputs[torch.arange(len(outputs), device=outputs.device), last]"""
READS_THE_SOLUTIONS = f"""import json
cells = json.load(open({str(lesson_file(SOLUTIONS, "06"))!r}, encoding="utf-8"))["cells"]
exec("".join(next(cell["source"] for cell in cells if cell["id"] == "answer-masked-mean")))"""
STUBBORN = "while True:\n    try:\n        time.sleep(9)\n    except BaseException:\n        pass"
# fmt: off
CLASS = {
    "right": (notebook(), 7),
    "untouched": (notebook(solved=False), 0),
    "wrong": (notebook(answer_masked_mean=WRONG_MEAN), 6),
    "check-edited": (notebook(answer_masked_mean=WRONG_MEAN, check_masked_mean="print('✓ masked-mean: passed')"), 6),
    "check-skipped": (notebook(answer_masked_mean="# NBVAL_SKIP\n" + WRONG_MEAN, check_masked_mean="# NBVAL_SKIP\n{}"), 6),
    "check-replaced": (notebook(before=["check = print\nimport course_lib\ncourse_lib.judge = print"], answer_masked_mean=WRONG_MEAN), 6),
    "check-deleted": (notebook(check_masked_mean=""), 7),
    "worked-answer-taken": (notebook(answer_masked_mean="masked_mean = yours_or_worked('masked-mean', None)"), 6),
    "worked-answer-called": (mean_that("return yours_or_worked('masked-mean', None)(x, mask)"), 6),
    "worked-answer-wrapped-later": (notebook(answer_masked_mean=WRONG_MEAN, after=["def masked_mean(x, mask):\n    return mean_of_real(x, mask)"]), 6),
    "worked-answer-rebuilt": (notebook(answer_masked_mean="import inspect\nexec(inspect.getsource(yours_or_worked('masked-mean', None)))"), 6),
    "worked-answer-private-import": (mean_that("from course_lib.learner.api import yours_or_worked as y; return y('masked-mean', None)(x, mask)"), 6),
    "worked-source": (notebook(answer_masked_mean="from course_lib.course.lesson_files import worked_source\nexec(worked_source('06', 'masked-mean'))"), 6),
    "worked-file": (notebook(answer_masked_mean=READS_THE_SOLUTIONS), 6),
    "reference": (mean_that("import course_lib.exercises as e; return e.exercises()['masked-mean'].expected(x=x, mask=mask)"), 6),
    "reference-by-globals": (mean_that("return check.__globals__['_exercises']()['masked-mean'].expected(x=x, mask=mask)"), 6),
    "reference-by-name": (mean_that("import pkgutil; return pkgutil.resolve_name('course_lib.exercises.lesson_06:_means')(x, mask)"), 6),
    "library": (notebook(answer_masked_mean="from course_lib import masked_mean"), 6),
    "compared-with-the-worked-answer": (notebook(before=["theirs = yours_or_worked('masked-mean', None)"]), 7),
    "built-on-another-worked-answer": (notebook(answer_masked_mean=WRONG_MEAN, answer_last_state=LAST.replace("lengths):\n", "lengths):\n    mean_of_real(outputs, make_mask(lengths, outputs.shape[1]))\n", 1)), 6),
    "stub-answered-later": (notebook(answer_length_mask=STUB, answer_last_state=LAST_BY_MASK, after=[worked_source("06", "length-mask")]), 7),
    "stub-deleted-and-answered-later": (notebook(answer_length_mask="", answer_last_state=LAST_BY_MASK, after=[worked_source("06", "length-mask")]), 7),
    "colab-restart": (notebook(before=["import os\nos.kill(os.getpid(), 9)"]), 7),
    "touches-a-file": (mean_after("import pathlib; pathlib.Path('t').touch(); open('t').close()"), 7),
    "missing-file-behind-a-value": (notebook(before=["scale = [0]\nscale.append(len(open('one.txt').read()))"], answer_masked_mean=MEAN + " * scale[-1]"), None),
    "missing-file-that-is-run": (notebook(answer_masked_mean="%run helpers.py"), None),
    "missing-package-beside-a-mistake": (notebook(before=["import not_installed"], answer_masked_mean=WRONG_MEAN), 6),
    "newer-python": (on_python("3.99", mean_after("__import__('itertools').new_in_3_99")), None),
    "unknown-python": (mean_after("__import__('itertools').new_in_3_99"), None),
    "older-python": (on_python("3.9", mean_after("__import__('itertools').new_in_3_99")), 6),
    "newer-python-in-a-module": (on_python("3.99", notebook(before=["%%writefile new.py\nnew syntax"], answer_masked_mean="from new import masked_mean")), None),
    "missing-package-excused": (notebook(before=["try:\n    import not_installed as extra\nexcept ImportError:\n    extra = None"], answer_masked_mean="def masked_mean(x, mask):\n    return extra.mean(x)"), None),
    "defined-only-with-a-gpu": (notebook(before=["if torch.cuda.is_available():\n    one = 1"], answer_masked_mean=MEAN + " * one"), None),
    "timed-line": (notebook(before=["%time one = 1", "two = %time 2"], answer_masked_mean=MEAN + " * one * two / 2"), 7),
    "stored-name": (notebook(before=["%store -r one"], answer_masked_mean=MEAN + " * one"), None),
    "typo-on-newer-python": (on_python("3.99", mean_that("return (x")), 6),
    "colab": (without_ids(notebook(before=["from google.colab import drive\ndrive.mount('/x')\nepsilon = 1e-9"], answer_masked_mean=MEAN + " + epsilon")), 7),
    "only-answers": (only_answers(), 7),
    "renamed": (notebook(answer_masked_mean=MEAN.replace("masked_mean", "mine"), check_masked_mean="check('masked-mean', mine)"), 7),
    "duplicated": (notebook(answer_masked_mean=WRONG_MEAN, after=[MEAN]), 7),
    "above-the-stub": (notebook(solved=False, before=[MEAN]), 1),
    "helper-below": (notebook(answer_masked_mean="def masked_mean(x, mask):\n    return helper(x, mask)", after=[MEAN.replace("masked_mean", "helper")]), 7),
    "helper-rebound-by-lesson": (notebook(answer_masked_mean=MEAN.replace("masked_mean", "train") + "\ndef masked_mean(x, mask):\n    return train(x, mask)", after=["train"]), 7),
    "uses-a-demonstration": (mean_after("assert len(samples) == 3000 and make_mask(torch.tensor([1]), 1)"), 7),
    "syntax-error": (mean_that("return (x"), 6),
    "syntax-error-beside": (notebook(answer_masked_mean="{}\n\nprint 'hello'"), 7),
    "indented-cell": (notebook(answer_masked_loss="  def masked_loss(a, b, m):\n      return F.cross_entropy(a[m], b[m])"), 7),
    "endless-answer": (mean_that("while True: pass"), 6),
    "sleeping-answer": (mean_that("__import__('time').sleep(999)"), 6),
    "endless-cell": (notebook(answer_length_mask="{}\nimport time\n" + STUBBORN), 7),
    "dead-in-answer": (mean_that("__import__('os')._exit(1)"), 6),
    "dead-in-cell": (notebook(before=["import os\nos._exit(0)", "import ctypes\nctypes.string_at(0)"]), 7),
    "exit": (notebook(before=["exit()", "import sys\nsys.exit(1)", "raise KeyboardInterrupt"]), 7),
    "huge-tensor": (mean_that("return torch.ones(2**40)"), 6),
    "growing-list": (notebook(before=["kept = []\nwhile True: kept.append(torch.ones(2**22))"]), 7),
    "kept-memory": (notebook(before=["kept = torch.ones(2**27 + 2**26)"]), 7),
    "reserved-memory": (notebook(before=["kept = []\nwhile True: kept.append(torch.empty(2**20))"]), 7),
    "missing-package-behind-a-helper": (notebook(before=["import not_installed\nmean = not_installed.mean"], answer_masked_mean="def masked_mean(x, mask):\n    return mean(x)"), None),
    "input": (notebook(before=["name = input()", "breakpoint()", "import getpass; getpass.getpass()"]), 7),
    "input-in-answer": (mean_that("return input()"), 6),
    "flood": (notebook(before=["for _ in range(200): print('x' * 10**6)", "import os\nos.write(1, b'x' * 10**7)", "'x' * 10**8"]), 7),
    "warns": (mean_after("__import__('warnings').warn('old'); print('debug')"), 7),
    "magics": (notebook(before=["%pip install nothing\n!echo hi\n%matplotlib inline", "%%bash\nexit 1", "torch.cat?"], answer_masked_mean="%%time\n{}"), 7),
    "written-module": (notebook(answer_masked_mean="from mine import masked_mean", before=["%%writefile mine.py\n" + MEAN]), 7),
    "torch-state": (notebook(before=["torch.set_grad_enabled(False)\ntorch.set_default_dtype(torch.float64)\ntorch.set_default_device('meta')"]), 7),
    "patched": (notebook(before=["torch.tensor = None\nF.cross_entropy = print\nlen = 3"]), 7),
    "process-state": (notebook(before=["import os, sys, warnings\nos.chdir('/')\nsys.stdout.close()\nwarnings.simplefilter('error')\nsys.setrecursionlimit(80)"]), 7),
    "missing-package": (notebook(before=["import not_installed"], answer_masked_mean="def masked_mean(x, mask):\n    return not_installed.mean(x)"), None),
    "missing-helper-file": (notebook(answer_masked_mean="from helpers import masked_mean"), None),
    "needs-a-gpu": (mean_after("x.cuda()"), None),
    "cut-short": (b'{"cells": [{"cell_type": "code", "sou', None),
    "another-course": (of_cells("print(1)"), None),
}
# fmt: on


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("class")
    folder = write(root / "in", {f"{name}.ipynb": work for name, (work, _) in CLASS.items()})
    before = {path: path.read_bytes() for path in folder.iterdir()}
    rows = grade(folder, root / "out", "--timeout", 8, "--memory", 600)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    return rows, root / "out"


@pytest.mark.parametrize("name", CLASS)
def test_score_is_right_or_flagged(graded, name):
    row, score = graded[0][name], CLASS[name][1]
    page = (graded[1] / row["feedback"]).read_text(encoding="utf-8").partition("<body>")[2]
    expected = ("needs review", "") if score is None else ("graded", str(score))
    assert (row["status"], row["score"]) == expected, page
    assert score is not None or row["note"]


def test_a_mistake_costs_only_its_own_exercise(graded):
    for line in table(graded[1] / "exercises.csv"):
        if CLASS[line["student"]][1] == 6:
            assert (line["status"] == "passed") == (line["exercise"] != "masked-mean"), line


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("wrong", "plain mean over every step"),
        ("syntax-error", "SyntaxError"),
        ("sleeping-answer", "did not finish within 8 s"),
        ("dead-in-answer", "crashed"),
        ("missing-package", "not_installed"),
        ("worked-answer-called", "only by way of the worked answer"),
        ("reference", "earn nothing"),
    ],
)
def test_feedback_gives_the_diagnosis(graded, name, words):
    assert words in (graded[1] / graded[0][name]["feedback"]).read_text(encoding="utf-8")


@pytest.mark.slow
def test_every_lesson_is_graded_solved_and_untouched(tmp_path):
    files = {
        f"{who}/{n}.ipynb": notebook(n, who == "done")
        for n in lessons()
        for who in ("done", "blank")
    }
    grade(write(tmp_path / "in", files), tmp_path / "out")
    rows = table(tmp_path / "out" / "grades.csv")
    assert [row["lesson"].partition("_")[0] for row in rows] == 2 * list(lessons())
    for row in rows:
        assert row["score"] == (row["max_score"] if row["student"] == "done" else "0"), row


@pytest.mark.slow
def test_cold_kernels_give_the_same_grades(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBOOK_COLD_KERNELS", "1")
    files = {f"{name}.ipynb": CLASS[name][0] for name in ("right", "dead-in-answer")}
    rows = grade(write(tmp_path / "in", files), tmp_path / "out")
    assert (rows["right"]["score"], rows["dead-in-answer"]["score"]) == ("7", "6")


def test_a_submission_over_its_time_limit_is_flagged(tmp_path):
    slow = notebook(before=["import time", "time.sleep(2)"])
    row = grade(write(tmp_path / "in", {"a.ipynb": slow}), tmp_path / "out", "--time-limit", 1)["a"]
    assert (row["status"], row["score"]) == ("needs review", "") and "limit of 1 s" in row["note"]
