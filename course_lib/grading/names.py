"""What a name can tell: whether it is this person's, or a version of that file."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from course_lib.course.lesson_files import DRAW, HUNT_ID, outlines
from course_lib.grading.text import is_readable

_SUFFIXES = r"(\.(ipynb|json|txt|zip|py|pdf|html?|docx?|odt|rtf|png|jpe?g|rar|7z|tar|t?gz))+$"
_COPY = r"^copy of |\s*\((\d+)\)$|-copy(\d+)$|[ -]+copy$"
_VERSION = r"(attempt|try|version|draft|final|new|old|fixed|backup|latest)[\W_]*(\d*)|v(\d+)"
# Words that say what a file or folder holds, and nothing of whose it is.
_TITLE = (
    "hw|homework|assignment|lesson|week|lab|part|exercise|notebook|submission|solution|answer|"
    "untitled|my|mine|workbook|batching|work|code|src|earlier|one|two|first|second|"
    "late|resubmitted|resubmission|regrade"
)


def stem(name: str) -> str:
    return re.sub(_SUFFIXES, "", name, flags=re.IGNORECASE) or name


def words(text: str) -> list[str]:
    """In lower case, without accents. The marks of other scripts are vowels, and stay."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split()


def joined_words(text: str) -> str:
    return "".join(words(text))


def spellings(text: str) -> set[str]:
    """ "Doe, Jane", "Jane Doe" and doejane have one in common. "jlee (2)" and jlee2 have none."""
    parts = words(text.partition("@")[0]) if is_readable(text) else []
    parts = [f"_{part}_" if part.isdigit() else part for part in parts]
    return {"".join(parts[i:] + parts[:i]) for i in range(len(parts))}


def accented_words(text: str) -> set[str]:
    return set(re.split(r"[\s_,.-]+", unicodedata.normalize("NFC", text).casefold()))


def _remove_words(pattern: str, text: str) -> str:
    return re.sub(rf"(?<![^\W_])({pattern})(?![^\W_])", " ", text, flags=re.IGNORECASE)


@cache
def _lesson_names() -> str:
    return "|".join(Path(lesson.file).stem for lesson in outlines())


def without_version(name: str) -> str:
    """hw, "hw (2)" and hw_final are one name. wang and wang2 are two, as are hw1 and hw2."""
    return _remove_words(_VERSION, re.sub(_COPY, "", stem(name), flags=re.IGNORECASE))


@lru_cache(maxsize=4096)
def personal_part(name: str) -> str:
    """What is left of "HW6 - Jane Doe (final)" that could say whose it is."""
    titles = rf"{_lesson_names()}|{HUNT_ID}|{DRAW}|({_TITLE})s?([\W_]?\d\d?)?|0\d"
    return " ".join(re.findall(r"[^\s_.,()-]+", _remove_words(titles, without_version(name))))


def personal_words(name: str) -> frozenset[str]:
    """Without those of the lessons' own names, since masks.ipynb says no more than 06.ipynb."""
    found = set(words(personal_part(name))) - set(words(_lesson_names()))
    return frozenset(word for word in found if len(word) > 1 or not word.isascii())


def own_numbers(name: str) -> tuple[int, ...]:
    """Those that are no version's or lesson's, and so may be a student's: hw_17 and hw_18."""
    rest = _remove_words(f"{_lesson_names()}|{HUNT_ID}", without_version(name))
    return tuple(map(int, re.findall(r"\d{1,9}", rest)))


def version_number(name: str) -> int:
    """2 for "hw (2)", hw-2 and attempt2, and 0 for a name with no such number."""
    found = re.search(
        r"\((\d+)\)$|-(\d)$|(?<![^\W_])(?:attempt|try|version|v)[\W_]*(\d+)", stem(name), re.I
    )
    return int(next(filter(None, found.groups()))[:9]) if found else 0


def without_upload_number(name: str) -> str:
    """A platform or a browser stores a second helpers.py as helpers-1.py or "helpers (1).py"."""
    return re.sub(r"(-\d| ?\(\d+\))(?=\.\w+$)", "", name)


def agree(given: str, listed: str) -> bool:
    """Whether the name in a file's name could be the roster's, once their ids have matched.

    Platforms reorder a name, run it together, and leave out parts of it or all but its ASCII.
    """
    for damaged, other in ((listed, given), (given, listed)):
        if not is_readable(damaged) or "?" in damaged:
            sound = [w for w in re.split(r"[\s,]+", damaged) if w.isascii() and "?" not in w]
            return not is_readable(other) or all(
                joined_words(w) in joined_words(other) for w in sound
            )
    ascii_only = listed.encode("ascii", "ignore").decode()
    if not joined_words(given):
        return not joined_words(ascii_only)
    if words(listed) and set(words(listed)) <= set(words(given)):
        return True
    forms = (listed, ascii_only, re.sub(r"[^\w\s,]", "", listed))
    return any(_is_made_of(joined_words(given), words(name)[:8]) for name in forms)


def _is_made_of(text: str, parts: list[str]) -> bool:
    return not text or any(
        text.startswith(part) and _is_made_of(text[len(part) :], parts[:i] + parts[i + 1 :])
        for i, part in enumerate(parts)
    )
