"""Explains an exception at the learner's own line."""

import dis
import inspect
import re
import traceback
from collections.abc import Sequence
from typing import Any

from course_lib.checking.exercise import Wrong
from course_lib.checking.guard import Endless, is_learners
from course_lib.checking.render import kind_of

DEVICE_ADVICE = (
    "It works on the CPU, but not with the inputs on a GPU. A new tensor starts on the CPU unless "
    "you say otherwise: pass `device=` and take the device from an input."
)
CHANGED_ADVICE = (
    "The caller still needs it: a Dataset hands out the same objects in the next epoch. Look for "
    "`+=`, `.append`, `.pop`, `.sort`, `x[...] =` or a method ending in `_`, and build a new "
    "object instead."
)
_COMMON_ERRORS = [
    ("same device|cpu or on the same|tensor to numpy", "device", DEVICE_ADVICE),
    ("leaf Variable.*in-place", "input-changed", f"That would change an input. {CHANGED_ADVICE}"),
    (
        "^NameError",
        "undefined-name",
        "Check the spelling, and that you have run the cells above since the kernel started.",
    ),
    (
        "must match the size of tensor|doesn't match the broadcast shape",
        "broadcast",
        "Broadcasting lines shapes up from the right. Print both shapes, and add an axis of size 1 "
        "where one is missing.",
    ),
    (
        "stack expects each tensor to be equal size|expected sequence of length",
        "ragged",
        "One tensor needs rows of one size, and these differ.",
    ),
]


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip(": ")


def is_stub(error: BaseException | None) -> bool:
    """torch raises NotImplementedError too, so it must come from a `raise` of the learner's."""
    if not isinstance(error, NotImplementedError) or (last := error.__traceback__) is None:
        return False
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    raised_by_hand = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return raised_by_hand and (is_learners(code.co_filename) or not error.args)


def explain_error(error: BaseException) -> Wrong:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_learners(f.filename)]
    place = ""
    if frames:
        place = f"  in {frames[-1].name}, line {frames[-1].lineno}:  {frames[-1].line}".rstrip(": ")
    if isinstance(error, Endless):
        advice = "This case is tiny, so a loop never reaches its end. What should stop it?"
        return Wrong("endless", "your answer does not finish.", advice, place)
    text = summary(error)
    known = (row[1:] for row in _COMMON_ERRORS if re.search(row[0], text))
    mistake, advice = next(known, ("raised", "Try that line by itself on the input above."))
    shown = text if len(text) <= 400 else text[:400] + "..."
    evidence = "\n".join(filter(None, [place, *(f"  {line}" for line in shown.splitlines())]))
    return Wrong(mistake, f"your answer raised {type(error).__name__}.", advice, evidence)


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
