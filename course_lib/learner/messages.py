"""Verdicts, hints and worked answers, as a notebook shows them."""

from collections.abc import Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from course_lib.checking.verdict import Verdict
from course_lib.display import output

_COLOURS = {"passed": output.GREEN, "failed": output.RED, "not attempted": output.GREY}
_shown_in_this_cell: list[Verdict] = []


class _DisplayableVerdict(Verdict):
    def _ipython_display_(self) -> None:
        # `check` shows its verdict and returns it. A cell that ends there must not show it twice.
        if not any(self is shown for shown in _shown_in_this_cell):
            _draw(self)


def displayable(verdict: Verdict) -> Verdict:
    return _DisplayableVerdict(
        verdict.exercise_id, verdict.status, verdict.message, verdict.mistake
    )


def show_verdict(verdict: Verdict) -> None:
    _draw(verdict)
    if shell := output.kernel():
        _shown_in_this_cell.append(verdict)
        shell.events.register("post_run_cell", _forget)


def _forget(result: Any) -> None:
    _shown_in_this_cell.clear()


def _draw(verdict: Verdict) -> None:
    panel = output.panel(output.preformatted(verdict.message), _COLOURS[verdict.status])
    output.View(verdict.message, panel).show()


def show_note(text: str) -> None:
    output.View(text, output.panel(output.prose(text), output.BLUE)).show()


def show_link(words: str, file: str, remarks: Sequence[str]) -> None:
    link = f'{output.prose(words)} <a href="{quote(file)}">{escape(file)}</a>'
    panel = output.panel("<br>".join([link, *map(output.prose, remarks)]), output.BLUE)
    output.View("\n".join([f"{words} {file}", *remarks]), panel).show()


def show_code(source: str, language: str = "python") -> None:
    output.show(source, {"text/markdown": f"```{language}\n{source}\n```"})
