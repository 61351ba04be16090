"""Where each value of a list label lands in `default_collate`."""

from collections.abc import Sequence

import torch
from torch.utils.data import default_collate

from course_lib.display import output, tiles
from course_lib.display.controls import Choice, Explorer, Slider
from course_lib.display.output import View

_SIZES = range(1, len(output.SAMPLE_COLOURS) + 1)


def _tile(value: int) -> str:
    sample, position = divmod(value, 10)
    style = tiles.filled(output.SAMPLE_COLOURS[sample - 1], 0.08 + 0.07 * position)
    return tiles.tile(value, style)


def _block(title: str, detail: str, rows: Sequence[Sequence[int]], name: str) -> str:
    named = (
        [tiles.tile(f"{name} {number}", tiles.LABEL), *map(_tile, row)]
        for number, row in enumerate(rows, 1)
    )
    return tiles.block(title, detail, named)


def _outcome(stacked: torch.Tensor, wanted: torch.Tensor) -> str:
    shape = list(stacked.shape)
    if torch.equal(stacked, wanted):
        return f"✓ Shape {shape}, and each row is one sample's label."
    if stacked.shape == wanted.shape:
        return (
            f"✗ `torch.stack` of those has the shape you expect, {shape}, so nothing would "
            "complain. But each row mixes all the samples."
        )
    return f"✗ `torch.stack` of those has shape {shape}, where you expect {list(wanted.shape)}."


def draw(batch_size: int, label_length: int, label: str) -> View:
    rows = [[10 * b + c for c in _SIZES[:label_length]] for b in _SIZES[:batch_size]]
    batch = default_collate([torch.tensor(row) for row in rows] if label == "tensor" else rows)
    is_list = isinstance(batch, list)
    stacked = torch.stack(batch) if is_list else batch
    kind = f"list of {len(batch)}" if is_list else f"one tensor {list(batch.shape)}"
    outcome = _outcome(stacked, torch.tensor(rows))
    picture = tiles.board(
        _block("labels", f"each a {label}", rows, "sample"),
        _block("default_collate", kind, stacked.tolist(), "tensor" if is_list else "row"),
    )
    text = f"labels: {rows}\ndefault_collate, {kind}: {stacked.tolist()}\n{outcome}"
    return View(text, picture + output.paragraph(outcome))


EXPLORER = Explorer(
    "A value's colour and first digit are its sample. Its shade and second digit are its place.",
    {
        "batch_size": Slider("batch size", 3, _SIZES),
        "label_length": Slider("label length", 4, _SIZES),
        "label": Choice("each label is a", "list", ("list", "tensor")),
    },
    draw,
)
