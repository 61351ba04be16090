"""Small boxed values in rows: what pictures of batches are made of."""

import html
from collections.abc import Iterable

from course_lib.display import output

_TILE = "padding:2px 5px;text-align:center;white-space:nowrap;max-width:none;box-sizing:content-box"
# Each kind has its own border as well as its colour.
FAINT = f"border:1px dashed rgb({output.GREY});opacity:.75"
FLAGGED = f"background-color:rgba({output.ORANGE},.2);border:1px dotted rgb({output.ORANGE})"
LABEL = "border:none"


def filled(colour: str = output.BLUE, strength: float = 0.22) -> str:
    return f"background-color:rgba({colour},{strength:.2f});border:1px solid rgb({colour})"


def tile(text: object, style: str, width: int = 3, tag: str = "td") -> str:
    """`width` is the least, in characters."""
    return f'<{tag} style="{_TILE};min-width:{width}ch;{style}">{html.escape(str(text))}</{tag}>'


def block(title: str, detail: str, rows: Iterable[Iterable[str]], at_end: bool = False) -> str:
    """A titled table of tiles. Blocks stand side by side while there is room.

    One that is too wide scrolls, and `at_end` has it start at its last column.
    """
    lines = "".join(
        f'<tr style="background-color:transparent">{"".join(row) or tile("empty", LABEL)}</tr>'
        for row in rows
    )
    table = (
        '<table style="border-collapse:separate;border-spacing:2px;margin:2px 0;'
        f'table-layout:auto;font-size:12px">{lines}</table>'
    )
    if at_end:
        table = (
            '<div style="display:flex;flex-direction:row-reverse;overflow-x:auto">'
            f'<div style="flex:1 0 auto">{table}</div></div>'
        )
    return (
        '<div style="display:inline-block;vertical-align:top;margin:0 18px 8px 0;max-width:100%;'
        f'overflow-x:auto"><b>{html.escape(title)}</b> {html.escape(detail)}{table}</div>'
    )


def legend(entries: Iterable[tuple[str, str, str]]) -> str:
    """Each entry is a sample's text, its style and its meaning."""
    keys = [f"{tile(text, style, tag='span')} {html.escape(says)}" for text, style, says in entries]
    return f'<div style="margin:4px 0 6px 2px">{" &nbsp; ".join(keys)}</div>'


def board(*parts: str) -> str:
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="{output.MONOSPACE};font-size:12px">'
        f"{''.join(parts)}</div>"
    )
