"""Tells the code of an assignment's author from a learner's and from ours, and says where it is."""

import traceback
from pathlib import Path
from types import FrameType

AUTHORS_MARK = "__workbook_author__"  # a global of checks files, hidden files and worked answers


def is_authors(frame: FrameType) -> bool:
    return AUTHORS_MARK in frame.f_globals


def file_and_line(path: str | Path, line: int | None) -> str:
    return f"{Path(path).name}, line {line}" if line else Path(path).name


def authors_place(error: BaseException) -> str:
    """The last of the author's lines that the error went through, or "" if there is none."""
    places = [
        file_and_line(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_authors(frame)
    ]
    return places[-1] if places else ""


def is_authors_typo(error: BaseException | None) -> bool:
    """An error in `run` counts against the answer, but no answer can cause this one."""
    if not isinstance(error, NameError | ImportError):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return bool(frames) and is_authors(frames[-1])
