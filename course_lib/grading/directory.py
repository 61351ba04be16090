"""Finds the student whom an instructor means by a name, a login or an id."""

from collections import defaultdict
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from course_lib.grading.names import joined_words, spellings


@dataclass
class Directory:
    """Students go by their names in grades.csv."""

    other_names: dict[str, list[str]] = field(default_factory=dict)  # of each student
    groups: dict[str, list[str]] = field(default_factory=dict)

    def students_called(self, name: str) -> list[str]:
        """Raises ValueError if that could be several, unless they are a group."""
        if name in self.other_names:
            return [name]
        if group := self.group_called(name):
            return self.groups[group]
        found = sorted({s for key in _keys(name) for s in self._by_spelling.get(key, ())})
        if len(found) > 1:
            raise ValueError(f"{name!r} could be {' or '.join(map(repr, found[:5]))}.")
        return found

    def group_called(self, name: str) -> str:
        """A download's names have lost their punctuation. "" if it is a student's, or no one's."""
        if name in self.other_names or not (wanted := joined_words(name)):
            return ""
        found = [group for group in self.groups if joined_words(group) == wanted]
        if name in found:
            return name
        return found[0] if len(found) == 1 else ""

    def refusal(self, name: str, place: str) -> str:
        advice = nearest(name, [*self.other_names, *self.groups])
        return f"there is no student {name!r} {place}.{advice}"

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
