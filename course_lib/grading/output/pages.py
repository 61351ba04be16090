"""Feedback for each student, the class report, and Gradescope's results."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from course_lib.common.files import write_whole
from course_lib.grading.intake.download import Download
from course_lib.grading.intake.rows import GRADED, NEEDS_REVIEW, Row
from course_lib.grading.marks.marking import Answer, Marking, Question
from course_lib.grading.marks.scores import outcome_of, verdicts
from course_lib.grading.output.feedback import Feedback, as_page
from course_lib.grading.output.similar import Pairs
from course_lib.grading.output.summary import counts
from course_lib.grading.output.templating import render
from course_lib.grading.platforms import gradescope
from course_lib.hunts import hunts

MOST_PAIRS, MOST_CODE = 50, 5000


def write_feedback(out: Path, feedback: Feedback, old_pages: Iterable[str]) -> None:
    """Gives each row its page. Those of `old_pages` that are nobody's go."""
    taken: Counter[str] = Counter()
    for student, own in feedback.rows.items():
        if not student.hand_ins and all(row.score is None and not row.marks for row in own):
            continue
        name = re.sub(r"[^\w-]+", "_", student.name).strip("_-")[:50] or "student"
        taken[name.casefold()] += 1
        # Windows keeps some names for devices, whatever follows a dot, and ignores case.
        is_free = taken[name.casefold()] == 1 and not re.fullmatch(
            r"(?i)con|prn|aux|nul|(com|lpt)\d", name
        )
        page = f"feedback/{name if is_free else f'{name}_{own[0].ids[0]}'}.html"
        write_whole(out / page, as_page(student.name, feedback.parts(student)))
        for row in own:
            row.feedback = page
    # Where case is ignored, a page that was just written may have its old name.
    written = {row.feedback.casefold() for own in feedback.rows.values() for row in own}
    for page in old_pages:
        if re.fullmatch(r"feedback/[\w-]+\.html", page) and page.casefold() not in written:
            (out / page).unlink(missing_ok=True)


def _lesson_summary(name: str, rows: Sequence[Row]) -> dict[str, Any]:
    exercises = {e.id: e for row in rows if row.handout for e in row.handout.exercises}
    statuses: dict[str, Counter[str]] = {exercise_id: Counter() for exercise_id in exercises}
    mistakes: Counter[tuple[str, str]] = Counter()
    meanings = {(e.id, m.name): m.advice for e in exercises.values() for m in e.mistakes}
    for row in rows:
        for exercise, verdict in verdicts(row):
            statuses[exercise.id][verdict.status] += 1
            if verdict.status == "failed" and verdict.mistake:
                mistakes[exercise.id, verdict.mistake] += 1
                example = "For example, " + verdict.message.splitlines()[0].partition(": ")[2]
                meanings.setdefault((exercise.id, verdict.mistake), example)
    scores = [row.score for row in rows if isinstance(row.score, int | float)]
    return {
        "name": name,
        "count": len(rows),
        "mean": round(sum(scores) / len(scores), 1) if len(scores) == len(rows) else None,
        "max_score": round(sum(row.max_score or 0 for row in rows) / len(rows), 2),
        "statuses": statuses,
        "mistakes": [(*key, number, meanings[key]) for key, number in mistakes.most_common(10)],
    }


def _like_answers(question: Question) -> list[list[Answer]]:
    """Those that did not pass first, and then the commonest."""
    groups = defaultdict(list)
    for answer in question.answers.values():
        if answer.text:
            groups[answer.likeness, answer.status].append(answer)
    return sorted(groups.values(), key=lambda like: (like[0].status == "passed", -len(like)))


def write_report(
    out: Path,
    download: Download,
    marking: Marking,
    pairs: Pairs,
    facts: Sequence[str],
    remarks: Sequence[str],
) -> None:
    rows = download.rows
    scored: dict[str, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.lesson):
        is_shown = row.is_counted or not download.scope.lessons
        is_graded = row.auto_score is not None and row.status == GRADED
        if row.handout and row.files and is_shown and (is_graded or row.only_needs_marking):
            scored["Bug hunts" if row.lesson in hunts() else row.lesson].append(row)
    passed_over = [
        (file.shown, why)
        for file, (fate, why) in download.fates.items()
        if fate == "passed over" and file.could_be_work
    ]
    page = render(
        "report.html",
        rows=rows,
        facts=facts,
        remarks=remarks,
        counts=counts(rows),
        flagged=[row for row in rows if row.status == NEEDS_REVIEW and row.is_doubted],
        pairs=list(pairs.items())[:MOST_PAIRS],
        more_pairs=max(0, len(pairs) - MOST_PAIRS),
        questions={(question.lesson, question.id): question for question in marking.questions},
        code=[(q, _like_answers(q)) for q in marking.questions if q.kind == "code"],
        most_code=MOST_CODE,
        lessons=[_lesson_summary(name, own) for name, own in scored.items()],
        passed_over=sorted(passed_over),
    )
    write_whole(out / "report.html", page)


def write_gradescope(out: Path, download: Download, seconds: float) -> None:
    rows, scope = download.rows, download.scope
    notes = [f"{row.file or row.lesson}: {row.note}" for row in rows if row.note]
    counted = [row for row in rows if row.is_counted]
    # Questions that are marked by hand are left to Gradescope's own marking.
    if any(row.status == NEEDS_REVIEW and row.is_doubted for row in counted):
        text = gradescope.flagged(notes, seconds)
    elif not scope.lessons:
        text = gradescope.flagged([scope.account, *notes], seconds)
    elif not any(row.task for row in counted):
        text = gradescope.flagged(
            ["The upload is not what was set.", *notes, scope.account], seconds
        )
    else:
        tests = [test for row in counted for test in _tests(row)]
        score = round(sum(test.score for test in tests), 6)
        text = gradescope.results(score, tests, [scope.account, *notes], seconds)
    write_whole(out / "results.json", text)


def _tests(row: Row) -> Iterator[gradescope.Test]:
    if not row.handout:
        return
    found = outcome_of(row).verdicts
    for exercise in row.handout.exercises:
        verdict = found.get(exercise.id)
        yield gradescope.Test(
            exercise.id,
            has_passed=bool(verdict),
            score=exercise.points if verdict else 0,
            max_score=0 if exercise.id in row.handout.extra_credit else exercise.points,
            output=f"{row.lesson} was not handed in." if verdict is None else verdict.message,
        )
