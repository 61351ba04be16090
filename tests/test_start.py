import os
import re
import runpy
import shutil
import subprocess
import sys
import time

import pytest

from course_lib._lesson_files import NOTEBOOKS, ROOT
from course_lib.cli import main
from tests.processes import kill_tree

LESSONS = sorted(path.name for path in NOTEBOOKS.glob("*.ipynb"))


def test_start_copies_what_is_missing_and_never_overwrites(tmp_path):
    folder = tmp_path / "my work"
    assert main(["start", str(folder), "--no-launch"]) == 0
    (folder / LESSONS[0]).write_bytes(b"mine")
    (folder / LESSONS[1]).unlink()
    assert main(["start", str(folder), "--no-launch"]) == 0
    assert sorted(path.name for path in folder.iterdir()) == LESSONS
    assert (folder / LESSONS[0]).read_bytes() == b"mine"


def test_a_folder_that_cannot_be_made_gets_one_line(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["start", str(tmp_path / "file"), "--no-launch"]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_start_py_passes_on_every_command(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    listed = re.findall(r"^    (\w+)\s", capsys.readouterr().out, re.MULTILINE)
    assert set(listed) == set(runpy.run_path(ROOT / "start.py")["COMMANDS"])


def test_an_old_python_gets_one_line():
    code = "import runpy, sys; sys.version_info = (3, 9, 0); runpy.run_path('start.py')"
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert (
        run.stderr == "The Batching Workbook needs Python 3.11 or later, but this is Python 3.9.\n"
    )


@pytest.mark.slow
def test_a_killed_install_recovers_and_the_next_start_installs_nothing(tmp_path):
    ignore = shutil.ignore_patterns(".*", "__pycache__", "my-workbook", "tests")
    clone = shutil.copytree(ROOT, tmp_path / "a clone", ignore=ignore)
    command = [sys.executable, "start.py", "--no-launch"]
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    with subprocess.Popen(command, cwd=clone, env=environment, stdout=subprocess.DEVNULL) as first:
        while first.poll() is None and not list(clone.glob(".venv/*/**/site-packages/sympy")):
            time.sleep(0.5)
        kill_tree(first.pid)
    second, third = (subprocess.check_output(command, cwd=clone, env=environment) for _ in range(2))
    assert b"interrupted" in second and b"Installing" not in third
    assert sorted(path.name for path in (clone / "my-workbook").iterdir()) == LESSONS
    subprocess.run(
        [*command[:2], "workbook", "build", "--check"], cwd=clone, env=environment, check=True
    )
