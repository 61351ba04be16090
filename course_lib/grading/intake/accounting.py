"""Makes a row for each student and lesson, and accounts for every file that was handed in."""

import math
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from course_lib.grading.intake.attempts import choose, modules_for
from course_lib.grading.intake.contents import Catalogue
from course_lib.grading.intake.files import File
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.lateness import Lateness, Timing
from course_lib.grading.intake.owners import HandIn
from course_lib.grading.intake.rows import Attempt, Row, Task
from course_lib.grading.intake.scope import Scope
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.text import digest, listed


def all_rows(
    submissions: Sequence[Submission],
    scope: Scope,
    catalogue: Catalogue,
    lateness: Lateness,
    data: Collection[str],
) -> tuple[list[Row], dict[File, tuple[str, str]]]:
    """Also returns each file's fate, "graded", "used", "flagged" or "passed over", and why."""
    rows: list[Row] = []
    fates: dict[File, tuple[str, str]] = {}
    for submission in submissions:
        builder = _RowBuilder(submission, scope.of(submission), catalogue, lateness, data)
        rows += builder.build()
        fates |= builder.fates
    taken: set[str] = set()
    for row in sorted(rows, key=lambda row: not row.files):  # Where ids clash, work keeps its own.
        students = row.submission.students(row.files[0] if row.files else None)
        for student in students:
            # A spreadsheet would turn a name such as 007 into 7, and leaves this alone.
            row.ids.append("r" + digest([student.identity, row.lesson or row.file])[:10])
        while row.ids[0] in taken:
            row.ids = ["r" + digest([row.ids[0], row.student])[:10]]
        taken.add(row.ids[0])
    return rows, fates


def _may_be_theirs(hand_ins: Sequence[HandIn]) -> str:
    files = [file.shown for hand_in in hand_ins for file in hand_in.files if file.could_be_work]
    return f"{listed(files or [hand_ins[0].student.name], 3)} may be theirs"


class _RowBuilder:
    """Makes one student's rows."""

    def __init__(
        self,
        submission: Submission,
        scope: Scope,
        catalogue: Catalogue,
        lateness: Lateness,
        data: Collection[str],
    ) -> None:
        self._lateness = lateness
        self._submission, self._scope, self._catalogue = submission, scope, catalogue
        self._handed_out = {PurePosixPath(name).name for name in data}
        self._handed_out |= {
            f"{h.name}_checks.{end}" for h in scope.lessons for end in ("py", "pt")
        }
        self._files = submission.files
        self.fates: dict[File, tuple[str, str]] = {}

    def build(self) -> list[Row]:
        submission, lessons = self._submission, self._scope.lessons
        for file in self._files:
            if file.own_path[-1] in self._handed_out:
                self.fates[file] = "passed over", "the homework's own copy is used"
            elif self._catalogue.of(file).is_for_drawing:
                self.fates[file] = "passed over", "it only draws the hunts"
        found = dict.fromkeys(h for f in self._files for h in self._catalogue.of(f).lessons)
        rows = [self._lesson_row(lesson) for lesson in found]
        worked = [row.handout for row in rows if self._has_work(row)]
        lacking = [lesson for lesson in lessons if lesson not in worked]
        unread = self._rows_for_unread(lacking)
        # Any of these may hold the work that is lacking.
        others = [f for f in self._files if f.could_be_work and f not in self.fates]
        if not rows and not unread and self._came_with_nothing(others):
            unread.append(self._row_for_nothing(others))
        for row in unread:
            row.ceiling = sum(lesson.best_score for lesson in lacking) if lessons else math.inf
        # An unread file may be any of the lessons, so its row stands for them.
        for lesson in lacking:
            if lesson not in found and not unread and not submission.doubt:
                rows.append(Row(submission, lesson, ceiling=lesson.best_score))
                self._explain_absence(rows[-1], found)
        for row in rows:
            if row.handout in lacking:
                self._doubt_absence(row, others)
        if not submission.hand_ins and not lessons:
            rows.append(Row(submission))
            self._explain_absence(rows[0], found)
        for file in self._files:
            self.fates.setdefault(file, ("passed over", file.remark or "it is not a notebook"))
        for row in rows + unread:
            self._add_what_is_known_of_the_student(row)
        return sorted(rows + unread, key=lambda row: (row.lesson, row.file))

    def _has_work(self, row: Row) -> bool:
        assert row.handout
        return self._catalogue.of(row.files[0]).lessons[row.handout]

    def _lesson_row(self, lesson: Handout) -> Row:
        attempts = [file for file in self._files if lesson in self._catalogue.of(file).lessons]
        choice = choose(self._submission, attempts, lesson, self._catalogue, self._lateness)
        latest, earlier = choice.latest, [file for file in attempts if file != choice.latest]
        row = Row(self._submission, lesson, latest.shown, ceiling=lesson.best_score)
        row.files = [latest, *earlier, *self._modules_used_by(latest)]
        row.documents = [
            f for f in self._files if f.is_document and f.own_path[-1] not in self._handed_out
        ]
        row.is_counted = lesson in self._scope.lessons
        if not latest.result:
            row.task = self._task(lesson, latest)
            row.rivals = {self._task(lesson, f): known for f, known in choice.rivals.items()}
            row.timing = self._timing(latest)
            row.attempts = [self._attempt(lesson, file) for file in [latest, *choice.others]]
        if choice.doubt:
            row.private_doubts.append(choice.doubt)
        if latest.result and latest.is_late:
            row.notes.append("handed in late")
        if row.is_counted:
            row.private_doubts += self._scope.draws.doubts.get((self._submission, lesson), ())
        if (hand_in := self._submission.hand_in_of(latest)) in self._submission.groups:
            row.notes.append(f"handed in as {hand_in.student.name}")
        if earlier and not choice.doubt and not choice.others and all(choice.rivals.values()):
            names = [f.shown if f.shown != latest.shown else "an earlier copy" for f in earlier]
            which = "came in time" if choice.was_on_time else "has work in it"
            row.notes.append(
                f"the latest of {len(attempts)} attempts that {which} was graded, not "
                f"{listed(names)}"
            )
        if self._scope.lessons and not row.is_counted:
            row.notes.append("this lesson was not set, so it is not in the total")
        self.fates[latest] = "graded", lesson.name
        compared = [*choice.rivals, *choice.others]
        self.fates |= dict.fromkeys(compared, ("graded", f"to compare with {latest.shown}"))
        for file in earlier:
            other = latest.shown if latest.shown != file.shown else "a later copy"
            self.fates.setdefault(file, ("passed over", f"{other} was graded in its place"))
        return row

    def _timing(self, notebook: File) -> Timing:
        return self._lateness.timing(self._submission, [notebook, *self._modules_used_by(notebook)])

    def _attempt(self, lesson: Handout, file: File) -> Attempt:
        written = self._catalogue.of(file).written[lesson]
        return Attempt(self._task(lesson, file), self._timing(file), written)

    def _modules(self, notebook: File) -> dict[str, File]:
        modules = modules_for(notebook, self._submission).items()
        return {path: f for path, f in modules if f.own_path[-1] not in self._handed_out}

    def _modules_used_by(self, notebook: File) -> list[File]:
        imports, modules = self._catalogue.of(notebook).imports, self._modules(notebook)
        used = [f for path, f in modules.items() if imports & set(path[:-3].split("/"))]
        self.fates |= dict.fromkeys(used, ("used", f"{notebook.shown} imports it"))
        return used

    def _task(self, lesson: Handout, file: File) -> Task:
        contents = self._catalogue.of(file)
        if not contents.lessons[lesson]:  # Untouched notebooks are all alike.
            return Task(lesson, contents.code, (), (), file)
        modules = sorted((path, module.stamp) for path, module in self._modules(file).items())
        owner = self._submission.hand_in_of(file).student.identity
        return Task(lesson, contents.code, tuple(modules), owner, file)

    def _rows_for_unread(self, lacking: Sequence[Handout]) -> list[Row]:
        answers = {e.name for lesson in self._scope.lessons for e in lesson.exercises}
        rows = []
        for file in self._files:
            contents = self._catalogue.of(file)
            problem = file.remark if file.kind == "unreadable" else contents.problem
            if not problem:
                continue
            is_foreign = file.kind == "notebook" and not contents.answers & answers
            is_scratch = is_foreign and self._scope.is_declared
            if self._scope.lessons and not lacking and (is_scratch or self._is_regraded(file)):
                why = "it is no lesson that was set" if is_scratch else "a regrade replaced it"
                self.fates[file] = "passed over", why
            else:
                rows.append(Row(self._submission, None, file.shown, [file], doubts=[problem]))
                self.fates[file] = "flagged", problem
        return rows

    def _is_regraded(self, file: File) -> bool:
        own = self._submission.hand_in_of(file)
        others = (f for h in self._submission.hand_ins if h.source != own.source for f in h.files)
        return any(f.round > file.round and self._catalogue.of(f).lessons for f in others)

    def _came_with_nothing(self, others: Sequence[File]) -> bool:
        """An untouched clone of the workbook is simply missing, if it is known what was set."""
        is_clone = any(file.kind == "ours" for file in self._files)
        return bool(self._files) and bool(others or not is_clone or not self._scope.lessons)

    def _row_for_nothing(self, others: Sequence[File]) -> Row:
        note = "no notebook was handed in"
        if all(file.kind == "empty folder" for file in self._files):
            note += ": the folder is empty"
        elif why := [file.remark for file in others or self._files if file.remark]:
            note += f", only what is passed over because {why[0]}"
        self.fates |= dict.fromkeys(others, ("flagged", note))
        names = "; ".join(file.shown for file in others[:5])
        return Row(self._submission, None, names, others, doubts=[note])

    def _explain_absence(self, row: Row, found: Collection[Handout]) -> None:
        submission = self._submission
        if submission.may_own:
            row.private_doubts.append(_may_be_theirs(submission.may_own))
        elif submission.hand_ins:
            unset = [lesson.name for lesson in found if lesson not in self._scope.lessons]
            row.notes.append("not handed in" + (f", though {listed(unset)} was" if unset else ""))
        elif submission.person and submission.person.has_handed_in:
            row.doubts.append(
                "the roster says that it was handed in, but it is not in the download"
            )
        else:
            row.notes.append("on the roster, with no submission")

    def _doubt_absence(self, row: Row, others: Sequence[File]) -> None:
        assert row.handout
        answers = {exercise.name for exercise in row.handout.exercises}
        elsewhere = [file for file in self._files if self._spare_answers(file) & answers]
        if suspects := [*others, *(file for file in elsewhere if file not in row.files)]:
            names = listed([file.shown for file in suspects])
            doubt = f"no notebook of this lesson has work in it, but {names} may hold it"
            row.doubts.append(doubt)
            row.files = [*row.files, *suspects]
            self.fates |= dict.fromkeys(others, ("flagged", f"it may hold {row.lesson}"))

    def _spare_answers(self, file: File) -> set[str]:
        """Those to no lesson of its own that was set. Every hunt's answer has the same name."""
        contents = self._catalogue.of(file)
        own = [lesson for lesson in contents.lessons if lesson in self._scope.lessons]
        return set(contents.answers) - {e.name for lesson in own for e in lesson.exercises}

    def _add_what_is_known_of_the_student(self, row: Row) -> None:
        submission, person = self._submission, self._submission.person
        if submission.doubt and row.files:
            row.private_doubts.insert(0, submission.doubt)
        # A regrade whose owner is not known may be meant to replace this.
        if row.task and submission.may_own:
            own = row.task.file
            source = submission.hand_in_of(own).source
            others = [hand_in for hand_in in submission.may_own if hand_in.source != source]
            if later := [h for h in others if any(file.round > own.round for file in h.files)]:
                row.private_doubts.append(_may_be_theirs(later))
        if person and person.doubt and row.files:
            row.doubts.append(person.doubt)
        if person and person.note and row.files:
            row.notes.append(person.note)
