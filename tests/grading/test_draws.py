"""A homework in which each student draws their own bug hunts."""

import json
import zipfile

import pytest

from course_lib.cli import main
from course_lib.course.homework import read_homework
from course_lib.course.hunt_draws import DRAW_NOTEBOOK, drawn_notebook
from course_lib.course.hunt_notebook import hunt_notebook
from course_lib.hunts import hunts
from tests.grading.helpers import canvas_export, homework, scoring, write

HOMEWORK = homework("00", more='[hunts]\ncount = 2\npoints = 3\ntopics = ["series"]')
ROSTER = canvas_export({1: "Doe", 2: "Roe", 3: "Poe"}, "7.00")
REVIEW = "needs review"


@pytest.fixture
def draw(tmp_path):
    return read_homework(write(tmp_path, {"homework": HOMEWORK}) / "homework").hunts


def repaired(notebook):
    (cell,) = (cell for cell in notebook["cells"] if cell["id"].startswith("answer-"))
    cell["source"] = hunts()[cell["id"].removeprefix("answer-")].healthy_code
    return notebook


def hand_in(prefix, notebooks):
    every = [scoring(1, "00"), *notebooks]
    return {f"{prefix}0{n}_work{n}.ipynb": notebook for n, notebook in enumerate(every)}


def drawn(draw, student):
    return [drawn_notebook(name, student) for name in draw.hunts_for(student)]


def test_a_draw_depends_on_the_homework_and_on_the_id_however_it_is_typed(draw, tmp_path):
    assert draw.hunts_for("jdoe") == draw.hunts_for(" JDoe@example.edu") != draw.hunts_for("sroe")
    assert len({tuple(draw.hunts_for(f"s{n}")) for n in range(50)}) > 15
    other = write(tmp_path, {"other": HOMEWORK + b'seed = "next week"'}) / "other"
    assert read_homework(other).hunts.hunts_for("jdoe") != draw.hunts_for("jdoe")


def test_from_the_handout_to_the_gradebook(real_course, draw, tmp_path, monkeypatch, capsys):
    handout = tmp_path / "handout"
    assert main(["release", "--homework", str(tmp_path / "homework"), "--out", str(handout)]) == 0
    call = json.loads((handout / DRAW_NOTEBOOK).read_bytes())["cells"][-1]["source"]
    monkeypatch.chdir(handout)
    exec(call, {})
    assert "Put your id" in capsys.readouterr().out and not list(handout.glob("hunt-*"))
    for _ in range(2):
        exec(call.replace('student=""', 'student="U1"'), {})
    first, second = (json.loads(path.read_bytes()) for path in handout.glob("hunt-*"))
    assert "solution(" not in json.dumps(first)
    own = [repaired(first), second, json.loads((handout / DRAW_NOTEBOOK).read_bytes())]
    files = hand_in("doe_1_1", own) | hand_in("roe_2_2", [repaired(drawn(draw, "u2")[0])])
    course = real_course.run(files | hand_in("poe_3_3", []), roster=ROSTER, homework=HOMEWORK)
    assert course.uploaded == {"Doe": "4", "Roe": "4", "Poe": "1"}
    assert "out of 7" in course.said and "not checked" not in course.said


def test_two_with_the_same_draw_are_flagged(course, draw):
    files = hand_in("doe_1_1", drawn(draw, "u1")) | hand_in("roe_2_2", drawn(draw, "u1"))
    course.run(files | hand_in("poe_3_3", drawn(draw, "u3")), homework=HOMEWORK)
    flagged = f"1 {REVIEW} {REVIEW}"
    assert course.scores == {"doe": flagged, "roe": flagged, "poe": "1 0 0"}
    assert "same draw as roe" in course.note("doe") and "are not checked" in course.said
    assert "roe" not in (course.out / "feedback" / "doe.html").read_text(encoding="utf-8")


def test_a_hunt_that_is_not_ones_own_draw_is_flagged(course, draw):
    other = next(name for name in draw.pool if name not in draw.hunts_for("u1"))
    files = hand_in("doe_1_1", [drawn(draw, "u1")[0], drawn_notebook(other, "u1")])
    files |= hand_in("roe_2_2", drawn(draw, "someone"))
    files |= hand_in("poe_3_3", [hunt_notebook(hunts()[other])])
    assert not course.run(files, roster=ROSTER, homework=HOMEWORK).uploaded
    assert "not a hunt that 'u1' draws" in course.note("Doe")
    assert "the roster does not have" in course.note("Roe")
    assert "does not say that it was drawn" in course.note("Poe")


def test_a_mistyped_draw_beside_the_right_one_does_no_harm(course, draw):
    spare = [
        n
        for n in drawn(draw, "u11")
        if n["metadata"]["workbook"]["lesson"] not in draw.hunts_for("u1")
    ]
    files = hand_in("doe_1_1", [*drawn(draw, "u1"), *spare])
    assert spare and course.run(files, roster=ROSTER, homework=HOMEWORK).uploaded == {"Doe": "1"}


def test_the_members_of_a_group_may_each_draw_their_own(course, draw):
    files = hand_in("red_1_1", [*drawn(draw, "u1"), *drawn(draw, "u2")])
    course.run(files, roster=ROSTER, groups=b"group,student\nRed,1\nRed,2", homework=HOMEWORK)
    assert course.uploaded == {"Doe": "1", "Roe": "1"}


def test_feedback_on_canvas_goes_with_the_lesson_and_not_with_a_hunt(course, draw):
    course.run(hand_in("doe_1_1", drawn(draw, "u1")), roster=ROSTER, homework=HOMEWORK)
    with zipfile.ZipFile(course.out / "return.zip") as archive:
        assert archive.namelist() == ["doe_1_100_feedback.ipynb"]


def test_one_hunt_can_be_regraded(course, draw):
    files = hand_in("doe_1_1", drawn(draw, "u1")) | hand_in("roe_2_2", drawn(draw, "u2"))
    course.run(files, roster=ROSTER, homework=HOMEWORK)
    work = drawn(draw, "u1")[0]
    work["cells"][-1]["source"] = "again = True"
    write(course.root, {"Doe.ipynb": work})
    assert course.run(path="Doe.ipynb").uploaded == {"Doe": "1", "Roe": "1"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("count = 0", "from 1 to 10"),
        ("count = 1.5", "whole number"),
        ('topics = ["txet"]', "text"),
        ('topics = "text"', "a list"),
        ('up_to = "03"', "too few"),
    ],
)
def test_a_draw_that_makes_no_sense_is_refused(tmp_path, table, cause):
    with pytest.raises(ValueError, match=cause):
        read_homework(write(tmp_path, {"hw": homework(more=f"[hunts]\n{table}")}) / "hw")
