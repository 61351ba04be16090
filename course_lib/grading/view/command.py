"""`workbook mark`: checks the folder, opens the view in JupyterLab, and says what comes next."""

import contextlib
from pathlib import Path

from course_lib.common.words import count
from course_lib.display.output import print_safely
from course_lib.grading.view import notebook, order
from course_lib.grading.view.grades_folder import GradesFolder
from course_lib.learner.folder import run_jupyterlab


def mark(path: Path, launch: bool) -> int:
    folder = GradesFolder(path)
    notebook.write_if_missing(path)
    print_safely(f"{_left(folder)} The marking view is {path / notebook.FILE}")
    status = 0
    if launch:
        status = run_jupyterlab(path, notebook.FILE)
        with contextlib.suppress(OSError, ValueError):  # Grading will name the fault.
            folder.refresh()
            print_safely(f"\n{_left(folder)}")
    command = folder.marking.command or "workbook grade, as before"
    print_safely(f"To bring the marks into the grades, run:\n  {command}")
    return status


def _left(folder: GradesFolder) -> str:
    left = sum(len(order.waiting(folder, question)) for question in folder.marking.questions)
    return f"{count(left, 'answer')} to mark."
