"""Brightspace: "USER-ASSIGNMENT - NAME - TIME", as a folder or before the file's own name."""

import re
from datetime import datetime

from course_lib.grading.platforms.common import Label, Student

_NAME = re.compile(
    r"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- (?P<time>[^-]*\d{4}[^-]*)( - (?P<rest>.*))?"
)
_DATES = ("%b %d, %Y", "%B %d, %Y", "%d %B, %Y", "%d %B %Y", "%d %b %Y")


def label_of(name: str) -> Label | None:
    if not (found := _NAME.fullmatch(name)):
        return None
    student = Student(found["name"], "brightspace", found["id"])
    return Label(student, rest=found["rest"] or "", attempt=_time(found["time"]))


def _time(text: str) -> int:
    """0 for a time in another language or layout, which then orders nothing."""
    if not (found := re.fullmatch(r"(.*\d{4}) (\d\d?):?(\d\d) ([AP]M)", text.strip())):
        return 0
    for layout in _DATES:
        try:
            moment = datetime.strptime(" ".join(found.groups()), f"{layout} %I %M %p")
        except ValueError:
            continue
        return int(moment.strftime("%Y%m%d%H%M"))
    return 0
