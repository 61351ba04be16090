import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import course_lib
from course_lib import progress
from course_lib.cli import main
from course_lib.course.lesson_files import NOTEBOOKS, find_lesson, outlines
from course_lib.course.progress import STORE, read_progress, record_file, record_pass
from course_lib.exercises import lessons
from course_lib.learner import api

FORMAT_1 = b'{"format": 1, "passed": "2026-12-25T08:00:00+00:00"}\n'


def right(sample_count, batch_size):
    return -(-sample_count // batch_size)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(api, "_already_said", set())
    main(["start", "--no-launch"])
    monkeypatch.chdir("my-workbook")
    return Path.cwd()


def check(exercise_id, answer):
    """As outside a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTEST_CURRENT_TEST")
        return course_lib.check(exercise_id, answer)


def said(capsys, *arguments, code=0):
    capsys.readouterr()
    assert main(list(map(str, arguments))) == code
    return "".join(capsys.readouterr())


def finish(folder, *numbers):
    for number in numbers:
        for name in find_lesson(str(number)).exercise_ids:
            record_pass(folder, name)


def test_outlines_agree_with_the_exercises():
    assert {lesson.number: lesson.exercise_ids for lesson in outlines()} == {
        number: tuple(e.id for e in lesson.exercises) for number, lesson in lessons().items()
    }


def test_only_a_passing_check_is_recorded_and_it_stays(folder, capsys):
    course_lib.judge("count-batches", right)
    course_lib.check("count-batches", right)  # in a test
    check("count-batches", max)
    check("../x", right)
    assert not (folder / STORE).exists()
    assert "Next: count-batches, in 00_start_here.ipynb" in said(capsys, "status")
    check("count-batches", right)
    check("count-batches", max)
    status = said(capsys, "status")
    assert "1/1  ✓" in status and "1 of " in status and "> 01 · Dataset" in status
    progress()
    assert status.endswith(capsys.readouterr().out)
    os.chdir(folder.parent)
    assert said(capsys, "status") == status == said(capsys, "status", folder)
    assert "in 01_dataset.ipynb" in said(capsys, "start", "--no-launch")


def test_one_lessons_progress(folder, capsys):
    record_pass(folder, "length-mask")
    capsys.readouterr()
    progress("06")
    shown = capsys.readouterr().out
    assert "1 of 7 passed" in shown and "✓ length-mask" in shown and "○ pad-collate" in shown
    finish(folder, 6)
    progress(6)
    assert "7 of 7 passed. Next: " in capsys.readouterr().out


def test_a_script_elsewhere_leaves_nothing_behind(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert check("count-batches", right).passed and not list(tmp_path.iterdir())
    assert "workbook start" in said(capsys, "status", code=2)
    assert "own notebooks" in said(capsys, "start", NOTEBOOKS, "--no-launch", code=2)


def test_the_workbook_is_found_from_inside_and_beside_it(folder, capsys):
    assert "Kept all" in said(capsys, "start", "--no-launch")
    assert not (folder / "my-workbook").exists()
    os.chdir(folder.parent)
    record_pass(folder.parent, "pad-lists")  # by a scratch notebook
    assert f"In {folder}\n" in said(capsys, "status")
    assert str(Path("my-workbook", find_lesson("05").file)) in said(capsys, "reset", 5)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch, capsys):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert str(tmp_path / "x") in said(capsys, "start", "~/x", "--no-launch")


def test_the_workbooks_own_copy_says_that_it_keeps_nothing(folder, capsys):
    os.chdir(NOTEBOOKS)
    assert check("count-batches", right).passed and not (NOTEBOOKS / STORE).exists()
    assert "no progress is kept" in capsys.readouterr().out


def test_a_copy_that_lacks_the_next_exercise_is_pointed_out(folder, capsys):
    assert "reset" not in said(capsys, "status")
    (folder / find_lesson("00").file).write_bytes(b"")
    assert "`workbook reset 00`" in said(capsys, "start", "--no-launch")


def test_next_is_where_the_learner_left_off(folder, capsys):
    record_pass(folder, "length-mask")
    assert "Next: pad-collate, in 06" in said(capsys, "status")
    finish(folder, 6)
    assert read_progress(folder).next_lesson().number == "07"
    finish(folder, outlines()[-1].number)
    assert read_progress(folder).next_lesson().number == "00"
    finish(folder, *lessons())
    assert "Every exercise has passed" in said(capsys, "status")


def test_the_warm_up_is_next_only_for_someone_who_is_in_it(folder, capsys):
    finish(folder, 0)
    assert read_progress(folder).next_lesson().number == "01"
    record_pass(folder, find_lesson("00a").exercise_ids[0])
    assert "in 00a_warm_up.ipynb" in said(capsys, "status")
    finish(folder, *(number for number in lessons() if number != "00a"))
    assert "Every exercise after the warm-up has passed" in said(capsys, "status")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_opens(folder, encoding):
    (folder / STORE).mkdir()
    record_file(folder, "pad-lists").write_text(FORMAT_1.decode(), encoding, newline="\r\n")
    assert read_progress(folder).passed["pad-lists"].year == 2026


@pytest.mark.parametrize(
    "damage",
    [b"", b"\0\xff", b"[]", b"7", b'{"format": "1"}', b'{"format": 1, "passed": 3}', b"[" * 4000],
    ids=range(7),
)
def test_a_damaged_record_costs_one_mark_and_is_mended(folder, damage, capsys):
    record_pass(folder, "pad-lists")
    record_file(folder, "count-batches").write_bytes(damage)
    status = said(capsys, "status")
    assert "1 of " in status and "not counted: count-batches" in status
    assert check("count-batches", right).passed
    assert set(read_progress(folder).passed) == {"pad-lists", "count-batches"}


def test_a_later_versions_record_is_left_alone(folder):
    (folder / STORE).mkdir()
    record_file(folder, "count-batches").write_bytes(b'{"format": 2}')
    assert check("count-batches", right).passed
    assert record_file(folder, "count-batches").read_bytes() == b'{"format": 2}'


@pytest.mark.parametrize("obstacle", ["file", "folder", "read-only"])
def test_a_check_that_cannot_save_passes_and_says_so_once(folder, obstacle, monkeypatch, capsys):
    def refuse(*_):  # File modes do not stop root.
        raise PermissionError(13, "Permission denied")

    if obstacle == "file":
        (folder / STORE).touch()
    elif obstacle == "folder":
        record_file(folder, "count-batches").mkdir(parents=True)
    else:
        monkeypatch.setattr(os, "replace", refuse)
    assert check("count-batches", right).passed and check("count-batches", right).passed
    assert capsys.readouterr().out.count("could not be saved") == 1
    assert "0 of " in said(capsys, "status") and not list(folder.rglob("*.partial"))


def test_processes_that_write_at_once_lose_nothing(folder):
    ids = [name for lesson in outlines() for name in lesson.exercise_ids]
    code = (
        "import sys, pathlib; from course_lib.course.progress import record_pass; "
        "print(flush=True); input(); [record_pass(pathlib.Path(), name) for name in sys.argv[1:]]"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    shares = (ids[::2], ids[1::2], ids[::3], ids[::3])
    writers = [subprocess.Popen([sys.executable, "-c", code, *own], **pipes) for own in shares]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0] * 4
    assert set(read_progress(folder).passed) == set(ids)
    assert [json.loads(p.read_bytes())["format"] for p in (folder / STORE).iterdir()] == [1] * len(
        ids
    )


def test_reset_keeps_every_old_copy_with_its_progress(folder, capsys):
    lesson = find_lesson("06")
    finish(folder, 0, 6)
    for work, name in ((b"first", "6"), (b"second", folder / lesson.file)):
        (folder / lesson.file).write_bytes(work)
        assert "kept in" in said(capsys, "reset", name)
    assert (folder / lesson.file).read_bytes() == (NOTEBOOKS / lesson.file).read_bytes()
    kept = sorted((folder / "earlier").iterdir())
    assert [(each / lesson.file).read_bytes() for each in kept] == [b"first", b"second"]
    assert set(read_progress(kept[0]).passed) == set(lesson.exercise_ids)
    assert set(read_progress(folder).passed) == {"count-batches"}
    again = said(capsys, "reset", 6)
    assert (
        "kept in" not in again and "Only the saved file" in again and "restart the kernel" in again
    )
    assert "left alone" in said(capsys, "reset", kept[0] / lesson.file, code=2)


def test_reset_restores_a_deleted_lesson_and_refuses_what_it_does_not_know(folder, capsys):
    (folder / find_lesson("02").file).unlink()
    assert "kept in" not in said(capsys, "reset", "02")
    assert (folder / find_lesson("02").file).exists()
    for name in ("99", "", "06_mine.ipynb"):
        assert "There is no lesson" in said(capsys, "reset", name, code=2)
    assert "no copies" in said(capsys, "reset", NOTEBOOKS / find_lesson("02").file, code=2)
    assert not (folder / "earlier").exists()


def test_status_needs_neither_torch_nor_a_unicode_terminal(folder):
    record_pass(folder, "length-mask")
    code = "import sys; sys.modules['torch'] = None; from course_lib.cli import main; main()"
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    shown = subprocess.check_output([sys.executable, "-c", code, "status"], env=environment)
    assert b"1/7  o+ooooo" in shown and b"?" not in shown
