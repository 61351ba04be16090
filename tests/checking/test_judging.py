import random
import sys

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence as other_name

from course_lib import Exercise, Mistake, check, hint, judge, solution, yours_or_worked
from course_lib.checking.judging import judge_exercise

T = torch.tensor


def doubling(**changes):
    fields = {
        "id": "double",
        "cases": lambda rng: [{"x": T([1]), "by": 2}, {"x": T([[1, 2, 3], [4, 5, 6]]), "by": 2}],
        "expected": lambda x, by: x * by,
    }
    return Exercise(**fields | changes)


def in_place(x, by):
    return x.mul_(by)


def for_ever(x, by):
    while True:
        try:
            by += 1
        except Exception:
            continue


def stub(x, by):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("answer", "mistake", "words"),
    [
        (lambda x, by: None, "none", "return"),
        (lambda x, by: (x * by).tolist(), "type", "a list of 1 int"),
        (lambda x, by: (v for v in x), "type", "iterator"),
        (lambda x, by: x * 2.0, "dtype", "int64, but yours is float32"),
        (lambda x, by: (x * by)[None], "extra-axis", "[1, 1]"),
        (lambda x, by: (x * by).t(), "transposed", "[3, 2]"),
        (lambda x, by: (x * by).flip(0), "order-changed", "another order"),
        (lambda x, by: x * by + (x.ndim - 1), "off-by-one", "too high"),
        (lambda x, by: x * twice, "undefined-name", "x * twice"),  # noqa: F821
        (lambda x, by: x.softmax(0), "raised", "x.softmax(0)"),
        (lambda x, by: sys.exit(), "raised", "SystemExit"),
        (lambda x: x, "signature", "double(x, by)"),
        (lambda by, x: x * by, "signature", "in that order"),
        (T([2]), "not-callable", "no parentheses"),
        (in_place, "input-changed", "`x`"),
        (for_ever, "endless", "does not finish"),
    ],
)
def test_symptoms(answer, mistake, words):
    verdict = judge_exercise(doubling(), answer)
    assert (verdict.status, verdict.mistake) == ("failed", mistake)
    assert words in verdict.message


def test_the_differing_cell_is_marked_and_prints_are_shown():
    def answer(x, by):
        print("looking at", x.ndim)
        return (x * by).where(x != 5, 0)

    message = judge_exercise(doubling(), answer).message
    assert "result[1, 1] should be 10, but yours is 0" in message
    assert "[ 8,  0, 12]]\n" + " " * 26 + "^\n" in message
    assert "you printed  looking at 2" in message


def test_a_stub_is_not_attempted():
    assert [judge_exercise(doubling(), a).status for a in (stub, ...)] == ["not attempted"] * 2


def test_a_diagnosis_must_fit_every_case():
    exercise = doubling(mistakes=[Mistake("added", "", gives=lambda x, by: x + by)])
    assert judge_exercise(exercise, lambda x, by: x + by).mistake == "added"
    assert judge_exercise(exercise, lambda x, by: x * 3).mistake != "added"


def test_calling_a_forbidden_function_fails_under_any_name_but_importing_it_does_not(monkeypatch):
    exercise = doubling(forbids=("torch.nn.utils.rnn.pad_sequence", "colorsys"))
    borrowed = judge_exercise(exercise, lambda x, by: other_name([x], True)[0] * by)
    assert "calls pad_sequence" in borrowed.message
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    assert judge_exercise(exercise, lambda x, by: __import__("colorsys") and x * by).passed


@pytest.mark.parametrize(
    "fault", [{"expected": lambda x, by: 1 / 0}, {"expected": None}, {"cases": lambda rng: []}]
)
def test_a_fault_of_the_checker_is_not_the_learners(fault):
    verdict = judge_exercise(doubling(**fault), lambda x, by: x * by)
    assert verdict.status != "failed" and "our fault" in verdict.message


def test_judging_is_silent_and_leaves_the_generators_alone(capsys):
    def draw():
        return random.random(), np.random.rand(), torch.rand(1).item()

    def seed():
        random.seed(1), np.random.seed(1), torch.manual_seed(1)

    seed()
    expected = draw()
    seed()
    assert judge_exercise(doubling(), lambda x, by: print(draw()) or x * by).passed
    assert draw() == expected and capsys.readouterr().out == ""


@pytest.mark.parametrize("typed", ["pad-colate", "pad_collate", "Pad-Collate"])
def test_a_mistyped_id_gets_the_nearest(typed, capsys):
    assert 'mean "pad-collate"' in judge(typed, print).message
    hint(typed), solution(typed)
    assert capsys.readouterr().out.count('mean "pad-collate"') == 2
    assert "comes first" in judge(print, "pad-collate").message


def test_check_raises_only_under_nbval(monkeypatch, capsys):
    assert check("last-state", None).status == "failed" and "✗" in capsys.readouterr().out
    monkeypatch.setenv("PYTEST_CURRENT_TEST", "mine.ipynb::Cell 0 (setup)")
    with pytest.raises(AssertionError, match="last-state"):
        check("last-state", None)
    assert judge("last-state", None).status == "failed"


def test_hints_climb_and_the_worked_answer_stands_in(capsys):
    for _ in range(4):
        hint("last-state")
    assert capsys.readouterr().out.count("Hint 3 of 3") == 2
    solution("last-state")
    assert "def last_state" in capsys.readouterr().out
    worked = yours_or_worked("last-state", None)
    assert yours_or_worked("last-state", worked) is worked
    assert capsys.readouterr().out.splitlines() == [
        "Using the worked last_state until yours passes.",
        "Using your last_state.",
    ]


@pytest.mark.parametrize(
    ("expected", "got", "words"),
    [
        ([1, 4, 6], [1, 6], "Yours lacks 4."),
        ([1], [3, 1, 3], "Yours also has 3, 3."),
        (torch.tensor([0.5, 1.5]), torch.tensor([0.0, 1.0]), "fractions are gone"),
        (0.1, 0.1 + 1e-9, "should be 0.1, but yours is 0.100000001"),
    ],
)
def test_a_symptom_that_no_exercise_names_still_gets_a_cause(expected, got, words):
    exercise = Exercise(id="any", expected=lambda: expected, tolerance=0)
    assert words in " ".join(judge_exercise(exercise, lambda: got).message.split())
