"""Whether a file came late, by the times that the download, the roster or the instructor gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from course_lib.common.words import count
from course_lib.course.deadline import LATEST, Deadline
from course_lib.grading.intake.files import File
from course_lib.grading.intake.submissions import Submission, directory_of
from course_lib.grading.intake.worksheet_times import Times, paired
from course_lib.grading.text import listed

_TELL = "give the time under [deadline.handed_in], or type the score"
# Their downloads hold a student's last attempt, and none before it.
LAST_ATTEMPT_ONLY = ("canvas", "moodle")


@dataclass(frozen=True)
class Timing:
    is_late: bool | None = None  # None if that is not known
    percent_off: float = 0
    note: str = ""
    doubt: str = ""  # only where the score depends on it


class Lateness:
    def __init__(
        self, deadline: Deadline | None, submissions: Sequence[Submission], before: Times
    ) -> None:
        self._deadline, self._submissions = deadline, submissions
        self.rule = deadline.attempt if deadline else LATEST
        self._unknown_names: list[str] = []
        self._extensions = self._by_student("extensions", deadline.extensions) if deadline else {}
        self._told = self._by_student("handed_in", deadline.handed_in) if deadline else {}
        self._told_in_vain = set(self._told)
        self.worksheet_times, self._unpaired = paired(submissions, before)
        self._platform_has_due = any(s.person and s.person.is_late for s in submissions)

    def _by_student(self, table: str, times: Mapping[str, datetime]) -> dict[str, datetime]:
        directory = directory_of(self._submissions)
        found: dict[str, datetime] = {}
        for name, time in times.items():
            try:
                students = directory.students_called(name)
                if not students and any(submission.person for submission in self._submissions):
                    raise ValueError(directory.refusal(name, "on the roster"))
                for student in students:
                    if found.setdefault(student, time) != time:
                        raise ValueError(f"{student} has two different times.")
            except ValueError as error:
                raise ValueError(f"The homework file, [deadline.{table}]: {error}") from None
            if not students:  # With no roster, it may be someone who has yet to hand in.
                self._unknown_names.append(name)
        return found

    def timing(self, submission: Submission, files: Sequence[File]) -> Timing:
        """Of a notebook and its modules, which count as handed in with the last of them."""
        is_marked_late = any(file.is_late for file in files)
        if not self._deadline or not self._deadline.due:
            return Timing(note="handed in late" if is_marked_late else "")
        due = self._extensions.get(submission.name, self._deadline.due)
        is_canvas = all(submission.hand_in_of(f).student.platform == "canvas" for f in files)
        if is_canvas and not is_marked_late:
            return Timing(is_late=False)
        times = [self._time_of(submission, file) or self._looked_up(submission) for file in files]
        if all(times):
            return self._timed(submission, max(filter(None, times)), due)
        if causes := [*filter(None, (self._unpaired.get((submission, file)) for file in files))]:
            return self._in_doubt(causes[0], f"or {_TELL}")
        if is_canvas:
            return self._by_canvas(submission)
        return self._in_doubt("neither the download nor the roster says when it was handed in")

    def _looked_up(self, submission: Submission) -> datetime | None:
        """Only for work with no time: the student's other work may have come in time."""
        self._told_in_vain.discard(submission.name)
        return self._told.get(submission.name)

    def _time_of(self, submission: Submission, file: File) -> datetime | None:
        """Never a file's own time, which a copy or a student can set."""
        if (submission, file) in self._unpaired:
            return None
        if submission.person and submission.hand_in_of(file).student.platform == "moodle":
            return submission.person.handed_in_at
        try:
            return datetime.strptime(str(file.attempt)[:12], "%Y%m%d%H%M")
        except ValueError:
            return None

    def _timed(self, submission: Submission, time: datetime, due: datetime) -> Timing:
        assert self._deadline
        is_extended = submission.name in self._extensions
        if time <= due:
            return Timing(False, note="handed in within the extension" if is_extended else "")
        end = "the extension" if is_extended else "the deadline"
        note = f"handed in at {time:%Y-%m-%d %H:%M}, {_duration(time - due)} after {end}"
        person = submission.person
        if person and person.handed_in_at and not is_extended:
            has_longer = person.is_extended or (person.due or due) > due
            is_in_time_there = self._platform_has_due and not person.is_late
            if has_longer or (is_in_time_there and time == person.handed_in_at):
                advice = "put their own due time under [deadline.extensions], or type the score"
                return self._in_doubt(f"{note}, but Moodle gives them longer", advice)
        return self._late(note, time - due)

    def _by_canvas(self, submission: Submission) -> Timing:
        assert self._deadline
        says = "Canvas marks it late, and does not say"
        if submission.name in self._extensions:
            return self._in_doubt(f"{says} whether it is within the extension")
        if self._deadline.penalty_per_day:
            return self._in_doubt(f"{says} by how many days")
        return self._late("handed in late", timedelta(minutes=1))

    def _late(self, note: str, by: timedelta) -> Timing:
        assert self._deadline
        if self._unknown_names and self._deadline.has_penalty:
            cause = f"{note}, and the time for {listed(self._unknown_names)} may be theirs"
            return self._in_doubt(cause, "pass --roster, or write that name as grades.csv has it")
        return Timing(True, self._deadline.percent_off(by), note)

    def _in_doubt(self, cause: str, advice: str = _TELL) -> Timing:
        assert self._deadline
        if self._deadline.has_penalty:
            return Timing(doubt=f"{cause}; {advice}")
        return Timing(note=cause)

    @property
    def account(self) -> list[str]:
        """What the instructor should know of how the deadline was applied."""
        deadline = self._deadline
        if not deadline:
            return []
        platforms = {h.student.platform for s in self._submissions for h in s.hand_ins}
        told = []
        if deadline.due:
            rates = ((deadline.penalty, ""), (deadline.penalty_per_day, " a day"))
            loss = " and ".join(f"{rate:g}%{unit}" for rate, unit in rates if rate)
            penalty = f"late work loses {loss} of the maximum" if loss else "there is no penalty"
            told.append(f"Due at {deadline.due:%Y-%m-%d %H:%M}, and {penalty}.")
        if deadline.due and "canvas" in platforms:
            told.append(
                "Canvas gives no times, so work is late if Canvas marks it so, by its own due date."
                + (" Its late policy would come on top of this." if deadline.has_penalty else "")
            )
        if self.rule != LATEST and platforms & set(LAST_ATTEMPT_ONLY):
            told.append(
                f'attempt = "{self.rule}" can choose only among the files in the download, which '
                "has no earlier attempts."
            )
        if self._told_in_vain:
            told.append(
                f"[deadline.handed_in] is not used for {listed(sorted(self._told_in_vain))}, as no "
                "work of theirs lacks a time. To waive a penalty, give an extension."
            )
        if self._unknown_names:
            told.append(f"[deadline] names {listed(self._unknown_names)}, who handed nothing in.")
        return told


def _duration(span: timedelta) -> str:
    hours, minutes = divmod(span.seconds // 60, 60)
    parts = ((span.days, "day"), (hours, "hour"), (minutes, "minute"))
    return " ".join(count(number, unit) for number, unit in parts if number)
