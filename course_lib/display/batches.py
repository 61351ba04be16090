"""Draws a batch, so that real tokens, padding and ignored labels differ at a glance."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

from course_lib.display import output
from course_lib.display.batch_fields import (
    Cell,
    Grid,
    as_grid,
    field_masks,
    is_images,
    named_fields,
    summary_of,
)

# Each role has its own marks and border as well as its colour. Git hosts keep only the marks.
_MARKS = {"real": "{}", "padding": "({})", "ignored": "×"}
_STYLES = {
    "real": f"background-color:rgba({output.BLUE},.22);border:1px solid rgb({output.BLUE})",
    "padding": f"border:1px dashed rgb({output.GREY});opacity:.6",
    "ignored": f"background-color:rgba({output.ORANGE},.2);border:1px dotted rgb({output.ORANGE})",
}
_CELL = "padding:2px 5px;text-align:center;white-space:nowrap;max-width:none;min-width:30px"


def show_batch(
    batch: Any,
    *,
    names: Sequence[str] | None = None,
    mask: Any = None,
    lengths: Any = None,
    tokens: Any = None,
    max_rows: int = 8,
    max_columns: int = 16,
) -> None:
    """Draw a tensor, ragged rows, or a tuple or dict of them. Images [B, C, H, W] are pictured.

    names:   for the fields of a tuple.
    mask:    true at real cells, for every field that it fits; or a dict of masks by field.
    lengths: instead of a mask, for right-padded rows. With neither, a field named
             `attention_mask`, `input_mask`, `mask`, `pixel_mask` or `lengths` is used.
    tokens:  a tokenizer or a list of names for the ids in `input_ids`, or else in the first field;
             or a dict of them by field.
    """
    fields = named_fields(batch, names)
    if not fields:
        raise ValueError("The batch has no fields to show.")
    masks = field_masks(fields, mask, lengths)
    if not isinstance(tokens, Mapping):
        tokens = {"input_ids" if "input_ids" in fields else next(iter(fields)): tokens}
    grids = []
    for name, value in fields.items():
        if is_images(value):
            from course_lib.display.plots import show_images

            titles = [f"{name}[{row}]" for row in range(len(value))]
            show_images(value[:max_rows], titles, mask=masks.get(name))
        if is_images(value) or name in _pixel_masks(fields, masks):
            grids.append(Grid(name, summary_of(value), []))
        else:
            grids.append(
                as_grid(name, value, masks.get(name), tokens.get(name), max_rows, max_columns)
            )
    output.show("\n\n".join(map(_as_text, grids)), {"text/html": _as_html(grids)})


def _pixel_masks(fields: dict[str, Any], masks: dict[str, Any]) -> set[str]:
    """Fields that are already drawn, as hatching over their images."""
    drawn = [mask for name, mask in masks.items() if is_images(fields[name])]
    return {name for name, value in fields.items() if any(value is mask for mask in drawn)}


def _marked(cell: Cell) -> str:
    text = cell.text.strip("[]") if cell.role == "padding" else cell.text  # not ([PAD])
    return _MARKS[cell.role].format(text)


def _left_out(grid: Grid) -> str:
    counts = {"rows": grid.rows_left_out, "columns": grid.columns_left_out}
    parts = [
        f"{number} more {noun[: None if number > 1 else -1]}"
        for noun, number in counts.items()
        if number
    ]
    return f" ({' and '.join(parts)} not shown)" if parts else ""


def _as_text(grid: Grid) -> str:
    rows = [[_marked(cell) for cell in row] for row in grid.rows]
    width = max((len(text) for row in rows for text in row), default=0)
    lines = ["  " + " ".join(text.rjust(width) for text in row) for row in rows]
    return "\n".join([f"{grid.name}: {grid.summary}{_left_out(grid)}", *lines])


def _cell_html(cell: Cell, tag: str = "td") -> str:
    return f'<{tag} style="{_CELL};{_STYLES[cell.role]}">{html.escape(_marked(cell))}</{tag}>'


def _grid_html(grid: Grid) -> str:
    cells = ["".join(map(_cell_html, row)) or "<td>empty</td>" for row in grid.rows]
    rows = "".join(f'<tr style="background-color:transparent">{row}</tr>' for row in cells)
    title = f"<b>{html.escape(grid.name)}</b> {html.escape(grid.summary)}{_left_out(grid)}"
    return (
        '<div style="display:inline-block;vertical-align:top;margin:0 18px 8px 0;max-width:100%;'
        f'overflow-x:auto">{title}<table style="border-collapse:separate;border-spacing:2px;'
        f'margin:2px 0;table-layout:auto;font-size:12px">{rows}</table></div>'
    )


def _as_html(grids: list[Grid]) -> str:
    roles = {cell.role for grid in grids for row in grid.rows for cell in row}
    samples = {
        Cell("7", "real"): "real",
        Cell("0", "padding"): "padding",
        Cell("", "ignored"): "-100, ignored by the loss",
    }
    legend = " &nbsp; ".join(
        f"{_cell_html(cell, 'span')} {meaning}"
        for cell, meaning in samples.items()
        if cell.role in roles
    )
    key = f'<div style="margin:2px 0 6px 2px">{legend}</div>' if roles - {"real"} else ""
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="{output.MONOSPACE};font-size:12px">'
        f"{''.join(map(_grid_html, grids))}{key}</div>"
    )
