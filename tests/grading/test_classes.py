"""Seeded classes across layouts, groups, attempts and strays: every score is right or flagged."""

import os
import shutil

import pytest

from tests.grading.classes import LAYOUTS, Class
from tests.grading.helpers import homework, table, write, zipped

QUICK = 2 * len(LAYOUTS)
COUNT = int(os.environ.get("WORKBOOK_CLASSES", 3 * QUICK))
SEEDS = [pytest.param(n, marks=[pytest.mark.slow] if n >= QUICK else []) for n in range(COUNT)]


def totals(course, drawn, files=None, is_declared=True):
    """By id, from a fresh folder. None where nothing is set, and so there is no roster."""
    shutil.rmtree(course.out, ignore_errors=True)
    write(course.root, {"in.zip": zipped(files or drawn.files)})
    declared = {"homework": homework(*drawn.lessons)} if is_declared else {}
    if not (course.run(path="in.zip", **drawn.options, **declared).out / "roster.csv").exists():
        return None
    found = dict.fromkeys(drawn.truth, "")
    for line in table(course.out / "roster.csv"):
        if number := line.get("ID") or line.get("Identifier", "").removeprefix("Participant "):
            found[int(number)] = line.get("HW (77)") or line.get("Grade", "")
    return found


def is_flagged(course, member):
    names = (member.name, f"{member.family}, {member.given}")
    own = [row for row in course.rows if row["student"].removesuffix(f" ({member.id})") in names]
    return any(row["status"] == "needs review" for row in own)


def assert_right_or_flagged(course, drawn):
    found = totals(course, drawn)
    for member in drawn.members:
        is_right = found[member.id] == drawn.truth[member.id]
        assert is_right or (not found[member.id] and is_flagged(course, member)), course.said
    for name in drawn.files:
        top = name.partition("/.ipynb_checkpoints")[0]
        assert any(listed.startswith(top) for listed in course.fates), name


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_declared", [True, False])
def test_a_clean_class_is_graded_whole_with_no_flags(course, seed, is_declared):
    drawn = Class(seed, is_clean=True)
    found = totals(course, drawn, is_declared=is_declared)
    assert " 0 to review" in course.said
    present = [team.points for team in drawn.teams for _ in team.members if team.files]
    few = [n for n in drawn.lessons if 2 * sum(n in points for points in present) <= len(present)]
    has_stray = any(name.startswith("05") for name, _ in drawn.teams[0].files)
    # Without a file, the rule of more than half decides, and the summary has to say how.
    if few and not is_declared:
        assert f"Not set, and in no total: {few[0]}" in course.said or found is None
    elif has_stray and 2 * len(drawn.teams[0].members) > len(present) and not is_declared:
        assert "05_pad_collate" in course.said.splitlines()[-2]
    else:
        assert found == drawn.truth, course.said


@pytest.mark.parametrize("seed", SEEDS)
def test_every_score_of_a_messy_class_is_right_or_flagged(course, seed):
    assert_right_or_flagged(course, Class(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_files_changes_nothing(course, seed):
    drawn = Class(seed)
    files = list(drawn.files.items())
    first = totals(course, drawn), course.rows
    drawn.rng.shuffle(files)
    assert (totals(course, drawn, dict(files)), course.rows) == first


@pytest.mark.parametrize("seed", SEEDS)
def test_one_students_files_never_change_anothers_grade(course, seed):
    drawn = Class(seed)
    before, team = totals(course, drawn), drawn.rng.choice(drawn.teams)
    for _ in range(2):
        drawn.hand_in(team)
        after = totals(course, drawn)
        for member in (member for member in drawn.members if member not in team.members):
            assert after[member.id] == before[member.id], course.said


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 100 + len(LAYOUTS)))
def test_the_same_in_real_kernels(real_course, seed):
    assert_right_or_flagged(real_course, Class(seed))
