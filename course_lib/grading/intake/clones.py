"""Tells the workbook's own files, in a copy of its repository, from the student's work."""

from collections import defaultdict
from collections.abc import Sequence

from course_lib.course.lesson_files import SOLUTIONS, code_cells, number_of, outlines
from course_lib.grading.intake.contents import Catalogue
from course_lib.grading.intake.files import File, Parts

_OURS = {"solutions", "benchmarks", "docs", "examples", "scripts", "tests", "start.py"}
_OURS |= {"conftest.py", "constraints.txt", "environment.yml", "pyproject.toml"}
_OURS |= {"LICENSE", "README.md"}


def pass_over_our_files(files: Sequence[File], catalogue: Catalogue) -> None:
    """What a student may have worked in all the same becomes "other", and so can raise a doubt."""
    entries: dict[Parts, set[str]] = defaultdict(set)
    for file in files:
        for depth, name in enumerate(file.parts):
            entries[file.parts[:depth]].add(name)
    roots = {
        folder
        for folder, names in entries.items()
        if "solutions" in names and names & {"notebooks", "course_lib", "start.py"}
    }
    lessons = {lesson.file for lesson in outlines()}
    for file in (file for file in files if file.could_be_work):
        top = next((n for depth, n in enumerate(file.parts) if file.parts[:depth] in roots), None)
        is_solution = file.parts[-2:-1] == ("solutions",) and file.kind == "notebook"
        if is_solution and (top or file.parts[-1] in lessons):
            is_unchanged = _has_our_answers(file, catalogue)
            if top or is_unchanged:
                file.kind = "ours" if top and is_unchanged else "other"
                file.remark = "it is in the workbook's own solutions folder"
        elif top in _OURS or (top == "notebooks" and _is_untouched(file, catalogue)):
            file.kind, file.remark = "ours", "it is one of the workbook's own files"


def _is_untouched(file: File, catalogue: Catalogue) -> bool:
    lessons = catalogue.of(file).lessons
    return bool(lessons) and not any(lessons.values())


def _has_our_answers(file: File, catalogue: Catalogue) -> bool:
    ours = {lesson.file for lesson in outlines()}
    lessons = [h for h in catalogue.of(file).lessons if not h.assignment.checks_file]
    lessons = [h for h in lessons if f"{h.name}.ipynb" in ours]  # A hunt has no file of answers.
    if not lessons:
        return False
    cells = dict(catalogue.store.notebook(file.stamp).cells)
    worked = code_cells(SOLUTIONS, number_of(lessons[0].name))
    return all(cells.get(name) == worked[name] for name in worked if name.startswith("answer-"))
