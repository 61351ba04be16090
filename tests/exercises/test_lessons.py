"""What must hold for every lesson's notebooks. Select a lesson with `-k L06`."""

import ast
import os
import re
import subprocess
import sys

import nbformat
import pytest

from course_lib.authoring.build import drifted
from course_lib.course.lesson_files import NOTEBOOKS, ROOT, SOLUTIONS
from course_lib.exercises import lessons
from tests.surface import MODULES_IN_THE_DOCS

every_lesson = pytest.mark.parametrize("number", lessons(), ids="L{}".format)


def read(folder, number):
    (path,) = folder.glob(f"{number}_*.ipynb")
    return nbformat.read(path, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def failing_cells(notebook, folder, flag):
    """Runs pytest on the notebook as a user would, away from this project's configuration."""
    nbformat.write(notebook, folder / "work.ipynb")
    command = [sys.executable, "-m", "pytest", flag, "--nbval-current-env", "-rfE", "work.ipynb"]
    command += ["--nbval-cell-timeout", "300", "--color=no"]
    environment = {**os.environ, "PYTHONUTF8": "1"}
    run = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    assert run.returncode in (0, 1), run.stdout + run.stderr
    numbers = re.findall(r"^(?:FAILED|ERROR) work.ipynb::Cell (\d+)", run.stdout, re.MULTILINE)
    return [code_cells(notebook)[int(n)].id for n in numbers], run.stdout


@every_lesson
def test_generated_notebooks_match_their_source(number):
    assert drifted(ROOT, [number]) == []


@every_lesson
def test_untouched_notebook_fails_its_checks_and_nothing_else(number, tmp_path):
    failed, report = failing_cells(read(NOTEBOOKS, number), tmp_path, "--nbval-lax")
    assert failed == [f"check-{exercise.id}" for exercise in lessons()[number].exercises], report
    assert report.count("not attempted yet") >= len(failed)
    assert not [path for path in tmp_path.iterdir() if path.name[0] != "." and path.stem != "work"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "number",
    [
        n
        for n in lessons()
        if any("num_workers" in c.source for c in code_cells(read(SOLUTIONS, n)))
    ],
    ids="L{}".format,
)
@pytest.mark.parametrize("folder", [SOLUTIONS, NOTEBOOKS], ids=["solved", "untouched"])
def test_workers_also_run_under_spawn(number, folder, tmp_path):
    notebook = read(folder, number)
    use_spawn = "import multiprocessing\nmultiprocessing.set_start_method('spawn', force=True)"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(use_spawn))
    failed, report = failing_cells(notebook, tmp_path, "--nbval")
    assert [name for name in failed if folder == SOLUTIONS or "check-" not in name] == [], report


@every_lesson
def test_lesson_has_a_picture_a_prediction_and_a_quiz(number):
    code = "\n".join(cell.source for cell in code_cells(read(NOTEBOOKS, number)))
    lesson = lessons()[number]
    assert "show_batch(" in code
    assert set(re.findall(r'\bpredict\("(.+?)"\)', code)) == set(lesson.predictions) != set()
    assert f'quiz("{number}")' in code
    assert len(lesson.quiz) >= 3


@every_lesson
def test_learner_notebook_holds_no_answers_or_outputs(number):
    blank, solved = read(NOTEBOOKS, number), read(SOLUTIONS, number)
    assert [cell.id for cell in blank.cells] == [cell.id for cell in solved.cells]
    for mine, worked in zip(blank.cells, solved.cells):
        assert (mine.source != worked.source) == mine.id.startswith("answer-")
        assert not mine.get("outputs")


@every_lesson
def test_no_prose_has_fallen_into_a_code_cell(number):
    cells = code_cells(read(NOTEBOOKS, number))
    assert [cell.source for cell in cells if re.search(r"^#( #|$)", cell.source, re.M)] == []


def bound_at_top_level(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    return set().union(*map(bound_at_top_level, ast.iter_child_nodes(node)))


@every_lesson
def test_no_other_cell_binds_an_answers_name(number):
    for cell in code_cells(read(SOLUTIONS, number)):
        bound = bound_at_top_level(ast.parse(cell.source))
        for exercise in lessons()[number].exercises:
            assert (exercise.name in bound) == (cell.id == f"answer-{exercise.id}"), cell.source


@every_lesson
def test_links_between_lessons_lead_somewhere(number):
    text = "\n".join(cell.source for cell in read(NOTEBOOKS, number).cells)
    linked = set(re.findall(r"\]\((\w+\.ipynb)\)", text))
    assert linked <= {path.name for path in NOTEBOOKS.iterdir()}
    assert linked or number == max(lessons())


@every_lesson
def test_a_lesson_imports_only_what_is_public(number):
    """The grader closes some private modules, and a learner's copy would outlive any of them."""
    code = "\n".join(cell.source for cell in code_cells(read(NOTEBOOKS, number)))
    imported = set(re.findall(r"(?:from|import) (course_lib\.[\w.]+)", code))
    assert imported <= {"course_lib.data", *MODULES_IN_THE_DOCS}
