"""What an author writes to define a pipeline and its faults."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

Edit = Mapping[str, str]  # a stretch of the code, to what takes its place

# A learner meets a kind that they have not solved before one that they have.
KINDS = (
    "shared-state",  # reading or collating changes the data, or keeps something it should not
    "leak",  # the answer, or the validation data, reaches the model's input
    "order",  # shuffling, sorting, and putting back
    "coverage",  # samples dropped, repeated or weighted wrongly
    "randomness",  # what should vary does not, or the reverse
    "types",  # dtypes, ranges, axes, and what a collator makes of a container
    "pad-value",  # padding that is taken for a real value, or the reverse
    "mask",  # padding that reaches a result
    "lengths",  # lengths or positions that do not fit the data
    "alignment",  # fields that are out of step with each other
    "truncation",  # what is cut off
    "special-tokens",
    "loss",  # what is counted, and how it is averaged
)


class Broken(Exception):
    """Raised by a promise's test. It says what was seen, and never where or why."""


def require(holds: Any, seen: str) -> None:
    if not holds:
        raise Broken(seen)


@dataclass(frozen=True)
class Promise:
    """A sentence of the statement. `test(parts, rng)` raises `Broken` unless it is kept."""

    text: str
    test: Callable[[Any, Random], None]


def promise(text: str) -> Callable[[Callable[[Any, Random], None]], Promise]:
    return lambda test: Promise(text, test)


@dataclass(frozen=True, kw_only=True)
class Symptom:
    """What someone who runs the pipeline would notice. Several faults may share one.

    report:  how a colleague would put it, with what they expected.
    cell:    code that shows it.
    figure:  the name under which the cell leaves its number, or "" if the cell raises.
    healthy: that number, once the pipeline is repaired.
    words:   a sentence with `{faulty}` and `{healthy}` in it, for after the pass.
    """

    report: str
    cell: str
    figure: str = ""
    healthy: float = 0
    words: str = ""


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A small edit of the healthy pipeline.

    name:       goes into the hunt's id by a digest, so it never changes.
    lesson:     the one that teaches it.
    shows:      the symptom's figure with this fault, or a part of its error message.
    experiment: the first hint, what to try. `stage` is the second, and the edit gives the third.
    cause:      what is wrong, for after the pass. `cost` is what that does to a real run.
    source:     a public report of it, as a URL, or "" if none was found.
    """

    name: str
    kind: str
    lesson: str
    edit: Edit
    symptom: Symptom
    shows: float | str
    experiment: str
    stage: str
    cause: str
    cost: str
    source: str


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """Healthy code, what it promises, and the ways to break it.

    lesson:    the one that a learner needs to read the code.
    statement: what it is for, and what `parts` take and give.
    set_up:    a cell of imports and data, which never holds a fault.
    parts:     the names in `code` that the promises use.
    pairs:     the names of two faults that make a harder hunt together. The first one's symptom is
               shown, and the second is left for the check to bring out.
    """

    title: str
    lesson: str
    statement: str
    set_up: str
    code: str
    parts: tuple[str, ...]
    promises: Sequence[Promise]
    faults: Sequence[Fault]
    pairs: Sequence[tuple[str, str]] = ()


def edited(code: str, *edits: Edit) -> str:
    for edit in edits:
        for old, new in edit.items():
            if code.count(old) != 1:
                raise ValueError(
                    f"An edit needs {old!r} once, and found it {code.count(old)} times."
                )
            code = code.replace(old, new)
    return code
