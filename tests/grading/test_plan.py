import pytest

from course_lib.grading.intake.contents import recognise
from course_lib.grading.intake.handouts import load_handouts
from course_lib.grading.intake.notebooks import read_notebook
from course_lib.grading.run.plan import Check, plan
from course_lib.hunts import hunts
from tests.grading.helpers import as_bytes, notebook

HANDOUTS = load_handouts()
LESSONS = [handout for handout in HANDOUTS if handout.name not in hunts()]


@pytest.mark.parametrize("handout", LESSONS, ids=lambda handout: handout.name)
def test_a_solved_lesson_is_recognised_and_runs_none_of_its_demonstrations(handout):
    solved = read_notebook(as_bytes(notebook(handout.name.partition("_")[0])))
    assert recognise(solved, HANDOUTS) == ([handout], "")
    answers = "\n".join(cell.source for cell in solved.cells if cell.id.startswith("answer-"))
    steps = [step for step in plan(solved, handout) if not isinstance(step, Check)]
    assert [s.source for s in steps if not s.is_import and s.source not in answers] == []
