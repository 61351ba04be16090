"""return.zip, read as each platform's source reads it, and Moodle's comments."""

import csv
import html
import io
import re
import zipfile

import nbformat
import pytest

from tests.grading.essay import WRONG
from tests.grading.helpers import (
    as_csv,
    canvas_export,
    moodle_worksheet,
    scoring,
    table,
    write,
    zipped,
)


def returned(course):
    with zipfile.ZipFile(course.out / "return.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def as_canvas_reads(name):
    """The student's id and the attachment's."""
    parts = [part for part in name.split("_") if part != "LATE"]
    return tuple(parts[1:3] if parts[0] == "anon" else [p for p in parts if p.isdigit()][:2])


def as_moodle_reads(name):
    folder, file = name.split("/")
    _, participant, *plugin = folder.split("_")
    assert plugin == ["assignsubmission", "file"] and file[0] not in ".~"
    return participant


def with_comments(worksheet, **old):
    header, *lines = csv.reader(io.StringIO(worksheet.decode()))
    lines = [[*line, old.get(line[1], "")] for line in lines]
    return as_csv([[*header, "Feedback comments"], *lines]).encode()


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("doejane_101_9001_hw.ipynb", ("101", "9001")),
        ("doejane_LATE_101_9001_hw_2_300_x.ipynb", ("101", "9001")),
        ("LATE_anon_aB3xZ_9001_hw.ipynb", ("aB3xZ", "9001")),
        ("1redteam_101_9001_hw.ipynb", ("101", "9001")),
        ("_101_9001_hw.ipynb", ("101", "9001")),
    ],
)
def test_canvas_gets_a_notebook_of_text_under_the_attachments_id(course, name, ids):
    ((file, content),) = returned(course.run({name: scoring(0, "00")})).items()
    assert as_canvas_reads(file) == ids and file.endswith("_feedback.ipynb")
    notebook = nbformat.reads(content.decode(), 4)
    nbformat.validate(notebook)
    assert {cell.cell_type for cell in notebook.cells} == {"markdown"}
    assert "✗ count-batches" in notebook.cells[-1].source


def test_canvas_feedback_is_of_the_kind_that_it_will_be_named_as(course):
    files = {
        "doe_1_100_hw.zip": zipped({"hw.ipynb": scoring(1, "00")}),
        "roe_2_200_hw.ipynb": scoring(1, "00"),
        "roe_2_201_helpers.py": b"",
        "poe_3_300_hw.pdf": b"%PDF",
    }
    course.run(files).type("poe", "score", "1").run()
    back = returned(course)
    assert set(back) == {"doe_1_100_feedback.zip", "roe_2_200_feedback.ipynb"}
    assert zipfile.ZipFile(io.BytesIO(back["doe_1_100_feedback.zip"])).namelist() == [
        "feedback.html"
    ]
    assert re.search("Not in return.zip.*: poe", course.said)


def test_feedback_has_marks_and_comments_and_nothing_of_anyone_else(essay):
    words = "Mine.\n```\n<img src=x onerror=alert(1)>\n````"
    files = {
        "doe_1_100_hw.ipynb": essay.notebook(WRONG, words),
        "roe_2_200_hw.ipynb": essay.notebook(text="Roe's words."),
        "poe_3_300_hw.ipynb": essay.notebook(),
    }
    course = essay.run(files)
    own = [("doe", "why-pad", 1.5, "Say why."), ("doe", "histogram", 2)]
    essay.mark_all("roe", more=own).run()
    back = returned(course)
    assert len(back) == 2 and "lacks 1 student" in course.said
    notebook = nbformat.reads(back["doe_1_100_feedback.ipynb"].decode(), 4)
    nbformat.validate(notebook)
    text = "\n".join(cell.source for cell in notebook.cells)
    assert all(part in text for part in ("3.5 of 9", "1.5 / 4", "Say why.", "✗ longest", WRONG))
    assert f"`````text\n{words}\n`````" in text and notebook.cells[-1].attachments
    assert not re.search("(?i)roe|poe|rectangle|model plot|max\\(", text)


def test_a_canvas_group_gets_one_file_unless_its_members_feedback_differs(course):
    own = {"roster": canvas_export({1: "Doe", 2: "Roe"}), "groups": b"group,student\nRed,1\nRed,2"}
    ((name, content),) = returned(
        course.run({"red_2_200_hw.ipynb": scoring(1, "00")}, **own)
    ).items()
    assert as_canvas_reads(name) == ("2", "200") and not re.search(b"Doe|Roe", content)
    course.type("Doe", "score", "0.5").run(**own)
    assert not (course.out / "return.zip").exists() and "feedback differs: Doe; Roe" in course.said


def test_group_work_reaches_its_group_however_moodle_reads_an_id(course):
    people = {12: "Ana_Li", 13: ".Ben", 14: "Cy", 15: "Di"}
    roster = moodle_worksheet(people, {12: "Blue", 13: "Red", 14: "Red", 15: "Green"})
    files = {
        "Red_7_assignsubmission_file/hw.ipynb": scoring(1, "00"),
        "Blue_8_assignsubmission_file/hw.ipynb": scoring(0, "00"),
        "Green_14_assignsubmission_file/hw.ipynb": scoring(0, "00"),
    }
    back = returned(course.run(files, roster=roster))
    passed = {as_moodle_reads(name): "✓" in page.decode() for name, page in back.items()}
    assert passed == {"7": True, "13": True, "8": False, "12": False, "15": False}
    assert "could reach either: Cy; Green" in course.said and "group work" not in course.said
    assert b"Ben" not in back["Red_7_assignsubmission_file/feedback.html"]


def test_with_no_worksheet_the_risk_of_groups_is_named(course):
    back = returned(course.run({"Ana_12_assignsubmission_file/hw.ipynb": scoring(1, "00")}))
    assert list(map(as_moodle_reads, back)) == ["12"] and "If this was group work" in course.said


def test_there_is_no_zip_without_a_platform(course):
    assert not (course.run({"a.ipynb": scoring(1, "00")}).out / "return.zip").exists()


def test_moodles_comments_are_text_and_replace_only_our_own(course):
    blank = moodle_worksheet({1: "Ana", 2: "Ben"})
    files = {f"{n}_assignsubmission_file/hw.ipynb": scoring(0, "00") for n in ("Ana_1", "Ben_2")}

    def comments(**old):
        course.run(files, roster=with_comments(blank, **old))
        return {
            line["Full name"]: line["Feedback comments"]
            for line in table(course.out / "roster.csv")
        }

    first = comments()["Ana"]
    assert "0 of 1" in first and "count-batches: 0 / 1" in first
    marks = 'student,exercise,points,comment\nAna,count-batches,0.5,"<b>""Très"", près</b>"'
    write(course.out, {"marks.csv": marks.encode()})
    found = comments(Ana=first.replace("<p>", "").replace("</p>", "   "), Ben=first + " See me.")
    assert '&lt;b&gt;"Tr&#232;s", pr&#232;s&lt;/b&gt;' in found["Ana"]
    assert found["Ben"] == first + " See me." and re.search("own comment stays.*Ben", course.said)
    as_exported = html.unescape(re.sub("</?p>", " ", found["Ana"]))
    assert comments(Ana=as_exported)["Ana"] == found["Ana"]


def test_a_score_that_was_changed_on_the_platform_stays_until_ours_changes(course):
    def run(score, **files):
        roster = canvas_export({1: "Doe"}, "10.00").replace(b"u1,A,", b"u1,A," + score)
        return course.run(files, roster=roster).uploaded

    assert run(b"0", **{"doe_1_100_hw.ipynb": scoring(1, "00")}) == run(b"0") == {"Doe": "10"}
    assert "Doe (0 becomes 10)" in course.said
    assert run(b"9.00") == run(b"9.00") == {} and "Doe (9, and not 10)" in course.said
    course.type("Doe", "score", "0.5")
    assert run(b"9.00") == {"Doe": "5"}


def test_several_lessons_have_a_total(course):
    course.run({"a/00.ipynb": scoring(1, "00"), "a/06.ipynb": scoring(5)})
    assert "Total: 6 of 8" in (course.out / course.rows[0]["feedback"]).read_text(encoding="utf-8")
