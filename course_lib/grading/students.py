"""Whose file is this? Reads the names that course platforms give their bulk downloads."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

Parts = tuple[str, ...]

_PLATFORMS = {
    "moodle": r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_\w+.*",
    "blackboard": r"(?P<name>.+_.+?)_attempt_(?P<when>\d{4}(-\d\d){5}).*",
    "brightspace": r"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- (?P<date>[^-]*\d{4}[^-]*)( - .*)?",
    "canvas": r"(?P<name>[^\d_][^_]*(_[^\d_][^_]*)*?)(?P<late>_(LATE|late))?"
    r"_(?P<id>\d+|(?<=^anon_)[^_]+)_(?P<when>\d{3,})_.+",
}
_COPY = re.compile(r"^copy of |\s*\((\d+)\)$|-copy(\d+)$|[ -]+copy$|(?<=\D)-(\d)$", re.IGNORECASE)
_VERSION = re.compile(
    r"(attempt|try|version|submission|draft|final|new|old|fixed|backup|latest)[\W_]*\d*|v\d+|[\W_]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Student:
    name: str
    platform: str = ""
    id: str = ""


@dataclass(frozen=True)
class Sender:
    """`when` orders a student's attempts, as far as the platform's name tells."""

    student: Student
    when: int = 0
    is_late: bool = False


def stem(name: str) -> str:
    return re.sub(r"(\.(ipynb|json|txt|zip))+$|\.\w{1,4}$", "", name, flags=re.IGNORECASE) or name


def copy_number(name: str) -> int:
    found = _COPY.search(stem(name))
    return int(next(filter(None, found.groups()), 1)) if found else 0


def are_versions(first: str, second: str) -> bool:
    """Like hw and hw_final, or attempt1 and attempt2. Not like ana and ben, or s1 and s2."""
    short, long = sorted(
        (_VERSION.sub("", _COPY.sub("", stem(n))).lower() for n in (first, second)), key=len
    )
    return short == long or (short == long.rstrip("0123456789") and not short[-1:].isdigit())


def _brightspace_time(text: str) -> int:
    found = re.fullmatch(r"(.*\d{4}) (\d\d?):?(\d\d) ([AP]M)", text.strip())
    for layout in ("%b %d, %Y", "%B %d, %Y", "%d %B, %Y", "%d %B %Y", "%d %b %Y") if found else ():
        try:
            moment = datetime.strptime(" ".join(found.groups()), f"{layout} %I %M %p")  # type: ignore[union-attr]
        except ValueError:
            continue
        return int(moment.strftime("%Y%m%d%H%M"))
    return 0


def from_platform(parts: Parts) -> Sender | None:
    # Canvas has the loosest pattern, which a student's own file name could match by chance.
    for platform, pattern in _PLATFORMS.items():
        for part in parts if platform != "canvas" else [p for p in parts if "." in p][:1]:
            if found := re.fullmatch(pattern, part):
                facts = found.groupdict()
                name, number = facts["name"], facts.get("id") or ""
                if name in ("anon", "Participant"):
                    name = f"{name}_{number}"
                when = int(re.sub(r"\D", "", facts.get("when") or "0")) or _brightspace_time(
                    facts.get("date") or ""
                )
                return Sender(Student(name, platform, number), when, bool(facts.get("late")))
    if "submitted" in parts[:-2]:  # nbgrader
        return Sender(Student(parts[parts.index("submitted") + 1]))
    return None


def _wrappers(paths: Sequence[Parts]) -> int:
    """How many folders at the top only wrap the whole download."""
    depth = 0
    while paths and all(len(p) > depth + 1 for p in paths) and len({p[depth] for p in paths}) == 1:
        depth += 1
    # Unless they split into several people below, the innermost of them is one student's own.
    if any(len(path) > depth + 1 for path in paths):
        return depth
    names = [path[-1] for path in paths if not re.match(r"\d\d_[a-z]", path[-1])]  # not lessons
    is_one_person = all(are_versions(names[0], name) for name in names)
    return max(depth - 1, 0) if is_one_person else depth


def senders(paths: Sequence[Parts], is_notebook: Sequence[bool]) -> list[Sender | None]:
    """None for a file that is nobody's, such as an index page beside the students' folders."""
    found = _without_titles(_without_lookalikes(paths, [from_platform(path) for path in paths]))
    plain = [p for p, sender, counts in zip(paths, found, is_notebook) if not sender and counts]
    has_platform = any(found)
    depth = _wrappers(plain or [path for path in paths if path[-1]])
    for index, path in enumerate(paths):
        own = path[depth:]
        is_stray = has_platform or not own or not own[0] or (len(own) == 1 and _is_clutter(own[0]))
        if not found[index] and (is_notebook[index] or not is_stray):
            name = own[0] if len(own) > 1 and not own[0].lower().endswith(".zip") else stem(own[0])
            found[index] = Sender(Student(name))
    return _told_apart(found)


def _without_lookalikes(paths: Sequence[Parts], found: list[Sender | None]) -> list[Sender | None]:
    """Canvas gives each file its own id, so hw_6_2026_ana and hw_6_2026_ben are not from there."""
    files: dict[Sender | None, set[str]] = defaultdict(set)
    for path, sender in zip(paths, found):
        if sender and sender.student.platform == "canvas":
            files[sender].add(next(part for part in path if "." in part))
    return [None if len(files[sender]) > 1 else sender for sender in found]


def _without_titles(found: list[Sender | None]) -> list[Sender | None]:
    """Blackboard puts the title before the user name, and either may hold underscores."""
    names = {s.student.name for s in found if s and s.student.platform == "blackboard"}
    title = next(iter(names), "")
    while title and not all(name.startswith(f"{title}_") for name in names):
        title = title.rpartition("_")[0]

    def shortened(sender: Sender) -> Sender:
        name = sender.student.name
        name = name[len(title) + 1 :] if title else name.rpartition("_")[2]
        return replace(sender, student=replace(sender.student, name=name))

    return [shortened(s) if s and s.student.platform == "blackboard" else s for s in found]


def _is_clutter(name: str) -> bool:
    is_work = name.lower().endswith((".py", ".pdf", ".html", ".docx", ".rar", ".7z", ".gz", ".tar"))
    return not is_work or stem(name).lower() in ("index", "readme") or name.endswith("_checks.py")


def _told_apart(found: list[Sender | None]) -> list[Sender | None]:
    """Two students of one name get their ids added."""
    namesakes: dict[str, set[Student]] = defaultdict(set)
    for sender in filter(None, found):
        namesakes[sender.student.name].add(sender.student)

    def distinct(student: Student) -> Student:
        is_shared = len(namesakes[student.name]) > 1 and student.id
        return replace(student, name=f"{student.name} ({student.id})") if is_shared else student

    return [sender and replace(sender, student=distinct(sender.student)) for sender in found]
