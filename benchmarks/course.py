"""What lessons and hunts cost: python benchmarks/course.py [NN ... | hunts [TOPIC ...]]"""

import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

import nbformat
import psutil
from common import heading, row
from nbclient import NotebookClient

from course_lib import judge
from course_lib.course.hunt_notebook import hunt_notebook
from course_lib.course.lesson_files import SOLUTIONS, lesson_file, run_answer, worked_source
from course_lib.exercises import lessons
from course_lib.hunts import hunts


def check_milliseconds(number: str) -> list[float]:
    times = []
    for exercise in lessons()[number].exercises:
        answer = run_answer(number, worked_source(number, exercise.id), "<worked>")[exercise.name]
        check = partial(judge, exercise.id, answer)
        check()  # The first one imports what the lesson itself would have imported.
        started = time.perf_counter()
        check(seed=1)
        times.append(1000 * (time.perf_counter() - started))
    return times


def run_notebook(notebook: Any) -> tuple[float, float]:
    """Seconds from the kernel's start, and the peak GB of the kernel and its workers."""
    done, peak = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.2):
            try:
                sizes = [p.memory_full_info() for p in psutil.Process().children(recursive=True)]
            except psutil.Error:
                continue
            # Forked workers share most of their pages, which the proportional size counts once.
            peak[0] = max(peak[0], sum(getattr(size, "pss", size.rss) for size in sizes))

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "wb") as quiet:
        NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute(stderr=quiet)
    done.set()
    return time.perf_counter() - started, peak[0] / 1e9


def time_lessons(numbers: Iterable[str]) -> None:
    heading("Lessons", "Lesson", "Exercises", "Seconds", "Peak GB", "Slowest check, ms")
    every_check: list[float] = []
    for lesson in numbers:
        notebook = nbformat.read(lesson_file(SOLUTIONS, lesson), as_version=4)
        seconds, gigabytes = run_notebook(notebook)
        checks = check_milliseconds(lesson)
        every_check += checks
        row(lesson, len(checks), f"{seconds:.0f}", f"{gigabytes:.2f}", f"{max(checks):.0f}")
    print(f"\nMedian of {len(every_check)} checks: {statistics.median(every_check):.0f} ms")


def time_hunts(topics: Iterable[str]) -> None:
    """One hunt for each symptom, repaired, so that its check tries every promise."""
    heading("Hunts", "Topic", "Symptoms", "Slowest, seconds", "Peak GB")
    for topic in topics:
        runs = []
        for hunt in {h.faults[0].symptom: h for h in hunts().values() if h.topic == topic}.values():
            notebook = nbformat.from_dict(hunt_notebook(hunt))
            (answer,) = (cell for cell in notebook.cells if cell.id.startswith("answer-"))
            answer.source = hunt.healthy_code
            runs.append(run_notebook(notebook))
        seconds, gigabytes = map(max, zip(*runs))
        row(topic, len(runs), f"{seconds:.1f}", f"{gigabytes:.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["hunts"]:
        time_hunts(sys.argv[2:] or sorted({hunt.topic for hunt in hunts().values()}))
    else:
        time_lessons(sys.argv[1:] or lessons())
