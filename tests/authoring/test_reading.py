"""What an author may write, and what they are told of a slip."""

import re

import pytest

from course_lib import judge, load_checks
from course_lib.authoring.reading import read_assignment
from course_lib.authoring.release import release
from course_lib.authoring.source import SourceError
from course_lib.checking.judging import judge_exercise
from tests.authoring.helpers import SIZES, answer, cell, exercise, value

TORCH = cell("import torch")
DATASET = """# %% exercise="f"
class f:
    def __init__(self, n):
        # BEGIN ANSWER
        self.n = n
        # END ANSWER
    def __len__(self):
        return self.n
    def __getitem__(self, index):
        return index
"""
WRITTEN = '# %% [markdown] written="why" points=4\n# Why?\n# BEGIN ANSWER\n# So.\n# END ANSWER\n'


def refusal(source):
    with pytest.raises(ValueError) as raised:
        release([str(source)], source.parent / "handout")
    assert not (source.parent / "handout").exists() and "our fault" not in str(raised.value)
    return str(raised.value)


def test_a_worked_answer_gets_what_it_needs_from_above_and_nothing_else_runs(write_source):
    source = (
        cell("# %matplotlib inline\nfrom math import *\nfrom course_lib import yours_or_worked")
        + cell("STEPS = [1]\nSTEPS.append(2)\ndef total():\n    return sum(STEPS)")
        + cell("raise SystemExit('a demonstration')")
        + answer("return floor(n / 2) + total()", "g")
        + cell("half = yours_or_worked('g', g)")
        + answer("return 10 * half(n)")
        + cell("STEPS = []")
    )
    assignment = read_assignment(write_source(source, exercise() + exercise(name="g")))
    assert assignment.worked_answer(assignment.exercises()[0])(9) == 70


@pytest.mark.parametrize(
    ("source", "checks", "said"),
    [
        (answer("n += 1\nreturn n + LATER") + cell("LATER = 1"), SIZES, "hw.py, line 5: .*LATER"),
        (cell("A = 1\nB = A / 0") + answer("return B"), SIZES, "hw.py, line 3: ZeroDivision"),
        (cell("import no_such") + answer("return no_such.x"), SIZES, "hw.py, line 2: ModuleNot"),
        (answer("while n:\n    n += 1"), SIZES, r"hw.py, line \d: .*End its loop"),
        (answer("n += 1\nreturn (n"), SIZES, r"hw.py, line \d: SyntaxError"),
        (answer("return n"), "cases=lambda rng: [rng.randin(3)]", "checks.py, line 3: .*randin"),
        (answer("return n"), "cases=lambda rng: [3]", "checks.py, line 3: .*yields dicts"),
        (answer("return n"), "cases=[{'n': 1}]", "checks.py, line 3: .*function of `rng`"),
        (answer("return n"), "cases=lambda rng: []", "checks.py, line 3: 'f' has no cases"),
        (answer("return n"), "points=1", "checks.py, line 3: .*keys of each of its `cases`"),
        (answer("return n"), f"{SIZES}, expected=lambda size: 1", "checks.py, line 3: .*'n'"),
        (answer("return n"), f"{SIZES}, expected=lambda n: 1", "fails its own worked answer"),
        (answer("return n"), f"{SIZES}, name='F'", "hw.py, line 2: .*does not define `F`"),
        (answer("return n"), f"{SIZES}, hidden=True", "checks.py, line 3: .*students get this"),
        (answer("return n"), "hidden=True", "checks.py, line 3: .*needs cases in hw_hidden.py"),
        (value("3"), "points=1", "needs `is_value=True`"),
        (answer("return n"), "cases=lambda rng: [{'n': range(2)}]", r"input `n` \(range\)"),
        (TORCH + answer("return torch.rand(n)"), SIZES, "two different results.*`verify`"),
        (answer("return n") + WRITTEN.replace(" points=4", ""), SIZES, "hw.py, line 7: .*points"),
        (answer("return n") + WRITTEN.replace("written", "writen"), SIZES, "line 7: .*outside"),
        (answer("return n") + WRITTEN + "# More.\n", SIZES, "line 7: .*end with a model"),
        (answer("return n") + WRITTEN.replace("why", "f"), SIZES, "line 7: .*used twice"),
    ],
)
def test_a_slip_is_named_with_its_file_and_line(write_source, source, checks, said):
    assert re.search(said, refusal(write_source(source, exercise(checks))))


@pytest.mark.parametrize(
    "source",
    [DATASET, answer("yield from range(n)"), TORCH + answer("return torch.arange(n).numpy()")],
)
def test_the_run_that_is_advised_for_an_object_works(write_source, source):
    said = refusal(write_source(source, exercise()))
    run = re.sub(r"(?m)^    ", "", said[said.index("    def run") :])
    path = write_source(source, f"{run}\n{exercise(SIZES + ', run=run')}")
    release([str(path)], path.parent / "handout")
    load_checks(path.parent / "handout" / "hw_checks.py")
    assert judge("f", lambda n: __import__("numpy").arange(n)).passed


def test_every_fault_is_told_at_once(write_source):
    source = answer("return m") + answer("return 1 / 0", "g")
    hidden = "HIDDEN_CASES = {'h': lambda rng: []}"
    said = refusal(write_source(source, exercise() + exercise(name="g"), hidden))
    places = re.findall(r"(?m)^\S+, line \d+", said)
    assert places == ["hw_hidden.py, line 1", "hw.py, line 4", "hw.py, line 10"]
    unpaired = source.replace("# END ANSWER", "")
    said = refusal(write_source(unpaired, exercise() + exercise(name="g") + exercise(name="k")))
    assert "3 things" in said and "line 1:" in said and "line 7:" in said and "'k' has no" in said


def test_a_data_file_that_is_not_handed_out_is_named(write_source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "n.txt").write_text("3", encoding="utf-8")
    source = write_source(cell("N = open('n.txt').read()") + answer("return N * n"), exercise())
    named = r"(?s)hw.py, line 2: FileNotFoundError.*data = \["
    assert re.search(named, release([str(source)], tmp_path / "all-the-same")[1])
    (tmp_path / "n.txt").unlink()
    assert re.search(named, refusal(source))


def test_questions_alone_are_refused(write_source):
    source = write_source(WRITTEN, "")
    assert "needs at least one" in refusal(source)
    source.with_name("hw_checks.py").unlink()
    with pytest.raises(SourceError, match="questions alone are not enough"):
        read_assignment(source)


@pytest.mark.parametrize(
    "check",
    ["verify=lambda trial: 1 / trial.got", "verify=print, run=lambda f, n: f(n) or tpyo"],
)
def test_a_student_who_meets_a_slip_is_told_where_it_is(write_source, check):
    source = write_source(answer("return n"), exercise(f"{SIZES}, {check}"))
    load_checks(source.with_name("hw_checks.py"))
    verdict = judge("f", lambda n: 0)
    assert verdict.mistake == "checker-fault" and "our fault" not in verdict.message
    assert "hw_checks.py, line 3" in verdict.message and "instructor" in verdict.message


def test_two_classes_of_one_name_are_told_apart(write_source):
    source = write_source(DATASET, exercise(f"{SIZES}, expected=lambda n: type('f', (), {{}})()"))
    load_checks(source.with_name("hw_checks.py"))
    verdict = judge("f", lambda n: type("f", (), {})())
    assert "of another class than the check's own" in verdict.message


def test_a_hidden_file_can_hold_the_whole_check(write_source):
    hidden = """
        from course_lib import Wrong
        def verify(trial):
            if trial.got % 8:
                raise Wrong("odd", "it is no multiple of 8.")
        HIDDEN_CASES = {"f": {"verify": verify}}
    """
    source = write_source(value("16"), exercise("is_value=True, hidden=True"), hidden)
    check = read_assignment(source).hidden_checks()["f"]
    assert [judge_exercise(check, n).passed for n in (16, 24, 20)] == [True, True, False]
