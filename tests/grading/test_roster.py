"""Whose work it is, which column it goes in, and out of what."""

import pytest

from tests.grading.helpers import as_csv, canvas_export, homework, moodle_worksheet, scoring

SIX, SEVEN = scoring(6), scoring(7)
CANVAS = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Notes,Quiz (5),HW (77),Current Score (2026)\r\n"
    ",,,,,,,Manual Posting,\r\n"
    "    Points Possible,,,,,,5.00,14.00,(read only)\r\n"
    '"Doe, Jané",4821,007,jdoe,A,shy,4.00,,80\r\n'
    '"Roe, Sam",12,008,sroe,A,,5.00,3,90\r\n'
)
UPLOAD = (
    "Student,ID,SIS User ID,SIS Login ID,Section,HW (77)\r\n,,,,,Manual Posting\r\n"
    'Points Possible,,,,,14.00\r\n"Doe, Jané",4821,007,jdoe,A,12\r\n'
)
GERMAN = (
    "Kennung;Vollständiger Name;E-Mail-Adresse;Status;Bewertung;Bestwertung;Zuletzt "
    "geändert;Feedback\n"
    'Teilnehmer/in4821;"Jané Doe";jdoe@example.org;"Zur Bewertung; abgegeben";{};10,00;-;'
    '"a\n""b"""\n'
    "Teilnehmer/in12;Sam Roe;sroe@example.org;Keine Abgabe;;10,00;-;"
)


def written(course):
    return (course.out / "roster.csv").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [CANVAS, CANVAS.replace(",", "\t").replace("\t ", ", ")])
def test_canvas_gets_only_what_is_safe_to_upload(course, text, encoding):
    course.run({"doejané_4821_100_hw.ipynb": SIX}, "--column", "hw", roster=text.encode(encoding))
    assert written(course) == UPLOAD.encode()
    assert course.scores == {"Doe, Jané": "6", "Roe, Sam": "missing"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_moodle_worksheet_changes_only_in_the_score(course, encoding):
    files = {"Jané Doe_4821_assignsubmission_file/hw.ipynb": SIX}
    course.run(files, roster=GERMAN.format("").encode(encoding))
    assert written(course) == GERMAN.format("8,57").encode(encoding)
    assert ("--roster-encoding" in course.said) == (encoding == "cp1252")
    assert course.scores["Jané Doe"] == "6"


@pytest.mark.parametrize("encoding", ["gbk", "cp932", "cp950"])
def test_ids_need_no_encoding_and_names_do(course, encoding):
    roster = canvas_export({1: "王芳", 2: "林功"}).decode().encode(encoding)
    course.run({"王芳_1_100_hw.ipynb": SIX, "林功.ipynb": SEVEN}, roster=roster)
    assert (course.scores["王芳"], course.scores["林功"]) == ("6", "needs review")
    course.run({}, "--roster-encoding", encoding, roster=roster)
    assert course.uploaded == {"王芳": "12", "林功": "14"}


@pytest.mark.parametrize(
    "name", ["jane doe", "doejane", "Doe_Jané", "jdoe", "HW6 - Jane Doe (final)"]
)
def test_a_folders_name_matches_a_name_or_a_login(course, name):
    course.run({f"secA/{name}/hw.ipynb": SIX}, roster=GERMAN.format("").encode())
    assert written(course) == GERMAN.format("8,57").encode()


@pytest.mark.parametrize(
    ("listed", "in_file", "is_theirs"),
    [
        ("Doe, Jane", "doejane", True),
        ("Jane Doe", "doejane", True),
        ("Smith, John, Jr.", "smithjrjohn", True),
        ("Müller, Jörg", "mllerjrg", True),
        ("O'Neil-Roe, Sam", "oneilroesam", True),
        ("王, 芳", "", True),
        ("Doe, Jane", "roesam", False),
        ("Doe, Jane", "doejanet", False),
        ("Doe, Jane", "redteam", False),
        ("Student 1", "student12", False),
    ],
)
def test_an_id_counts_only_if_its_name_agrees(course, listed, in_file, is_theirs):
    course.run({f"{in_file}_1_100_hw.ipynb": SIX}, roster=canvas_export({1: listed}))
    assert course.uploaded == ({listed: "12"} if is_theirs else {})
    assert set(course.scores.values()) == {"6" if is_theirs else "needs review"}


def test_a_doubtful_hand_in_leaves_a_sure_one_alone(course):
    files = {"ana_1_100_hw.ipynb": SIX, "ben_1_200_hw.ipynb": SEVEN, "zoe_9_300_hw.ipynb": SEVEN}
    course.run(files, roster=canvas_export({1: "Ana", 2: "Ben"}))
    assert course.uploaded == {"Ana": "12"} and course.scores["Ben"] == "needs review"
    page = course.out / next(row["feedback"] for row in course.rows if row["student"] == "ben")
    assert "Ana" not in page.read_text(encoding="utf-8")
    assert (
        course.type("Ben", "score", "7").run({}, "--roster", course.root / "roster").uploaded["Ben"]
        == "14"
    )


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["jane doe.ipynb"], {1: "Doe, Jane", 2: "Jane Doe"}),
        (["secA/Li/hw.ipynb", "secB/Li/hw.ipynb"], {1: "Li"}),
        (["wang.ipynb", "wang (1).ipynb"], {1: "Wang"}),
        (["ana/ben.ipynb"], {1: "Ana", 2: "Ben"}),
    ],
)
def test_a_name_that_may_be_two_peoples_is_flagged(course, names, people):
    course.run(dict.fromkeys(names, SIX), roster=canvas_export(people))
    assert course.uploaded == {} and "6" not in course.scores.values()


def test_the_rosters_names_say_which_folder_is_the_student(course):
    files = {"00/ana.ipynb": scoring(1, "00"), "06/ana.ipynb": SEVEN, "06/ben.ipynb": scoring(4)}
    course.run(
        files, roster=canvas_export({1: "Ana", 2: "Ben"}, "8"), homework=homework("00", "06")
    )
    assert course.uploaded == {"Ana": "8", "Ben": "4"}


MEMBERS = {12: "Ana", 13: "Ben", 14: "Cy", 15: "Di"}
MOODLE_GROUPS = {
    "Red_12_assignsubmission_file/hw.ipynb": SEVEN,
    "Blue 2_13_assignsubmission_file/hw.ipynb": SIX,
    "Default group_assignsubmission_file/hw.ipynb": scoring(1),
}


def test_moodle_groups_are_matched_by_name_and_never_by_id(course):
    groups = {12: "Blue_2", 13: "Red", 14: "Red", 15: "Default group"}
    course.run(MOODLE_GROUPS, roster=moodle_worksheet(MEMBERS, groups))
    assert course.uploaded == {"Ana": "12", "Ben": "14", "Cy": "14", "Di": "2"}
    assert "3 to grade" in course.said and "0 to review" in course.said
    assert course.run(roster=moodle_worksheet(MEMBERS)).uploaded == {}


@pytest.mark.parametrize(
    "groups",
    [
        b'group,student\nRed Team,12\nRed Team,u13\nteam_1,"Cy"\n',
        b"name,canvas_user_id,group_name\nAna,12,Red Team\nBen,13,Red Team\nCy,14,team_1\nDi,15,\n",
    ],
)
def test_canvas_groups_are_named_by_the_instructor(course, groups):
    files = {"redteam_12_900_hw.ipynb": SEVEN, "team_1_114_901_hw.ipynb": SIX}
    assert course.run(files, roster=canvas_export(MEMBERS)).uploaded == {}
    assert "--groups" in course.note("redteam")
    course.run(roster=canvas_export(MEMBERS), groups=groups)
    assert course.uploaded == {"Ana": "14", "Ben": "14", "Cy": "12"}


def test_groups_that_do_not_fit(course):
    files, roster = {"red_12_900_hw.ipynb": SEVEN}, canvas_export(MEMBERS)
    assert "line 2: 'Zoe' is not on" in course.refusal(
        files, roster=roster, groups=b"group,student\nRed,Zoe"
    )
    assert "needs the columns" in course.refusal(roster=roster, groups=b"a,b")
    assert "needs --roster" in course.refusal(groups=b"group,student")
    assert course.run(roster=roster, groups=b"group,student\nRed,Ben").uploaded == {}


def test_anonymous_marking_on_moodle(course):
    lines = [["Identifier", "Status", "Grade", "Maximum grade"], ["Participant 7", "", "", "7.00"]]
    course.run({"Participant_7_assignsubmission_file/a.ipynb": SIX}, roster=as_csv(lines).encode())
    assert written(course).endswith(b"Participant 7,,6,7.00\r\n")


def test_what_moodle_says_of_a_submission_is_passed_on(course):
    statuses = {12: "Draft (not submitted)", 13: "Submitted for grading - 3 days 2 hours late"}
    files = {f"{MEMBERS[n]}_{n}_assignsubmission_file/a.ipynb": SEVEN for n in statuses}
    course.run(files, roster=moodle_worksheet(MEMBERS, statuses=statuses | {15: "No submission"}))
    assert list(course.scores.values()) == ["needs review", "7", "needs review", "missing"]
    assert "Draft" in course.note("Ana") and "2 hours late" in course.note("Ben")


@pytest.mark.parametrize("cell", ["EX", "N/A"])
def test_canvas_keeps_its_excused_and_unassigned(course, cell):
    roster = canvas_export({1: "Ana"}).replace(b"u1,A,", f"u1,A,{cell}".encode())
    assert course.run({"ana.ipynb": SIX}, roster=roster).uploaded == {} and "Ana" in course.said


CLASS_LIST = "Student no,Name,Email,HW1,Quiz\ns1001,Ana Li,al@example.org,{},40\n"


def test_a_class_list_is_filled_only_as_it_is_told(course):
    roster = CLASS_LIST.format("").encode()
    assert "--column" in course.refusal({"s1001.ipynb": SEVEN}, roster=roster)
    assert "would be overwritten" in course.refusal({}, "--column", "Email", roster=roster)
    assert "not scaled" in course.run({}, "--column", "HW1", roster=roster).said
    assert written(course) == CLASS_LIST.format(7).encode()
    course.run(
        {}, "--column", "HW1", "--out-of", 20, "--student-column", "Student no", roster=roster
    )
    assert written(course) == CLASS_LIST.format(20).encode()


@pytest.mark.parametrize("maximum", ["", "0"])
def test_no_maximum_is_said(course, maximum):
    course.run({"ana.ipynb": SIX}, roster=canvas_export({1: "Ana"}, maximum))
    assert course.uploaded == {"Ana": "6"} and "not scaled" in course.said


@pytest.mark.parametrize("maximum", ["1.4E+01", "１４"])
def test_the_maximum_is_read_in_any_spelling(course, maximum):
    assert course.run({"ana.ipynb": SIX}, roster=canvas_export({1: "Ana"}, maximum)).uploaded == {
        "Ana": "12"
    }


@pytest.mark.parametrize(
    ("roster", "options", "message"),
    [
        (b"", [], "neither"),
        (b"name,mark\na,1", [], "'name', 'mark'"),
        (
            b"No,Name,Email,Year\ns1,Ana,a@example.org,2026\ns2,Ben,b@example.org,2026",
            [],
            "neither",
        ),
        (b"No,Name,HW,Year,Seen\nStudent 1,Ana,,2026,-\nStudent 2,Ben,,2026,-", [], "neither"),
        (b"Student,ID,Quiz (10)\nAna,1,", [], "neither"),
        (canvas_export({"1.0": "Ana"}), [], "'1.0' is not a Canvas ID"),
        (canvas_export({1: "Ana"}, "n/a"), [], "'n/a', is not a number"),
        (b"PK\3\4", [], "is a spreadsheet"),
        (CANVAS.encode("utf-16-le"), [], "--roster-encoding"),
        (CANVAS.encode(), [], "--column: 'Quiz (5)', 'HW (77)'."),
        (CANVAS.encode(), ["--column", "Current Score (2026)"], "--column"),
        (CANVAS.replace("HW", "HW10").encode(), ["--column", "HW1"], "--column"),
        (CANVAS.replace("4821", "4.8E+03").encode(), [], "line 4: '4.8E+03' is not a Canvas ID"),
        (
            CANVAS.replace("4821", "12").encode(),
            ["--column", "HW"],
            "lines 4 and 5 have the same id",
        ),
        (canvas_export({1: "Ana"}, "about 14"), [], "'about 14', is not a number"),
        (canvas_export({1: "Ana"}), ["--out-of", 10], "says that the maximum is 14"),
        (moodle_worksheet({1: "Ana"}).replace(b"Maximum grade", b"Scale"), [], "on a scale"),
        (moodle_worksheet({1: "Ana"}), ["--column", "Status"], "only in 'Grade'"),
    ],
)
def test_a_roster_that_is_not_certain_is_refused(course, roster, options, message):
    assert message in course.refusal({"ana.ipynb": SIX}, *options, roster=roster)


LISTED = [
    ["First Name", "Last Name", "Login", "ID", "HW"],
    ["Jo", "Lee", "jlee", "20231001", "Needs Grading"],
    ["Jim", "Lee", "jlee2", "20231002", ""],
    ["Alexandra", "Roy", "alex", "20231003", ""],
    ["Alex", "Kim", "akim", "20231004", ""],
    ["रमा", "शर्मा", "", "20231005", ""],
    ["けん", "ことう", "", "20231006", ""],
    ["小明", "王", "", "20231007", ""],
    ["Hùng", "Lê", "", "20231008", ""],
    ["Hưng", "Lê", "", "20231009", ""],
    ["Mean", "", "", "", "=AVERAGE(E2:E10)"],
]


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("Lee, Jo", "Jo Lee"),
        ("jlee (2)", "Jo Lee"),
        ("jlee2", "Jim Lee"),
        ("20231001_Jo_Lee_hw6", "Jo Lee"),
        ("Lee, Jim(jlee2)", "Jim Lee"),
        ("20231007王小明", "小明 王"),
        ("20231001_Jo_Lee_作业5", "Jo Lee"),
        ("HW6_alex_attempt_2026-01-30-15-00-00_hw", "Alexandra Roy"),
        ("Lê Hưng", "Hưng Lê"),
        ("Le Hung", None),
        ("jlee_2", None),
        ("20231002_Jo_Lee", None),
        ("alex", None),
        ("राम शर्मा", None),
        ("ごとう けん", None),
        ("Jo Lee and Alex Kim", None),
    ],
)
def test_a_name_is_a_students_only_if_all_of_it_is(course, name, owner):
    course.run({f"{name}.ipynb": SIX}, "--column", "HW", roster=as_csv(LISTED).encode())
    graded = [student for student, score in course.scores.items() if score == "6"]
    assert graded == ([owner] if owner else [])


@pytest.mark.parametrize(
    ("name", "members"), [("Team 1 (2)", {"Ana"}), ("team12 hw6", {"Ben"}), ("Team 1_2", set())]
)
def test_a_groups_number_is_not_run_together_with_another(course, name, members):
    groups = b"group,student\nTeam 1,Ana\nTeam 12,Ben"
    course.run({f"{name}.ipynb": SIX}, roster=canvas_export(MEMBERS), groups=groups)
    assert set(course.uploaded) == members
