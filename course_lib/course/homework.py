"""A homework file: what was set, what it is worth, and the data that goes with it."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import webencodings

from course_lib.checking.exercise import Exercise
from course_lib.course.deadline import Deadline, read_deadline
from course_lib.course.hand_questions import HandQuestion
from course_lib.course.hunt_draws import Draw, read_draw
from course_lib.course.hunt_notebook import find_hunt
from course_lib.course.lesson_files import find_lesson, outlines
from course_lib.course.settings import is_between
from course_lib.exercises import not_found

FORMAT = 1
KEYS = ("format", "lessons", "points", "extra_credit", "data", "deadline", "hunts")
MB = 2**20
MAX_FILE, MAX_DATA = 1 * MB, 200 * MB  # Each student's kernel gets its own copy of the data.
Item = Exercise | HandQuestion  # whatever earns points


@dataclass(frozen=True)
class Homework:
    path: Path
    lessons: Sequence[str]  # the name of a lesson or a hunt, or the full path of a source
    points: Mapping[str, float] = field(default_factory=dict)
    extra_credit: Sequence[str] = ()
    data: Mapping[str, Path] = field(default_factory=dict)  # by the path that a notebook opens
    deadline: Deadline | None = None
    hunts: Draw | None = None

    @property
    def sources(self) -> list[Path]:
        return [Path(lesson) for lesson in self.lessons if lesson.endswith(".py")]

    @property
    def names(self) -> list[str]:
        return list(map(_name, self.lessons))

    def check_against(self, exercises: Sequence[Item]) -> None:
        """Raises unless the points and the extra credit fit the exercises that were set."""
        ids = [exercise.id for exercise in exercises]
        for key, named in (("[points]", self.points), ("extra_credit", self.extra_credit)):
            for name in named:
                if name not in ids:
                    cause = not_found("exercise", name, ids).replace(
                        ". Did", " in these lessons. Did"
                    )
                    raise ValueError(f"{self.path.name}, {key}: {cause}")
        required = [e for e in exercises if e.id not in self.extra_credit]
        if not any(self.points.get(e.id, e.points) for e in required) and not self.hunts:
            raise ValueError(f"{self.path.name}: extra credit aside, it is worth 0 points.")


def _name(lesson: str) -> str:
    return Path(lesson).name.removesuffix(".py")


def read_homework(path: Path) -> Homework:
    if not path.is_file():
        raise FileNotFoundError(f"There is no homework file {path}.")
    try:
        table = _table(path)
        folder = path.resolve().parent
        lessons = [_lesson(item, folder) for item in _list(table, "lessons")]
        homework = Homework(
            path.resolve(),
            lessons,
            _points(table.get("points", {})),
            _list(table, "extra_credit"),
            dict(pair for item in _list(table, "data") for pair in _data_files(item, folder)),
            read_deadline(table["deadline"]) if "deadline" in table else None,
            read_draw(table["hunts"], list(map(_name, lessons))) if "hunts" in table else None,
        )
        _check_lessons(homework)
        _check_data(homework)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
    return homework


def _table(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE:
        raise ValueError(f"It is over {MAX_FILE // MB} MB, too large for a homework file.")
    try:
        table = tomllib.loads(webencodings.decode(path.read_bytes(), "utf-8", "strict")[0])
    except UnicodeDecodeError:
        raise ValueError("It is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(
            f'It is not valid TOML: {error}. A line looks like lessons = ["05", "src/hw.py"].'
        ) from None
    version = table.get("format")
    if type(version) is int and version > FORMAT:
        raise ValueError("It was written for a newer workbook. Update yours.")
    for key in table:
        if key not in KEYS:
            raise ValueError(not_found("key", key, KEYS))
    for title, inner in table.items():
        for key, value in inner.items() if isinstance(inner, dict) else ():
            if key in KEYS and isinstance(value, list):
                raise ValueError(f"Move the line {key} = ... above [{title}].")
    if version != FORMAT:
        raise ValueError(f"It needs the line format = {FORMAT} at its top.")
    return table


def _list(table: dict[str, Any], key: str) -> list[str]:
    items = table.get(key, [])
    if not isinstance(items, list) or not all(type(item) in (str, int) for item in items):
        raise ValueError(f'{key} must be a list of names in quotes, as in {key} = ["..."].')
    return [str(item).strip() for item in items]


def _points(table: Any) -> dict[str, float]:
    if not isinstance(table, dict):
        raise ValueError("points is a table: [points], and then lines like masked-mean = 4.")
    for name, value in table.items():
        if not is_between(value, 0):
            raise ValueError(f"The points for {name} must be a number, 0 or more, not {value!r}.")
    return table


def _existing(name: str, folder: Path) -> Path:
    path = folder / os.path.expanduser(name)
    if path.exists():
        return path
    if beside := [other.name for other in path.parent.glob(f"*{path.suffix}")]:
        raise ValueError(not_found("file", path.name, beside))
    raise ValueError(f"There is no file {path}. Paths start from the homework file's folder.")


def _lesson(name: str, folder: Path) -> str:
    if name.endswith(".py"):
        return str(_existing(name, folder).resolve())
    if name.startswith("hunt-"):
        return find_hunt(name).id
    try:
        return Path(find_lesson(name).file).stem
    except ValueError:
        if name.isdigit():
            raise
        known = [Path(lesson.file).stem for lesson in outlines()]
        known += [source.name for source in folder.glob("*.py")]
        raise ValueError(not_found("lesson", name, known)) from None


def _data_files(name: str, folder: Path) -> Iterator[tuple[str, Path]]:
    path = Path(os.path.normpath(_existing(name, folder)))
    if folder.is_relative_to(path):
        raise ValueError(f'data = ["{name}"] would hand out the whole folder. Name the files.')
    start = folder if path.is_relative_to(folder) else path.parent
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    for file in files:
        inside = file.relative_to(start)
        is_hidden = any(part.startswith(".") for part in inside.parts)
        if file.is_file() and (file == path or not is_hidden):
            yield inside.as_posix(), file.resolve()


def _check_lessons(homework: Homework) -> None:
    if not homework.lessons and not homework.hunts:
        raise ValueError('It needs a line that names what was set, such as lessons = ["05", "06"].')
    for name in homework.names:
        if homework.names.count(name) > 1:
            raise ValueError(f"lessons names {name} twice.")


def _check_data(homework: Homework) -> None:
    secrets = {*homework.sources, *(s.with_stem(f"{s.stem}_hidden") for s in homework.sources)}
    for name, path in homework.data.items():
        if path in secrets:
            raise ValueError(f"data would give students {name}, which is for you alone.")
    if sum(path.stat().st_size for path in homework.data.values()) > MAX_DATA:
        raise ValueError(f"Its data is over the limit of {MAX_DATA // MB} MB.")


def homework_text(lessons: Iterable[str], exercises: Iterable[Item]) -> str:
    """A file that sets `lessons`, with their points written out and ready to change."""
    points = {exercise.id: exercise.points for exercise in exercises}
    lines = [
        f"format = {FORMAT}",
        f"lessons = {json.dumps(list(lessons), ensure_ascii=False)}",
        "extra_credit = []  # exercise ids whose points add to a score, and not to the maximum",
        "data = []  # files that the handout and the grader both get",
        "",
        "[points]  # Remove the # to change one. 0 leaves an exercise out of the score.",
        *(f"# {name} = {value:g}" for name, value in points.items()),
    ]
    return "\n".join(lines) + "\n"


def copy_into(folder: Path, files: Mapping[str, Path]) -> None:
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


@contextlib.contextmanager
def beside_data(data: Mapping[str, Path]) -> Iterator[None]:
    """Runs an instructor's checks and answers as the handout would: in a folder with the data."""
    if not data:
        yield
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy_into(Path(folder), data)
        sys.path.append(folder)
        try:
            with contextlib.chdir(folder):
                yield
        finally:
            sys.path.remove(folder)
