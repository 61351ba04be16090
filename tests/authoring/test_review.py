"""What `release` finds out about an assignment that it accepts."""

import re

import pytest

from course_lib.authoring import lenient_checks as lenient
from course_lib.authoring.giveaways import giveaways
from course_lib.authoring.packing import handout_files
from course_lib.authoring.reading import read_assignment
from course_lib.authoring.release import release
from course_lib.authoring.unfair_checks import unfair_checks
from course_lib.checking.diagnosis.forked import CAN_FORK
from tests.authoring.helpers import SIZES, answer, cell, exercise, value

CODE = "sum(i * i for i in range(n))"
SQUARES = answer(f"return {CODE}")
FIXED = 'cases=lambda rng: [{"n": 4}]'
RENAMED = "def other(size):\n    return sum(k**2 for k in range(size))\n"
NOT_TEN = "def verify(trial):\n    if trial.got != 10:\n        raise Wrong('no', 'no.')\n"
ESSAY = "Neighbouring windows share all but one of their hours."
WRITTEN = f'# %% [markdown] written="why" points=4\n# BEGIN ANSWER\n# {ESSAY}\n# END ANSWER\n\n'
needs_fork = pytest.mark.skipif(not CAN_FORK, reason="changed answers run in a forked process")


def given_away(source):
    assignment = read_assignment(source)
    return list(giveaways(assignment, handout_files(assignment, [])))


@pytest.mark.parametrize(
    ("source", "checks", "said"),
    [
        (value("10"), exercise("is_value=True"), "what the result should be.*hidden=True"),
        (value("10"), NOT_TEN + exercise("is_value=True, verify=verify"), "value 10 .*line 4"),
        (SQUARES, exercise(f"{SIZES}, expected=lambda n: {CODE}"), "Leave `expected` out"),
        (SQUARES, RENAMED + exercise(), "`other` in hw_checks.py passes"),
        (cell(RENAMED) + SQUARES, exercise(), "`other` in the notebook passes"),
        (SQUARES + cell(f"n = 3\nprint({CODE})"), exercise(), "in cell 5 of hw.ipynb"),
        (SQUARES, exercise(f"{SIZES}, hints=['Try `{CODE}`.']"), "answer is in hw_checks.py"),
        (
            SQUARES,
            exercise(f"{SIZES}, mistakes=[Mistake('m', '', gives=lambda n: {CODE} + 1)]"),
            "answer is in hw_checks.py",
        ),
        (SQUARES, exercise(FIXED), "can be pasted"),
        (SQUARES + WRITTEN, f"# {ESSAY}\n{exercise()}", "'why'. Most of its model answer"),
    ],
)
def test_an_answer_that_the_handout_holds_is_found(write_source, source, checks, said):
    (warning,) = given_away(write_source(source, checks))
    assert re.search(said, warning)


@pytest.mark.parametrize(
    ("source", "checks", "hidden"),
    [
        (value("10"), exercise("is_value=True, hidden=True, points=10"), None),
        (SQUARES + WRITTEN, RENAMED.replace("**2", "") + exercise(), None),
        (SQUARES, exercise(FIXED), "HIDDEN_CASES = {'f': lambda rng: [{'n': 5}]}"),
    ],
)
def test_the_mended_forms_give_nothing_away(write_source, source, checks, hidden):
    assert given_away(write_source(source, checks, hidden)) == []


def test_a_lesson_is_said_to_be_public(tmp_path):
    assert sum("are public" in line for line in release(["5", "6"], tmp_path / "out")) == 1


@pytest.mark.parametrize(
    ("body", "is_unfair"),
    [
        ("return torch.randperm(n, generator=torch.Generator().manual_seed(n))", True),
        ("torch.manual_seed(0)\nreturn torch.rand(n)", True),
        ("return random.Random(n).sample(range(n), n)", True),
        ("return np.random.default_rng(n).permutation(n).tolist()", True),
        ("return sorted(random.sample(range(n), n))", False),
        ("return list(torch.utils.data.DataLoader(range(n), 2))", False),
    ],
)
def test_a_check_that_needs_the_same_draws_is_found(write_source, body, is_unfair):
    source = cell("import random, torch, numpy as np") + answer(body)
    said = list(unfair_checks(read_assignment(write_source(source, exercise(FIXED)))))
    assert ["other random numbers" in line for line in said] == ([True] if is_unfair else [])


def test_a_verify_that_a_wrong_answer_breaks_is_found(write_source):
    checks = exercise(f"{SIZES}, verify=lambda trial: trial.got % 2")
    (warning,) = unfair_checks(read_assignment(write_source(SQUARES, checks)))
    assert warning.startswith("Warning: hw_checks.py, line 3: TypeError")


@needs_fork
def test_a_check_with_workers_is_found_since_the_grader_allows_none(write_source):
    run = "run=lambda f, n: list(torch.utils.data.DataLoader(f(n), num_workers=1))"
    source = write_source(answer("return range(n)"), exercise(f"{FIXED}, {run}"))
    (warning,) = unfair_checks(read_assignment(source))
    assert "hw_checks.py, line 3: checking 'f' starts worker processes" in warning


def test_a_blank_that_raises_in_the_body_of_a_class_is_found(write_source):
    def warnings(blank):
        methods = f"{blank}    def __init__(self, n):\n        self.n = n\n"
        source = f'# %% exercise="f"\nclass f:\n    # BEGIN ANSWER\n{methods}    # END ANSWER\n'
        checks = exercise(f"{FIXED}, run=lambda f, n: getattr(f(n), 'n', None)")
        return list(unfair_checks(read_assignment(write_source(source, checks))))

    assert "raises as soon as it is run" in warnings("")[0]
    assert not warnings("    # BLANK: pass\n")


def test_what_only_a_whole_run_of_the_notebook_shows_is_found(write_source):
    fills = cell("SEEN = []\ndef fill():\n    SEEN.append(1)\nfill()")
    source = fills + answer("return n + len(SEEN)") + cell("print(tpyo)")
    changed, stops = unfair_checks(read_assignment(write_source(source, exercise())))
    assert "hw.py, line 8: the worked answer to 'f' fails once every cell" in changed
    assert "stops at hw.py, line 14: NameError" in stops


@needs_fork
def test_changes_that_pass_are_listed_until_a_case_catches_them(write_source):
    source = answer("return n > 3")
    checks = exercise('cases=lambda rng: [{"n": 0}, {"n": 4}]')
    said = list(lenient.lenient_checks(read_assignment(write_source(source, checks))))
    assert "Tried 4 small changes" in said[0]
    assert said[1:] == [f"  hw.py, line 4, f: return n {end}" for end in ("> 2", ">= 3")]
    hidden = "HIDDEN_CASES = {'f': lambda rng: [{'n': 3}]}"
    (line,) = lenient.lenient_checks(read_assignment(write_source(source, checks, hidden)))
    assert line.endswith("None passes.")


@needs_fork
@pytest.mark.parametrize("end", ["signal.raise_signal(signal.SIGKILL)", "signal.pause()"])
def test_a_change_that_crashes_or_hangs_does_not_pass(write_source, monkeypatch, end):
    monkeypatch.setattr(lenient, "_LEAST_PATIENCE", 1.0)
    helper = cell(f"import signal\ndef only_four(n):\n    return n if n >= 4 else {end}")
    source = write_source(helper + answer("return [only_four(4)]"), exercise(FIXED))
    said = list(lenient.lenient_checks(read_assignment(source)))
    assert "Tried 3 small changes" in said[0] and said[1:] == ["  hw.py, line 9, f: return [4]"]


@needs_fork
def test_changes_that_were_not_tried_are_owned_up_to(write_source, monkeypatch):
    writes = answer("import os\nreturn n + 1", "g")
    assignment = read_assignment(write_source(SQUARES + writes, exercise() + exercise(name="g")))
    clock = iter(range(0, 1000, 3))
    monkeypatch.setattr(lenient, "time", type("Clock", (), {"perf_counter": lambda: next(clock)}))
    said = "\n".join(lenient.lenient_checks(assignment))
    assert re.search(r"left \d+ changes? untried", said) and "No change of g was tried" in said
