import contextlib

import pytest

from course_lib.checking.judging import judge_exercise
from course_lib.grading import grade
from course_lib.grading.run.plan import Check, plan
from course_lib.grading.run.records import Outcome
from tests.grading.essay import Essay
from tests.grading.helpers import Course


class WithoutKernels:
    """Runs the grader's plan and checks in this process, which is enough for tame notebooks."""

    known = {}  # noqa: RUF012

    def __init__(self, handouts, store, limits, data):
        self._store = store

    def close(self):
        pass

    def exposures(self, private):
        return []

    def run_all(self, seeds, keep, jobs):
        for task, seed in seeds.items():
            names, verdicts, source = {}, {}, ""
            for step in plan(self._store.notebook(task.file.stamp), task.handout):
                if not isinstance(step, Check):
                    source = step.source
                    with contextlib.suppress(ImportError):
                        exec(source, names)
                elif step.exercise_id not in verdicts:
                    (exercise,) = (e for e in task.handout.exercises if e.id == step.exercise_id)
                    if (exercise.id, source) not in self.known:
                        answer = names.get(step.name, ...)
                        self.known[exercise.id, source] = judge_exercise(exercise, answer)
                    verdicts[exercise.id] = self.known[exercise.id, source]
            keep(task, Outcome(verdicts, seed=seed or 0))


@pytest.fixture
def real_course(tmp_path, capsys):
    return Course(tmp_path, capsys)


@pytest.fixture
def course(real_course, monkeypatch):
    monkeypatch.setattr(grade, "Runner", WithoutKernels)
    return real_course


@pytest.fixture
def essay(course):
    return Essay(course)
