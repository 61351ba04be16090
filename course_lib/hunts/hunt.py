"""A pipeline with its faults in place, and the exercise that judges a repair."""

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random, getrandbits
from types import SimpleNamespace
from typing import Any

from course_lib.checking.errors import explain_error, learners_frames
from course_lib.checking.exercise import Exercise, Wrong
from course_lib.hunts.parts import Broken, Fault, Pipeline, Promise, edited

ANSWER = "pipeline"


@dataclass(frozen=True, eq=False)
class Hunt:
    """`guide` holds the further cells of a guided hunt, each as its type and its source."""

    id: str
    topic: str
    pipeline: Pipeline
    faults: Sequence[Fault]
    guide: Sequence[tuple[str, str]] = ()

    @property
    def lesson(self) -> str:
        """The last that it draws on."""
        return max(self.pipeline.lesson, *(fault.lesson for fault in self.faults))

    @property
    def healthy_code(self) -> str:
        # A function, so that the check finds the parts as they are now, in whichever cell.
        return (
            f"{self.pipeline.code.strip()}\n\n\n"
            f"def {ANSWER}():  # The check asks this for the parts to try.\n"
            f"    return {', '.join(self.pipeline.parts)}"
        )

    @property
    def code(self) -> str:
        return edited(self.healthy_code, *(fault.edit for fault in self.faults))

    @property
    def repair(self) -> str:
        """As a diff."""
        lines = difflib.unified_diff(self.code.split("\n"), self.healthy_code.split("\n"), n=2)
        return "\n".join("  ..." if line.startswith("@@") else line for line in list(lines)[3:])

    @cached_property
    def exercise(self) -> Exercise:
        hints = [(fault.experiment, fault.stage, self._line_of(fault)) for fault in self.faults]
        return Exercise(
            id=self.id,
            name=ANSWER,
            hints=[_for_each_fault(texts) for texts in zip(*hints)],
            parameters=(),
            run=self._try,
            verify=lambda trial: None,  # `_try` has raised by now, if a promise is broken.
            diagnose=False,
        )

    def _line_of(self, fault: Fault) -> str:
        lines = edited(self.healthy_code, fault.edit).split("\n")
        matcher = difflib.SequenceMatcher(None, lines, self.healthy_code.split("\n"), False)
        changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
        there = [line for _, start, end, _, _ in changes for line in lines[start:end]]
        # Not a lone bracket, nor the line that only opens a call or a function.
        whole = [line.strip() for line in there if re.search(r"\w.*[^(\[]$", line)]
        if quoted := [f"`{line}`" for line in whole if not line.startswith("def ")]:
            opening = "Look at" if len(quoted) == 1 else "It is among these lines:"
            return f"{opening} {', '.join(quoted)}."
        above = [line.strip() for line in lines[: changes[0][1]] if line.strip()]
        return f"Something is missing after `{above[-1]}`."

    def _try(self, answer: Callable[[], Any]) -> None:
        names, promises = self.pipeline.parts, self.pipeline.promises
        parts = answer()
        if not isinstance(parts, tuple | list) or len(parts) != len(names):
            raise Wrong("parts", f"`{ANSWER}` has to return {', '.join(names)}, in that order.")
        for number, promise in enumerate(promises, 1):
            _hold_to(promise, number, SimpleNamespace(**dict(zip(names, parts))))


def _hold_to(promise: Promise, number: int, parts: Any) -> None:
    mistake, broken = f"promise-{number}", f"promise {number} is broken"
    try:
        promise.test(parts, Random(getrandbits(64)))  # The checker has seeded `getrandbits`.
    except Broken as seen:
        advice = f'"{promise.text}" On the check\'s own data, {seen}'
        raise Wrong(mistake, f"{broken}.", advice) from None
    except Wrong:
        raise  # The checker's own guard has stopped the answer.
    except Exception as error:
        who = "the pipeline" if learners_frames(error) else "using it as the statement says"
        headline = f"{broken}: {who} raised {type(error).__name__}."
        raise Wrong(
            mistake, headline, f'"{promise.text}"', explain_error(error).evidence
        ) from error


def _for_each_fault(texts: Sequence[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    return f"For the fault that the symptom shows: {texts[0]}\nFor the other: {texts[1]}"
