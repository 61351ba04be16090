import json

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat import v4

from course_lib.cli import main
from course_lib.course.lesson_files import NOTEBOOKS, ROOT, find_lesson, outlines
from course_lib.course.saved_notebooks import read_notebook, retired_cells, source_of
from course_lib.learner.carrying import carry
from tests.grading.helpers import Course
from tests.test_released_formats import RELEASED

NAME = "00_start_here.ipynb"
ANSWER = "def count_batches(n, size):\n    return -(-n // size)  # 好"


def code(cell_id, source):
    return {"id": cell_id, "cell_type": "code", "source": source}


def sources(cells):
    return [source_of(cell) for cell in cells]


@pytest.fixture
def begun():
    """The first release's lesson, with an answer, and a note below its check."""
    notebook = nbformat.read(RELEASED / NAME, as_version=4)
    place = [cell.id for cell in notebook.cells].index("answer-count-batches")
    notebook.cells[place].source = ANSWER
    notebook.cells.insert(place + 2, v4.new_markdown_cell("My note"))
    return notebook


def said(capsys, *arguments, code=0):
    assert main(list(map(str, arguments))) == code
    return capsys.readouterr().out


@pytest.mark.parametrize("ids", ["kept", "lost", "changed"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_work_is_carried_over_and_the_old_file_is_kept(begun, ids, encoding, tmp_path, capsys):
    for number, cell in enumerate(begun.cells):
        if ids == "lost":
            del cell["id"]
        elif ids == "changed":
            cell.id = f"cell-{number}"
    old = json.dumps(begun, ensure_ascii=False).encode(encoding)
    (tmp_path / NAME).write_bytes(old)
    assert "newer version: 00." in said(capsys, "start", tmp_path, "--no-launch")
    assert "answers (1) and your own or edited cells (1)" in said(capsys, "update", tmp_path)

    new, wanted = (nbformat.read(folder / NAME, as_version=4) for folder in (tmp_path, NOTEBOOKS))
    nbformat.validate(new)
    place = [cell.id for cell in wanted.cells].index("answer-count-batches")
    wanted.cells[place].source = ANSWER
    wanted.cells.insert(place + 2, v4.new_markdown_cell("My note"))
    assert sources(new.cells) == sources(wanted.cells)
    assert [path.read_bytes() for path in tmp_path.glob("earlier/*/*")] == [old]
    assert "up to date" in said(capsys, "update", tmp_path)
    assert "newer" not in said(capsys, "status", tmp_path)


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "damaged"),
        (b'{"cells": [{"cell_type": "code", "source": 3}]}', "damaged"),
        (b'{"cells": [], "metadata": {"workbook": {"format": 2}}}', "newer workbook"),
        ((NOTEBOOKS / find_lesson("02").file).read_bytes(), "another lesson"),
    ],
    ids=range(4),
)
def test_a_file_that_is_not_the_lesson_is_left_and_stops_nothing(content, why, tmp_path, capsys):
    (tmp_path / NAME).write_bytes((RELEASED / NAME).read_bytes())
    (bad := tmp_path / find_lesson("01").file).write_bytes(content)
    text = said(capsys, "update", tmp_path, code=1)
    assert why in text and f"✓ {NAME}" in text and bad.read_bytes() == content


STUB, CHECK = code("answer-a", "def a():\n    ..."), code("check-a", 'check("a", a)')
CURRENT = [code("1", "one"), code("2b", "two, anew"), STUB, CHECK, code("3", "three")]
RETIRED = [code("2", "two"), code("answer-a", "def a():\n    pass")]
OLD = [CURRENT[0], *RETIRED, *CURRENT[3:]]


def test_an_untouched_old_stub_gives_way_and_an_edited_old_cell_does_not():
    assert carry(OLD, CURRENT, RETIRED).cells == CURRENT
    carried = carry([code("1", "mine"), code("2", "two, mine"), *OLD[2:]], CURRENT, RETIRED)
    assert sources(carried.cells)[:3] == ["mine", "two, anew", "two, mine"]
    assert (carried.own, carried.outdated) == (2, 1)


def test_an_answer_in_a_cell_of_its_own_is_not_overwritten_by_the_stub():
    mine = code("new", "def a():\n    return 1")
    assert carry([*OLD[:2], mine, *OLD[3:]], CURRENT, RETIRED).cells[2]["source"] == mine["source"]


def test_a_moved_answer_stays_below_its_helper():
    moved = [*OLD[:2], OLD[4], code("own", "helper"), code("answer-a", "a = helper"), CHECK]
    carried = carry(moved, CURRENT, RETIRED).cells
    assert sources(carried)[:5] == ["one", "two, anew", "three", "helper", "a = helper"]


def test_an_edited_cell_that_has_lost_its_id_comes_second():
    old = [OLD[0], code("x", "two, mine"), *OLD[2:]]
    assert sources(carry(old, CURRENT, RETIRED).cells)[:3] == ["one", "two, anew", "two, mine"]


@given(st.lists(st.tuples(st.sampled_from(["edit", "add", "delete", "copy"]), st.integers(0, 9))))
def test_nothing_that_was_typed_is_lost(actions):
    cells = list(OLD)
    for number, (action, place) in enumerate(actions):
        place = place % len(cells) if cells else 0
        if action == "add" or not cells:
            cells.insert(place, code(f"own-{number}", f"typed_{number}"))
        elif action == "edit":
            cells[place] = cells[place] | {"source": f"typed_{number}"}
        elif action == "copy":
            cells.append(cells[place])
        else:
            del cells[place]
    carried = carry(cells, CURRENT, RETIRED).cells
    typed = [[s for s in sources(each) if "typed" in s] for each in (cells, carried)]
    assert typed[0] == typed[1]
    ids = [cell["id"] for cell in carried]
    assert len(set(ids)) == len(ids) and {cell["id"] for cell in CURRENT} <= set(ids)


def test_every_released_cell_is_still_known():
    """Or else the grader, and an update, would take it for the learner's own."""
    released = json.loads((RELEASED / "cell_ids.json").read_bytes())
    for lesson in (lesson for lesson in outlines() if lesson.number in released):
        cells = read_notebook(NOTEBOOKS / lesson.file)["cells"] + retired_cells(ROOT, lesson.number)
        assert set(released[lesson.number].split()) <= {cell["id"] for cell in cells}


def test_an_untouched_released_lesson_is_graded_as_an_untouched_current_one(tmp_path, capsys):
    files = {"a.ipynb": (RELEASED / NAME).read_bytes(), "b.ipynb": (NOTEBOOKS / NAME).read_bytes()}
    course = Course(tmp_path, capsys).run(files)
    old, new = ({k: v for k, v in row.items() if k in ("score", "note")} for row in course.rows)
    assert old == new
