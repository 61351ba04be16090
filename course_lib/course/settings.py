"""One table of a homework file, with each value checked as it is read."""

import math
from collections.abc import Sequence
from typing import Any

from course_lib.exercises import not_found


def is_between(value: Any, lowest: float, highest: float = math.inf) -> bool:
    return type(value) in (int, float) and lowest <= value <= highest and math.isfinite(value)


class Settings:
    def __init__(self, title: str, table: Any, keys: Sequence[str]) -> None:
        if not isinstance(table, dict):
            raise ValueError(f"{title} is a table: [{title}], and then lines like {keys[0]} = ...")
        for key in table:
            if key not in keys:
                raise ValueError(f"[{title}]: {not_found('key', key, keys)}")
        self.title, self.table = title, table

    def refusal(self, key: str, wanted: str) -> ValueError:
        return ValueError(f"[{self.title}]: {key} must be {wanted}, not {self.table[key]!r}.")

    def number(self, key: str, default: float, lowest: float, highest: float) -> float:
        if not is_between(value := self.table.get(key, default), lowest, highest):
            raise self.refusal(key, f"a number from {lowest:g} to {highest:g}")
        return value

    def text(self, key: str, default: str, choices: Sequence[str] = ()) -> str:
        value = self.table.get(key, default)
        if not isinstance(value, str) or (choices and value not in choices):
            raise self.refusal(key, " or ".join(f'"{c}"' for c in choices) or "text in quotes")
        return value
