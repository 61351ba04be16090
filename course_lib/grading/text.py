"""Bytes as people's programs save them, into text; and text safely into a spreadsheet."""

import codecs
import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
]
BOM = "\ufeff"


def decode(data: bytes) -> tuple[str, str]:
    """The text, with its byte-order mark if it has one, and an encoding that gives `data` back."""
    guesses = [encoding for mark, encoding in _MARKS if data.startswith(mark)][:1]
    if not guesses and b"\0" in data[:2]:
        guesses = ["utf-16-le" if data[0] else "utf-16-be"]
    # In Western text an accented letter stands alone. In Chinese, high bytes come in runs.
    in_runs = len(re.findall(rb"[\x81-\xfe]{4}", data)) > len(re.findall(rb"\w[\x81-\xfe]\w", data))
    for encoding in [*guesses, "utf-8", *["gbk"] * in_runs, "cp1252"]:
        try:
            return data.decode(encoding), encoding
        except UnicodeDecodeError:
            pass
    return data.decode("latin-1"), "latin-1"


def delimiter_of(text: str) -> str:
    """The one that splits the first lines into most columns."""

    def columns(delimiter: str) -> int:
        lines = text.splitlines()[:6]
        widths = sorted(len(row) for row in csv.reader(lines, delimiter=delimiter) if row)
        return widths[len(widths) // 2] if widths else 0

    return max(",;\t|", key=columns)


def number(text: str) -> float | None:
    """Reads 7.5 and 7,5 alike. No score is large enough for a thousands separator."""
    cleaned = unicodedata.normalize("NFKC", text).strip().replace(",", ".")
    return (
        float(cleaned) if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", cleaned) else None
    )


def as_cell(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if value is None or isinstance(value, int | float):
        return "" if value is None else f"{value:.10g}"
    text = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]+", " ", value)
    return f"'{text}" if text.lstrip()[:1] in tuple("=+-@＝＋－＠") else text


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([as_cell(value) for value in row] for row in rows)])
    return text.getvalue()


def write_whole(path: Path, data: str | bytes) -> None:
    """An interrupted run leaves the old file or the new one, never half of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(data.encode("utf-8", "replace") if isinstance(data, str) else data)
    os.replace(partial, path)
