"""What has passed, lesson by lesson, and what comes next."""

import html

from course_lib.course.lesson_files import WARM_UP, Outline, find_lesson, outlines
from course_lib.course.progress import STORE, Progress
from course_lib.display import output
from course_lib.display.output import View

_CELL = 'style="text-align:left;padding:2px 10px;max-width:none"'


def next_step(progress: Progress) -> str:
    if not (lesson := progress.next_lesson()):
        if progress.left_in(find_lesson(WARM_UP)):
            return "Every exercise after the warm-up has passed."
        return "Every exercise has passed."
    return f"Next: {progress.left_in(lesson)[0]}, in {lesson.file}"


def _facts(progress: Progress, lesson: Outline) -> tuple[str, str, str]:
    """A count, a mark for each exercise, and what is left of a lesson that has been begun."""
    left, total = progress.left_in(lesson), len(lesson.exercise_ids)
    marks = "".join("○" if name in left else "✓" for name in lesson.exercise_ids)
    note = f"left: {', '.join(left)}" if 0 < len(left) < total else ""
    return f"{total - len(left)}/{total}", marks, note


def _row_html(lesson: Outline, facts: tuple[str, str, str], is_next: bool) -> str:
    count, marks, left = facts
    link = f'<a href="{lesson.file}">{html.escape(lesson.title)}</a>'
    marks = marks.replace("✓", f'<span style="color:rgb({output.GREEN})">✓</span>')
    cells = [f"<b>▸ {link}</b>" if is_next else link, count, marks, left]
    return f"<tr>{''.join(f'<td {_CELL}>{cell}</td>' for cell in cells)}</tr>"


def _hunts_summary(progress: Progress) -> str:
    summary = f"Bug hunts: {len(progress.solved_hunts)} solved."
    if left := [progress.hunt_files[n] for n in progress.hunts if n not in progress.solved_hunts]:
        return f"{summary} Still open: {', '.join(left)}"
    return f"{summary} `python3 start.py hunt` writes a new one."


def progress_view(progress: Progress) -> View:
    lessons, upcoming = outlines(), progress.next_lesson()
    total = sum(len(lesson.exercise_ids) for lesson in lessons)
    summary = f"{len(progress.passed)} of {total} exercises passed. {next_step(progress)}"
    if progress.hunts:
        summary += f"\n{_hunts_summary(progress)}"
    if progress.unreadable:
        summary += (
            f"\nIn {STORE}, these records are damaged or from a later version, and are not "
            f"counted: {', '.join(progress.unreadable)}. Passing a check again mends a damaged one."
        )
    width = max(len(lesson.title) for lesson in lessons)
    lines, rows = [], []
    for lesson in lessons:
        count, marks, left = facts = _facts(progress, lesson)
        line = f"{'>' if lesson == upcoming else ' '} {lesson.title:{width}}  {count}  {marks:7}"
        lines.append(f"{line}  {left}".rstrip())
        rows.append(_row_html(lesson, facts, lesson == upcoming))
    table = f'<table style="margin:6px 0;table-layout:auto">{"".join(rows)}</table>'
    return View(
        "\n".join([*lines, "", summary]), output.panel(output.prose(summary), output.BLUE) + table
    )


def lesson_view(progress: Progress, lesson: Outline) -> View:
    left, total = progress.left_in(lesson), len(lesson.exercise_ids)
    marks = [f"{'○' if name in left else '✓'} {name}" for name in lesson.exercise_ids]
    summary = f"Lesson {lesson.number}: {total - len(left)} of {total} passed."
    if left:
        summary += " Run this cell again after you pass another."
    else:
        summary += f" {next_step(progress)}"
    text = "\n".join([summary, *marks])
    return View(text, output.panel(output.prose(text), output.BLUE if left else output.GREEN))


def hunts_view(progress: Progress) -> View:
    text = "\n".join([_hunts_summary(progress), *(f"✓ {name}" for name in progress.solved_hunts)])
    return View(text, output.panel(output.prose(text), output.BLUE))
