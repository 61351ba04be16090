"""Which of a student's notebooks for one lesson counts, and which could be meant in its place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from course_lib.course.deadline import BEST, ON_TIME
from course_lib.grading.intake.contents import Catalogue
from course_lib.grading.intake.files import File
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.lateness import LAST_ATTEMPT_ONLY, Lateness
from course_lib.grading.intake.owners import HandIn
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.names import (
    joined_words,
    personal_words,
    version_number,
    without_upload_number,
    without_version,
)

MAX_RIVALS, MAX_ATTEMPTS, MAX_MODULES = 5, 20, 200
# Files that were unpacked or copied together differ by moments, which mean nothing.
SAME_MOMENT = 3


@dataclass
class ChosenAttempt:
    """Each rival is graded as well. Its value says whether it is known to be the earlier one."""

    latest: File
    rivals: dict[File, bool] = field(default_factory=dict)
    doubt: str = ""
    others: list[File] = field(default_factory=list)  # latest first, where the best counts
    was_on_time: bool = False  # Later ones were passed over for being late.


def choose(
    submission: Submission,
    attempts: Sequence[File],
    lesson: Handout,
    catalogue: Catalogue,
    lateness: Lateness,
) -> ChosenAttempt:
    # What came in a later run, by another path, is a regrade and replaces what came before.
    newest = submission.hand_in_of(max(attempts, key=lambda file: file.round))
    files = [f for f in attempts if submission.hand_in_of(f).source == newest.source]
    owners = list(dict.fromkeys(map(submission.hand_in_of, files)))
    files = [file for file in files if catalogue.of(file).lessons[lesson]] or files
    if len(owners) > 1:
        names = " and ".join(sorted(hand_in.student.name for hand_in in owners))
        doubt = f"both {names} fit this student, and may be two people"
        return ChosenAttempt(_latest(files), doubt=doubt)
    if lateness.rule == ON_TIME:
        is_late = {file: lateness.timing(submission, [file]).is_late for file in files}
        in_time = [file for file in files if not is_late[file]] or files
        choice = _among(in_time, newest, lesson, catalogue)
        choice.was_on_time = len(in_time) < len(files)
        choice.doubt = choice.doubt or _doubt_of_time(is_late[choice.latest], files, newest)
        return choice
    return _among(files, newest, lesson, catalogue, takes_best=lateness.rule == BEST)


def _latest(files: Sequence[File]) -> File:
    is_overtaken = {file: any(_is_later(other, file) for other in files) for file in files}
    return max(files, key=lambda f: (not is_overtaken[f], f.modified, f.parts, f.stamp))


def _doubt_of_time(is_late: bool | None, files: Sequence[File], hand_in: HandIn) -> str:
    if is_late is None and len(files) > 1:
        return "which of their attempts came in time is not known"
    if is_late and hand_in.student.platform in LAST_ATTEMPT_ONLY:
        return "it is late, and the download would not hold an earlier attempt that was in time"
    return ""


def _among(
    files: Sequence[File],
    hand_in: HandIn,
    lesson: Handout,
    catalogue: Catalogue,
    takes_best: bool = False,
) -> ChosenAttempt:
    choice = ChosenAttempt(latest := _latest(files))
    answers, own = {exercise.name for exercise in lesson.exercises}, catalogue.of(latest)
    for file in (file for file in files if file != latest):
        other, is_namesake = catalogue.of(file), _name(file) == _name(latest)
        is_earlier = _is_later(latest, file) and not hand_in.may_be_several
        written, written_there = own.written.get(lesson, {}), other.written.get(lesson, {})
        if written_there.keys() - written.keys() or (written_there != written and not is_earlier):
            choice.doubt = (
                f"{file.shown} may be the one that is meant, and has other written answers"
            )
        if takes_best and (is_earlier or (is_namesake and not hand_in.may_be_several)):
            choice.others.append(file)
        elif other.code != own.code:
            has_more = (other.answers - own.answers) & answers
            if has_more or not is_earlier or not is_namesake:
                choice.rivals[file] = is_earlier
    choice.others.sort(key=lambda file: (file.attempt, file.upload, file.modified), reverse=True)
    if len(choice.rivals) > MAX_RIVALS or len(choice.others) > MAX_ATTEMPTS:
        doubt = f"which of {len(files)} notebooks is meant cannot be told"
        return ChosenAttempt(latest, doubt=doubt)
    return choice


def _name(file: File) -> str:
    return joined_words(without_version(without_upload_number(file.own_path[-1])))


def _is_later(file: File, other: File) -> bool:
    """By the platform's order, or else by the files' times and numbers where those do not clash."""
    if (file.attempt, file.upload) != (other.attempt, other.upload):
        return (file.attempt, file.upload) > (other.attempt, other.upload)
    gap = file.modified - other.modified
    by_time = gap if abs(gap) >= SAME_MOMENT else 0
    by_number = version_number(file.own_path[-1]) - version_number(other.own_path[-1])
    if _name(file) != _name(other):
        by_number = 0
        if personal_words(file.own_path[-1]) != personal_words(other.own_path[-1]):
            return False  # One of them may be somebody else's, and misfiled.
    return min(by_time, by_number) >= 0 and max(by_time, by_number) > 0


def modules_for(notebook: File, submission: Submission) -> dict[str, File]:
    """The student's own .py files, by the path under which the notebook finds each."""
    folder = notebook.own_path[:-1]
    # A module that is sent later, with no notebook, corrects the attempt before it.
    attempts = [file.attempt for file in submission.files if file.is_notebook]
    next_attempt = min((a for a in attempts if a > notebook.attempt), default=math.inf)

    def is_beside(module: File) -> bool:
        return module.own_path[: len(folder)] == folder

    def rank(module: File) -> tuple[object, ...]:
        belongs = notebook.attempt <= module.attempt < next_attempt
        return is_beside(module), module.round, belongs, module.attempt, module.upload

    modules = [file for file in submission.files if file.kind == "module"]
    placed: dict[str, File] = {}
    for module in sorted(modules, key=rank)[-MAX_MODULES:]:
        parts = module.own_path[len(folder) :] if is_beside(module) else module.own_path[-1:]
        parts = tuple(part for part in parts[:-1] if not part.lower().endswith(".zip")) + parts[-1:]
        path = PurePosixPath(*parts[:-1], without_upload_number(parts[-1]))
        # Canvas renames a file that is uploaded again. Elsewhere, helpers-1.py is a spare copy.
        is_spare = path.name != parts[-1] and not module.upload and str(path) in placed
        if all(part.isidentifier() for part in path.with_suffix("").parts) and not is_spare:
            placed[str(path)] = module
    return placed
