"""Takes the instructor's marks, and then the deadline, into each row's points."""

from collections.abc import Sequence

from course_lib.grading.intake.rows import HandMark, Row
from course_lib.grading.marks.given import Given, Mark
from course_lib.grading.marks.marking import Answer, Marking
from course_lib.grading.marks.marks_file import FILE, WORK
from course_lib.grading.marks.scores import after_penalty, earned


def apply(rows: Sequence[Row], marking: Marking, given: Given) -> None:
    """Also gives each answer the doubts that the marking view shows beside it."""
    answers = {
        (student, question.lesson, question.id): answer
        for question in marking.questions
        for student, answer in question.answers.items()
    }
    for row in rows:
        row.private_doubts += [
            f"{line.where} marks {line.exercise}, but they have no notebook of it; type the "
            "score, or take the line out"
            for student, line in given.homeless
            if student == row.student
        ]
        if not row.handout:
            continue
        own = {item.id: answers[row.student, row.lesson, item.id] for item in row.handout.items}
        row_doubt = "; ".join([*row.private_doubts, *row.doubts])
        for name, answer in own.items():
            answer.doubt, answer.row_doubt = row.exercise_doubts.get(name, row.run_doubt), row_doubt
            if mark := given.marks.get((row.student, row.lesson, name)):
                _take(row, name, mark, answer)
        _add_up(row)


def _take(row: Row, name: str, mark: Mark, answer: Answer) -> None:
    if mark.is_stale:
        row.private_doubts.append(
            f"{name} or its points changed after you marked it; mark it again in `workbook mark`, "
            f"or in {mark.line.where}, change the points or put {answer.work} in a column {WORK}"
        )
    else:
        row.marks[name] = HandMark(mark.line.points, mark.line.comment)


def _add_up(row: Row) -> None:
    assert row.handout
    marked = {name for name, mark in row.marks.items() if mark.points is not None}
    row.exercise_doubts = {k: doubt for k, doubt in row.exercise_doubts.items() if k not in marked}
    if all(exercise.id in marked for exercise in row.handout.exercises if exercise.points):
        row.run_doubt = ""
    if not row.task and not marked:
        return
    if row.points is not None and not row.record:
        row.private_doubts.append(
            f"its verdicts were not kept for {FILE} to change; grade it again"
        )
        return
    if row.task:
        row.unmarked = [q.id for q in row.handout.questions if q.points and q.id not in marked]
    elif not row.record:
        row.notes.append("what the instructor marked counts all the same")
    points = round(sum(earned(row).values()), 6)
    row.points = after_penalty(points, row.timing, row.handout)
    if row.timing.note:
        loss = f", which costs {round(points - row.points, 6):g}" if row.points < points else ""
        row.notes.append(row.timing.note + loss)
