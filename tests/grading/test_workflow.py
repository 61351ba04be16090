"""What an instructor does: write, release, grade, correct, and grade again."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import time

import pytest

from course_lib import judge, load_checks
from course_lib.authoring.release import read_assignment
from course_lib.cli import main
from course_lib.course.lesson_files import ROOT
from course_lib.learner import api
from tests.grading.helpers import WRONG_MEAN, grade, notebook, table, write, zipped

ROSTER = b"Student,ID,Section,HW (7)\nDoe,1,A,\nRoe,2,A,\nPoe,3,A,\nLoe,4,A,\n"


def save_as_excel_does(path, rows):
    with path.open("w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_reruns_grade_what_changed_and_keep_what_was_typed(tmp_path, capsys):
    files = {
        "doe_1_100_hw.ipynb": notebook(),
        "roe_2_200_hw.ipynb": notebook(answer_masked_mean=WRONG_MEAN),
        "poe_3_300_hw.ipynb": b"",
    }
    write(tmp_path, {"in.zip": zipped(files), "roster.csv": ROSTER})
    out = tmp_path / "out"

    def run(*options):
        rows = grade(tmp_path / "in.zip", out, "--roster", tmp_path / "roster.csv", *options)
        return rows, capsys.readouterr().out

    first, said = run()
    assert [row["score"] for row in first.values()] == ["7", "", "", "6"]
    assert first["Loe"]["status"] == "missing" and "No submission from: Loe" in said
    assert first["Doe"]["seed"] != first["Roe"]["seed"]

    edited = {name: row | {"Comment": "très bien"} for name, row in first.items()}
    edited["Roe"]["score"], edited["Poe"]["score"] = "6,5", "2"
    save_as_excel_does(out / "grades.csv", list(edited.values()))
    for _ in range(2):
        rows, said = run("--grades-encoding", "cp1252")
        assert "0 to grade, 2 unchanged" in said
        assert [row["score"] for row in rows.values()] == ["7", "", "2", "6.5"]
        assert (rows["Doe"]["seed"], rows["Doe"]["Comment"]) == (first["Doe"]["seed"], "très bien")
    assert [line["HW (7)"] for line in table(out / "roster.csv")] == ["7", "6.5", "2"]

    write(tmp_path, {"in.zip": zipped(files | {"roe_2_200_hw.ipynb": notebook()})})
    rows, said = run()
    assert "1 to grade" in said
    assert (rows["Roe"]["status"], rows["Roe"]["score (kept)"]) == ("needs review", "6.5")

    cases = "import torch\ncase = dict(lengths=torch.tensor([1]), max_len=2)\n"
    cases += "HIDDEN_CASES = {'length-mask': lambda rng: [case]}"
    write(tmp_path, {"hidden.py": cases.encode()})
    rows, said = run("--hidden", tmp_path / "hidden.py", "--seed", 5)
    assert "2 to grade" in said and (rows["Doe"]["seed"], rows["Doe"]["score"]) == ("5", "7")

    save_as_excel_does(out / "grades.csv", [rows["Doe"] | {"score": "seven"}])
    before = (out / "grades.csv").read_bytes()
    assert main(["grade", str(tmp_path / "in.zip"), "--out", str(out)]) == 2
    assert "line 2: the score 'seven'" in capsys.readouterr().err
    assert (out / "grades.csv").read_bytes() == before


def test_names_and_messages_stay_text(tmp_path):
    shouts = "def masked_mean(x, mask):\n    raise ValueError('<script>alert(1)</script>')"
    files = {"=1+<img src=x>/hw.ipynb": notebook(answer_masked_mean=shouts), "con/hw.ipynb": b""}
    rows = grade(write(tmp_path, {"in.zip": zipped(files)}) / "in.zip", tmp_path / "out")
    assert set(rows) == {"'=1+<img src=x>", "con"}
    assert rows["con"]["feedback"].partition(".")[0] != "feedback/con"  # a device, on Windows
    pages = [path.read_text(encoding="utf-8") for path in (tmp_path / "out").rglob("*.html")]
    assert len(pages) == 3 and not any("<script" in page or "<img" in page for page in pages)
    assert any("&lt;script&gt;alert" in page for page in pages)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process there")
def test_an_interrupted_run_resumes(tmp_path, capsys):
    slow = notebook("00", before=["import time\ntime.sleep(1)"])
    folder, out = write(tmp_path / "in", {f"s{n}.ipynb": slow for n in range(6)}), tmp_path / "out"
    command = [sys.executable, "-m", "course_lib", "grade", folder, "--out", out, "--jobs", "1"]
    # A shell that starts the tests in the background hands down SIGINT as ignored.
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as run:
        while not list(out.glob("records/*.json")) and run.poll() is None:
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
    done = len(list(out.glob("records/*.json")))
    assert run.returncode == 130 and 0 < done < 6
    assert {row["score"] for row in grade(folder, out).values()} == {"1"}
    assert f"{6 - done} to grade" in capsys.readouterr().out


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "from_assignments", {})
    return shutil.copytree(ROOT / "examples" / "pairs", tmp_path / "pairs") / "pairs.py"


def answered(handout, answers):
    stored = json.loads((handout / "pairs.ipynb").read_bytes())
    for cell in stored["cells"]:
        cell["source"] = answers.get(cell["id"], cell["source"])
    return stored


def test_the_example_assignment_from_source_to_gradebook(source, tmp_path):
    handout = tmp_path / "handout"
    assert main(["release", str(source), "6", "--out", str(handout)]) == 0
    names = {"06_lengths_and_masks.ipynb", "pairs.ipynb", "pairs_checks.py", "pairs_checks.pt"}
    assert {path.name for path in handout.iterdir()} == names
    assert not any(b"max(lengths[i]" in path.read_bytes() for path in handout.iterdir())
    assert main(["release", "6", "--out", str(handout)]) == 2

    worked = read_assignment(source).worked
    counts_all = worked["answer-wasted-share"].replace(
        "sum(lengths[i] for batch in batches for i in batch)", "sum(lengths)"
    )
    hasty = worked | {"answer-wasted-share": counts_all}
    load_checks(handout / "pairs_checks.py")
    assert judge("wasted-share", lambda lengths, batches: 0.5).status == "failed"
    write(handout, {"mine.ipynb": answered(handout, hasty)})
    at_home = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", "mine.ipynb"]
    subprocess.run(at_home, cwd=handout, check=True)

    students = {"right": worked, "hasty": hasty, "blank": {}}
    folder = write(
        tmp_path / "in", {f"{n}.ipynb": answered(handout, a) for n, a in students.items()}
    )
    rows = grade(folder, tmp_path / "out", "--assignment", source)
    assert {name: row["score"] for name, row in rows.items()} == {
        "right": "5",
        "hasty": "3",
        "blank": "0",
    }
    page = (tmp_path / "out" / rows["hasty"]["feedback"]).read_text(encoding="utf-8")
    assert "not a hidden one" in page and "[4, 2," not in page
    assert {row["status"] for row in grade(folder, tmp_path / "other").values()} == {"needs review"}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("pairs.py", "    # END ANSWER\n", "", "in pairs"),
        ("pairs.py", 'exercise="wasted-share"', 'exercise="waste"', "no exercise 'waste'"),
        (
            "pairs.py",
            "1 - sum(",
            "ONE - sum(",
            "pairs.py, line 46: in checking 'wasted-share', Name",
        ),
        ("pairs_checks.py", "points=2", "point=2", "pairs_checks.py, line"),
        ("pairs_hidden.py", '"wasted-share"', '"waste"', 'line 8: There is no exercise "waste"'),
    ],
)
def test_an_authors_slip_is_named_and_nothing_is_released(source, capsys, file, old, new, message):
    path = source.with_name(file)
    path.write_text(path.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")
    assert main(["release", str(source), "--out", str(source.parent / "handout")]) == 2
    assert message in capsys.readouterr().err and not (source.parent / "handout").exists()
