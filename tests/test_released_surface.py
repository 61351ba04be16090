"""Code that was written for the last release still runs. That release made surface.json."""

import dataclasses
import json
from pathlib import Path

import pytest

import course_lib
from tests import surface

RELEASED = json.loads((Path(__file__).parent / "released" / "surface.json").read_bytes())


def present_breaks():
    return surface.breaks(RELEASED, surface.describe(RELEASED["forbids"]))


def test_nothing_that_was_released_is_broken():
    assert present_breaks() == []


@pytest.mark.parametrize("section", ["exercises", "hunts"])
def test_every_exercise_and_hunt_is_pinned(section):
    assert surface.describe()[section] == RELEASED[section]


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        (lambda exercise_id, answer, *, seed=0, quietly=False: None, ""),
        (lambda exercise_id, answer, seed=0, **options: None, ""),
        (lambda exercise_id, answer: None, "seed is gone"),
        (lambda name, answer, *, seed=0: None, "exercise_id is gone"),
        (lambda answer, exercise_id, *, seed=0: None, "in that order"),
        (lambda exercise_id, lesson=None, answer=None, *, seed=0: None, "in that order"),
        (lambda exercise_id, answer, /, *, seed=0: None, "but is positional_only"),
        (lambda exercise_id, answer, *, seed=1: None, "the default of seed was 0, but is 1"),
        (lambda exercise_id, answer, *, seed: None, "the default of seed was 0, but is gone"),
        (lambda exercise_id, answer, *, seed=0, lesson: None, "lesson is new, and required"),
    ],
)
def test_only_additions_to_a_signature_pass(changed, said, monkeypatch):
    monkeypatch.setattr(course_lib, "judge", changed)
    found = "\n".join(present_breaks())
    assert said in found and bool(found) == bool(said)


def test_a_dataclass_may_gain_a_last_field(monkeypatch):
    longer = dataclasses.make_dataclass(
        "Verdict", [("seconds", float, 0.0)], bases=(course_lib.Verdict,), frozen=True
    )
    monkeypatch.setattr(course_lib, "Verdict", longer)
    assert present_breaks() == []


def test_a_lost_property_and_a_moved_function_are_found(monkeypatch):
    monkeypatch.delattr(course_lib.Verdict, "passed")
    monkeypatch.setattr(course_lib.to_device, "__module__", "course_lib.common.devices")
    found = present_breaks()
    assert "attributes: course_lib.Verdict: 'passed' is gone" in found
    assert "forbids: course_lib.batching: 'course_lib.to_device' is gone" in found


@pytest.mark.parametrize("section", RELEASED)
def test_a_lost_entry_is_found(section):
    (name, _), *others = RELEASED[section].items()
    present = RELEASED | {section: dict(others)}
    assert surface.breaks(RELEASED, present) == [f"{section}: {name}: is gone"]
