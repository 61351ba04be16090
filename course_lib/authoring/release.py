"""Makes a handout with no answers in it, from built-in lessons or an instructor's own source."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from course_lib.authoring.packing import handout_files
from course_lib.authoring.reading import read_assignment as read_assignment
from course_lib.authoring.review import review
from course_lib.course.assignments import Assignment
from course_lib.course.homework import Homework, Item, beside_data, homework_text, read_homework
from course_lib.course.hunt_draws import DRAW_NOTEBOOK, draw_notebook
from course_lib.course.hunt_notebook import find_hunt, hunt_notebook
from course_lib.course.lesson_files import NOTEBOOKS, find_lesson
from course_lib.course.saved_notebooks import notebook_bytes
from course_lib.exercises import exercises, lesson_of, lessons


def _is_hunt(choice: str) -> bool:
    return choice.startswith("hunt-") and not choice.endswith(".py")


@dataclass(frozen=True)
class _Part:
    """What one lesson, hunt or assignment adds to a handout."""

    files: dict[str, bytes]
    items: Sequence[Item]
    assignment: Assignment | None = None


def _part(choice: str, data: Collection[str]) -> _Part:
    if _is_hunt(choice):
        hunt = find_hunt(choice)
        return _Part({f"{hunt.id}.ipynb": notebook_bytes(hunt_notebook(hunt))}, [hunt.exercise])
    if not choice.endswith(".py"):
        lesson = find_lesson(choice)
        files = {lesson.file: (NOTEBOOKS / lesson.file).read_bytes()}
        return _Part(files, lessons()[lesson.number].exercises)
    assignment = read_assignment(Path(choice))
    items: list[Item] = [*assignment.exercises(), *assignment.questions]
    return _Part(handout_files(assignment, data), items, assignment)


@contextlib.contextmanager
def _with_nothing_but(data: Mapping[str, Path]) -> Iterator[None]:
    """A file that lies beside the author, and is not handed out, must not be found."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty,
        contextlib.chdir(empty),
        beside_data(data),
    ):
        yield


def _parts(choices: Sequence[str], data: Mapping[str, Path]) -> tuple[dict[str, _Part], list[str]]:
    """Needing a file of this folder is a warning: its author may hand it out another way."""
    try:
        with _with_nothing_but(data):
            return {choice: _part(choice, data) for choice in choices}, []
    except ValueError as error:
        if data:
            raise
        warning = f"Warning: it needs a file that is not in the handout. {error}"
    return {choice: _part(choice, data) for choice in choices}, [warning]


def _homework(choices: Sequence[str], path: Path | None) -> Homework | None:
    if not path and len(choices) == 1 and choices[0].endswith(".toml"):
        return read_homework(Path(choices[0]))
    if bool(path) == bool(choices):
        raise ValueError("Name the lessons or sources to hand out, or else pass --homework FILE.")
    return read_homework(path) if path else None


def release(choices: Sequence[str], folder: Path, homework_file: Path | None = None) -> list[str]:
    """Returns what to tell the instructor."""
    homework = _homework(choices, homework_file)
    choices, data = (homework.lessons, homework.data) if homework else (choices, {})
    choices = [
        str(Path(choice).resolve()) if choice.endswith(".py") else choice for choice in choices
    ]
    parts, lacking = _parts(choices, data)
    files = {name: content for part in parts.values() for name, content in part.files.items()}
    everything = [item for part in parts.values() for item in part.items]
    if homework:
        homework.check_against(everything)
    if homework and homework.hunts:
        files[DRAW_NOTEBOOK] = notebook_bytes(draw_notebook(homework.hunts))
    if taken := sorted(files.keys() & data.keys()):
        raise ValueError(
            f"The handout has its own {taken[0]}. Take that out of the homework's data."
        )
    files |= {name: path.read_bytes() for name, path in data.items()}
    # Anything already there could be a learner's work, or the instructor's answers.
    if folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. A handout goes into a new or empty folder.")
    with _with_nothing_but(data):
        own = [part.assignment for part in parts.values() if part.assignment]
        findings = [line for assignment in own for line in review(assignment, files)]
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    told = [f"Wrote to {folder}: {', '.join(files)}", *lacking, *findings]
    if any(not part.assignment and not _is_hunt(choice) for choice, part in parts.items()):
        told.append("The lessons' worked answers are public: `solution` shows them to any student.")
    if homework and homework.hunts:
        told.append(homework.hunts.account)
    for exercise in everything:
        if (ours := exercises().get(exercise.id)) and ours is not exercise:
            told.append(
                f"Warning: lesson {lesson_of(ours)} also has an exercise {exercise.id!r}. Give "
                "yours another id, or a notebook could be taken for that lesson."
            )
    try:
        path = homework.path if homework else _write_homework(list(parts), everything, folder)
    except OSError as error:
        return [*told, f"Warning: no homework file could be written beside it: {error}"]
    return [*told, f"Keep {path} for yourself, and grade with --homework {path}"]


def _write_homework(choices: Sequence[str], everything: Sequence[Item], handout: Path) -> Path:
    """Beside the handout, so that it is not handed out. One that is there is never changed."""
    handout = handout.resolve()

    def entry(choice: str) -> str:
        if _is_hunt(choice):
            return find_hunt(choice).id
        if not choice.endswith(".py"):
            return find_lesson(choice).number
        source = Path(choice).resolve()
        is_same_drive = source.drive == handout.drive
        return Path(os.path.relpath(source, handout.parent) if is_same_drive else source).as_posix()

    content = homework_text(dict.fromkeys(map(entry, choices)), everything).encode()
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (handout.with_name(f"{handout.name}-homework{ending}.toml") for ending in endings)
    path = next(path for path in paths if not path.exists() or path.read_bytes() == content)
    path.write_bytes(content)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
