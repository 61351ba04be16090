"""Everything that each student handed in, alone or in a group, with the roster's line for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from course_lib.grading.directory import Directory
from course_lib.grading.intake.files import File
from course_lib.grading.intake.owners import HandIn
from course_lib.grading.intake.roster import Match, Roster
from course_lib.grading.platforms.common import Person, Student
from course_lib.grading.text import is_readable, shown


@dataclass(eq=False)
class Submission:
    name: str
    person: Person | None = None
    hand_ins: list[HandIn] = field(default_factory=list)
    groups: list[HandIn] = field(default_factory=list)  # those of the hand-ins that are a group's
    group_names: list[str] = field(default_factory=list)  # as the roster has them
    doubt: str = ""  # about whose it is
    may_own: list[HandIn] = field(default_factory=list)  # hand-ins whose owner is not known

    @property
    def files(self) -> list[File]:
        return [file for hand_in in self.hand_ins for file in hand_in.files]

    def hand_in_of(self, file: File) -> HandIn:
        return next(hand_in for hand_in in self.hand_ins if file in hand_in.files)

    def students(self, file: File | None) -> list[Student]:
        """Each way in which an earlier run may have known the owner of `file`, the surest first."""
        own = [self.hand_in_of(file)] if file else []
        own = [hand_in for hand_in in own + self.hand_ins if hand_in not in self.groups]
        listed = [self.person.student] if self.person else []
        return list(dict.fromkeys([hand_in.student for hand_in in own] + listed))


def submissions_from(hand_ins: Sequence[HandIn], roster: Roster | None) -> list[Submission]:
    listed = _listed(roster) if roster else {}
    others: dict[Student, Submission] = {}
    for hand_in in hand_ins:
        student = hand_in.student
        match = roster.match(student) if roster else Match([])
        doubt = hand_in.doubt or match.doubt
        if doubt or not roster:
            others.setdefault(student, Submission(student.name, doubt=doubt)).hand_ins += [hand_in]
        for submission in (listed[person] for person in dict.fromkeys(match.people)):
            if doubt:
                submission.may_own.append(hand_in)
                continue
            submission.hand_ins.append(hand_in)
            if match.is_group:
                submission.groups.append(hand_in)
            elif not is_readable(submission.name) or "??" in submission.name:
                submission.name = student.name
    submissions = [*listed.values(), *others.values()]
    _tell_namesakes_apart(submissions)
    return sorted(submissions, key=lambda submission: (submission.name.casefold(), submission.name))


def _listed(roster: Roster) -> dict[Person, Submission]:
    return {
        person: Submission(shown(person.student.name), person, group_names=roster.groups_of(person))
        for person in roster.export.people
    }


def directory_of(submissions: Sequence[Submission]) -> Directory:
    directory = Directory()
    for submission in submissions:
        names = list(submission.person.logins if submission.person else ())
        for student in submission.students(None):
            names += [student.name, student.id, f"{student.name} ({student.id})"]
        directory.other_names[submission.name] = sorted(set(map(shown, names)) - {""})
        handed_in_as = [group.student.name for group in submission.groups]
        for group in dict.fromkeys(submission.group_names or handed_in_as):
            directory.groups.setdefault(shown(group), []).append(submission.name)
    return directory


def _tell_namesakes_apart(submissions: Sequence[Submission]) -> None:
    namesakes = Counter(submission.name for submission in submissions)
    for submission in submissions:
        student = submission.person.student if submission.person else submission.students(None)[0]
        if not submission.name:  # Canvas can leave nothing of a name that is not in ASCII.
            submission.name = student.id
        elif namesakes[submission.name] > 1 and student.id:
            submission.name += f" ({student.id})"
        elif namesakes[submission.name] > 1 and submission.doubt:
            submission.name += " (owner unknown)"
