"""Writing a file so that nobody ever sees half of it."""

import os
import secrets
from datetime import datetime
from itertools import count
from pathlib import Path


def write_whole(path: Path, data: str | bytes) -> None:
    """An interrupted write leaves the old file or the new one. Text is written as UTF-8."""
    content = data.encode("utf-8", "replace") if isinstance(data, str) else data
    path.parent.mkdir(parents=True, exist_ok=True)
    # A name of its own, since several processes may write the same file at once.
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        partial.write_bytes(content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def keep_a_copy(path: Path) -> None:
    """In the folder earlier/ beside it, under a name with the time."""
    name = f"{path.stem}-{datetime.now():%Y%m%d-%H%M%S}"
    copies = (path.parent / "earlier" / f"{name}-{number}{path.suffix}" for number in count(1))
    write_whole(next(copy for copy in copies if not copy.exists()), path.read_bytes())
