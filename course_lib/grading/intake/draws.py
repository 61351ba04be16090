"""Which bug hunts each student was to hand in, when they drew their own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from course_lib.checking.exercise import Exercise
from course_lib.course.assignments import Assignment
from course_lib.course.hunt_draws import Draw, plain_id
from course_lib.grading.intake.contents import Catalogue
from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.owners import HandIn
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.text import listed


@dataclass
class Draws:
    """`undrawn` stand for the hunts of a student whose draw is not known."""

    undrawn: Sequence[Handout] = ()
    hunts: dict[Submission, list[Handout]] = field(default_factory=dict)
    doubts: dict[tuple[Submission, Handout], list[str]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def draws_of(draw: Draw, submissions: Sequence[Submission], catalogue: Catalogue) -> Draws:
    names = [f"bug-hunt-{number}" for number in range(1, draw.count + 1)]
    draws = Draws([Handout(Assignment(n, {}), [Exercise(id=n, points=draw.points)]) for n in names])
    pool = {handout.name: handout for handout in catalogue.handouts if handout.name in draw.pool}
    known = _ids_on_roster(submissions)
    claimed = {s: _claimed_ids(s, catalogue, known[s]) for s in submissions}
    verified = {s for s in submissions if known[s] & set(claimed[s])}
    can_verify = 2 * len(verified) >= sum(map(bool, claimed.values()))
    if not can_verify:
        draws.remarks.append(
            "The ids that the hunts were drawn for are not checked, so a student could have used "
            "any. Pass a --roster that has those ids."
        )
    users = defaultdict(list)
    for submission, ids in claimed.items():
        for student_id in ids:
            users[student_id].append(submission)

    for submission, ids in claimed.items():
        found = (h for file in submission.files for h in catalogue.of(file).lessons)
        handed = [handout for handout in dict.fromkeys(found) if handout.name in pool]
        drawn = [pool[name] for name in draw.hunts_for(ids[0])] if ids else list(draws.undrawn)
        # Another hunt takes the place of one that is lacking, so that it is graded for the review.
        ranked = sorted({*handed, *drawn}, key=lambda h: (h not in handed, h not in drawn, h.name))
        draws.hunts[submission] = ranked[: draw.count]
        others = {
            other.name
            for student_id in ids
            for other in users[student_id]
            if not set(other.hand_ins) & set(submission.hand_ins)
        }
        doubts = [f"it has the same draw as {listed(sorted(others))}"] if others else []
        if len(ids) > 1:
            doubts.append(f"their hunts were drawn for several ids: {listed(ids)}")
        elif ids and can_verify and submission.person and submission not in verified:
            doubts.append(f"it was drawn for {ids[0]!r}, which the roster does not have for them")
        for handout in handed:
            own = [] if handout in drawn else [_not_drawn(ids)]
            draws.doubts[submission, handout] = doubts + own
    return draws


def _not_drawn(ids: Sequence[str]) -> str:
    if ids:
        return f"this is not a hunt that {ids[0]!r} draws"
    return "it does not say that it was drawn for this homework"


def _ids_on_roster(submissions: Sequence[Submission]) -> dict[Submission, set[str]]:
    """A group may draw with any member's."""
    by_hand_in: dict[HandIn, set[str]] = defaultdict(set)
    for submission in submissions:
        if person := submission.person:
            for hand_in in submission.hand_ins:
                by_hand_in[hand_in] |= {plain_id(text) for text in person.logins if text}
    return {s: {text for h in s.hand_ins for text in by_hand_in[h]} for s in submissions}


def _claimed_ids(submission: Submission, catalogue: Catalogue, known: set[str]) -> list[str]:
    """Beside a draw for their own id, one for a mistyped id or a partner's does no harm."""
    ids = {catalogue.of(file).drawn_for for file in submission.files} - {""}
    own = set(map(plain_id, submission.person.logins if submission.person else ()))
    return sorted(ids & own or ids & known or ids)
