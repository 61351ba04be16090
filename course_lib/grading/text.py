"""Text out of people's files, and text safely into ours."""

import codecs
import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import webencodings

BOM = "\ufeff"
DELIMITERS = ",;\t|"
MAX_TABLE = 20 * 2**20
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def read_table(path: Path, encoding: str, option: str) -> tuple[str, str]:
    """A CSV file's text, and its encoding: the byte-order mark's, or else the one named.

    Bytes that do not fit stay in the text as surrogates, so they can be written back unchanged.
    """
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.stat().st_size > MAX_TABLE:
        raise ValueError(f"{path.name} is over the limit of {MAX_TABLE // 2**20} MB.")
    data = path.read_bytes()
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"{path.name} is a spreadsheet. Save it as CSV.")
    named = webencodings.Encoding(encoding, codecs.lookup(encoding))
    otherwise = f", or pass {option} NAME" if option else ""
    refusal = f"{path.name} is not {encoding} text. Save it as CSV UTF-8{otherwise}."
    try:
        text, used = webencodings.decode(data, named, "surrogateescape")
    except UnicodeError:
        raise ValueError(refusal) from None
    if "\0" in text:
        raise ValueError(refusal)
    return text, used.codec_info.name


def is_readable(text: str) -> bool:
    """Whether it was decoded whole."""
    return not re.search("[\ud800-\udfff\ufffd]", text)


def shown(name: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\ud800-\udfff]", "\ufffd", name))


def number(text: str) -> float | None:
    """Reads 7.5 and 7,5 alike. No score is large enough for a thousands separator."""
    cleaned = unicodedata.normalize("NFKC", text).strip().replace(",", ".")
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", cleaned)
    return float(cleaned) if is_number else None


def as_cell(value: Any) -> str:
    if value is None or isinstance(value, int | float):
        return "" if value is None else f"{value:.10g}"
    return as_no_formula(re.sub(r"[\x00-\x1f\x7f]+", " ", shown(value)))


def as_no_formula(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def without_formula_guard(text: str) -> str:
    return text[1:] if as_no_formula(text[1:]) == text != text[1:] else text


def listed(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return separator.join(names[:most]) + more


def digest(value: Any) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(data).hexdigest()[:32]
