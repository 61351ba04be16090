"""What the instructor types into grades.csv is never lost or changed."""

import pytest

from tests.grading.helpers import canvas_export, homework, moodle_worksheet, notebook, scoring

PEOPLE = {1: "Ana", 2: "Ben", 3: "Cy"}
ROSTER = canvas_export(PEOPLE)


@pytest.fixture
def graded(course):
    return course.run({"ana.ipynb": scoring(7), "ben.ipynb": scoring(5)}, roster=ROSTER)


def again(course, *arguments, **options):
    return course.run(*arguments, **{"roster": ROSTER} | options)


def test_added_columns_and_lines_stay_as_and_where_they_are(graded):
    header, ana, ben, cy = graded.lines()
    added = ["Feedback", "Note", "Score", "x", "x", ""]
    typed = [["-1", "+2", "3", "=F2*2", " a ", "two\nlines"], ["é"] * 6, [""] * 6]
    by_hand = ["mine", "", "Zoe", "", "", "4"] + [""] * 15
    lines = [["#", *header, *added], by_hand, [""] * 21]
    lines += [[str(n), *line, *more] for n, (line, more) in enumerate(zip([cy, ben, ana], typed))]
    graded.save(lines)
    for _ in range(2):
        assert again(graded).lines() == lines
    assert graded.uploaded == {"Ana": "14", "Ben": "10"} and "in no total: Zoe" in graded.said


@pytest.mark.parametrize("column", ["note", "status", "feedback", "student"])
def test_typing_in_one_of_our_columns_moves_beside_them(graded, column):
    graded.type("Ben", column, "see me")
    for _ in range(2):
        assert [row[f"{column} (kept)"] for row in again(graded).rows] == ["", "see me", ""]


def test_what_a_spreadsheet_does_by_itself_is_not_typing(course):
    lines = course.run({"007.ipynb": scoring(7), "王芳.ipynb": scoring(5)}).lines()
    resaved = [[{"007": "7", "7": "7,00"}.get(cell, cell) for cell in line] for line in lines]
    course.save(resaved, "cp1252", ";")
    assert course.run().lines() == lines


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "Хорошо"), ("cp932", "表示"), ("cp950", "功課"), ("cp1250", "Dobře")],
)
def test_text_in_another_encoding_keeps_its_bytes_until_it_is_named(graded, encoding, text):
    graded.type("Ben", "score", "6,5").type("Ben", "Comment", text).save(graded.lines(), encoding)
    assert "--grades-encoding" in again(graded).said and graded.uploaded["Ben"] == "13"
    assert text in (graded.out / "grades.csv").read_text(encoding=encoding)
    assert again(graded, {}, "--grades-encoding", encoding).rows[1]["Comment"] == text
    assert (graded.out / "grades.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize("score", ["70", "-1", "seven", "=5+1"])
def test_a_score_out_of_range_is_refused_with_its_line(graded, score):
    said = graded.type("Ben", "score", score).refusal(roster=ROSTER)
    assert "line 3" in said and score in said


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"graded,5,", b"graded,6,5,", "line 3: its cells have slipped"),
        (b",Ben,", b',"Ben,', "line 3: a quote"),
        (b"line_check", b"score", "two columns named score"),
        (b"row_id", b"id", "no column row_id,"),
        (b".html,2,", b".html,3,", "newer workbook"),
    ],
)
def test_a_gradebook_that_could_be_misread_is_refused(graded, old, new, message):
    path = graded.out / "grades.csv"
    path.write_bytes(path.read_bytes().replace(old, new))
    assert message in graded.refusal(roster=ROSTER)


def test_excused(course):
    files = {
        f"{n}/{i}.ipynb": w
        for n in ("ana", "ben")
        for i, w in enumerate([scoring(0, "00"), scoring(7)])
    }
    course.run(files, roster=ROSTER).type("Ana", "score", "ex", "00")
    course.type("Cy", "score", "EX", "00").type("Cy", "score", "EX", "06")
    assert again(course).uploaded == {"Ana": "14", "Ben": "12.25", "Cy": "EX"}
    assert course.scores["Ana"] == "excused 7"


def test_moodle_cannot_be_told_of_an_excuse(course):
    course.run({"ana.ipynb": scoring(7)}).type("ana", "score", "EX")
    assert (
        course.run(roster=moodle_worksheet({1: "Ana"})).uploaded == {}
        and "by hand: Ana" in course.said
    )


@pytest.mark.parametrize(
    "change",
    [
        {"files": {"ben.ipynb": scoring(5, mark="again")}},
        {"homework": homework("06", more="[points]\npacked-lstm = 8")},
    ],
    ids=["work", "points"],
)
@pytest.mark.parametrize(
    ("column", "text", "score"), [("score", "6", "6"), ("score (kept)", "", "5")]
)
def test_a_typed_score_is_for_the_work_that_was_there(graded, change, column, text, score):
    assert again(graded.type("Ben", "score", "6")).scores["Ben"] == "6"
    for _ in range(2):
        assert again(graded, **change).scores["Ben"] == "needs review"
        assert graded.rows[1]["score (kept)"] == "6" and "Ben" not in graded.uploaded
    assert again(graded.type("Ben", column, text)).scores["Ben"] == score


def test_a_zero_for_missing_work_does_not_outlive_its_arrival(graded):
    assert again(graded.type("Cy", "score", "0")).uploaded["Cy"] == "0"
    assert again(graded, {"cy.ipynb": scoring(7)}).scores["Cy"] == "needs review"


def test_a_score_for_a_damaged_file_does_not_outlive_it(graded):
    again(graded, {"cy.ipynb": b"{"}).type("Cy", "score", "3")
    assert again(graded).uploaded["Cy"] == "6"
    assert "Cy" not in again(graded, {"cy.ipynb": scoring(7)}).uploaded
    assert graded.scores["Cy"] == "3 needs review"


def test_a_damaged_file_beside_a_whole_homework_can_only_be_dismissed(graded):
    again(graded, {"ben.ipynb.txt": b"{"})
    assert "Ben" not in graded.uploaded
    assert "not from 0 to 0" in graded.type("Ben", "score", "7", lesson="").refusal(roster=ROSTER)
    assert again(graded.type("Ben", "score", "0", lesson="")).uploaded["Ben"] == "10"


def test_a_line_added_for_a_student_of_the_class_is_not_ignored(graded):
    graded.save([*graded.lines(), ["", "cy", "", "", "4"]])
    assert again(graded).scores["Cy"] == "needs review"


def test_an_old_copy_saved_over_a_newer_gradebook_is_not_taken_for_typing(graded):
    old = graded.lines()
    new = again(graded, {"ben.ipynb": notebook()}).lines()
    graded.save(old)
    assert again(graded).lines() == new


def test_every_replaced_gradebook_is_kept(graded):
    typed = (graded.type("Ben", "score", "6").out / "grades.csv").read_bytes()
    again(again(graded))
    assert [path.read_bytes() for path in graded.out.glob("earlier/grades*")] == [typed]


def test_a_roster_that_is_out_of_date_is_not_left_to_be_uploaded(graded):
    old = (graded.out / "roster.csv").read_bytes()
    assert not (graded.run().out / "roster.csv").exists()
    assert [path.read_bytes() for path in graded.out.glob("earlier/roster*")] == [old]


def test_a_score_that_is_typed_as_the_automatic_one_too(graded):
    assert again(graded.type("Ben", "auto_score", "6")).scores["Ben"] == "5"
    assert (
        again(graded.type("Ben", "auto_score", "6").type("Ben", "score", "6")).scores["Ben"] == "6"
    )


def test_sorting_only_some_columns_is_refused(graded):
    header, ana, ben, cy = graded.lines()
    ana[1:6], ben[1:6] = ben[1:6], ana[1:6]
    graded.save([header, ana, ben, cy])
    assert "line 2: it says Ben, but its row_id is for Ana" in graded.refusal(roster=ROSTER)


def test_a_line_that_is_copied_for_another_student_leaves_the_first_alone(graded):
    header, ana, ben, cy = graded.lines()
    graded.save([header, [ben[0], "Zoe", *ben[2:4], "3", *ben[5:]], ana, ben, cy])
    assert again(graded).scores == {"Zoe": "3", "Ana": "7", "Ben": "5", "Cy": "missing"}
