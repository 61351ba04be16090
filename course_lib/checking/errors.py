"""Puts an exception, or an answer that cannot be called, into a verdict's words."""

import dis
import inspect
import itertools
import traceback
from collections.abc import Sequence
from typing import Any

from course_lib.checking.exercise import Wrong
from course_lib.checking.guard import Endless, is_learners
from course_lib.checking.render import cut, kind_of
from course_lib.common.everyday_errors import in_plain_words
from course_lib.common.words import summary


def unwritten_function(error: BaseException | None) -> str | None:
    """The name of the stub that raised. torch raises NotImplementedError too, but not by hand."""
    if not isinstance(error, NotImplementedError) or (last := error.__traceback__) is None:
        return None
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    raised_by_hand = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_stub = raised_by_hand and (is_learners(code.co_filename) or not error.args)
    return code.co_qualname if is_stub else None


def stub_in(answer: Any) -> str | None:
    """The name of a function or method that can only raise NotImplementedError. Nothing is run."""
    functions = vars(answer).values() if isinstance(answer, type) else [answer]
    for function in filter(inspect.isfunction, functions):
        for step, following in itertools.pairwise(dis.get_instructions(function)):
            if step.opcode in dis.hasjrel or step.opname.startswith(
                ("RETURN_VALUE", "RETURN_CONST")
            ):
                break
            if step.argval == "NotImplementedError" and following.opname == "RAISE_VARARGS":
                return function.__qualname__
    return None


def learners_frames(error: BaseException) -> list[traceback.FrameSummary]:
    return [f for f in traceback.extract_tb(error.__traceback__) if is_learners(f.filename)]


def explain_error(error: BaseException) -> Wrong:
    if isinstance(error, Endless):
        advice = "This case is small, so a loop never reaches its end. What should stop it?"
        return Wrong("endless", "your answer does not finish.", advice)
    text = summary(error)
    mistake, meaning = in_plain_words(text[:2000]) or ("raised", "")
    evidence = "\n".join(f"  {line}" for line in cut(text, 400).splitlines()[:4])
    return Wrong(mistake, f"your answer raised {type(error).__name__}.", meaning, evidence)


def check_signature(answer: Any, name: str, parameters: Sequence[str] | None) -> None:
    if not callable(answer):
        raise Wrong(
            "not-callable",
            f"the check needs something to call, but was given {kind_of(answer)}.",
            f"Pass `{name}` itself, with no parentheses after it. If you did, another cell may "
            "have reused that name: run your answer's cell again.",
        )
    try:
        signature = inspect.signature(answer)
    except (TypeError, ValueError):
        return  # Some built-ins have none. Calling them will tell.
    if parameters is None:
        return
    own = list(signature.parameters)
    try:
        signature.bind(*parameters)
        fits = not (set(parameters) <= set(own) and own[: len(parameters)] != list(parameters))
    except TypeError:
        fits = False
    if not fits:
        raise Wrong(
            "signature",
            f"the check calls {name}({', '.join(parameters)}), but yours takes ({', '.join(own)}).",
            "Keep the parameters as the exercise gives them, in that order.",
        )
