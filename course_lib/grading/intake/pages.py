"""A submitted notebook as its student saw it, with its text and pictures, for marking by hand."""

import base64
import contextlib
from typing import Any, NamedTuple

from course_lib.grading.intake.notebooks import cell_source, stored_cells
from course_lib.grading.text import digest

MAX_PICTURE = 10 * 2**20
_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg"}


class PageCell(NamedTuple):
    id: str
    is_code: bool
    source: str
    pictures: list[str]  # in base64
    unshown: list[str]  # digests of pictures that are markup, such as SVG, damaged or too large


def read_page(data: bytes) -> list[PageCell]:
    """Of a notebook that `read_notebook` has accepted."""
    return [_page_cell(cell) for cell in stored_cells(data)[1]]


def picture_kind(picture: bytes) -> str:
    return next((kind for start, kind in _SIGNATURES.items() if picture.startswith(start)), "")


def _page_cell(cell: dict[str, Any]) -> PageCell:
    bundles, source = [], ""
    with contextlib.suppress(AttributeError, TypeError):
        source = cell_source(cell)
        bundles += [output.get("data", {}) for output in cell.get("outputs") or ()]
        bundles += (cell.get("attachments") or {}).values()
    pictures, unshown = [], []
    for bundle in filter(_is_picture, bundles):
        if picture := _picture(bundle):
            pictures.append(picture)
        else:
            unshown.append(digest(bundle))
    is_code = cell.get("cell_type") == "code"
    return PageCell(str(cell.get("id", "")), is_code, source, pictures, unshown)


def _is_picture(bundle: Any) -> bool:
    words = ("image/", "plotly", "vega", "bokeh", "pdf")
    return isinstance(bundle, dict) and any(word in kind for kind in bundle for word in words)


def _picture(bundle: dict[str, Any]) -> str:
    for kind in _SIGNATURES.values():
        with contextlib.suppress(KeyError, TypeError, ValueError):
            picture = base64.b64decode("".join(bundle[f"image/{kind}"]))
            if picture_kind(picture) and len(picture) <= MAX_PICTURE:
                return base64.b64encode(picture).decode()
    return ""
