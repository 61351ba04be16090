"""Runs one notebook's plan under nbval, with a new kernel whenever a step loses the old one."""

import contextlib
import json
import os
import re
import shutil
import stat
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import get_config
from nbformat import v4
from nbval import plugin as nbval

from course_lib.checking.verdict import CHECKER_FAULT, Verdict
from course_lib.course.homework import copy_into
from course_lib.course.statements import Statement
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.notebooks import Notebook
from course_lib.grading.run.causes import MACHINE_FAULT, Causes
from course_lib.grading.run.kernels import Kernel, KernelLost, MachineFault
from course_lib.grading.run.launcher import Launcher
from course_lib.grading.run.plan import Check, Step, plan
from course_lib.grading.run.probe import JUDGE, VERDICT_FILE
from course_lib.grading.run.records import Outcome
from course_lib.grading.run.worked import mark_of

MAX_MESSAGE = 6000
NEARLY_FULL = 2**20  # bytes left on the disk


def nbval_session(timeout: float) -> pytest.Session:
    """A pytest session with nbval alone: no configuration, conftest or other plugin is read."""
    config = get_config([], [nbval])
    config.pluginmanager.register(nbval, "nbval")
    options = ["--nbval-lax", f"--nbval-cell-timeout={timeout}", "--noconftest", "--assert=plain"]
    config.parse(
        [
            *options,
            "--capture=no",  # or it would take over standard input, and leave files open
            "--disable-plugin-autoload",
            "-c",
            os.devnull,
            "--rootdir",
            tempfile.gettempdir(),
        ]
    )
    return pytest.Session.from_config(config)


@dataclass
class Setting:
    """What the runs of one notebook share."""

    session: pytest.Session
    launcher: Launcher
    handout: Handout
    modules: Mapping[str, Path]
    seed: int
    seconds_left: float


def outcome_of(notebook: Notebook, setting: Setting) -> Outcome:
    """Never raises: one submission does not stop the class."""
    steps, time_limit = plan(notebook, setting.handout), setting.seconds_left
    run = _NotebookRun(setting, steps)
    try:
        run.to_the_end()
        for name in sorted(name for name in run.lent if run.verdicts[name].passed):
            own_checks = [s for s in steps if isinstance(s, Statement) or s.exercise_id == name]
            alone = _NotebookRun(setting, own_checks, withheld=name)
            alone.to_the_end()
            if not alone.verdicts[name].passed:
                message = f"○ {name}: it passes only by way of the worked answer."
                run.verdicts[name] = Verdict(name, "not attempted", message, "worked-answer")
    except TimeoutError:
        doubt, is_machine_fault = f"it ran past the limit of {time_limit:g} s", False
    except Exception as error:
        doubt, is_machine_fault = f"the grader failed: {error}", True
    else:
        return run.outcome(notebook.python)
    unproven = {name: v for name, v in run.verdicts.items() if name not in run.lent}
    return Outcome(unproven, run.mishaps(), doubt, is_machine_fault=is_machine_fault)


class _NotebookRun:
    def __init__(self, setting: Setting, steps: Sequence[Step], withheld: str = "") -> None:
        self._setting, self._steps, self._withheld = setting, list(steps), withheld
        self.verdicts: dict[str, Verdict] = {}
        self.lent: set[str] = set()  # exercises that were judged with their worked answer at hand
        self._history: dict[str, list[Verdict]] = defaultdict(list)
        self._judged_at: dict[Check, int] = {}
        self._failures: dict[Statement, str] = {}
        self._suspected: set[Step] = set()
        self._fatal: set[Step] = set()
        self._has_gone_back = False

    def to_the_end(self) -> None:
        while not self._try_in_new_kernel():
            pass

    def outcome(self, python: tuple[int, ...]) -> Outcome:
        statements = [step for step in self._steps if isinstance(step, Statement)]
        files = [*self._setting.modules, *self._setting.launcher.data]
        causes = Causes(statements, self._failures, python, files)
        outcome = Outcome({}, self.mishaps())
        for exercise in self._setting.handout.exercises:
            verdict = causes.explained(self.verdicts[exercise.id], exercise.name)
            outcome.verdicts[exercise.id] = verdict
            names = {check.name for check in self._judged_at if check.exercise_id == exercise.id}
            doubts = (causes.doubt(each, names) for each in self._history[exercise.id])
            if not verdict.passed and (doubt := next(filter(None, doubts), "")):
                outcome.doubts[exercise.id] = doubt
        return outcome

    def mishaps(self) -> list[str]:
        is_given = self._setting.handout.is_given
        own = [(s, why) for s, why in self._failures.items() if not is_given(s)]
        return [f"{s.source.strip().partition(chr(10))[0][:80]}  →  {why}" for s, why in own[:20]]

    @contextlib.contextmanager
    def _notebook(self) -> Iterator[tuple[Any, Path]]:
        setting = self._setting
        with tempfile.TemporaryDirectory(prefix="wb", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            copy_into(folder, {**setting.modules, **setting.launcher.data})
            notebook = nbval.IPyNbFile.from_parent(setting.session, path=folder / "work.ipynb")
            notebook.kernel = Kernel(
                setting.launcher, folder, setting.handout.name, setting.seed, self._withheld
            )
            try:
                yield notebook, folder
            finally:
                setting.seconds_left -= notebook.kernel.seconds
                notebook.kernel.stop()
            is_perfect = not self._suspected and all(self.verdicts.values())
            if not is_perfect and shutil.disk_usage(folder).free < NEARLY_FULL:
                raise MachineFault("the temporary folder's disk is full")

    def _try_in_new_kernel(self) -> bool:
        with self._notebook() as (notebook, folder):
            for index, step in enumerate(self._steps):
                if notebook.kernel.seconds > self._setting.seconds_left:
                    raise TimeoutError
                try:
                    if self._is_due(index, step):
                        self._run(notebook, folder, index, step)
                        notebook.kernel.check_memory()  # now, or the next step would take the blame
                except KernelLost as lost:
                    # The machine can cause nearly any loss once. Only the code does so twice.
                    if lost.is_certain or step in self._suspected:
                        self._record_loss(index, step, str(lost))
                    self._suspected.add(step)
                    return False
                if index == len(self._steps) - 1 and not self._has_gone_back:
                    self._go_back()
        return True

    def _go_back(self) -> None:
        """At home, a cell may have been run after one below it, which defines a name for it."""
        self._has_gone_back = True
        early = [s for s, why in self._failures.items() if why.startswith("NameError")]
        if early and not all(self.verdicts.values()):
            self._steps += [*early, *self._judged_at]

    def _is_due(self, index: int, step: Step) -> bool:
        if isinstance(step, Statement):
            if step.syntax_error:
                self._failures[step] = step.syntax_error
            return step not in self._fatal and not step.syntax_error
        if self.verdicts.get(step.exercise_id):
            return False
        if step not in self._judged_at:
            return True
        since = [s for s in self._steps[self._judged_at[step] : index] if isinstance(s, Statement)]
        return any(step.name in s.binds for s in since) if step in self._fatal else bool(since)

    def _run(self, notebook: Any, folder: Path, index: int, step: Step) -> None:
        if isinstance(step, Statement):
            error = _execute(notebook, index, step.source)
            _blame_the_machine(error)
            self._failures.pop(step, None)
            if error:
                self._failures[step] = error
            if re.search("MemoryError|allocate memory", error):  # It may still hold all there is.
                raise KernelLost("ran out of memory")
            return
        (folder / VERDICT_FILE).unlink(missing_ok=True)
        error = _execute(notebook, index, f"{JUDGE}({step.exercise_id!r}, {step.name!r})")
        verdict = _read_verdict(folder / VERDICT_FILE, step.exercise_id, error)
        _blame_the_machine(verdict.message)
        if os.path.lexists(mark_of(folder, step.exercise_id)):
            self.lent.add(step.exercise_id)
        self._keep(index, step, verdict)

    def _keep(self, index: int, check: Check, verdict: Verdict) -> None:
        self._judged_at[check] = index
        self._history[check.exercise_id].append(verdict)
        if check.exercise_id not in self.verdicts or verdict.mistake != "missing":
            self.verdicts[check.exercise_id] = verdict

    def _record_loss(self, index: int, step: Step, how: str) -> None:
        self._fatal.add(step)
        if isinstance(step, Statement):
            self._failures[step] = f"it {how}"
        else:
            message = f"✗ {step.exercise_id}: your answer {how}."
            self._keep(index, step, Verdict(step.exercise_id, "failed", message, "stopped"))


def _blame_the_machine(error: str) -> None:
    if found := MACHINE_FAULT.search(error):
        raise MachineFault(found[0])


def _execute(notebook: Any, index: int, source: str) -> str:
    """The error, if any. The options are empty, so no tag or comment can have a cell skipped."""
    cell = v4.nbbase.NotebookNode(source=source, outputs=[], execution_count=None)
    item = nbval.IPyNbCell.from_parent(
        notebook, name=f"Cell {index}", cell_num=index, cell=cell, options=defaultdict(bool)
    )
    notebook.kernel.check_alive()
    try:
        item.runtest()
    except nbval.NbCellError:
        errors = [output for output in item.test_outputs if output.output_type == "error"]
        if not errors:
            raise KernelLost("broke the kernel") from None
        if errors[0].ename == "KeyboardInterrupt":
            raise KernelLost("interrupted the kernel") from None
        return f"{errors[0].ename}: {errors[0].evalue}".rstrip(": ")
    return ""


def _read_verdict(path: Path, exercise_id: str, error: str) -> Verdict:
    """The student's code can write in that folder, so nothing about the file is taken on trust."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        facts = path.lstat()
        if stat.S_ISREG(facts.st_mode) and facts.st_size < 2**22:
            stored = json.loads(path.read_bytes())
            if stored["status"] in ("passed", "failed", "not attempted"):
                message = re.sub(r'\n+hint\(".*"\) for more$', "", str(stored["message"]))
                mistake = stored["mistake"] and str(stored["mistake"])[:60]
                return Verdict(exercise_id, stored["status"], message[:MAX_MESSAGE], mistake)
    return Verdict(
        exercise_id, "not attempted", f"? {exercise_id}: no verdict came. {error}", CHECKER_FAULT
    )
