"""`workbook mark`, and its view through the widgets' own objects."""

import html
import re
import subprocess
import sys

import pytest
from traitlets import dlink

from course_lib.cli import main
from course_lib.grading.marks import marking, marks_file
from course_lib.grading.view.controls import MarkingView
from course_lib.grading.view.sitting import Sitting
from tests.grading.helpers import table
from tests.grading.marking_class import COMMAND, MARKUP, make_class, name

HEADER = "student,lesson,exercise,points,comment,work\n"


class Marker:
    """Plays the browser's part, and the hands on it."""

    def __init__(self, out, marks=None):
        self.file = out / "marks.csv"
        if marks is not None:
            self.file.write_bytes(marks.encode())
        self.view = view = MarkingView(Sitting(out))
        self.link = dlink((view.after_typing.sent, "value"), (view.after_typing.returned, "value"))

    def enter(self, points=None, comment=None):
        for box, text in ((self.view.points, points), (self.view.comment, comment)):
            box.value = box.value if text is None else text
        self.view.points._handle_custom_msg({"event": "submit"}, [])
        return self

    def go(self, question=None, student=None):
        for chooser, text in ((self.view.questions, question), (self.view.students, student)):
            if text:
                chooser.index = next(i for label, i in chooser.options if text in label)
        return self

    def reads(self, panel):
        return html.unescape(re.sub("<[^>]*>", "", getattr(self.view, panel).value))

    @property
    def group(self):
        return [int(label[-3:]) for label, _ in self.view.members.options]

    @property
    def order(self):
        while not self.view.previous.disabled:
            self.view.previous.click()
        groups = [self.group]
        while not self.view.next.disabled:
            self.view.next.click()
            groups.append(self.group)
        return groups

    @property
    def marks(self):
        lines = table(self.file) if self.file.exists() else []
        return [(line["student"][-1], line["points"], line["comment"]) for line in lines]


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    return make_class(tmp_path / "grades")


def test_the_command_writes_its_notebook_once_and_needs_no_torch(out):
    script = (
        "import sys, course_lib.cli, course_lib.grading.view.controls\n"
        "sys.exit(course_lib.cli.main(sys.argv[1:]) or 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "mark", out, "--no-launch"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "10 answers to mark" in said and COMMAND in said
    assert b"from course_lib.grading.view import show_marking" in (out / "mark.ipynb").read_bytes()
    (out / "mark.ipynb").write_bytes(b"mine")
    assert main(["mark", str(out), "--no-launch"]) == 0
    assert (out / "mark.ipynb").read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({marking.FILE: None}, "not a folder of grades"),
        ({marking.FILE: None, "grades.csv": "x"}, "older workbook"),
        ({marking.FILE: "{"}, "is damaged"),
        ({"marks.csv": HEADER + "u1,,why,lots,"}, "line 2: the points 'lots'"),
        ({"marks.csv": HEADER + "Nobody,,why,1,"}, "line 2: there is no student"),
    ],
)
def test_what_is_wrong_is_said_before_launching(out, capsys, files, cause):
    for file, text in files.items():
        (out / file).unlink() if text is None else (out / file).write_bytes(text.encode())
    assert main(["mark", str(out)]) == 2
    assert cause in capsys.readouterr().err and not (out / "mark.ipynb").exists()


def test_it_opens_where_a_person_is_needed_and_its_order_holds(out):
    marker = Marker(out)
    assert marker.view.questions.label == "windows · mean · 1 to mark" and marker.group == [7]
    assert "ran out of time" in marker.reads("verdict") and COMMAND in marker.reads("footer")
    marker.enter("1,5").enter("1", "Nearly")
    assert marker.marks == [("7", "1.5", ""), *((n, "1", "Nearly") for n in "345")]
    assert marker.view.questions.label == "windows · mean · ✓"
    assert marker.order == [[7], [3, 4, 5], [2, 6, 8], [1]]
    assert "why · 8 to mark" in marker.enter().view.questions.label
    assert Marker(out).go("mean").order == [[3, 4, 5], [7], [2, 6, 8], [1]]


def test_a_question_that_is_worth_nothing_waits_for_nobody(out):
    graded = marking.load(out)
    graded.questions[1].points = graded.questions[2].points = 0
    marking.save(out, graded)
    assert "curve · 1 to mark" in Marker(out).view.questions.label


def test_the_prompt_is_shown_in_paragraphs_beside_the_model_answer(out):
    graded = marking.load(out)
    graded.questions[2].prompt = "## Title\n\nSay\nwhy:\n- one\n\nBriefly."
    marking.save(out, graded)
    shown = Marker(out).go("why").reads("prompt")
    assert shown == "QuestionSay why:\n- one\n\nBriefly.Model answerLike so."


def test_members_are_seen_left_out_and_marked_alone(out):
    marker = Marker(out).go(student=name(4))
    assert "return x4" in marker.reads("answer") and marker.group == [3, 4, 5]
    marker.view.leave_out.click()
    marker.view.members.index = 0
    assert "return x3" in marker.reads("answer") and marker.group == [3, 5]
    marker.view.alone.click()
    marker.enter("0").enter("1").enter("2")
    assert marker.marks == [("3", "0", ""), ("5", "1", ""), ("4", "2", "")]


def test_a_members_own_mark_is_never_replaced_unseen(out):
    marker = Marker(out, HEADER + "u3,,mean,2,Mine,\n").go("mean", name(4))
    assert marker.group == [4, 5]
    marker.file.write_bytes(marker.file.read_bytes() + b"u4,,mean,0,Theirs,\n")
    assert "Not saved. The mark of Student 004 was just" in marker.enter("1").reads("message")
    marker.enter()
    assert marker.marks == [("3", "2", "Mine"), ("4", "0", "Theirs"), ("5", "1", "")]


def test_a_save_keeps_every_other_byte_and_copies_the_file_once(out):
    before = (
        'TA;Student;Exercise;Points;Comment\r\n"me"; u1 ;why;"1";ok\r\n\r\n'
        "a;u2;why;1;\r\nb;Student 002;why;1;\r\nc;u3;why;;\r\n;Team;why;2;All\r\n"
    )
    marker = Marker(out, before).go("why", name(2)).enter("2.5", "=a; b")
    marker.go(student=name(3)).enter("3").go(student=name(7)).enter("0")
    assert marker.file.read_bytes().decode() == (
        'TA;Student;Exercise;Points;Comment;lesson;work\r\n"me"; u1 ;why;"1";ok\r\n\r\n'
        'a;u2;why;2,5;"\'=a; b";;w1\r\nb;Student 002;why;2,5;"\'=a; b";;w1\r\n'
        "c;u3;why;3;;;w1\r\n;Team;why;2;All\r\n;Student 007;why;0;All;windows;w1\r\n"
    )
    assert [copy.read_bytes() for copy in (out / "earlier").iterdir()] == [before.encode()]


def test_a_mark_is_changed_and_cleared_on_its_own_line(out):
    marker = Marker(out, HEADER + "Team,,why,2,,\n").go("why").enter("1", "a↵b")
    marker.view.previous.click()
    assert (marker.view.points.value, marker.view.comment.value) == ("1", "a↵b")
    assert marker.marks[1:] == [("1", "1", "a\nb")]
    assert "press Clear mark" in marker.enter("", "").reads("message")
    marker.view.clear.click()
    assert marker.marks[1:] == [("1", "", "")] and "6 to mark" in marker.view.questions.label
    marker.enter("3").go(student=name(8)).view.clear.click()
    assert marker.marks == [("m", "2", ""), ("1", "3", "")]
    assert "line 2 marks all of Team" in marker.reads("message")


def test_comments_stand_alone_and_are_reused_with_their_points(out):
    marker = Marker(out).go(student=name(2)).enter("", "Neat")
    assert "automatic points stand" in marker.reads("message")
    marker.go("why").enter("", "See me")
    assert "still to give" in marker.reads("message") and "8 to mark" in marker.reads("progress")
    buttons = marker.enter("2", "Why?").view.comments.children
    assert [button.description for button in buttons] == ["See me", "2 · Why?"]
    buttons[1].click()
    assert marker.enter().marks[-1] == ("3", "2", "Why?")
    marker.view.points.value, marker.view.comment.value = "1", "Hm."
    buttons[0].click()
    assert marker.enter().marks[-1] == ("4", "1", "Hm. See me")


@pytest.mark.parametrize("points", ["2.1", "-1", "two", "nan"])
def test_points_out_of_range_are_refused(out, points):
    marker = Marker(out).enter(points)
    assert "from 0 to 2" in marker.reads("message") and not marker.marks and marker.group == [7]


def test_typing_is_not_lost_by_moving(out):
    marker = Marker(out)
    marker.view.comment.value = "Half a thou"
    for move in (marker.view.next.click, lambda: marker.go("why"), lambda: marker.go(None, "002")):
        move()
        assert "not saved" in marker.reads("message") and marker.view.comment.value == "Half a thou"
        assert "mean" in marker.view.questions.label and marker.view.students.label == name(7)
    marker.view.undo.click()
    marker.view.next.click()
    assert marker.group == [3, 4, 5] and not marker.view.comment.value


def test_enter_waits_for_typing_that_it_overtook(out):
    marker = Marker(out)
    marker.link.unlink()
    marker.enter("1").view.points.value = "1.5"
    marker.link.link()
    assert marker.marks == [("7", "1.5", "")]


def test_a_failed_save_is_shown_and_can_be_tried_again(out, monkeypatch):
    def locked(path, data):
        raise PermissionError("marks.csv is open in another program")

    marker = Marker(out)
    with monkeypatch.context() as patch:
        patch.setattr(marks_file, "write_whole", locked)
        said = marker.enter("1").reads("message")
    assert "Not saved" in said and "another program" in said and marker.group == [7]
    marker.file.write_bytes(HEADER.encode() + b"u1,,why,lots,")
    assert "Not saved. marks.csv, line 2" in marker.enter().reads("message")
    marker.file.unlink()
    assert marker.enter().marks == [("7", "1", "")]


def test_a_mark_never_goes_to_a_namesake(out):
    graded, namesake = marking.load(out), f"{name(1)} "
    graded.other_names[namesake] = []
    graded.questions[2].answers[namesake] = marking.Answer(namesake, "w1")
    marking.save(out, graded)
    marker = Marker(out).go("why")
    marker.view.students.index = 1
    assert "from another student" in marker.enter("1").reads("message") and not marker.marks


def test_work_that_was_graded_again_is_shown_before_it_is_marked(out):
    marker = Marker(out).go("why").enter("1")
    make_class(out, essay="Rewritten", work="w2")
    assert "graded again" in marker.enter("2").reads("message") and len(marker.marks) == 1
    assert "Rewritten 2" in marker.reads("answer")
    marker.enter().go(student=name(1))
    assert "changed after this mark" in marker.reads("verdict") and marker.view.previous.disabled
    marker.enter()
    assert [(line["points"], line["work"]) for line in table(marker.file)] == [
        ("1", "w2"),
        ("2", "w2"),
    ]


def test_all_that_comes_from_a_file_stays_text(out):
    graded = marking.load(out)
    question, text = graded.questions[1], f"\u202e\ud800{MARKUP}"
    fields = dict.fromkeys(["remark", "verdict", "doubt", "row_doubt", "status"], text)
    pictures = ["a.png", "b.png", "../pictures/a.png", "gone.png"]
    answer = marking.Answer(MARKUP, "w1", text * 9000, pictures, **fields)
    question.answers, graded.other_names[MARKUP] = {MARKUP: answer}, []
    question.prompt = question.model_answer = graded.command = text
    marking.save(out, graded)
    (out / marking.PICTURES / "b.png").write_bytes(b"<svg onload='x()'/>")
    marker = Marker(out).enter("", MARKUP)
    marker.go("mean")
    for panel in ("answer", "verdict", "prompt", "footer"):
        shown = getattr(marker.view, panel).value
        assert MARKUP in marker.reads(panel) and not re.search("<script|<img src|\u202e", shown)
    assert marker.view.answer.value.count("<img") == 1 and len(marker.view.answer.value) < 10**5
    assert "more characters are not shown" in marker.reads("answer")
