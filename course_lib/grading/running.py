"""Runs one submission's plan under nbval, with a new kernel whenever a step loses the old one."""

import contextlib
import json
import os
import re
import stat
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import get_config
from nbformat import v4
from nbval import plugin as nbval

from course_lib.checking.verdict import CHECKER_FAULT, Verdict
from course_lib.grading.kernels import Kernel, KernelLost, Launcher
from course_lib.grading.plan import Check, Handout, Step
from course_lib.grading.probe import VERDICT_FILE
from course_lib.grading.statements import Statement

MAX_MESSAGE = 6000
# Failures that the grader's machine may cause, and that the student may not have had at home.
_ELSEWHERE = re.compile(
    r"ModuleNotFoundError|ImportError|FileNotFoundError|PermissionError|EOFError|URLError|"
    r"Operation not supported|"
    r"not compiled with CUDA|NVIDIA driver|No CUDA GPUs|support for mps|did not finish within"
)


@dataclass
class Outcome:
    """`doubt` is why the score cannot be trusted. `is_final`: a rerun would give the same."""

    verdicts: dict[str, Verdict] = field(default_factory=dict)
    mishaps: list[str] = field(default_factory=list)
    doubt: str = ""
    is_final: bool = True


def nbval_session(timeout: float) -> pytest.Session:
    """A pytest session with nbval alone: no configuration, conftest or other plugin is read."""
    config = get_config([], [nbval])
    config.pluginmanager.register(nbval, "nbval")
    options = ["--nbval-lax", f"--nbval-cell-timeout={timeout}", "--noconftest", "--assert=plain"]
    config.parse(
        [
            *options,
            "--disable-plugin-autoload",
            "-c",
            os.devnull,
            "--rootdir",
            tempfile.gettempdir(),
        ]
    )
    return pytest.Session.from_config(config)


class Run:
    def __init__(
        self,
        session: pytest.Session,
        launcher: Launcher,
        handout: Handout,
        steps: Sequence[Step],
        seed: int,
    ) -> None:
        self._session, self._launcher, self._handout = session, launcher, handout
        self._steps, self._seed = steps, seed
        self._verdicts: dict[str, Verdict] = {}
        self._judged_at: dict[Check, int] = {}
        self._failures: dict[Statement, str] = {}
        self._fatal: set[Step] = set()

    def outcome(self, time_limit: float) -> Outcome:
        deadline = time.monotonic() + time_limit
        try:
            while not self._try_in_new_kernel(deadline):
                pass
        except TimeoutError:
            return Outcome(
                self._verdicts, self._mishaps(), f"it ran past the limit of {time_limit:g} s", False
            )
        except Exception as error:  # One submission never stops the class.
            return Outcome(self._verdicts, self._mishaps(), f"the grader failed: {error}", False)
        verdicts = {name: self._explained(verdict) for name, verdict in self._verdicts.items()}
        return Outcome(
            verdicts, self._mishaps(), "; ".join(filter(None, map(self._doubt, verdicts.values())))
        )

    @contextlib.contextmanager
    def _notebook(self) -> Iterator[tuple[Any, Path]]:
        with tempfile.TemporaryDirectory(prefix="wb", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            notebook = nbval.IPyNbFile.from_parent(self._session, path=folder / "submission.ipynb")
            notebook.kernel = Kernel(self._launcher, folder, self._handout.name, self._seed)
            try:
                yield notebook, folder
            finally:
                notebook.kernel.stop()

    def _try_in_new_kernel(self, deadline: float) -> bool:
        with self._notebook() as (notebook, folder):
            for index, step in enumerate(self._steps):
                if time.monotonic() > deadline:
                    raise TimeoutError
                if not self._is_due(index, step):
                    continue
                try:
                    self._run(notebook, folder, index, step)
                    notebook.kernel.check_memory()  # now, or the next step would take the blame
                except KernelLost as lost:
                    self._record_loss(index, step, str(lost))
                    return False
        return True

    def _is_due(self, index: int, step: Step) -> bool:
        if isinstance(step, Statement):
            if step.syntax_error:
                self._failures[step] = step.syntax_error
            return step not in self._fatal and not step.syntax_error
        earlier = self._verdicts.get(step.exercise_id)
        if earlier and earlier.passed:
            return False
        if step not in self._judged_at:
            return True
        since = [s for s in self._steps[self._judged_at[step] : index] if isinstance(s, Statement)]
        return any(step.name in s.binds for s in since) if step in self._fatal else bool(since)

    def _run(self, notebook: Any, folder: Path, index: int, step: Step) -> None:
        if isinstance(step, Statement):
            if error := _execute(notebook, index, step.source):
                self._failures[step] = error
            if re.search("MemoryError|allocate memory", error):  # It may still hold all there is.
                raise KernelLost("ran out of memory")
            return
        (folder / VERDICT_FILE).unlink(missing_ok=True)
        probe = '__import__("course_lib.grading.probe").grading.probe.active'
        error = _execute(notebook, index, f"{probe}.judge({step.exercise_id!r}, {step.name!r})")
        if error.startswith("KeyboardInterrupt"):
            raise KernelLost("interrupted the kernel")
        self._keep(index, step, _read_verdict(folder / VERDICT_FILE, step.exercise_id, error))

    def _keep(self, index: int, check: Check, verdict: Verdict) -> None:
        self._judged_at[check] = index
        earlier = self._verdicts.get(check.exercise_id)
        if (
            not earlier
            or verdict.passed
            or (earlier.status != "failed" and verdict.mistake != "missing")
        ):
            self._verdicts[check.exercise_id] = verdict

    def _record_loss(self, index: int, step: Step, how: str) -> None:
        self._fatal.add(step)
        if isinstance(step, Statement):
            self._failures[step] = f"it {how}"
        else:
            message = f"✗ {step.exercise_id}: your answer {how}."
            self._keep(index, step, Verdict(step.exercise_id, "failed", message, "stopped"))

    def _mishaps(self) -> list[str]:
        own = [(s, why) for s, why in self._failures.items() if not self._handout.is_given(s)]
        return [f"{s.source.strip().partition(chr(10))[0][:80]}  →  {why}" for s, why in own[:20]]

    def _cause(self, name: str) -> str:
        """Why the last statement that should have defined `name` did not."""
        return next((why for s, why in reversed(self._failures.items()) if name in s.binds), "")

    def _explained(self, verdict: Verdict) -> Verdict:
        name = next(e.name for e in self._handout.exercises if e.id == verdict.exercise_id)
        if verdict.mistake == "missing" and (cause := self._cause(name)):
            message = (
                f"✗ {verdict.exercise_id}: the code that defines `{name}` did not run.\n\n  {cause}"
            )
            return Verdict(verdict.exercise_id, "failed", message, "did-not-run")
        undefined = re.search(r"^  NameError: name '(\w+)'", verdict.message, re.MULTILINE)
        if undefined and (cause := self._cause(undefined[1])):
            note = f"The code that defines `{undefined[1]}` did not run here: {cause}"
            return replace(verdict, message=f"{verdict.message}\n\n{note}")
        return verdict

    def _doubt(self, verdict: Verdict) -> str:
        if verdict.mistake == CHECKER_FAULT:
            return f"the check for {verdict.exercise_id} broke"
        error = "".join(re.findall(r"^  (\w*Error\b.*)", verdict.message, re.MULTILINE)[:1])
        if error.startswith("EOFError"):
            return ""  # An answer that waits for the keyboard is wrong anywhere.
        for _ in self._failures:  # One undefined name leads to another, back to the first failure.
            if undefined := re.match(r"NameError: name '(\w+)'", error):
                error = self._cause(undefined[1]) or self._cause("*")
        if _ELSEWHERE.search(error):
            return f"{verdict.exercise_id} needs something that the grader lacks ({error[:120]})"
        return ""


def _execute(notebook: Any, index: int, source: str) -> str:
    """The error, if any. The options are empty, so no tag or comment can have a cell skipped."""
    cell = v4.nbbase.NotebookNode(source=source, outputs=[], execution_count=None)
    item = nbval.IPyNbCell.from_parent(
        notebook, name=f"Cell {index}", cell_num=index, cell=cell, options=defaultdict(bool)
    )
    if not notebook.kernel.is_alive():
        raise KernelLost("crashed")
    try:
        item.runtest()
    except nbval.NbCellError:
        errors = [output for output in item.test_outputs if output.output_type == "error"]
        if not errors:
            raise KernelLost("broke the kernel") from None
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
