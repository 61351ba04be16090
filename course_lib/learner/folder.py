"""The learner's folder: their own copies of the lessons, and JupyterLab opened on them."""

import itertools
import os
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

from course_lib.course.lesson_files import NOTEBOOKS, Outline, is_ours, outlines
from course_lib.course.progress import Progress, is_learners_folder, lessons_in, record_file

DEFAULT_FOLDER = Path("my-workbook")
EARLIER = "earlier"
_WITHOUT_NEWS = Path(__file__).parent / "jupyter"


def default_folder() -> Path:
    """A second, blank workbook inside the first would look like lost work."""
    has_most_lessons = lessons_in(Path()) > len(outlines()) / 2
    return Path() if has_most_lessons else DEFAULT_FOLDER


def find_folder(named: Path | None) -> Path:
    """The one named, or else this one or the default, whichever has more lessons in it."""
    choices = [named] if named else [Path(), DEFAULT_FOLDER]
    if found := list(filter(is_learners_folder, choices)):
        return max(found, key=lessons_in)
    raise FileNotFoundError(
        f"You have no copies of the lessons in {choices[-1].resolve()}. Name the folder that has "
        "them, or make one with `workbook start`."
    )


def folder_for_hunts() -> Path:
    try:
        return find_folder(None)
    except FileNotFoundError:
        return DEFAULT_FOLDER


def advice_on_next(folder: Path, progress: Progress) -> str:
    if not (lesson := progress.next_lesson()) or not (folder / lesson.file).is_file():
        return ""
    if progress.left_in(lesson)[0].encode() in (folder / lesson.file).read_bytes():
        return ""
    return (
        "\nYour copy is damaged, or lacks that exercise. "
        f"`workbook reset {lesson.number}` gives you a new one, and keeps this one."
    )


def write_new(target: Path, content: bytes) -> None:
    """Raises FileExistsError, and touches nothing, if the name is taken."""
    file = target.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        target.unlink()  # Half a notebook would pass for the learner's work next time.
        raise


def _copy(lesson: Outline, folder: Path) -> bool:
    try:
        write_new(folder / lesson.file, (NOTEBOOKS / lesson.file).read_bytes())
    except FileExistsError:
        return False
    return True


def make_folder(folder: Path) -> None:
    if folder.is_file():
        raise ValueError(f"{folder} is a file, not a folder.")
    if is_ours(folder):
        raise ValueError(f"{folder} holds the workbook's own notebooks. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)


def copy_missing_lessons(folder: Path) -> int:
    """Returns how many there were. An existing file is never touched."""
    make_folder(folder)
    return sum(_copy(lesson, folder) for lesson in outlines())


def reset_lesson(folder: Path, lesson: Outline) -> Path | None:
    """Moves the notebook and its progress to a new folder, which it returns, and copies it anew."""
    refuse_earlier_work(folder)
    notebook, blank = folder / lesson.file, (NOTEBOOKS / lesson.file).read_bytes()
    work = [notebook] if notebook.is_file() and notebook.read_bytes() != blank else []
    records = [record_file(folder, name) for name in lesson.exercise_ids]
    work += [record for record in records if os.path.exists(record)]
    kept = None
    if work:
        kept = new_folder_for_earlier_work(folder, f"{date.today()}_{lesson.number}")
        for path in work:
            target = kept / path.relative_to(folder)
            target.parent.mkdir(exist_ok=True)
            path.rename(target)
    _copy(lesson, folder)
    return kept


def refuse_earlier_work(folder: Path) -> None:
    if (above := folder.resolve().parent).name == EARLIER and lessons_in(above.parent):
        raise ValueError(
            f"{folder} holds work that a reset or an update kept, so it is left alone."
        )


def new_folder_for_earlier_work(workbook: Path, name: str) -> Path:
    parent = workbook / EARLIER
    names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    folder = next(parent / name for name in names if not os.path.lexists(parent / name))
    folder.mkdir(parents=True)
    return folder


def open_jupyterlab(folder: Path, progress: Progress) -> int:
    lesson = progress.next_lesson() or outlines()[0]
    return run_jupyterlab(folder, lesson.file)


def run_jupyterlab(folder: Path, notebook: str) -> int:
    """Opens that notebook of the folder, and returns when JupyterLab has stopped."""
    command = [sys.executable, "-P", "-m", "jupyterlab", "--ip=localhost", "--allow-root"]
    configs = filter(None, [os.environ.get("JUPYTER_CONFIG_PATH"), str(_WITHOUT_NEWS)])
    environment = os.environ | {"JUPYTER_CONFIG_PATH": os.pathsep.join(configs)}
    with subprocess.Popen([*command, notebook], cwd=folder, env=environment) as server:
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        while True:
            try:
                return server.wait()
            except KeyboardInterrupt:
                pass  # JupyterLab has had the same Ctrl-C, and asks before it stops.
