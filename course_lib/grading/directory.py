"""Finds the student whom an instructor means by a name, a login or an id."""

from collections import defaultdict
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from course_lib.grading.names import spellings


@dataclass
class Directory:
    """Students go by their names in grades.csv."""

    other_names: dict[str, list[str]] = field(default_factory=dict)  # of each student
    groups: dict[str, list[str]] = field(default_factory=dict)

    def students_called(self, name: str) -> list[str]:
        """Raises ValueError if that could be several, unless they are a group."""
        if name in self.other_names:
            return [name]
        if name in self.groups:
            return self.groups[name]
        found = sorted({s for key in _keys(name) for s in self._by_spelling.get(key, ())})
        if len(found) > 1:
            raise ValueError(f"{name!r} could be {' or '.join(map(repr, found[:5]))}.")
        return found

    def refusal(self, name: str, place: str) -> str:
        return f"there is no student {name!r} {place}.{nearest(name, list(self.other_names))}"

    @cached_property
    def _by_spelling(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for student, names in self.other_names.items():
            for name in (student, *names):
                for key in _keys(name):
                    found[key].add(student)
        return found


def _keys(name: str) -> set[str]:
    """A spreadsheet drops the zeros of 007."""
    return spellings(name.lstrip("0") if name.isdigit() else name)


def nearest(name: str, known: list[str]) -> str:
    return "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, known, 1))
