"""Right and wrong answers to every exercise, one module per lesson.

Use `right` and `wrong` as decorators, or call them on a value: `right("some-id")([3, 5])`.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Answer:
    exercise_id: str
    value: Any
    mistake: str | None = None
    says: str = ""

    def __str__(self):
        name = getattr(self.value, "__name__", "").replace("<lambda>", "")
        return f"{self.exercise_id}-{name or self.mistake or 'value'}"


RIGHT, WRONG, EQUIVALENT = [], [], {}


def right(exercise_id):
    def register(value):
        RIGHT.append(Answer(exercise_id, value))
        return value

    return register


def wrong(exercise_id, mistake, says):
    """The verdict must name `mistake` under every seed, in a message that contains `says`."""

    def register(value):
        WRONG.append(Answer(exercise_id, value, mistake, says))
        return value

    return register


def equivalent(exercise_id, *mutations):
    """Mutations of the worked answer that leave it right, as tests/mutants.py words them."""
    EQUIVALENT.setdefault(exercise_id, set()).update(mutations)


for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
