"""The workbook installed away from its checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv

import pytest

from course_lib.course.lesson_files import NOTEBOOKS, ROOT, code_cells, outlines
from course_lib.course.saved_notebooks import INSTALLED_CELL
from tests.grading.helpers import WRONG_MEAN, notebook, table, write


@pytest.fixture
def run(tmp_path):
    """Runs a program of a new environment, which borrows every package but the workbook."""
    home = tmp_path / "environment"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": str(home)})
    with open(os.path.join(paths["purelib"], "borrowed.pth"), "w", encoding="utf-8") as file:
        print(sysconfig.get_path("purelib"), file=file)
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {"PYTHONUTF8": "1"}

    def run(program, *arguments, code=0):
        command = [shutil.which(program, path=paths["scripts"]), *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_a_notebook_without_course_lib_says_what_to_install(run):
    (first,) = {next(iter(code_cells(NOTEBOOKS, item.number).items())) for item in outlines()}
    assert first[0] == INSTALLED_CELL
    message = run("python", "-c", first[1], code=1).rpartition("ModuleNotFoundError: ")[2]
    assert "python3 start.py" in message and "%pip install" in message


@pytest.mark.slow
def test_the_library_alone_needs_only_torch_and_numpy(run, tmp_path):
    page = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
    *command, dot = re.search(r"```sh\n(.*)\n```", page)[1].split()
    assert dot == "."
    run(*command, "--ignore-installed", clone_into(tmp_path))
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(sys.argv[1:]))  # which makes importing them fail
        import course_lib as lib
        lib.CausalLMCollator, lib.MaskedLMCollator, lib.PackingCollator, lib.masked_mean
        (indices,) = lib.BucketBatchSampler([1, 2], 2)
        print(lib.to_device(lib.PadCollator()([[[7], [8, 9]][i] for i in indices]), "cpu").tolist())
        print(lib.__file__)
    """
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    others = {re.match(r"\w+", name)[0] for name in project["dependencies"]} - {"torch", "numpy"}
    printed = run("python", "-c", program, *others, "IPython", "PIL")
    assert "[[8, 9], [7, 0]]" in printed and str(tmp_path / "environment") in printed


def clone_into(folder):
    ignore = shutil.ignore_patterns(".*_cache", ".git", ".venv", "my-workbook", "tests")
    return shutil.copytree(ROOT, folder / "clone", ignore=ignore)


def as_wheel(clone):
    command = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--wheel-dir",
        clone.parent,
        clone,
    ]
    subprocess.run(command, check=True)
    return next(clone.parent.glob("*.whl"))


def as_git_url(clone):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in ("init -q", "add .", "commit -q --no-gpg-sign -m all"):
        subprocess.run([*git, *step.split()], cwd=clone, check=True)
    return f"git+{clone.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_it_starts_runs_and_grades(packaged, run, tmp_path):
    clone = clone_into(tmp_path)
    run("python", "-m", "pip", "install", "--no-deps", "--ignore-installed", packaged(clone))
    clone.rename(tmp_path / "gone")

    run("workbook", "start", "我的 lessons", "--no-launch")
    copies = {path.name: path.read_bytes() for path in (tmp_path / "我的 lessons").iterdir()}
    assert copies == {item.file: (NOTEBOOKS / item.file).read_bytes() for item in outlines()}
    code = "import course_lib.learner.selftest as s; print(s.__file__, s.lessons())"
    assert str(tmp_path / "environment") in run("python", "-c", code)
    nbval = ["-m", "pytest", "--nbval-lax", "--nbval-current-env"]
    assert " 1 failed, " in run("python", *nbval, "我的 lessons/00_start_here.ipynb", code=1)

    write(tmp_path / "in", {"a.ipynb": notebook(answer_masked_mean=WRONG_MEAN)})
    run("workbook", "grade", "in", "--out", "out")
    assert [row["score"] for row in table(tmp_path / "out" / "grades.csv")] == ["6"]
