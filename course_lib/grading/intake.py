"""Finds the submitted files in a folder or an archive. Nothing is unpacked under its own name."""

import io
import os
import re
import time
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from course_lib.grading.notebooks import Cell, Unreadable, looks_like_notebook, read_cells
from course_lib.grading.text import decode

MB = 2**20
MAX_NOTEBOOK, MAX_INNER_ARCHIVE, MAX_UNPACKED = 50 * MB, 500 * MB, 8192 * MB
MAX_CODE, MAX_ENTRIES, MAX_NESTING = 1 * MB, 50_000, 3
_LITTER = re.compile(r"\..*|__MACOSX|__pycache__|site-packages|Thumbs\.db|desktop\.ini|~\$.*", re.I)
Parts = tuple[str, ...]


@dataclass(frozen=True)
class Found:
    """A notebook has `cells` or a `problem`. A file of another kind has neither."""

    parts: Parts
    modified: float = 0
    cells: list[Cell] | None = None
    problem: str = ""


def find_files(path: Path, skip: Path) -> Iterator[Found]:
    """`skip` is the output folder, which may lie among the submissions."""
    if path.is_dir():
        yield from _walk(path, skip.resolve())
    elif not path.is_file():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    elif path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        try:
            yield from _unzip(path, (), depth=1, budget=[MAX_UNPACKED])
        except (Unreadable, zipfile.BadZipFile) as error:
            raise ValueError(f"{path.name} cannot be graded: {error}.") from None
    else:
        yield from _from_disk(path, (path.name,))


def _walk(root: Path, skip: Path) -> Iterator[Found]:
    refused: list[OSError] = []
    seen = 0
    for folder, folders, files in os.walk(root, onerror=refused.append):
        here = Path(folder)
        links = [name for name in folders if (here / name).is_symlink()]
        folders[:] = sorted(
            n for n in folders if not _LITTER.fullmatch(n) and (here / n).resolve() != skip
        )
        if (seen := seen + len(files)) > MAX_ENTRIES:
            raise ValueError(
                f"{root} holds more than {MAX_ENTRIES:,} files. Is it the right folder?"
            )
        if not folders and not files and here != root:
            yield Found((*here.relative_to(root).parts, ""))
        for name in sorted(files + links):
            if not _LITTER.fullmatch(name):
                yield from _from_disk(here / name, (here / name).relative_to(root).parts, root)
    for error in refused:
        yield Found(
            (*Path(error.filename).relative_to(root).parts, ""), problem=str(error.strerror)
        )


def _from_disk(path: Path, parts: Parts, root: Path | None = None) -> Iterator[Found]:
    parts = tuple(_tidy(os.fsencode(part)) for part in parts)
    if not path.is_file() or (root and not path.resolve().is_relative_to(root.resolve())):
        yield Found(parts, problem="it is a link, or not a plain file")
    else:
        facts = path.stat()
        yield from _examine(
            parts, facts.st_size, facts.st_mtime, lambda: path.open("rb"), 0, [MAX_UNPACKED]
        )


def _tidy(name: bytes) -> str:
    return unicodedata.normalize("NFC", decode(name)[0])


def _member_parts(member: zipfile.ZipInfo) -> Parts:
    name = member.filename
    if not member.flag_bits & 0x800:  # Not marked as UTF-8, which many tools write all the same.
        guess, encoding = decode(name.encode("cp437", "replace"))
        name = guess if encoding in ("utf-8", "gbk") else name
    return tuple(p for p in re.split(r"[/\\]", unicodedata.normalize("NFC", name)) if p.strip("."))


def _unzip(file: Path | IO[bytes], parts: Parts, depth: int, budget: list[int]) -> Iterator[Found]:
    """`budget` is shared with the archives inside, so that they cannot multiply it."""
    if depth > MAX_NESTING:
        raise Unreadable(f"archives are nested more than {MAX_NESTING} deep")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        if len(members) > MAX_ENTRIES:
            raise Unreadable(f"it holds more than {MAX_ENTRIES:,} files")
        if size > budget[0]:
            raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED // MB:,} MB")
        budget[0] -= size
        is_empty = bool(parts)
        for member in members:
            inner = _member_parts(member)
            if inner and not any(map(_LITTER.fullmatch, inner)):
                is_empty = False
                modified = time.mktime((*member.date_time, 0, 0, -1))
                if member.is_dir():
                    yield Found((*parts, *inner, ""))
                else:
                    opener = partial(archive.open, member)
                    yield from _examine(
                        parts + inner, member.file_size, modified, opener, depth, budget
                    )
        if is_empty:
            raise Unreadable("the archive is empty")


def _examine(
    parts: Parts,
    size: int,
    modified: float,
    opener: Callable[[], IO[bytes]],
    depth: int,
    budget: list[int],
) -> Iterator[Found]:
    name = parts[-1].lower()
    try:
        with opener() as file:
            start = file.read(4096)
            is_archive = name.endswith(".zip") or (".ipynb" in name and start.startswith(b"PK\3\4"))
            is_named = bool(re.search(r"\.ipynb(\.json|\.txt)?$", name))
            if not (is_archive or is_named or looks_like_notebook(start)):
                yield Found(parts, modified)
                return
            limit = MAX_INNER_ARCHIVE if is_archive else MAX_NOTEBOOK
            if size > limit:
                raise Unreadable(f"it is {size // MB:,} MB, and the limit is {limit // MB} MB")
            data = start + file.read(limit)
        if is_archive:
            yield from _unzip(io.BytesIO(data), parts, depth + 1, budget)
            return
        cells = read_cells(data)
        if sum(len(cell.source) for cell in cells) > MAX_CODE:
            raise Unreadable(f"it holds more than {MAX_CODE // MB} MB of code")
        yield Found(parts, modified, cells)
    except Unreadable as error:
        yield Found(parts, modified, problem=str(error))
    except Exception as error:  # zipfile and each of its codecs have errors of their own.
        cause = (
            "it needs a password" if "password" in str(error) else f"it cannot be read ({error})"
        )
        yield Found(parts, modified, problem=cause)
