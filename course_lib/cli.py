"""The `workbook` command. Each subcommand imports what it needs, so `--help` is instant."""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path

from course_lib._lesson_files import ROOT


def _start(options: argparse.Namespace) -> int:
    from course_lib._workspace import copy_missing_lessons, open_jupyterlab

    copied = copy_missing_lessons(options.folder)
    news = f"Copied {len(copied)} new" if copied else "Kept all your"
    print(f"{news} notebook{'s' * (len(copied) != 1)} in {options.folder.resolve()}", flush=True)
    return 0 if options.no_launch else open_jupyterlab(options.folder)


def _build(options: argparse.Namespace) -> int:
    from course_lib.authoring.build import build, drifted

    if not options.check:
        for line in build(ROOT, options.lessons, options.force):
            print(line, flush=True)
    stale = drifted(ROOT, options.lessons)
    for path in stale:
        print(f"{path.relative_to(ROOT)} does not match a source in solutions/source.")
    print("Run `workbook build`, or delete it." if stale else "The notebooks match their sources.")
    return 1 if stale else 0


def _release(options: argparse.Namespace) -> int:
    from course_lib.authoring.release import release

    print(f"Wrote to {options.out}: {', '.join(release(options.lessons, options.out))}")
    return 0


def _grade(options: argparse.Namespace) -> int:
    from course_lib.grading.grade import Options, grade

    own = []
    if options.assignment:
        from course_lib.authoring.release import read_assignment

        own = [read_assignment(source) for source in options.assignment]
    options.time_limit = options.time_limit or max(300, 10 * options.timeout)
    try:
        grade(Options(**{f.name: getattr(options, f.name) for f in fields(Options)}), own)
    except KeyboardInterrupt:
        print("\nStopped. The same command carries on from here.", file=sys.stderr)
        raise
    return 0


def _within(kind: Callable[[str], float], lowest: float, highest: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not lowest <= (value := kind(text)) <= highest:
            raise argparse.ArgumentTypeError(f"{text} is not from {lowest} to {highest}")
        return value

    return number


def _add_grade_options(grade: argparse.ArgumentParser) -> None:
    add, seconds = grade.add_argument, _within(float, 0.1, 86400)
    add("path", type=Path, metavar="PATH", help="a notebook, a folder or a zip")
    add("--out", type=Path, required=True, metavar="DIR", help="where the grades go")
    add("--assignment", type=Path, action="append", metavar="SOURCE", help="one of your own")
    add("--hidden", type=Path, action="append", default=[], metavar="FILE", help="more cases")
    add("--roster", type=Path, metavar="FILE", help="a Canvas or Moodle export to fill in")
    add("--column", metavar="NAME", help="the roster's column, if it has several")
    add("--gradescope", action="store_true", help="PATH is one student's; write results.json")
    add("--timeout", type=seconds, default=30.0, metavar="SECONDS", help="per cell (30)")
    add(
        "--time-limit", type=seconds, metavar="SECONDS", help="per submission (300, or 10 timeouts)"
    )
    add(
        "--memory",
        type=_within(int, 64, 2**20),
        default=2048,
        metavar="MB",
        help="per submission (2048)",
    )
    add("--jobs", type=_within(int, 1, 256), metavar="N", help="at once (one a core)")
    add("--seed", type=_within(int, 0, 2**32 - 1), metavar="N", help="to reproduce a grade")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="workbook", description="The Batching Workbook.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    start = commands.add_parser("start", help="copy the lessons to a folder and open JupyterLab")
    start.add_argument("folder", nargs="?", type=Path, default=Path("my-workbook"), metavar="DIR")
    start.add_argument("--no-launch", action="store_true", help="only copy the missing lessons")
    start.set_defaults(run=_start)

    build = commands.add_parser("build", help="generate notebooks/ and solutions/ from the sources")
    build.add_argument("lessons", nargs="*", metavar="NN", help="default: those that have changed")
    build.add_argument("--check", action="store_true", help="write nothing, and fail on drift")
    build.add_argument("--force", action="store_true", help="also run the unchanged lessons again")
    build.set_defaults(run=_build)

    release = commands.add_parser("release", help="make a handout with no answers in it")
    release.add_argument("lessons", nargs="+", metavar="NN|SOURCE.py")
    release.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    release.set_defaults(run=_release)

    grade = commands.add_parser("grade", help="grade a notebook, a folder or a bulk download")
    _add_grade_options(grade)
    grade.set_defaults(run=_grade)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return options.run(options)
    except (OSError, ValueError) as error:
        print(f"workbook: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
