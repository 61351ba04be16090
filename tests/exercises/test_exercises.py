"""What must hold for every exercise. Select a lesson with `-k L06`."""

import itertools
import os
from random import Random

import pytest
import torch

from course_lib import judge
from course_lib.checking.attempt import attempt, cases_of
from course_lib.checking.diagnosis.recording import RecordedRun, recording
from course_lib.checking.diagnosis.slips import Slips
from course_lib.checking.diagnosis.source import functions_of
from course_lib.checking.guard import LoopLimits
from course_lib.checking.judging import FOR_A_GRADE, FOR_THE_STATUS
from course_lib.checking.nested import tensors_in
from course_lib.checking.wording import MAX_LINES
from course_lib.course.lesson_files import NOTEBOOKS, code_cells, run_answer, worked_source
from course_lib.exercises import exercises, lesson_of, lessons
from course_lib.learner.api import verdict_on
from tests.answers import EQUIVALENT, RIGHT, WRONG
from tests.mutants import survivors


def label(item):
    exercise = exercises()[getattr(item, "exercise_id", None) or item.id]
    return f"L{lesson_of(exercise)}-{item if hasattr(item, 'exercise_id') else item.id}"


every_exercise = pytest.mark.parametrize("exercise", exercises().values(), ids=label)


@pytest.fixture
def seeds(request):
    usual = 10 if request.config.getoption("--all") else 5
    return range(int(os.environ.get("WORKBOOK_SEEDS", usual)))


def worked(exercise):
    lesson = lesson_of(exercise)
    return run_answer(lesson, worked_source(lesson, exercise.id), "<worked>")[exercise.name]


@every_exercise
def test_worked_answer_passes(exercise, seeds):
    answer = worked(exercise)
    for seed in [*seeds, 2**40 + 1]:
        verdict = judge(exercise.id, answer, seed=seed)
        assert verdict.passed, f"seed {seed}: {verdict}"


@pytest.mark.parametrize("answer", RIGHT, ids=label)
def test_right_answer_passes(answer, seeds):
    for seed in seeds:
        verdict = judge(answer.exercise_id, answer.value, seed=seed)
        assert verdict.passed, f"seed {seed}: {verdict}"


@pytest.mark.parametrize("answer", WRONG, ids=label)
def test_wrong_answer_is_told_its_own_mistake(answer, seeds):
    for seed in seeds:
        verdict = verdict_on(answer.exercise_id, answer.value, FOR_THE_STATUS, seed)
        assert (verdict.status, verdict.mistake) == ("failed", answer.mistake), f"{seed}: {verdict}"
        assert answer.says in " ".join(verdict.message.split()), f"seed {seed}: {verdict}"


@every_exercise
def test_a_diagnosis_changes_no_verdict_and_fits_a_screen(exercise):
    for answer in (answer for answer in WRONG if answer.exercise_id == exercise.id):
        verdict = verdict_on(exercise.id, answer.value, FOR_A_GRADE)
        assert (verdict.status, verdict.mistake) == ("failed", answer.mistake), verdict
        assert len(verdict.message.splitlines()) <= MAX_LINES, verdict


@every_exercise
def test_right_answers_run_the_same_when_recorded_and_show_no_slip(exercise):
    answers = [answer.value for answer in RIGHT if answer.exercise_id == exercise.id]
    for answer, case in itertools.product([worked(exercise), *answers], cases_of(exercise, 0)[:6]):
        slips = Slips()
        with recording(RecordedRun(functions_of(answer)), [slips]):
            assert attempt(exercise, answer, case, LoopLimits()).wrong is None
        assert slips.found == []


@every_exercise
def test_enough_answers_are_on_file(exercise):
    named = {answer.mistake for answer in WRONG if answer.exercise_id == exercise.id}
    file = f"tests/answers/lesson_{lesson_of(exercise)}.py"
    right = [answer for answer in RIGHT if answer.exercise_id == exercise.id]
    assert len(right) >= 2, f"{file} needs two right answers"
    assert len(named) >= 3, f"{file} needs wrong answers with three different diagnoses"
    assert len(exercise.hints) == 3
    assert {mistake.name for mistake in exercise.mistakes} <= named, "a diagnosis is never tested"


# Their texts speak of tokens, not of any ints, so an answer may rely on no id being negative.
ONLY_TOKEN_IDS = {
    "token-collate",
    "decoder-inputs",
    "caption-collate",
    "choice-collate",
    "batch-from-flat",
    "capstone-collate",
}


@pytest.mark.parametrize(
    ("exercise", "sentinel"),
    [
        pytest.param(exercise, sentinel, id=f"{label(exercise)}-{sentinel}")
        for exercise in exercises().values()
        if "pad_id" in next(iter(exercise.cases(Random(0))))
        for sentinel in ((0, 1) if exercise.id in ONLY_TOKEN_IDS else (0, 1, -1, -100))
    ],
)
def test_a_real_sentinel_meets_another_pad_id(exercise, sentinel):
    """Or else padding with the sentinel, and then replacing every one by pad_id, would pass."""

    def has_both(case):
        own = tensors_in(exercise.expected(**case))
        other = tensors_in(exercise.expected(**case | {"pad_id": sentinel}))
        return any(not a.equal(b) and (a == sentinel).any() for a, b in zip(own, other))

    assert any(map(has_both, exercise.cases(Random(0))))


@every_exercise
def test_untouched_cell_is_not_attempted(exercise):
    lesson = lesson_of(exercise)
    stub = run_answer(lesson, code_cells(NOTEBOOKS, lesson)[f"answer-{exercise.id}"], "<stub>")
    assert judge(exercise.id, stub[exercise.name]).status == "not attempted"


def fails(*inputs, **named):
    raise ValueError("no")


@every_exercise
def test_nonsense_gets_a_verdict(exercise):
    results = [
        None,
        3,
        "text",
        [],
        [[]],
        {},
        (1, 2),
        torch.tensor(1.5),
        torch.zeros(2, 0),
        object(),
    ]
    returning = [lambda *inputs, result=result, **named: result for result in results]
    for answer in [*results, *returning, fails, lambda: 0, object, lambda *inputs, **named: inputs]:
        verdict = verdict_on(exercise.id, answer, FOR_A_GRADE)
        assert verdict.status == "failed", verdict
        assert "Traceback" not in verdict.message


@pytest.mark.slow
@every_exercise
def test_only_equivalent_mutants_pass(exercise):
    _, passing = survivors(exercise)
    assert passing == EQUIVALENT.get(exercise.id, set())


def test_ids_are_unique_across_lessons():
    for ids in (
        [exercise.id for lesson in lessons().values() for exercise in lesson.exercises],
        [key for lesson in lessons().values() for key in lesson.predictions],
    ):
        assert len(ids) == len(set(ids))
