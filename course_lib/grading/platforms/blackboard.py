"""Blackboard: TITLE_USER_attempt_TIME_FILE, and a receipt for each attempt."""

import re
from collections.abc import Callable, Collection

from course_lib.grading.platforms.common import Label, Student

_FILE = re.compile(r"(?P<name>.+_.+?)_attempt_(?P<time>\d{4}(-\d\d){5})_?(?P<rest>.*)")


def label_of(name: str) -> Label | None:
    """The student's name still has the title before it, which `user_names` takes off."""
    if not (found := _FILE.fullmatch(name)):
        return None
    return Label(
        Student(found["name"], "blackboard"),
        rest=found["rest"],
        attempt=int(found["time"].replace("-", "")),
        is_receipt=found["rest"] == ".txt",
    )


def user_names(names: Collection[str], is_known: Callable[[str], bool]) -> dict[str, str]:
    """Both the title and a user name may hold underscores. The title is what all names share."""

    def user_name(name: str) -> str:
        cuts = [found.end() for found in re.finditer("_", name[:-1])]
        shared = [cut for cut in cuts if all(other.startswith(name[:cut]) for other in names)]
        choices = [name[cut:] for cut in shared or cuts[:1]]
        return next(filter(is_known, choices), choices[-1])

    return {name: user_name(name) for name in names}
