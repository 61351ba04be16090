"""The [deadline] table of a homework file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from course_lib.course.settings import Settings

LATEST, ON_TIME, BEST = "latest", "latest on time", "best"
_KEYS = ("due", "penalty", "penalty_per_day", "attempt", "extensions", "handed_in")


@dataclass(frozen=True)
class Deadline:
    """Times are as the platform's clock shows them, to the minute."""

    due: datetime | None
    penalty: float  # per cent of the maximum, for being late at all
    penalty_per_day: float  # the same, for each day that has begun
    attempt: str
    extensions: Mapping[str, datetime]  # by a student's name, login or id
    handed_in: Mapping[str, datetime]  # times that the instructor has looked up

    @property
    def has_penalty(self) -> bool:
        return bool(self.penalty or self.penalty_per_day)

    def percent_off(self, late_by: timedelta) -> float:
        if late_by <= timedelta(0):
            return 0
        days = math.ceil(late_by / timedelta(days=1))
        return min(100, self.penalty + days * self.penalty_per_day)


def read_deadline(table: Any) -> Deadline:
    settings = Settings("deadline", table, _KEYS)
    attempt = settings.text("attempt", LATEST, (LATEST, ON_TIME, BEST))
    if "due" not in table and (attempt == ON_TIME or table.keys() - {"attempt"}):
        raise ValueError("[deadline] needs a line like due = 2027-03-01 23:59:00.")
    return Deadline(
        _time("due", table["due"]) if "due" in table else None,
        settings.number("penalty", 0, 0, 100),
        settings.number("penalty_per_day", 0, 0, 100),
        attempt,
        _times(table, "extensions"),
        _times(table, "handed_in"),
    )


def _times(table: dict[str, Any], key: str) -> dict[str, datetime]:
    times = table.get(key, {})
    if not isinstance(times, dict) or any(isinstance(value, dict) for value in times.values()):
        raise ValueError(
            f"{key} is a table: [deadline.{key}], and then lines with the student in quotes, like "
            '"Doe, Jane" = 2027-03-03 23:59:00.'
        )
    return {name: _time(f"the time for {name}", value) for name, value in times.items()}


def _time(title: str, value: Any) -> datetime:
    if not isinstance(value, datetime):
        raise ValueError(
            f"[deadline]: {title} must be a date and a time with no quotes, like "
            f"2027-03-01 23:59:00, not {str(value)!r}."
        )
    if value.tzinfo:
        raise ValueError(
            f"[deadline]: {title} has a time zone, and a platform's times have none to compare it "
            "with. Write it as the platform shows it to you, like 2027-03-01 23:59:00."
        )
    return value.replace(second=0, microsecond=0)
