"""A pytest plugin that lets `--nbval` pass a lesson that was run and saved.

JupyterLab gives alt text only to a picture in HTML, so each picture is stored as HTML too. nbval
skips a PNG, whose bytes differ between machines, but would compare the same bytes in the HTML.
"""

from collections.abc import Sequence
from typing import Any


def pytest_collection_modifyitems(items: Sequence[Any]) -> None:
    for item in items:
        notebook = getattr(item.parent, "nb", None)
        if hasattr(item, "cell") and notebook and "workbook" in notebook.metadata:
            for output in item.cell.outputs:
                if "image/png" in output.get("data", {}):
                    output.data.pop("text/html", None)
