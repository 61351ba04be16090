"""nbgrader: submitted/STUDENT/ASSIGNMENT/FILE, in a course folder that holds other copies too."""

from collections.abc import Sequence

from course_lib.grading.platforms.common import Label, Student

SUBMITTED = "submitted"
OTHER_COPIES = ("source", "release", "autograded", "feedback")


def label_of(parts: Sequence[str]) -> Label | None:
    """`parts` starts inside the course's folder."""
    if len(parts) > 2 and parts[0] == SUBMITTED:
        return Label(Student(parts[1]), is_receipt=parts[-1] == "timestamp.txt")
    return None
