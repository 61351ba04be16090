"""The code that was handed in, on disk: memory stays flat, and a later run has the whole class."""

import json
from collections.abc import Iterable
from pathlib import Path

from course_lib.common.files import write_whole
from course_lib.grading.intake.notebooks import CodeCell, Notebook
from course_lib.grading.intake.pages import PageCell, read_page

_PAGE = ".page"


class Store:
    """New files wait in `scratch`, so that a run that is refused leaves `kept` as it was."""

    def __init__(self, scratch: Path, kept: Path | None = None, has_pages: bool = False) -> None:
        """A notebook's text and pictures take room, so they are kept only where they are marked."""
        self._scratch, self._kept, self._has_pages = scratch, kept or scratch, has_pages

    def path(self, stamp: str) -> Path:
        new = self._scratch / stamp
        return new if new.exists() else self._kept / stamp

    def put(self, stamp: str, data: bytes) -> None:
        (self._scratch / stamp).write_bytes(data)

    def put_notebook(self, stamp: str, notebook: Notebook, data: bytes) -> None:
        self.put(stamp, json.dumps(notebook).encode())
        if self._has_pages:
            self.put(stamp + _PAGE, json.dumps(read_page(data)).encode())

    def notebook(self, stamp: str) -> Notebook:
        cells, lesson, python = json.loads(self.path(stamp).read_bytes())
        return Notebook([CodeCell(*cell) for cell in cells], lesson, tuple(python))

    def page(self, stamp: str) -> list[PageCell] | None:
        path = self.path(stamp + _PAGE)
        return (
            [PageCell(*cell) for cell in json.loads(path.read_bytes())] if path.exists() else None
        )

    def keep(self, stamps: Iterable[str]) -> None:
        for name in (stamp + end for stamp in stamps for end in ("", _PAGE)):
            if self.path(name).exists() and not (self._kept / name).exists():
                write_whole(self._kept / name, self.path(name).read_bytes())
