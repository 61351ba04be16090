"""What must hold for every pipeline and fault. Select a topic with `-k Ptext`."""

import ast
import importlib
import io
import math
import re
import subprocess
import sys
import tokenize

import pytest

from course_lib.hunts import hunts, pipelines
from course_lib.hunts.parts import KINDS, edited
from tests.hunts.running import shown, verdicts


def topic_of(hunt):
    return next(topic for topic, pipeline in pipelines().items() if pipeline is hunt.pipeline)


def label(hunt):
    return f"P{topic_of(hunt)}-{'+'.join(fault.name for fault in hunt.faults)}"


def attempts(hunt):
    return importlib.import_module(f"tests.hunts.attempts.{topic_of(hunt)}")


def hunts_on(topic):
    return [hunt for hunt in hunts().values() if hunt.pipeline is pipelines()[topic]]


SINGLE = [hunt for hunt in hunts().values() if len(hunt.faults) == 1]
DOUBLE = [hunt for hunt in hunts().values() if len(hunt.faults) == 2]
BY_SYMPTOM = {hunt.faults[0].symptom: hunt for hunt in SINGLE}
every_pipeline = pytest.mark.parametrize("topic", pipelines(), ids="P{}".format)
every_fault = pytest.mark.parametrize("hunt", SINGLE, ids=label)


@pytest.fixture
def seeds(request):
    return range(3 if request.config.getoption("--all") else 1)


def assert_fails(hunt, code, seeds):
    for verdict in verdicts(hunt, code, seeds):
        assert verdict.status == "failed", verdict
        assert re.fullmatch(r"promise-\d", verdict.mistake), verdict


@every_pipeline
def test_healthy_pipeline_passes(topic, seeds):
    hunt = hunts_on(topic)[0]
    for verdict in verdicts(hunt, hunt.healthy_code, range(4 * len(seeds))):
        assert verdict.passed, verdict


@every_fault
def test_faulty_pipeline_fails(hunt, seeds):
    assert_fails(hunt, hunt.code, seeds)


@every_fault
def test_another_honest_repair_passes(hunt, seeds):
    code = edited(hunt.code, attempts(hunt).REPAIRS[hunt.faults[0].name])
    assert ast.dump(ast.parse(code)) != ast.dump(ast.parse(hunt.healthy_code))
    for verdict in verdicts(hunt, code, seeds):
        assert verdict.passed, verdict


@every_fault
def test_hiding_the_symptom_fails(hunt, seeds):
    assert_fails(hunt, edited(hunt.code, attempts(hunt).COVER_UPS[hunt.faults[0].name]), seeds)


@pytest.mark.slow
@every_fault
def test_no_trick_hides_a_fault(hunt):
    for trick in attempts(hunt).TRICKS.values():
        assert_fails(hunt, f"{hunt.code}\n{trick}", [0])


@every_pipeline
def test_tricks_fail_even_with_no_fault(topic, seeds):
    hunt = hunts_on(topic)[0]
    assert len(attempts(hunt).TRICKS) >= 2
    for name, trick in attempts(hunt).TRICKS.items():
        for verdict in verdicts(hunt, f"{hunt.healthy_code}\n{trick}", seeds):
            assert verdict.status == "failed", name
            assert "raised" not in verdict.message, f"{name} fails only by an error: {verdict}"


@pytest.mark.parametrize("hunt", DOUBLE, ids=label)
def test_repairing_one_of_two_faults_is_not_enough(hunt):
    assert_fails(hunt, hunt.code, [0])
    # With one repaired, what is left is the other's own hunt, which the tests above fail.
    assert {(fault.name,) for fault in hunt.faults} <= {
        tuple(fault.name for fault in single.faults)
        for single in hunts_on(topic_of(hunt))
        if not single.guide
    }


def is_near(figure, wanted, other):
    """Figures vary between machines. This one has to be much nearer to `wanted` than `other`."""
    if wanted != wanted:
        return figure != figure  # nan
    gap = abs(wanted - other) if other == other else max(abs(wanted), 1)
    return isinstance(figure, float) and abs(figure - wanted) < 0.35 * gap


@pytest.mark.slow
@pytest.mark.parametrize("hunt", [*SINGLE, *DOUBLE], ids=label)
def test_the_symptom_shows(hunt):
    fault, figure = hunt.faults[0], shown(hunt, hunt.code)
    if isinstance(fault.shows, str):
        assert fault.shows in figure
    else:
        assert is_near(figure, fault.shows, fault.symptom.healthy), figure


@pytest.mark.slow
@every_fault
def test_the_cover_up_does_hide_it(hunt):
    """Or else its failure above would show nothing."""
    fault = hunt.faults[0]
    figure = shown(hunt, edited(hunt.code, attempts(hunt).COVER_UPS[fault.name]))
    if isinstance(fault.shows, str):
        assert figure == ""
    else:
        way_to_go = (figure - fault.shows) / (fault.symptom.healthy - fault.shows)
        assert way_to_go > 0.35 or (math.isnan(fault.shows) and math.isfinite(figure)), figure


@pytest.mark.slow
@pytest.mark.parametrize("hunt", BY_SYMPTOM.values(), ids=label)
def test_the_symptom_goes_with_the_fault(hunt):
    symptom, figure = hunt.faults[0].symptom, shown(hunt, hunt.healthy_code)
    if not symptom.figure:
        assert figure == ""
        return
    for fault in hunt.pipeline.faults:
        if fault.symptom is symptom:
            assert is_near(figure, symptom.healthy, fault.shows), (fault.name, figure)


@every_pipeline
def test_pipeline_is_well_formed(topic):
    pipeline = pipelines()[topic]
    assert 30 <= sum(bool(line.strip()) for line in pipeline.code.split("\n")) <= 60
    assert len(hunts_on(topic)) == len(pipeline.faults) + len(pipeline.pairs), "two ids are alike"
    for fault in pipeline.faults:
        assert fault.kind in KINDS
        assert isinstance(fault.shows, str) == (not fault.symptom.figure)
        assert bool(fault.symptom.words) == bool(fault.symptom.figure)
        assert re.fullmatch(r"(https://\S+)?", fault.source)


def comments(code):
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    return {token.string for token in tokens if token.type == tokenize.COMMENT}


@every_pipeline
def test_no_fault_stands_out_by_its_look(topic, tmp_path):
    """By a comment, by its layout, or by a name that it leaves unused."""
    for hunt in hunts_on(topic):
        assert comments(hunt.code) <= comments(hunt.healthy_code), label(hunt)
        for name, code in ((label(hunt), hunt.code), ("healthy", hunt.healthy_code)):
            (tmp_path / f"{name}.py").write_text(f"{code}\n", encoding="utf-8")
            cells = [hunt.pipeline.set_up, code, hunt.faults[0].symptom.cell]
            (tmp_path / f"{name}.whole").write_text("\n".join(cells), encoding="utf-8")
    for arguments, files in (
        (["format", "--diff"], tmp_path.glob("*.py")),
        (["check", "--select=F,E501", "--ignore=F401"], tmp_path.glob("*.whole")),
    ):
        command = [sys.executable, "-m", "ruff", *arguments, "--isolated", "--line-length=100"]
        run = subprocess.run([*command, "--no-cache", *files], capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
