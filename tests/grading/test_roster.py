import pytest

from course_lib._assignments import built_in
from course_lib.grading.plan import Handout
from course_lib.grading.roster import Roster
from course_lib.grading.rows import Row
from course_lib.grading.students import Student

LESSON = Handout(built_in()[6], built_in()[6].exercises())  # 7 points
CANVAS = (
    "Student,ID,SIS User ID,SIS Login ID,Section,HW (77),Current Score\r\n"
    "    Points Possible,,,,,14.00,(read only)\r\n"
    '"Doe, Jané",4821,007,jdoe,A,{},\r\n'
    '"Roe, Sam",12,008,sroe,A,3,\r\n'
)
MOODLE = (
    "Kennung;Vollständiger Name;E-Mail-Adresse;Status;Bewertung;Bestwertung;Zuletzt "
    "geändert;Feedback\n"
    'Teilnehmer/in4821;"Jané Doe";jdoe@example.org;"Zur Bewertung; abgegeben";{};10,00;-;"a\n""b"""\n'
    "Teilnehmer/in12;Sam Roe;sroe@example.org;Keine Abgabe;;10,00;-;"
)


def fill(tmp_path, data, rows, column=None):
    (tmp_path / "roster.csv").write_bytes(data)
    roster = Roster(tmp_path / "roster.csv", column)
    missing, unmatched = roster.match(rows)
    return roster.filled()[0], [row.student.name for row in missing], unmatched


def scored(*student, score=6):
    return Row(Student(*student), LESSON, status="graded", auto_score=score)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("text", "platform", "score", "absent"),
    [
        (CANVAS, "canvas", "12", "Roe, Sam"),
        (CANVAS.replace(",", "\t").replace("\t ", ", "), "canvas", "12", "Roe, Sam"),
        (MOODLE, "moodle", "8,57", "Sam Roe"),
    ],
)
def test_only_the_score_changes(tmp_path, text, platform, score, absent, encoding):
    rows = [scored("someone", platform, "4821"), scored("Sam Roe", platform, "99")]
    result = fill(tmp_path, text.format("").encode(encoding), rows)
    assert result == (text.format(score).encode(encoding), [absent], ["Sam Roe"])


@pytest.mark.parametrize("name", ["jane doe", "doejane", "Doe_Jané", "jdoe"])
@pytest.mark.parametrize(("text", "score"), [(CANVAS, "12"), (MOODLE, "8,57")])
def test_a_folders_name_matches_a_name_or_a_login(tmp_path, name, text, score):
    assert (
        fill(tmp_path, text.format("").encode(), [scored(name)])[0] == text.format(score).encode()
    )


def test_doubtful_rows_are_left_alone(tmp_path):
    data = CANVAS.format("1").encode()
    assert fill(tmp_path, data, [scored("jdoe", score=None)])[0] == data
    assert fill(tmp_path, data, [scored("jdoe"), scored("doejane")])[0] == data
    twins = data.replace(b"Roe, Sam", b"Doe, Jane")
    assert fill(tmp_path, twins, [scored("doejane")])[::2] == (twins, ["doejane"])


def test_several_assignments_need_a_column(tmp_path):
    text = "Student,ID,Section,Quiz (5),HW (77)\nDoe,1,A,9,{}\n"
    with pytest.raises(ValueError, match=r"--column: 'Quiz \(5\)', 'HW \(77\)'"):
        fill(tmp_path, text.format("").encode(), [])
    assert (
        fill(tmp_path, text.format("").encode(), [scored("doe")], "hw")[0]
        == text.format(6).encode()
    )


@pytest.mark.parametrize("data", [b"", b"name,mark\na,1", b"PK\3\4", b"a,b,c\nd,e,f"])
def test_another_kind_of_file_is_refused(tmp_path, data):
    with pytest.raises(ValueError, match=r"roster\.csv is"):
        fill(tmp_path, data, [])


def test_the_maximum_is_read_in_any_spelling_or_refused(tmp_path):
    for spelling in ("1.4E+01", "１４"):
        text = CANVAS.replace("14.00", spelling)
        assert (
            fill(tmp_path, text.format("").encode(), [scored("jdoe")])[0]
            == text.format(12).encode()
        )
    with pytest.raises(ValueError, match="'about 14', is not a number"):
        fill(tmp_path, CANVAS.replace("14.00", "about 14").encode(), [])
