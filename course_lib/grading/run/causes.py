"""Whether a failure is the student's own, or might not have happened on their machine."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec

from course_lib.checking.verdict import CHECKER_FAULT, Verdict
from course_lib.course.statements import ANY_NAME, Statement, needed_for

# What goes wrong with the grader's machine for a while.
MACHINE_FAULT = re.compile(
    r"No space left on device|not enough space on the disk|Disk quota exceeded|Input/output error"
    r"|Too many open files in system|can't start new thread|Resource temporarily unavailable"
    r"|killed by signal: (Killed|Terminated)"
)
# What the grader's machine lacks or forbids, and the student's may have had.
LACKING = re.compile(
    r"ModuleNotFoundError|ImportError|NotFoundError|PermissionError|OSError|ConnectionError"
    r"|URLError|gaierror|OfflineModeIsEnabled|File `.*` not found|StdinNotImplementedError"
    r"|not compiled with CUDA|NVIDIA driver|No CUDA GPUs|support for mps|Operation not supported"
    r"|was removed in the NumPy"
)
# At home a statement has a keyboard, and no limits. Of an answer's tiny cases, that is no excuse.
_LIMITED = re.compile(r"EOFError|it (did not finish|used more|ran out of memory|started more)")
# In a module, the line is not known.
_NEW_SYNTAX = re.compile(
    r"""SyntaxError.*(f-string|\b[ft]["']|: type \w|(def|class) \w+\[|\.py, line \d)"""
)


class Causes:
    """Looks into a verdict, given the statements of the notebook and why some did not run."""

    def __init__(
        self,
        statements: Sequence[Statement],
        failures: dict[Statement, str],
        python: tuple[int, ...],
        files: Iterable[str],
    ) -> None:
        self._statements, self._failures, self._python = statements, failures, python
        self._own_modules = {part for path in files for part in re.split(r"[/.]", path)}

    def _why_undefined(self, name: str) -> str:
        """Why the last statement that should have defined `name` did not."""
        return next((why for s, why in reversed(self._failures.items()) if name in s.binds), "")

    def explained(self, verdict: Verdict, name: str) -> Verdict:
        if verdict.mistake == "missing" and (cause := self._why_undefined(name)):
            message = (
                f"✗ {verdict.exercise_id}: the code that defines `{name}` did not run.\n\n  {cause}"
            )
            return Verdict(verdict.exercise_id, "failed", message, "did-not-run")
        undefined = re.search(r"^  NameError: name '(\w+)'", verdict.message, re.MULTILINE)
        if undefined and (cause := self._why_undefined(undefined[1])):
            note = f"The code that defines `{undefined[1]}` did not run here: {cause}"
            return replace(verdict, message=f"{verdict.message}\n\n{note}")
        return verdict

    def doubt(self, verdict: Verdict, names: set[str]) -> str:
        """Of an answer that did not pass. Whatever went into it counts, however far back."""
        if verdict.mistake == CHECKER_FAULT:
            return f"the check for {verdict.exercise_id} broke"
        needed = needed_for(self._statements, (), names | {ANY_NAME})
        before = [why for statement, why in self._failures.items() if statement in needed]
        raised = re.findall(r"^  (\w*(?:Error|error|Enabled)\b.*)", verdict.message, re.MULTILINE)
        sources = [statement.source for statement in needed]
        for error in [*before, *raised[:1]]:
            is_limited = error in before and _LIMITED.match(error)
            needs_a_gpu = error.startswith("NameError") and any(
                "is_available()" in s for s in sources
            )
            if LACKING.search(error) or is_limited or needs_a_gpu:
                return _lacks(verdict, error)
            if self._needs_newer_python(error, is_statement=error in before):
                return _lacks(verdict, f"perhaps a newer Python: {error}")
        if lacking := sorted(name for source in sources for name in self._excused_imports(source)):
            return _lacks(verdict, f"the module {lacking[0]}")
        return ""

    def _needs_newer_python(self, error: str, is_statement: bool) -> bool:
        if self._python and self._python <= sys.version_info[:2]:  # Colab records none.
            return False
        # From 3.14 on, an annotation may hold a name that is not defined.
        if is_statement and error.startswith("NameError") and self._python >= (3, 14):
            return True
        lacking = re.search(r"module '(\w+)[\w.]*' has no attribute", error)
        return bool(
            _NEW_SYNTAX.search(error) or (lacking and lacking[1] in sys.stdlib_module_names)
        )

    def _excused_imports(self, source: str) -> list[str]:
        """Those that the grader lacks, where the code catches the error and carries on."""
        if not re.search(r"\b(except|suppress)\b", source):
            return []
        names = re.findall(r"(?:^|:)\s*(?:from|import) (\w+)", source, re.MULTILINE)
        return [name for name in names if name not in self._own_modules and not _is_installed(name)]


def _is_installed(module: str) -> bool:
    return module in sys.modules or find_spec(module) is not None


def _lacks(verdict: Verdict, what: str) -> str:
    return f"{verdict.exercise_id} needs something that the grader lacks ({what[:120]})"
