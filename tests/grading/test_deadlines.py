"""Due times, penalties, extensions, and which attempt counts."""

import csv
import io

import pytest

from tests.grading.helpers import as_csv, canvas_export, homework, moodle_worksheet, scoring, write

DUE = "[deadline]\ndue = 2027-03-01 23:59:00\n"
REVIEW = "needs review"


def rules(more):
    return homework("06", more=DUE + more)


def worksheet(times, statuses=None):
    text = moodle_worksheet({n: f"S{n}" for n in times}, statuses=statuses, maximum="7.00").decode()
    header, *lines = csv.reader(io.StringIO(text))
    for line, time in zip(lines, times.values()):
        line[header.index("Last modified (submission)")] = time
    return as_csv([header, *lines]).encode()


def from_moodle(*ids):
    return {f"S{n}_{n}_assignsubmission_file/hw.ipynb": scoring(7) for n in ids}


def from_blackboard(**attempts):
    return {
        f"HW_{user}_attempt_2027-03-{time}_hw.ipynb": scoring(points)
        for user, own in attempts.items()
        for time, points in own.items()
    }


TIMES = {
    1: "Monday, 1 March 2027, 11:59 PM",
    2: "Tuesday, March 2, 2027, 12:00\u202fAM",
    3: "Wednesday, 3 March 2027, 00:00",
    4: "Friday, 30 April 2027, 9:05 AM",
    5: "-",
    6: "02/03/2027 10:00",
}


def test_moodles_times_give_the_penalty_and_the_rest_are_flagged(course):
    own = {"roster": worksheet(TIMES), "homework": rules("penalty = 10\npenalty_per_day = 10")}
    course.run(from_moodle(*TIMES), **own)
    assert list(course.scores.values()) == ["7", "5.6", "4.9", "0", REVIEW, REVIEW]
    assert "1 day 1 minute after the deadline, which costs 2.1" in course.note("S3")
    assert course.uploaded == {"S1": "7", "S2": "5.6", "S3": "4.9", "S4": "0"}


def test_no_penalty_is_the_default(course):
    course.run(from_moodle(*TIMES), roster=worksheet(TIMES), homework=rules(""))
    assert set(course.scores.values()) == {"7"}
    assert "after the deadline" in course.note("S2") and "says when" in course.note("S5")


def test_extensions_and_times_that_were_looked_up(course):
    more = (
        'penalty_per_day = 10\n[deadline.extensions]\nS2 = 2027-03-02 23:59:00\n"3" = 2027-03-02 '
        "23:59:00\n[deadline.handed_in]\nS5 = 2027-03-01 08:00:00"
    )
    times = {n: TIMES[n] for n in (2, 3, 5)}
    course.run(from_moodle(*times), roster=worksheet(times), homework=rules(more))
    assert course.scores == {"S2": "7", "S3": "6.3", "S5": "7"}


@pytest.mark.parametrize("fresh", ["worksheet", "download"])
def test_a_time_counts_only_for_the_work_that_it_came_with(course, fresh):
    own = {"homework": rules("penalty = 50")}
    old, new = worksheet({1: TIMES[1]}), worksheet({1: TIMES[3]})
    again = {name: scoring(7, mark="again") for name in from_moodle(1)}
    assert course.run(from_moodle(1), roster=old, **own).scores == {"S1": "7"}
    for _ in range(2):
        course.run(
            again if fresh == "download" else {}, roster=new if fresh == "worksheet" else old, **own
        )
        assert course.scores == {"S1": REVIEW} and "afresh" in course.note("S1")
    assert course.run(again, roster=new, **own).scores == {"S1": "3.5"}


def test_nobody_is_charged_whom_moodle_gives_longer(course):
    late = "Submitted for grading - 1 day late"
    statuses = {
        1: late,
        2: "Submitted for grading",
        3: f"{late} - Extension granted until: Tuesday",
    }
    roster = worksheet(dict.fromkeys(statuses, TIMES[3]), statuses)
    course.run(from_moodle(*statuses), roster=roster, homework=rules("penalty = 100"))
    assert course.scores == {"S1": "0", "S2": REVIEW, "S3": REVIEW}


@pytest.mark.parametrize(
    ("more", "late_score"),
    [
        ("penalty = 50", "3.5"),
        ("penalty_per_day = 50", REVIEW),
        ("penalty = 50\n[deadline.extensions]\nu2 = 2027-03-09 12:00:00", REVIEW),
        ("penalty_per_day = 10\n[deadline.handed_in]\nRoe = 2027-03-04 12:00:00", "4.9"),
        ('attempt = "latest on time"', REVIEW),
        ("", "7"),
    ],
)
def test_canvas_says_only_whether_it_is_late(course, more, late_score):
    files = {"doe_1_100_hw.ipynb": scoring(7), "roe_LATE_2_200_hw.ipynb": scoring(7)}
    course.run(files, roster=canvas_export({1: "Doe", 2: "Roe"}), homework=rules(more))
    assert course.scores == {"Doe": "7", "Roe": late_score} and "gives no times" in course.said


def test_a_time_that_was_looked_up_is_only_for_work_that_has_none(course):
    more = DUE + "penalty = 100\n[deadline.handed_in]\nDoe = 2027-03-04 12:00:00"
    files = {"doe_1_100_a.ipynb": scoring(1, "00"), "doe_1_101_b.ipynb": scoring(5)}
    course.run(files, roster=canvas_export({1: "Doe"}), homework=homework("00", "06", more=more))
    assert course.scores == {"Doe": "1 5"} and "is not used for Doe" in course.said
    write(course.root, {"Doe.ipynb": scoring(7)})
    assert course.run(path="Doe.ipynb").scores == {"Doe": "1 0"} and "not used" not in course.said


def test_a_group_that_has_yet_to_hand_in_can_have_an_extension(course):
    own = rules('penalty = 100\n[deadline.extensions]\n"Red Team" = 2027-03-09 12:00:00')
    roster, groups = canvas_export({1: "Doe", 2: "Roe"}), b"group,student\nRed Team,2"
    course.run({"doe_1_100_hw.ipynb": scoring(7)}, roster=roster, groups=groups, homework=own)
    assert course.scores["Doe"] == "7"


def test_a_files_own_time_is_never_used(course):
    assert course.run({"a.ipynb": scoring(7)}, homework=rules("penalty = 1")).scores == {
        "a": REVIEW
    }


@pytest.mark.parametrize(
    ("attempt", "scores"),
    [
        ("latest", ["3.5", "2", "5.6", "5.6"]),
        ("latest on time", ["4", "2", "5.6", "7"]),
        ("best", ["5", "6", "5.6", "7"]),
    ],
)
def test_which_attempt_counts(course, attempt, scores):
    files = from_blackboard(
        ana={"01-10-00-00": 5, "01-23-59-30": 4, "06-10-00-00": 7},
        ben={"01-10-00-00": 6, "01-11-00-00": 2},
        cy={"03-10-00-00": 7},
        di={"01-10-00-00": 7, "03-10-00-00": 7},
    )
    course.run(files, homework=rules(f'penalty_per_day = 10\nattempt = "{attempt}"'))
    assert list(course.scores.values()) == scores


def test_a_module_that_came_late_makes_the_work_late(course):
    work = scoring(7)
    work["cells"][-1]["source"] = "import helpers"
    files = {
        "HW_ana_attempt_2027-03-01-10-00-00_hw.ipynb": work,
        "HW_ana_attempt_2027-03-02-10-00-00_helpers.py": b"",
    }
    assert course.run(files, homework=rules("penalty = 100")).scores == {"ana": "0"}


def test_a_module_that_is_sent_alone_corrects_the_attempt_before_it(real_course):
    work = scoring(1, "00")
    cell = next(cell for cell in work["cells"] if cell["id"] == "answer-count-batches")
    cell["source"] = "from helpers import count_batches"
    files = {
        "HW_ana_attempt_2027-03-01-10-00-00_hw.ipynb": work,
        "HW_ana_attempt_2027-03-01-10-00-00_helpers.py": b"def count_batches(n, size): return 0",
        "HW_ana_attempt_2027-03-01-11-00-00_helpers.py": b"count_batches = lambda n, k: -(-n // k)",
    }
    assert real_course.run(files).scores == {"ana": "1"}


def test_the_penalty_is_taken_after_the_marks(essay):
    more = DUE + "penalty = 50"
    essay.run({"doe_LATE_1_100_hw.ipynb": essay.notebook()}, more=more)
    assert essay.mark_all("doe").run(more=more).scores == {"doe": "4.5"}


def test_an_extension_that_fits_nobody_is_not_lost(course):
    own = {"homework": rules("penalty = 10\n[deadline.extensions]\nAnna = 2027-03-09 12:00:00")}
    write(course.root / "in", from_blackboard(ana={"02-10-00-00": 7}, ben={"01-10-00-00": 7}))
    assert "no student 'Anna'" in course.refusal(
        {}, "--column", "HW", roster=b"Login,HW\nana,", **own
    )
    assert course.run(**own).scores == {"ana": REVIEW, "ben": "7"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("due = 2027-03-01", "a date and a time"),
        ('due = "1/3/2027 23:59"', "with no quotes"),
        ("due = 2027-03-01 23:59:00Z", "time zone"),
        ("penalty = 10", "needs a line like due"),
        ("due = 2027-03-01 23:59:00\npenalty = 110", "from 0 to 100"),
        ('due = 2027-03-01 23:59:00\npenalty = "10%"', "from 0 to 100"),
        ("due = 2027-03-01 23:59:00\npenalti = 1", "penalty"),
        ('attempt = "first"', '"latest on time"'),
        ("due = 2027-03-01 23:59:00\nextensions.j.doe = 2027-03-02 23:59:00", "in quotes"),
        ('due = 2027-03-01 23:59:00\nextra_credit = ["packed-lstm"]', "above [deadline]"),
    ],
)
def test_a_deadline_that_makes_no_sense_is_refused(course, table, cause):
    own = homework("06", more=f"[deadline]\n{table}")
    assert cause in course.refusal({"a.ipynb": scoring(7)}, homework=own)
