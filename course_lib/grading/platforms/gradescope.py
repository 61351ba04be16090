"""Gradescope: the results.json that an autograder leaves for one student."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple


class Test(NamedTuple):
    name: str
    has_passed: bool
    score: float
    max_score: float
    output: str


def results(score: float, tests: Sequence[Test], notes: Sequence[str], seconds: float) -> str:
    listed = [
        _test(test.name, test.has_passed, test.output)
        | {"number": str(place), "score": test.score, "max_score": test.max_score}
        for place, test in enumerate(tests, 1)
    ]
    return _results(score, listed, notes, seconds)


def flagged(causes: Sequence[str], seconds: float) -> str:
    """The format demands a score, so it is 0, with a failed test that has none and says why."""
    heading = "This submission needs review. The 0 is a placeholder, and not its grade."
    test = _test("Needs review", False, "\n".join(causes))
    return _results(0, [test], [heading, *causes], seconds)


def _test(name: str, has_passed: bool, output: str) -> dict[str, Any]:
    status = "passed" if has_passed else "failed"
    shown = {"output": output, "output_format": "text", "visibility": "visible"}
    return {"name": name, "status": status, **shown}


def _results(score: float, tests: list[Any], notes: Sequence[str], seconds: float) -> str:
    shown = {"output": "\n".join(notes), "output_format": "text", "visibility": "visible"}
    whole = {"score": score, "execution_time": round(seconds), **shown, "tests": tests}
    return json.dumps(whole, indent=1)
