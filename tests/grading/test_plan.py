import pytest

from course_lib._assignments import built_in
from course_lib.grading.notebooks import read_cells
from course_lib.grading.plan import Check, Handout, plan, recognise
from tests.grading.helpers import as_bytes, notebook

HANDOUTS = [Handout(lesson, lesson.exercises()) for lesson in built_in()]


@pytest.mark.parametrize("handout", HANDOUTS, ids=lambda handout: handout.name)
def test_a_solved_lesson_is_recognised_and_runs_none_of_its_demonstrations(handout):
    cells = read_cells(as_bytes(notebook(handout.name[:2])))
    assert recognise(cells, HANDOUTS) == [handout]
    answers = "\n".join(cell.source for cell in cells if cell.id.startswith("answer-"))
    steps = [step for step in plan(cells, handout) if not isinstance(step, Check)]
    assert [s.source for s in steps if not s.is_import and s.source not in answers] == []
