"""One module per lesson, named `lesson_NN`, each defining `LESSON`. This one finds them."""

import difflib
import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache

from course_lib.checking.exercise import Exercise, Lesson, Question


@cache
def lessons() -> dict[str, Lesson]:
    """By number, such as "06"."""
    names = sorted(m.name for m in pkgutil.iter_modules(__path__) if m.name.startswith("lesson_"))
    return {
        name.removeprefix("lesson_"): importlib.import_module(f"{__name__}.{name}").LESSON
        for name in names
    }


def exercises() -> dict[str, Exercise]:
    return {item.id: item for lesson in lessons().values() for item in lesson.exercises}


def predictions() -> dict[str, Question]:
    return {key: item for lesson in lessons().values() for key, item in lesson.predictions.items()}


def lesson_of(exercise: Exercise) -> str:
    return next(number for number, lesson in lessons().items() if exercise in lesson.exercises)


def not_found(kind: str, wanted: object, known: Iterable[str]) -> str:
    """The message for a mistyped id, with the nearest real one."""
    if not isinstance(wanted, str):
        return f"The {kind} id comes first, in quotes, but here it is a {type(wanted).__name__}."
    spelling = wanted.lower().replace("_", "-")[:80]
    (nearest,) = difflib.get_close_matches(spelling, list(known), n=1, cutoff=0)
    return f'There is no {kind} "{wanted[:80]}". Did you mean "{nearest}"?'
