"""Finds every file in a folder or an archive. Nothing is unpacked under its own name."""

import io
import os
import re
import time
import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from course_lib.grading.intake.notebooks import Unreadable, looks_like_notebook, read_notebook
from course_lib.grading.intake.store import Store
from course_lib.grading.text import digest, shown

MB = 2**20
MAX_NOTEBOOK, MAX_INNER_ARCHIVE, MAX_UNPACKED = 50 * MB, 500 * MB, 8192 * MB
MAX_CODE, MAX_ENTRIES, MAX_NESTING, MAX_DEPTH = 1 * MB, 50_000, 3, 30
_LITTER = re.compile(
    r"\..*|~\$.*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini"
    r"|site-packages|venv|node_modules|course_lib",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(r"\.(pdf|docx?|odt|rtf|pages|txt|md|png|jpe?g|svg|heic)$", re.IGNORECASE)
Parts = tuple[str, ...]


@dataclass(eq=False)
class File:
    """`stamp` tells one content from another, and names a notebook or a module in the store."""

    parts: Parts
    kind: Literal["notebook", "module", "unreadable", "other", "litter", "ours", "empty folder"]
    stamp: str = ""
    modified: float = 0
    remark: str = ""  # why it is unreadable, or is passed over
    # Set once its owner is known:
    depth: int = 0  # of the part of its path that says whose it is
    own_path: Parts = ()  # as the student had it, without what a platform added
    attempt: int = 0
    upload: int = 0
    is_late: bool = False
    round: int = 0  # the run of the grader that first saw it
    result: dict[str, Any] | None = None  # from grades.csv, when its code was not kept

    @property
    def shown(self) -> str:
        return shown("/".join(self.parts))

    @property
    def is_notebook(self) -> bool:
        """Or it may have been meant as one."""
        return self.kind in ("notebook", "unreadable")

    @property
    def is_document(self) -> bool:
        return self.kind == "other" and bool(_DOCUMENT.search(self.parts[-1]))

    @property
    def could_be_work(self) -> bool:
        return self.kind not in ("litter", "ours", "empty folder")


def find_files(
    path: Path, store: Store, skip: Collection[Path] = (), encoding: str = "utf-8"
) -> list[File]:
    """`skip` holds the instructor's own files and the output folder, which may lie in `path`."""
    finder = _Finder(store, {item.resolve() for item in skip}, encoding)
    if path.is_dir():
        files = list(finder.walk(path))
    elif not path.is_file():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    elif path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        try:
            files = list(finder.unzip(path, (), depth=1, budget=None))
        except (Unreadable, zipfile.BadZipFile, UnicodeError) as error:
            raise ValueError(f"{path.name} cannot be graded: {error}.") from None
    else:
        files = list(finder.from_disk(path, (path.name,)))
    files = [
        _unreadable(file.parts[:MAX_DEPTH], f"it lies more than {MAX_DEPTH} folders deep")
        if len(file.parts) > MAX_DEPTH
        else file
        for file in files
    ]
    folders = {file.parts[:depth] for file in files for depth in range(len(file.parts) - 1)}
    folders |= {file.parts[:-1] for file in files if file.kind != "empty folder"}
    files = [f for f in files if f.kind != "empty folder" or f.parts[:-1] not in folders]
    return sorted(files, key=lambda file: (file.parts, file.stamp))


def _hidden_file(parts: Parts) -> File:
    return File(parts, "litter", remark="a hidden or system file or folder")


def _unreadable(parts: Parts, cause: str, stamp: str = "") -> File:
    return File(parts, "unreadable", stamp, remark=cause)


class _StoreFailed(OSError):
    """This machine's fault, which must not pass for a fault of the file."""


@dataclass
class _Finder:
    store: Store
    skip: set[Path]
    encoding: str

    def walk(self, root: Path) -> Iterator[File]:
        refused: list[OSError] = []
        seen = 0
        for folder, folders, files in os.walk(root, onerror=refused.append):
            here = Path(folder)
            start, resolved = here.relative_to(root).parts, here.resolve()
            if (seen := seen + len(files)) > MAX_ENTRIES:
                raise ValueError(
                    f"{root} holds more than {MAX_ENTRIES:,} files. Is it the right folder?"
                )
            if start and not folders and not files:
                yield File((*start, ""), "empty folder")
            inner, folders[:] = set(folders), []
            for name in [*inner, *files]:
                if resolved / name in self.skip:
                    continue
                if _LITTER.fullmatch(name):
                    yield _hidden_file((*start, name))
                elif name in inner and not (here / name).is_symlink():
                    folders.append(name)
                else:
                    yield from self.from_disk(here / name, (*start, name), root)
        for error in refused:
            parts = Path(error.filename).relative_to(root).parts
            yield _unreadable((*parts, ""), str(error.strerror))

    def from_disk(self, path: Path, parts: Parts, root: Path | None = None) -> Iterator[File]:
        if not path.is_file() or (root and not path.resolve().is_relative_to(root.resolve())):
            yield _unreadable(parts, "it is a link, or not a plain file")
        else:
            facts, opener = path.stat(), lambda: path.open("rb")
            yield from self._examine(parts, facts.st_size, facts.st_mtime, opener, 0, None)

    def _member_parts(self, member: zipfile.ZipInfo) -> Parts:
        name = member.orig_filename
        if not member.flag_bits & 0x800:  # Not marked as UTF-8, so zipfile took it for cp437.
            name = name.encode("cp437").decode(self.encoding, "surrogateescape")
        return tuple(part for part in re.split(r"[/\\]", name) if part.strip("."))

    def unzip(
        self, file: Path | IO[bytes], parts: Parts, depth: int, budget: list[int] | None
    ) -> Iterator[File]:
        """A student's archive shares `budget` with those inside it, and with nobody else's."""
        if depth > MAX_NESTING:
            raise Unreadable(f"archives are nested more than {MAX_NESTING} deep")
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if len(members) > MAX_ENTRIES:
                raise Unreadable(f"it holds more than {MAX_ENTRIES:,} files")
            if size > (budget[0] if budget else MAX_UNPACKED):
                raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED // MB:,} MB")
            if budget:
                budget[0] -= size
            litter: set[Parts] = set()
            is_empty = bool(parts)
            for member in members:
                inner = self._member_parts(member)
                if hidden := [i for i, part in enumerate(inner) if _LITTER.fullmatch(part)]:
                    litter.add(parts + inner[: hidden[0] + 1])
                elif inner and member.orig_filename.endswith(("/", "\\")):
                    yield File((*parts, *inner, ""), "empty folder")
                elif inner:
                    is_empty = False
                    modified = time.mktime((*member.date_time, 0, 0, -1))
                    opener = partial(archive.open, member)
                    yield from self._examine(
                        parts + inner, member.file_size, modified, opener, depth, budget
                    )
            if is_empty:
                raise Unreadable("the archive is empty")
            yield from map(_hidden_file, litter)

    def _examine(
        self,
        parts: Parts,
        size: int,
        modified: float,
        opener: Callable[[], IO[bytes]],
        depth: int,
        budget: list[int] | None,
    ) -> Iterator[File]:
        name, stamp = parts[-1].lower(), ""
        try:
            with opener() as file:
                start = file.read(4096)
                stamp = digest(start + str(size).encode())
                is_zip = name.endswith(".zip") or (".ipynb" in name and start.startswith(b"PK\3\4"))
                is_module = name.endswith(".py") and size <= MAX_CODE
                is_named = re.search(r"\.ipynb(\.json|\.txt)?$", name)
                is_notebook = is_named or looks_like_notebook(start)
                if not (is_zip or is_notebook or is_module):
                    yield File(parts, "other", stamp, modified)
                    return
                limit = MAX_INNER_ARCHIVE if is_zip else MAX_NOTEBOOK
                if size > limit:
                    raise Unreadable(f"it is {size // MB:,} MB, and the limit is {limit // MB} MB")
                data = start + file.read(limit)
            stamp = digest(data)
            if is_zip:
                yield from self.unzip(io.BytesIO(data), parts, depth + 1, budget or [MAX_UNPACKED])
            else:
                self._store(stamp, data, bool(is_notebook))
                yield File(parts, "notebook" if is_notebook else "module", stamp, modified)
        except _StoreFailed:
            raise
        except Unreadable as error:
            yield _unreadable(parts, str(error), stamp)
        except Exception as error:  # zipfile and each of its codecs have errors of their own.
            is_locked = "password" in str(error)
            cause = "it needs a password" if is_locked else f"it cannot be read ({error})"
            yield _unreadable(parts, cause, stamp)

    def _store(self, stamp: str, data: bytes, is_notebook: bool) -> None:
        notebook = read_notebook(data) if is_notebook else None
        if notebook and sum(len(cell.source) for cell in notebook.cells) > MAX_CODE:
            raise Unreadable(f"it holds more than {MAX_CODE // MB} MB of code")
        try:
            if notebook:
                self.store.put_notebook(stamp, notebook, data)
            else:
                self.store.put(stamp, data)
        except OSError as error:
            raise _StoreFailed(f"The temporary folder cannot be written: {error}") from None
