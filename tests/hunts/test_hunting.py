"""A hunt as its learner and an instructor meet it."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest

import course_lib
from course_lib import hunts as catalogue
from course_lib.course.hunt_notebook import hunt_notebook
from course_lib.course.lesson_files import NOTEBOOKS, find_lesson
from course_lib.course.progress import STORE, read_progress, record_pass
from course_lib.grading.intake.contents import recognise
from course_lib.grading.intake.handouts import load_handouts
from course_lib.grading.intake.notebooks import read_notebook
from course_lib.grading.names import personal_part
from course_lib.hunts import hunts, pipelines
from course_lib.hunts.parts import edited
from course_lib.learner import api
from course_lib.learner.hunting import choose, story
from tests.exercises.test_lessons import failing_cells
from tests.grading.helpers import as_bytes, code, grade, homework, of_cells, table, write
from tests.hunts.attempts.text import COVER_UPS, REPAIRS
from tests.hunts.running import run_cells
from tests.learner.test_progress import check, said

FAULT = "mean-over-the-width"
(HUNT,) = (hunt for hunt in hunts().values() if [f.name for f in hunt.faults] == [FAULT])
FAULTS = [fault for pipeline in pipelines().values() for fault in pipeline.faults]


def with_answer(hunt, source, *more):
    notebook = hunt_notebook(hunt)
    (cell,) = (cell for cell in notebook["cells"] if cell["id"] == f"answer-{hunt.id}")
    cell["source"] = source
    notebook["cells"] += map(code, more)
    return notebook


def answer(source):
    return run_cells(HUNT.pipeline.set_up, source)["pipeline"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(api, "_hints_taken", Counter())
    return tmp_path


def test_there_are_enough_and_most_are_silent():
    assert len(pipelines()) >= 8 and len(FAULTS) >= 48
    assert 3 * sum(bool(fault.symptom.figure) for fault in FAULTS) >= 2 * len(FAULTS)


def test_every_notebook_is_valid_recognised_and_gives_nothing_away():
    handouts = load_handouts()
    for hunt in hunts().values():
        notebook = hunt_notebook(hunt)
        nbformat.validate(notebook)
        lessons, _ = recognise(read_notebook(as_bytes(notebook)), handouts)
        assert [lesson.name for lesson in lessons] == [hunt.id]
        assert personal_part(f"Jo Hunt {hunt.id}-Copy1.ipynb") == "Jo Hunt"
        text = json.dumps(notebook)
        for fault in hunt.faults:
            for secret in (fault.name, fault.cause, fault.stage, fault.experiment, fault.source):
                assert not secret or json.dumps(secret)[1:-1] not in text, hunt.id
            assert find_lesson(fault.lesson).file in story(hunt)


def test_a_notebook_that_only_has_a_pipeline_is_no_hunt():
    scratch = of_cells("from course_lib import show_batch", "pipeline = [1, 2]")
    assert recognise(read_notebook(as_bytes(scratch)), load_handouts())[0] == []


def test_hunts_with_one_symptom_differ_only_in_their_code_and_id():
    rests = {}
    for hunt in (hunt for hunt in hunts().values() if not hunt.guide):
        rest = json.dumps(with_answer(hunt, "")).replace(hunt.id, "")
        assert rests.setdefault((hunt.faults[0].symptom, len(hunt.faults)), rest) == rest


def test_a_new_fault_changes_no_id_and_few_seeds(folder, monkeypatch):
    before = dict(hunts())
    drawn = [choose(read_progress(folder), seed).id for seed in range(200)]
    text = pipelines()["text"]
    more = replace(text, faults=[replace(text.faults[-1], name="one-more"), *text.faults])
    monkeypatch.setitem(pipelines(), "text", more)
    catalogue.hunts.cache_clear()
    try:
        (new,) = hunts().keys() - before.keys()
        assert all(hunts()[name].code == hunt.code for name, hunt in before.items())
        for seed, old in enumerate(drawn):
            assert choose(read_progress(folder), seed).id in (old, new)
    finally:
        catalogue.hunts.cache_clear()


def test_a_seed_gives_everyone_the_same_hunt_and_nothing_is_overwritten(folder, capsys):
    said(capsys, "hunt", "mine", "--seed", 5)
    (first,) = Path("mine").iterdir()
    blank = first.read_bytes()
    first.write_text("my work", encoding="utf-8")
    record_pass(first.parent, "masked-mean")
    assert "had this hunt before" in said(capsys, "hunt", "mine", "--seed", 5)
    assert first.read_text(encoding="utf-8") == "my work"
    assert first.with_stem(f"{first.stem}-Copy1").read_bytes() == blank


def test_it_goes_beside_the_lessons(folder, capsys):
    said(capsys, "start", "--no-launch")
    assert str(Path("my-workbook", "hunt-speech-")) in said(capsys, "hunt", "--topic", "Speech")
    assert "Still open: hunt-speech-" in said(capsys, "status")


def test_bad_arguments_are_named_and_write_nothing(folder, capsys):
    assert 'Did you mean "tagging"' in said(capsys, "hunt", "--topic", "taging", code=2)
    assert "write --topic speech" in said(capsys, "hunt", "speech", code=2)
    assert f'Did you mean "{HUNT.id}"' in said(capsys, "release", f"{HUNT.id}0", "--out=x", code=2)
    assert f"hunt --topic {HUNT.id}`" in said(capsys, "reset", HUNT.id, code=2)
    assert "own notebooks" in said(capsys, "hunt", NOTEBOOKS, code=2)
    assert not list(folder.iterdir())
    (folder / "file").touch()
    assert "not a folder" in said(capsys, "hunt", "file", code=2)


def test_the_choice_follows_the_learner(folder):
    record_pass(folder, find_lesson("09").exercise_ids[0])
    within_reach = [h for h in hunts().values() if h.lesson <= "09" and not h.guide]
    unsolved = {fault.kind for hunt in within_reach for fault in hunt.faults}
    for solved in range(len(within_reach)):
        hunt = choose(read_progress(folder))
        assert hunt in within_reach and hunt.id not in read_progress(folder).solved_hunts
        assert len(hunt.faults) == 1 or solved >= 3
        kinds = {fault.kind for fault in hunt.faults}
        offered = {
            fault.kind
            for other in within_reach
            if other.id not in read_progress(folder).solved_hunts
            for fault in other.faults
        }
        assert kinds & unsolved or not offered & unsolved
        unsolved -= kinds
        record_pass(folder, hunt.id)
    assert choose(read_progress(folder)).lesson > "09"


def test_a_failure_names_the_promise_and_not_the_cause(folder, capsys):
    verdict = check(HUNT.id, answer(HUNT.code))
    assert verdict.mistake == "promise-4" and HUNT.pipeline.promises[3].text[:40] in verdict.message
    assert ".mean(" not in verdict.message and "line " not in verdict.message
    for shows_the_line in (False, False, True):
        capsys.readouterr()
        course_lib.hint(HUNT.id)
        assert (".mean(1)" in capsys.readouterr().out) == shows_the_line
    course_lib.solution(HUNT.id)
    assert "\n-        pooled = " in capsys.readouterr().out


def test_an_error_in_the_repair_is_shown_with_its_line():
    broken = edited(HUNT.healthy_code, {"self.ids[index]": "self.idz[index]"})
    message = course_lib.judge(HUNT.id, answer(broken)).message
    assert "the pipeline raised AttributeError" in message and "self.idz[index]" in message
    assert "has to return make_loader" in course_lib.judge(HUNT.id, lambda: None).message


def test_a_pass_tells_the_story_and_is_recorded(folder, capsys):
    said(capsys, "hunt", ".", "--topic", HUNT.id)
    assert check(HUNT.id, answer(HUNT.healthy_code)).passed
    shown = capsys.readouterr().out
    assert "still divided by" in shown and "06_lengths_and_masks" in shown
    assert f" {HUNT.faults[0].shows} more" in shown
    course_lib.progress("hunts")
    assert f"✓ {HUNT.id}" in capsys.readouterr().out
    status = said(capsys, "status")
    assert "Bug hunts: 1 solved" in status and "\n0 of " in status
    (folder / STORE / f"{HUNT.id}.json").write_bytes(b"{")
    status = said(capsys, "status")
    assert "Bug hunts: 0 solved" in status and f"not counted: {HUNT.id}" in status


def test_a_saved_hunt_is_checked_by_its_id(folder, capsys):
    write(folder / "my-workbook", {f"{HUNT.id}.ipynb": with_answer(HUNT, HUNT.healthy_code)})
    assert f"{HUNT.id}: 1 of 1 points" in said(capsys, "check", HUNT.id)


def test_a_class_is_graded(folder, capsys):
    borrowed = "from course_lib.hunts.pipelines import text\nexec(text.CODE)"
    files = {
        "ana": with_answer(HUNT, HUNT.healthy_code, 'hunt("text")'),
        "ben": with_answer(HUNT, edited(HUNT.code, REPAIRS[FAULT]), "1 / 0"),
        "cai": with_answer(HUNT, HUNT.code, HUNT.pipeline.code),  # repaired in a later cell
        "dee": with_answer(HUNT, edited(HUNT.code, COVER_UPS[FAULT])),
        "eve": hunt_notebook(HUNT),
        "fay": with_answer(HUNT, HUNT.code, borrowed),
    }
    write(folder / "in", {f"{name}_{HUNT.id}.ipynb": content for name, content in files.items()})
    rows = grade(folder / "in", folder / "out")
    assert [row["score"] for row in rows.values()] == ["1", "1", "1", "0", "0", "0"]
    assert {row["lesson"] for row in rows.values()} == {HUNT.id}
    assert "promise-4" in {line["mistake"] for line in table(folder / "out" / "exercises.csv")}


def test_a_hunt_can_be_set_as_homework(folder, capsys):
    said(capsys, "release", "05", HUNT.id, "--out", "handout")
    assert json.loads(Path("handout", f"{HUNT.id}.ipynb").read_bytes()) == hunt_notebook(HUNT)
    assert f'["05", "{HUNT.id}"]' in Path("handout-homework.toml").read_text(encoding="utf-8")
    write(folder, {"hw.toml": homework(HUNT.id, more=f"[points]\n{HUNT.id} = 4")})
    write(folder / "in", {f"ana/{HUNT.id}.ipynb": with_answer(HUNT, HUNT.healthy_code)})
    (row,) = grade(folder / "in", folder / "out", "--homework", "hw.toml").values()
    assert (row["score"], row["max_score"]) == ("4", "4")


def samples_for_nbval():
    """The guided hunts, and one whose symptom is an error."""
    loud = [hunt for hunt in hunts().values() if not hunt.faults[0].symptom.figure]
    return [*(hunt for hunt in hunts().values() if hunt.guide), loud[0]]


@pytest.mark.parametrize("hunt", samples_for_nbval(), ids=lambda hunt: hunt.id)
def test_under_nbval_only_the_check_fails(hunt, tmp_path):
    notebook = nbformat.from_dict(hunt_notebook(hunt))
    failed, report = failing_cells(notebook, tmp_path, "--nbval-lax")
    assert failed == [f"check-{hunt.id}"], report


@pytest.mark.slow
@pytest.mark.parametrize("hunt", samples_for_nbval(), ids=lambda hunt: hunt.id)
def test_under_nbval_a_repaired_hunt_passes(hunt, tmp_path):
    notebook = nbformat.from_dict(with_answer(hunt, hunt.healthy_code))
    failed, report = failing_cells(notebook, tmp_path, "--nbval-lax")
    assert failed == [], report


@pytest.mark.slow
def test_every_pipeline_is_graded_repaired_and_untouched(tmp_path):
    chosen = {hunt.topic: hunt for hunt in hunts().values() if not hunt.guide}.values()
    files = {f"done/{h.id}.ipynb": with_answer(h, h.healthy_code) for h in chosen}
    files |= {f"blank/{h.id}.ipynb": hunt_notebook(h) for h in chosen}
    grade(write(tmp_path / "in", files), tmp_path / "out")
    rows = table(tmp_path / "out" / "grades.csv")
    assert len(rows) == 2 * len(pipelines())
    for row in rows:
        assert row["score"] == ("1" if row["student"] == "done" else "0"), row
