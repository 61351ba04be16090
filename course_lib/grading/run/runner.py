"""Runs a class's notebooks side by side, and tries again alone where the machine was at fault."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import psutil
from tqdm import tqdm

from course_lib.grading.intake.handouts import Handout
from course_lib.grading.intake.rows import Task
from course_lib.grading.intake.store import Store
from course_lib.grading.options import Limits
from course_lib.grading.run.confinement import readable_paths
from course_lib.grading.run.kernels import Kernel
from course_lib.grading.run.launcher import Launcher
from course_lib.grading.run.records import Outcome
from course_lib.grading.run.running import Setting, nbval_session, outcome_of

RETRIES = 2


class Runner:
    def __init__(
        self, handouts: Iterable[Handout], store: Store, limits: Limits, data: Mapping[str, Path]
    ) -> None:
        self._assignments = [handout.assignment for handout in dict.fromkeys(handouts)]
        self._store, self._limits = store, limits
        self._launcher = Launcher(self._assignments, limits.memory, data)
        self._session = nbval_session(limits.timeout)

    def close(self) -> None:
        self._launcher.close()

    def exposures(self, private: Iterable[Path]) -> list[str]:
        """Asks a kernel with no student's code in it what it could not be kept from."""
        for tries_left in range(RETRIES, -1, -1):
            try:
                exposed = self._unprotected()
                break
            except (RuntimeError, OSError, psutil.Error) as error:
                if not tries_left:
                    raise OSError(f"Nothing can be graded, because {error}") from None
        if "your files" in exposed:
            return exposed
        checks = [path for a in self._assignments for path in (a.checks_file, *a.hidden_files)]
        paths = [
            Path(path).resolve() for path in [*private, tempfile.gettempdir(), *checks] if path
        ]
        readable = readable_paths()
        return exposed + [f"reading {p}" for p in paths if any(map(p.is_relative_to, readable))]

    def _unprotected(self) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="wb", ignore_cleanup_errors=True) as folder:
            kernel = Kernel(self._launcher, Path(folder).resolve(), self._assignments[0].name, 0)
            kernel.stop()
        return kernel.unprotected

    def _outcome(self, task: Task, seed: int | None) -> Outcome:
        seed = secrets.randbelow(10**9) if seed is None else seed
        modules = {path: self._store.path(stamp) for path, stamp in task.modules}
        setting = Setting(
            self._session, self._launcher, task.handout, modules, seed, self._limits.time_limit
        )
        outcome = outcome_of(self._store.notebook(task.file.stamp), setting)
        outcome.seed = seed
        return outcome

    def run_all(
        self,
        seeds: Mapping[Task, int | None],
        keep: Callable[[Task, Outcome], None],
        jobs: int | None = None,
        is_quiet: bool = False,
    ) -> None:
        """A task's seed is None for a fresh one. `keep` gets each outcome as it comes."""

        def is_settled(task: Task) -> bool:
            outcome = self._outcome(task, seeds[task])
            if not self._launcher.is_closed:  # Kernels that were stopped by Ctrl-C did not crash.
                keep(task, outcome)
            return not outcome.is_machine_fault

        left = self._each(is_settled, list(seeds), jobs or self._usual_jobs(), "Grading", is_quiet)
        for _ in range(RETRIES):
            if left:
                left = self._each(is_settled, left, 1, "Trying again", is_quiet)

    def _usual_jobs(self) -> int:
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(psutil.Process().cpu_affinity()) if has_affinity else os.cpu_count() or 1
        fitting = psutil.virtual_memory().available // (self._limits.memory * 2**20)
        return max(1, min(cores, fitting))

    def _each(
        self,
        is_settled: Callable[[Task], bool],
        tasks: Sequence[Task],
        jobs: int,
        title: str,
        is_quiet: bool,
    ) -> list[Task]:
        """Returns those that are not settled."""
        with ThreadPoolExecutor(jobs) as pool:
            try:
                futures = {pool.submit(is_settled, task): task for task in tasks}
                done = tqdm(
                    as_completed(futures), title, len(tasks), unit="notebook", disable=is_quiet
                )
                return [futures[future] for future in done if not future.result()]
            except BaseException:
                self._launcher.is_closed = True
                pool.shutdown(cancel_futures=True)
                raise
