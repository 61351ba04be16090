"""The general means of finding a cause, on an exercise that foresees no mistake."""

import itertools
import linecache
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import replace

import pytest
import torch

from course_lib import Exercise, check, hint, judge
from course_lib.checking.diagnosis import forked, slips
from course_lib.checking.judging import FOR_A_GRADE, FOR_A_LEARNER, FOR_THE_STATUS, judge_exercise

T = torch.tensor
PATIENT = replace(FOR_A_LEARNER, seconds=60)  # so that a busy machine finds the same
searches = pytest.mark.skipif(not forked.CAN_FORK, reason="edits are tried in a forked process")
_numbers = itertools.count()

ROW_SUMS = Exercise(
    id="row-sums",
    cases=lambda rng: [
        {"x": T([[1.0, 2, 4], [8, 16, 32]]), "mask": T([[1, 1, 0], [1, 0, 0]])},
        {"x": T([[3.0]]), "mask": T([[1]])},
        {"x": T([[rng.random(), 5.0], [7, 9], [2, 6]]), "mask": T([[1, 0], [1, 1], [0, 1]])},
    ],
    expected=lambda x, mask: (x * mask).sum(1),
)


def cell(source, **names):
    """Runs the source as a notebook's cell would be run."""
    source, filename = textwrap.dedent(source).strip() + "\n", f"<cell {next(_numbers)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    names |= {"torch": torch}
    exec(compile(source, filename, "exec"), names)
    return names


def with_body(body):
    return cell(f"def answer(x, mask):\n{textwrap.indent(body, '    ')}")["answer"]


def said(answer, exercise=ROW_SUMS, effort=FOR_A_GRADE):
    verdict = judge_exercise(exercise, answer, effort=effort)
    assert verdict.status == "failed", verdict
    return " ".join(verdict.message.split())


def test_an_error_is_shown_with_its_line_and_values():
    message = judge_exercise(ROW_SUMS, with_body("n = mask.sum(1)\nreturn x[:, :] / n")).message
    assert "  line 3:  return x[:, :] / n\n" + " " * 18 + "^" * 11 + "\n" in message
    assert "x[:, :]: float32 tensor of shape [2, 3]" in message
    assert "n: int64 tensor of shape [2]: [2, 1]" in message
    assert message.index("do not broadcast") < message.index("line 3") < message.index("mask =")


def test_an_error_is_explained_when_the_source_is_lost():
    names = {}
    exec(compile("def answer(x, mask):\n return x[5]", "<lost>", "exec"), names)
    assert "no place 5" in said(names["answer"], effort=PATIENT)


SLIPS = {
    "repeated_keys": ("z = [1, 1]\ny = dict(zip(z, x))", "z = [1, 2]\ny = dict(zip(z, x))"),
    "insert_past_the_end": ("y = []\ny.insert(2, 0)", "y = []\ny.insert(0, 0)"),
    "softmax_with_no_axis": ("y = torch.nn.functional.softmax(x[None])", "y = x[None].softmax(2)"),
    "normal_for_uniform": ("y = torch.randn(3) < 0.5", "y = torch.rand(3) < 0.5"),
    "missing_brackets": ("y = mask == 1 & mask", "y = (mask == 1) & (mask > 0)"),
    "chain_of_unequals": ("y = 1 != 1 != 2", "y = 1 == 1 == 2"),
    "one_object_for_two_names": ("y = z = [0]\ny[0] = 1", "y = z = 0"),
    "uneven_zip": ("y = zip(x, x.T)", "y = zip(x, x[1:])"),
    "own_error_caught": (
        "try:\n len(1)\nexcept Exception:\n pass",
        "try:\n len(1)\nexcept TypeError:\n pass",
    ),
    "inverted_ints": ("y = ~mask", "y = ~mask.bool()"),
    "int_mask_as_index": ("y = x[mask]", "y = x[mask == 1]"),
    "result_thrown_away": ("x.masked_fill(mask == 0, 0)", "x.clone().add_(1)"),
    "none_kept": ("y = [1].append(2)", "[1].append(2)"),
    "no_axis": ("y = x.roll(1)", "y = x.roll(1, 0)"),
    "column_against_vector": ("y = x[:, :1] - x[:, 0]", "y = x[:, :1] - x"),
    "unstable_sort": ("y = (torch.arange(99) % 3).argsort()", "y = torch.arange(99).argsort()"),
    "one_object_twice": ("y = [[]] * 2\ny[0].append(1)", "y = [[]] * 2\ny.append(1)"),
    "emptied_after_keeping": ("y = [1]\nz = [y]\ny.clear()", "y = [1]\nz = [y[:]]\ny.clear()"),
    "write_through_alias": ("z = x + 0\ny = z\ny[0] = 0", "z = x + 0\ny = z + 0\ny[0] = 0"),
    "return_in_generator": (
        "def f():\n    return [1]\n    yield\ny = list(f())",
        "def f():\n    return\n    yield\ny = list(f())",
    ),
    "iterator_yielded": (
        "def f():\n    yield iter(x)\ny = list(f())",
        "def f():\n    yield from iter(x)\ny = list(f())",
    ),
    "return_inside_loop": ("for r in x:\n    return r", "for r in x[:1]:\n    return r"),
    "repeated_index": ("y = x + 0\ny[mask[0]] += 1", "y = x + 0\ny[mask[1, :2]] += 1"),
    "greatest_list": ("y = len(max([[9], [1, 2]]))", "y = len(max([[0], [1, 2]]))"),
    "first_of_equals": ("y = [1, 1].index(1)", "y = [2, 1].index(1)"),
    "stripped_characters": ("y = 'B-BIG'.lstrip('BI-')", "y = 'B-top'.lstrip('B-')"),
    "length_of_a_mask": ("y = len(mask == 1)", "y = len(mask)"),
    "minus_zero": ("n = 0\ny = x[:-n]", "n = 1\ny = x[:-n]"),
    "index_below_zero": ("n = 0\nreturn x[n - 1]", "n = 1\nreturn x[n - 1]"),
    "ties_reversed": ("y = sorted('aA', key=len)[::-1]", "y = sorted('aA', key=ord)[::-1]"),
    "narrow_gather": ("y = x.gather(0, mask[:1, :1])", "y = x.gather(0, mask[:1])"),
    "zero_taken_for_missing": ("y = {1: 0}.get(1) or 5", "y = {1: 0}.get(2) or 5"),
    "reshape_for_transpose": ("y = x.reshape(3, 2)", "y = x.reshape(2, 1, 3)"),
    "changed_while_looped_over": (
        "y = [1, 2]\nfor v in y:\n    y.remove(v)",
        "y = [1, 2]\nfor v in y[:]:\n    y.remove(v)",
    ),
    "used_up_iterator": (
        "y = zip(x)\nz = list(y)\nz = list(y)",
        "y = zip(x)\nz = next(y)\nz = list(y)",
    ),
}


@pytest.mark.parametrize("rule", slips.RULES, ids=lambda rule: rule.__name__)
def test_a_slip_is_noticed_and_its_sound_twin_is_not(rule, monkeypatch):
    def is_noticed(body):
        return "Your variables" not in said(with_body(f"k = 1\n{body}\nreturn x"))

    slip, twin = SLIPS[rule.__name__]
    assert not is_noticed(twin)
    monkeypatch.setattr(slips, "RULES", [rule])
    assert is_noticed(slip)


def test_a_slip_is_no_reason_to_fail():
    assert judge_exercise(ROW_SUMS, with_body("x.roll(1)\nreturn (x * mask).sum(1)")).passed


@searches
def test_a_slip_is_left_out_when_the_fault_is_elsewhere():
    message = said(with_body("x.roll(1)\nreturn (x * mask).mean(1)"), effort=PATIENT)
    assert "Look at line 3" in message and "roll" not in message


def test_the_notebooks_variable_in_place_of_a_parameter():
    names = cell("def answer(x, mask):\n    return (batch * mask).sum(1)", batch=torch.ones(2, 3))
    assert "`batch` is a variable of the notebook" in said(names["answer"])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = x / 0 * 0\nreturn y.sum(1)", "first nan comes from `x / 0 * 0`"),
        ("y = x\ny *= mask\nreturn y.sum(1)", "changes the input itself"),
        ("return (x * mask).sum(1).squeeze()", "bare `squeeze()`"),
    ],
)
def test_a_symptom_is_traced_to_where_it_began(body, words):
    assert words in said(with_body(body))


def test_a_misspelt_hook_is_named():
    source = "class Sums:\n def _init_(self):\n  self.axis = 1\n"
    source += "answer = lambda x, mask: x.sum(Sums().axis)"
    assert "looks for `__init__`" in said(cell(source)["answer"])


def test_a_cut_graph_is_traced():
    exercise = replace(ROW_SUMS, gradients=("x",))
    assert "`x.detach()` keeps" in said(with_body("return (x.detach() * mask).sum(1)"), exercise)


@pytest.mark.parametrize(
    ("source", "line", "change"),
    [
        ("def answer(x, mask):\n y = x * mask\n return y.sum(0)", 3, "replace `0` with `1`"),
        ("answer = lambda x, mask: (x + mask).sum(1)", 1, "with `x * mask`"),
        (
            "def total(y):\n return y.mean(1)\ndef answer(x, mask):\n return total(x * mask)",
            2,
            "with `y.sum`",
        ),
        (
            "def make(axis):\n def answer(x, mask):\n  return (x * x).sum(axis)\n return answer\n"
            "answer = make(1)",
            3,
            "replace `x` with `mask`",
        ),
        (
            "class Base:\n def total(self, y):\n  return y.sum(1)\n"
            "class Sums(Base):\n def __call__(self, x, m):\n  return super().total(x / m)\n"
            "answer = lambda x, mask: Sums()(x, mask)",
            6,
            "with `x * m`",
        ),
        (
            "def answer(x, mask):\n out = []\n for r, m in zip(x, mask):\n"
            "  out.append((r * m).sum())\n  return torch.stack(out)",
            5,
            "move this out of the `for`",
        ),
        (
            "@torch.no_grad()\ndef answer(x, mask):\n return (x * mask).sum(1, keepdim=True)",
            3,
            "with `False`",
        ),
    ],
)
@searches
def test_the_line_is_found_and_the_answer_is_left_as_it_was(source, line, change):
    names = cell(source)
    before = judge_exercise(ROW_SUMS, names["answer"]).message, set(names)
    verdict = judge_exercise(ROW_SUMS, names["answer"], effort=PATIENT)
    assert verdict.status == "failed"
    assert f"Look at line {line}." in " ".join(verdict.message.split())
    assert change in verdict.repair and change not in verdict.message
    assert (judge_exercise(ROW_SUMS, names["answer"]).message, set(names)) == before


@searches
def test_the_edit_is_kept_for_a_hint(capsys, monkeypatch):
    monkeypatch.setattr("course_lib.learner.api.FOR_A_LEARNER", PATIENT)
    check("count-batches", cell("def f(n, size):\n return (n + size + 1) // size")["f"])
    assert "size - 1" not in capsys.readouterr().out
    hint("count-batches")
    assert "on line 2, replace `n + size + 1` with `n + size - 1`" in capsys.readouterr().out
    judge("count-batches", lambda n, size: -(-n // size))
    hint("count-batches")
    assert "replace" not in capsys.readouterr().out


def test_edits_touch_neither_the_notebooks_data_nor_its_files(tmp_path):
    weights = torch.ones(1)
    source = "def answer(x, mask):\n w = weights.clone()\n w += 5\n return w.pow(0.5)"
    names = cell(source, weights=weights)
    said(names["answer"], effort=PATIENT)
    assert names["weights"] is weights and weights.tolist() == [1]
    source = "def answer(x, mask):\n with open(log, 'a') as f:\n  print(file=f)\n return x.sum(0)"
    said(cell(source, log=tmp_path / "log")["answer"], effort=PATIENT)
    assert len((tmp_path / "log").read_bytes().splitlines()) <= 4  # the cases, and one run again


@searches
@pytest.mark.parametrize(
    "mishap", [lambda: os.kill(os.getpid(), 9), lambda: sum(itertools.count())]
)
def test_an_edit_may_crash_or_hang(mishap):
    assert forked.result_by(time.perf_counter() + 0.5, mishap) is None
    assert forked.result_by(time.perf_counter() + 60, lambda: "found") == "found"


def test_otherwise_the_run_is_shown():
    body = (
        "out = []\nfor row in x:\n    top = row.max() ** 0.3\n    out.append(top)\nreturn x[:, 0]"
    )
    message = said(with_body(body), effort=PATIENT)
    assert "line 4: top = tensor(1.5157), then tensor(2.8284)" in message


def test_a_list_that_holds_itself_is_not_huge():
    exercise = replace(ROW_SUMS, run=lambda answer, x, mask: answer(x, mask))
    assert judge_exercise(exercise, with_body("y = []\ny.append(y)\nreturn y")).mistake == "type"


def test_an_unfinished_helper_is_named():
    names = cell("def pad(x):\n raise NotImplementedError\ndef answer(x, mask):\n return pad(x)")
    verdict = judge_exercise(ROW_SUMS, names["answer"])
    assert verdict.status == "not attempted" and "calls `pad`" in verdict.message


@pytest.mark.parametrize(
    "body",
    [
        "import time\nwhile True:\n    time.sleep(0.01)",
        "while True:\n    try:\n        x = x @ x\n    except:\n        pass",
        "for _ in range(9):\n try:\n  while True:\n   x = x + 0\n except:\n  pass",
        "while True: pass",
    ],
    ids=["slow", "bare-except", "bare-except-outside", "one-line"],
)
def test_an_endless_loop_is_stopped_by_the_clock(body):
    effort = replace(FOR_A_LEARNER, loop_seconds=0.1, seconds=0)
    assert judge_exercise(ROW_SUMS, with_body(body), effort=effort).mistake == "endless"


def test_a_slow_step_is_no_loop():
    answer = with_body("import time\ntime.sleep(0.2)\nreturn (x * mask).sum(1)")
    assert judge_exercise(ROW_SUMS, answer, effort=replace(FOR_A_LEARNER, loop_seconds=0.1)).passed


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Installs a module named `lazy_part` with the given source, and does not import it."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    yield (folder / "lazy_part.py").write_text
    sys.modules.pop("lazy_part", None)


@pytest.mark.parametrize(
    ("source", "rounds", "mistake"),
    [
        ("time.sleep(0.6)", 2, None),
        ("exec(compile('for _ in range(3): pass', '<made>', 'exec'))\ntime.sleep(0.6)", 2, None),
        ("", 200, "endless"),
        ("time.sleep(0.2)\nraise ImportError", 10, "endless"),
    ],
    ids=["ends", "runs-generated-code", "goes-on", "fails-each-time"],
)
def test_a_first_import_is_no_loop_time(library, source, rounds, mistake):
    library(f"import time\n{source}")
    answer = with_body(
        f"import time\nfor n in range({rounds}):\n"
        "    try:\n        n and __import__('lazy_part') and time.sleep(0.01)\n"
        "    except ImportError:\n        pass\n"
        "return (x * mask).sum(1)"
    )
    effort = replace(FOR_THE_STATUS, loop_seconds=0.5)
    verdict = judge_exercise(ROW_SUMS, answer, effort=effort)
    assert verdict.passed if mistake is None else verdict.mistake == mistake


@pytest.mark.parametrize("filename", ["<_remote_module_non_scriptable>.py", "<eval_with_key>.0"])
def test_code_that_torch_wrote_is_not_quoted_as_the_learners(library, filename):
    library(f"exec(compile('1 / 0', {filename!r}, 'exec'))")
    verdict = judge_exercise(ROW_SUMS, with_body("import lazy_part"))
    assert "ZeroDivisionError" in verdict.message and "import lazy_part" in verdict.message


@pytest.mark.parametrize("own", [None, "meta"])
def test_an_answers_settings_do_not_outlive_the_check(own):
    body = "torch.set_default_device('meta' if x.ndim else None)\ntorch.set_grad_enabled(False)\n"
    answer = with_body(body + "torch.set_default_dtype(torch.half)\nreturn (x * mask).sum(1)")
    torch.set_default_device(own)
    try:
        assert judge_exercise(ROW_SUMS, answer).passed
        assert (torch.ones(1).device.type, torch.ones(1).dtype) == (own or "cpu", torch.float32)
        assert torch.is_grad_enabled()
    finally:
        torch.set_default_device(None)


_PEAK = """
import resource, numpy as np, torch
from course_lib import judge
from course_lib.exercises import exercises
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
names = [name for name, exercise in exercises().items() if not exercise.is_value]
for name in names:
    judge(name, lambda *inputs, **named: None)
before = peak()
for name in names:
    for make in (lambda: torch.ones(3400, 3400, dtype=torch.int64), lambda: np.ones((3400, 3400))):
        assert not judge(name, lambda *inputs, **named: make())
        assert peak() - before < 250, (name, peak() - before)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_a_result_of_93_mb_costs_about_that(tmp_path):
    (tmp_path / "peak.py").write_text(_PEAK, encoding="utf-8")
    subprocess.run([sys.executable, tmp_path / "peak.py"], check=True)
