"""Finds the line: tries small edits of the learner's source until one passes every case."""

import ast
import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from course_lib.checking.attempt import Attempt, Case, attempts, cases_of, may_pass
from course_lib.checking.diagnosis.edits import Edit, edits
from course_lib.checking.diagnosis.forked import CAN_FORK, result_by
from course_lib.checking.diagnosis.recording import RecordedRun
from course_lib.checking.diagnosis.source import Place
from course_lib.checking.exercise import Exercise
from course_lib.checking.guard import LoopLimits
from course_lib.checking.render import cut

# An edit of such code could harm the learner's files, or start other processes.
UNSAFE_TO_EDIT = re.compile(
    r"\b(os|shutil|subprocess|exec|unlink|rmdir|rename|save\w*|write\w*|dump|tofile)\b"
    r"|'[wax][b+]*'|'rb?\+'|num_workers="
)
_FIRST_LOOK = LoopLimits(lines=20_000, loop_seconds=0.05)
_FULL_CHECK = LoopLimits(loop_seconds=0.3)


@dataclass(frozen=True)
class Repair:
    place: Place
    pointer: str  # where to look, for the verdict
    change: str  # what to do there, for a hint


def find_repair(
    exercise: Exercise,
    answer: Any,
    tried: Sequence[Attempt],
    cases: Sequence[Case],
    run: RecordedRun,
    suspects: Sequence[Place],
    deadline: float,
) -> Repair | None:
    """`tried` ends with the failure. The lines of the `suspects` are edited first."""
    sources = (ast.unparse(function.tree) for function in run.functions)
    if not CAN_FORK or any(map(UNSAFE_TO_EDIT.search, sources)):
        return None
    # The smallest case goes first, so that a wild edit does not meet large numbers.
    first_looks = [tried[0], tried[-1]] if len(tried) > 1 else tried
    first_looks = [each for each in first_looks if not each.case.on_second_device]

    def passes_all(cases: Sequence[Case]) -> bool:
        return not any(result.wrong for result in attempts(exercise, answer, cases, _FULL_CHECK))

    def passes() -> bool:
        if not all(may_pass(exercise, answer, each, _FIRST_LOOK) for each in first_looks):
            return False
        # Other cases too: among hundreds of edits, one may fit these by luck.
        return passes_all(cases) and passes_all(cases_of(exercise, cases[0].seed + 1))

    def search() -> Repair | None:
        nodes = _editable(run)
        likely = [n for n in nodes if any(run.place_of(n).is_line_of(place) for place in suspects)]
        unlikely = [node for node in nodes if node not in likely]
        for together in itertools.chain(edits(run, likely), edits(run, unlikely)):
            # An edit may not compile, and may give the exercise's own code what it cannot read.
            with contextlib.suppress(Exception), _running(run, together):
                if passes():
                    return _repair(run, together)
        return None

    return result_by(deadline, search)


def _editable(run: RecordedRun) -> list[Any]:
    """In the statements that the failing case reached, in the order of the source."""
    found = []
    for function in run.functions:
        for node in function.nodes():
            if not isinstance(node, ast.expr | ast.stmt):
                continue
            around = [node, *run.above(node)]
            statement = next((n for n in around if isinstance(n, ast.stmt)), function.tree)
            is_jump = isinstance(node, ast.Break | ast.Continue)
            is_text = any(isinstance(n, ast.JoinedStr | ast.Raise) for n in around)
            # `x.side = ...` with another x would spoil a tokenizer for the edits that follow.
            is_owner = any(
                isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store) for n in around
            )
            if (is_jump or run.has_reached(statement)) and not is_text and not is_owner:
                found.append(node)
    return sorted(found, key=lambda n: (run.functions.index(run.owners[n]), n.lineno))


def _running(run: RecordedRun, together: Sequence[Edit]) -> contextlib.AbstractContextManager[None]:
    function = run.owners[together[0].old[0]]
    with contextlib.ExitStack() as stack:
        for edit in together:
            stack.enter_context(_applied(run, edit))
        return function.running(function.compiled(function.tree))


@contextlib.contextmanager
def _applied(run: RecordedRun, edit: Edit) -> Iterator[None]:
    old, parent = edit.old[0], run.parents[edit.old[0]]
    for new in edit.new:
        _locate(new, old)
    for field, before in ast.iter_fields(parent):
        if before is old:
            after = edit.new[0]
        elif isinstance(before, list) and old in before:
            start = before.index(old)
            after = [*before[:start], *edit.new, *before[start + len(edit.old) :]]
        else:
            continue
        setattr(parent, field, after)
        try:
            yield
        finally:
            setattr(parent, field, before)
        return


def _locate(new: ast.AST, old: ast.AST) -> None:
    if not hasattr(new, "lineno"):
        ast.copy_location(new, old)
    ast.fix_missing_locations(new)


def _repair(run: RecordedRun, together: Sequence[Edit]) -> Repair:
    lines = sorted({edit.at.lineno for edit in together})
    where = f"line {lines[0]}" if len(lines) == 1 else f"lines {', '.join(map(str, lines))}"
    change = "One small change there"
    if len(together) > 1:
        change += f", made in {len(together)} places,"
    pointer = f"Look at {where}. {change} makes your answer pass every case."
    steps = dict.fromkeys(f"on line {edit.at.lineno}, {_in_words(edit)}" for edit in together)
    return Repair(run.place_of(together[0].at), pointer, "; ".join(steps))


def _in_words(edit: Edit) -> str:
    if edit.words:
        return edit.words
    old, new = (cut("; ".join(map(ast.unparse, nodes)), 120) for nodes in (edit.old, edit.new))
    return f"replace `{old}` with `{new}`"
