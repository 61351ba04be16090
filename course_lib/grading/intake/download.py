"""All of intake, in order: from the path that was given to the rows that are to be graded."""

from collections.abc import Sequence
from dataclasses import dataclass

from course_lib.course.homework import Homework
from course_lib.grading.intake import scope
from course_lib.grading.intake.accounting import all_rows
from course_lib.grading.intake.clones import pass_over_our_files
from course_lib.grading.intake.contents import Catalogue
from course_lib.grading.intake.earlier import Earlier
from course_lib.grading.intake.files import File, Parts, find_files
from course_lib.grading.intake.lateness import Lateness
from course_lib.grading.intake.owners import HandIn, sort_by_owner
from course_lib.grading.intake.roster import Roster
from course_lib.grading.intake.rows import Row
from course_lib.grading.intake.submissions import submissions_from
from course_lib.grading.names import personal_part, stem
from course_lib.grading.options import Options
from course_lib.grading.platforms import label_of
from course_lib.grading.platforms.common import Student


@dataclass
class Download:
    scope: scope.Scope
    rows: list[Row]
    fates: dict[File, tuple[str, str]]
    hand_ins: list[HandIn]
    carried: list[HandIn]  # those of them that are from earlier runs
    lateness: Lateness


def read_download(
    options: Options,
    homework: Homework | None,
    roster: Roster | None,
    catalogue: Catalogue,
    earlier: Earlier,
) -> Download:
    hand_ins, strays = _hand_ins(options, roster, catalogue, earlier)
    if not hand_ins:
        raise ValueError(f"There are no submissions in {options.path}.")
    _refuse_another_homework(options, homework, hand_ins, catalogue, earlier)
    carried = earlier.carried_beside(hand_ins, options.path.resolve())
    submissions = submissions_from([*hand_ins, *carried], roster)
    if homework:
        what_was_set = scope.declared(homework, submissions, catalogue)
    elif options.gradescope:
        what_was_set = scope.for_one_student(hand_ins[0].files, catalogue)
    else:
        what_was_set = scope.inferred([submission.files for submission in submissions], catalogue)
    # Gradescope has its own deadlines, and an upload says nothing of them.
    deadline = homework.deadline if homework and not options.gradescope else None
    lateness, data = (
        Lateness(deadline, submissions, earlier.times),
        homework.data if homework else (),
    )
    rows, fates = all_rows(submissions, what_was_set, catalogue, lateness, data)
    for file in strays:
        fates[file] = "passed over", file.remark or "it is not a notebook, and no student's"
    return Download(what_was_set, rows, fates, [*hand_ins, *carried], carried, lateness)


def _hand_ins(
    options: Options, roster: Roster | None, catalogue: Catalogue, earlier: Earlier
) -> tuple[list[HandIn], list[File]]:
    path, skip = options.path.resolve(), [options.out, *options.own_files]
    files = find_files(options.path, catalogue.store, skip, options.zip_encoding or "utf-8")
    pass_over_our_files(files, catalogue)
    place = earlier.place_of(path)
    is_archive = path.is_file() and [file.parts for file in files] != [(options.path.name,)]
    # One student's folder, file or zip keeps the name that says whose it is.
    if place:
        start = place[0] + ((path.name,) if is_archive else ())
    else:
        has_parent = not path.is_dir() and (label_of(path.parent.name) or not is_archive)
        start = (path.parent.name,) if has_parent else ()
        if path.is_dir() or is_archive:
            start += (path.name,)
        is_addition = bool(earlier.hand_ins) and str(path) != earlier.source
        if not _names_the_owner(start, files, roster, is_addition):
            start = ()
    for file in files:
        file.parts = start + file.parts

    strays: list[File] = []
    if options.gradescope:
        for file in files:
            file.own_path = file.parts
        hand_ins = [HandIn(Student("student"), files)]
    else:
        hand_ins, strays = sort_by_owner(files, catalogue, roster)
    if place:
        for file in strays:
            file.own_path = file.parts[-1:]
        hand_ins, strays = [HandIn(place[1].student, files, place[1].doubt)], []
    for hand_in in hand_ins:
        hand_in.source = str(path)
    return hand_ins, strays


def _names_the_owner(
    around: Parts, files: Sequence[File], roster: Roster | None, is_addition: bool
) -> bool:
    """Whether the folder or zip that was given says whose the files are, where they do not."""
    inside = {part for file in files if file.is_notebook for part in file.parts}
    if any(map(label_of, inside)):
        return False
    if any(map(label_of, around)):
        return True
    if roster and roster.named(stem(around[-1])):
        return not any(roster.named(stem(part)) for part in inside if personal_part(part))
    return is_addition and not any(map(personal_part, inside))


def _refuse_another_homework(
    options: Options,
    homework: Homework | None,
    hand_ins: Sequence[HandIn],
    catalogue: Catalogue,
    earlier: Earlier,
) -> None:
    before = set(earlier.lessons)
    holds = f"{options.out} holds the grades for {', '.join(earlier.lessons)}"
    if not homework and before - {handout.name for handout in catalogue.handouts}:
        raise ValueError(f"{holds}. Pass --homework or --assignment, as you did then.")
    seen = {file.stamp for hand_in in earlier.hand_ins for file in hand_in.files}
    if all(f.stamp in seen for hand_in in hand_ins for f in hand_in.files if f.is_notebook):
        return  # The work is the same, so this corrects what was set.
    most = scope.handed_in_by_most([hand_in.files for hand_in in hand_ins], catalogue)
    drawn = set(homework.hunts.pool if homework and homework.hunts else ())
    for now in ({lesson.name for lesson in most} - drawn, set(homework.names if homework else ())):
        if not (now <= before or before <= now):
            raise ValueError(
                f"{holds}, and this is work on {', '.join(sorted(now))}. Give each homework its "
                "own folder for --out."
            )
