"""Runs a hunt's cells with no notebook. `python -m tests.hunts.running TOPIC` prints figures."""

import contextlib
import io
import linecache
import sys
import time

from course_lib.checking.judging import FOR_A_GRADE, judge_exercise
from course_lib.common.words import summary
from course_lib.hunts import hunts, pipelines


def run_cells(*cells):
    names = {"__name__": "__main__"}
    for number, cell in enumerate(cells):
        file = f"<cell {number}>"
        linecache.cache[file] = (len(cell), None, cell.splitlines(keepends=True), file)
        with contextlib.redirect_stdout(io.StringIO()):
            exec(compile(cell, file, "exec"), names)
    return names


def verdicts(hunt, code, seeds):
    answer = run_cells(hunt.pipeline.set_up, code)["pipeline"]
    return [judge_exercise(hunt.exercise, answer, seed, FOR_A_GRADE) for seed in seeds]


def shown(hunt, code, seed=0):
    """The symptom's figure, or else its error. A cell that has neither gives ""."""
    symptom = hunt.faults[0].symptom
    cell = symptom.cell.replace("manual_seed(0)", f"manual_seed({seed})")
    try:
        names = run_cells(hunt.pipeline.set_up, code, cell)
    except Exception as error:
        return summary(error)
    return float(names[symptom.figure]) if symptom.figure else ""


def report(topic, wanted):
    def figures(hunt, code):
        started = time.process_time()
        found = [shown(hunt, code, seed) for seed in range(3)]
        seconds = (time.process_time() - started) / 3
        words = [f"{item:.3g}" if isinstance(item, float) else repr(item[:90]) for item in found]
        return f"{', '.join(dict.fromkeys(words))} ({seconds:.1f} s each)"

    seen = []
    for hunt in hunts().values():
        names = [fault.name for fault in hunt.faults]
        if hunt.pipeline is not pipelines()[topic] or (wanted and not set(names) <= wanted):
            continue
        if hunt.faults[0].symptom not in seen:
            seen.append(hunt.faults[0].symptom)
            started = time.process_time()
            print(f"\n{verdicts(hunt, hunt.healthy_code, [0])[0]}")
            print(f"healthy, checked in {time.process_time() - started:.2f} s")
            print(f"{seen[-1].figure}: {figures(hunt, hunt.healthy_code)}")
        print(f"\n{' + '.join(names)}: {figures(hunt, hunt.code)}")
        print(verdicts(hunt, hunt.code, [0])[0], hunt.exercise.hints[-1], sep="\n", flush=True)


if __name__ == "__main__":
    report(sys.argv[1], set(sys.argv[2:]))
