"""Feedback in the forms that a platform takes: return.zip, and Moodle's column of comments."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from course_lib.common.files import write_whole
from course_lib.common.words import count
from course_lib.grading.intake.roster import Roster
from course_lib.grading.intake.rows import NEEDS_REVIEW, Row
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.output.feedback import Feedback, Part, as_lines, as_notebook, as_page
from course_lib.grading.output.summary import name_lists
from course_lib.grading.platforms import canvas, moodle
from course_lib.grading.platforms.common import Export, Label, Person, Student
from course_lib.grading.text import digest
from course_lib.hunts import hunts

FILE = "return.zip"
_DIFFERS = "it goes to a whole group, and the members' feedback differs"
Files = dict[str, str | bytes]


def write_return(out: Path, feedback: Feedback, roster: Roster | None) -> list[str]:
    """Only for students whose grade is settled. Returns what the instructor should be told."""
    students = [student for student in feedback.rows if student.hand_ins]
    used = {hand_in.student.platform for student in students for hand_in in student.hand_ins}
    platforms = used & {"canvas", "moodle"}
    if roster and roster.export.platform in platforms:
        platforms = {roster.export.platform}
    ready = [s for s in students if all(row.status != NEEDS_REVIEW for row in feedback.rows[s])]
    (out / FILE).unlink(missing_ok=True)  # An older one must not be uploaded for these grades.
    if len(platforms) != 1 or not ready:
        return []
    if platforms == {"canvas"}:
        files, left_out = _for_canvas(students, ready, feedback)
    else:
        files, left_out = _for_moodle(list(feedback.rows), ready, feedback)
    remarks = name_lists({f"Not in {FILE}, as {why}": names for why, names in left_out.items()})
    if waiting := len(students) - len(ready):
        remarks.append(f"{FILE} lacks {count(waiting, 'student')} still to review or mark.")
    if platforms == {"moodle"} and not (roster and roster.export.platform == "moodle"):
        remarks.append(
            f"If this was group work, do not upload {FILE}: a group's id may be taken for a "
            "student's. Pass the grading worksheet as --roster."
        )
    if files:
        write_whole(out / FILE, _zipped(files))
    return remarks


def _zipped(files: Files) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            text = content.encode("utf-8", "replace") if isinstance(content, str) else content
            archive.writestr(name, text)
    return data.getvalue()


def _attachment(student: Submission, rows: Sequence[Row]) -> Label | None:
    """Canvas shows feedback under the name of the student's file, so it must be of that kind."""
    # The members of a group share these, and may each have a hunt of their own.
    lessons = {row.files[0] for row in rows if row.files and row.lesson not in hunts()}
    ranks = {
        label: (_suffix(label) == ".ipynb", file in lessons, label.upload)
        for file in student.files
        if (label := canvas.label_of(file.parts[file.depth]))
        and _suffix(label) in (".ipynb", ".zip")
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def _suffix(label: Label) -> str:
    return Path(label.rest).suffix.lower()


def _shared_parts(
    members: Sequence[Submission], ready: Collection[Submission], feedback: Feedback
) -> list[Part] | None:
    """A file that a whole group gets may hold nothing that is one member's."""
    if not all(member in ready for member in members):
        return None
    first, *others = map(feedback.parts, members)
    return first if all(parts == first for parts in others) else None


def _for_canvas(
    students: Sequence[Submission], ready: Collection[Submission], feedback: Feedback
) -> tuple[Files, Mapping[str, list[str]]]:
    files: Files = {}
    left_out: dict[str, list[str]] = defaultdict(list)
    sharing = defaultdict(list)
    for student in students:
        sharing[_attachment(student, feedback.rows[student])].append(student)
    for label, members in sharing.items():
        names = [member.name for member in members if member in ready]
        if not label:
            left_out["Canvas has no notebook or zip of theirs to attach it to"] += names
            continue
        if not (parts := _shared_parts(members, ready, feedback)):
            left_out[_DIFFERS] += names
            continue
        name = label.student.name if members[0].groups else members[0].name
        files[canvas.return_name(label, _suffix(label))] = (
            as_notebook(name, parts)
            if _suffix(label) == ".ipynb"
            else _zipped({"feedback.html": as_page(name, parts)})
        )
    return files, left_out


def _participant(student: Submission) -> Student | None:
    if student.person and student.person.student.platform == "moodle":
        return student.person.student
    own = [found for found in student.students(None) if found.platform == "moodle" and found.id]
    return own[0] if own and not student.doubt else None


def _for_moodle(
    students: Sequence[Submission], ready: Collection[Submission], feedback: Feedback
) -> tuple[Files, Mapping[str, list[str]]]:
    """Group work has a folder for the group and one for each member. Moodle ignores one kind."""
    files: Files = {}
    left_out: dict[str, list[str]] = defaultdict(list)
    groups, reached = defaultdict(list), defaultdict(set)
    for student in students:
        own = {h.student for h in student.groups if h.student.platform == "moodle" and h.student.id}
        for group in own:
            groups[group].append(student)
        for owner in filter(None, [*own, _participant(student)]):
            reached[owner.id].add(student)

    def add(owner: Student, name: str, members: Sequence[Submission]) -> None:
        if reached[owner.id] - set(members):
            left_out["its id is a group's and a student's, and could reach either"].append(name)
        elif parts := _shared_parts(members, ready, feedback):
            files[moodle.return_name(owner)] = as_page(name, parts)
        elif any(member in ready for member in members):
            left_out[f"on newer Moodles {_DIFFERS}"].append(name)

    for student in (student for student in students if student in ready):
        if participant := _participant(student):
            add(participant, student.name, [student])
        elif not student.groups:
            left_out["their participant id is not known"].append(student.name)
    for group, members in groups.items():
        add(group, group.name, members)
    return files, left_out


def comment_digest(comment: str) -> str:
    return digest(moodle.comment_words(comment))[:12]


def comments_for(
    export: Export, scored: Collection[Person], feedback: Feedback, ours: Collection[str]
) -> tuple[dict[Person, str], list[str]]:
    """`ours` has digests of earlier runs' comments. Any other is the instructor's, and stays."""
    if export.platform == "moodle" and export.comment_column is None:
        return {}, ['The worksheet has no column "Feedback comments", so no comments go into it.']
    comments, kept = {}, []
    for student in feedback.rows if export.comment_column is not None else ():
        if (person := student.person) is None or person not in scored:
            continue
        if comment_digest(export.old_comment(person)) in (comment_digest(""), *ours):
            comments[person] = moodle.as_comment(as_lines(feedback.parts(student)))
        else:
            kept.append(student.name)
    return comments, name_lists({"Your own comment stays in roster.csv, in place of ours": kept})
