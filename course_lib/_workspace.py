"""The learner's folder: their own copies of the lessons, and JupyterLab opened on them."""

import subprocess
import sys
from pathlib import Path

from course_lib._lesson_files import NOTEBOOKS


def copy_missing_lessons(folder: Path) -> list[str]:
    """Returns the names of the new files. An existing file is never touched."""
    folder.mkdir(parents=True, exist_ok=True)
    copied = []
    for lesson in sorted(NOTEBOOKS.glob("*.ipynb")):
        target = folder / lesson.name
        try:
            file = target.open("xb")
        except FileExistsError:
            continue
        try:
            with file:
                file.write(lesson.read_bytes())
        except BaseException:
            target.unlink()  # Half a notebook would pass for the learner's work next time.
            raise
        copied.append(lesson.name)
    return copied


def open_jupyterlab(folder: Path) -> int:
    first = min(NOTEBOOKS.glob("*.ipynb")).name
    command = [sys.executable, "-m", "jupyterlab", "--ip=localhost", "--allow-root", first]
    with subprocess.Popen(command, cwd=folder) as server:
        while True:
            try:
                return server.wait()
            except KeyboardInterrupt:
                pass  # JupyterLab has had the same Ctrl-C, and asks before it stops.
