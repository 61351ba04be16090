"""What programs and stored notebooks rely on. These lists may only grow."""

import re

import pytest

import course_lib
from course_lib._lesson_files import ROOT
from course_lib.exercises import exercises, lessons


def test_every_public_name_loads_and_is_documented():
    docs = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    for module in (course_lib, course_lib.data):
        for name in module.__all__:
            assert getattr(module, name) and re.search(rf"`(\w+\.)?{name}\b", docs), name


def test_released_exercises_keep_their_ids_and_names():
    lines = (ROOT / "tests" / "released_exercises.txt").read_text(encoding="utf-8").splitlines()
    assert set(lines) == {f"{item.id} {item.name}" for item in exercises().values()}


def test_the_readme_counts_the_course():
    counts = f"{len(lessons())} Jupyter notebooks with {len(exercises())} checked exercises"
    assert counts in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", ["docs/library.md", "docs/cheat-sheet.md", "README.md"])
def test_examples_in_the_docs_run_and_print_what_they_say(page, capsys):
    text = (ROOT / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", text, re.DOTALL)
    assert examples
    namespace = {}
    for code, printed in examples:
        exec(code, namespace)
        assert capsys.readouterr().out == printed
