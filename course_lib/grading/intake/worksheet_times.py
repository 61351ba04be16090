"""Whether the time in Moodle's worksheet is that of the files in hand: they are exported apart."""

from collections.abc import Mapping, Sequence

from course_lib.grading.intake.files import File
from course_lib.grading.intake.submissions import Submission

Times = dict[str, dict[str, str]]  # by participant, the time that came with each file's stamp


def paired(
    submissions: Sequence[Submission], before: Mapping[str, Mapping[str, str]]
) -> tuple[Times, dict[tuple[Submission, File], str]]:
    """Returns the times to remember, and why a file's time cannot be trusted."""
    times = {name: dict(own) for name, own in before.items()}
    doubts: dict[tuple[Submission, File], str] = {}
    for submission in submissions:
        if not (person := submission.person) or not person.handed_in_at:
            continue
        time, own = person.handed_in_at.isoformat(), times.setdefault(person.student.id, {})
        hand_ins = [h for h in submission.hand_ins if h.student.platform == "moodle"]
        files = [f for h in hand_ins for f in h.files if f.stamp and f.could_be_work]
        new = [file for file in files if file.stamp not in own]
        if time in own.values():
            cause = "it has changed, and the worksheet's time has not; export the worksheet afresh"
            doubts |= {(submission, file): cause for file in new}
        elif new:
            own |= {file.stamp: time for file in files}
        else:
            cause = "the worksheet has another time, and the work is as before; download it afresh"
            doubts |= {(submission, file): cause for file in files}
    return times, doubts
