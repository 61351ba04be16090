"""What `release` tells an author about a sound assignment. None of it stops the release."""

from collections.abc import Mapping

from course_lib.authoring.giveaways import giveaways
from course_lib.authoring.lenient_checks import lenient_checks
from course_lib.authoring.unfair_checks import unfair_checks
from course_lib.checking.authors import authors_place
from course_lib.common.words import summary
from course_lib.course.assignments import Assignment


def review(assignment: Assignment, files: Mapping[str, bytes]) -> list[str]:
    """`files` is all that is handed out."""
    told = []
    for lines in (
        giveaways(assignment, files),
        unfair_checks(assignment),
        lenient_checks(assignment),
    ):
        try:
            for line in lines:
                told.append(line)
        except Exception as error:  # as from cases that break with a seed not tried before
            place = authors_place(error) or assignment.name
            told.append(f"Warning: not everything could be looked into. {place}: {summary(error)}")
    return told
