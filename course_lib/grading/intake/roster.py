"""Which people on the roster a name in the download belongs to, or why that is not known."""

import re
from collections import defaultdict
from typing import NamedTuple

from course_lib.grading.intake.groups import called, named_in, read_groups
from course_lib.grading.names import (
    accented_words,
    agree,
    joined_words,
    personal_part,
    spellings,
    words,
)
from course_lib.grading.options import RosterOptions
from course_lib.grading.platforms import read_export
from course_lib.grading.platforms.common import Person, Student
from course_lib.grading.text import is_readable, listed, shown

_SETTLE = "say whose it is with --groups"


class Match(NamedTuple):
    """With a `doubt`, `people` are only those whom it might belong to."""

    people: list[Person]
    doubt: str = ""
    is_group: bool = False


class Roster:
    def __init__(self, options: RosterOptions) -> None:
        self.export = export = read_export(options)
        if options.out_of and export.maximum not in (None, options.out_of):
            raise ValueError(
                f"{options.path.name} says that the maximum is {export.maximum:g}, and --out-of "
                f"says {options.out_of:g}. Leave out --out-of, or export it again."
            )
        self.maximum = export.maximum or options.out_of
        self._by_id = {person.student.id: person for person in export.people}
        self._by_spelling: dict[str, set[Person]] = defaultdict(set)
        self._by_word: dict[str, set[Person]] = defaultdict(set)
        self._named: dict[str, list[Person]] = {}
        self._listed_groups: dict[str, list[Person]] = defaultdict(list)
        for person in export.people:
            for text in (person.student.name, *person.logins):
                for spelling in spellings(text):
                    self._by_spelling[spelling].add(person)
            for word in _words_of(person):
                self._by_word[word].add(person)
            for group in person.groups:
                self._listed_groups[group].append(person)
        if unread := [p for p in export.people if not is_readable(p.student.name)]:
            export.remarks.append(
                f"{len(unread)} of the names in {options.path.name} are not {options.encoding} "
                f"text, from line {unread[0].line + 1} on, so they could not be fully compared. "
                "Pass --roster-encoding NAME, such as cp1252 or gbk."
            )
        self._named_groups = read_groups(options, self._listed_as)

    def groups_of(self, person: Person) -> list[str]:
        named = [group for group, members in self._named_groups.items() if person in members]
        return named or (list(person.groups) if self.export.has_groups else [])

    def named(self, name: str) -> list[Person]:
        """Those whose name, login or both it is, with or without words like "hw6" around it."""
        if name not in self._named:
            plain = personal_part(name)
            found = self._spelled(name) or self._spelled(plain) or self._with_login(plain)
            # alex.ipynb may be by the Alex whose login it is not.
            found |= self._by_word.get(" ".join(words(plain)), set()) if found else set()
            exact = {p for p in found if accented_words(p.student.name) == accented_words(plain)}
            found = exact if exact and not plain.isascii() else found
            self._named[name] = sorted(found, key=lambda person: person.line)
        return self._named[name]

    def _spelled(self, text: str) -> set[Person]:
        return {p for spelling in spellings(text) for p in self._by_spelling.get(spelling, ())}

    def _with_login(self, text: str) -> set[Person]:
        """As in "20231001 Jane Doe", where a login and a name fit the same line."""
        parts = re.sub(r"(\d{4,})(?=\D)|(?<=[^\x00-\x7f])(?=\d)", r"\1 ", text).split()[:8]
        found = set()
        for place, part in enumerate(parts):
            if rest := " ".join(parts[:place] + parts[place + 1 :]):
                for person in self._spelled(part):
                    given, listed_name = set(words(rest)), _words_of(person)
                    agrees = (
                        given and listed_name and (given <= listed_name or listed_name <= given)
                    )
                    if agrees or person in self._spelled(rest):
                        found.add(person)
        return found

    def match(self, student: Student) -> Match:
        has_our_id = bool(student.id) and student.platform == self.export.platform
        person = self._by_id.get(student.id) if has_our_id else None
        name = student.name.rpartition("/")[2]
        if group := self._group(student, person):
            return group
        if person and self._is_called(person, name):
            return Match([person])
        # Blackboard gives a login, which is then no first name of anybody else's.
        is_login = student.platform == "blackboard" and len(self._spelled(name)) == 1
        namesakes = list(self._spelled(name)) if is_login else self.named(name)
        if person:
            doubt = f"the roster gives its id, {student.id}, to {shown(person.student.name)}"
            advice = "if it is a group's, name the members with --groups"
            return Match([person, *namesakes], f"{doubt}; {advice}")
        if has_our_id:
            return Match(namesakes, f"its id, {student.id}, is not on the roster; {_SETTLE}")
        if len(namesakes) == 1:
            return Match(namesakes)
        if namesakes:
            return Match(namesakes, f"its name fits {_lines(namesakes)} of the roster; {_SETTLE}")
        parts = set(words(student.name))
        mentioned = [p for p in self.export.people if _words_of(p) and _words_of(p) <= parts]
        mentioned += [p for part in sorted(parts) if len(part) > 2 for p in self._spelled(part)]
        return Match(mentioned, f"its name is not on the roster; {_SETTLE}")

    def _is_called(self, person: Person, name: str) -> bool:
        anonymous = joined_words(name + person.student.id)
        if {joined_words(name), anonymous} & set(map(joined_words, person.logins)) - {""}:
            return True
        if self.export.has_groups and not is_readable(name + person.student.name):
            return False  # Its id may as well be a group's.
        return agree(name, person.student.name)

    def _group(self, student: Student, person: Person | None) -> Match | None:
        if group := named_in(student, self._named_groups):
            members = self._named_groups[group]
            has_a_members_id = student.platform == "canvas" and called(student.name, [group])
            if has_a_members_id and person and person not in members:
                return Match(members, f"its id, {student.id}, is that of no member of {group}")
            return Match(members, is_group=True)
        groups = called(student.name, self._listed_groups) if student.platform == "moodle" else []
        if not student.platform and self.export.has_groups:  # as when one is regraded
            groups = list(filter(None, [named_in(student, self._listed_groups)]))
        members = [member for group in groups for member in self._listed_groups[group]]
        if not groups or (members == [person] and not self.export.has_groups):
            return None
        if len(groups) > 1:
            return Match(members, f"its name fits {len(groups)} groups; {_SETTLE}")
        return Match(members, is_group=True)

    def _listed_as(self, text: str) -> list[Person]:
        return [self._by_id[text]] if text and text in self._by_id else self.named(text)


def _words_of(person: Person) -> set[str]:
    return set(words(person.student.name)) if is_readable(person.student.name) else set()


def _lines(people: list[Person]) -> str:
    return f"lines {listed([str(person.line + 1) for person in people])}"
