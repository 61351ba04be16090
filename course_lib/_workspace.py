"""The learner's folder: their own copies of the lessons, and JupyterLab opened on them."""

import itertools
import os
import subprocess
import sys
from datetime import date
from pathlib import Path

from course_lib._lesson_files import NOTEBOOKS, SOLUTIONS, Outline, outlines
from course_lib._progress import is_learners_folder, read_progress, record_file

DEFAULT_FOLDER = Path("my-workbook")


def find_folder(named: Path | None) -> Path:
    """The one named, or else this one if it has lessons in it, or else the default."""
    choices = [named] if named else [Path(), DEFAULT_FOLDER]
    if folder := next(filter(is_learners_folder, choices), None):
        return folder
    raise FileNotFoundError(
        f"You have no copies of the lessons in {choices[-1].resolve()}. Name the folder that has "
        "them, or make one with `workbook start`."
    )


def _copy(lesson: Outline, folder: Path) -> bool:
    target = folder / lesson.file
    try:
        file = target.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write((NOTEBOOKS / lesson.file).read_bytes())
    except BaseException:
        target.unlink()  # Half a notebook would pass for the learner's work next time.
        raise
    return True


def copy_missing_lessons(folder: Path) -> int:
    """Returns how many there were. An existing file is never touched."""
    if folder.resolve() in (NOTEBOOKS, SOLUTIONS):
        raise ValueError(f"{folder} holds the workbook's own notebooks. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    return sum(_copy(lesson, folder) for lesson in outlines())


def reset_lesson(folder: Path, lesson: Outline) -> Path | None:
    """Moves the notebook and its progress to a new folder, which it returns, and copies it anew."""
    own = [folder / lesson.file, *(record_file(folder, name) for name in lesson.exercise_ids)]
    own = [path for path in own if os.path.exists(path)]
    kept = _new_folder(folder / "earlier", f"{date.today()}_{lesson.number}") if own else None
    for path in own:
        assert kept
        target = kept / path.relative_to(folder)
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
    _copy(lesson, folder)
    return kept


def _new_folder(parent: Path, name: str) -> Path:
    names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    folder = next(parent / name for name in names if not os.path.lexists(parent / name))
    folder.mkdir(parents=True)
    return folder


def open_jupyterlab(folder: Path) -> int:
    lesson = read_progress(folder).next_lesson() or outlines()[0]
    command = [sys.executable, "-P", "-m", "jupyterlab", "--ip=localhost", "--allow-root"]
    with subprocess.Popen([*command, lesson.file], cwd=folder) as server:
        while True:
            try:
                return server.wait()
            except KeyboardInterrupt:
                pass  # JupyterLab has had the same Ctrl-C, and asks before it stops.
