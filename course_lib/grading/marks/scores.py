"""From stored verdicts to each row's points, and the doubts that keep them from being its score."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from course_lib.checking.exercise import Exercise
from course_lib.checking.verdict import Verdict
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.lateness import Timing
from course_lib.grading.intake.rows import Attempt, Row
from course_lib.grading.run import records
from course_lib.grading.run.records import Outcome, Records


def score(rows: Sequence[Row], stored: Records) -> None:
    for row in rows:
        if row.task:
            _score(row, stored)
    old_rows = [row for row in rows if row.handout and row.files and row.files[0].result]
    if not old_rows:
        return
    for row in old_rows:
        seed = (row.files[0].result or {})["seed"]
        row.seed = None if seed is None else int(seed)
    # An old record is known by its seed alone, unless --seed gave that to several.
    seeds = Counter(row.seed for row in rows)
    by_seed: dict[int | None, list[Path]] = defaultdict(list)
    for path in stored.folder.glob("*.json"):
        if (outcome := records.load(path)) and seeds[outcome.seed] == 1:
            by_seed[outcome.seed].append(path)
    for row in old_rows:
        _take_old_result(row, by_seed[row.seed])


def outcome_of(row: Row) -> Outcome:
    return records.load(row.record) or Outcome()


def verdicts(row: Row) -> list[tuple[Exercise, Verdict]]:
    found = outcome_of(row).verdicts
    exercises = row.handout.exercises if row.handout else ()
    return [(exercise, found[exercise.id]) for exercise in exercises if exercise.id in found]


def earned(row: Row) -> dict[str, float]:
    """For each exercise and question, a mark's points or else the check's."""
    assert row.handout
    marked = {name: mark.points for name, mark in row.marks.items() if mark.points is not None}
    points = _passed(row.handout, outcome_of(row)) | marked
    return {item.id: points.get(item.id, 0) for item in row.handout.items}


def after_penalty(points: float, timing: Timing, handout: Handout) -> float:
    return round(max(0, points - handout.max_score * timing.percent_off / 100), 6)


def _passed(handout: Handout, outcome: Outcome) -> dict[str, float]:
    return {e.id: e.points for e in handout.exercises if e.points and outcome.verdicts.get(e.id)}


def _points(handout: Handout, outcome: Outcome) -> float:
    return round(sum(_passed(handout, outcome).values()), 6)


def doubts(handout: Handout, outcome: Outcome) -> list[str]:
    return list(filter(None, [outcome.doubt, *_exercise_doubts(handout, outcome).values()]))


def _exercise_doubts(handout: Handout, outcome: Outcome) -> dict[str, str]:
    """An exercise that is worth nothing cannot put a score in doubt."""
    counted = [exercise.id for exercise in handout.exercises if exercise.points]
    return {name: outcome.doubts[name] for name in counted if outcome.doubts.get(name)}


def _load(path: Path) -> Outcome:
    return records.load(path) or Outcome(doubt="its result could not be read back")


def _score(row: Row, stored: Records) -> None:
    if len(row.attempts) > 1:
        _take_best(row, stored)
    assert row.task and row.handout
    row.record = stored.path(row.task)
    outcome = _load(row.record)
    row.seed, row.points = outcome.seed, _points(row.handout, outcome)
    row.run_doubt, row.exercise_doubts = outcome.doubt, _exercise_doubts(row.handout, outcome)
    if row.timing.doubt:
        row.private_doubts.append(row.timing.doubt)
    passed = _passed(row.handout, outcome).keys()
    for task, is_earlier in row.rivals.items():
        rival = _load(stored.path(task))
        passed_there = _passed(row.handout, rival).keys()
        could_be_better = passed_there - passed or (
            doubts(row.handout, rival) and row.points < sum(e.points for e in row.handout.exercises)
        )
        if could_be_better or (not is_earlier and passed_there != passed):
            row.doubts.append(
                f"{task.file.shown} may be the one that is meant, and passes other exercises, for "
                f"a score of {_points(row.handout, rival):g}"
            )


def _take_best(row: Row, stored: Records) -> None:
    """By the checks and the penalty. Of equals, the latest."""
    handout = row.attempts[0].task.handout
    outcomes = {attempt.task: _load(stored.path(attempt.task)) for attempt in row.attempts}

    def points(attempt: Attempt) -> float:
        # Questions count as right, or a penalty would be lost on work with few other points.
        hoped = sum(question.points for question in handout.questions)
        return after_penalty(
            _points(handout, outcomes[attempt.task]) + hoped, attempt.timing, handout
        )

    best = max(row.attempts, key=points)
    row.task, row.timing, row.file = best.task, best.timing, best.task.file.shown
    row.files = list(dict.fromkeys([best.task.file, *row.files]))
    row.notes.append(f"the best of {len(row.attempts)} attempts was graded")
    for other in (attempt for attempt in row.attempts if attempt is not best):
        is_unsure = doubts(handout, outcomes[other.task]) and points(best) < handout.best_score
        if is_unsure or (other.written != best.written and best is not row.attempts[0]):
            why = (
                "it could not be graded for certain" if is_unsure else "its written answers differ"
            )
            row.doubts.append(f"{other.task.file.shown} may be the better attempt, as {why}")


def _take_old_result(row: Row, found: Sequence[Path]) -> None:
    """Of a notebook that an earlier version graded, and whose code it did not keep."""
    result = row.files[0].result
    assert result and row.handout
    if result["auto_score"] is None:
        row.doubts.append(result["note"].partition("; the instructor")[0] or "it was not graded")
    elif len(found) == 1:
        row.record, row.points = found[0], _points(row.handout, _load(found[0]))
    elif result["max_score"] == row.max_score:
        row.points = result["auto_score"]
    else:
        row.doubts.append("it was graded for other points; grade its notebook again")
