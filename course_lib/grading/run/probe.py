"""The grader's part inside a student's kernel: it disarms accidents, and runs the checks."""

import builtins
import contextlib
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import course_lib
from course_lib.checking.exercise import Exercise
from course_lib.checking.judging import FOR_A_GRADE, FOR_THE_STATUS, Effort, judge_exercise
from course_lib.checking.verdict import CHECKER_FAULT, NOT_JUDGED, Verdict
from course_lib.course.statements import LOADING_MAGICS
from course_lib.exercises import exercises as built_in_exercises
from course_lib.grading.run import worked
from course_lib.grading.run.causes import LACKING, MACHINE_FAULT
from course_lib.learner import api

VERDICT_FILE, JUDGE = ".verdict.json", "_workbook_judge"
_HARMLESS_MAGICS = {"time", "run", "env", "set_env", "writefile"}
_PATCHABLE = (
    "builtins",
    "math",
    "random",
    "json",
    "numpy",
    "torch",
    "torch.nn",
    "torch.utils.data",
)
_PATCHABLE_BELOW = ("torch.nn.functional", "torch.nn.utils.rnn", "course_lib.checking")

# Held here, because builtins may be among the things to put back.
_vars, _callable, _setattr = vars, callable, setattr
_kill, _utime = os.kill, os.utime


def _nothing(*arguments: Any, **options: Any) -> None:
    pass


def _no_keyboard(*arguments: Any, **options: Any) -> str:
    raise EOFError("nobody is at the keyboard while a notebook is graded")


def _run_if_harmless(run: Callable[..., Any], magic: str, *arguments: Any) -> Any:
    if magic in LOADING_MAGICS:
        raise ImportError(f"%{magic} is not run when a notebook is graded")
    return run(magic, *arguments) if magic in _HARMLESS_MAGICS else None


def _kill_openly(pid: int, signal: int) -> None:
    """Colab's way to restart. Without this, it would look like a kill from outside."""
    if pid in (0, os.getpid()) and signal in (1, 9, 15):
        os._exit(1)
    _kill(pid, signal)


def _utime_if_there(path: Any, *times: Any, **options: Any) -> None:
    """Confined, utime always succeeds, and `Path.touch` would conclude that its file exists."""
    os.stat(
        path, dir_fd=options.get("dir_fd"), follow_symlinks=options.get("follow_symlinks", True)
    )
    _utime(path, *times, **options)


def _without_details(hidden: Verdict, has_visible_cases: bool) -> Verdict:
    """A student reads this, and the text of any error may hold a hidden input."""
    name = hidden.exercise_id
    if hidden.mistake == CHECKER_FAULT:
        place = re.search(r"^  (.+?\.py(, line \d+)?): ", hidden.message, re.MULTILINE)
        where = f", at {place[1]}" if place else ""
        return Verdict(
            name, hidden.status, f"? {name}: a hidden check broke{where}.", CHECKER_FAULT
        )
    if has_visible_cases:
        message = f"✗ {name}: it passes the cases that you can see, but not a hidden one."
    else:
        message = f"✗ {name}: it does not pass its hidden check."
    # The grader still has to learn of a failure that may not be the student's own.
    errors = " ".join(
        re.findall(r"^  \w*(?:Error|error|Enabled)\b.*", hidden.message, re.MULTILINE)
    )
    if cause := MACHINE_FAULT.search(errors) or LACKING.search(errors.replace("`", "")):
        message += f"\n\n  Error: {cause[0]}"
    return Verdict(name, "failed", message, "hidden-case")


class _Silence(io.TextIOBase):
    encoding = "utf-8"

    def write(self, text: str) -> int:
        return len(text)


class Probe:
    def __init__(
        self,
        shell: Any,
        exercises: Mapping[str, Exercise],
        hidden: Mapping[str, Exercise],
        seed: int,
        withheld: str,
    ) -> None:
        self._shell, self._exercises, self._hidden, self._seed = shell, exercises, hidden, seed
        self._verdict_path = Path(VERDICT_FILE).resolve()
        builtins.input, os.kill, os.utime = _no_keyboard, _kill_openly, _utime_if_there
        setattr(builtins, JUDGE, self.judge)
        self._disarm_shell()
        self._disarm_course()
        worked.guard(self._verdict_path.parent, withheld)
        owners = [
            m
            for n, m in sys.modules.items()
            if m and (n in _PATCHABLE or n.startswith(_PATCHABLE_BELOW))
        ]
        self._originals = [(o, dict(vars(o))) for o in [*owners, sys.modules["torch"].Tensor]]

    def _disarm_shell(self) -> None:
        shell = self._shell
        shell.events.register("pre_execute", self._before_cell)
        shell.ast_node_interactivity = "none"
        shell.display_pub.publish = shell.display_pub.clear_output = _nothing
        shell.system = shell.getoutput = shell.ask_exit = _nothing
        shell.user_ns["exit"] = shell.user_ns["quit"] = sys.exit
        shell.showtraceback = shell.showsyntaxerror = self._report_error
        for runner in ("run_line_magic", "run_cell_magic"):
            setattr(shell, runner, partial(_run_if_harmless, getattr(shell, runner)))

    def _before_cell(self) -> None:
        self._undo_patches()
        sys.stdout = sys.stderr = _Silence()  # A flood is cheapest to drop where it starts.
        builtins.input, sys.breakpointhook = _no_keyboard, _nothing
        sys.setrecursionlimit(min(max(sys.getrecursionlimit(), 1000), 5000))

    def _report_error(self, *arguments: Any, **options: Any) -> None:
        kind, error, _ = sys.exc_info()
        self._shell._showtraceback(kind or Exception, str(error)[:300], [])

    def _disarm_course(self) -> None:
        built_in = built_in_exercises()
        own = {name: e for name, e in self._exercises.items() if built_in.get(name) is not e}
        api.from_assignments.update(own)
        vars(course_lib).update(check=worked.status_of, judge=worked.status_of)
        silenced = ("load_checks", "predict", "quiz", "explore", "progress", "solution", "hunt")
        vars(course_lib).update(dict.fromkeys(silenced, _nothing), draw_hunts=_nothing)

    def _undo_patches(self) -> None:
        """`torch.tensor = ...` in one cell must not cost every later exercise its points."""
        for owner, original in self._originals:
            now = _vars(owner)
            for name, value in original.items():
                if now.get(name) is not value and _callable(value):
                    _setattr(owner, name, value)

    @contextlib.contextmanager
    def _builtins_unshadowed(self) -> Iterator[bool]:
        names = self._shell.user_ns
        shadows = {
            n: v for n, v in names.items() if callable(vars(builtins).get(n)) and not callable(v)
        }
        for name in shadows:
            del names[name]
        try:
            yield bool(shadows)
        finally:
            names.update(shadows)

    def _verdict(self, exercise_id: str, name: str) -> Verdict:
        answer = self._shell.user_ns.get(name, self)
        if answer is self:
            return Verdict(
                exercise_id,
                "not attempted",
                f"○ {exercise_id}: `{name}` is not defined.",
                "missing",
            )
        exercise = self._exercises[exercise_id]
        verdict = self._judged(exercise, answer, FOR_A_GRADE)
        if exercise_id not in self._hidden or not (verdict.passed or exercise.hidden):
            return verdict
        hidden = self._judged(self._hidden[exercise_id], answer, FOR_THE_STATUS)
        if verdict.passed and hidden.passed:
            return verdict
        if hidden.passed:
            return Verdict(exercise_id, "passed", f"✓ {exercise_id}: passed its hidden check.")
        if not verdict.passed and verdict.mistake != NOT_JUDGED:
            return verdict  # It is not attempted, or cannot be called.
        return _without_details(hidden, has_visible_cases=not exercise.hidden)

    def _judged(self, exercise: Exercise, answer: Any, effort: Effort) -> Verdict:
        verdict = judge_exercise(exercise, answer, self._seed, effort)
        if not verdict.passed and verdict.mistake != CHECKER_FAULT:
            with self._builtins_unshadowed() as any_were:  # as after `sum = 0` in another cell
                if any_were:
                    retried = judge_exercise(exercise, answer, self._seed, FOR_THE_STATUS)
                    verdict = retried if retried.passed else verdict
        return verdict

    def judge(self, exercise_id: str, name: str) -> None:
        verdict = self._verdict(exercise_id, name)
        self._undo_patches()
        self._verdict_path.write_text(json.dumps(asdict(verdict)), encoding="utf-8")
