"""The `workbook` command. Each subcommand imports what it needs, so `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence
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
