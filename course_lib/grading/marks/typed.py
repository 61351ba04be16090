"""Gives each row the score that the instructor typed, while it is still for the same work."""

from collections.abc import Sequence

from course_lib.grading.intake.rows import Row
from course_lib.grading.marks.gradebook import Gradebook, Line, kept
from course_lib.grading.names import spellings
from course_lib.grading.text import as_cell, number, shown


def lines_of(book: Gradebook, rows: Sequence[Row]) -> dict[Row, Line]:
    """A line that was copied has the id of another. The one that is less changed is the row's."""
    by_id: dict[str, Line] = {}
    for line in sorted(book.lines, key=lambda line: len(line.typed_over())):
        by_id.setdefault(line["row_id"].lower(), line)
    found = {row: by_id.pop(row.ids[0]) for row in rows if row.ids[0] in by_id}
    for row in (row for row in rows if row not in found):
        if earlier_id := next((name for name in row.ids if name in by_id), None):
            found[row] = by_id.pop(earlier_id)
    return found


def check(book: Gradebook, rows: Sequence[Row]) -> None:
    """Raises for a score that is out of range, or may have slipped into another's line."""
    known = {"student": {row.student for row in rows}, "lesson": {row.lesson for row in rows}}
    for row, line in lines_of(book, rows).items():
        for column in known.keys() & set(line.typed_over()):
            if line[column] in known[column] - {row.student, row.lesson}:
                raise ValueError(
                    f"{book.path}, line {line.place}: it says {line[column]}, but its row_id is "
                    f"for {row.student}, {row.lesson}. Were only some of the columns sorted? Undo "
                    "that, or take an older copy from earlier/."
                )
        score = line.typed_score
        if not isinstance(score, float) or 0 <= score <= row.ceiling + 1e-6:
            continue
        if score < 0 or not _is_for_other_work(line, row):
            where = f"{book.path}, line {line.place}: the score {line['score']}"
            advice = "" if row.handout else " That is all that their other rows leave to give."
            raise ValueError(f"{where} for {row.student} is not from 0 to {row.ceiling:g}.{advice}")


def _is_for_other_work(line: Line, row: Row) -> bool:
    if line.work:
        return not row.work.startswith(line.work)
    # Format 1 says no more of the work than this.
    if not row.handout:
        return False
    was_graded = row.task is not None or bool(line["auto_score"])
    has_new_result = row.points is not None and number(line["auto_score"]) != row.auto_score
    has_new_file = was_graded and _plain(line["file"]) != _plain(as_cell(row.file))
    return has_new_result or has_new_file or number(line["max_score"]) != row.max_score


def _plain(name: str) -> str:
    """What is left of a name in any encoding."""
    return "".join(letter for letter in name.casefold() if letter.isascii() and letter.isalnum())


def apply(book: Gradebook, rows: Sequence[Row]) -> list[Line]:
    """Returns the lines that have a typed score and belong to no row."""
    check(book, rows)
    lines = lines_of(book, rows)
    for row, line in lines.items():
        if line.typed_score is not None and not _is_for_other_work(line, row):
            row.typed = line.typed_score
            row.notes.append("the instructor set this score")
            continue
        if line.typed_score is not None:
            line.keep("score")
        if line[kept("score")]:
            row.private_doubts.append(
                f"the work or its points changed after you typed {shown(line[kept('score')])}; "
                f'type a score again, or empty "{kept("score")}" to take the automatic one'
            )
    taken = set(lines.values())
    loose = [line for line in book.lines if line not in taken and line.typed_score is not None]
    for line in loose:
        for row in rows:
            if row.typed is None and _is_about(line, row):
                row.private_doubts.append(
                    f"another line of grades.csv gives this student {shown(line['score'])}; type "
                    "the score here, or empty it there"
                )
    return loose


def _is_about(line: Line, row: Row) -> bool:
    submission = row.submission
    names = [submission.name, *(student.name for student in submission.students(None))]
    is_theirs = any(spellings(line["student"]) & spellings(name) for name in names)
    is_renamed = "student" in line.typed_over()
    is_same_file = bool(row.file) and line["file"] == as_cell(row.file) and not is_renamed
    lesson = line["lesson"].zfill(2) if line["lesson"] else ""
    return (is_theirs or is_same_file) and row.lesson.startswith(lesson)
